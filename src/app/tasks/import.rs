//! Another tool's tasks, copied into a skill's own file.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use super::adding::{append, destination};
use crate::app::{Context, Subject};
use crate::config::Measuring;
use crate::error::{Error, Result};
use crate::report;
use crate::tasks::TaskFile;

#[derive(Serialize)]
pub struct Imported {
    pub file: String,
    pub tasks: usize,
    /// Those that the file had already.
    pub known: usize,
    pub left_out: usize,
    /// The checks that those which were left out need.
    pub unsupported: Vec<Value>,
}

pub fn import(context: &Context, subject: &Subject, from: Option<PathBuf>, to: Option<PathBuf>) -> Result<Imported> {
    let config = subject.measuring_config(&Measuring { tasks: from, ..Measuring::default() })?;
    let (source, read) = context.task_file(subject, &config)?;
    let file = destination(subject, to, Some(&source))?;
    if let Some(first) = read.errors().next() {
        let place = format!("{}:{}", context.shown(&source), first.line);
        return Err(Error::usage(&first.message).at(place).hint("correct it there, and import again"));
    }
    read.problems
        .iter()
        .for_each(|it| report::warn(&format!("{}:{}: {}", context.shown(&source), it.line, it.message)));
    let is_runnable = |row: &Value| row["unsupported"].as_array().is_none_or(Vec::is_empty);
    let (rows, left_out): (Vec<Value>, Vec<Value>) =
        TaskFile::rows(&source)?.into_iter().flatten().map(|it| it.1).partition(is_runnable);
    let all = rows.len();
    let added = append(subject, &file, rows, "import")?;
    let unsupported = left_out.iter().flat_map(|row| row["unsupported"].as_array()).flatten().cloned().collect();
    Ok(Imported { file: context.shown(&file), tasks: added, known: all - added, left_out: left_out.len(), unsupported })
}
