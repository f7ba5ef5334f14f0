//! `reword`.

use crate::scripted::*;
use crate::support::*;

const POLITE: &str = "- Consult the catalogue. Please.";

/// A run with too few sealed tasks has left the cure on offer.
fn offered() -> (TestRepo, Server) {
    let (repo, server) = desk(&split_tasks(16), usual);
    assert_eq!(repo.json("run")["outcome"], "unconfirmed");
    server.forget();
    (repo, server)
}

#[test]
fn a_wording_that_does_as_well_takes_the_edits_place_with_its_evidence() {
    let (repo, server) = offered();
    repo.skillopt(&format!("reword --edit 1 --text '{POLITE}' --optimizer cmd:no-such-program"))
        .exits(0)
        .says("Your wording is kept: not clearly worse");
    assert!(questions(&server, "edits").is_empty());
    repo.json("adopt --unconfirmed --commit");
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}{POLITE}\n"));
    repo.try_git("log -1").says("Reworded by hand").says("100% -> 100%");
}

#[test]
fn a_wording_that_loses_the_gain_is_rejected_and_the_proposal_stays() {
    let (repo, _server) = offered();
    let proposal = repo.status()["proposal"].take();
    repo.skillopt("reword --edit 1 --text '- Look it up.'")
        .exits(0)
        .says("Your wording is rejected: worse than the earlier");
    assert_eq!(repo.status()["proposal"], proposal);
}

#[test]
fn sealed_tasks_can_confirm_a_reworded_proposal() {
    let (repo, _server) = offered();
    repo.write_tasks(TASKS_PATH, &split_tasks(40));
    assert_eq!(repo.json(&format!("reword --edit 1 --text '{POLITE}'"))["outcome"], "promoted");
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{POLITE}\n"));
}

#[test]
#[cfg(unix)]
fn the_editor_opens_on_a_confirmed_result_whose_verdict_the_new_words_do_not_inherit() {
    let (repo, _server, _) = trained();
    repo.script("../bin/editor", "sed 's/catalogue./catalogue. Please./' \"$1\" > \"$1.new\" && mv \"$1.new\" \"$1\"");
    repo.clone().with("GIT_EDITOR", "true").skillopt("reword").fails(2, "as it was");
    let run = repo.clone().with("GIT_EDITOR", "editor").json("reword");
    assert_eq!((&run["outcome"], &run["p_value"]), (&serde_json::json!("unconfirmed"), &serde_json::json!(null)));
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{CURE}\n"));
    repo.json("adopt --unconfirmed");
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}{POLITE}\n"));
}

#[test]
fn a_refused_wording_is_kept_for_its_author_and_a_key_in_it_stays_out_of_git() {
    let (repo, _server) = offered();
    let typed = format!("{CURE} Use ghp_{}.", "q7W".repeat(12));
    let said = repo.skillopt(&format!("reword --edit 1 --text '{typed}'")).stderr;
    let draft = said.split_once("your wording is kept in ").unwrap().1.split_once(';').unwrap().0;
    assert_eq!(repo.read(draft).trim(), typed);
    assert!(!repo.objects().contains("q7Wq7W"));
}

#[test]
#[cfg(unix)]
fn what_was_saved_is_kept_if_the_editor_fails_or_writes_no_utf_8() {
    let (repo, _server) = offered();
    let temporary = repo.home.path().display().to_string();
    for end in ["exit 1", "printf '\\351' >> \"$1\""] {
        repo.script("../bin/editor", &format!("echo An hour of work > \"$1\"; {end}"));
        let said =
            repo.clone().with("GIT_EDITOR", "editor").with("TMPDIR", &temporary).skillopt("reword").exits(2).stderr;
        let kept = said.split_once("is kept in ").unwrap().1.trim();
        assert!(std::fs::read(kept).unwrap().starts_with(b"An hour of work"));
    }
}

#[test]
#[cfg(unix)]
fn no_editor_opens_for_a_wording_that_could_not_be_measured() {
    let (repo, _server) = offered();
    repo.write_tasks(TASKS_PATH, &[serde_json::json!({"prompt": "p", "checks": [{"op": "command", "arg": "true"}]})]);
    repo.script("../bin/editor", "touch ../opened");
    repo.clone().with("GIT_EDITOR", "editor").skillopt("reword").fails(2, "have not trusted");
    assert!(!repo.folder.join("../opened").exists());
}
