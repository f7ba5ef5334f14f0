//! The files that a skill points to and does not have.

use std::path::Path;
use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use super::{Severity, Skill, Violation};
use crate::text::line_of;

/// A date's or a number's pattern, a name in brackets, a format's blank, or an ellipsis.
static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i:yyyy|yy-?mm|mm-?dd|hh-?mm|xxx|nnn)|\[[^\]]+\]|%[sdY]|\.\.\.|…").expect("a valid pattern")
});

impl Skill {
    /// Relative links, and paths in code spans that start with one of a skill's usual folders. A file that `is_built` need not be there.
    pub fn broken_references(&self, is_built: impl Fn(&Path) -> bool) -> Vec<Violation> {
        let text = self.document.main();
        let broken = |(event, span): (Event, std::ops::Range<usize>)| {
            let path = match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => dest_url,
                Event::Code(code)
                    if self.is_folder()
                        && ["references/", "scripts/", "assets/"].iter().any(|it| code.starts_with(it)) =>
                {
                    code.split(' ').next()?.to_owned().into()
                }
                _ => return None,
            };
            let path = path.split(['#', '?']).next()?.replace("%20", " ");
            let is_literal =
                !path.is_empty() && !path.starts_with(['/', '~']) && !path.contains([':', '*', '<', '{', '$', '@']);
            let file = self.folder().join(&path);
            (is_literal && !PLACEHOLDER.is_match(&path) && !file.exists() && !is_built(&file)).then(|| Violation {
                rule: "reference",
                severity: Severity::Warning,
                line: line_of(text, span.start),
                message: format!("it points to {path}, which is not there"),
            })
        };
        let is_prose = super::bundle::is_prose(&self.file_name());
        Parser::new(if is_prose { text } else { "" }).into_offset_iter().filter_map(broken).collect()
    }
}
