//! What an edit did to a skill's lines. Unlike the edit, it can be found in, and taken out of, any later text.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Edit, Op, bundle};
use crate::text::{gist, newline, words};

/// A run of so many words is no coincidence, however it is wrapped.
const QUOTATION: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// The lines above it, back to one that has words.
    pub context: Vec<String>,
    pub removed: Vec<String>,
    pub added: Vec<String>,
}

fn has_words(line: &str) -> bool {
    line.contains(char::is_alphanumeric)
}

fn is_blank(line: &str) -> bool {
    line.trim().is_empty()
}

impl Change {
    /// One stretch of lines that holds every difference.
    pub fn between(before: &str, after: &str) -> Self {
        let [before, after]: [Vec<&str>; 2] = [before, after].map(|text| text.lines().collect());
        let head = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
        let tails = before[head..].iter().rev().zip(after[head..].iter().rev());
        let tail = tails.take_while(|(old, new)| old == new).count();
        let owned = |lines: &[&str]| lines.iter().map(|line| (*line).to_owned()).collect();
        let landmark = before[..head].iter().rposition(|line| has_words(line)).unwrap_or_default();
        Self {
            context: owned(&before[landmark..head]),
            removed: owned(&before[head..before.len() - tail]),
            added: owned(&after[head..after.len() - tail]),
        }
    }

    pub fn as_edit(&self) -> Edit {
        let written: Vec<&str> =
            self.added.iter().map(String::as_str).filter(|it| bundle::opened_by(it).is_none()).collect();
        let anchor = self.removed.join("\n");
        let content = written.join("\n");
        let op = match (is_blank(&anchor), is_blank(&content)) {
            (true, _) => Op::Add,
            (false, true) => Op::Delete,
            (false, false) => Op::Replace,
        };
        Edit { op, file: self.created_file().unwrap_or_default().to_owned(), anchor, content, ..Edit::default() }
    }

    /// The path of the file that it made, if it made one.
    pub fn created_file(&self) -> Option<&str> {
        self.added.iter().filter(|line| !self.removed.contains(line)).find_map(|line| bundle::opened_by(line))
    }

    /// Whether it only puts lines in another order.
    pub fn is_move(&self) -> bool {
        !self.adds_text()
            && self.peculiar(&self.removed, &self.added).is_empty()
            && self.added.iter().any(|it| has_words(it))
    }

    pub fn identity(&self) -> String {
        self.as_edit().identity()
    }

    pub fn headline(&self, width: usize) -> String {
        self.as_edit().headline(width)
    }

    /// Lines match by their words, so a new bullet or capital hides nothing, unless that is all that changed.
    fn matcher(&self) -> fn(&str) -> String {
        match gist(&self.removed.join(" ")) == gist(&self.added.join(" ")) {
            true => |line| line.trim().to_owned(),
            false => |line| if has_words(line) { gist(line) } else { String::new() },
        }
    }

    /// The lines that are in `own` and not in `other`, as they are matched.
    fn peculiar(&self, own: &[String], other: &[String]) -> Vec<String> {
        let key = self.matcher();
        let other: HashSet<String> = other.iter().map(|line| key(line)).collect();
        own.iter().map(|line| key(line)).filter(|line| !line.is_empty() && !other.contains(line)).collect()
    }

    /// A deletion shows only as an absence, which proves little of a text that never had the lines.
    pub fn adds_text(&self) -> bool {
        !self.peculiar(&self.added, &self.removed).is_empty()
    }

    pub fn wrote(&self, line: &str) -> bool {
        self.peculiar(&self.added, &self.removed).contains(&self.matcher()(line))
    }

    pub fn is_in(&self, text: &str) -> bool {
        if self.is_move() {
            let mut lines = text.lines().map(self.matcher());
            return self.peculiar(&self.added, &[]).iter().all(|wanted| lines.any(|line| line == *wanted));
        }
        let lines: HashSet<String> = text.lines().map(self.matcher()).collect();
        match self.peculiar(&self.added, &self.removed) {
            written if written.is_empty() => {
                !self.peculiar(&self.removed, &self.added).iter().all(|it| lines.contains(it))
            }
            written => written.iter().all(|line| lines.contains(line)),
        }
    }

    /// Also finds an addition that was wrapped anew, or moved into a paragraph.
    pub fn shows_in(&self, text: &str) -> bool {
        let added = self.added.join(" ");
        let is_quotable = self.removed.iter().all(|line| is_blank(line)) && words(&added).count() >= QUOTATION;
        self.is_in(text) || (is_quotable && gist(text).contains(&gist(&added)))
    }

    /// None if the text lacks it, or other lines now stand among its own.
    pub fn take_out(&self, text: &str) -> Option<String> {
        if let Some(path) = self.created_file().filter(|_| self.removed.iter().all(|line| is_blank(line))) {
            let is_as_made =
                bundle::files(text).get(path).is_some_and(|now| gist(now) == gist(&self.as_edit().content));
            return is_as_made.then(|| bundle::without(text, path));
        }
        self.is_in(text).then(|| self.swap(text, &self.added, &self.removed)).flatten()
    }

    /// A text less each of some changes in turn. One that cannot be taken out is skipped.
    pub fn take_each_out<'c>(changes: impl Iterator<Item = &'c Self>, text: String) -> String {
        changes.fold(text, |text, change| change.take_out(&text).unwrap_or(text))
    }

    /// None if the text has it, or lacks the lines that it replaces.
    pub fn put_in(&self, text: &str) -> Option<String> {
        (!self.is_in(text)).then(|| self.swap(text, &self.removed, &self.added)).flatten()
    }

    fn swap(&self, text: &str, old: &[String], new: &[String]) -> Option<String> {
        let key = self.matcher();
        let newline = newline(text);
        let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
        let find = |wanted: &[String]| {
            let is_wanted = |found: &[String]| found.iter().zip(wanted).all(|(line, own)| key(line) == key(own));
            lines.windows(wanted.len().max(1)).rposition(is_wanted)
        };
        let span = match (old.iter().position(|line| !is_blank(line)), old.iter().rposition(|line| !is_blank(line))) {
            (Some(first), Some(last)) => {
                let start = find(&old[first..=last])?;
                let end = start + last - first + 1;
                // A paragraph takes one of the blank lines around it along.
                let is_spaced = lines.get(end).map_or(end - start < old.len(), |next| is_blank(next));
                let takes_gap = new.is_empty() && is_spaced && start > 0 && is_blank(&lines[start - 1]);
                start - usize::from(takes_gap)..end
            }
            _ if self.context.is_empty() => 0..0,
            _ => {
                let at = find(&self.context).map_or(bundle::main(text).lines().count(), |at| at + self.context.len());
                at..at
            }
        };
        if let Some(above) = lines[..span.start].last_mut().filter(|line| !line.ends_with('\n')) {
            *above += newline;
        }
        lines.splice(span, new.iter().map(|line| format!("{line}{newline}")));
        Some(lines.concat())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_rule_comes_out_of_the_middle_of_a_list_whatever_its_bullet_and_line_ends() {
        let change = Change::between("# A\n\n- One.\n", "# A\n\n- One.\n- Be kind.\n");
        let text = "# A\r\n\r\n- One.\r\n* be kind\r\n- Three.\r\n";
        assert_eq!(change.take_out(text).unwrap(), "# A\r\n\r\n- One.\r\n- Three.\r\n");
        assert!(!change.is_in("- Do not be kind.\n"));
    }

    #[test]
    fn a_paragraph_takes_its_blank_line_along() {
        let change = Change::between("Intro.\n", "Intro.\n\nFirst.\n");
        assert_eq!(change.take_out("Intro.\n\nFirst.\n").unwrap(), "Intro.\n");
        assert_eq!(change.take_out("Intro.\n\nFirst.\n\nSecond.\n").unwrap(), "Intro.\n\nSecond.\n");
    }

    #[test]
    fn a_sign_tells_two_rules_apart() {
        for (rule, other) in [("x > 5", "x < 5"), ("use C++", "use C"), ("at -5", "at 5"), ("a != b", "a = b")] {
            let [own, others] = [rule, other].map(|text| Change::between("", text));
            assert!(
                own.is_in(&format!("* {rule}.")) && !own.is_in(other) && own.identity() != others.identity(),
                "{rule}"
            );
        }
    }

    #[test]
    fn a_move_and_a_new_file_can_be_found_and_taken_out() {
        let before = bundle::with_file("- a\n- b\n- c\n", "references/a.md", "Last");
        for after in
            [before.replace("- a\n- b\n- c", "- c\n- a\n- b"), bundle::with_file(&before, "references/b.md", "New.\n")]
        {
            let change = Change::between(&before, &after);
            assert!(change.is_in(&after) && !change.is_in(&before));
            assert_eq!(change.take_out(&after), Some(before.clone()));
        }
    }

    #[test]
    fn a_change_of_case_alone_is_told_apart() {
        let change = Change::between("never guess\n", "NEVER guess\n");
        assert!(change.is_in("NEVER guess\n") && !change.is_in("never guess\n"));
    }

    #[test]
    fn a_long_addition_shows_however_it_is_wrapped() {
        let change = Change::between("", "- Look up the original payment method first.\n");
        assert!(change.shows_in("Be brief. Look up the original\npayment method first.\n"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn taking_out_and_putting_in_are_inverses(lines in 1..8usize, at in 0..8usize, cut in 0..3usize, new in 0..3usize) {
            let before: Vec<String> = (0..lines).map(|line| format!("- Old {line}.\n")).collect();
    let mut after = before.clone();
    let at = at.min(lines);
            after.splice(at..lines.min(at + cut), (0..new).map(|line| format!("- New {line}.\n")));
    let before = before.concat();
    let after = after.concat();
            prop_assume!(before != after);
            let change = Change::between(&before, &after);
            prop_assert!(change.is_in(&after) && !change.is_in(&before));
            prop_assert_eq!(change.put_in(&before), Some(after.clone()));
            prop_assert_eq!(change.take_out(&after), Some(before));
        }
    }
}
