//! What the optimizer may write, and what becomes of its parts.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Three subjects, and an optimizer that gives one answer to all failures.
fn answering(answer: Value) -> (Sandbox, Server) {
    desk(&three_subjects(), move |call| match call.is_rollout() {
        true => by_subject(call),
        false => Response::text(call, &answer),
    })
}

fn body(letters: &str) -> String {
    with_rules(letters).split_once("\n\n").unwrap().1.to_owned()
}

#[test]
fn a_rewrite_is_measured_whole_and_adopted_blamed_reverted_and_rejected_in_parts() {
    let (sandbox, _server) = answering(json!({"skill": body("abc"), "summary": "One rule for each subject."}));
    assert_eq!(sandbox.json("run")["outcome"], "promoted");
    assert_eq!(sandbox.skill_at(BEST), with_rules("abc"));

    let review = sandbox.json("review");
    let message = sandbox.git(&format!("log -1 {}", review["branch"].as_str().unwrap()));
    assert!(message.contains("bundle of 3") && !message.contains("probes"), "{message}");
    sandbox.json(&format!("adopt --edit {}", sandbox.edit(RULES[1])));
    assert_eq!(sandbox.read(SKILL_PATH), with_rules("b"));
    sandbox.json("adopt --commit");
    let line = sandbox.json("blame")["lines"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(line["commit"], sandbox.edit(RULES[2]));
    sandbox.skillopt("blame").says("one of a bundle of 3 edits");
    sandbox.json(&format!("rollback --edit {} --adopt", sandbox.edit(RULES[0])));
    assert_eq!(sandbox.read(SKILL_PATH), with_rules("bc"));
    sandbox.json(&format!("reject shelve {} -m No", sandbox.edit(RULES[1])));
    sandbox.json("run");
    assert_eq!(rules_in(&sandbox.skill_at(BEST)), "c");
}

#[test]
fn an_empty_skill_is_written_from_nothing() {
    let (sandbox, _server) = answering(json!({"skill": body("abc")}));
    sandbox.write("AGENTS.md", "");
    let run = sandbox.json(&format!("run AGENTS.md --tasks {TASKS_PATH}"));
    assert_eq!(run["outcome"], "promoted");
    sandbox.json("adopt AGENTS.md");
    assert_eq!(sandbox.read("AGENTS.md"), body("abc"));
}

#[test]
fn of_several_whole_texts_the_best_is_kept() {
    let alternatives = [json!({"skill": body("abc")}), json!({"skill": body("bc")})];
    let (sandbox, _server) = answering(json!({"skill": body("a"), "alternatives": alternatives}));
    sandbox.json("run --rounds 1");
    assert_eq!(sandbox.skill_at(BEST), with_rules("abc"));
}

#[test]
fn racing_whole_texts_gains_more_than_the_usual_text_has() {
    // A text that is taken unmeasured gains 41 points on average.
    let gain = |seed| {
        let sorting = Sorting::new(Office { parcels: 100, most_texts: 4 }, seed);
        let (sandbox, _server) = sorting.open();
        sandbox.json("run --max-calls 300");
        sorting.gain(&sandbox.skill_at(BEST))
    };
    let gains = [0, 1, 2, 3].map(gain);
    assert!(gains.iter().sum::<f64>() / 4.0 > 52.0, "{gains:?}");
}

#[test]
fn a_rival_that_won_on_other_tasks_is_shown_to_the_optimizer() {
    let (sandbox, server) = answering(json!({"skill": body("ab"), "alternatives": [{"skill": body("c")}]}));
    sandbox.json("run --rounds 2");
    let asked = optimizer_input(&server, 0);
    assert!(asked.contains("another candidate did better") && asked.contains(RULES[2]), "{asked}");
}

#[test]
fn rules_that_work_only_together_are_kept_together_on_any_budget() {
    for cap in [120, 1000] {
        let (sandbox, _server) = desk(&tasks(24), |call| match call.is_rollout() {
            true if rules_in(call.system()) == "ab" => right(call),
            true => wrong(call),
            false => propose(call, &[add(RULES[0]), add(RULES[1])]),
        });
        assert_eq!(sandbox.json(&format!("run --max-calls {cap}"))["outcome"], "promoted");
        assert_eq!(rules_in(&sandbox.skill_at(BEST)), "ab");
    }
}

#[test]
fn a_line_is_moved_as_one_edit() {
    let old = "- Reply with the shelf mark alone.";
    let edits = [json!({"op": "delete", "anchor": CURE}), json!({"op": "add", "anchor": "# Shelve", "content": CURE})];
    let (sandbox, _server) = desk(&tasks(24), move |call| match call.is_rollout() {
        true if call.system().find(CURE) < call.system().find(old) => right(call),
        true => wrong(call),
        false => propose(call, &edits),
    });
    sandbox.write(SKILL_PATH, format!("{SKILL}{CURE}\n"));
    let run = sandbox.json("run");
    assert!(run["outcome"] == "promoted" && run["kept"].as_array().unwrap().len() == 1, "{run}");
    assert_eq!(sandbox.skill_at(BEST).matches(CURE).count(), 1);
}

#[test]
fn a_new_reference_file_is_trained_adopted_and_undone() {
    let file = "references/marks.md";
    let path = "skills/shelve/references/marks.md";
    let edits = vec![json!({"op": "add", "file": file, "content": CURE}), add(&format!("- Read {file}."))];
    let (sandbox, _server) = offering(&tasks(24), edits);
    assert_eq!(sandbox.json("run")["outcome"], "promoted");
    assert!(sandbox.skill_at(BEST).contains(file));
    sandbox.skillopt("diff").says(file).says(CURE);
    sandbox.json("adopt");
    assert_eq!(sandbox.read(path).trim(), CURE);
    sandbox.json("undo");
    assert!(!sandbox.folder.join(path).exists() && sandbox.read(SKILL_PATH) == SKILL);
}

#[test]
fn a_rule_that_the_run_added_is_not_taken_back_if_its_tasks_need_it() {
    let (sandbox, _server) = desk(&three_subjects(), |call| match call.is_rollout() {
        true => by_subject(call),
        false if call.system().contains(RULES[0]) => {
            propose(call, &[json!({"op": "delete", "anchor": RULES[0], "rationale": "It misleads."})])
        }
        false => propose(call, &[add(RULES[0])]),
    });
    sandbox.json("run --rounds 2");
    let verdicts: Vec<Value> = rulings(&sandbox).iter().map(|it| json!([it["edit"]["op"], it["verdict"]])).collect();
    assert_eq!(json!(verdicts), json!([["add", "kept"], ["delete", "rejected"]]));
}

#[test]
fn a_rubric_score_that_rises_above_the_pass_mark_is_a_gain() {
    let tasks: Vec<Value> = (0..24).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is apt"})).collect();
    let (sandbox, _server) = desk(&tasks, |call| match call.asks_for("score") {
        true => {
            Response::text(call, json!({"reason": "So.", "score": if call.user().contains("\nmark") { 10 } else { 8 }}))
        }
        false => usual(call),
    });
    assert_eq!(sandbox.json("run --metric soft --judge-samples 1")["outcome"], "promoted");
}

#[test]
fn a_small_window_or_three_useless_replies_bring_the_simple_proposer() {
    for (flags, long_requests) in [("--window 4096", 0), ("", 3)] {
        let (sandbox, server) = desk(&tasks(24), |call| match call.asks_for("diagnosis") {
            true => Response::text(call, "I am only small."),
            false => usual(call),
        });
        assert_eq!(sandbox.json(&format!("run {flags}"))["outcome"], "promoted");
        assert_eq!(server.calls().iter().filter(|call| call.asks_for("diagnosis")).count(), long_requests);
    }
}

#[test]
fn parts_of_a_rewrite_that_lost_are_no_edits_of_best() {
    let (sandbox, _server) = answering(json!({"edits": RULES.map(add), "skill": format!("{}{USELESS}\n", body(""))}));
    sandbox.json("run");
    sandbox.json("adopt --commit");
    let message = sandbox.git("log -1 --format=%B");
    assert!(message.contains("+ File history"), "{message}");
    assert!(!message.contains("Hum a tune"), "{message}");
    sandbox.json("rollback --adopt --commit");
    assert!(sandbox.git("log -1 --format=%s").starts_with("Revert 3 edits"));
}
