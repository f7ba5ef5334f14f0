//! The SkillOpt trainer's DocVQA: a CSV of questions about scanned pages, in a folder for each split.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use super::super::rows::{self, LARGEST_FILE, Row};
use super::{File, TaskSource};
use crate::error::Result;
use crate::text::read_text;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)""#).expect("a valid pattern"));
static ESCAPED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#"\\(['"\\])"#).expect("a valid pattern"));

pub struct DocVqa;

impl TaskSource for DocVqa {
    fn record(&self, record: &Value, file: &File) -> Option<Vec<(Value, Value)>> {
        Some(vec![(task(record, file.folder)?, Value::Null)])
    }

    fn folder(&self, folder: &Path) -> Result<Option<Vec<Row>>> {
        let mut all = Vec::new();
        for split in ["train", "val", "test"] {
            let place = folder.join(split);
            let tables = crate::folders::entries(&place).filter(|it| it.extension().is_some_and(|it| it == "csv"));
            let Some(file) = tables.min() else { continue };
            let with_split = |(line, record): (usize, Value)| {
                let mut row = task(&record, &place).unwrap_or(record);
                row["split"] = json!(split);
                (line, row)
            };
            let table = rows::table_with(&read_text(&file, LARGEST_FILE)?, |name| name == "question");
            all.extend(table.into_iter().map(|it| it.map(with_split)));
        }
        Ok((!all.is_empty()).then_some(all))
    }
}

/// The trainer's paths start where it is run, which is some folder above the table.
fn located(written: &str, folder: &Path) -> PathBuf {
    folder.ancestors().map(|above| above.join(written)).find(|it| it.is_file()).unwrap_or(written.into())
}

/// One answer, or a list as JSON or as Python prints it.
fn answers(cell: &Value) -> Value {
    let Some(list) = cell.as_str().filter(|it| it.starts_with('[') && it.ends_with(']')) else { return cell.clone() };
    let text = |found: regex::Captures| ESCAPED.replace_all(found.extract::<1>().1[0], "$1").into_owned();
    let texts = Some(Vec::from_iter(QUOTED.captures_iter(list).map(text))).filter(|it| !it.is_empty());
    serde_json::from_str(list).unwrap_or_else(|_| texts.map_or(cell.clone(), Value::from))
}

fn task(record: &Value, folder: &Path) -> Option<Value> {
    let first = |keys: &[&str]| keys.iter().find_map(|key| record.get(key));
    let asked = record["question"].as_str()?;
    let (question, named) = asked.split_once("document_path:").map_or((asked, None), |(it, path)| (it, Some(path)));
    let image = located(record["image_path"].as_str().or(named)?.trim(), folder);
    let check =
        json!({"op": "anls", "arg": answers(first(&["answer", "ground_truth", "answers"]).unwrap_or(&Value::Null))});
    Some(json!({
        "id": first(&["questionid", "question_id", "questionId", "id"]), "prompt": question.trim(), "outside_images": [image.to_str()],
        "checks": [check], "tags": first(&["topic", "category"]).map(|it| [it]),
    }))
}

#[test]
fn answers_are_read_as_python_prints_them() {
    let read = |cell: &str| answers(&json!(cell));
    assert_eq!(read(r#"['1,200', "O'Neil", 'it\'s']"#), json!(["1,200", "O'Neil", "it's"]));
    assert_eq!([read("[12]"), read("[sic]"), read("ten")], [json!([12]), json!("[sic]"), json!("ten")]);
}
