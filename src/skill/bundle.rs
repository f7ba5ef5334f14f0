//! A skill's text files as one text, so that an edit, a merge or a rejection is one thing however many files there are.
//!
//! The main file comes first. Each other follows a line break, a record separator and its path.
//! A skill of one file is just its text.

use std::collections::BTreeMap;
use std::ops::Range;

use super::SKILL_FILE;
use crate::redact::find_key;

const SEPARATOR: char = '\u{1e}';
/// A larger file is data: an agent gets it, and nothing edits it.
pub const LARGEST_PART: usize = 256 * 1024;
const LARGEST_REST: usize = 1024 * 1024;
const PROSE: [&str; 7] = ["md", "markdown", "mdx", "mdc", "txt", "rst", "adoc"];
const OTHER_TEXT: [&str; 8] = ["json", "yaml", "yml", "toml", "xml", "html", "tmpl", "j2"];
const SCRIPTS: [&str; 12] = ["py", "sh", "bash", "js", "mjs", "cjs", "ts", "rb", "pl", "ps1", "sql", "lua"];
/// What other tools and `export` leave beside a skill, which may hold answers.
const LITTER: [&str; 6] = ["tasks.", "skillopt-benchmark.", "evolve-", "best_skill.", "promptfooconfig.", "evals."];

const LICENCES: [&str; 5] = ["LICENSE", "LICENCE", "NOTICE", "COPYING", "THIRD_PARTY_NOTICES"];

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, own)| extensions.contains(&own.to_lowercase().as_str()))
}

pub fn is_prose(path: &str) -> bool {
    has_extension(path, &PROSE)
}

pub fn is_script(path: &str) -> bool {
    path.starts_with("scripts/") || has_extension(path, &SCRIPTS)
}

/// Whether a file beside `SKILL.md` is part of the skill. Tests and hidden files are not.
pub fn belongs(path: &str) -> bool {
    let is_hidden = path.split('/').any(|part| part.starts_with('.'));
    let is_litter = !path.contains('/') && LITTER.iter().any(|start| path.starts_with(start));
    !is_hidden && !is_litter && !path.starts_with("evals/") && path != SKILL_FILE && !path.contains(char::is_control)
}

/// Whether a file's name says that it is text which could be trained.
pub fn may_join(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default().to_uppercase();
    let is_licence = LICENCES.contains(&name.split(['.', '-']).next().unwrap_or_default())
        && (!path.contains('/') || name.ends_with(".TXT"));
    !is_licence && belongs(path) && (is_prose(path) || is_script(path) || has_extension(path, &OTHER_TEXT))
}

/// Whether training may make this file: Markdown directly under `references/`, with a name that any system takes.
pub fn may_create(path: &str) -> bool {
    let name = path.strip_prefix("references/").and_then(|name| name.strip_suffix(".md")).unwrap_or_default();
    (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// The path that a line of a bundle opens, if it opens one.
pub fn opened_by(line: &str) -> Option<&str> {
    line.strip_prefix(SEPARATOR)
}

pub fn with_file(text: &str, path: &str, content: &str) -> String {
    let mut files = files(text);
    files.insert(path, content);
    from_files(files)
}

pub fn is_text(text: &str) -> bool {
    // A search for one character is far quicker than one for either of two.
    !text.contains('\0') && !text.contains(SEPARATOR)
}

/// Leaves out what is no text, holds a key, or is past the limits.
pub fn join<P: AsRef<str> + Ord, T: AsRef<str>>(main: &str, others: &BTreeMap<P, T>) -> String {
    let mut room = LARGEST_REST;
    let fits = |(_, text): &(&str, &str)| {
        let is_sound = text.len() <= LARGEST_PART.min(room) && is_text(text) && find_key(text).is_none();
        room -= if is_sound { text.len() } else { 0 };
        is_sound
    };
    let others = others.iter().map(|(path, text)| (path.as_ref(), text.as_ref())).filter(fits);
    from_files([("", main)].into_iter().chain(others))
}

/// Whether `join` would keep every file.
pub fn is_whole(text: &str) -> bool {
    let mut others = files(text);
    others.remove("").is_some_and(|main| join(main, &others) == text)
}

fn from_files<'a>(files: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    let header = |path: &str| if path.is_empty() { String::new() } else { format!("\n{SEPARATOR}{path}\n") };
    files.into_iter().map(|(path, text)| header(path) + text.as_ref()).collect()
}

/// Each file's path and place. The main file comes first, and has no path.
pub fn parts(text: &str) -> Vec<(&str, Range<usize>)> {
    let mut parts = Vec::new();
    let mut path = "";
    let mut start = 0;
    while let Some(mark) = text[start..].find(SEPARATOR).map(|at| start + at) {
        parts.push((path, start..mark - usize::from(text[start..mark].ends_with('\n'))));
        let header = text[mark + 1..].split_inclusive('\n').next().unwrap_or_default();
        path = header.trim_end_matches(['\r', '\n']);
        start = mark + 1 + header.len();
    }
    parts.push((path, start..text.len()));
    parts
}

pub fn main(text: &str) -> &str {
    &text[parts(text).swap_remove(0).1]
}

pub fn files(text: &str) -> BTreeMap<&str, &str> {
    parts(text).into_iter().rev().map(|(path, span)| (path, &text[span])).collect()
}

/// The same files, each with another text.
pub fn map<T: AsRef<str>>(text: &str, mut change: impl FnMut(&str, &str) -> T) -> String {
    from_files(files(text).into_iter().map(|(path, own)| (path, change(path, own))))
}

/// The files of `text`, each with what `other` has for it.
pub fn updated(text: &str, other: &str) -> String {
    let other = files(other);
    map(text, |path, own| other.get(path).copied().unwrap_or(own).to_owned())
}

/// Without a file, or all that is below a folder.
pub fn without(text: &str, place: &str) -> String {
    from_files(files(text).into_iter().filter(|(path, _)| path.is_empty() || !is_within(path, place)))
}

pub fn is_within(path: &str, place: &str) -> bool {
    path.strip_prefix(place).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// The path and new text of each file that differs from `old`.
pub fn changed<'t>(old: &str, new: &'t str) -> Vec<(&'t str, &'t str)> {
    let old = files(old);
    files(new).into_iter().filter(|(path, text)| old.get(path) != Some(text)).collect()
}

/// Where a file lies, if the main one is at `main`.
pub fn place(main: &str, path: &str) -> String {
    if path.is_empty() { main.to_owned() } else { format!("{}{path}", &main[..main.rfind('/').map_or(0, |at| at + 1)]) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_byte_of_every_file_comes_back(own in "[aé\r\n]{0,6}", others in prop::collection::btree_map("[a-c]\\.md", "[aé\r\n]{0,6}", 0..4)) {
            let text = join(&own, &others);
            let mut files = files(&text);
            prop_assert_eq!(files.remove(""), Some(own.as_str()));
            prop_assert_eq!(files, others.iter().map(|(path, text)| (path.as_str(), text.as_str())).collect());
            prop_assert!(is_whole(&text));
        }
    }

    #[test]
    fn tests_hidden_files_data_and_keys_stay_out() {
        assert!(["references/a.md", "forms.txt", "scripts/run", "assets/shape.json"].into_iter().all(may_join));
        assert!(
            !["LICENSE.txt", "evals/a.md", ".env", "a/.b/c.md", "tasks.yaml", "rows.csv", "logo.png"]
                .into_iter()
                .any(may_join)
        );
        let unfit = [format!("sk-{}", "Ab3".repeat(10)), "\0".into(), "x".repeat(LARGEST_PART + 1)];
        assert!(unfit.into_iter().all(|text| join("main", &BTreeMap::from([("a.md", text)])) == "main"));
    }
}
