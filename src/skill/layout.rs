//! Which of a repository's files steer an agent.

use std::path::Path;

pub const SKILL_FILE: &str = "SKILL.md";
pub const REPOSITORY_FOLDERS: [&str; 6] =
    [".claude/skills", ".agents/skills", "skills", ".github/skills", ".codex/skills", ".gemini/skills"];
pub const INSTRUCTION_FILES: [&str; 3] = ["CLAUDE.md", "AGENTS.md", "GEMINI.md"];

/// What lies in these belongs to a task or to somebody else.
const FOREIGN_FOLDERS: [&str; 2] = ["evals", "node_modules"];

/// `path` is as git spells it, from `root`.
pub fn steers_an_agent(root: &Path, path: &str) -> bool {
    let (above, name) = path.rsplit_once('/').unwrap_or(("", path));
    if !name.ends_with(".md") && !name.ends_with(".mdc") && name != ".cursorrules" {
        return false;
    }
    let folders: Vec<&str> = above.split('/').collect();
    let is_below = |top: &str, kinds: &[&str]| folders.windows(2).any(|it| it[0] == top && kinds.contains(&it[1]));
    let is_in_plugin = |(at, folder): (usize, &&str)| {
        matches!(*folder, "agents" | "commands") && root.join(folders[..at].join("/")).join(".claude-plugin").is_dir()
    };
    let is_named =
        name == SKILL_FILE || INSTRUCTION_FILES.contains(&name) || matches!(name, "CLAUDE.local.md" | ".cursorrules");
    let is_placed = || {
        is_below(".claude", &["rules", "agents", "commands"])
            || is_below(".cursor", &["rules"])
            || is_below(".github", &["instructions", "agents"])
            || (folders.last() == Some(&".github") && name == "copilot-instructions.md")
            || folders.iter().enumerate().any(is_in_plugin)
    };
    !folders.iter().any(|it| FOREIGN_FOLDERS.contains(it)) && (is_named || (name != "README.md" && is_placed()))
}

/// The file beside a missing one whose name differs only in case, which some systems would take for it.
pub fn in_other_case(path: &Path) -> Option<String> {
    let name = path.file_name()?.to_str()?;
    let entries = std::fs::read_dir(path.parent()?).ok()?;
    let names: Vec<String> = entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names
        .iter()
        .find(|other| other.to_lowercase() == name.to_lowercase())
        .filter(|_| !names.iter().any(|it| it == name))
        .cloned()
}
