//! A skill's text, and where its parts lie. The text is never normalised, so edits keep every byte.

use std::collections::BTreeSet;
use std::ops::Range;
use std::rc::Rc;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use super::region::Region;
use super::{Shape, bundle};
use crate::text::{digest, phrase};

/// A chat model cannot open a file, so it is sent this much of the skill's other files.
const MOST_ATTACHED: usize = 64 * 1024;

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\A\x{feff}?---[ \t]*\r?\n((?:.*?\n)??)---[ \t]*(?:\r?\n|\z)").expect("valid"));
static FROZEN_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let name = "(?:(?:skillopt[: _-])?frozen|slow_update)";
    Regex::new(&format!(r"(?i)<!--\s*(/)?{name}(?:[: _-](?:begin|start|(end)))?\s*-->")).expect("valid")
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$ARGUMENTS(?:\[[0-9]+\])?|\$[0-9]\b|\$\{\w+\}|\{\{[^{}\n]+\}\}|\{[a-zA-Z_]\w*\}").expect("valid")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    /// A bundle, if the skill has several files.
    text: String,
    digest: String,
    body_start: usize,
    shape: Rc<Shape>,
}

impl Document {
    pub fn new(text: String) -> Self {
        Self::shaped(text, &Rc::default())
    }

    pub fn shaped(text: String, shape: &Rc<Shape>) -> Self {
        let mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let body_start = FRONT_MATTER.find(bundle::main(&text)).map_or(mark, |found| found.end());
        Self { digest: digest(&text), text, body_start, shape: shape.clone() }
    }

    /// The same skill with another text.
    pub fn with_text(&self, text: String) -> Self {
        Self::shaped(text, &self.shape)
    }

    /// No skill at all. Source code keeps all but the contents of its blocks, so that it still runs.
    pub fn blank(&self) -> Self {
        let emptied =
            |text: String, region: &Region| format!("{}{}", &text[..region.span.start], &text[region.span.end..]);
        match *self.shape {
            Shape::Blocks { .. } => self.with_text(self.regions().iter().rev().fold(self.text.clone(), emptied)),
            _ => self.with_text(String::new()),
        }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub(super) fn regions(&self) -> Vec<Region> {
        self.shape.regions(&self.text, self.body_start)
    }

    /// The name and text of each part that an edit may change. The main file has no name, and no front matter here.
    pub fn parts(&self) -> Vec<(String, String)> {
        let shown = |region: &Region| match *self.shape {
            Shape::Whole if region.name.is_empty() => self.body(),
            _ => region.read(&self.text).replace("\r\n", "\n"),
        };
        self.regions().iter().map(|region| (region.name.clone(), shown(region))).collect()
    }

    /// The bytes of the blocks that are trained, or else of the main file.
    pub fn size(&self) -> usize {
        if self.shape.is_whole() { self.main().len() } else { self.regions().iter().map(|it| it.span.len()).sum() }
    }

    /// The prose files that are under `references/` or named in the body, as far as there is room.
    pub fn attachments(&self) -> Vec<(&str, &str)> {
        let body = self.body();
        let mut room = MOST_ATTACHED;
        let mut files: Vec<(&str, &str)> = bundle::files(&self.text).into_iter().collect();
        files.retain(|(path, _)| bundle::is_prose(path) && (path.starts_with("references/") || body.contains(path)));
        files.retain(|(_, text)| room.checked_sub(text.len()).map(|left| room = left).is_some());
        files
    }

    /// The skill as a critic or a writer of tasks reads it: what it is for, and then its text.
    pub fn with_purpose(&self) -> String {
        let purpose = Some(self.description()).filter(|it| !it.is_empty()).map(|it| format!("Purpose: {it}\n\n"));
        purpose.unwrap_or_default() + &crate::text::tagged("instructions", "", &self.reading(&[]))
    }

    /// What a chat model is told, for a task that exercises some sections. Blocks that it does not use are left out.
    pub fn reading(&self, sections: &[String]) -> String {
        if !matches!(*self.shape, Shape::Blocks { .. }) {
            let attached = |(path, text): (&str, &str)| crate::text::tagged("file", path, &text.replace("\r\n", "\n"));
            return self
                .attachments()
                .into_iter()
                .fold(self.body(), |all, file| format!("{all}\n{}\n", attached(file)));
        }
        let mut blocks = self.regions();
        let is_used = |block: &Region| sections.iter().any(|section| phrase(section) == phrase(&block.name));
        if blocks.iter().any(is_used) {
            blocks.retain(is_used);
        }
        blocks.iter().map(|block| block.meaning(&self.text)).collect::<Vec<String>>().join("\n\n").trim().to_owned()
    }

    /// A key of the front matter, as it is written on its line.
    pub fn field(&self, key: &str) -> Option<&str> {
        let value = self.front_matter()?.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
        Some(value.trim().trim_matches(['"', '\'']))
    }

    pub fn description(&self) -> String {
        Shape::Description.regions(&self.text, self.body_start).iter().map(|it| it.read(&self.text)).collect()
    }

    pub fn main(&self) -> &str {
        bundle::main(&self.text)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn body_start(&self) -> usize {
        self.body_start
    }

    /// The YAML between the opening fences, if there are any.
    pub fn front_matter(&self) -> Option<&str> {
        Some(FRONT_MATTER.captures(self.main())?.get(1)?.as_str())
    }

    /// The main file below its front matter: the same for every platform's line endings.
    pub fn body(&self) -> String {
        self.main()[self.body_start..].replace("\r\n", "\n")
    }

    /// Frozen regions with their markers. One that is never closed has no end.
    pub fn frozen(&self) -> Vec<Range<usize>> {
        let mut regions = Vec::new();
        let mut open = None;
        for mark in FROZEN_MARK.captures_iter(&self.text) {
            let span = mark.get_match().range();
            let closes = mark.get(1).or(mark.get(2)).is_some();
            if !closes {
                open.get_or_insert(span.start);
            } else if let Some(start) = open.take() {
                regions.push(start..span.end);
            }
        }
        regions.extend(open.map(|start| start..usize::MAX));
        regions
    }

    pub fn placeholders(&self) -> BTreeSet<&str> {
        PLACEHOLDER.find_iter(&self.text[self.body_start..]).map(|found| found.as_str()).collect()
    }

    /// The titles of the sections that hold an offset, outermost first.
    pub fn sections_at(&self, offset: usize) -> Vec<String> {
        let mut open: Vec<(pulldown_cmark::HeadingLevel, String)> = Vec::new();
        let mut in_title = false;
        for (event, span) in Parser::new(&self.text[self.body_start..]).into_offset_iter() {
            match event {
                Event::Start(Tag::Heading { .. }) if self.body_start + span.start > offset => break,
                Event::Start(Tag::Heading { level, .. }) => {
                    open.retain(|(outer, _)| *outer < level);
                    open.push((level, String::new()));
                    in_title = true;
                }
                Event::End(TagEnd::Heading(_)) => in_title = false,
                Event::Text(text) | Event::Code(text) if in_title => {
                    open.last_mut().expect("a heading is open").1.push_str(&text);
                }
                _ => {}
            }
        }
        open.into_iter().map(|(_, title)| title).collect()
    }
}
