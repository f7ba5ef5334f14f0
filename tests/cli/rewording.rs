//! `reword`.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

const POLITE: &str = "- Consult the catalogue. Please.";

/// A run with too few sealed tasks has left the cure on offer.
fn offered() -> (Sandbox, Server) {
    let (sandbox, server) = desk(&split_tasks(16), usual);
    assert_eq!(sandbox.json("run")["outcome"], "unconfirmed");
    server.forget();
    (sandbox, server)
}

#[test]
fn a_wording_that_does_as_well_takes_the_edits_place_with_its_evidence() {
    let (sandbox, server) = offered();
    sandbox
        .skillopt(&format!("reword --edit 1 --text '{POLITE}' --optimizer cmd:no-such-program"))
        .exits(0)
        .says("Your wording is kept: not clearly worse");
    assert!(questions(&server, "edits").is_empty());
    sandbox.json("adopt --unconfirmed --commit");
    assert_eq!(sandbox.read(SKILL_PATH), format!("{SKILL}{POLITE}\n"));
    sandbox.try_git("log -1").says("Reworded by hand").says("100% -> 100%");
}

#[test]
fn a_wording_that_loses_the_gain_is_rejected_and_the_proposal_stays() {
    let (sandbox, _server) = offered();
    let proposal = sandbox.status()["proposal"].take();
    sandbox
        .skillopt("reword --edit 1 --text '- Look it up.'")
        .exits(0)
        .says("Your wording is rejected: worse than the earlier");
    assert_eq!(sandbox.status()["proposal"], proposal);
}

#[test]
fn sealed_tasks_can_confirm_a_reworded_proposal() {
    let (sandbox, _server) = offered();
    sandbox.write_tasks(TASKS_PATH, &split_tasks(40));
    assert_eq!(sandbox.json(&format!("reword --edit 1 --text '{POLITE}'"))["outcome"], "promoted");
    assert_eq!(sandbox.skill_at(BEST), format!("{SKILL}{POLITE}\n"));
}

#[test]
#[cfg(unix)]
fn the_editor_opens_on_a_confirmed_result_whose_verdict_the_new_words_do_not_inherit() {
    let (sandbox, _server, _) = trained();
    sandbox
        .script("../bin/editor", "sed 's/catalogue./catalogue. Please./' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"");
    sandbox.clone().with("GIT_EDITOR", "true").skillopt("reword").fails(2, "as it was");
    let run = sandbox.clone().with("GIT_EDITOR", "editor").json("reword");
    assert_eq!((&run["outcome"], &run["p_value"]), (&json!("unconfirmed"), &json!(null)));
    assert_eq!(sandbox.skill_at(BEST), format!("{SKILL}{CURE}\n"));
    sandbox.json("adopt --unconfirmed");
    assert_eq!(sandbox.read(SKILL_PATH), format!("{SKILL}{POLITE}\n"));
}
