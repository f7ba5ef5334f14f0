//! A plain `run` never discards a run that was cut short.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

/// A run that has kept one rule, and then lost its key. Returns its id too.
fn cut_short() -> (TestRepo, Server, String) {
    let has_failed = std::sync::atomic::AtomicBool::new(false);
    let (repo, server) = desk(&three_subjects(), move |call| match call.asks_for("edits") {
        true if !call.system().contains(RULES[0]) => propose(call, &[add(RULES[0])]),
        true if !has_failed.swap(true, std::sync::atomic::Ordering::Relaxed) => Response::error(401, "Revoked"),
        _ => by_subject(call),
    });
    repo.skillopt("run").fails(3, "Revoked");
    let id = repo.json("show")["run"].as_str().unwrap().to_owned();
    (repo, server, id)
}

#[test]
fn the_same_command_goes_on_with_it() {
    let (repo, server, id) = cut_short();
    let run = repo.skillopt("run --json").exits(0).says("resuming run").json();
    assert_eq!((&run["run"], &run["outcome"], &run["calls"]), (&json!(id), &json!("promoted"), &json!(server.count())));
}

#[test]
fn an_edit_that_is_rejected_meanwhile_is_not_promoted() {
    let (repo, _server, _) = cut_short();
    repo.json("reject --edit 1 --reason no");
    assert_eq!(repo.json("run --resume")["outcome"], "unconfirmed");
    repo.json("adopt --unconfirmed");
    assert_eq!(rules_in(&repo.read(SKILL_PATH)), "bc");
}

#[test]
fn another_command_is_refused_for_free_and_a_restart_keeps_what_was_found() {
    let (repo, server, id) = cut_short();
    server.forget();
    repo.skillopt("run --max-calls 500").fails(2, "is unfinished").says("--resume").says("--restart");
    repo.skillopt("shrink").fails(2, "is unfinished");
    assert_eq!(server.count(), 0);

    let run = repo.json("run --max-calls 500 --restart");
    assert_eq!(run["start"], repo.json(&format!("show {id}"))["proposal"]);
    assert_eq!(rules_in(&repo.skill_at(run["start"].as_str().unwrap())), "a");
    assert_eq!(rules_in(&repo.skill_at(BEST)), "abc");
}
