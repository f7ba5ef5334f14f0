//! Rubrics, articles as tasks, private profiles, and `judge check`.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn essays(count: usize) -> Vec<Value> {
    (0..count).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is right"})).collect()
}

#[test]
fn articles_are_scored_on_weighted_criteria_with_each_sample_kept() {
    let samples = AtomicUsize::new(0);
    let (repo, server) = desk(&[], move |call| match call.is_rollout() {
        true => Response::text(call, "A plan."),
        false => {
            let second = [0, 4, 8][samples.fetch_add(1, Ordering::Relaxed) % 3];
            Response::text(call, json!({"reason": "Thin.", "scores": {"c1": 10, "c2": second}}))
        }
    });
    repo.git("rm -q skills/shelve/evals/tasks.jsonl");
    let rubric = "prompt: Plan the edits.\nrubric:\n  - {criterion: Is specific, weight: 3}\n  - Is short\n";
    repo.write("skills/shelve/evals/articles/rubric.yaml", rubric);
    repo.write("skills/shelve/evals/articles/tea.md", "\u{feff}---\r\ntitle: Tea\r\n---\r\n# On tea\r\n");
    let eval = repo.json("eval --metric soft --judge-samples 3");
    let result = &eval["results"][0];
    let first = &server.calls()[0];
    let mark = &result["with"][0]["outcome"]["scored"]["checks"][0];
    assert_eq!((&result["task"], first.user()), (&json!("tea"), "Plan the edits.\n\n# On tea"));
    assert_eq!((&mark["samples"], &eval["calls"]), (&json!([0.75, 0.85, 0.95]), &json!(8)));
    assert!(
        [(&mark["deviation"], 0.1), (&eval["candidate"], 0.85)]
            .iter()
            .all(|(it, due)| (it.as_f64().unwrap() - due).abs() < 1e-9)
    );
}

#[test]
fn a_profile_reaches_the_target_and_the_judge_and_neither_the_optimizer_nor_git() {
    let (repo, server) = desk(&essays(24), |call| match () {
        () if call.is_rollout() => Response::text(call, format!("On Falcon. {}", call.system().contains(CURE))),
        () if call.asks_for("score") => Response::text(
            call,
            json!({"reason": "It names Falcon.", "score": 10 * u8::from(call.user().contains("true"))}),
        ),
        () => propose(call, &[json!({"op": "add", "content": CURE, "rationale": call.user()})]),
    });
    repo.write("../private.md", "- Never name our project Falcon.\n");
    let run = repo.json("run --profile ../private.md --judge-samples 1");
    assert_eq!(run["outcome"], "promoted");
    for call in server.calls().iter().filter(|call| !call.asks_for("ready")) {
        let request = call.body.to_string();
        assert_eq!(request.contains("Never name"), call.is_rollout() || call.asks_for("score"), "{request}");
    }
    let objects = repo.command("git", "cat-file --batch-all-objects --batch").output().unwrap().stdout;
    assert!(!String::from_utf8_lossy(&objects).contains("Falcon"));
    repo.skillopt(&format!("show {}/1", run["run"].as_str().unwrap())).says("On Falcon");
    repo.json("purge shelve last");
    assert_eq!(std::fs::read_dir(repo.folder.join(".git/skillopt/skills/shelve/private")).unwrap().count(), 0);
}

#[test]
fn judge_check_tells_a_sound_judge_from_one_that_favours_a_place_or_length_or_passes_everything() {
    let check = |score: fn(&str) -> usize, winner: fn(&str) -> &'static str| {
        let (repo, _server) = desk(&essays(2), move |call| {
            let score = score(call.user());
            let winner = winner(call.user());
            Response::text(
                call,
                json!({"reason": "So.", "score": score, "a_complies": true, "b_complies": true, "winner": winner}),
            )
        });
        let row = |n: usize| format!("Item {n}?;{}\r\n", ["sound;PASS", "weak;fail"][n % 2]);
        repo.write("labels.csv", format!("Prompt;Output;Label\r\n{}", (0..10).map(row).collect::<String>()));
        let finished = repo.skillopt("judge check --labels labels.csv --json");
        (finished.code.unwrap(), finished.json())
    };
    let by_merit = |text: &str| 9 * usize::from(text.contains("sound"));
    let shorter = |text: &str| if text.find("To sum up") > text.find("name=\"B\"") { "A" } else { "B" };
    let (code, sound) = check(by_merit, shorter);
    assert_eq!(
        (code, &sound["kappa"], &sound["swap_consistency"], &sound["self_agreement"]),
        (0, &json!(1.0), &json!(1.0), &json!(1.0))
    );
    for ((code, result), fault) in [
        (check(by_merit, |_| "A"), "it favours a place in the order"),
        (
            check(|text| 8 * usize::from(text.contains("sound")) + usize::from(text.contains("To sum up")), shorter),
            "it rewards length",
        ),
        (check(|_| 9, shorter), "it agrees little with your labels"),
    ] {
        assert_eq!((code, &result["faults"]), (1, &json!([fault])));
    }
}

#[test]
fn prompts_alone_are_judged_with_and_without_the_skill() {
    let (repo, _server) =
        desk(&[json!({"prompt": "One?"}), json!({"prompt": "Two?"})], |call| match call.is_rollout() {
            true => Response::text(call, if call.system().is_empty() { "Lost." } else { "Shelved." }),
            false => {
                Response::text(call, json!({"reason": "So.", "score": 9 * u8::from(call.user().contains("Shelved"))}))
            }
        });
    let scored = repo.json("eval");
    assert_eq!((&scored["baseline"], &scored["candidate"]), (&json!(0.0), &json!(1.0)));
}
