use std::path::PathBuf;

use serde_json::json;

use super::output::Output;
use crate::app::{Context, trust};
use crate::error::Result;

/// Allow the commands and endpoints that the repository's files name
///
/// Trust is remembered by content, so one that changes must be trusted again.
#[derive(clap::Args)]
pub struct Args {
    /// Trust only this skill's commands [default: every skill's]
    skill: Option<String>,
    /// The task file [default: evals/tasks.jsonl beside the skill]
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let trusted = trust::grant_all(context, self.skill.as_deref(), self.tasks)?;
        let text: String = match trusted.is_empty() {
            true => "nothing here needs trust".into(),
            false => trusted.iter().map(|description| format!("trusted {description}\n")).collect(),
        };
        Ok(Output::new(&json!({"trusted": trusted}), text))
    }
}
