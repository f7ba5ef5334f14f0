//! Skills and instruction files, wherever a repository keeps them.

use serde_json::{Value, json};

use crate::scripted::*;
use crate::support::*;

fn listed(repo: &TestRepo) -> Vec<Value> {
    repo.skillopt("lint --json").json()["inventory"].as_array().unwrap().clone()
}

#[test]
fn every_file_that_git_knows_of_is_found_and_the_usual_one_is_still_the_default() {
    let (repo, _server) = desk(&tasks(4), usual);
    let found = ".claude/CLAUDE.md .claude/rules/a/b.md .claude/commands/c.md pkg/AGENTS.md .cursor/rules/d.mdc \
        .github/copilot-instructions.md .github/instructions/e.instructions.md plugins/p/agents/f.md plugins/p/skills/g/SKILL.md";
    let passed_over =
        "plugins/p/.claude-plugin/plugin.json docs/agents/h.md out/i/SKILL.md skills/shelve/evals/j/CLAUDE.md";
    found.split_whitespace().chain(passed_over.split(' ')).for_each(|path| repo.write(path, path));
    repo.write(".gitignore", "out");
    let mut files: Vec<String> = listed(&repo).iter().map(|it| it["file"].as_str().unwrap().into()).collect();
    let mut expected: Vec<&str> = found.split_whitespace().chain([SKILL_PATH]).collect();
    files.sort();
    expected.sort();
    assert_eq!(files, expected);
    repo.skillopt("status g").exits(0);
    assert_eq!(repo.json("eval")["skill"], "shelve");
}

#[test]
fn twins_are_told_apart_and_the_one_with_records_keeps_them() {
    let (repo, _server) = desk(&tasks(24), usual);
    repo.write("plugins/z/README.md", "");
    repo.git("mv skills plugins/z/skills");
    repo.json("run shelve");
    repo.write("plugins/a/skills/shelve/SKILL.md", "---\nname: shelve\ndescription: Put up planks.\n---\nDrill.\n");
    repo.skillopt("diff shelve").fails(2, "several skills are called");
    let name = |plugin| repo.json(&format!("status plugins/{plugin}/skills/shelve"))["skills"][0]["skill"].take();
    assert!(name("z") == "shelve" && name("a").as_str().unwrap().starts_with("shelve-"));
}

#[test]
fn imports_count_and_what_cannot_be_followed_or_read_is_named() {
    let (repo, _server) = desk(&tasks(4), usual);
    repo.write("CLAUDE.md", "Ask @someone.\n\n@docs/style.md\n@docs/Tone.md\n@gone.md\n");
    repo.write("docs/style.md", "Be plain. ".repeat(40) + "\n<<<<<<< ours\n");
    repo.write("docs/tone.md", "");
    repo.write("skills/wide/SKILL.md", b"\xff\xfea\0");
    let lint = repo.skillopt("lint").exits(1).says("is spelt tone.md").says("gone.md, which is not there");
    assert!(!lint.says("style.md:2: this is a conflict").says("UTF-16").stdout.contains("someone"));
    assert!(listed(&repo).iter().any(|it| it["imports"][0] == "docs/style.md" && it["tokens"].as_u64() > Some(100)));
}

#[test]
fn a_generated_copy_leads_to_its_source_and_a_licence_to_no_model() {
    let (repo, server) = desk(&tasks(24), usual);
    repo.write(".claude/skills/shelve/SKILL.md", SKILL);
    repo.write("skills/shelve/LICENSE.txt", "All rights reserved");
    repo.write(".skillopt.toml", "[sources]\n'.claude/skills/shelve' = 'skills/shelve'\n");
    repo.skillopt("run shelve").exits(0).says("is made from skills/shelve/SKILL.md");
    assert_eq!(repo.json("adopt shelve")["changed"], json!(true));
    assert!(repo.read(SKILL_PATH).contains(CURE));
    assert!(server.calls().iter().all(|call| !call.body.to_string().contains("All rights")));
}
