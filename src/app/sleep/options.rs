use std::path::PathBuf;

use crate::app::transcripts::Sources;
use crate::config::Measuring;

#[derive(Clone, clap::Args)]
#[group(id = "sleep")]
pub struct SleepOptions {
    /// Learn from these tasks, and read no transcripts
    #[arg(long, value_name = "FILE", conflicts_with = "tasks")]
    pub tasks_file: Option<PathBuf>,
    /// Send every task to this skill [default: the one that it used, or else CLAUDE.md or AGENTS.md]
    #[arg(long, value_name = "SKILL")]
    pub target_skill_path: Option<String>,
    /// The most edits that a night may keep for each skill
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub edit_budget: usize,
    /// Let edits change the author's own text too
    #[arg(long)]
    pub edit_all: bool,
    /// Also make tasks of the commits since the last night, as `tasks mine` does, and learn from those
    #[arg(long, conflicts_with_all = ["tasks_file", "tasks"])]
    pub commits: bool,
    /// Adopt what sealed tasks confirm
    #[arg(long, conflicts_with = "no_stage")]
    pub auto_adopt: bool,
    /// Make every call, and stage nothing
    #[arg(long)]
    pub no_stage: bool,
    /// Print what there is to learn from, and call nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub measuring: Measuring,
    #[command(flatten)]
    pub sources: Sources,
}
