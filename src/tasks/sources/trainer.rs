//! The SkillOpt trainer: questions and answers, in a folder for each split.

use std::path::Path;

use serde_json::{Value, json};

use super::super::cell::scalar;
use super::super::rows::LARGEST_FILE;
use super::super::rows::{self, Row};
use super::{File, TaskSource, joined};
use crate::error::{Error, Result};
use crate::text::read_text;

pub struct Trainer;

impl TaskSource for Trainer {
    fn record(&self, record: &Value, _: &File) -> Option<Vec<(Value, Value)>> {
        record.get("question").and(record.get("answers")).map(|_| vec![(task(record), Value::Null)])
    }

    fn folder(&self, folder: &Path) -> Result<Option<Vec<Row>>> {
        let files = ["train", "val", "test"].map(|split| (split, folder.join(split).join("items.json")));
        let mut all = Vec::new();
        for (split, file) in files.iter().filter(|(_, file)| file.is_file()) {
            let with_split = |(line, item): (usize, Value)| {
                let mut row = task(&item);
                // Its ids need only be unique inside a split.
                row["id"] = json!(scalar(&item["id"]).map(|id| format!("{split}-{id}")));
                row["split"] = json!(split);
                (line, row)
            };
            let items = rows::read(&read_text(file, LARGEST_FILE)?, "json");
            if !items.is_empty()
                && items.iter().all(|it| it.as_ref().is_ok_and(|(_, item)| item.get("answers").is_none()))
            {
                return Err(Error::usage("its items have no `question` and `answers`, as in a list of ids")
                    .at(file.display())
                    .hint("fill them in from the data set that the ids are of"));
            }
            all.extend(items.into_iter().map(|it| it.map(with_split)));
        }
        Ok(files.iter().any(|(_, file)| file.is_file()).then_some(all))
    }
}

fn task(item: &Value) -> Value {
    let check = json!({"op": "one_of", "arg": item["answers"]});
    json!({"id": item["id"], "prompt": joined([&item["context"], &item["question"]]), "checks": [check]})
}
