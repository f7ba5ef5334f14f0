//! The files that a skill points to and does not have.

use pulldown_cmark::{Event, Parser, Tag};

use super::{Severity, Skill, Violation};
use crate::text::line_of;

impl Skill {
    /// Relative links, and paths in code spans that start with one of a skill's usual folders.
    pub fn broken_references(&self) -> Vec<Violation> {
        let text = self.document.main();
        let broken = |(event, span): (Event, std::ops::Range<usize>)| {
            let path = match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => dest_url,
                Event::Code(code)
                    if self.is_folder()
                        && ["references/", "scripts/", "assets/"].iter().any(|it| code.starts_with(it)) =>
                {
                    code
                }
                _ => return None,
            };
            let path = path.split(['#', '?', ' ']).next()?.replace("%20", " ");
            let is_literal =
                !path.is_empty() && !path.starts_with(['/', '~']) && !path.contains([':', '*', '<', '{', '$', '@']);
            (is_literal && !self.folder().join(&path).exists()).then(|| Violation {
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
