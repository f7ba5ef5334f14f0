//! The comment by which a file's owner says that a line is right as it is.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

use crate::markdown;
use crate::text::line_of;

static COMMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?i)(?:<!--|#|//)\s*skillopt:\s*ignore\b(?:.*-->)?").expect("a valid pattern"));

/// The numbers of the lines that have the comment. Alone on a line, it stands for the next line or the next code block.
pub fn silenced_lines(text: &str) -> BTreeSet<usize> {
    let lines: Vec<&str> = text.lines().collect();
    let mut silenced = BTreeSet::new();
    for (at, line) in lines.iter().enumerate().filter(|(_, line)| COMMENT.is_match(line)) {
        silenced.insert(at + 1);
        let is_alone = COMMENT.replace(line, "").trim().is_empty();
        let Some(next) = (at + 1..lines.len()).find(|next| is_alone && !lines[*next].trim().is_empty()) else {
            continue;
        };
        let fence = markdown::fences(text).into_iter().find(|fence| line_of(text, fence.span.start) == next + 1);
        silenced.extend(next + 1..=fence.map_or(next + 1, |fence| line_of(text, fence.span.end - 1)));
    }
    silenced
}

#[test]
fn a_comment_covers_its_line_or_else_what_follows_it() {
    let text = "a <!-- skillopt:ignore -->\nb\n<!-- skillopt:ignore it is made by CI -->\n\n```\nc\n```\nd\n";
    assert_eq!(Vec::from_iter(silenced_lines(text)), [1, 3, 5, 6, 7]);
}
