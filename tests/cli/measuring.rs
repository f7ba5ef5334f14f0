//! `eval`, the cache, judges and commands.

use std::time::Duration;

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn judged(count: usize) -> Vec<Value> {
    (0..count).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It names the shelf mark"})).collect()
}

#[test]
fn eval_scores_any_version_with_and_without_the_skill_and_tells_no_optimizer() {
    let (repo, server, _) = trained();
    let before = server.count();
    assert_eq!(repo.json("eval")["candidate"], 0.0);
    assert_eq!(repo.json("eval shelve HEAD")["candidate"], 0.0);
    repo.skillopt("eval shelve best").exits(0).says("100% with the skill, 0% without").says("95% interval");
    assert!(server.calls()[before..].iter().all(Call::is_rollout));
}

#[test]
fn a_second_eval_is_free_and_a_corrected_check_regrades_saved_outputs() {
    let mut suite = tasks(4);
    suite[0]["expect"] = json!("a typo");
    let (repo, server) = desk(&suite, right);
    assert_eq!(repo.json("eval")["candidate"], 0.75);
    repo.write_tasks(TASKS_PATH, &tasks(4));
    let second = repo.json("eval");
    assert_eq!((&second["candidate"], &second["calls"], server.count()), (&json!(1.0), &json!(0), 8));
}

#[test]
fn the_cache_is_keyed_by_skill_task_model_settings_and_repeat() {
    let (repo, _server) = desk(&tasks(1), right);
    let calls = |flags: &str| repo.json(&format!("eval {flags}"))["calls"].clone();
    assert_eq!([calls(""), calls("--repeats 5"), calls("--repeats 5")], [2, 8, 0]);
    assert_eq!([calls("--model openai:other"), calls("--max-reply-tokens 9")], [2, 2]);
    repo.write(SKILL_PATH, format!("{SKILL}- Be quick.\n"));
    assert_eq!(calls(""), 1);
    repo.write_tasks(TASKS_PATH, &[json!({"id": "b0", "prompt": "Item 7?", "expect": "mark7"})]);
    assert_eq!(calls(""), 2);
    assert_eq!(repo.json("cache prune --older-than 1d")["removed"]["files"], 0);
    assert_eq!(calls(""), 0);
    assert_eq!(repo.json("cache prune")["bytes"], 0);
    assert_eq!(calls(""), 2);
}

#[test]
fn a_run_shares_the_cache_but_never_confirms_from_it() {
    let bill = |is_warm: bool| {
        let (repo, server) = desk(&split_tasks(24), usual);
        for skill in [format!("{SKILL}{CURE}\n"), SKILL.into()].into_iter().filter(|_| is_warm) {
            repo.write(SKILL_PATH, skill);
            repo.json("eval --repeats 3");
        }
        let run = repo.json("run");
        let rollouts = repo.json("show --rollouts")["rollouts"].clone();
        let confirming: Vec<&Value> =
            rollouts.as_array().unwrap().iter().filter(|it| it["step"] == "confirm").collect();
        let last_calls = server.calls().split_off(server.count() - confirming.len());
        assert!(last_calls.iter().all(|call| confirming.iter().any(|it| it["prompt"] == call.user())));
        (run["calls"].as_u64().unwrap(), confirming.len())
    };
    let cold = bill(false);
    let warm = bill(true);
    assert!(warm.0 < cold.0 && warm.1 >= 12, "{cold:?} {warm:?}");
}

#[test]
fn the_exit_code_follows_the_must_pass_tasks_with_the_skill() {
    let mut suite = tasks(2);
    suite[0]["must_pass"] = json!(true);
    let (repo, _server) = desk(&suite, usual);
    repo.skillopt("eval").exits(1).says("Must pass, and do not: b0");
    repo.write(SKILL_PATH, format!("{SKILL}{CURE}\n"));
    repo.skillopt("eval").exits(0);
}

#[test]
fn a_time_out_is_counted_apart_and_passes_no_negative_check() {
    let task = |n| json!({"prompt": format!("Item {n}?"), "checks": [{"op": "not_contains", "arg": "mark"}]});
    let (repo, _server) = desk(&(0..4).map(task).collect::<Vec<Value>>(), |call| {
        std::thread::sleep(Duration::from_secs(if item(call) == 3 && !call.system().is_empty() { 600 } else { 0 }));
        right(call)
    });
    let with = &repo.json("eval --timeout 2s --retries 0")["with"];
    assert_eq!((&with["score"], &with["tasks"], &with["unmeasured"]), (&json!(0.0), &json!(3), &json!(1)));
}

#[test]
fn a_rubric_trains_a_skill_through_a_judge_of_its_own() {
    let (repo, server) = desk(&judged(24), |call| match call.asks_for("score") {
        true if call.user().contains("<reply>\nmark") => Response::text(call, json!({"reason": "Fine.", "score": 9})),
        true => Response::text(call, json!({"reason": "It gives a stack.", "score": 2})),
        false => usual(call),
    });
    let run = repo.json("run --judge openai:fair");
    assert_eq!((&run["outcome"], &run["calls"]), (&json!("promoted"), &json!(server.count())));
    assert!(server.calls().iter().all(|call| !call.asks_for("score") || call.body["model"] == "fair"));
    assert!(server.calls().iter().any(|call| call.asks_for("edits") && call.user().contains("It gives a stack.")));
    assert_eq!(
        repo.json("eval shelve best --judge openai:fair --metric soft")["candidate"]
            .as_f64()
            .map(|it| (100.0 * it).round()),
        Some(90.0)
    );
}

#[test]
fn a_verdict_that_cannot_be_read_is_asked_for_once_more_and_is_never_a_score() {
    for verdict in ["{}", r#"{"score": 0}"#, r#"{"score": null, "reason": ""}"#, "It is fine."] {
        let (repo, server) = desk(&judged(4), move |call| match call.is_rollout() {
            true => right(call),
            false if item(call) == 3 => Response::text(call, verdict),
            false => Response::text(call, json!({"reason": "Fine.", "score": 9})),
        });
        let with = &repo.json("eval")["with"];
        assert_eq!((&with["score"], &with["unmeasured"]), (&json!(1.0), &json!(1)), "{verdict}");
        assert_eq!(server.calls().iter().filter(|call| !call.is_rollout() && item(call) == 3).count(), 2 * 2);
    }
}

#[test]
fn a_failed_check_outranks_the_judge() {
    let (repo, server) = desk(&[json!({"prompt": "Item 1?", "expect": "mark1", "rubric": "It is sure"})], wrong);
    assert_eq!(repo.json("eval")["candidate"], 0.0);
    assert!(server.calls().iter().all(Call::is_rollout));
}

#[test]
#[cfg(unix)]
fn a_command_check_needs_trust_gets_no_key_and_is_unmeasured_if_it_cannot_run() {
    let task = |n, line| json!({"prompt": format!("Item {n}?"), "checks": [{"op": "command", "arg": line}]});
    let script = "sh \"$SKILLOPT_EVALS/check.sh\"";
    let (repo, _server) = desk(&[task(0, script), task(1, script), task(2, "no-such-program")], right);
    let repo = repo.with("OPENAI_API_KEY", "key");
    repo.write("skills/shelve/evals/check.sh", "test -z \"$OPENAI_API_KEY\" && grep -q mark0");
    repo.skillopt("eval").fails(2, "you have not trusted");
    repo.json("trust");
    let with = &repo.json("eval")["with"];
    assert_eq!((&with["score"], &with["unmeasured"]), (&json!(0.5), &json!(1)));
    repo.write("skills/shelve/evals/check.sh", "true");
    repo.skillopt("eval").fails(2, "you have not trusted");
}
