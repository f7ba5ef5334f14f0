//! Which parts of a skill a run may edit.

use super::block::blocks;
use super::bundle;
use super::region::{Casing, Region};
use regex::Regex;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::sync::LazyLock;

/// The same markers as SkillOpt-Sleep's, so that either tool can carry on from the other.
const LEARNED_MARKS: [&str; 2] = ["<!-- SKILLOPT-SLEEP:LEARNED START -->", "<!-- SKILLOPT-SLEEP:LEARNED END -->"];

const LEARNED_TITLE: &str = "## Learned from corrections";

/// A heading and a notice in italics are the block's frame, and no lesson.
static LEARNED_FRAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\A[^\n]*\n(?:[ \t]*(?:#[^\n]*|_[^\n]*_)?[ \t]*\r?\n)*").expect("valid"));

static DESCRIPTION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^description:[ \t]*([^\r\n]*(?:(?:\r?\n)+[ \t]+[^\r\n]*)*)").expect("valid"));

/// Which parts of a skill are trained.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Shape {
    /// The body, and the text files beside it.
    #[default]
    Whole,
    /// Marked blocks of a source file.
    Blocks { file: String, names: Vec<String> },
    /// The block that holds what was learned from corrections.
    Learned,
    /// The front matter's `description`.
    Description,
}

impl Shape {
    pub fn is_whole(&self) -> bool {
        *self == Self::Whole
    }

    /// `body_start` is where the main file's front matter ends.
    pub(super) fn regions(&self, text: &str, body_start: usize) -> Vec<Region> {
        let region = |name: &str, span, casing| Region { name: name.to_owned(), span, casing };
        match self {
            Self::Whole => {
                bundle::parts(text).into_iter().map(|(path, span)| region(path, span, Casing::Plain)).collect()
            }
            Self::Blocks { file, names } => {
                let named = blocks(text, file).into_iter().filter(|block| names.contains(&block.name));
                named.filter_map(|block| block.region.ok()).collect()
            }
            Self::Learned => {
                learned(bundle::main(text)).map(|span| region("", span, Casing::Plain)).into_iter().collect()
            }
            Self::Description => {
                let value = DESCRIPTION.captures(&text[..body_start]).and_then(|found| found.get(1));
                value.map(|value| region("", value.range(), Casing::YamlValue)).into_iter().collect()
            }
        }
    }

    /// The text with a place for this shape's edits, if it had none.
    pub fn opened(&self, text: &str) -> String {
        bundle::map(text, |path, own| {
            if *self != Self::Learned || !path.is_empty() || learned(own).is_some() {
                return own.to_owned();
            }
            let gap = "\n".repeat(usize::from(!own.is_empty()) * (2 - usize::from(own.ends_with('\n'))));
            let block = format!("{gap}{}\n{LEARNED_TITLE}\n\n{}\n", LEARNED_MARKS[0], LEARNED_MARKS[1]);
            own.to_owned() + &block.replace('\n', crate::text::newline(own))
        })
    }
}

fn learned(text: &str) -> Option<Range<usize>> {
    let start = text.rfind(LEARNED_MARKS[0])?;
    let end = start + text[start..].find(LEARNED_MARKS[1])?;
    Some(start + LEARNED_FRAME.find(&text[start..end])?.end()..end)
}
#[cfg(test)]
mod tests {
    use super::super::{Document, Edit, Op};
    use super::*;

    fn edited(text: &str, shape: Shape, (op, anchor, content): (Op, &str, &str)) -> Option<String> {
        let edit = Edit { op, anchor: anchor.into(), content: content.into(), ..Edit::default() };
        Some(edit.apply(&Document::shaped(shape.opened(text), &shape.into())).ok()?.document.text().to_owned())
    }

    #[test]
    fn a_lesson_goes_inside_the_learned_block_and_the_rest_cannot_be_touched() {
        let [start, end] = LEARNED_MARKS;
        let taken_over = format!("Mine.\n{start}\n## Theirs\n\n_A notice._\n\n- Old.\n{end}\nMore.\n");
        let add = (Op::Add, "", "- New.");
        assert_eq!(edited(&taken_over, Shape::Learned, add), Some(taken_over.replace("Old.\n", "Old.\n- New.\n")));
        assert_eq!(
            edited("Mine.\r\n", Shape::Learned, add).unwrap(),
            format!("Mine.\r\n\r\n{start}\r\n{LEARNED_TITLE}\r\n\r\n- New.\r\n{end}\r\n")
        );
        for edit in [(Op::Delete, "Mine.", ""), (Op::Delete, "## Theirs", ""), (Op::Add, "", end)] {
            assert_eq!(edited(&taken_over, Shape::Learned, edit), None);
        }
    }

    #[test]
    fn a_description_is_read_in_any_form_and_written_as_strict_yaml() {
        for old in ["Sum bills.", "\"Sum bills.\"", ">\n  Sum\n  bills."] {
            let text = format!("---\nname: a\ndescription: {old}\nlicense: MIT\n---\nBody\n");
            let new = edited(&text, Shape::Description, (Op::Replace, "Sum bills.", "Use when: bills are due."));
            assert_eq!(new, Some(text.replace(old, "\"Use when: bills are due.\"")));
        }
    }
}
