use super::output::Output;
use crate::app::Context;
use crate::app::deinit::deinit;
use crate::config::REPOSITORY_CONFIG;
use crate::error::Result;

/// Remove all that the tool keeps in this clone
///
/// That is its refs, notes, cache, trust and hook.
/// Your skills, task files and config stay, and so does a branch that has commits of yours. Without --force it only says what would go.
#[derive(clap::Args)]
pub struct Args {
    /// Really remove it all. This cannot be undone
    #[arg(long, short)]
    force: bool,
    /// Delete its refs on this remote too
    #[arg(long, value_name = "REMOTE")]
    remote: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let removal = deinit(context, self.remote.as_deref(), self.force)?;
        let rest = format!("{REPOSITORY_CONFIG} and your task files are yours, and stay.\nnext: git gc --prune=now");
        Ok(Output::new(&removal, format!("removed {}\n\n{rest}", removal.what)))
    }
}
