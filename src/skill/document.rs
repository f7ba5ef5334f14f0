//! A skill's text, and where its parts lie. The text is never normalised, so edits keep every byte.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};
use regex::Regex;

use crate::text::digest;

static FRONT_MATTER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?s)\A\x{feff}?---[ \t]*\r?\n((?:.*?\n)??)---[ \t]*(?:\r?\n|\z)").expect("valid"));
static FROZEN_MARK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)<!--\s*(/)?(?:skillopt[: _-])?frozen(?:[: _-](?:begin|start|(end)))?\s*-->").expect("valid")
});
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$ARGUMENTS(?:\[[0-9]+\])?|\$[0-9]\b|\$\{\w+\}|\{\{[^{}\n]+\}\}|\{[a-zA-Z_]\w*\}").expect("valid")
});

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Document {
    text: String,
    digest: String,
    body_start: usize,
}

impl Document {
    pub fn new(text: String) -> Self {
        let mark = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        let body_start = FRONT_MATTER.find(&text).map_or(mark, |found| found.end());
        Self { digest: digest(&text), text, body_start }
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
        Some(FRONT_MATTER.captures(&self.text)?.get(1)?.as_str())
    }

    /// What a model reads: the same for every platform's line endings.
    pub fn body(&self) -> String {
        self.text[self.body_start..].replace("\r\n", "\n")
    }

    /// The line ending that most lines have.
    pub fn newline(&self) -> &'static str {
        let crlf = self.text.matches("\r\n").count();
        if crlf * 2 > self.text.matches('\n').count() { "\r\n" } else { "\n" }
    }

    /// Frozen regions with their markers. One that is never closed has no end.
    pub fn frozen(&self) -> Vec<Range<usize>> {
        let mut regions = Vec::new();
        let mut open = None;
        for mark in FROZEN_MARK.captures_iter(&self.text) {
            let (span, closes) = (mark.get_match().range(), mark.get(1).or(mark.get(2)).is_some());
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
