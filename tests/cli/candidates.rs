//! What the optimizer may write, and what becomes of its parts.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

/// Three subjects, and an optimizer that gives one answer to all failures.
fn answering(answer: Value) -> (TestRepo, Server) {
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
    let (repo, _server) = answering(json!({"skill": body("abc"), "summary": "One rule for each subject."}));
    assert_eq!(repo.json("run")["outcome"], "promoted");
    assert_eq!(repo.skill_at(BEST), with_rules("abc"));

    let review = repo.json("review");
    let message = repo.git(&format!("log -1 {}", review["branch"].as_str().unwrap()));
    assert!(message.contains("one of 3 edits together") && !message.contains("probes"), "{message}");
    repo.json(&format!("adopt --edit {}", repo.edit(RULES[1])));
    assert_eq!(repo.read(SKILL_PATH), with_rules("b"));
    repo.json("adopt --commit");
    let line = repo.json("blame")["lines"].as_array_mut().unwrap().pop().unwrap();
    assert_eq!(line["commit"], repo.edit(RULES[2]));
    repo.skillopt("blame").says("one of 3 edits together");
    repo.json(&format!("rollback --edit {} --adopt", repo.edit(RULES[0])));
    assert_eq!(repo.read(SKILL_PATH), with_rules("bc"));
    repo.json(&format!("reject shelve {} -m No", repo.edit(RULES[1])));
    repo.json("run");
    assert_eq!(rules_in(&repo.skill_at(BEST)), "c");
}

#[test]
fn an_empty_skill_is_written_from_nothing() {
    let (repo, _server) = answering(json!({"skill": body("abc")}));
    repo.write("AGENTS.md", "");
    let run = repo.json(&format!("run AGENTS.md --tasks {TASKS_PATH}"));
    assert_eq!(run["outcome"], "promoted");
    repo.json("adopt AGENTS.md");
    assert_eq!(repo.read("AGENTS.md"), body("abc"));
}

#[test]
fn of_several_whole_texts_the_best_is_kept() {
    let alternatives = [json!({"skill": body("abc")}), json!({"skill": body("bc")})];
    let (repo, _server) = answering(json!({"skill": body("a"), "alternatives": alternatives}));
    repo.json("run --rounds 1");
    assert_eq!(repo.skill_at(BEST), with_rules("abc"));
}

#[test]
fn racing_whole_texts_gains_more_than_the_usual_text_has() {
    // A text that is taken unmeasured gains 41 points on average.
    let gain = |seed| {
        let sorting = Sorting::new(Office { parcels: 100, most_texts: 4 }, seed);
        let (repo, _server) = sorting.open();
        repo.json("run --max-calls 300");
        sorting.gain(&repo.skill_at(BEST))
    };
    let gains = [0, 1, 2, 3].map(gain);
    assert!(gains.iter().sum::<f64>() / 4.0 > 52.0, "{gains:?}");
}

#[test]
fn a_rival_that_won_on_other_tasks_is_shown_to_the_optimizer() {
    let (repo, server) = answering(json!({"skill": body("ab"), "alternatives": [{"skill": body("c")}]}));
    repo.json("run --rounds 2");
    let asked = optimizer_input(&server, 0);
    assert!(asked.contains("another candidate did better") && asked.contains(RULES[2]), "{asked}");
}

#[test]
fn rules_that_work_only_together_are_kept_together_on_any_budget() {
    for cap in [120, 1000] {
        let (repo, _server) = desk(&tasks(24), |call| match call.is_rollout() {
            true if rules_in(call.system()) == "ab" => right(call),
            true => wrong(call),
            false => propose(call, &[add(RULES[0]), add(RULES[1])]),
        });
        assert_eq!(repo.json(&format!("run --max-calls {cap}"))["outcome"], "promoted");
        assert_eq!(rules_in(&repo.skill_at(BEST)), "ab");
    }
}

#[test]
fn a_line_is_moved_as_one_edit() {
    let old = "- Reply with the shelf mark alone.";
    let edits = [json!({"op": "delete", "anchor": CURE}), json!({"op": "add", "anchor": "# Shelve", "content": CURE})];
    let (repo, _server) = desk(&tasks(24), move |call| match call.is_rollout() {
        true if call.system().find(CURE) < call.system().find(old) => right(call),
        true => wrong(call),
        false => propose(call, &edits),
    });
    repo.write(SKILL_PATH, format!("{SKILL}{CURE}\n"));
    let run = repo.json("run");
    assert!(run["outcome"] == "promoted" && run["kept"].as_array().unwrap().len() == 1, "{run}");
    assert_eq!(repo.skill_at(BEST).matches(CURE).count(), 1);
}

#[test]
fn a_new_reference_file_is_trained_adopted_and_undone() {
    let file = "references/marks.md";
    let path = "skills/shelve/references/marks.md";
    let edits = vec![json!({"op": "add", "file": file, "content": CURE}), add(&format!("- Read {file}."))];
    let (repo, _server) = offering(&tasks(24), edits);
    assert_eq!(repo.json("run")["outcome"], "promoted");
    assert!(repo.skill_at(BEST).contains(file));
    repo.skillopt("diff").says(file).says(CURE);
    repo.json("adopt");
    assert_eq!(repo.read(path).trim(), CURE);
    repo.json("undo");
    assert!(!repo.folder.join(path).exists() && repo.read(SKILL_PATH) == SKILL);
}

#[test]
fn a_rule_that_the_run_added_is_not_taken_back_if_its_tasks_need_it() {
    let (repo, _server) = desk(&three_subjects(), |call| match call.is_rollout() {
        true => by_subject(call),
        false if call.system().contains(RULES[0]) => {
            propose(call, &[json!({"op": "delete", "anchor": RULES[0], "rationale": "It misleads."})])
        }
        false => propose(call, &[add(RULES[0])]),
    });
    repo.json("run --rounds 2");
    let verdicts: Vec<Value> = rulings(&repo).iter().map(|it| json!([it["edit"]["op"], it["verdict"]])).collect();
    assert_eq!(json!(verdicts), json!([["add", "kept"], ["delete", "rejected"]]));
}

#[test]
fn a_rubric_score_that_rises_above_the_pass_mark_is_a_gain() {
    let tasks: Vec<Value> = (0..24).map(|n| json!({"prompt": format!("Item {n}?"), "rubric": "It is apt"})).collect();
    let (repo, _server) = desk(&tasks, |call| match call.asks_for("score") {
        true => {
            Response::text(call, json!({"reason": "So.", "score": if call.user().contains("\nmark") { 10 } else { 8 }}))
        }
        false => usual(call),
    });
    assert_eq!(repo.json("run --metric soft --judge-samples 1")["outcome"], "promoted");
}

#[test]
fn a_small_window_or_three_useless_replies_bring_the_simple_proposer() {
    for (flags, long_requests) in [("--window 4096", 0), ("", 3)] {
        let (repo, server) = desk(&tasks(24), |call| match call.asks_for("diagnosis") {
            true => Response::text(call, "I am only small."),
            false => usual(call),
        });
        assert_eq!(repo.json(&format!("run {flags}"))["outcome"], "promoted");
        assert_eq!(server.calls().iter().filter(|call| call.asks_for("diagnosis")).count(), long_requests);
    }
}

#[test]
fn parts_of_a_rewrite_that_lost_are_no_edits_of_best() {
    let (repo, _server) = answering(json!({"edits": RULES.map(add), "skill": format!("{}{USELESS}\n", body(""))}));
    repo.json("run");
    repo.json("adopt --commit");
    let message = repo.git("log -1 --format=%B");
    assert!(message.contains("+ File history"), "{message}");
    assert!(!message.contains("Hum a tune"), "{message}");
    repo.json("rollback --adopt --commit");
    assert!(repo.git("log -1 --format=%s").starts_with("Revert 3 edits"));
}
