//! Where tasks come from, besides rows of our own: other tools' files, and folders. Each check keeps the meaning that it has there.
//!
//! A row lists under `unsupported` what we cannot run. Its task is then left out, and never passed.

mod articles;
mod docvqa;
mod gbrain;
mod harbor;
mod javascript_regex;
mod plugin_eval;
mod promptfoo;
mod skill_creator;
mod sleep;
mod trainer;

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::cell::scalar;
use super::rows::Row;
use crate::error::Result;
use crate::text::line_of;

/// The first that knows an input reads it. Any folder is one of articles.
const SOURCES: [&dyn TaskSource; 9] = [
    &skill_creator::SkillCreator,
    &sleep::Sleep,
    &promptfoo::Promptfoo,
    &gbrain::Gbrain,
    &docvqa::DocVqa,
    &trainer::Trainer,
    &plugin_eval::PluginEval,
    &harbor::Harbor,
    &articles::Articles,
];
/// How far below a suite's folder its cases may lie.
const DEEPEST_CASE: usize = 6;

/// One format. Each method returns None for an input that is not in it.
trait TaskSource: Sync {
    /// The rows of one record of a file, each with a text by which its line can be found.
    fn record(&self, _record: &Value, _file: &File) -> Option<Vec<(Value, Value)>> {
        None
    }

    fn folder(&self, _folder: &Path) -> Result<Option<Vec<Row>>> {
        Ok(None)
    }
}

struct File<'a> {
    text: &'a str,
    folder: &'a Path,
}

/// `text` is the file's, in which the lines of a nested list's items are looked for.
pub fn expand(row: Row, text: &str, folder: &Path) -> Vec<Row> {
    let Ok((line, record @ Value::Object(_))) = &row else { return vec![row] };
    if let Some(eval) = skill_creator::bare(record) {
        return vec![Ok((*line, eval))];
    }
    let own = || Some(record["tasks"].as_array()?.iter().map(|it| (it.clone(), it["prompt"].clone())).collect());
    let foreign = || SOURCES.iter().find_map(|source| source.record(record, &File { text, folder }));
    let Some(rows): Option<Vec<(Value, Value)>> =
        record.get("prompt").is_none().then(|| foreign().or_else(own)).flatten()
    else {
        return vec![row];
    };
    let mut from = 0;
    let mut reached = 1;
    let placed = |(row, written): (Value, Value)| {
        let first_words = scalar(&written).and_then(|it| Some(it.lines().next()?.chars().take(30).collect::<String>()));
        let skipped = first_words.and_then(|words| text[from..].find(&words)).unwrap_or(0);
        reached += line_of(&text[from..], skipped) - 1;
        from += skipped;
        Ok((reached.max(*line), row))
    };
    rows.into_iter().map(placed).collect()
}

pub fn read_folder(folder: &Path) -> Result<Vec<Row>> {
    SOURCES.iter().find_map(|source| source.folder(folder).transpose()).unwrap_or(Ok(Vec::new()))
}

/// Whether a path is a folder of tasks that each have a folder.
pub fn has_cases(path: &Path) -> bool {
    plugin_eval::is_suite(path) || cases(path, &harbor::MARKS).next().is_some()
}

/// The folders at or below one that have any of some files.
fn cases(folder: &Path, marks: &[&str]) -> impl Iterator<Item = PathBuf> {
    let mut entries = walkdir::WalkDir::new(folder).max_depth(DEEPEST_CASE).sort_by_file_name().into_iter();
    std::iter::from_fn(move || {
        loop {
            let Ok(entry) = entries.next()? else { continue };
            let is_case = marks.iter().any(|mark| entry.path().join(mark).is_file());
            let is_hidden = entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.');
            if entry.file_type().is_dir() && (is_case || is_hidden) {
                entries.skip_current_dir();
                if !is_hidden {
                    return Some(entry.into_path());
                }
            }
        }
    })
}

/// A row for each case of a folder, from the case's path and its name there. None if there is no case.
fn case_rows(folder: &Path, marks: &[&str], read: fn(&Path, &str) -> Result<Value>) -> Result<Option<Vec<Row>>> {
    let row = |(at, case): (usize, PathBuf)| {
        let name = case.strip_prefix(folder).unwrap_or(&case).to_string_lossy().replace('\\', "/");
        Ok(Ok((at + 1, read(&case, if name.is_empty() { "." } else { &name })?)))
    };
    let rows: Vec<Row> = cases(folder, marks).enumerate().map(row).collect::<Result<_>>()?;
    Ok((!rows.is_empty()).then_some(rows))
}

fn joined(parts: [&Value; 2]) -> String {
    parts.into_iter().filter_map(scalar).filter(|it| !it.trim().is_empty()).collect::<Vec<String>>().join("\n\n")
}

/// Fails with the first field of a record that is not among some known ones, since it might bear on the verdict.
fn ensure_known(record: &Value, known: &str) -> std::result::Result<(), String> {
    let mut fields = record.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    fields
        .find(|(name, _)| !known.split_whitespace().any(|it| it == *name))
        .map_or(Ok(()), |(name, _)| Err(name.clone()))
}

fn regex(pattern: String, why: String) -> Value {
    json!({"op": "regex", "arg": pattern, "why": why})
}

fn with(mut check: Value, key: &str, value: impl Into<Value>) -> Value {
    check[key] = value.into();
    check
}

/// Sets a row's checks, and names those that have no counterpart.
fn with_checks(row: Value, checks: impl Iterator<Item = std::result::Result<Value, String>>) -> Value {
    let (known, unknown): (Vec<_>, Vec<_>) = checks.partition(|check| check.is_ok());
    let mut row: Map<String, Value> = row.as_object().cloned().unwrap_or_default();
    row.insert("checks".into(), known.into_iter().flatten().collect());
    row.insert("unsupported".into(), unknown.into_iter().filter_map(|check| check.err()).collect());
    row.into()
}
