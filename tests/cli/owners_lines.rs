//! A line that the run did not add goes only if the text without it is clearly ahead.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const SAFETY: &str = "- Never push to main.";

/// The cure works only once `harmful` is gone. The optimizer always gives one answer.
fn with_safety_rule(harmful: &'static str, answer: Value) -> (TestRepo, Server) {
    let (repo, server) = desk(&tasks(40), move |call| match call.is_rollout() {
        true if call.system().contains(harmful) => wrong(call),
        true => usual(call),
        false => Response::text(call, &answer),
    });
    repo.write(SKILL_PATH, format!("{SKILL}{SAFETY}\n- Guess.\n"));
    (repo, server)
}

fn delete(line: &str) -> Value {
    json!({"op": "delete", "anchor": line, "rationale": "It is in the way."})
}

#[test]
fn a_line_that_no_task_measures_survives_an_edit_and_a_whole_text_that_would_drop_it() {
    let whole = format!("# Shelve\n\n{CURE}\n");
    for answer in [
        json!({"edits": [delete(SAFETY), add(CURE)]}),
        json!({"edits": [{"op": "replace", "anchor": SAFETY, "content": CURE}, add(&format!("{CURE} Twice."))]}),
        json!({"skill": whole}),
        json!({"skill": whole, "dropped": "They are clutter."}),
    ] {
        let (repo, _server) = with_safety_rule("no such line", answer.clone());
        repo.skillopt("run").exits(0).says("promoted").says("none of yours removed");
        let best = repo.skill_at(BEST);
        assert!([SAFETY, "- Guess.", "shelf mark alone", CURE].iter().all(|it| best.contains(it)), "{answer}: {best}");
    }
}

#[test]
fn a_line_that_causes_failures_goes_alone_and_is_listed_with_the_reason() {
    let whole = format!("# Shelve\n\n- Reply with the shelf mark alone.\n{CURE}\n");
    for answer in [
        json!({"edits": [delete(SAFETY), delete("- Guess."), add(CURE)]}),
        json!({"skill": whole, "dropped": "They mislead."}),
    ] {
        let (repo, _server) = with_safety_rule("Guess", answer.clone());
        let told = "1 of yours removed:\n    - Guess.\n      because 2 tasks failed again and again with it";
        repo.skillopt("run").exits(0).says("promoted").says(told);
        assert!(repo.skill_at(BEST).contains(SAFETY), "{answer}");
        assert_eq!(repo.json("show")["changes"]["removed"][0]["line"], "- Guess.");
    }
}
