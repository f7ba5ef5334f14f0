use super::adopt::next_step;
use super::output::Output;
use crate::app::rollback::RollbackRequest;
use crate::app::{Context, revision};
use crate::error::Result;
use crate::report::figures::short;

/// Move best back to an earlier version
///
/// It can also take out a single edit. Either way it adds a commit, and rewrites no history.
/// What it takes out is never proposed again. `adopt` or `review` brings the result to the live skill.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A pin, a run or a commit [default: the version before this one]
    #[arg(value_name = "PIN|REV")]
    rev: Option<String>,
    /// Revert only these edits, by commit or number. `blame` shows them
    #[arg(long, short, value_name = "EDIT", value_delimiter = ',', conflicts_with = "rev")]
    edit: Vec<String>,
    /// Why. Later runs read it
    #[arg(long, short = 'm', visible_alias = "message", value_name = "TEXT")]
    reason: Option<String>,
    /// Write the result into your copy too
    #[arg(long)]
    adopt: bool,
    /// Commit your copy as well
    #[arg(long, requires = "adopt")]
    commit: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Self { skill, rev, edit: edits, reason, adopt, commit } = self;
        let subject = context.subject(skill.as_deref())?;
        let done = RollbackRequest { rev, edits, reason, adopt, commit }.apply(context, &subject)?;

        let mut text = format!("{}: best is now {} ({})\n", done.skill, short(&done.best), done.label);
        text.extend(done.reverted.iter().map(|edit| format!("\n  reverted {}", revision::listed(edit))));
        text.extend(done.restored.iter().map(|edit| format!("\n  restored {}", revision::listed(edit))));
        let next = match &done.written {
            Some(written) => next_step(written, &subject.argument),
            None if done.is_copy_current => format!("{} needs no change", context.shown(&subject.skill.file)),
            None => format!("next: git skillopt adopt {0}, or git skillopt review {0}", subject.argument),
        };
        Ok(Output::new(&done, format!("{}\n\n{next}", text.trim_end())))
    }
}
