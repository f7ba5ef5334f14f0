use std::time::Duration;

use super::output::Output;
use crate::app::Context;
use crate::app::prune::{PruneRequest, PrunedRun};
use crate::error::Result;
use crate::text::count;

/// Remove the records of old runs
///
/// It keeps the latest run, the evidence for edits on best, and whatever the next run needs.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true).multiple(true))]
pub struct Args {
    /// A name, a folder or a file [default: every skill that has runs]
    skill: Option<String>,
    /// Remove only runs that began longer ago than this, such as 90d
    #[arg(long, value_name = "TIME", value_parser = crate::text::parse_duration, group = "which")]
    older_than: Option<Duration>,
    /// Keep so many of the latest runs
    #[arg(long, value_name = "N", group = "which")]
    keep: Option<usize>,
    /// Also remove them from the remote at the next push, and from each clone that fetches after it
    #[arg(long)]
    everywhere: bool,
    /// Say what would go, and remove nothing
    #[arg(long, short = 'n')]
    dry_run: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Self { skill, older_than, keep, everywhere, dry_run } = self;
        let request = PruneRequest {
            older_than: older_than.unwrap_or_default(),
            keep: keep.unwrap_or_default(),
            everywhere,
            dry_run,
        };
        let pruned = request.apply(context, skill.as_deref())?;
        let line = |it: &PrunedRun| format!("{}: keeps {}: {}\n", it.skill, it.run, it.reason.unwrap_or_default());
        let mut text: String = pruned.kept.iter().map(line).collect();
        text += &format!("{} {}", if dry_run { "would remove" } else { "removed" }, count(pruned.removed.len(), "run"));
        if !pruned.removed.is_empty() && !dry_run {
            let push = if everywhere { "git skillopt push, then " } else { "" };
            text += &format!("\n\nnext: {push}git gc --prune=now, to free the space");
        }
        Ok(Output::new(&pruned, text))
    }
}
