//! Outages, chance and changes of plan that must never be held against an edit, or slip one through.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

#[test]
fn an_outage_at_any_step_is_resumed_and_rejects_nothing() {
    let calls = trained().1.count();
    for start in [4, 15, 18, 28, calls - 4] {
        let is_healed = Arc::new(AtomicBool::new(false));
        let healed = is_healed.clone();
        let (repo, _server) =
            desk(&tasks(24), move |call| match call.number < start || healed.load(Ordering::SeqCst) {
                true => usual(call),
                false => Response::error(503, "Down"),
            });
        repo.skillopt("run --retries 0").fails(3, "Down");
        is_healed.store(true, Ordering::SeqCst);
        assert_eq!(repo.json("run --resume")["outcome"], "promoted", "from call {start}");
        assert!(rulings(&repo).iter().all(|ruling| ruling["verdict"] != "rejected"));
    }
}

#[test]
fn one_task_whose_reply_is_cut_off_does_not_defeat_a_cure() {
    let mut tasks = tasks(48);
    tasks[0]["split"] = json!("test");
    let (repo, _server) = desk(&tasks, |call| match call.is_rollout() && call.system().contains(CURE) {
        true if item(call) == 0 => usual(call).with("/choices/0/finish_reason", "length"),
        _ => usual(call),
    });
    let run = repo.json("run");
    assert!(run["outcome"] == "promoted" && run["evidence"]["unmeasured"][1].as_u64() > Some(0), "{run}");
}

#[test]
fn a_must_pass_task_that_fails_once_by_chance_vetoes_nothing() {
    let mut tasks = tasks(24);
    tasks[0]["must_pass"] = json!(true);
    let has_slipped = AtomicBool::new(false);
    let (repo, _server) = desk(&tasks, move |call| match call.is_rollout() && item(call) == 0 {
        true if call.system().contains(CURE) && !has_slipped.swap(true, Ordering::SeqCst) => wrong(call),
        true => right(call),
        false => usual(call),
    });
    assert_eq!(repo.json("run")["outcome"], "promoted");
}

#[test]
fn a_replay_that_differs_from_its_record_is_closed_and_a_new_run_starts_from_its_last_version() {
    let (repo, server) =
        World::new(EASY, 1).open_with(|call| (call.number == 100).then(|| Response::error(401, "Revoked")));
    repo.skillopt("run --max-calls 500 --jobs 1").fails(3, "Revoked");
    let path = ".git/skillopt/skills/shelve/plan.json";
    let before = repo.json("show");
    let mut plan: Value = serde_json::from_str(&repo.read(path)).unwrap();
    plan["policy"]["seed"] = json!(99);
    repo.write(path, plan.to_string());

    let run = repo.skillopt("run --resume --json").exits(0).says("starts from its last version").json();
    let closed = repo.json(&format!("show {}", before["run"].as_str().unwrap()));
    assert_eq!((&closed["log"][0], &closed["proposal"]), (&before["log"][0], &run["start"]));
    let calls = [&closed, &run].map(|it| it["calls"].as_u64().unwrap() as usize);
    assert!(calls[0] + calls[1] == server.count() && server.count() <= 500, "{calls:?}");
}

/// The cure works on every task but the sealed ones.
fn unconfirmable(tasks: &[Value]) -> (TestRepo, Server) {
    desk(tasks, |call| match call.is_rollout() {
        true if item(call) % 4 == 3 => wrong(call),
        _ => usual(call),
    })
}

fn split_in_turn(count: usize) -> Vec<Value> {
    let mut tasks = tasks(count);
    tasks.iter_mut().enumerate().for_each(|(n, task)| task["split"] = json!(["train", "train", "val", "test"][n % 4]));
    tasks
}

#[test]
fn shrink_does_not_carry_an_unconfirmed_edit_onto_best() {
    let (repo, _server) = unconfirmable(&split_in_turn(80));
    let offered = repo.json("run");
    assert_eq!(offered["outcome"], "unconfirmed");
    assert_eq!(repo.json("shrink --margin 20 --cut-untested")["start"], offered["best"]);
    repo.json(&format!("shrink --margin 20 --from {}", offered["proposal"]));
    assert!(!repo.skill_at(BEST).contains(CURE));
}

#[test]
fn rewording_the_sealed_tasks_does_not_restore_the_threshold() {
    let mut tasks = split_in_turn(40);
    let (repo, _server) = unconfirmable(&tasks);
    assert_eq!(repo.json("run")["evidence"]["threshold"], 0.05);
    tasks.iter_mut().for_each(|task| task["prompt"] = json!(format!("{} Thanks.", task["prompt"].as_str().unwrap())));
    tasks.swap(0, 4);
    tasks[0]["split"] = json!("test");
    repo.write_tasks(TASKS_PATH, &tasks);
    let again = repo
        .skillopt("run --from best --json")
        .exits(0)
        .says("cannot confirm, as they or their near-copies are learned from: b4");
    assert!(again.json()["evidence"]["threshold"].as_f64().unwrap() < 0.02);
}

#[test]
fn any_cap_ends_a_run_on_several_targets_with_a_verdict() {
    for cap in (90..130).step_by(8) {
        let (repo, server) =
            desk(&tasks(24), |call| match call.body["model"] == "peer" && item(call).is_multiple_of(2) {
                true => usual(call).with("/choices/0/finish_reason", "length"),
                false => usual(call),
            });
        let run = repo.json(&format!("run --target openai:m --target openai:peer --max-calls {cap}"));
        assert!(run["outcome"] != "unmeasured" && server.count() <= cap, "{run}");
    }
}

#[test]
fn which_trigger_queries_are_sealed_does_not_depend_on_how_they_went() {
    let splits = |choice: &'static str| {
        let (repo, _server) = desk(&[], move |call| match call.asks_for_a_choice() {
            true => Response::text(call, json!({"skill": choice})),
            false => propose(call, &[]),
        });
        repo.write("skills/track/SKILL.md", "---\nname: track\ndescription: Follow a loan.\n---\nTrack.\n");
        let queries = (0..24).map(|n| json!({"query": format!("Query {n}"), "should_trigger": n % 2 == 0}));
        repo.write("skills/shelve/evals/triggers.json", queries.collect::<Value>().to_string());
        let run = repo.json("triggers shelve --rounds 1");
        let file = repo.git(&format!("show refs/skillopt/runs/shelve/{}:splits.json", run["run"].as_str().unwrap()));
        let mut ids = serde_json::from_str::<Value>(&file).unwrap()["ids"].as_object().unwrap().clone();
        ids.retain(|_, split| split == "test");
        ids
    };
    assert!(splits("track") == splits("shelve") && splits("track").len() == 10);
}

#[test]
#[cfg(unix)]
fn the_lock_of_a_git_that_is_still_running_is_left_alone() {
    use std::io::{BufRead, BufReader, Write};

    let (repo, _server) = desk(&tasks(24), usual);
    let mut slow = repo.command("git", "update-ref --stdin").stdin(std::process::Stdio::piped()).spawn().unwrap();
    writeln!(slow.stdin.as_ref().unwrap(), "start\nupdate refs/notes/skillopt HEAD\nprepare").unwrap();
    assert_eq!(BufReader::new(slow.stdout.as_mut().unwrap()).lines().nth(1).unwrap().unwrap(), "prepare: ok");
    repo.skillopt("run").fails(3, "another git holds the lock");
    assert!(repo.folder.join(".git/refs/notes/skillopt.lock").exists());
    slow.wait().unwrap();
    assert_eq!(repo.json("run --resume")["outcome"], "promoted");
}
