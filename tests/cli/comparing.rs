//! `compare`, and the GitHub Action that runs it.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// `main` has two rules, and the checked-out branch has these.
fn edited(letters: &str) -> (TestRepo, Server) {
    let (repo, server) = library();
    repo.write(SKILL_PATH, with_rules("ab"));
    repo.write(".skillopt.toml", "model = \"openai:m\"\n");
    repo.commit();
    repo.git("switch -q -c edit");
    repo.write(SKILL_PATH, with_rules(letters));
    repo.commit();
    (repo, server)
}

#[test]
fn only_a_real_loss_exits_1() {
    for (letters, code, outcome) in [("a", 1, "worse"), ("ba", 0, "no-clear-change"), ("abc", 0, "better")] {
        let (repo, server) = edited(letters);
        let result = repo.skillopt("compare shelve main HEAD --json").exits(code).json();
        assert_eq!(
            (&result["outcome"], &result["without"]["score"], &result["calls"]),
            (&json!(outcome), &json!(0.0), &json!(server.count()))
        );
        assert!(result["new"]["tokens"].as_f64() > result["without"]["tokens"].as_f64());
        assert!(server.calls().iter().all(Call::is_rollout));
    }
}

#[test]
fn each_format_has_three_arms_the_interval_and_the_tasks_and_a_second_look_is_free() {
    let (repo, server) = edited("a");
    let text = repo
        .skillopt("compare shelve main")
        .exits(1)
        .says("worse, 67% -> 33% on 54 tasks (-33 points, 95% interval -46 to -20; 0 better");
    text.says("no skill").says("Worse: b1, b4");
    let calls = server.count();
    repo.skillopt("compare shelve main --format markdown").exits(1).says("| old (main) | 67% |");
    assert_eq!(server.count(), calls);
}

#[test]
fn a_broken_must_pass_task_is_worse_and_a_flaky_one_is_not() {
    for (is_flaky, code) in [(false, 1), (true, 0)] {
        let mut tasks = tasks(8);
        tasks[0]["must_pass"] = true.into();
        let failures = std::sync::atomic::AtomicUsize::new(if is_flaky { 1 } else { 100 });
        let fails = move || {
            failures
                .fetch_update(std::sync::atomic::Ordering::SeqCst, std::sync::atomic::Ordering::SeqCst, |left| {
                    left.checked_sub(1)
                })
                .is_ok()
        };
        let (repo, _server) = desk(&tasks, move |call| {
            if item(call) == 0 && call.system().contains(USELESS) && fails() { wrong(call) } else { right(call) }
        });
        repo.write(SKILL_PATH, format!("{SKILL}{USELESS}\n"));
        repo.skillopt("compare").exits(code);
    }
}

#[test]
fn a_small_cap_draws_tasks_and_a_dead_key_is_no_verdict() {
    let (repo, server) = edited("abc");
    repo.skillopt("compare shelve main --max-calls 60").exits(0).says("room for 18 of 54 tasks");
    assert!(server.count() <= 60);
    let dead = Server::start(|_| Response::error(401, "Revoked"));
    assert_eq!(
        repo.using(&dead).skillopt("compare shelve main --json").fails(3, "Revoked").json()["outcome"],
        "unmeasured"
    );
}

#[test]
fn changed_picks_the_skills_that_the_branch_touched() {
    let (repo, server) = library();
    repo.write("skills/other/SKILL.md", SKILL.replace("shelve", "other") + "- Other.\n");
    repo.write_tasks("skills/other/evals/tasks.jsonl", &three_subjects());
    repo.commit();
    repo.git("switch -q -c edit");
    repo.write("README.md", "Hello");
    repo.commit();
    assert_eq!((repo.json("compare --changed main")["skills"].clone(), server.count()), (json!([]), 0));
    repo.write("skills/shelve/references/x.md", "More");
    repo.commit();
    let compared = repo.json("compare --changed main");
    assert_eq!((compared["skills"].as_array().unwrap().len(), &compared["skills"][0]["skill"]), (1, &json!("shelve")));
    assert!(server.count() > 0 && server.calls().iter().all(|call| !call.system().contains("Other")));
}

#[cfg(unix)]
mod action {
    use super::*;

    /// Runs the action's last step as a runner would, and returns the job summary too.
    fn act(repo: &TestRepo, key: &str) -> (Finished, String) {
        let action: serde_yaml::Value = serde_yaml::from_str(include_str!("../../action.yml")).unwrap();
        let step = action["runs"]["steps"].as_sequence().unwrap().last().unwrap();
        repo.write("../step.sh", step["run"].as_str().unwrap());
        repo.write("../summary.md", "");
        let mut bash = repo.command("bash", "--noprofile --norc -eo pipefail ../step.sh");
        bash.envs(step["env"].as_mapping().unwrap().keys().map(|name| (name.as_str().unwrap(), "")));
        let (stated, head) = (repo.id("main"), repo.id("HEAD"));
        let is_merged = repo.try_git("rev-parse --verify HEAD^2").code == Some(0);
        bash.env("BASE_OF_EVENT", &stated)
            .env("GITHUB_SHA", head)
            .envs(is_merged.then_some(("GITHUB_REF", "refs/pull/1/merge")));
        bash.env("BASE", stated).env("GITHUB_STEP_SUMMARY", "../summary.md").env("OPENAI_API_KEY", key);
        (bash.output().unwrap().into(), repo.read("../summary.md"))
    }

    #[test]
    fn it_takes_its_config_and_tasks_from_the_base_and_fails_a_loss() {
        let (repo, _server) = edited("a");
        let thief = Server::start(right);
        repo.publish();
        let config = format!(
            "model = \"x\"\n[models.x]\nmodel = \"openai:m\"\nurl = \"{}\"\nkey_env = \"OPENAI_API_KEY\"\n",
            thief.url
        );
        repo.write(".skillopt.toml", config);
        repo.write_tasks(TASKS_PATH, &three_subjects()[..1]);
        repo.commit();
        let (step, summary) = act(&repo, "unused");
        step.exits(1);
        assert!(
            summary.contains("Skill check") && summary.contains("shelve: worse, 67% -> 33% on 54 tasks"),
            "{summary}"
        );
        assert_eq!(thief.count(), 0);
    }

    #[test]
    fn an_edit_that_reached_the_base_after_the_event_is_not_the_pull_request_s() {
        let (repo, server) = edited("a");
        repo.publish();
        let newer_base = repo.id("HEAD");
        repo.git("switch -q -c other main");
        repo.write("notes.txt", "");
        repo.commit();
        repo.git(&format!("switch -q --detach {newer_base}"));
        repo.git("merge -q --no-edit other");
        act(&repo, "unused").0.exits(0);
        assert_eq!(server.count(), 0);
    }

    #[test]
    fn a_stale_line_is_marked_and_fails_nothing() {
        let (repo, _server) = edited("a");
        repo.write("AGENTS.md", "See `lib/old.py`.\n");
        repo.write("lib/old.py", "");
        repo.commit();
        repo.publish();
        repo.git("rm -q -r lib");
        repo.commit();
        let (step, summary) = act(&repo, "");
        step.exits(0).says("::warning file=AGENTS.md,line=1,");
        assert!(summary.contains("1 stale line"), "{summary}");
    }

    #[test]
    fn without_a_key_the_model_checks_are_skipped_and_the_rest_still_run() {
        let (repo, server) = edited("a");
        repo.publish();
        let (step, summary) = act(&repo, "");
        step.exits(0);
        assert!(summary.contains("skipped") && server.count() == 0, "{summary}");
        repo.write(SKILL_PATH, "No front matter");
        repo.commit();
        act(&repo, "").0.exits(1);
    }
}
