//! The lines of today's instructions that give an old fix away. Many projects describe each fix in their `AGENTS.md`.
//!
//! A line that is merely newer than the task stays, or a file that was written last week could not be measured at all.

use std::collections::{BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::declarations::declared;
use super::paths;
use crate::error::Result;
use crate::git::{Id, Repo};
use crate::skill::bundle::is_within;
use crate::text::{MIB, one_line, terms};

/// A passage retells a sentence if it has this share of its terms, and at least so many.
const SHARE_RETOLD: f64 = 0.7;
const FEWEST_TERMS: usize = 4;
/// Shorter code could be quoted by chance.
const SHORTEST_QUOTATION: usize = 12;

/// What is code by its form, and no word of prose: a compound, or a call.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\b\w*(?:\w_\w|[a-z0-9][A-Z]|_[a-z])\w*|\b\w{3,}\(").expect("a valid pattern"));
static CODE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"`([^`]+)`").expect("a valid pattern"));
/// A list item, a table's row, a heading or a blank line.
static NEW_PASSAGE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^\s*(?:[-*+] |\d+[.)] |[|#]|$)").expect("a valid pattern"));

#[derive(Default)]
pub struct Spoilers {
    /// The lines that the instructions had before the fix.
    earlier: HashSet<String>,
    /// The lines that the fix added to them.
    added: HashSet<String>,
    /// The names that came into the project with the fix.
    names: BTreeSet<String>,
    /// The new lines of its code, and the changed files as they were, each on one line.
    new_code: String,
    old_code: String,
    /// The terms of its subject, of its new tests' titles, and of what it added to any document.
    accounts: Vec<HashSet<String>>,
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn names(text: &str) -> impl Iterator<Item = &str> {
    NAME.find_iter(text).map(|it| it.as_str().trim_end_matches('('))
}

impl Spoilers {
    /// `instructions` are the paths that may hold the file under test.
    pub fn of(repo: &Repo, start: Id, fix: Id, instructions: &[String]) -> Result<Self> {
        let text = |blob: Option<Id>| {
            let blob = blob.filter(|blob| repo.size(*blob).is_ok_and(|size| size <= MIB));
            String::from_utf8_lossy(&blob.and_then(|blob| repo.bytes(blob).ok()).unwrap_or_default()).into_owned()
        };
        let is_instruction = |path: &str| paths::is_document(path) && instructions.iter().any(|it| is_within(path, it));
        let mut spoilers = Self::default();
        for file in repo.project_files(repo.commit(start)?.tree)? {
            if is_instruction(&file.path) {
                spoilers.earlier.extend(lines(&text(Some(file.blob))).map(str::to_owned));
            }
        }
        spoilers.accounts.extend(lines(&repo.commit(fix)?.message).take(1).map(terms));
        for touch in repo.changes(start, fix)? {
            let [old, new] = [touch.before, touch.after].map(text);
            let known: HashSet<&str> = lines(&old).collect();
            let added: Vec<&str> = lines(&new).filter(|line| !known.contains(line)).collect();
            if is_instruction(&touch.path) {
                spoilers.added.extend(added.iter().map(|line| (*line).to_owned()));
            }
            if paths::is_document(&touch.path) {
                spoilers.accounts.extend(added.into_iter().map(terms));
            } else if paths::is_program(&touch.path) {
                let titles = declared(&new).into_iter().map(|it| it.title).filter(|title| !old.contains(title));
                spoilers
                    .accounts
                    .extend(titles.map(|title| terms(&title.trim_start_matches("test_").replace('_', " "))));
                spoilers.new_code += &(one_line(&added.join(" "), usize::MAX) + " ");
                spoilers.old_code += &(one_line(&old, usize::MAX) + " ");
            }
        }
        let names = names(&spoilers.new_code).filter(|it| !spoilers.old_code.contains(it));
        spoilers.names = repo.absent_from(start, names)?;
        spoilers.accounts.retain(|terms| terms.len() >= FEWEST_TERMS);
        Ok(spoilers)
    }

    fn are_in(&self, passage: &str) -> bool {
        let own = terms(passage);
        let is_retold = |account: &HashSet<String>| {
            account.intersection(&own).count() as f64 >= SHARE_RETOLD * account.len() as f64
        };
        let is_new_code = |code: &str| {
            let code = &one_line(code, usize::MAX);
            self.names.contains(code)
                || (code.len() >= SHORTEST_QUOTATION && self.new_code.contains(code) && !self.old_code.contains(code))
        };
        lines(passage).any(|line| self.added.contains(line) || is_new_code(line))
            || names(passage).any(|name| self.names.contains(name))
            || CODE.captures_iter(passage).any(|code| is_new_code(&code[1]))
            || self.accounts.iter().any(is_retold)
    }

    /// A text without the newer lines of each paragraph or list item that speaks of the fix. Its front matter stays.
    pub fn removed_from(&self, text: &str) -> String {
        let all: Vec<&str> = text.split_inclusive('\n').collect();
        let is_rule = |line: &&str| line.trim_start_matches('\u{feff}').trim_end() == "---";
        let closing = all.iter().skip(1).position(is_rule).filter(|_| all.first().is_some_and(is_rule));
        let (front, body) = all.split_at(closing.map_or(0, |at| at + 2));
        let is_newer = |line: &&&str| !line.trim().is_empty() && !self.earlier.contains(line.trim());
        let kept = body.chunk_by(|_, next| !NEW_PASSAGE.is_match(next)).flat_map(|passage| {
            let is_spoiler = self.are_in(&passage.iter().filter(is_newer).copied().collect::<String>());
            passage.iter().filter(move |line| !is_spoiler || !is_newer(line) || line.trim_start().starts_with("```"))
        });
        front.iter().chain(kept).copied().collect()
    }
}
