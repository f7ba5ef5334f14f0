//! Suites that are too small for a `val`, and which of their tasks may confirm.

use std::collections::{BTreeSet, HashSet};

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const TINY: Workload = Workload { jobs: 24, is_silent: false };

#[test]
fn twenty_four_tasks_confirm_a_gain_on_ten_that_only_the_final_text_and_best_meet() {
    let bindery = Bindery::new(TINY, 1);
    let (repo, server) = bindery.open();
    let plan = repo.json("run --max-calls 300 --dry-run");
    let run = repo.json("run --max-calls 300 --trust");
    assert!(run["outcome"] == "promoted" && bindery.gain(&repo.skill_at(BEST)) > 30.0, "{run}");
    for (likely, real) in [("likely_rounds", "rounds"), ("likely_calls", "calls")] {
        let ratio = plan[likely].as_f64().unwrap() / run[real].as_f64().unwrap();
        assert!((0.5..=2.0).contains(&ratio), "{likely}: {ratio}");
    }
    // How long the replies are is known only after a run.
    let tokens = repo.json("run --max-calls 300 --dry-run")["likely_tokens"].as_f64().unwrap();
    assert!((0.5..=2.0).contains(&(tokens / run["tokens"].as_f64().unwrap())));
    let calls = server.calls();
    let (search, confirmation) = calls.split_at(calls.iter().rposition(|call| !call.is_rollout()).unwrap() + 1);
    let orders =
        |calls: &[Call]| HashSet::<usize>::from_iter(calls.iter().flat_map(|it| numbers_after("order ", it.user())));
    assert!(orders(confirmation).len() == 10 && orders(confirmation).is_disjoint(&orders(search)));
    let texts = [SKILL.to_owned(), repo.skill_at(BEST)];
    assert!(confirmation.iter().all(|call| texts.iter().any(|text| text.trim().ends_with(call.system().trim()))));
}

#[test]
fn only_new_tasks_confirm_a_waiting_proposal_and_it_is_reported_with_its_edit() {
    let (repo, _server) = desk(&tasks(6), usual);
    repo.write("../.config/skillopt/config.toml", "");
    let first = repo.skillopt("run --model openai:m").says("unconfirmed").says("To settle it: add about");
    first.says("then git skillopt run shelve --model openai:m");
    repo.write("../.config/skillopt/config.toml", "model = \"openai:m\"\n");
    let mut suite = tasks(6);
    suite.iter_mut().skip(1).for_each(|task| task["split"] = json!("test"));
    repo.write_tasks(TASKS_PATH, &suite);
    let again = repo.skillopt("run --json").exits(0).says("cannot confirm").json();
    assert_eq!((&again["outcome"], &again["examiners"]), (&json!("unconfirmed"), &json!(0)));

    repo.write_tasks(TASKS_PATH, &tasks(11));
    let run = repo.json("run");
    assert_eq!((&run["outcome"], &run["kept"], &run["examiners"]), (&json!("promoted"), &json!([]), &json!(5)));
    let report = repo.skillopt("report shelve --format markdown").exits(0);
    report.says(&format!("Run {}:\n\n    promoted", run["run"].as_str().unwrap())).says("Edits:").says(&CURE[2..]);
}

#[test]
fn a_text_that_knows_only_the_tasks_that_it_read_is_not_confirmed_by_their_near_copies() {
    let endings = ["", " Thanks.", " Please."];
    let task = |n: usize| {
        let prompt = format!("Item {} came back today, so where does it go?{}", n / 3, endings[n % 3]);
        json!({"id": format!("t{n}"), "prompt": prompt, "expect": "yes"})
    };
    let (repo, _server) = desk(&Vec::from_iter((0..36).map(task)), |call| match call.is_rollout() {
        true if call.system().contains(&format!("shelf {}.", item(call))) => Response::text(call, "yes"),
        true => wrong(call),
        false => {
            let read = BTreeSet::from_iter(numbers_after("Item ", call.user()));
            propose(call, &[add(&String::from_iter(read.iter().map(|n| format!("- Use shelf {n}.\n"))))])
        }
    });
    let run = repo.json("run");
    assert_eq!((&run["outcome"], &run["candidate"]), (&json!("unconfirmed"), &json!(0.0)), "{run}");
}

#[test]
fn unsealed_tasks_teach_and_never_confirm_again() {
    let (repo, server) = desk(&tasks(12), usual);
    let run = repo.json("run --unseal");
    assert_eq!((&run["outcome"], &run["splits"]["train"]), (&json!("unconfirmed"), &json!(12)));
    assert_eq!(numbers_after("### Task b", &optimizer_input(&server, 0)).len(), 12);
    assert_eq!(repo.json("run")["outcome"], "unconfirmed");
}

#[test]
fn a_deleted_rule_whose_two_tasks_break_is_named_and_is_no_evidence() {
    let tasks: Vec<Value> =
        (0..20).map(|n| json!({"id": format!("t{n}"), "prompt": format!("Item {n}"), "expect": "yes"})).collect();
    let server = Server::start(|call| {
        let is_known = numbers_after("Item ", call.user())[0] >= 2 || call.system().contains("atlases");
        Response::text(call, if is_known { "yes" } else { "no" })
    });
    let repo = TestRepo::new(&format!("{SKILL}- Lay atlases flat.\n"), &tasks).using(&server);
    repo.skillopt("tasks check").exits(0).says("the fixed reply \"yes\" passes 20 of 20").says("no task exercises");
    repo.write(SKILL_PATH, SKILL);
    let compared = repo.skillopt("compare --json").exits(0).says("fails these tasks every time: t0, t1").json();
    assert_eq!((&compared["outcome"], &compared["always_failing"]), (&json!("no-clear-change"), &json!(["t0", "t1"])));
    assert!(server.count() < 90 && compared["effort"]["tokens"]["interval"][1].as_f64() < Some(0.0));
    repo.commit();
    repo.skillopt("check HEAD~1..HEAD --require-evidence").exits(1).says("now fail every time");
}
