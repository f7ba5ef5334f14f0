//! Adding rows to a task file, which must never break or hide the suite in use.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::app::{Subject, placeholders};
use crate::error::{AtPath, Error, Result};
use crate::store::UserFile;
use crate::tasks::{LARGEST_FILE, OWN_TASK_FILE, TaskFile, suite_digest, task_of};
use crate::text::{inert, json, newline, quoted, read_text};

/// The file to which a skill's new tasks go. `source` is the one that they come from, if any.
pub fn destination(subject: &Subject, named: Option<PathBuf>, source: Option<&Path>) -> Result<PathBuf> {
    let own = subject.skill.folder().join(OWN_TASK_FILE);
    let found = subject.skill.task_file();
    let set = subject.usual_config()?.measuring.tasks;
    let is_jsonl = |file: &PathBuf| file.extension().is_some_and(|extension| extension == "jsonl");
    let in_use = set.unwrap_or(found.clone());
    let is_taken_along = source.is_some_and(|source| dunce::canonicalize(&in_use).is_ok_and(|it| it == source));
    let usual = if is_taken_along && in_use.file_stem() != own.file_stem() { own.clone() } else { in_use };
    let file = named.map_or(Ok(usual), std::path::absolute).reading(&own)?;
    if is_jsonl(&file) && (file != own || found == own || is_taken_along) {
        return Ok(file);
    }
    let (message, place) = match is_jsonl(&file) {
        true => ("a new tasks.jsonl would hide the tasks that are in use", &found),
        false => ("tasks can only be added to a JSONL file", &file),
    };
    let import = format!("git skillopt tasks import {} --output {}", subject.argument, quoted(&own.to_string_lossy()));
    Err(Error::usage(message)
        .at(place.display())
        .hint(format!("name another with --output, or copy these first with `{import}`")))
}

/// Adds the rows that the file lacks, and returns how many those were. They take the place of untouched placeholders.
pub fn append(subject: &Subject, file: &Path, rows: Vec<Value>, command: &str) -> Result<usize> {
    let read = UserFile::read(file)?;
    let (text, known) = match read.bytes.as_ref().filter(|_| !placeholders::are_untouched(file)) {
        Some(_) => {
            (read_text(file, LARGEST_FILE)?, TaskFile::rows(file)?.into_iter().flatten().map(|it| it.1).collect())
        }
        None => (String::new(), Vec::new()),
    };
    let mut keys: HashSet<String> = known.iter().filter_map(task_of).map(|task| suite_digest(&[task])).collect();
    let mut ids: HashSet<String> = known.iter().filter_map(task_of).map(|task| task.id).collect();
    let mut lines = Vec::new();
    for mut row in rows {
        let Some(task) = task_of(&row).filter(|task| keys.insert(suite_digest(std::slice::from_ref(task)))) else {
            continue;
        };
        let is_free = ids.insert(task.id);
        let is_empty = |value: &Value| matches!(json(value).as_str(), "null" | "[]" | "\"\"");
        row.as_object_mut()
            .into_iter()
            .for_each(|fields| fields.retain(|key, value| !is_empty(value) && (key != "id" || is_free)));
        lines.push(inert(&json(&row)));
    }
    if !lines.is_empty() {
        let text = joined(&text, &lines);
        ensure_sound(file, &text, known.len() + lines.len())?;
        read.write(&text, &subject.store, command)?;
    }
    Ok(lines.len())
}

/// A JSONL file may hold one JSON array.
fn joined(text: &str, lines: &[String]) -> String {
    let ending = newline(text);
    match text.trim_end().strip_suffix(']').filter(|_| text.trim_start().starts_with('[')).map(str::trim_end) {
        Some(open) => format!(
            "{open}{}{ending}{}{ending}]{ending}",
            if open.trim_start() == "[" { "" } else { "," },
            lines.join(&format!(",{ending}"))
        ),
        None => format!(
            "{text}{}{}{ending}",
            if text.is_empty() || text.ends_with('\n') { "" } else { ending },
            lines.join(ending)
        ),
    }
}

/// Fails unless a file's new text has all its rows, and no new error.
fn ensure_sound(file: &Path, text: &str, rows: usize) -> Result<()> {
    let known = if file.is_file() { TaskFile::read(file)? } else { TaskFile::default() };
    let read = TaskFile::of_text(text, file);
    let old_errors = known.errors().filter(|_| !known.tasks.is_empty()).count();
    let fault = match read.errors().last() {
        Some(error) if read.errors().count() > old_errors => error.message.clone(),
        _ if read.tasks.len() + old_errors < rows => "some of its tasks would no longer be read".into(),
        _ => return Ok(()),
    };
    Err(Error::usage(format!("adding the tasks would break the file, so nothing was written: {fault}"))
        .at(file.display())
        .hint("name another with --output, such as one beside the files that the tasks name"))
}
