//! Suites that are too small to split, where each task examines and then teaches.

use serde_json::{Value, json};

use crate::scripted::{CURE, desk, tasks, usual};
use crate::support::*;

const TINY: Workload = Workload { jobs: 24, is_silent: false };

#[test]
fn twenty_four_tasks_confirm_a_gain_and_none_examines_after_it_was_read() {
    let bindery = Bindery::new(TINY, 1);
    let (sandbox, server) = bindery.open();
    let plan = sandbox.json("run --max-calls 300 --dry-run");
    let run = sandbox.json("run --max-calls 300 --trust");
    assert!(run["outcome"] == "promoted" && bindery.gain(&sandbox.skill_at(BEST)) > 30.0, "{run}");
    for (likely, real) in [("likely_rounds", "rounds"), ("likely_calls", "calls")] {
        let ratio = plan[likely].as_f64().unwrap() / run[real].as_f64().unwrap();
        assert!((0.5..=2.0).contains(&ratio), "{likely}: {ratio}");
    }
    // How long the replies are is known only after a run.
    let tokens = sandbox.json("run --max-calls 300 --dry-run")["likely_tokens"].as_f64().unwrap();
    assert!((0.5..=2.0).contains(&(tokens / run["tokens"].as_f64().unwrap())));
    // Once a request has shown a task, the starting skill meets it again only in the last check, after the last request.
    let calls = server.calls();
    let last_request = calls.iter().rposition(|call| !call.is_rollout()).unwrap();
    let mut read = Vec::new();
    let mut has_learned = false;
    for call in &calls[..last_request] {
        has_learned |= call.is_rollout() && !read.is_empty() && call.system().contains("Every") && read.len() > 6;
        match call.is_rollout() {
            false => read.extend(numbers_after("Bind order ", call.user())),
            true if has_learned && call.system() == calls[0].system() => {
                assert!(!read.contains(&numbers_after("order ", call.user())[0]))
            }
            true => {}
        }
    }
    assert!(has_learned);
    sandbox.skillopt("status shelve").says("unread tasks (+").says("95% interval");
}

#[test]
fn new_tasks_examine_the_waiting_proposal_and_old_ones_never_do() {
    let (sandbox, _server) = Bindery::new(Workload { jobs: 36, ..TINY }, 1).open();
    let tasks: Vec<Value> = sandbox.read(TASKS_PATH).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    sandbox.write_tasks(TASKS_PATH, &tasks[..7]);
    let config = sandbox.read("../.config/skillopt/config.toml");
    sandbox.write("../.config/skillopt/config.toml", "");
    let first = sandbox.skillopt("run --trust --model openai:m").says("unconfirmed").says("To settle it: add about");
    first.says("then git skillopt run shelve --model openai:m");
    sandbox.write("../.config/skillopt/config.toml", config);
    let again = sandbox.json("run --trust");
    assert_eq!((&again["outcome"], &again["examiners"]), (&json!("unconfirmed"), &json!(0)));
    sandbox.write_tasks(TASKS_PATH, &tasks);
    let run = sandbox.json("run --trust");
    assert_eq!((&run["outcome"], &run["examiners"]), (&json!("promoted"), &json!(29)));
    assert!(run["evidence"]["tasks"].as_u64() > Some(29));
}

#[test]
fn a_run_that_only_confirms_an_earlier_one_s_edit_is_reported_with_that_edit() {
    let (sandbox, _server) = desk(&tasks(6), usual);
    assert_eq!(sandbox.json("run")["outcome"], "unconfirmed");
    sandbox.write_tasks(TASKS_PATH, &tasks(9));
    sandbox.skillopt("run --max-calls 16 --dry-run").exits(0).says("adding to its evidence");
    let run = sandbox.json("run");
    assert_eq!((&run["outcome"], &run["kept"]), (&json!("promoted"), &json!([])));
    let report = sandbox.skillopt("report shelve --format markdown").exits(0);
    report.says(&format!("Run {}:\n\n    promoted", run["run"].as_str().unwrap())).says("Edits:").says(&CURE[2..]);
}

#[test]
fn a_deleted_rule_whose_two_tasks_break_is_named_and_is_no_evidence() {
    let tasks: Vec<Value> =
        (0..20).map(|n| json!({"id": format!("t{n}"), "prompt": format!("Item {n}"), "expect": "yes"})).collect();
    let server = Server::start(|call| {
        let is_known = numbers_after("Item ", call.user())[0] >= 2 || call.system().contains("atlases");
        Response::text(call, if is_known { "yes" } else { "no" })
    });
    let sandbox = Sandbox::new(&format!("{SKILL}- Lay atlases flat.\n"), &tasks).using(&server);
    sandbox.skillopt("tasks check").exits(0).says("the fixed reply \"yes\" passes 20 of 20").says("no task exercises");
    sandbox.write(SKILL_PATH, SKILL);
    let compared = sandbox.skillopt("compare --json").exits(0).says("fails these tasks every time: t0, t1").json();
    assert_eq!((&compared["outcome"], &compared["always_failing"]), (&json!("no-clear-change"), &json!(["t0", "t1"])));
    assert!(server.count() < 90 && compared["effort"]["tokens"]["interval"][1].as_f64() < Some(0.0));
    sandbox.commit();
    sandbox.skillopt("check HEAD~1..HEAD --require-evidence").exits(1).says("now fail every time");
}
