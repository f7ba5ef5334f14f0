//! What an agent's tool calls show: a command that it had to try twice, and an edit that has since been undone.

use std::collections::HashSet;
use std::path::Path;

use serde_json::Value;

use super::episode::Unspoken;
use super::redacted_if_long;
use crate::text::{MIB, one_line, read_text, words};

/// What the agents call the same parts of a call.
const COMMAND: [&str; 2] = ["command", "cmd"];
const PATH: [&str; 3] = ["file_path", "filePath", "path"];
const OLD: [&str; 4] = ["old_string", "oldString", "oldText", "old_str"];
const NEW: [&str; 4] = ["new_string", "newString", "newText", "new_str"];
const WHOLE: [&str; 3] = ["content", "contents", "file_text"];

/// These fail whenever a guess at a name is wrong, which teaches nothing.
const LOOKING: [&str; 11] = ["ls", "cat", "head", "tail", "grep", "rg", "find", "which", "echo", "sed", "wc"];
/// With one of these the agent may have taken an edit back itself.
const RESETTING: [&str; 8] = ["checkout", "restore", "stash", "reset", "revert", "switch", "rebase", "clean"];
const REWRITING: [&str; 4] = ["rm", "mv", "cp", "sed"];
/// So many calls may lie between a failure and the command that mends it.
const REACH: usize = 6;
/// Shares of letter pairs. `pytest` and `make test` have 0.46, and a line that was only reformatted has more than 0.8.
const SAME_JOB: f64 = 0.3;
const SAME_LINE: f64 = 0.8;
const LINES_COMPARED: usize = 5;
const LONGEST_LINE: usize = 300;

#[derive(Clone)]
pub(super) enum Action {
    Command(String),
    Edit(Edit),
    Other,
}

#[derive(Clone, Debug)]
pub(super) struct Edit {
    pub path: String,
    /// The longest few, trimmed.
    added: Vec<String>,
    removed: Vec<String>,
    is_whole_file: bool,
}

/// A call that has ended, and what it printed if it failed.
pub(super) struct Ended {
    pub action: Action,
    pub error: Option<String>,
}

fn field<'v>(input: &'v Value, names: &[&str]) -> Option<&'v str> {
    names.iter().find_map(|name| input[name].as_str())
}

/// "Edit src/prices.rs"
pub(super) fn summary(tool: &str, input: &Value) -> String {
    let subject = field(input, &COMMAND).or(field(input, &PATH)).unwrap_or_default();
    one_line(&redacted_if_long(&format!("{tool} {subject}"), LONGEST_LINE), LONGEST_LINE)
}

impl Action {
    pub fn of(input: &Value) -> Self {
        let edit = field(input, &PATH).and_then(|path| Edit::of(path, input));
        let command = field(input, &COMMAND)
            .map(|line| Self::Command(one_line(&redacted_if_long(line, LONGEST_LINE), LONGEST_LINE)));
        edit.map(Self::Edit).or(command).unwrap_or(Self::Other)
    }

    /// Whether it may have changed what an earlier edit wrote.
    pub fn overtakes(&self, earlier: &Edit) -> bool {
        match self {
            Self::Edit(edit) => edit.path == earlier.path,
            Self::Command(line) => {
                let has = |verbs: &[&str]| words(line).any(|word| verbs.contains(&word.as_str()));
                has(&REWRITING) || (has(&["git"]) && has(&RESETTING))
            }
            Self::Other => false,
        }
    }
}

impl Edit {
    fn of(path: &str, input: &Value) -> Option<Self> {
        let part = input["edits"].get(0).unwrap_or(input);
        let whole = field(input, &WHOLE);
        let side = |sign: char, names: &[&str]| -> Option<Vec<&str>> {
            let patched =
                input["patch"].as_str().map(|patch| patch.lines().filter_map(|it| it.strip_prefix(sign)).collect());
            patched.or_else(|| Some(field(part, names)?.lines().collect()))
        };
        let new = side('+', &NEW).or(whole.map(|text| text.lines().collect()))?;
        let old = side('-', &OLD).unwrap_or_default();
        Some(Self {
            path: path.into(),
            added: only_in(&new, &old),
            removed: only_in(&old, &new),
            is_whole_file: whole.is_some(),
        })
    }

    /// Goes by the file as it is now. `may_live_on` rules out a line that is only on another branch.
    pub fn undone(&self, project: &Path, may_live_on: &dyn Fn(&Path, &str) -> bool) -> Option<Unspoken> {
        let file = project.join(&self.path);
        let longest = self.added.first()?;
        let path = file.strip_prefix(project).ok()?.to_string_lossy().into_owned();
        let text = if self.is_whole_file && !file.exists() { String::new() } else { read_text(&file, 4 * MIB).ok()? };
        let lines: HashSet<&str> = text.lines().map(str::trim).collect();
        let survives = |added: &String| {
            let mut others = lines.iter().filter(|line| !self.removed.iter().any(|it| it == *line));
            lines.contains(added.as_str()) || others.any(|line| strsim::sorensen_dice(line, added) > SAME_LINE)
        };
        let is_undone = self.removed.iter().all(|line| lines.contains(line.as_str()))
            && !self.added.iter().any(survives)
            && !may_live_on(&file, longest);
        is_undone.then(|| Unspoken::Undone { path, text: one_line(&self.added.join(" "), LONGEST_LINE) })
    }
}

fn only_in(lines: &[&str], others: &[&str]) -> Vec<String> {
    let others: HashSet<&str> = others.iter().map(|line| line.trim()).collect();
    let mut own: Vec<&str> = lines.iter().map(|line| line.trim()).filter(|line| !others.contains(line)).collect();
    own.retain(|line| line.contains(char::is_alphanumeric) && line.len() <= LONGEST_LINE);
    own.sort_by_key(|line| std::cmp::Reverse(line.len()));
    own.into_iter().take(LINES_COMPARED).map(Into::into).collect()
}

/// The first command of a turn that failed and was mended by another, with no edit in between to explain it.
pub(super) fn retried(turn: &[Ended]) -> Option<Unspoken> {
    turn.iter().enumerate().find_map(|(at, first)| {
        let (Action::Command(wrong), Some(error)) = (&first.action, &first.error) else { return None };
        let later = turn[at + 1..].iter().take(REACH).take_while(|it| !matches!(it.action, Action::Edit(_)));
        let worked: Vec<&String> = later
            .filter_map(|it| match &it.action {
                Action::Command(line) if it.error.is_none() && !is_looking(line) => Some(line),
                _ => None,
            })
            .collect();
        let likeness = |line: &&String| strsim::sorensen_dice(line, wrong);
        let right = worked.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
        (right != wrong && likeness(&right) >= SAME_JOB && !is_looking(wrong)).then(|| Unspoken::Retried {
            wrong: wrong.clone(),
            error: error.clone(),
            right: right.clone(),
        })
    })
}

fn is_looking(line: &str) -> bool {
    line.split(' ').next().is_some_and(|program| LOOKING.contains(&program))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A `!` marks a command that fails.
    fn mended(turn: &str) -> Option<String> {
        let call = |line: &str| match line {
            "edit" => Ended { action: Action::of(&json!({"path": "a", "content": "b"})), error: None },
            _ => Ended {
                action: Action::Command(line.trim_start_matches('!').into()),
                error: line.starts_with('!').then(String::new),
            },
        };
        match retried(&turn.split("; ").map(call).collect::<Vec<_>>())? {
            Unspoken::Retried { wrong, right, .. } => Some(format!("{wrong} -> {right}")),
            _ => None,
        }
    }

    #[test]
    fn a_retry_is_another_command_for_the_same_job_with_no_edit_between() {
        assert_eq!(mended("!pytest; cat Makefile; make test").unwrap(), "pytest -> make test");
        assert_eq!(mended("!npm test; !yarn test; pnpm install; pnpm test").unwrap(), "npm test -> pnpm test");
        for turn in
            ["!cargo test; edit; cargo test -q", "!make test; make test", "!cat a.py; cat src/a.py", "!pytest; git log"]
        {
            assert_eq!(mended(turn), None, "{turn}");
        }
    }

    #[test]
    fn an_edit_is_undone_only_if_the_old_lines_are_back_and_the_new_ones_are_nowhere() {
        let folder = tempfile::tempdir().unwrap();
        let old = "total = price * count";
        let new = "total = Money(price).times(count)";
        for input in [
            json!({"file_path": "a.py", "old_string": old, "new_string": new}),
            json!({"path": "a.py", "edits": [{"oldText": old, "newText": new}]}),
            json!({"path": "a.py", "patch": format!("@@ -1 +1 @@\n-{old}\n+{new}\n")}),
        ] {
            let Action::Edit(edit) = Action::of(&input) else { panic!("{input}") };
            let is_undone = |text: &str, is_on_a_branch: bool| {
                std::fs::write(folder.path().join("a.py"), text).unwrap();
                edit.undone(folder.path(), &|_, _| is_on_a_branch).is_some()
            };
            assert!(is_undone(&format!("    {old}\r\n"), false));
            assert!(!is_undone(old, true) && !is_undone(new, false) && !is_undone("total = 0", false));
            assert!(!is_undone(&format!("{old}\ntotal = Money(price).times(count);"), false));
        }
    }
}
