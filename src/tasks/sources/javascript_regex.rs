//! The patterns of tools that are written in JavaScript.

use std::sync::LazyLock;

use regex::{Captures, Regex};

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.").expect("a valid pattern"));

/// There `\d` and `\w` stand for ASCII alone, and `\<` is a bracket, which here would be the start of a word.
pub fn translated(pattern: &str) -> String {
    // The exact form of `\b` needs backtracking, and with a wildcard that runs out on a long line.
    let is_cheap = !pattern.contains(".*") && !pattern.contains(".+");
    let ours = |escape: &Captures| match &escape[0] {
        r"\d" => "[0-9]".into(),
        r"\D" => "[^0-9]".into(),
        r"\w" => "[0-9A-Za-z_]".into(),
        r"\W" => "[^0-9A-Za-z_]".into(),
        r"\b" if is_cheap => "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))".into(),
        r"\<" => r"\x3C".into(),
        r"\>" => r"\x3E".into(),
        other => other.to_owned(),
    };
    ESCAPE.replace_all(pattern, ours).into_owned()
}

#[test]
fn escapes_mean_what_they_do_in_javascript() {
    let matches = |pattern, text| fancy_regex::Regex::new(&translated(pattern)).unwrap().is_match(text).unwrap();
    assert!(matches(r"\<\/b\>", "</b>") && !matches(r"\<b\>", "a b c") && !matches(r"\d", "٣"));
    let long = "all is well ".repeat(200);
    assert!(matches(r"\bok\b", "はいokです") && !matches(r".*\bsorry\b", &long));
}
