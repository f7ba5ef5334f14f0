//! How a result tells what changed.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

#[test]
fn a_long_rewrite_is_told_in_a_few_lines_and_its_review_is_named_for_what_it_does() {
    let rules = String::from_iter((0..20).map(|n| format!("- Dust bay {n}.\n")));
    let summary = "Marks were guessed. The skill now says to look each one up.";
    let (repo, server) = desk(&tasks(24), move |call| match call.is_rollout() {
        true => usual(call),
        false if call.asks_for("title") => Response::text(call, json!({"summary": summary, "title": "Look marks up."})),
        false => Response::text(call, json!({"skill": format!("# Shelve\n\n{CURE}\n{rules}")})),
    });
    let result = repo.skillopt("run").exits(0).says(summary).says("21 lines added").says("the best of 2 versions");
    assert!(result.stdout.lines().count() < 15 && !result.stdout.contains("Dust"), "{}", result.stdout);
    assert!(questions(&server, "title")[0].user().contains(&format!("+{CURE}")));

    let review = repo.json("review");
    let message = repo.git(&format!("log -1 --format=%B {}", review["branch"].as_str().unwrap()));
    assert!(message.starts_with(&format!("Look marks up\n\n    {summary}")), "{message}");
}
