use super::output::Output;
use crate::app::{Context, prune};
use crate::error::Result;
use crate::report;

/// Remove a run that holds something private
///
/// Its record goes, with its notes and their history, and the cache of replies.
/// The next push removes it from the remote, and each clone that fetches after that removes its own.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file
    skill: String,
    /// A run from `git skillopt log`
    run: String,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let purged = prune::purge(&context.subject(Some(&self.skill))?, &self.run)?;
        if purged.edits_on_best {
            report::warn(
                "the edits that it won, and their reasons, stay in the history of best, which is never rewritten",
            );
        }
        let summary = format!(
            "{}: purged run {}\n\n  Change the secret too, if the run was ever pushed. The history of the remote's notes keeps its edits,\n  \
             but no prompt or reply; to clear that, run `git push REMOTE --delete refs/notes/skillopt` before the next push.\n\n\
             next: git gc --prune=now, and git skillopt push if it was shared",
            purged.skill, purged.run
        );
        Ok(Output::new(&purged, summary))
    }
}
