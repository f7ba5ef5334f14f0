//! From a loose row to a task. A spreadsheet holds only text, so every field reads from text too.

use serde_json::Value;

use super::cell::{field_name, scalar};
use super::files::contained;
use super::{Check, Rubric, Split, Task};
use crate::redact::redact;
use crate::text::nearest;
use crate::workspace::Content;
use crate::workspace::hidden::HiddenTests;

const MOST_TURNS: usize = 50;

pub const FIELDS: [&str; 12] = [
    "id",
    "prompt",
    "expect",
    "checks",
    "rubric",
    "split",
    "must_pass",
    "tags",
    "sections",
    "files",
    "turns",
    "reference",
];

/// What `harvest`, `tasks draft` and `tasks mine` record of where a task came from.
const NOTES: &str = "corrections follow_ups answer outcome group times source project at labelled_by unspoken";

/// A row as read: `errors` each complete the sentence "task X has ...".
#[derive(Default)]
pub struct Reading {
    pub task: Task,
    pub errors: Vec<String>,
    pub unknown_fields: Vec<String>,
    /// The `files` that are still to be found on disk.
    pub paths: Vec<String>,
    /// The same for its images, each with whether it may lie outside the tasks' folder.
    pub images: Vec<(String, bool)>,
    /// The checks of another tool that we cannot run.
    pub unsupported: Vec<String>,
    /// How it runs otherwise than in that tool. It completes the sentence "task X ...".
    pub warning: Option<String>,
}

pub fn read(row: serde_json::Map<String, Value>) -> Reading {
    let mut reading = Reading::default();
    for (written, value) in row {
        if !value.is_null()
            && let Err(error) = reading.set(&field_name(&written), value)
        {
            reading.errors.push(error);
        }
    }
    if reading.task.commit.is_none() {
        reading.task.position = None;
        let lacks_commit = matches!(reading.task.hidden_tests, Some(HiddenTests::Commit(_)));
        reading.errors.extend(lacks_commit.then(|| "`hidden_tests` and no `commit`".into()));
    }
    // In a task that was not mined, a `source` is only a note.
    reading.task.source.take_if(|_| reading.task.position.is_none());
    if reading.task.prompt.trim().is_empty() && !reading.errors.iter().any(|e| e.contains("`prompt`")) {
        reading.errors.push("no `prompt`".into());
    }
    reading
}

impl Reading {
    fn set(&mut self, name: &str, value: Value) -> Result<(), String> {
        let text = || scalar(&value).ok_or_else(|| format!("a `{name}` that is not text"));
        let filled = || Ok::<_, String>(Some(text()?).filter(|text| !text.trim().is_empty()));
        match name {
            "id" => self.task.id = redact(text()?.trim()),
            "should_trigger" => self.task.should_trigger = Some(flag(name, &text()?)?),
            "prompt" | "query" => self.task.prompt = text()?,
            "preamble" if value.is_string() => self.task.preamble = text()?,
            "expect" => self.task.expect = filled()?,
            // Other tools put lists and tables here, which the released format let pass.
            "reference" => self.task.reference = filled().unwrap_or_else(|_| Some(value.to_string())),
            "rubric" => self.task.rubric = Rubric::read(&value)?,
            "split" => self.task.split = split(&text()?)?,
            "must_pass" => self.task.must_pass = flag(name, &text()?)?,
            "tags" => self.task.tags = list(name, &value)?,
            "sections" => self.task.sections = list(name, &value)?,
            "files" => self.set_files(&value)?,
            // A released format let these names pass with any value, so one that is not of our form still does.
            "images" | "outside_images" => match list(name, &value) {
                Ok(paths) => self.images.extend(paths.into_iter().map(|path| (path, name != "images"))),
                // Leaving them out in silence would score a model on a picture that it never saw.
                Err(error) => self.unsupported.push(error),
            },
            "image" if value.is_string() => self.images.extend(filled()?.map(|path| (path, false))),
            "repo" | "repository" if value.is_string() => self.task.repo = filled()?.map(|name| name.trim().to_owned()),
            "commit" if value.is_string() => {
                self.task.commit = Some(text()?.trim().to_owned()).filter(|it| !it.is_empty())
            }
            "setup" if value.is_string() => self.task.setup = Some(text()?).filter(|it| !it.trim().is_empty()),
            "network" if text().is_ok_and(|text| flag(name, &text).is_ok()) => {
                self.task.network = flag(name, &text()?)?
            }
            "position" if value.is_u64() => self.task.position = value.as_u64().map(|it| it as usize),
            "source" if value.is_string() => self.task.source = filled()?,
            "hidden_tests" => self.task.hidden_tests = Some(hidden_tests(value)?),
            "turns" => self.task.turns = turns(&value)?,
            "checks" => self.set_checks(value)?,
            "threshold" => self.task.threshold = Some(share(name, &text()?)?),
            "pass_mark" => self.task.pass_mark = Some(share(name, &text()?)?),
            "every_criterion" => self.task.every_criterion = flag(name, &text()?)?,
            "skill" => self.task.skill = filled()?,
            "origin" => self.task.is_mined = value == "mined",
            "reviewed" => self.task.is_unreviewed = !flag(name, &text()?)?,
            "unsupported" => self.unsupported = list(name, &value)?,
            "warning" if value.is_string() => self.warning = filled()?,
            _ if NOTES.split(' ').any(|note| note == name) => {}
            // A file with a field such as `references` loaded before `reference` was one of ours, and still must.
            _ => match nearest(name, FIELDS)
                .filter(|near| *near != "reference")
                .filter(|near| strsim::damerau_levenshtein(name, near) <= 2)
            {
                // A mistyped `must_pass` or `split` would otherwise be lost in silence.
                Some(near) => return Err(format!("an unknown field `{name}`; did you mean `{near}`?")),
                None => self.unknown_fields.push(name.to_owned()),
            },
        }
        Ok(())
    }

    /// A list of paths, or a table from a path to its text.
    fn set_files(&mut self, value: &Value) -> Result<(), String> {
        let written =
            value.as_str().filter(|text| text.trim_start().starts_with('{')).map(serde_json::from_str::<Value>);
        let written = written.transpose().map_err(|cause| format!("`files` that are not JSON: {cause}"))?;
        let Some(texts) = written.as_ref().unwrap_or(value).as_object() else {
            return list("files", value).map(|paths| self.paths = paths);
        };
        for (path, text) in texts {
            let text = scalar(text).ok_or_else(|| format!("the file \"{path}\", whose content is not text"))?;
            self.task.files.insert(contained(path)?, Content::Text(text));
        }
        Ok(())
    }

    fn set_checks(&mut self, value: Value) -> Result<(), String> {
        let value = match value {
            Value::String(text) if text.trim().is_empty() => return Ok(()),
            Value::String(text) => {
                serde_json::from_str(&text).map_err(|cause| format!("`checks` that are not JSON: {cause}"))?
            }
            other => other,
        };
        let items = if let Value::Array(items) = value { items } else { vec![value] };
        for item in items {
            match check(item) {
                Ok(check) => self.task.checks.push(check),
                Err(error) => self.errors.push(error),
            }
        }
        Ok(())
    }
}

fn hidden_tests(value: Value) -> Result<HiddenTests, String> {
    let value = value.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or(value);
    let mut tests = serde_json::from_value(value)
        .map_err(|_| "`hidden_tests` that are not a table of `command`, `from` and `files`")?;
    let paths = match &mut tests {
        HiddenTests::Commit(tests) => &mut tests.files[..],
        HiddenTests::Harbor(verifier) => std::slice::from_mut(&mut verifier.harbor),
    };
    for path in paths {
        *path = contained(path)?;
    }
    Ok(tests)
}

pub(super) fn check(item: Value) -> Result<Check, String> {
    let Value::Object(fields) = item else {
        return Err(r#"a check that is not of the form {"op": ..., "arg": ...}"#.into());
    };
    let mut fields: serde_json::Map<_, _> =
        fields.into_iter().filter(|(_, v)| !v.is_null()).map(|(k, v)| (field_name(&k), v)).collect();
    if let Some(Value::String(op)) = fields.get_mut("op") {
        *op = field_name(op);
    }
    let check: Check = serde_json::from_value(fields.into()).map_err(|cause| format!("a bad check: {cause}"))?;
    let mut check = check.validated()?;
    check.why = check.why.filter(|why| !why.trim().is_empty());
    Ok(check)
}

/// None if the row has an error.
pub fn task_of(row: &Value) -> Option<Task> {
    Some(read(row.as_object()?.clone())).filter(|reading| reading.errors.is_empty()).map(|reading| reading.task)
}

/// As a spreadsheet may write it: `0.5`, `0,5` or `50%`.
fn share(name: &str, text: &str) -> Result<f64, String> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    number
        .trim()
        .replace(',', ".")
        .parse::<f64>()
        .ok()
        .map(|number| number / whole)
        .filter(|it| (0.0..=1.0).contains(it))
        .ok_or_else(|| format!("a `{name}` that is not from 0 to 1"))
}

fn turns(value: &Value) -> Result<Vec<String>, String> {
    let turns = match scalar(value) {
        Some(text) if !text.trim_start().starts_with('[') => text.lines().map(str::to_owned).collect(),
        _ => list("turns", value)?,
    };
    match turns.len() {
        ..=MOST_TURNS => Ok(turns.into_iter().filter(|it| !it.trim().is_empty()).collect()),
        _ => Err(format!("over {MOST_TURNS} `turns`")),
    }
}

fn split(text: &str) -> Result<Option<Split>, String> {
    match &*text.trim().to_lowercase() {
        "" => Ok(None),
        "train" => Ok(Some(Split::Train)),
        "val" | "validation" => Ok(Some(Split::Val)),
        "test" => Ok(Some(Split::Test)),
        _ => Err(format!("the split \"{text}\", which is not train, val or test")),
    }
}

pub fn flag(name: &str, text: &str) -> Result<bool, String> {
    match &*text.trim().to_lowercase() {
        "true" | "yes" | "y" | "x" | "1" | "pass" | "good" => Ok(true),
        "false" | "no" | "n" | "0" | "" | "fail" | "bad" => Ok(false),
        _ => Err(format!("a `{name}` of \"{text}\", which is not true or false")),
    }
}

fn list(name: &str, value: &Value) -> Result<Vec<String>, String> {
    let items = match value {
        Value::Array(items) => items.iter().map(scalar).collect(),
        Value::String(text) if text.trim_start().starts_with('[') => serde_json::from_str(text).ok(),
        _ => scalar(value).map(|text| text.split([',', ';']).map(str::to_owned).collect()),
    };
    let items: Vec<String> = items.ok_or_else(|| format!("`{name}` that are not a list of texts"))?;
    Ok(items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect())
}
