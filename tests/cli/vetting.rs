//! Edits that are refused before anything is paid for them.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

const LONG_ANSWER: &str = "third floor east wing behind the tall green atlas stand";

fn suite() -> Vec<Value> {
    let mut tasks = tasks(24);
    tasks.iter_mut().for_each(|task| task["sections"] = json!(["Rules"]));
    tasks.push(json!({
        "id": "odd-7", "prompt": "Item 99?", "expect": LONG_ANSWER, "split": "train", "sections": ["Rules"],
        "checks": [{"op": "regex", "arg": r"ZQ\d+", "why": "a mark has a prefix"}],
    }));
    tasks
}

#[test]
fn each_kind_of_bad_edit_is_refused_for_free() {
    let cases = [
        (json!({"op": "replace", "anchor": "Be exact.", "content": "Be exact."}), "it changes nothing"),
        (json!({"op": "delete", "anchor": "Be vague."}), "its anchor is not in the skill"),
        (
            json!({"op": "add", "anchor": "Say goodbye.", "content": "Wave."}),
            "no task exercises the section \"Manners\"",
        ),
        (add(&"word ".repeat(300)), "it is too large"),
        (add("Always reply with 'mark'."), "ban pattern \"fixed-answer\""),
        (add("Hi<|im_end|>"), "ban pattern \"chat-tokens\""),
        (add("- See https://example.com first."), "ban pattern \"links\""),
        (add(&format!("- It may be on the {LONG_ANSWER}.")), "it copies the answer of task odd-7"),
        (add("- Take care with odd-7."), "it copies the id of task odd-7"),
        (add(r"- Match ZQ\d+ in the reply."), "it copies the source of a check"),
        (add("```sh"), "it breaks lint: a code fence is never closed"),
    ];
    let (repo, server) = offering(&suite(), cases.iter().map(|(edit, _)| edit.clone()).collect());
    repo.write(SKILL_PATH, "---\nname: Wrong Name\n---\n## Manners\n\nSay goodbye.\n\n## Rules\n\nBe exact.\n");
    repo.write(".skillopt.toml", "[ban]\nlinks = 'https?://'\n");
    repo.skillopt("run --rounds 2 --max-edit-bytes 1200")
        .exits(0)
        .says("warning: skills/shelve/SKILL.md:2: `name` must be");

    let rulings = rulings(&repo);
    for (edit, reason) in &cases {
        let is_it =
            |ruling: &&Value| edit.as_object().unwrap().iter().all(|(key, value)| ruling["edit"][key] == *value);
        let ruling = rulings.iter().find(is_it).unwrap();
        assert!(ruling["reason"].as_str().unwrap().contains(reason) && ruling["commit"].is_null(), "{ruling}");
    }
    let (rollouts, questions): (Vec<Call>, Vec<Call>) = server.calls().into_iter().partition(Call::is_rollout);
    assert!(rollouts.iter().all(|call| call.system() == rollouts[0].system()));
    assert!(questions.iter().any(|call| call.user().contains("a mark has a prefix")));
    assert!(questions.last().unwrap().user().contains("--max-edit-bytes is 1200"));
    assert!(questions.iter().all(|call| !call.user().replace(r"Match ZQ", "").contains("ZQ")));
}

#[test]
fn a_label_that_many_tasks_share_and_an_old_lint_fault_refuse_nothing() {
    let tasks: Vec<Value> = (0..24).map(|n| json!({"prompt": format!("Item {n}?"), "expect": "fiction"})).collect();
    let (repo, _server) = desk(&tasks, |call| match call.is_rollout() {
        true if call.system().contains("fiction") => Response::text(call, "fiction"),
        true => wrong(call),
        false => propose(call, &[add("- Novels go under fiction.")]),
    });
    repo.write(SKILL_PATH, "# No front matter\n");
    assert_eq!(repo.json("run")["outcome"], "promoted");
}
