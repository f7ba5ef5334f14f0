//! Other tools' task files, told by their fields and turned into our rows. Each check keeps the meaning that it has there.
//!
//! A row lists under `unsupported` what we cannot run. Its task is then left out, and never passed.

mod gbrain;
mod promptfoo;
mod sleep;

use std::path::Path;

use serde_json::{Map, Value, json};

use super::fields::scalar;
use super::rows::{self, Row};
use crate::error::Result;
use crate::text::{line_of, read_text};

const TRAINER_SPLITS: [&str; 3] = ["train", "val", "test"];

/// `text` is the file's, in which the lines of a nested list's items are looked for.
pub fn expand(row: Row, text: &str, folder: &Path) -> Vec<Row> {
    let Ok((line, value @ Value::Object(_))) = &row else { return vec![row] };
    let (mut from, mut reached, has) = (0, 1, |key: &str| value.get(key).is_some());
    let mut placed = |row: Value, written: &Value| {
        let first_words = scalar(written).and_then(|it| Some(it.lines().next()?.chars().take(30).collect::<String>()));
        let skipped = first_words.and_then(|words| text[from..].find(&words)).unwrap_or(0);
        (from, reached) = (from + skipped, reached + line_of(&text[from..], skipped) - 1);
        Ok((reached, row))
    };
    match (value["evals"].as_array(), value["tasks"].as_array()) {
        _ if has("prompt") => vec![row],
        (Some(evals), _) => evals.iter().map(|it| placed(skill_creator(it), &it["prompt"])).collect(),
        (_, Some(tasks)) if tasks.iter().any(|it| it.get("intent").is_some()) => {
            tasks.iter().map(|it| placed(sleep::task(it, value), &it["intent"])).collect()
        }
        (_, Some(tasks)) => tasks.iter().map(|it| placed(it.clone(), &it["prompt"])).collect(),
        _ if has("tests") => {
            promptfoo::tasks(value, folder).into_iter().map(|(row, mark)| placed(row, &mark)).collect()
        }
        _ if has("intent") => vec![Ok((*line, sleep::task(value, &Value::Null)))],
        _ if has("task") && has("judge") => vec![Ok((*line, gbrain::task(value, gbrain::is_pending(text))))],
        _ if has("question") && has("answers") => vec![Ok((*line, trainer(value)))],
        _ => vec![row],
    }
}

/// The SkillOpt trainer's folder, with a split in each of its own. None for any other.
pub fn split_folders(folder: &Path) -> Result<Option<Vec<Row>>> {
    let files = TRAINER_SPLITS.map(|split| (split, folder.join(split).join("items.json")));
    let mut all = Vec::new();
    for (split, file) in files.iter().filter(|(_, file)| file.is_file()) {
        let with_split = |(line, item): (usize, Value)| {
            let mut row = trainer(&item);
            // Its ids need only be unique inside a split.
            (row["id"], row["split"]) = (json!(scalar(&item["id"]).map(|id| format!("{split}-{id}"))), json!(split));
            (line, row)
        };
        all.extend(
            rows::read(&read_text(file, super::load::LARGEST_FILE)?, "json").into_iter().map(|it| it.map(with_split)),
        );
    }
    Ok(files.iter().any(|(_, file)| file.is_file()).then_some(all))
}

fn joined(parts: [&Value; 2]) -> String {
    parts.into_iter().filter_map(scalar).filter(|it| !it.trim().is_empty()).collect::<Vec<String>>().join("\n\n")
}

fn trainer(item: &Value) -> Value {
    let check = json!({"op": "one_of", "arg": item["answers"]});
    json!({"id": item["id"], "prompt": joined([&item["context"], &item["question"]]), "checks": [check]})
}

fn skill_creator(eval: &Value) -> Value {
    let listed = ["expectations", "assertions"].into_iter().flat_map(|key| eval[key].as_array()).flatten();
    let mut criteria: Vec<&Value> = listed.map(|it| it.get("text").or(it.get("description")).unwrap_or(it)).collect();
    if criteria.is_empty() {
        criteria.extend(eval.get("expected_output").filter(|it| it.as_str().is_some_and(|it| !it.trim().is_empty())));
    }
    json!({"id": eval["id"], "prompt": eval["prompt"], "files": eval["files"], "rubric": criteria, "every_criterion": true})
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
