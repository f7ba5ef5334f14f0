//! A patch as lines to colour.

use serde::Serialize;

#[derive(Serialize)]
pub struct DiffLine {
    pub class: &'static str,
    text: String,
}

/// Goes by the hunks' headers, since a removed line may start with dashes of its own.
pub fn lines(patch: &str) -> Vec<DiffLine> {
    let lines: Vec<&str> = patch.lines().collect();
    let is_header = |at: usize| matches!(lines[at..], [from, to, hunk, ..] if from.starts_with("--- ") && to.starts_with("+++ ") && hunk.starts_with("@@"));
    let line = |at: usize| {
        let (class, text) = match lines[at].chars().next() {
            _ if is_header(at) => return None,
            _ if at > 0 && is_header(at - 1) => ("file", lines[at].trim_start_matches("+++ b/")),
            Some('@') if at > 1 && is_header(at - 2) => return None,
            Some('@') => ("gap", "…"),
            Some('+') => ("added", lines[at]),
            Some('-') => ("removed", lines[at]),
            _ => ("", lines[at]),
        };
        Some(DiffLine { class, text: text.to_owned() })
    };
    (0..lines.len()).filter_map(line).collect()
}
