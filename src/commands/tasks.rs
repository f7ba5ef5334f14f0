use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::context::Context;
use crate::config::{Measuring, Training};
use crate::error::Result;
use crate::report::figures;
use crate::tasks::{SplitRecord, TaskFile};
use crate::text::count;

/// Work with a skill's tasks
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// List every problem in a task file, with its line
    ///
    /// Exits 1 if there is an error. Calls no model.
    Check {
        /// A name, a folder or a file [default: the only skill]
        skill: Option<String>,
        /// The task file [default: evals/tasks.jsonl beside the skill]
        #[arg(long, value_name = "FILE")]
        tasks: Option<PathBuf>,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let Verb::Check { skill, tasks } = self.verb;
        let ((path, file), mut split_record) = match (skill, tasks) {
            (None, Some(path)) => ((path.clone(), TaskFile::read(&path)?), SplitRecord::default()),
            (skill, tasks) => {
                let subject = context.subject(skill.as_deref())?;
                let config = subject.config(&Measuring { tasks, ..Measuring::default() }, &Training::default())?;
                (context.task_file(&subject, &config)?, subject.store.latest_splits()?)
            }
        };
        let (shown, tasks, errors, problems) =
            (context.shown(&path), file.tasks.len(), file.errors().count(), file.problems.clone());
        let splits = split_record.assign(file.into_usable());
        let [train, val, test] = [&splits.train, &splits.val, &splits.test].map(Vec::len);
        let mut lines: Vec<String> = problems
            .iter()
            .map(|it| format!("{shown}:{}: {}: {}", it.line, figures::name(&it.severity), it.message))
            .collect();
        let warnings = problems.len() - errors;
        lines.push(format!(
            "{} ({train} train, {val} val, {test} test): {}, {}",
            count(tasks, "task"),
            count(errors, "error"),
            count(warnings, "warning")
        ));
        let fields = json!({
            "file": shown, "tasks": tasks, "splits": {"train": train, "val": val, "test": test},
            "errors": errors, "warnings": warnings, "problems": problems,
        });
        context.print(fields, &lines.join("\n"));
        Ok(super::exit_code(errors == 0))
    }
}
