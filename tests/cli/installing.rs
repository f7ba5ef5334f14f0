//! Man pages, completions, and the skill that drives the tool.

use crate::scripted::*;
use crate::support::*;

#[test]
fn completion_offers_commands_flags_values_and_skills() {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write("../.claude/skills/short/SKILL.md", SKILL);
    let offered = |line: &str| {
        let lines = repo.skillopt(&format!("complete -- git skillopt {line}")).exits(0).stdout;
        lines.lines().map(|line| line.split('\t').next().unwrap()).collect::<Vec<&str>>().join(" ")
    };
    assert_eq!(offered("com"), "compare");
    assert_eq!(offered("run --dry"), "--dry-run");
    assert_eq!(offered("run --gate s"), "strict");
    assert_eq!(offered("tasks check sh"), "shelve short");
    assert_eq!(offered("evolve she"), "shelve");
}

#[test]
#[cfg(unix)]
fn the_installed_script_completes_in_bash_and_each_command_has_a_man_page() {
    let repo = TestRepo::new(SKILL, &[]);
    repo.write("skills/she said/SKILL.md", SKILL);
    repo.json("install --prefix ../.local");
    assert!(repo.read("../.local/share/man/man1/git-skillopt-tasks-draft.1").contains(r"\-\-count"));
    let script = ". ~/.local/share/bash-completion/completions/git-skillopt\n\
        COMP_WORDS=(git -C . skillopt adopt she) COMP_CWORD=5; _git_skillopt; printf '[%s]' \"${COMPREPLY[@]}\"";
    repo.write("../try", script);
    Finished::from(repo.command("bash", "../try").output().unwrap()).exits(0).says(r"[she\ said ][shelve ]");
}

#[test]
fn the_driving_skill_is_valid_and_is_trained_only_when_named() {
    let (repo, _server) = crate::nights::office();
    repo.json("install skill");
    let driver = repo.read("../.agents/skills/skillopt/SKILL.md");
    repo.write("../.claude/skills/skillopt/SKILL.md", "Mine.");
    repo.skillopt("install skill").fails(2, "another version");

    repo.write("skills/skillopt/SKILL.md", driver);
    repo.write_tasks("skills/skillopt/evals/tasks.jsonl", &tasks(24));
    repo.write_tasks(TASKS_PATH, &tasks(24));
    repo.skillopt("lint skillopt").exits(0).says("0 errors, 0 warnings");
    assert_eq!(repo.json("run --dry-run")["skill"], "shelve");
    assert_eq!(repo.json("run --all --dry-run")["runs"].as_array().unwrap().len(), 1);
    repo.corrected("skillopt", &crate::nights::TOPICS[..2]);
    assert_eq!(repo.json("sleep")["skill"], "CLAUDE.md");
    assert_eq!(repo.json("run skillopt --dry-run")["skill"], "skillopt");
}
