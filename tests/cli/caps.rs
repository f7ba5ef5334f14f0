//! A cap is a cap, and the bill is known beforehand.

use std::time::Duration;

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

const PRICE: &str = "price = { input = 100, output = 100 }\nmax_tokens = 200";

#[test]
fn the_dry_run_is_free_names_the_payer_and_bounds_the_real_run() {
    for flags in ["--jobs 1 --max-calls 150", "--jobs 16"] {
        let (sandbox, server) = World::new(FUTILE, 1).open();
        sandbox.alias(&server, &format!("key_env = \"HOUSE_KEY\"\n{PRICE}"));
        let sandbox = sandbox.with("HOUSE_KEY", "key");
        sandbox
            .skillopt("run --dry-run")
            .says("30 train, 15 val and 15 sealed")
            .says("paid by the account of HOUSE_KEY");
        let bound = sandbox.json(&format!("run --dry-run {flags}"));
        assert!(server.count() == 0 && !sandbox.folder.join(".git/skillopt").exists());
        let run = sandbox.json(&format!("run {flags}"));
        assert!(server.count() as u64 <= bound["max_calls"].as_u64().unwrap());
        let [cost, most] = [&run["cost"], &bound["max_cost"]].map(|dollars| dollars.as_f64().unwrap());
        assert!(cost <= most);
        // With this run to go by, the next forecast has its price for a call.
        let next = sandbox.json(&format!("run --dry-run {flags}"));
        let foretold = next["likely_cost"].as_f64().unwrap() / next["likely_calls"].as_f64().unwrap();
        assert!((foretold * server.count() as f64 - cost).abs() < 0.01 * cost, "{next}");
    }
}

#[test]
fn a_key_in_the_environment_goes_to_no_server_that_did_not_name_it() {
    let (sandbox, server) = desk(&tasks(24), usual);
    sandbox.alias(&server, "");
    let sandbox = sandbox.with("OPENAI_API_KEY", "key");
    sandbox.skillopt("run --dry-run").says("no key is sent").says("at most 1000 calls");
    sandbox.json("eval");
    assert!(server.calls().iter().all(|call| !call.headers.contains_key("authorization")));
}

#[test]
fn caps_on_tokens_and_money_hold_and_leave_room_to_confirm() {
    for (flag, field, cap) in [("max-tokens", "tokens", 20_000.0), ("max-cost", "cost", 2.0)] {
        let (sandbox, server) = World::new(EASY, 2).open();
        sandbox.alias(&server, PRICE);
        let run = sandbox.json(&format!("run --{flag} {cap}"));
        assert_eq!((&run["stop"], &run["outcome"]), (&json!(flag), &json!("promoted")));
        assert!(run[field].as_f64().unwrap() <= cap);
    }
}

#[test]
fn a_cap_on_time_ends_a_run_that_waits_on_a_server() {
    let (sandbox, _server) = desk(&tasks(24), |call| {
        std::thread::sleep(Duration::from_secs(if call.number > 1 { 600 } else { 0 }));
        usual(call)
    });
    assert_eq!(sandbox.json("run --max-time 2s")["stop"], "max-time");
}

#[test]
fn a_cap_on_money_needs_a_price() {
    let (sandbox, server) = desk(&tasks(24), usual);
    sandbox.skillopt("run --model openai:my-local --max-cost 1").fails(2, "has no price").says("--max-tokens");
    assert_eq!(server.count(), 0);
}

#[test]
fn a_small_cap_says_what_it_buys_and_why_the_run_stopped() {
    let (sandbox, server) = desk(&tasks(24), usual);
    sandbox.skillopt("run --max-calls 8").exits(0).says("too few for a whole round").says("--max-calls had no room");
    assert!(server.count() <= 8);
}

#[test]
fn a_task_that_always_fails_is_given_up() {
    let (sandbox, server) = desk(&tasks(8), |call| match call.is_rollout() {
        true => wrong(call),
        false => propose(call, &[add(&format!("- Hum {} tunes.", call.number))]),
    });
    assert_eq!(sandbox.json("run --stall 1000")["stop"], "converged");
    assert!(server.count() < 200, "{}", server.count());
}

#[test]
fn retries_and_judges_count_and_partial_data_gives_no_score() {
    let tasks: Vec<_> = (0..5).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is polite"})).collect();
    let (sandbox, server) = desk(&tasks, |call| match call.number {
        2 => Response::error(500, "Oops"),
        _ if call.is_rollout() => right(call),
        _ => Response::text(call, json!({"reason": "Fine.", "score": 9})),
    });
    let stopped = sandbox
        .skillopt("eval --judge-samples 1 --max-calls 7 --jobs 1 --json")
        .fails(3, "--max-calls was reached")
        .json();
    assert_eq!((&stopped["candidate"], server.count()), (&json!(null), 7));
    // Each task takes a reply and a verdict on both sides. Six of those are paid for.
    assert_eq!(sandbox.json("eval --judge-samples 1")["calls"], 5 * 4 - 6);
}
