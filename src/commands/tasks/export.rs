use std::path::PathBuf;

use crate::app::Context;
use crate::app::tasks::export::{self, Exported};
use crate::commands::output::Output;
use crate::error::Result;
use crate::text::{count, quoted};

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    /// A folder for each task, to run in Harbor's sandboxes
    #[default]
    Harbor,
}

/// Write a skill's tasks in another tool's format, with your copy of the skill in each
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Whose format to write
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// A folder that is empty or new
    #[arg(long, short, value_name = "FOLDER", default_value = "harbor-tasks")]
    output: PathBuf,
    /// The container image to start from [default: by the test command]
    #[arg(long, value_name = "NAME")]
    image: Option<String>,
    /// The task file [default: evals/tasks.jsonl beside the skill]
    #[arg(long, value_name = "FILE")]
    tasks: Option<PathBuf>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let exported = match self.format {
            Format::Harbor => export::to_harbor(context, &subject, self.tasks, &self.output, self.image.as_deref())?,
        };
        let Exported { folder, tasks, left_out } = &exported;
        let wrote = format!("wrote {} to {folder} ({} left out)", count(*tasks, "task"), left_out.len());
        Ok(Output::new(&exported, format!("{wrote}\n\nnext: harbor run --path {} --agent oracle", quoted(folder))))
    }
}
