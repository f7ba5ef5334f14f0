use std::path::PathBuf;

use serde_json::json;

use super::output::Output;
use crate::app::Context;
use crate::app::harvest::{self, Harvested};
use crate::app::transcripts::Sources;
use crate::error::Result;
use crate::report::{self, figures};
use crate::text::quoted;

/// Make tasks of your recent sessions with coding agents
///
/// It reads their transcripts, redacts secrets, and calls no model.
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the tasks; - is stdout [default: a file inside .git, which no push sends]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sources: Sources,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let Harvested { harvest, rows, file, never_loaded } = harvest::harvest(context, &self.sources, self.output)?;
        let mut summary = report::harvest::summary(&harvest);
        summary.extend(
            (!never_loaded.is_empty()).then(|| format!("\n  none of them loaded {}", figures::listed(&never_loaded))),
        );
        let file = file.map(|file| context.shown(&file));
        let output = match file.as_deref().map(quoted) {
            Some(file) => {
                let next = format!("git skillopt sleep, or git skillopt tasks review --tasks {file}");
                Output::new(&harvest, format!("{summary}\n\nwrote {file}\nnext: {next}"))
            }
            None => {
                report::note(&summary);
                Output::new(&harvest, super::output::Text::Exact(harvest::lines(&rows)))
            }
        };
        let sessions: usize = harvest.sessions.values().sum();
        Ok(output.and(&json!({"tasks": rows, "file": file, "n_tasks": rows.len(), "n_sessions": sessions, "never_loaded": never_loaded})))
    }
}
