use std::time::Duration;

use super::output::Output;
use crate::app::{Context, prune};
use crate::error::Result;
use crate::eval::CacheSize;
use crate::text::count;

/// Show the size of the cache of model replies, or prune it
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Remove cached replies, and with no --older-than what `setup` commands made. No run's record is touched
    Prune {
        /// A skill whose repository's cache is meant [default: this repository]
        skill: Option<String>,
        /// Keep those of skill versions that were run within this time, such as 30d [default: keep none]
        #[arg(long, value_name = "TIME", value_parser = crate::text::parse_duration)]
        older_than: Option<Duration>,
    },
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let (skill, age) = match self.verb {
            Some(Verb::Prune { skill, older_than }) => (skill, Some(older_than.unwrap_or_default())),
            None => (None, None),
        };
        let state = prune::cache(context, skill.as_deref(), age)?;
        let describe = |it: &CacheSize| format!("{} ({} KiB)", count(it.files, "file"), it.bytes.div_ceil(1024));
        let removed = state.removed.as_ref().map_or_else(String::new, |it| format!("removed {}; ", describe(it)));
        Ok(Output::new(&state, format!("{removed}the cache holds {}", describe(&state.size))))
    }
}
