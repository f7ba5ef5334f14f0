//! A cap is a cap, and the bill is known beforehand.

use std::time::Duration;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

const PRICE: &str = "price = { input = 100, output = 100 }\nmax_tokens = 200";

#[test]
fn the_dry_run_is_free_names_the_payer_and_bounds_the_real_run() {
    for flags in ["--jobs 1 --max-calls 150", "--jobs 16"] {
        let (repo, server) = World::new(FUTILE, 1).open();
        repo.alias(&server, &format!("key_env = \"HOUSE_KEY\"\n{PRICE}"));
        let repo = repo.with("HOUSE_KEY", "key");
        repo.skillopt("run --dry-run").says("30 train, 15 val and 15 sealed").says("paid by the account of HOUSE_KEY");
        let bound = repo.json(&format!("run --dry-run {flags}"));
        assert!(server.count() == 0 && !repo.folder.join(".git/skillopt").exists());
        let run = repo.json(&format!("run {flags}"));
        assert!(server.count() as u64 <= bound["max_calls"].as_u64().unwrap());
        let [cost, most] = [&run["cost"], &bound["max_cost"]].map(|dollars| dollars.as_f64().unwrap());
        assert!(cost <= most);
        // With this run to go by, the next forecast has its price for a rollout.
        let [foretold, paid] = [("eval --dry-run", "likely_cost"), ("eval", "cost")]
            .map(|(line, key)| repo.json(line)[key].as_f64().unwrap());
        assert!((foretold - paid).abs() < 0.1 * paid, "{foretold} for {paid}");
    }
}

#[test]
fn a_key_in_the_environment_goes_to_no_server_that_did_not_name_it() {
    let (repo, server) = desk(&tasks(24), usual);
    repo.alias(&server, "");
    let repo = repo.with("OPENAI_API_KEY", "key");
    repo.skillopt("run --dry-run").says("no key is sent").says("at most 1000 calls");
    repo.json("eval");
    assert!(server.calls().iter().all(|call| !call.headers.contains_key("authorization")));
}

#[test]
fn caps_on_tokens_and_money_hold_and_leave_room_to_confirm() {
    for (flag, field, cap) in [("max-tokens", "tokens", 20_000.0), ("max-cost", "cost", 2.0)] {
        // So small a cap confirms in about half of all worlds, but the sealed tasks must get their turn in each.
        let outcomes = [1, 2, 3, 4].map(|seed| {
            let (repo, server) = World::new(EASY, seed).open();
            repo.alias(&server, PRICE);
            let mut run = repo.json(&format!("run --{flag} {cap}"));
            assert!(run["stop"] == flag && run["evidence"]["split"] == "test" && run["p_value"].is_number(), "{run}");
            assert!(run[field].as_f64().unwrap() <= cap);
            run["outcome"].take()
        });
        assert!(outcomes.contains(&json!("promoted")));
    }
}

#[test]
fn a_cap_on_time_ends_a_run_that_waits_on_a_server() {
    let (repo, _server) = desk(&tasks(24), |call| {
        std::thread::sleep(Duration::from_secs(if call.number > 1 { 600 } else { 0 }));
        usual(call)
    });
    assert_eq!(repo.json("run --max-time 2s")["stop"], "max-time");
}

#[test]
fn a_cap_on_money_needs_a_price() {
    let (repo, server) = desk(&tasks(24), usual);
    repo.skillopt("run --model openai:my-local --max-cost 1").fails(2, "has no price").says("--max-tokens");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_small_cap_says_what_it_buys_and_why_the_run_stopped() {
    let (repo, server) = desk(&tasks(24), usual);
    repo.skillopt("run --max-calls 8").exits(0).says("too few for a whole round").says("--max-calls had no room");
    assert!(server.count() <= 8);
}

#[test]
fn a_task_that_always_fails_is_given_up() {
    let (repo, server) = desk(&tasks(8), |call| match call.is_rollout() {
        true => wrong(call),
        false => propose(call, &[add(&format!("- Hum {} tunes.", call.number))]),
    });
    assert_eq!(repo.json("run --stall 1000")["stop"], "converged");
    assert!(server.count() < 200, "{}", server.count());
}

#[test]
fn retries_and_judges_count_and_partial_data_gives_no_score() {
    let tasks: Vec<_> = (0..5).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is polite"})).collect();
    let (repo, server) = desk(&tasks, |call| match call.number {
        2 => Response::error(500, "Oops"),
        _ if call.is_rollout() => right(call),
        _ => Response::text(call, json!({"reason": "Fine.", "score": 9})),
    });
    let stopped = repo
        .skillopt("eval --judge-samples 1 --max-calls 7 --jobs 1 --json")
        .fails(3, "--max-calls was reached")
        .json();
    assert_eq!((&stopped["candidate"], server.count()), (&json!(null), 7));
    // Each task takes a reply and a verdict on both sides. Six of those are paid for.
    assert_eq!(repo.json("eval --judge-samples 1")["calls"], 5 * 4 - 6);
}
