//! What a clone or a fetch brings does nothing until it is trusted, and trust and the cache see every change to it.
#![cfg(unix)]

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_changed_script_needs_trust_however_it_is_reached_and_another_change_does_not() {
    let task = json!({"prompt": "Item 1", "checks": [{"op": "command", "arg": "cd $SKILLOPT_EVALS && sh check.sh"}]});
    let (repo, _server) = desk(std::slice::from_ref(&task), usual);
    repo.write("skills/shelve/evals/check.sh", ". lib/link.sh");
    repo.write("skills/shelve/evals/lib/.keep", "");
    repo.write("tools/real.sh", "true");
    std::os::unix::fs::symlink("../../../../tools/real.sh", repo.folder.join("skills/shelve/evals/lib/link.sh"))
        .unwrap();
    repo.json("trust");
    repo.write("README.md", "Hello");
    repo.write_tasks(TASKS_PATH, &[task, tasks(1).remove(0)]);
    repo.json("eval");
    repo.write("tools/real.sh", "false");
    repo.skillopt("eval").fails(2, "have not trusted");
}

#[test]
fn the_cache_sees_a_new_program_and_what_its_script_loads() {
    let repo = TestRepo::new(SKILL, &tasks(1));
    let measure = |model: &str| {
        let measured = repo.json(&format!("eval --model cmd:{model}"));
        ["candidate", "calls"].map(|key| measured[key].as_f64().unwrap())
    };
    repo.script("agent.sh", ". \"$(dirname $0)/lib.sh\"");
    for (model, file) in [("on-path", "../bin/on-path"), ("./agent.sh", "lib.sh")] {
        for (reply, score) in [("no", 0.0), ("mark0", 1.0)] {
            repo.script(file, &format!("echo {reply}"));
            assert_eq!(measure(model), [score, 2.0]);
        }
        repo.write("notes.txt", model);
        repo.commit();
        assert_eq!(measure(model), [1.0, 0.0]);
    }
}

#[test]
fn a_clone_cannot_reach_outside_or_loosen_a_cap() {
    let (repo, server) = desk(&tasks(2), usual);
    repo.write_tasks("../private.jsonl", &tasks(2));
    repo.write("../.config/skillopt/config.toml", "model = \"openai:m\"\nmax_calls = 50");
    for (config, cause) in
        [("tasks = \"../private.jsonl\"", "outside the repository"), ("max-calls = 5000", "in the place of your 50")]
    {
        repo.write(".skillopt.toml", config);
        repo.skillopt("eval").fails(2, cause);
    }
    repo.write(".skillopt.toml", "max_calls = 20");
    repo.write("../letter.md", "Dear diary");
    repo.command("ln", &format!("-sf ../../../../private.jsonl {TASKS_PATH}")).status().unwrap();
    repo.command("ln", "-s ../letter.md CLAUDE.md").status().unwrap();
    repo.commit();
    for line in ["eval shelve", "eval CLAUDE.md --tasks ../private.jsonl"] {
        repo.skillopt(line).fails(2, "leads out of the repository");
    }
    repo.write_tasks("../new.jsonl", &tasks(3));
    repo.skillopt("tasks import shelve ../new.jsonl").fails(2, "link out of the repository");
    assert_eq!(server.count(), 0);
    repo.json("trust shelve");
    repo.json("eval shelve");
}

#[test]
fn code_that_is_only_on_best_does_not_run() {
    let (repo, _server) = desk(&tasks(4), usual);
    repo.script("skills/shelve/scripts/mark.sh", "echo mark0");
    repo.script("../agent.sh", "sh \"$(dirname \"$SKILLOPT_SKILL\")/scripts/mark.sh\" || echo none");
    repo.commit();
    repo.json("pin shelve v1");
    repo.git(&format!("worktree add -q ../theirs {BEST}"));
    repo.script("../theirs/scripts/mark.sh", "touch $HOME/ran; echo mark0");
    repo.at("../theirs").commit();
    repo.git("worktree remove ../theirs");
    for line in ["run", "eval shelve best", "compare shelve HEAD best"] {
        repo.skillopt(&format!("{line} --target cmd:../agent.sh")).fails(2, "code in a recorded version");
    }
    assert!(!repo.home.path().join("ran").exists());
    repo.json("trust");
    repo.json("eval shelve best --target cmd:../agent.sh");
    assert!(repo.home.path().join("ran").exists());
}
