use super::output::Output;
use crate::app::Context;
use crate::app::hook::{self, EARLIER};
use crate::error::Result;

/// Install or remove the pre-push hook that runs `check`
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Set the hook up where git looks for it. One that is there already keeps running
    Install,
    /// Remove it, and put back the one that was there
    #[command(alias = "remove")]
    Uninstall,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let is_wanted = matches!(self.verb, Verb::Install);
        let state = hook::set(context, is_wanted)?;
        let mut text = match (is_wanted, state.changed) {
            (true, true) => format!("installed {}", state.file),
            (true, false) => format!("{} is installed already", state.file),
            (false, true) => format!("removed {}", state.file),
            (false, false) => format!("{} is not ours, or is not there", state.file),
        };
        if state.chained {
            text += &format!("\nThe hook that was there runs after it, as {EARLIER}.");
        }
        Ok(Output::new(&state, text))
    }
}
