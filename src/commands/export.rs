use std::path::PathBuf;

use serde_json::json;

use super::output::{Output, Text};
use crate::app::Context;
use crate::app::export::{ExportRequest, Exported, Format};
use crate::error::Result;

/// Write a version, or a run's log, to a file
///
/// The best skill goes to best_skill.md, without any edit that a person has rejected. A log is JSONL or TSV.
/// After `evolve`, it also writes evolve-benchmark.md and evolve-results.tsv.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A pin, a run or a commit to write [default: best, or the last run's log]
    rev: Option<String>,
    /// What to write [default: by the output's extension, or else skill]
    #[arg(long)]
    format: Option<Format>,
    /// Where to write it; - is stdout [default: best_skill.md for the skill, stdout for a log]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file that holds something else
    #[arg(long)]
    force: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Self { skill, rev, format, output, force } = self;
        Ok(match (ExportRequest { rev, format, output, force }).apply(&context.subject(skill.as_deref())?)? {
            Exported::ForStdout(content) => Output::new(&json!({"content": content}), Text::Exact(content)),
            Exported::Files(files) => {
                Output::new(&json!({"file": files[0], "files": files}), format!("wrote {}", files.join(", ")))
            }
        })
    }
}
