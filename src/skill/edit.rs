//! One bounded change to a skill's body.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Document;
use crate::text::{one_line, phrase};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    Add,
    Replace,
    Delete,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    pub op: Op,
    /// Text that occurs once in the body. `add` writes below it, or at the end if it is empty.
    #[serde(default)]
    pub anchor: String,
    #[serde(default)]
    pub content: String,
    #[serde(default)]
    pub rationale: String,
    /// The ids of the tasks that it should fix.
    #[serde(default)]
    pub tasks: Vec<String>,
}

/// Why an edit does not fit a document.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Misfit {
    #[error("its anchor is not in the skill")]
    MissingAnchor,
    #[error("its anchor is in the skill more than once")]
    RepeatedAnchor,
    #[error("it changes nothing")]
    NoChange,
    #[error("it touches the front matter")]
    FrontMatter,
    #[error("it touches frozen text")]
    Frozen,
    #[error("it drops the placeholder {0}")]
    DropsPlaceholder(String),
}

#[derive(Debug)]
pub struct Applied {
    pub document: Document,
    /// The titles of the sections in which the change lies.
    pub sections: Vec<String>,
}

impl Edit {
    pub fn apply(&self, document: &Document) -> Result<Applied, Misfit> {
        let (span, inserted) = self.splice(document)?;
        let frozen = document.frozen();
        if frozen.iter().any(|region| region.start < span.end && span.start < region.end) {
            return Err(Misfit::Frozen);
        }
        let mut text = document.text().to_owned();
        text.replace_range(span.clone(), &inserted);
        let edited = Document::new(text);
        if edited.text().split_whitespace().eq(document.text().split_whitespace()) {
            return Err(Misfit::NoChange);
        }
        if edited.body_start() != document.body_start() {
            return Err(Misfit::FrontMatter);
        }
        if frozen_text(&edited) != frozen_text(document) {
            return Err(Misfit::Frozen);
        }
        if let Some(lost) = document.placeholders().difference(&edited.placeholders()).next() {
            return Err(Misfit::DropsPlaceholder((*lost).to_owned()));
        }
        let sections = match self.op {
            Op::Add => edited.sections_at(span.start + inserted.len() - inserted.trim_start().len()),
            Op::Replace | Op::Delete => document.sections_at(span.start),
        };
        Ok(Applied { document: edited, sections })
    }

    /// The bytes to take out, and what to put in their place.
    fn splice(&self, document: &Document) -> Result<(Range<usize>, String), Misfit> {
        let (text, newline) = (document.text(), document.newline());
        let content = self.content.trim_matches(['\r', '\n']).replace("\r\n", "\n");
        let content = content.replace('\n', newline);
        match self.op {
            Op::Replace => Ok((self.locate(document)?, content)),
            Op::Delete => Ok((with_own_lines(document, self.locate(document)?), String::new())),
            Op::Add if says_already(document, &content) => Err(Misfit::NoChange),
            Op::Add => {
                let at =
                    if self.anchor.trim().is_empty() { text.len() } else { line_end(text, self.locate(document)?.end) };
                let gap = newline.repeat(gap_before(&text[..at], &content));
                Ok((at..at, format!("{gap}{content}{newline}")))
            }
        }
    }

    fn locate(&self, document: &Document) -> Result<Range<usize>, Misfit> {
        let lines: Vec<String> = self.anchor.trim().lines().map(regex::escape).collect();
        let pattern = regex::Regex::new(&lines.join(r"\r?\n")).ok().filter(|_| !lines.is_empty());
        let pattern = pattern.ok_or(Misfit::MissingAnchor)?;
        let text = document.text();
        let Some(found) = pattern.find_at(text, document.body_start()) else {
            return Err(if pattern.is_match(text) { Misfit::FrontMatter } else { Misfit::MissingAnchor });
        };
        match pattern.find_at(text, text.ceil_char_boundary(found.start() + 1)) {
            Some(_) => Err(Misfit::RepeatedAnchor),
            None => Ok(found.range()),
        }
    }

    /// Equal for edits that differ only in case, punctuation or, for an `add`, place.
    pub fn identity(&self) -> String {
        match self.op {
            Op::Add => format!("+{}", phrase(&self.content)),
            Op::Replace => format!("-{}+{}", phrase(&self.anchor), phrase(&self.content)),
            Op::Delete => format!("-{}", phrase(&self.anchor)),
        }
    }

    /// The edit on one line, in the manner of a diff.
    pub fn headline(&self, width: usize) -> String {
        let (sign, text) = match self.op {
            Op::Add => ('+', &self.content),
            Op::Replace => ('~', &self.content),
            Op::Delete => ('-', &self.anchor),
        };
        format!("{sign} {}", one_line(text.trim().trim_start_matches("- "), width))
    }
}

fn frozen_text(document: &Document) -> Vec<&str> {
    let text = document.text();
    document.frozen().into_iter().map(|at| &text[at.start..at.end.min(text.len())]).collect()
}

fn says_already(document: &Document, content: &str) -> bool {
    let wanted = phrase(content);
    let whole_line = document.body().lines().any(|line| phrase(line) == wanted);
    whole_line || (wanted.split(' ').count() > 5 && phrase(&document.body()).contains(&wanted))
}

fn line_end(text: &str, from: usize) -> usize {
    text[from..].find('\n').map_or(text.len(), |at| from + at + 1)
}

/// Widens a span that leaves only a bullet or space on its lines to the whole of them.
fn with_own_lines(document: &Document, span: Range<usize>) -> Range<usize> {
    let text = document.text();
    let start = text[..span.start].rfind('\n').map_or(0, |at| at + 1).max(document.body_start());
    let end = line_end(text, span.end);
    let alone = matches!(text[start..span.start].trim(), "" | "-" | "*" | "+");
    if alone && text[span.end..end].trim().is_empty() { start..end } else { span }
}

/// Line breaks to write first: a list or table goes on, anything else is a new paragraph.
fn gap_before(before: &str, content: &str) -> usize {
    let is_row = |line: &str| {
        let marker = line.split_whitespace().next().unwrap_or_default();
        let numbered = marker.strip_suffix('.').is_some_and(|n| n.parse::<u32>().is_ok());
        numbered || matches!(marker, "-" | "*" | "+" | "|")
    };
    let last = before.lines().next_back().unwrap_or_default();
    let joins = last.trim().is_empty() || (is_row(last) && is_row(content));
    usize::from(!before.is_empty() && !before.ends_with('\n')) + usize::from(!joins)
}

#[cfg(test)]
#[path = "edit_tests.rs"]
mod tests;
