//! `git skillopt` alone, and `--dry-run`.

use serde_json::json;

use crate::nights::TOPICS;
use crate::scripted::*;
use crate::support::*;

fn suggested(repo: &TestRepo) -> String {
    let overview = repo.json("");
    overview["next"]["command"].as_str().unwrap().strip_prefix("git skillopt ").unwrap().to_owned()
}

/// One of the suggestions after the first.
fn offered(repo: &TestRepo, command: &str) -> String {
    let overview = repo.json("");
    let all =
        overview["also"].as_array().unwrap().iter().map(|it| &it["command"].as_str().unwrap()["git skillopt ".len()..]);
    all.into_iter().find(|it| it.starts_with(command)).unwrap().to_owned()
}

#[test]
fn each_stage_of_a_repository_gets_its_own_next_command_and_that_runs() {
    let server = Server::start(crate::interface::omniscient);
    let repo = TestRepo::plain().using(&server);
    repo.git("init -q -b main");
    repo.skillopt("").exits(0).says("no skill, CLAUDE.md or AGENTS.md").says("no commits").says("Cost: nothing");
    let first = suggested(&repo);
    let file = first.strip_prefix("init ").unwrap();
    repo.json(&first);
    assert_eq!(suggested(&repo), format!("audit {file} --measure"));

    repo.corrected("", &TOPICS[..2]);
    repo.skillopt("").says("2 sessions with claude").says("2 corrections");
    let night = offered(&repo, "sleep");
    repo.json(&format!("{night} --dry-run"));

    repo.write("pytest.ini", "");
    for n in 0..16 {
        ["shop.py", "tests/test_shop.py"].iter().for_each(|file| repo.write(file, format!("x = {n}\n")));
        repo.commit();
    }
    repo.skillopt("").says("16 commits; 15 of them changed both code and tests").says("a few test runs for each of 15");
    assert_eq!(repo.json(&format!("{} --dry-run", offered(&repo, "tasks mine")))["untried"], 15);

    repo.write_tasks("evals/tasks.jsonl", &three_subjects());
    repo.skillopt("").says("Cost: at most 1000 calls, and usually about");
    assert_eq!(server.count(), 0);
    repo.json(&suggested(&repo));
    assert_eq!(repo.json(""), repo.json("status"));
}

#[test]
fn new_tasks_replace_the_placeholders_unless_a_person_has_changed_the_file() {
    for (own, left) in [("", 2), ("{\"prompt\": \"Mine\", \"expect\": \"yes\"}\n", 6)] {
        let repo = TestRepo::plain();
        repo.git("init -q -b main");
        repo.json("init CLAUDE.md");
        repo.write("evals/tasks.jsonl", (repo.read("evals/tasks.jsonl") + own).replace('\n', "\r\n"));
        repo.write_tasks("old.jsonl", &tasks(2));
        repo.json("tasks import CLAUDE.md old.jsonl");
        assert_eq!(repo.read("evals/tasks.jsonl").lines().count(), left);
    }
}

#[test]
#[cfg(unix)]
fn an_installed_agent_is_suggested_with_a_cap_that_suits_it() {
    let repo = TestRepo::new(SKILL, &tasks(20));
    repo.script("../bin/claude", "exit 1");
    assert_eq!(suggested(&repo), "run shelve --model claude --max-calls 150");
    repo.skillopt("status").says("git skillopt run shelve --model claude --max-calls 150");
    repo.write(".skillopt.toml", "max_calls = 400");
    assert_eq!(suggested(&repo), "run shelve --model claude");
}

#[test]
fn a_dry_run_of_a_measurement_calls_nothing_and_foretells_the_calls() {
    let (repo, server) = desk(&tasks(12), |call| {
        if call.asks_for("applied") { Response::text(call, json!({"applied": []})) } else { usual(call) }
    });
    for text in [format!("{SKILL}{CURE}\n"), format!("{SKILL}{USELESS}\n")] {
        repo.write(SKILL_PATH, text);
        repo.commit();
    }
    let lines = [
        ("eval --repeats 2", 48),
        ("compare shelve HEAD~2 HEAD", 37),
        ("matrix --models openai:a,openai:b", 48),
        ("bisect shelve HEAD~1", 24),
    ];
    for (line, calls) in lines {
        let _ = std::fs::remove_dir_all(repo.folder.join(".git/skillopt"));
        server.forget();
        repo.skillopt(&format!("{line} --dry-run")).exits(0).says("paid by").says("Nothing was called");
        let quoted = repo.json(&format!("{line} --dry-run"));
        assert!(server.count() == 0 && !repo.folder.join(".git/skillopt").exists(), "{line}");
        assert_eq!(repo.json(line)["calls"], calls, "{line}");
        // A comparison goes on as far as the tasks move, and a bisection as far as its search takes.
        let parts = quoted["measurements"].as_array().unwrap();
        let range: [u64; 2] = [0, 1].map(|end| parts.iter().map(|it| it["calls_range"][end].as_u64().unwrap()).sum());
        let is_exact = !line.starts_with("compare") && !line.starts_with("bisect");
        assert!(
            if is_exact { range == [calls; 2] } else { (range[0]..=range[1]).contains(&calls) },
            "{line}: {quoted}"
        );
    }
    repo.json("cache prune");
    repo.skillopt("eval --dry-run --max-calls 10").says("over the cap of 10; --max-calls 24");
}
