//! A check scores the real reply, and nobody else gets to read a secret in it.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const BODY: &str = "Zk8qLm3VtR7xWc2NbY6hJd9PfS4gAe5UoT1i";

#[test]
fn the_target_and_the_checks_get_real_texts_and_the_optimizer_git_and_the_terminal_do_not() {
    let key = format!("ghp_{BODY}");
    let task = |n| json!({"prompt": format!("Item {n}? Use {key}"), "checks": [{"op": "contains_any", "arg": [key, "no"]}, {"op": "contains", "arg": "mark"}]});
    let (repo, server) = desk(&[], |call| match call.is_rollout() {
        true => Response::text(
            call,
            format!(
                "{} {}",
                json!(format!("\n{}", call.user())),
                if call.system().contains(CURE) { "mark" } else { "" }
            ),
        ),
        false => propose(call, &[json!({"op": "add", "content": CURE, "rationale": "a\u{9b}31m b\u{202e}"})]),
    });
    repo.write_tasks("../tasks.jsonl", &(0..16).map(task).collect::<Vec<Value>>());
    let mut shown = repo.skillopt("run --tasks ../tasks.jsonl").says("promoted").says("seems to hold a secret").stdout;
    for _ in ["paid for", "cached"] {
        let measured = repo.json("eval shelve best --tasks ../tasks.jsonl");
        assert_eq!(measured["candidate"], 1.0);
        shown += &measured.to_string();
    }
    assert!(server.calls().iter().all(|call| call.body.to_string().contains(BODY) == call.is_rollout()));
    shown.extend(
        ["show", "show --json", "export --format jsonl", "report -o -"].map(|line| repo.skillopt(line).exits(0).stdout),
    );
    shown += &repo.git(&format!("log --notes=skillopt {BEST}"));
    assert!(!shown.contains(BODY) && !shown.contains(['\u{9b}', '\u{202e}']));
    assert!(!repo.objects().contains(BODY));
}

#[test]
fn a_pattern_that_would_take_hours_obeys_the_cap_on_time() {
    let task = json!({"prompt": "Item 1", "checks": [{"op": "regex", "arg": "(?=.*foo)(?=.*bar)"}]});
    let (repo, _server) = desk(&[task], |call| Response::text(call, "word ".repeat(200_000)));
    repo.skillopt("eval --max-time 1s").fails(3, "--max-time");
}

#[test]
fn the_cache_keeps_to_its_size() {
    let (repo, _server) = desk(&tasks(24), |call| Response::text(call, "word ".repeat(1_000)));
    repo.json("eval --cache-size 50KB");
    assert!((1..=50_000).contains(&repo.json("cache")["bytes"].as_u64().unwrap()));
}

const REMARK: &str = "The heron owes the otter nine smoked eels by Friday";

/// The target says `REMARK`, and the optimizer quotes all that it reads.
fn gossip() -> (TestRepo, Server) {
    desk(&tasks(24), |call| match call.is_rollout() {
        true if call.system().contains(CURE) => right(call),
        true => Response::text(call, REMARK),
        false => {
            let why = format!("It said: {REMARK}.");
            let edits = [json!({"op": "add", "content": CURE, "rationale": why})];
            Response::text(call, json!({"diagnosis": why, "advice": why, "edits": edits}))
        }
    })
}

#[test]
fn what_a_rollout_wrote_stays_in_the_clone_unless_excerpts_are_shared() {
    for (flag, is_in_git) in [("", false), ("--share-excerpts", true)] {
        let (repo, _server) = gossip();
        assert_eq!(repo.json(&format!("run {flag}"))["outcome"], "promoted");
        assert_eq!(repo.objects().contains("smoked eels"), is_in_git);
        repo.skillopt("show last/1").says(REMARK);
    }
}

#[test]
fn an_edit_may_quote_a_rollout_s_command_and_not_its_words() {
    let command = "cargo test --workspace --all-features --no-fail-fast -- --test-threads 1";
    for (said, is_allowed) in [(REMARK, false), (command, true)] {
        let (repo, _server) = desk(&tasks(24), move |call| match call.is_rollout() {
            true if call.system().contains(CURE) => right(call),
            true => Response::text(call, said),
            false => propose(call, &[add(&format!("{CURE} As in: {said}."))]),
        });
        assert_eq!(repo.json("run --rounds 1")["outcome"] == "promoted", is_allowed);
        assert_eq!(repo.objects().contains(said), is_allowed);
    }
}

#[test]
fn an_edit_may_quote_a_task_only_once_that_is_committed() {
    let tasks: Vec<Value> =
        (0..24).map(|n| json!({"prompt": format!("{REMARK}. Item {n}?"), "expect": format!("mark{n}")})).collect();
    for is_committed in [false, true] {
        let (repo, _server) = offering(&[], vec![add(&format!("{CURE} As for: {REMARK}."))]);
        repo.write_tasks(TASKS_PATH, &tasks);
        if is_committed {
            repo.commit();
        }
        assert_eq!(repo.json("run --rounds 1")["outcome"] == "promoted", is_committed);
        assert_eq!(repo.objects().contains("smoked eels"), is_committed);
    }
}

#[test]
#[cfg(unix)]
fn all_that_holds_real_text_is_its_owners_alone() {
    let (repo, _server) = gossip();
    repo.corrected("shelve", &[REMARK]);
    repo.json("run");
    repo.skillopt("sleep");
    let open = repo.command("find", ".git/skillopt -type f -perm /077").output().unwrap();
    assert_eq!(Finished::from(open).exits(0).stdout, "");
    assert!(repo.command("grep", "-rq 'smoked eels' .git/skillopt").status().unwrap().success());
}
