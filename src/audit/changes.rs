//! The lines that differ between two texts of a skill, and the evidence for each.

use std::collections::HashSet;

use serde::Serialize;
use similar::{ChangeTag, TextDiff};

use super::{Finding, Page, Project, corrected, stale};
use crate::error::Result;
use crate::eval::RuleResult;
use crate::skill::{Document, Edit, bundle};
use crate::text::{likeness, line_of};

/// A new line with this share of an old one's words has taken its place.
const REWORDED: f64 = 0.5;
/// A longer heading may be an instruction in itself.
const MOST_WORDS_OF_A_TITLE: usize = 4;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Coverage {
    /// What it says applied in a rollout.
    Exercised,
    /// It is a correction that `audit` verified.
    Corrected,
    Untested,
}

#[derive(Serialize)]
pub struct ChangedLine {
    pub file: String,
    /// In the new text, or for one that was removed, in the old.
    pub line: usize,
    pub text: String,
    pub removed: bool,
    pub coverage: Coverage,
    /// The rule or the task that exercised it.
    pub by: Option<String>,
}

/// Two texts of the skill whose main file is at `path`.
pub struct Revision<'a> {
    pub path: &'a str,
    pub old: &'a Document,
    pub new: &'a Document,
}

fn squeezed(line: &str) -> String {
    line.split_whitespace().collect::<Vec<&str>>().join(" ")
}

impl Revision<'_> {
    /// Each part that a task reads, with as many empty lines before it as the file has front matter.
    fn parts(&self, document: &Document) -> Vec<Page> {
        let margin = |name: &str| if name.is_empty() { line_of(document.text(), document.body_start()) - 1 } else { 0 };
        let page = |(name, text): (String, String)| Page {
            text: "\n".repeat(margin(&name)) + &text,
            path: bundle::place(self.path, &name),
        };
        document.parts().into_iter().map(page).collect()
    }

    /// All untested. Lines that only moved are left out, and so are those with no words. A script counts as one line.
    pub fn changed_lines(&self) -> Vec<ChangedLine> {
        let [old, new] = [self.old, self.new].map(|it| self.parts(it));
        let [old_lines, new_lines]: [HashSet<String>; 2] =
            [&old, &new].map(|pages| pages.iter().flat_map(|page| page.text.lines().map(squeezed)).collect());
        let paths: std::collections::BTreeSet<&String> = old.iter().chain(&new).map(|page| &page.path).collect();
        let mut changed = Vec::new();
        for path in paths {
            let [before, after] =
                [&old, &new].map(|pages| pages.iter().find(|it| it.path == *path).map_or("", |it| &it.text));
            let entry = |line: usize, text: String, removed: bool| ChangedLine {
                file: path.clone(),
                line,
                text,
                removed,
                coverage: Coverage::Untested,
                by: None,
            };
            if path != self.path && self.new.shape().is_whole() && !bundle::is_prose(path) {
                changed.extend(
                    (before != after).then(|| entry(1, format!("The use of the file {path}"), after.is_empty())),
                );
                continue;
            }
            for change in TextDiff::from_lines(before, after).iter_all_changes() {
                let text = squeezed(change.value());
                let (others, at) = match change.tag() {
                    ChangeTag::Insert => (&old_lines, change.new_index()),
                    ChangeTag::Delete => (&new_lines, change.old_index()),
                    ChangeTag::Equal => continue,
                };
                let is_fence = text.starts_with("```") && !text.contains(' ');
                if text.contains(char::is_alphanumeric) && !is_fence && !others.contains(&text) {
                    changed.push(entry(at.unwrap_or_default() + 1, text, change.tag() == ChangeTag::Delete));
                }
            }
        }
        changed
    }

    /// Marks the lines that are corrections: of what the history shows to be stale in the old text, or among `recorded`.
    pub fn mark_corrections(&self, lines: &mut [ChangedLine], project: &Project, recorded: &[Edit]) -> Result<()> {
        let files =
            bundle::files(self.old.text()).into_iter().filter(|(own, _)| own.is_empty() || bundle::is_prose(own));
        let pages: Vec<Page> =
            files.map(|(own, text)| Page { path: bundle::place(self.path, own), text: text.into() }).collect();
        let findings = stale(project, &pages)?.findings;
        let by_line = findings.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line));
        let found =
            by_line.filter_map(|same: &[Finding]| Some([squeezed(&same[0].text), squeezed(&corrected(same.iter())?)]));
        for [old, new] in found.chain(recorded.iter().map(|edit| [squeezed(&edit.anchor), squeezed(&edit.content)])) {
            let has =
                |text: &str, removed: bool| lines.iter().any(|it| (it.text.as_str(), it.removed) == (text, removed));
            if has(&old, true) && (new.is_empty() || has(&new, false)) {
                let is_part = |it: &&mut ChangedLine| it.text == *if it.removed { &old } else { &new };
                lines.iter_mut().filter(is_part).for_each(|it| it.coverage = Coverage::Corrected);
            }
        }
        Ok(())
    }

    /// Marks the lines that state a rule which applied in a rollout. One that the other text states as well says nothing of
    /// what has changed in its line.
    pub fn mark_rules(&self, lines: &mut [ChangedLine], rules: &[RuleResult]) {
        let [old, new] = [self.old, self.new].map(|it| self.parts(it));
        let has_applied = |it: &&RuleResult| it.with.applied + it.old.unwrap_or_default().applied > 0;
        for RuleResult { rule, .. } in rules.iter().filter(has_applied) {
            let (page, stated, removed) = match [&old, &new].map(|pages| super::statement(rule, pages)) {
                [None, Some((page, stated))] => (page, stated, false),
                [Some((page, stated)), None] => (page, stated, true),
                _ => continue,
            };
            let is_its =
                |it: &&mut ChangedLine| (&it.file, it.removed) == (&page.path, removed) && stated.contains(&it.line);
            lines.iter_mut().filter(is_its).for_each(|it| it.exercised_by(format!("rule {}", rule.id)));
        }
    }
}

impl ChangedLine {
    pub fn is_untested(&self) -> bool {
        self.coverage == Coverage::Untested
    }

    pub fn exercised_by(&mut self, by: String) {
        if self.is_untested() {
            (self.coverage, self.by) = (Coverage::Exercised, Some(by));
        }
    }
}

/// Leaves out what is no instruction of its own: the old wording of a line, and a short heading above a changed line.
pub fn only_instructions(lines: &mut Vec<ChangedLine>) {
    let is_dependent = |own: &ChangedLine| {
        let is_title = own.text.starts_with('#') && own.text.split(' ').count() <= 1 + MOST_WORDS_OF_A_TITLE;
        lines.iter().filter(|it| it.file == own.file).any(|other| match other.removed == own.removed {
            true => is_title && (own.line + 1..=own.line + 2).contains(&other.line),
            false => own.removed && likeness(&own.text, &other.text) >= REWORDED,
        })
    };
    let mut dependent = Vec::from_iter(lines.iter().map(is_dependent)).into_iter();
    lines.retain(|_| dependent.next() == Some(false));
}

#[test]
fn moved_and_wordless_lines_do_not_count_and_a_rewording_counts_once() {
    let old = Document::new("---\nname: a\n---\nOne.\nTwo.\nRun all the tests.\nGone.\n".into());
    let new =
        Document::new("---\nname: b\n---\nTwo.\r\n One.\n\n---\nRun all the quick tests.\n## Style\n\nNew.\n".into());
    let mut lines = Revision { path: "A.md", old: &old, new: &new }.changed_lines();
    only_instructions(&mut lines);
    let mut found: Vec<_> = lines.iter().map(|it| (it.line, it.text.as_str(), it.removed)).collect();
    found.sort();
    assert_eq!(found, [(7, "Gone.", true), (8, "Run all the quick tests.", false), (11, "New.", false)]);
}
