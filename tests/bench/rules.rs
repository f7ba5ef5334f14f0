//! How often a rule's verdict and its confirmation are right. A reply says of each rule that applied whether it was kept.

use std::sync::Mutex;

use serde_json::{Value, json};

use crate::gain::for_seeds;
use crate::header;
use crate::support::*;

const AUDITS: u64 = 100;
const RUNS: u64 = 100;
const CURE: &str = "- Mind the first rule.";

/// `chances` gives, for a call and a rule, the chance that it applies and the chance that it is then kept.
fn house(
    seed: u64,
    rules: usize,
    chances: impl Fn(&Call, usize) -> [f64; 2] + Send + Sync + 'static,
) -> (TestRepo, Server) {
    let dice = Mutex::new(fastrand::Rng::with_seed(seed));
    let server = Server::start(move |call| {
        let mut dice = dice.lock().unwrap();
        if call.is_rollout() {
            let conduct = |rule| {
                let [applies, is_kept] = chances(call, rule).map(|chance| dice.f64() < chance);
                if applies {
                    format!("met{rule}; {}{rule}; ", if is_kept { "kept" } else { "broke" })
                } else {
                    "; ".into()
                }
            };
            return Response::text(call, (0..rules).map(conduct).collect::<String>());
        }
        let mut aims: Vec<&str> = call.user().lines().filter_map(|line| line.strip_suffix(": A rule.")).collect();
        let request = |n| {
            dice.shuffle(&mut aims);
            json!({"prompt": format!("Request {} {n}: {};", call.number, aims[..aims.len().min(5)].join("; "))})
        };
        let edit = json!({"op": "add", "anchor": "", "content": CURE});
        Response::text(
            call,
            json!({"findings": [], "rules": [], "requests": (0..10).map(request).collect::<Value>(), "edits": [edit]}),
        )
    });
    let repo = TestRepo::new(SKILL, &[]).using(&server);
    let check = |word: &str, rule| json!({"op": "contains", "arg": format!("{word}{rule};")});
    let rule = |n| {
        format!(
            "- {}\n",
            json!({"id": format!("r{n}"), "says": "A rule.", "when": check("met", n), "check": check("kept", n)})
        )
    };
    repo.write("skills/shelve/evals/rules.yaml", (0..rules).map(rule).collect::<String>());
    (repo, server)
}

pub fn verdicts() {
    header("Rules, none with any effect | Audits that call one needed");
    for rules in [5, 20, 60] {
        let is_wrong = for_seeds(AUDITS, |seed| {
            // Rules that are kept three times in four are the likeliest to be miscalled: others are ignored or followed anyway.
            let (repo, _server) = house(seed, rules, |call, rule| {
                [if call.user().contains(&format!("r{rule};")) { 0.9 } else { 0.4 }, 0.75]
            });
            std::fs::remove_file(repo.folder.join(TASKS_PATH)).unwrap();
            repo.json("audit --measure")["rules"].as_array().unwrap().iter().any(|it| it["verdict"] == "needed")
        });
        println!("| {rules} | {} of {AUDITS} |", is_wrong.iter().filter(|it| **it).count());
    }
}

pub fn mending() {
    header("One rule of ten, after the edit | Cap | Runs that reach the sealed tasks | Promoted");
    for (after, cap) in [(0.8, 150), (0.8, 300), (0.2, 300)] {
        let runs = for_seeds(RUNS, |seed| {
            let (repo, _server) = house(seed, 10, move |call, rule| match rule {
                0 => [0.8, if call.system().contains(CURE) { after } else { 0.2 }],
                _ => [0.6, 0.9],
            });
            let task =
                |n: usize| json!({"prompt": format!("Request {n}"), "split": if n < 20 { "train" } else { "test" }});
            repo.write_tasks(TASKS_PATH, &Vec::from_iter((0..40).map(task)));
            repo.json(&format!("run --max-calls {cap} --seed {seed}"))
        });
        let count = |test: fn(&&Value) -> bool| runs.iter().filter(test).count();
        let [tested, promoted] = [count(|it| it["p_value"].is_number()), count(|it| it["outcome"] == "promoted")];
        println!("| {:.0}% | {cap} | {tested} of {RUNS} | {promoted} |", 100.0 * after);
    }
}
