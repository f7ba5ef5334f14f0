use serde_json::{Value, json};

use super::output::Output;
use crate::app::{Context, catalogue};
use crate::error::Result;
use crate::report::standing::ReportedRun;
use crate::report::{self, figures};

/// List the runs of a skill, or of all of them, the latest first
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
    /// Show only so many
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let records = catalogue::runs(context, self.skill.as_deref(), self.max_count.unwrap_or(usize::MAX))?;
        let entry = |run: &ReportedRun| {
            let record = &run.record;
            let target = record.models.values().next().map_or("", String::as_str);
            format!(
                "{}  {}: {}\n    {target}, {}\n",
                record.run,
                record.skill,
                run.headline(),
                figures::bill(&record.spent)
            )
        };
        let text: String = records.iter().map(entry).collect();
        let runs: Vec<Value> = records.iter().map(|run| report::run::json(&run.record)).collect();
        Ok(Output::new(&json!({"runs": runs}), if records.is_empty() { "no runs yet".into() } else { text }))
    }
}
