//! The Agent Skills rules, and the size limits that agents enforce in silence.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;
use serde_yaml::Value;

use super::Document;
use crate::markdown;
use crate::redact::find_key;
use crate::text::line_of;

const KNOWN_KEYS: &str = "name description license compatibility metadata allowed-tools \
    argument-hint disable-model-invocation user-invocable model context agent hooks when_to_use effort paths";
const ADVISED_LINES: usize = 500;
/// Codex stops reading instructions here.
const AGENTS_MD_BYTES: usize = 32 * 1024;

static NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^[\p{Ll}\p{Lo}0-9]+(-[\p{Ll}\p{Lo}0-9]+)*$").expect("valid"));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, Serialize)]
pub struct Violation {
    pub rule: &'static str,
    pub severity: Severity,
    pub line: usize,
    pub message: String,
}

fn error(rule: &'static str, line: usize, message: impl Into<String>) -> Violation {
    Violation { rule, severity: Severity::Error, line, message: message.into() }
}

fn warning(rule: &'static str, line: usize, message: impl Into<String>) -> Violation {
    Violation { severity: Severity::Warning, ..error(rule, line, message) }
}

pub fn is_valid_name(name: &str) -> bool {
    NAME.is_match(name)
}

/// Every fault of a file named `file_name` in a folder named `folder`.
pub fn lint(document: &Document, folder: &str, file_name: &str) -> Vec<Violation> {
    let text = document.main();
    let mut faults = Vec::new();
    if file_name.eq_ignore_ascii_case(super::SKILL_FILE) {
        match document.front_matter() {
            Some(yaml) => lint_front_matter(yaml, folder, &mut faults),
            None => faults.push(error("front-matter", 1, "there is no front matter between --- lines")),
        }
        if text.lines().count() > ADVISED_LINES {
            let message = format!("over {ADVISED_LINES} lines; move detail to references/");
            faults.push(warning("length", ADVISED_LINES + 1, message));
        }
    }
    if file_name == "AGENTS.md" && text.len() > AGENTS_MD_BYTES {
        let line = line_of(text, AGENTS_MD_BYTES);
        faults.push(warning("size", line, "over 32 KiB, where Codex stops reading"));
    }
    if let Some(open) = document.frozen().last().filter(|region| region.end > text.len()) {
        let message = "a frozen region is never closed, so all the rest is frozen";
        faults.push(warning("frozen", line_of(text, open.start), message));
    }
    let is_prose = super::bundle::is_prose(file_name);
    if let Some(open) = markdown::fences(text).into_iter().find(|fence| is_prose && !fence.is_closed) {
        faults.push(warning("fence", line_of(text, open.span.start), "a code fence is never closed"));
    }
    faults.extend(conflict(text));
    if let Some(at) = find_key(text) {
        faults.push(error("secret", line_of(text, at), "this looks like a secret key"));
    }
    faults
}

/// The markers of a merge that was never finished. Inside a code fence they may be an example.
pub fn conflict(text: &str) -> Option<Violation> {
    let mut example = None;
    for (index, (line, is_fenced)) in markdown::lines(text).enumerate() {
        if matches!(line.split(' ').next(), Some("<<<<<<<" | ">>>>>>>")) {
            if !is_fenced {
                return Some(error("conflict", index + 1, "this is a conflict marker"));
            }
            example.get_or_insert(warning("conflict", index + 1, "a code fence holds a conflict marker"));
        }
    }
    example
}

fn lint_front_matter(yaml: &str, folder: &str, faults: &mut Vec<Violation>) {
    let fields = read_fields(yaml, faults);
    for (key, (line, _)) in &fields {
        if !KNOWN_KEYS.split_whitespace().any(|known| known == key) {
            faults.push(warning("unknown-key", *line, format!("some validators reject the key `{key}`")));
        }
    }
    for (key, longest, required) in [("name", 64, true), ("description", 1024, true), ("compatibility", 500, false)] {
        match fields.get(key) {
            Some((line, value)) if !(1..=longest).contains(&value.chars().count()) => {
                faults.push(error(key, *line, format!("`{key}` must have 1 to {longest} characters")));
            }
            None if required => faults.push(error(key, 1, format!("`{key}` is missing"))),
            _ => {}
        }
    }
    if let Some((line, name)) = fields.get("name").filter(|(_, name)| !name.is_empty()) {
        if !is_valid_name(name) {
            faults.push(error("name", *line, "`name` must be lower-case words joined by hyphens"));
        } else if name != folder {
            faults.push(error("name", *line, format!("`name` is {name}, but the folder is {folder}")));
        }
    }
    if let Some((line, _)) = fields.get("description").filter(|(_, text)| text.contains(['<', '>'])) {
        faults.push(warning("description", *line, "some validators reject < and > in `description`"));
    }
}

/// Reads each top-level key alone, as agents do, so that one loose value does not hide the rest.
fn read_fields(yaml: &str, faults: &mut Vec<Violation>) -> BTreeMap<String, (usize, String)> {
    let mut entries: Vec<(usize, String)> = Vec::new();
    for (index, line) in yaml.lines().enumerate() {
        let continues = line.is_empty() || line.starts_with([' ', '\t', '-', '#']);
        match entries.last_mut() {
            Some((_, entry)) if continues => *entry += &format!("\n{line}"),
            None if continues => {}
            _ => entries.push((index + 2, line.to_owned())),
        }
    }
    let mut fields = BTreeMap::new();
    for (line, entry) in entries {
        let (key, raw) = entry.split_once(':').unwrap_or((&entry, ""));
        let key = key.trim().trim_matches(['"', '\'']);
        let value = match crate::yaml::parse::<Value>(&entry).as_ref().map(|map| &map[key]) {
            Ok(Value::String(text)) => text.clone(),
            Ok(_) => raw.to_owned(),
            Err(_) => {
                faults.push(warning("yaml", line, format!("`{key}` is not strict YAML; quote its value")));
                raw.to_owned()
            }
        };
        fields.insert(key.to_owned(), (line, value.trim().to_owned()));
    }
    fields
}
