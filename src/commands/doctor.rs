use serde_json::json;

use super::output::Output;
use crate::app::doctor::{Doctor, Finding, Health};
use crate::config::Measuring;
use crate::text::count;

/// Check the set-up, and name the fix for each fault
///
/// It looks at git, the repository, the config, the sandbox, the models and the agents.
/// It makes one small call to each model that a flag or a config names. Exits 1 if there is an error.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
    /// Call no model
    #[arg(long)]
    offline: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self) -> Output {
        let checkup = Doctor { skill: self.skill, is_offline: self.offline, measuring: self.measuring }.examine().await;
        let [errors, warnings] = [Health::Error, Health::Warning].map(|severity| checkup.count(severity));
        let rows: String = checkup.findings.iter().map(row).collect();
        let text = format!("{rows}\n{}, {}", count(errors, "error"), count(warnings, "warning"));
        let fields = json!({"errors": errors, "warnings": warnings, "findings": checkup.findings});
        Output::new(&fields, text).costing(checkup.spent).passing_if(errors == 0)
    }
}

fn row(it: &Finding) -> String {
    let place = it.location.iter().map(|place| format!("--> {place}"));
    let hints = it.hints.iter().map(|hint| format!("hint: {hint}"));
    let lines: Vec<String> = it.message.lines().map(String::from).chain(place).chain(hints).collect();
    format!("{:8} {:11} {}\n", it.severity.to_string(), it.area, lines.join(&format!("\n{:21}", "")))
}
