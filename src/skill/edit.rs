//! One bounded change to a skill.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::region::Region;
use super::{Document, SKILL_FILE, bundle};
use crate::text::{gist, newline, one_line};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Op {
    #[default]
    Add,
    Replace,
    Delete,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Edit {
    pub op: Op,
    /// The file beside `SKILL.md`, or the block, that it changes. With none, it goes where its anchor is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub file: String,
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
    /// Whether the anchor is whole lines, and means the last of them if they repeat. No model's is.
    #[serde(skip)]
    pub is_by_lines: bool,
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
    #[error("the skill has no part called \"{0}\" that is being trained")]
    NoSuchPart(String),
    #[error("it would break the string or the block that holds the text")]
    BreaksOut,
    #[error("it makes a file too large to train")]
    Outgrown,
}

#[derive(Debug)]
pub struct Applied {
    pub document: Document,
    /// The file or block that changed. The main file has no name.
    pub part: String,
    /// The titles of the sections in which the change lies.
    pub sections: Vec<String>,
}

impl Edit {
    pub fn apply(&self, document: &Document) -> Result<Applied, Misfit> {
        if let Some(opened) = self.with_new_file(document) {
            return self.apply(&opened);
        }
        let text = document.text();
        let regions = document.regions();
        let region = self.region(text, &regions)?;
        let inside = Document::new(region.read(text));
        // An empty part has no line ending of its own to follow.
        let ending = newline(if inside.text().is_empty() { text } else { inside.text() });
        let (edited, sections) = self.apply_inside(&inside, ending)?;
        Ok(Applied { document: document.with_part(region, &edited)?, part: region.name.clone(), sections })
    }

    fn part_name(&self) -> &str {
        self.file.trim().trim_start_matches("./").rsplit('#').next().unwrap_or_default()
    }

    /// The skill with an empty reference file, if this edit is the first text of one.
    fn with_new_file(&self, document: &Document) -> Option<Document> {
        let name = self.part_name();
        let is_taken = || bundle::files(document.text()).keys().any(|path| path.eq_ignore_ascii_case(name));
        let creates = self.op == Op::Add && document.shape().is_whole() && bundle::may_create(name) && !is_taken();
        creates.then(|| document.with_text(bundle::with_file(document.text(), name, "")))
    }

    fn region<'r>(&self, text: &str, regions: &'r [Region]) -> Result<&'r Region, Misfit> {
        let name = self.part_name();
        let holds_anchor =
            |region: &&Region| self.locate(&Document::new(region.read(text))) != Err(Misfit::MissingAnchor);
        let found = match regions.iter().find(|region| !name.is_empty() && region.name == name) {
            None if !matches!(name, "" | SKILL_FILE) && (regions.len() > 1 || name.contains('/')) => None,
            None => regions.iter().filter(|_| regions.len() > 1).find(holds_anchor).or(regions.first()),
            named => named,
        };
        found.ok_or_else(|| Misfit::NoSuchPart(one_line(name, 80)))
    }

    /// The edited part, and the sections in which the change lies.
    fn apply_inside(&self, document: &Document, newline: &str) -> Result<(Document, Vec<String>), Misfit> {
        let (span, inserted) = self.splice(document, newline)?;
        let frozen = document.frozen();
        if frozen.iter().any(|region| region.start < span.end && span.start < region.end) {
            return Err(Misfit::Frozen);
        }
        let mut text = document.text().to_owned();
        text.replace_range(span.clone(), &inserted);
        let edited = Document::new(text);
        ensure_sound(document, &edited)?;
        let sections = match self.op {
            Op::Add => edited.sections_at(span.start + inserted.len() - inserted.trim_start().len()),
            Op::Replace | Op::Delete => document.sections_at(span.start),
        };
        Ok((edited, sections))
    }

    /// The bytes to take out, and what to put in their place.
    fn splice(&self, document: &Document, newline: &str) -> Result<(Range<usize>, String), Misfit> {
        let text = document.text();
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
        let (start, end) = if self.is_by_lines { (r"(?mR)^[ \t]*", r"[ \t]*$") } else { ("", "") };
        let pattern =
            regex::Regex::new(&format!("{start}{}{end}", lines.join(r"\r?\n"))).ok().filter(|_| !lines.is_empty());
        let pattern = pattern.ok_or(Misfit::MissingAnchor)?;
        let text = document.text();
        let Some(found) = pattern.find_at(text, document.body_start()) else {
            return Err(if pattern.is_match(text) { Misfit::FrontMatter } else { Misfit::MissingAnchor });
        };
        match pattern.find_at(text, text.ceil_char_boundary(found.start() + 1)) {
            Some(_) if self.is_by_lines => Ok(pattern.find_iter(text).last().unwrap_or(found).range()),
            Some(_) => Err(Misfit::RepeatedAnchor),
            None => Ok(found.range()),
        }
    }

    /// Equal for edits of one file that differ only in case, in marks that carry no meaning or, for an `add`, in place.
    pub fn identity(&self) -> String {
        let file = if self.part_name() == SKILL_FILE { "" } else { self.part_name() };
        match self.op {
            Op::Add => format!("{file}+{}", gist(&self.content)),
            Op::Replace => format!("{file}-{}+{}", gist(&self.anchor), gist(&self.content)),
            Op::Delete => format!("{file}-{}", gist(&self.anchor)),
        }
    }

    /// The text that it writes.
    pub fn added(&self) -> &str {
        if self.op == Op::Delete { "" } else { &self.content }
    }

    /// The text that it takes out.
    pub fn removed(&self) -> &str {
        if self.op == Op::Add { "" } else { &self.anchor }
    }

    /// Whether it takes out what an earlier edit wrote.
    pub fn undoes(&self, earlier: &Self) -> bool {
        let removed = gist(self.removed());
        let written = gist(earlier.added());
        !removed.trim().is_empty()
            && !written.trim().is_empty()
            && (removed.contains(&written) || written.contains(&removed))
    }

    /// The edit on one line, in the manner of a diff.
    pub fn headline(&self, width: usize) -> String {
        let (sign, text) = match self.op {
            Op::Add => ('+', &self.content),
            Op::Replace => ('~', &self.content),
            Op::Delete => ('-', &self.anchor),
        };
        let place = if matches!(&*self.file, "" | SKILL_FILE) { String::new() } else { format!("{}: ", self.file) };
        format!("{sign} {}", one_line(&(place + text.trim().trim_start_matches("- ")), width))
    }
}

impl Document {
    /// The skill with one part replaced, unless that reaches past the part.
    pub(super) fn with_part(&self, region: &Region, part: &Self) -> Result<Self, Misfit> {
        let edited = self.with_text(region.write(self.text(), part.text()).ok_or(Misfit::BreaksOut)?);
        if surroundings(&edited, &edited.regions()) != surroundings(self, &self.regions()) {
            return Err(Misfit::BreaksOut);
        }
        if !self.shape().is_whole() && frozen_text(&edited) != frozen_text(self) {
            return Err(Misfit::Frozen);
        }
        if !region.name.is_empty() && !bundle::is_whole(edited.text()) {
            return Err(Misfit::Outgrown);
        }
        Ok(edited)
    }
}

/// What no change to a part may do.
pub(super) fn ensure_sound(before: &Document, after: &Document) -> Result<(), Misfit> {
    if after.text().split_whitespace().eq(before.text().split_whitespace()) {
        return Err(Misfit::NoChange);
    }
    if after.body_start() != before.body_start() {
        return Err(Misfit::FrontMatter);
    }
    if frozen_text(after) != frozen_text(before) {
        return Err(Misfit::Frozen);
    }
    match before.placeholders().difference(&after.placeholders()).next() {
        Some(lost) => Err(Misfit::DropsPlaceholder((*lost).to_owned())),
        None => Ok(()),
    }
}

/// All the text that lies around some regions.
fn surroundings<'d>(document: &'d Document, regions: &[Region]) -> Vec<&'d str> {
    let text = document.text();
    let starts = [0].into_iter().chain(regions.iter().map(|region| region.span.end));
    starts.zip(regions.iter().map(|region| region.span.start).chain([text.len()])).map(|(a, b)| &text[a..b]).collect()
}

fn frozen_text(document: &Document) -> Vec<&str> {
    let text = document.text();
    document.frozen().into_iter().map(|at| &text[at.start..at.end.min(text.len())]).collect()
}

fn says_already(document: &Document, content: &str) -> bool {
    let wanted = gist(content);
    let whole_line = document.body().lines().any(|line| gist(line) == wanted);
    whole_line || (wanted.split(' ').count() > 5 && gist(&document.body()).contains(&wanted))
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
