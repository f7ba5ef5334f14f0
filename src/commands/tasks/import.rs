use std::path::PathBuf;

use crate::app::Context;
use crate::app::tasks::import::{self, Imported};
use crate::commands::output::Output;
use crate::error::Result;
use crate::text::count;

/// Copy tasks from another tool's file into the skill's own
///
/// It reads SkillOpt-Sleep, the SkillOpt trainer, skill-creator, gbrain, promptfoo, `claude plugin eval` and Harbor. So does --tasks, with no copy.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// The file or folder to read [default: the one in its tool's usual place]
    #[arg(value_name = "FILE", conflicts_with = "tasks")]
    file: Option<PathBuf>,
    /// The same as FILE
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
    /// The JSONL file to add them to [default: evals/tasks.jsonl beside the skill]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let imported = import::import(context, &subject, self.file.or(self.tasks), self.output)?;
        let Imported { file, tasks, known, left_out, .. } = &imported;
        let added = format!("added {} to {file} ({known} there already, {left_out} left out)", count(*tasks, "task"));
        Ok(Output::new(&imported, format!("{added}\n\nnext: git skillopt tasks check {}", subject.argument)))
    }
}
