use std::path::PathBuf;

use crate::app::Context;
use crate::app::tasks::draft::{DraftRequest, Drafted};
use crate::commands::dry_run;
use crate::commands::output::Output;
use crate::config::Measuring;
use crate::error::Result;
use crate::report::figures;
use crate::text::count;

/// Have a model write tasks for a skill, marked as drafts that nobody has reviewed
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// How many to write
    #[arg(long, short = 'n', value_name = "N", default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..=500))]
    count: u16,
    /// What the tasks should be about
    #[arg(long, value_name = "TEXT")]
    brief: Option<String>,
    /// Write tasks that are done in this repository at HEAD, and keep those that the model's own solution passes and doing
    /// nothing fails. With --allow shell they may have commands, which are run for that
    #[arg(long)]
    repository: bool,
    /// With --repository: the shell command that installs what those commands need
    #[arg(long, value_name = "CMD", requires = "repository")]
    setup: Option<String>,
    /// The JSONL file to add them to [default: evals/tasks.jsonl beside the skill]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let request = DraftRequest {
            count: self.count.into(),
            brief: self.brief.unwrap_or_default(),
            is_in_repository: self.repository,
            setup: self.setup,
            output: self.output,
            is_dry_run: self.dry_run,
            measuring: self.measuring,
        };
        Ok(dry_run::or_else(request.draft(context, &subject).await?, |drafted| {
            let Drafted { file, tasks, model, spent } = &drafted;
            let added = format!(
                "added {} to {file}, model-labelled by {model}. {}.",
                count(*tasks, "draft"),
                figures::bill(spent)
            );
            Output::new(&drafted, format!("{added}\n\nnext: git skillopt tasks review {}", subject.argument))
                .costing(*spent)
        }))
    }
}
