//! The ways in which a reply's text is read for a check.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::{phrase, words};

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:(?:^|[^\w])([-−])[$€£]?)?((?:[0-9]{1,3}(?:,[0-9]{3})+\b|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+)")
        .expect("valid")
});
/// A Markdown link, a number in brackets, or a page's slug.
static CITATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\[[^\]\n]+\]\([^)\s]+\)|\[[0-9]+\]|\b[a-z][a-z-]{2,}/[a-z0-9][a-z0-9-]+\b").expect("valid")
});

/// A Markdown heading that holds the title, or a line that the title opens in bold or with a colon.
pub fn is_heading(line: &str, title: &str) -> bool {
    let (line, title) = (line.trim(), phrase(title));
    if line.starts_with('#') {
        return phrase(line).contains(&title);
    }
    let bold = line.strip_prefix("**").and_then(|rest| rest.split_once("**"));
    let label = bold.or(line.split_once(':')).map_or(line, |(label, _)| label);
    phrase(label.trim_start_matches(|c: char| c.is_ascii_digit())) == title || phrase(label) == title
}

pub fn last_number(output: &str) -> Option<f64> {
    let found = NUMBER.captures_iter(output).last()?;
    let size: f64 = found[2].replace(',', "").parse().ok()?;
    Some(if found.get(1).is_some() { -size } else { size })
}

pub fn unfenced(output: &str) -> &str {
    let fenced = output.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.and_then(|inside| inside.split_once('\n')).map_or(output, |(_, code)| code)
}

pub fn citations(output: &str) -> usize {
    CITATION.find_iter(output).count()
}

/// As question-answering sets compare answers: what is in `<answer>` tags, without case, punctuation or articles.
pub fn bare_answer(text: &str) -> Vec<String> {
    let tagged = text.rsplit_once("<answer>").and_then(|(_, rest)| rest.split_once("</answer>"));
    words(tagged.map_or(text, |(answer, _)| answer))
        .filter(|word| !matches!(word.as_str(), "a" | "an" | "the"))
        .collect()
}

/// The share of a reference's longer words that a reply has.
pub fn recall(reference: &str, output: &str) -> f64 {
    let wanted: Vec<String> = words(reference).filter(|word| word.chars().count() > 2).collect();
    let found = phrase(output);
    wanted.iter().filter(|word| found.contains(&format!(" {word} "))).count() as f64 / wanted.len().max(1) as f64
}
