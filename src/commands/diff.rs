use super::output::{Output, Text};
use crate::app::Context;
use crate::app::diff::diff;
use crate::error::Result;

/// Show what adopting would change in your copy of a skill
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// `best`, a pin, a run or a commit [default: the unconfirmed proposal, or else best]
    rev: Option<String>,
    /// A second version, to show the way from the first to this one instead
    to: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let found = diff(&context.subject(self.skill.as_deref())?, self.rev.as_deref(), self.to.as_deref())?;
        let text = match (found.diff.is_empty(), self.to) {
            (false, _) => Text::Patch(found.diff.clone()),
            (true, Some(_)) => Text::Note("they are the same".into()),
            (true, None) => Text::Note("adopting would change nothing".into()),
        };
        Ok(Output::new(&found, text))
    }
}
