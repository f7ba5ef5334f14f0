use std::time::Duration;

use serde_json::json;

use super::context::Context;
use crate::error::Result;
use crate::store::Store;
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
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration, group = "which")]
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
    pub fn run(self, context: &Context) -> Result<()> {
        let stores: Vec<Store> = match context.repo.as_ref().filter(|_| self.skill.is_none()) {
            Some(repo) => Store::trained(repo)?.iter().map(|name| Store::named(repo, name)).collect(),
            None => context.subjects(self.skill.as_deref())?.into_iter().map(|subject| subject.store).collect(),
        };
        let (mut lines, mut removed, mut kept, now) = (Vec::new(), Vec::new(), Vec::new(), jiff::Timestamp::now());
        for store in stores {
            let (_lock, mut due) = (store.lock("prune")?, Vec::new());
            for (run, need) in store.runs_in_use()?.into_iter().skip(self.keep.unwrap_or_default()) {
                let age = Duration::try_from(now.duration_since(run.record.started)).unwrap_or_default();
                match need {
                    _ if age < self.older_than.unwrap_or_default() => {}
                    Some(need) => {
                        lines.push(format!("{}: keeps {}: {need}", store.name, run.record.run));
                        kept.push(json!({"skill": store.name, "run": run.record.run, "reason": need}));
                    }
                    None => due.push(run.record.run),
                }
            }
            if !due.is_empty() && !self.dry_run {
                store.prune(&due, self.everywhere)?;
            }
            removed.extend(due.iter().map(|run| json!({"skill": store.name, "run": run})));
        }
        lines.push(format!(
            "{} {}",
            if self.dry_run { "would remove" } else { "removed" },
            count(removed.len(), "run")
        ));
        if !removed.is_empty() && !self.dry_run {
            lines.push(format!(
                "\nnext: {}git gc, to free the space",
                if self.everywhere { "git skillopt push, then " } else { "" }
            ));
        }
        context.print(json!({"removed": removed, "kept": kept, "dry_run": self.dry_run}), &lines.join("\n"));
        Ok(())
    }
}
