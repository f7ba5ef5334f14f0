//! What is kept of a rollout, and who gets to read it.

use serde_json::{Value, json};

use crate::agents::{AGENTS, printing, standing_in};
use crate::scripted::*;
use crate::support::*;

const KEY: &str = "sk-ant-api03-Zx81kQm2Vb7Tn4Rw9Lp3Hs6Yd0Fc5Ga1Je8Uo2Ni7Mt4Xq";

fn linted(count: usize) -> Vec<Value> {
    let checks = json!([{"op": "command", "arg": "echo 'E7 prices are Money'; exit 1"}]);
    (0..count).map(|n| json!({"id": format!("b{n}"), "prompt": format!("Item {n}?"), "checks": checks})).collect()
}

#[test]
fn each_agents_tool_results_diff_and_complaints_reach_the_optimizer_and_the_person() {
    let results = ["Launching skill", "one imperative line", "loaded successfully", "**shelve** activated"];
    for (agent, result) in AGENTS.into_iter().zip(results) {
        let server = Server::start(|call| propose(call, &[]));
        let script = format!("echo 'price = 1.5' > app.py; {}", printing(&format!("{agent}.success")));
        let repo = standing_in(agent, &linted(4), &script).using(&server);
        repo.json(&format!("run --target {agent} --rounds 1 --trust"));
        for text in [optimizer_input(&server, 0), repo.skillopt("show last/1").exits(0).stdout] {
            assert!(
                [result, "+price = 1.5", "E7 prices are Money"].iter().all(|it| text.contains(it)),
                "{agent}: {text}"
            );
        }
    }
}

#[test]
fn house_rules_are_learned_from_a_check_s_output_or_from_deep_in_a_long_reply() {
    for is_silent in [false, true] {
        let bindery = Bindery::new(Workload { jobs: 80, is_silent }, 1);
        let (repo, _server) = bindery.open();
        repo.json("run --max-calls 200 --trust");
        assert!(bindery.gain(&repo.skill_at(BEST)) > bindery.most_gain() / 2.0);
    }
}

#[test]
fn a_whole_trace_stays_in_the_clone_and_a_shared_excerpt_is_short_and_redacted() {
    let server = Server::start(|call| propose(call, &[]));
    let script = format!("echo 'thinking aloud' >&2; (echo {KEY}; seq 20000) > app.py; echo done");
    let repo = standing_in("own", &linted(4), &script).using(&server);
    let run = repo.json("run --target cmd:own --rounds 1 --trust --share-excerpts");
    let shown = repo.skillopt("show last/1").says("thinking aloud").says("+10000\n").stdout;
    let stored =
        repo.git(&format!("show refs/skillopt/runs/shelve/{}:rollouts/0001.jsonl", run["run"].as_str().unwrap()));
    assert!(stored.contains("app.py") && !stored.contains("+10000") && stored.len() < 40_000, "{}", stored.len());
    assert!([shown, stored, optimizer_input(&server, 0)].iter().all(|text| !text.contains(KEY)));
}

#[test]
fn the_judge_reads_the_diff_and_the_report_shows_it() {
    let server = Server::start(|call| match call.asks_for("score") {
        true if call.user().contains("+Money") => Response::text(call, json!({"reason": "Exact.", "score": 9})),
        true => Response::text(call, json!({"reason": "It uses a float.", "score": 2})),
        false => usual(call),
    });
    let tasks: Vec<Value> = (0..20).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is exact"})).collect();
    let script = "(grep -q catalogue $SKILLOPT_SKILL && echo Money || echo float) > app.py; echo done";
    let repo = standing_in("own", &tasks, script).using(&server);
    assert_eq!(repo.json("run --target cmd:own --judge-samples 1 --max-calls 200")["outcome"], "promoted");
    assert!(optimizer_input(&server, 0).contains("It uses a float."));
    repo.skillopt("report -o -").exits(0).says("+Money").says("+float").says("It uses a float.");
}

#[test]
fn one_request_has_many_failures_their_references_some_successes_and_the_brief() {
    let mut tasks = tasks(96);
    tasks.iter_mut().enumerate().for_each(|(n, task)| task["reference"] = json!(format!("Worked answer {n}")));
    let (repo, server) = desk(&tasks, |call| match call.is_rollout() {
        true if item(call).is_multiple_of(4) => right(call),
        _ => usual(call),
    });
    repo.json("run --brief 'Keep it in one list.'");
    let calls = server.calls();
    let first = calls.iter().find(|call| call.asks_for("edits")).unwrap();
    let failures = numbers_after("### Task b", first.user());
    assert!(failures.len() >= 16 && failures.iter().all(|n| first.user().contains(&format!("Worked answer {n}\n"))));
    assert!(first.user().contains("### A success") && first.system().contains("Keep it in one list."));
    assert!(calls.iter().filter(|call| call.is_rollout()).all(|call| !call.body.to_string().contains("Worked")));
}

#[test]
fn the_window_bounds_a_request_which_says_what_was_cut() {
    let (repo, server) = desk(&tasks(48), |call| match call.is_rollout() {
        true => Response::text(call, format!("{} The end.", "A long way round. ".repeat(600))),
        false => propose(call, &[]),
    });
    repo.json("run --rounds 1 --window 16000");
    let request = server.calls().into_iter().find(|call| call.asks_for("edits")).unwrap();
    assert!(request.system().len() + request.user().len() <= 25_000);
    assert!(request.user().contains("To fit your window") && request.user().contains("The end."));
}

#[test]
fn an_agent_as_optimizer_reads_files_and_a_repository_without_anything_held_out() {
    let answer =
        json!({"type": "result", "is_error": false, "result": json!({"ready": true, "edits": []}).to_string()});
    let script = format!("(find . -type f; cat failures/1.md) >> $LOG 2>/dev/null; printf '%s\\n' '{answer}'");
    let mut tasks = tasks(8);
    tasks[0]["split"] = json!("test");
    tasks[0]["reference"] = json!("return shelf.mark_for(the_sealed_book)");
    tasks[0]["checks"] = json!([{"op": "command", "arg": "sh tests/hidden.sh"}]);
    let server = Server::start(usual);
    let repo = standing_in("claude", &tasks, &script).using(&server);
    repo.write("src/app.py", "import shelf\n");
    repo.write("src/fixed.py", "    return shelf.mark_for(the_sealed_book)\n");
    repo.write("tests/hidden.sh", "true\n");
    repo.commit();
    repo.json("run --optimizer claude --rounds 1 --trust");
    let seen = repo.read("../out/log");
    assert!(seen.contains("repository/src/app.py") && seen.contains("the reply must be \"mark"), "{seen}");
    assert!(
        ["fixed.py", "hidden.sh", "tasks.jsonl", "repository/.git", "objects"].iter().all(|name| !seen.contains(name)),
        "{seen}"
    );
}
