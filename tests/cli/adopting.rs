//! Which file is trained, and what `adopt` does to it.

use serde_json::json;

use crate::scripted::*;
use crate::support::*;

fn train_and_adopt(repo: &TestRepo, skill: &str) {
    assert_eq!(repo.json(&format!("run {skill}"))["outcome"], "promoted");
    assert_eq!(repo.json(&format!("adopt {}", skill.split(" --").next().unwrap()))["changed"], true);
}

#[test]
fn adopt_writes_best_once_and_stages_nothing() {
    let (repo, _server, _) = trained();
    repo.skillopt("adopt").exits(0).says("adopted the confirmed version").says("next: git add");
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}{CURE}\n"));
    assert_eq!(repo.git("status --porcelain"), format!(" M {SKILL_PATH}\n"));
    assert_eq!(repo.json("adopt")["changed"], false);
    assert_eq!(repo.json("status")["skills"][0]["copy"], "same");
}

#[test]
fn every_byte_outside_an_edit_survives() {
    let (repo, _server) = desk(&tasks(24), usual);
    let head = "\u{feff}---\r\nname: shelve\r\ndescription: Rule: do x\r\nx-own: [a] or b\r\n---\r\n\
        <!-- skillopt:frozen -->\r\nBe kind.  \r\n<!-- /skillopt:frozen -->\r\n\r\n- Use $ARGUMENTS.\r\n";
    repo.write(SKILL_PATH, head);
    train_and_adopt(&repo, "shelve");
    assert_eq!(repo.read(SKILL_PATH), format!("{head}{CURE}\r\n"));
    assert_eq!(repo.skill_at(&format!("{BEST}^")), head, "an uncommitted skill is trained as it stands");
}

#[test]
fn with_autocrlf_git_holds_lf_and_the_checkout_keeps_crlf() {
    let (repo, _server) = desk(&tasks(24), usual);
    repo.git("config core.autocrlf true");
    repo.write(SKILL_PATH, SKILL.replace('\n', "\r\n"));
    train_and_adopt(&repo, "shelve");
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{CURE}\n"));
    assert_eq!(repo.read(SKILL_PATH), format!("{SKILL}{CURE}\n").replace('\n', "\r\n"));
    assert_eq!(repo.git("diff --numstat"), format!("1\t0\t{SKILL_PATH}\n"));
}

#[test]
fn changes_made_since_the_run_are_merged_and_lose_the_score() {
    let (repo, _server, _) = trained();
    let own = SKILL.replace("# Shelve", "# Shelving");
    repo.write(SKILL_PATH, &own);
    repo.skillopt("adopt").exits(0).says("the run's score does not hold");
    assert_eq!(repo.read(SKILL_PATH), format!("{own}{CURE}\n"));
}

#[test]
fn a_clash_changes_nothing() {
    let (repo, _server, _) = trained();
    let own = SKILL.replace("mark alone.", "mark and the title.");
    repo.write(SKILL_PATH, &own);
    repo.skillopt("adopt").fails(2, "clash");
    assert_eq!(repo.read(SKILL_PATH), own);
    repo.skillopt("run").exits(0).says("starts from yours alone");
    assert_eq!(repo.skill_at(BEST), format!("{SKILL}{CURE}\n"), "a tie does not move best");
}

#[test]
fn an_unconfirmed_proposal_takes_a_flag_and_stays_labelled() {
    let (repo, _server) = desk(&tasks(7), usual);
    repo.skillopt("run").exits(0).says("adopt shelve --unconfirmed");
    repo.skillopt("adopt").fails(2, "is unconfirmed");
    assert_eq!(repo.read(SKILL_PATH), SKILL);
    assert_eq!(repo.json("adopt --unconfirmed")["label"], "unconfirmed");
    assert_eq!(repo.read(SKILL_PATH), repo.skill_at(BEST));
    assert!(repo.skill_at(BEST).contains(CURE));
    repo.skillopt("status").says("(unconfirmed)");
}

#[test]
fn a_skill_is_found_by_name_folder_or_file_in_each_usual_place() {
    for folder in [".claude/skills", ".agents/skills", "skills", "../.claude/skills"] {
        let repo = TestRepo::plain();
        repo.git("init -q");
        repo.write(&format!("{folder}/shelve/SKILL.md"), SKILL);
        for typed in ["shelve".into(), format!("{folder}/shelve"), format!("{folder}/shelve/SKILL.md")] {
            assert_eq!(repo.json(&format!("status {typed}"))["skills"][0]["skill"], "shelve", "{typed}");
        }
    }
}

#[test]
fn a_name_that_the_user_has_too_gets_a_warning() {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write("../.claude/skills/shelve/SKILL.md", SKILL);
    repo.skillopt("lint shelve").exits(0).says("is also called shelve");
}

#[test]
fn a_skill_outside_any_repository_is_trained_in_a_private_one() {
    let server = Server::start(usual);
    let repo = TestRepo::plain().using(&server);
    repo.write(SKILL_PATH, SKILL);
    repo.write_tasks(TASKS_PATH, &tasks(24));
    train_and_adopt(&repo, "shelve");
    assert!(repo.read(SKILL_PATH).contains(CURE) && !repo.folder.join(".git").exists());
}

#[test]
fn an_import_is_followed_to_the_file_that_holds_the_text() {
    let (repo, _server) = desk(&tasks(24), usual);
    repo.write("AGENTS.md", "- Be brief.\n");
    repo.write("CLAUDE.md", "@AGENTS.md\n");
    repo.skillopt("status CLAUDE.md").says("points to AGENTS.md");
    train_and_adopt(&repo, &format!("CLAUDE.md --tasks {TASKS_PATH}"));
    assert_eq!(
        [repo.read("AGENTS.md"), repo.read("CLAUDE.md")],
        [format!("- Be brief.\n{CURE}\n"), "@AGENTS.md\n".into()]
    );
    assert_eq!(repo.git("ls-tree --name-only skillopt/AGENTS.md/best"), "AGENTS.md\n");
}

#[test]
fn a_link_that_git_checked_out_as_text_is_followed() {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write("AGENTS.md", "- Be brief.\n");
    repo.write("CLAUDE.md", "AGENTS.md");
    let blob = repo.git("hash-object -w CLAUDE.md");
    repo.git(&format!("update-index --add --cacheinfo 120000,{},CLAUDE.md", blob.trim()));
    assert_eq!(repo.json("status CLAUDE.md")["skills"][0]["file"], json!("AGENTS.md"));
}

#[test]
#[cfg(unix)]
fn a_link_and_a_mode_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let (repo, _server) = desk(&tasks(24), usual);
    let file = repo.folder.join("AGENTS.md");
    let link = repo.folder.join("CLAUDE.md");
    repo.write("AGENTS.md", "- Be brief.\n");
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o750)).unwrap();
    symlink("AGENTS.md", &link).unwrap();
    train_and_adopt(&repo, &format!("CLAUDE.md --tasks {TASKS_PATH}"));
    assert!(link.is_symlink() && repo.read("AGENTS.md").contains(CURE));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o750);
}
