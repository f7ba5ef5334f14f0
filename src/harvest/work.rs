//! What an agent did in one whole session, which `audit` holds to the rules.

use std::sync::LazyLock;

use jiff::Timestamp;
use regex::Regex;

use super::action::Action;

const MOST_CALLS: usize = 2_000;

/// Commands that change files, as far as that shows: by a program for it, by a redirection or a flag, or by a script given inline.
static WRITING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\b(?:rm|mv|cp|tee|patch|apply|apply_patch|touch)\b|\b(?:sed|perl) +-\w*i|>>? *[\w.]|<<|\s(?:-c|-o|--output|--write|--fix|--prepend)(?:[\s=]|$)")
        .expect("a valid pattern")
});

#[derive(Default)]
pub struct Work {
    pub began: Timestamp,
    pub commands: Vec<String>,
    /// From the top of the project.
    pub files: Vec<String>,
    /// Whether it may have changed more than `files`.
    pub may_write_by_shell: bool,
    pub skills: Vec<String>,
}

impl Work {
    pub(super) fn note(&mut self, action: &Action) {
        match action {
            Action::Command(line) => {
                self.may_write_by_shell |= WRITING.is_match(line);
                self.commands.push(line.clone());
            }
            Action::Edit(edit) => self.files.push(edit.path.clone()),
            Action::Other => {}
        }
    }

    /// Whether it did something, and not so much that only a part was noted.
    pub(super) fn is_telling(&self) -> bool {
        (1..MOST_CALLS).contains(&(self.commands.len() + self.files.len()))
    }

    pub(super) fn has_room(&self) -> bool {
        self.commands.len() + self.files.len() < MOST_CALLS
    }
}

#[test]
fn a_command_may_write_a_file_by_a_flag() {
    assert_eq!(
        ["git cliff -o CHANGELOG.md", "ruff check --fix", "pytest -x"].map(|it| WRITING.is_match(it)),
        [true, true, false]
    );
}
