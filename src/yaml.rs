//! YAML from other people.

use serde::de::{DeserializeOwned, Error};

/// Far past the parser's own limit of 128, since a bracket in a quoted text counts here too.
const MOST_OPEN_BRACKETS: usize = 2_000;

/// The parser finds out that brackets nest too deep only after a scan whose time grows with the square of their number.
pub fn parse<T: DeserializeOwned>(text: &str) -> serde_yaml::Result<T> {
    let mut open = 0usize;
    for line in text.lines() {
        // No list item can start inside brackets.
        if line.trim_start().starts_with("- ") {
            open = 0;
        }
        for byte in line.bytes() {
            open = (open + usize::from(b"[{".contains(&byte))).saturating_sub(usize::from(b"]}".contains(&byte)));
            if open > MOST_OPEN_BRACKETS {
                return Err(Error::custom(format!("over {MOST_OPEN_BRACKETS} brackets are open at once")));
            }
        }
    }
    serde_yaml::from_str(text)
}
