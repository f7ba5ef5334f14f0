//! What lies between two commits, with the tests told from the fix.

use std::collections::HashSet;
use std::time::Duration;

use similar::TextDiff;

use super::Skip;
use super::roles::belongs_to_the_tests;
use crate::error::Result;
use crate::git::{Id, Repo, Touch};
use crate::text::{MIB, code_words};
use crate::workspace::hidden::{inline, paths};

/// Past these it is a feature or a sweep, which no request of a few paragraphs could pin down.
const MOST_CODE_FILES: usize = 30;
const LONGEST_PATCH: usize = 100_000;
/// Tests may come with snapshots and data.
const LONGEST_TEST_PATCH: usize = 4 << 20;
const MOST_FILES: usize = 300;
const MOST_MERGED_MESSAGES: usize = 12;
/// For one file. Only one that was made anew takes so long, and its diff then replaces all that is left to compare.
const LONGEST_COMPARISON: Duration = Duration::from_millis(300);

pub struct CommitDiff {
    pub from: Id,
    pub to: Id,
    /// Every path that differs.
    pub paths: Vec<String>,
    pub test_files: Vec<String>,
    /// The tests that did not change, and that compare with a snapshot that did.
    pub readers: Vec<String>,
    /// The diff without the tests, and that of the tests alone.
    pub patch: String,
    pub test_patch: String,
    /// The words that only the new tests have, which tell a new test's name from an old one's.
    pub new_words: HashSet<String>,
    code_files: usize,
}

pub(super) fn added(patch: &str) -> impl Iterator<Item = &str> {
    patch.lines().filter(|line| line.starts_with('+') && !line.starts_with("+++ "))
}

/// Each file's path and its part of a patch.
pub(super) fn by_file(patch: &str) -> impl Iterator<Item = (&str, &str)> {
    patch.split("\n+++ b/").skip(1).filter_map(|part| part.split_once('\n'))
}

fn is_about_the_project(path: &str) -> bool {
    path.starts_with('.') || path.starts_with("docs/") || paths::is_document(path)
}

/// Of a test's input or output.
fn is_named_as_an_example(touch: &Touch) -> bool {
    let mut words = touch.path.split(|c: char| !c.is_alphabetic());
    words.any(|word| {
        ["expected", "golden", "want", "input", "output", "out", "sample", "samples", "cases"].contains(&word)
    })
}

/// A submodule, generated data and a file that is no text show as changed, and have no diff.
fn text(repo: &Repo, blob: Id) -> String {
    let bytes = repo.size(blob).ok().filter(|size| *size <= MIB).and_then(|_| repo.bytes(blob).ok());
    String::from_utf8_lossy(&bytes.filter(|it| !it.contains(&0)).unwrap_or_default()).into_owned()
}

fn diff(path: &str, [old, new]: [Option<&str>; 2]) -> String {
    let name = |side: &str, text: Option<&str>| text.map_or("/dev/null".into(), |_| format!("{side}/{path}"));
    let lines =
        TextDiff::configure().timeout(LONGEST_COMPARISON).diff_lines(old.unwrap_or_default(), new.unwrap_or_default());
    lines.unified_diff().header(&name("a", old), &name("b", new)).to_string()
}

impl CommitDiff {
    pub fn between(repo: &Repo, from: Id, to: Id) -> Result<Self> {
        let touches = repo.changes(from, to)?;
        let change = Self::sorted(repo, [from, to], &touches, |_| true)?;
        // With no other fix, a table or a template is itself what the tests are about.
        let is_data = |path: &String| !paths::is_test(path) && !paths::is_program(path);
        let lacks_fix = change.code_files == 0 && change.test_files.iter().any(is_data);
        if lacks_fix { Self::sorted(repo, [from, to], &touches, is_named_as_an_example) } else { Ok(change) }
    }

    fn sorted(
        repo: &Repo,
        [from, to]: [Id; 2],
        touches: &[Touch],
        may_be_test_data: fn(&Touch) -> bool,
    ) -> Result<Self> {
        let paths = touches.iter().map(|touch| touch.path.clone()).collect();
        let (test_files, readers, patch, test_patch, new_words) = Default::default();
        let mut change = Self { from, to, paths, test_files, readers, patch, test_patch, new_words, code_files: 0 };
        if change.is_too_large() {
            return Ok(change);
        }
        let tests = touches.iter().filter(|it| paths::is_test(&it.path) && paths::is_program(&it.path));
        let tests: String = tests.filter_map(|it| it.after).map(|blob| text(repo, blob)).collect();
        for touch in touches {
            if !change.is_too_large() {
                change.add(repo, touch, if may_be_test_data(touch) { &tests } else { "" })?;
            }
        }
        Ok(change)
    }

    /// The lines that the fix adds to a file.
    pub fn added_to(&self, path: &str) -> impl Iterator<Item = &str> {
        by_file(&self.patch).filter(move |(own, _)| *own == path).flat_map(|(_, part)| added(part))
    }

    /// The tests that a file has after the change.
    pub fn tests_in(&self, repo: &Repo, path: &str) -> Result<String> {
        let text = repo.entry(self.to, path)?.map(|file| text(repo, file.blob)).unwrap_or_default();
        Ok(if path.ends_with(".rs") && !paths::is_test(path) { inline::tests(&text) } else { text })
    }

    /// A snapshot has the name of its test's file, or the test has the snapshot's.
    fn note_readers(&mut self, repo: &Repo, snapshot: &str) -> Result<()> {
        let (folder, name) = snapshot.rsplit_once('/').unwrap_or(("", snapshot));
        let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
        let above = folder.rsplit_once('/').map_or(String::new(), |(above, _)| format!("{above}/"));
        let mut readers = repo.files_with(self.to, &[name.to_owned()])?;
        for path in [format!("{above}{stem}"), format!("{above}{stem}.py")] {
            readers.extend(repo.entry(self.to, &path)?.map(|_| path));
        }
        readers.retain(|it| {
            paths::is_test(it) && paths::is_runnable(it) && !self.paths.contains(it) && !self.readers.contains(it)
        });
        self.readers.extend(readers);
        Ok(())
    }

    /// `changed_tests` is the text of every file that changed and is named like a test.
    fn add(&mut self, repo: &Repo, Touch { path, before, after, .. }: &Touch, changed_tests: &str) -> Result<()> {
        let [old, new] = [before, after].map(|blob| blob.map(|blob| text(repo, blob)));
        let whole = new.as_deref().or(old.as_deref()).unwrap_or_default();
        let is_test = belongs_to_the_tests(repo, self.to, path, whole, changed_tests)?;
        if is_test && paths::is_snapshot(path) {
            self.note_readers(repo, path)?;
        }
        let tests_in = |text: &Option<String>| match text {
            Some(text) if is_test => text.clone(),
            Some(text) if path.ends_with(".rs") => inline::tests(text),
            _ => String::new(),
        };
        let old_tests = tests_in(&old);
        let new_tests = tests_in(&new);
        if is_test || old_tests != new_tests {
            self.test_files.push(path.clone());
            self.test_patch += &diff(path, [Some(&old_tests), Some(&new_tests)]);
            let known: HashSet<&str> = code_words(&old_tests).collect();
            self.new_words.extend(code_words(&new_tests).filter(|word| !known.contains(word)).map(str::to_owned));
        }
        if !is_test {
            let has_inline_tests = old_tests != new_tests;
            let fixed = new.map(|new| if has_inline_tests { inline::with_tests_of(&new, &old_tests) } else { new });
            if !has_inline_tests || fixed.as_deref().map(str::trim_end) != old.as_deref().map(str::trim_end) {
                self.patch += &diff(path, [old.as_deref(), fixed.as_deref()]);
                self.code_files += usize::from(!is_about_the_project(path));
            }
        }
        Ok(())
    }

    pub fn is_too_large(&self) -> bool {
        self.paths.len() > MOST_FILES
            || self.code_files > MOST_CODE_FILES
            || self.patch.len() > LONGEST_PATCH
            || self.test_patch.len() > LONGEST_TEST_PATCH
    }

    /// Why it cannot be a fix, as far as that shows without running anything.
    pub fn flaw(&self, message: &str) -> Option<Skip> {
        if reverted(message).is_some() {
            Some(Skip::Revert)
        } else if self.is_too_large() {
            Some(Skip::TooLarge)
        } else if self.test_files.is_empty() {
            Some(Skip::NoTests)
        } else if self.code_files == 0 {
            Some(Skip::NoCode)
        } else {
            None
        }
    }

    /// The message of its last commit. A merge's says little, so those of the commits that it brought follow.
    pub fn message(&self, repo: &Repo) -> Result<String> {
        let commit = repo.commit(self.to)?;
        let mut message = commit.message.trim().to_owned();
        for merged in branch_of(repo, self.to)?.into_iter().take(MOST_MERGED_MESSAGES) {
            let own = repo.commit(merged)?.message;
            if !message.contains(own.trim()) {
                message = format!("{message}\n\n{}", own.trim());
            }
        }
        Ok(if message.is_empty() { "Make the failing behaviour right.".into() } else { message })
    }
}

/// The commit that a message says it reverts.
pub fn reverted(message: &str) -> Option<Id> {
    message.split_once("This reverts commit ")?.1.get(..40)?.parse().ok()
}

/// The commits that a merge brought, the earliest first, without merges into their branch.
pub fn branch_of(repo: &Repo, merge: Id) -> Result<Vec<Id>> {
    let [base, tip] = repo.commit(merge)?.parents[..] else { return Ok(Vec::new()) };
    let mut commits = repo.first_parents(&format!("{base}..{tip}"))?;
    commits.retain(|id| repo.commit(*id).is_ok_and(|it| it.parents.len() == 1));
    commits.reverse();
    Ok(commits)
}
