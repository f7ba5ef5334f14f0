use super::output::Output;
use crate::app::reject::Selection;
use crate::app::{Context, revision};
use crate::error::Result;
use crate::store::TrainedEdit;
use crate::text::count;

/// Turn an edit down for good
///
/// Name a proposal or some of its edits, and give a reason, which later runs read.
/// A rejected edit is taken off best, is never proposed again, and is stopped by `check`, until you lift it.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A run, a proposal, or one edit's commit [default: the latest result]
    proposal: Option<String>,
    /// Only these edits, by commit or number
    #[arg(long, short, value_name = "EDIT", value_delimiter = ',')]
    edit: Vec<String>,
    /// Why. The optimizer reads it, so say what would be right
    #[arg(long, short = 'm', visible_alias = "message", value_name = "TEXT", conflicts_with = "lift")]
    reason: Option<String>,
    /// Withdraw a rejection or a revert
    #[arg(long)]
    lift: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let selection = Selection { proposal: self.proposal, edits: self.edit };
        if self.lift {
            let done = selection.lift(&subject)?;
            let edits = count(done.lifted.len(), "edit");
            return Ok(Output::new(
                &done,
                format!("{}: {edits} may be used again\n{}", done.skill, listed(&done.lifted)),
            ));
        }
        let done = selection.reject(&subject, self.reason.as_deref())?;
        let edits = count(done.rejected.len(), "edit");
        let moved = if done.best.is_some() { ", which best no longer has" } else { "" };
        let next = match done.is_in_copy {
            true => format!("git skillopt adopt {}, to take it out of your copy", subject.argument),
            false => subject.training_command(),
        };
        let text = format!("{}: rejected {edits}{moved}\n{}\n\nnext: {next}", done.skill, listed(&done.rejected));
        Ok(Output::new(&done, text))
    }
}

fn listed(edits: &[TrainedEdit]) -> String {
    edits.iter().map(|edit| format!("\n  {}", revision::listed(edit))).collect()
}
