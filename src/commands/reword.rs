use std::path::PathBuf;

use super::output::Output;
use super::training;
use crate::app::Context;
use crate::app::reword::RewordRequest;
use crate::config::Measuring;
use crate::error::Result;

/// Put a result in your own words, and have it measured again
///
/// Your editor opens on the latest result. Your wording replaces the model's unless it does clearly worse on the tasks.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Reword only this edit, by commit or number [default: the whole file]
    #[arg(long, short, value_name = "EDIT")]
    edit: Option<String>,
    /// The edit's new words, in place of an editor
    #[arg(long, requires = "edit", allow_hyphen_values = true)]
    text: Option<String>,
    /// A file with the new words, in place of an editor
    #[arg(long, value_name = "FILE", conflicts_with = "text")]
    file: Option<PathBuf>,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let request = RewordRequest {
            edit: self.edit,
            text: self.text,
            file: self.file,
            is_dry_run: self.dry_run,
            measuring: self.measuring,
        };
        Ok(training::output(&request.measure(context, &subject).await?, "run", &subject.argument))
    }
}
