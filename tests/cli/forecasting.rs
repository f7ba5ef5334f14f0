//! What a command says it will cost, what it then costs, and when it stops.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Each call reads 10,000 tokens and writes 1,000, which is 3.5 cents on gpt-4o.
fn heavy(call: &Call) -> Response {
    usual(call).with("/usage", json!({"prompt_tokens": 10_000, "completion_tokens": 1_000}))
}

fn is_near(value: &Value, expected: f64) -> bool {
    value.as_f64().is_some_and(|value| (value - expected).abs() <= 0.01 * expected)
}

#[test]
fn a_known_model_has_a_price_that_an_alias_overrides_and_a_report_beats() {
    let (repo, _server) = desk(&tasks(2), |call| match call.body["model"] == "gpt-4.1" {
        true => heavy(call).with("/usage/cost", 0.5),
        false if call.body["model"] == "deployment" => heavy(call).with("/model", "gpt-4o-2024-08-06"),
        false => heavy(call),
    });
    repo.configure("[models.cheap]\nmodel = 'openai:gpt-4o'\ntemperature = 1\nprice = { input = 1, output = 0 }\n");
    for (model, cost) in [("openai:gpt-4o", 0.14), ("cheap", 0.04), ("openai:gpt-4.1", 2.0)] {
        assert!(is_near(&repo.json(&format!("eval --model {model} --max-cost 5"))["cost"], cost), "{model}");
    }
    assert!(is_near(&repo.json("eval --model openai:deployment")["cost"], 0.14));
    assert_eq!(repo.json("eval --model openai:own")["cost"], Value::Null);
    repo.skillopt("eval --model openai:other").says("cost unknown");
    repo.skillopt("eval --model openai:own --max-cost 5").fails(2, "has no price");
    repo.skillopt("eval --model openai:gpt-4o --dry-run --repeats 2").says("List prices are those of 20");
}

#[test]
fn a_forecast_goes_by_measured_rollouts_and_leaves_out_those_that_are_cached() {
    let (repo, server) = desk(&tasks(10), heavy);
    repo.configure("model = 'openai:gpt-4o'\n");
    let first = repo.skillopt("eval --dry-run").says("No such call has been measured here yet");
    assert!(first.stdout.contains("time       not known yet") && server.count() == 0);
    repo.skillopt("eval").says("by the first 3 rollouts, the whole takes about 20 calls, $0.70");

    let again = repo.json("eval --dry-run --repeats 3");
    assert_eq!([&again["likely_calls"], &again["cached_rollouts"], &again["measured_calls"]], [40, 20, 20]);
    assert!(is_near(&again["likely_cost"], 1.4) && again["likely_seconds"].as_f64() > Some(0.0));
    assert!(is_near(&repo.json("eval --repeats 3")["cost"], 1.4));

    let capped = repo.json("run --dry-run --max-cost 1");
    assert!(is_near(&capped["likely_cost"], 1.0) && capped["likely_calls"].as_u64() < Some(40), "{capped}");
    assert_eq!((&capped["max_cost"], server.count()), (&json!(1.0), 60));
}

#[cfg(unix)]
#[test]
fn a_forecast_includes_the_time_of_the_checks_on_a_chat_model_s_replies() {
    let task = |n| json!({"prompt": format!("Item {n} is a book."), "checks": [{"op": "command", "arg": "sleep 0.3"}]});
    let (repo, _server) = desk(&[task(0), task(1)], right);
    repo.json("eval --trust");
    let forecast = repo.json("eval --trust --dry-run --repeats 3 --jobs 1");
    // A check never takes less than its sleep, so this holds on any machine.
    assert!(forecast["likely_calls"] == 8 && forecast["likely_seconds"].as_f64() >= Some(8.0 * 0.3), "{forecast}");
}

#[test]
fn a_command_that_a_cap_cuts_short_names_a_cap_that_is_enough() {
    for cap in ["--max-cost 0.3", "--max-tokens 50000", "--max-calls 7"] {
        let (repo, _server) = desk(&tasks(10), heavy);
        let cut = repo
            .skillopt(&format!("eval --model openai:gpt-4o -j 1 {cap}"))
            .exits(3)
            .says("so far, the skill scores 0% on");
        let enough = cut.stderr.split("run it again with ").nth(1).unwrap().split(", which").next().unwrap();
        assert!(cut.stderr.contains("$0.") && enough.starts_with(cap.split(' ').next().unwrap()), "{}", cut.stderr);
        repo.json("cache prune");
        repo.json(&format!("eval --model openai:gpt-4o {enough}"));
    }
}

#[test]
fn a_comparison_stops_once_it_is_settled_and_never_before_a_must_pass_task() {
    let mut suite = tasks(40);
    let (repo, server) = desk(&suite, |call| {
        if item(call) == 39 && call.system().contains(CURE) {
            wrong(call)
        } else if item(call) == 39 {
            right(call)
        } else {
            usual(call)
        }
    });
    repo.write("cured.md", format!("{SKILL}{CURE}\n"));
    repo.write_tasks(TASKS_PATH, &suite[..20]);
    let range = repo.json("compare shelve cured.md copy --dry-run")["calls_range"].take();
    let worse = repo.skillopt("compare shelve cured.md copy --json").exits(1).json();
    assert_eq!([&worse["calls"], &worse["tasks"], &worse["skipped_tasks"], &range[0]], [36, 12, 8, 36]);
    repo.skillopt("compare shelve cured.md copy --all-tasks").exits(1).says("0% on 20 tasks");
    assert_eq!(server.count(), 60);

    suite[39]["must_pass"] = json!(true);
    repo.write_tasks(TASKS_PATH, &suite);
    assert_eq!(repo.skillopt("compare shelve copy cured.md --json").exits(1).json()["broken"], json!(["b39"]));
}

/// Runs a command with a terminal for its stdin and stderr, on which an answer has been typed.
#[cfg(unix)]
fn at_a_terminal(repo: &TestRepo, line: &str, answer: &str) -> (Option<i32>, String) {
    use std::io::{Read, Write};
    use std::os::fd::FromRawFd;
    let [mut near, mut far] = [0; 2];
    let null = std::ptr::null_mut;
    // SAFETY: it fills in two new descriptors, which nothing else owns.
    let [mut near, far] = unsafe {
        assert_eq!(libc::openpty(&mut near, &mut far, std::ptr::null_mut(), null(), std::ptr::null_mut()), 0);
        [near, far].map(|it| {
            libc::fcntl(it, libc::F_SETFD, libc::FD_CLOEXEC);
            std::fs::File::from_raw_fd(it)
        })
    };
    near.write_all(answer.as_bytes()).unwrap();
    let mut child = repo
        .command(PROGRAM, line)
        .stdin(far.try_clone().unwrap())
        .stderr(far)
        .stdout(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let mut shown = Vec::new();
    // Linux reports the terminal's end as an error.
    let _ = near.read_to_end(&mut shown);
    (child.wait().unwrap().code(), String::from_utf8_lossy(&shown).into_owned())
}

#[cfg(unix)]
#[test]
fn only_at_a_terminal_and_with_no_cap_on_money_does_it_ask_before_spending_much() {
    let (repo, server) = desk(&tasks(50), heavy);
    repo.configure("model = 'openai:gpt-4o'\njobs = 1\n");
    // Nothing shows at first how large the calls are.
    let (code, shown) = at_a_terminal(&repo, "eval", "n\n");
    assert!(code == Some(2) && shown.contains("likely cost $3.50") && server.count() == 3, "{shown}");
    for line in ["eval", "matrix", "run", "run --all", "run --detach"] {
        assert_eq!((at_a_terminal(&repo, line, "\n").0, server.count()), (Some(2), 3), "{line}");
    }
    for (repo, line, answer) in [
        (&repo, "eval", "y\n"),
        (&repo, "eval --yes", ""),
        (&repo, "eval --max-cost 10", ""),
        (&repo.at(".").with("CI", "true"), "eval", ""),
    ] {
        let (code, shown) = at_a_terminal(repo, line, answer);
        assert_eq!((code, shown.contains("Go on?")), (Some(0), !answer.is_empty()), "{line}: {shown}");
        repo.json("cache prune");
    }
    assert!(!repo.skillopt("eval").exits(0).stderr.contains("Go on?"));
}

#[test]
fn each_other_command_that_spends_has_a_dry_run_too() {
    let (repo, server) = desk(&tasks(24), usual);
    repo.json("run");
    repo.write_tasks("rubrics.jsonl", &[serde_json::json!({"prompt": "Hello", "rubric": "It is kind."})]);
    repo.write("queries.json", r#"[{"query": "Shelve this", "should_trigger": true}]"#);
    let before = server.count();
    for line in [
        "tasks draft",
        "tasks check --measure",
        "judge check --tasks rubrics.jsonl",
        "reword",
        "triggers --draft",
        "triggers --measure --tasks queries.json",
    ] {
        assert!(repo.json(&format!("{line} --dry-run"))["likely_calls"].as_u64().unwrap() > 0, "{line}");
    }
    assert_eq!(server.count(), before);
}
