use super::output::Output;
use crate::app::Context;
use crate::app::inventory::{self, FileFault, Total};
use crate::error::Result;
use crate::text::count;

/// Check skills against the format and the agents' limits
///
/// The format is that of Agent Skills. What `audit` finds stale is a warning. Exits 1 if there is an error. Calls no model.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let lint = inventory::lint(context, self.skill.as_deref())?;
        let line = |FileFault { file, fault }: &FileFault| {
            format!("{file}:{}: {}: {}", fault.line, fault.severity, fault.message)
        };
        let mut lines = Vec::new();
        for entry in &lint.inventory {
            lines.push(format!("{}: {}", entry.file, entry.summary()));
            lines.extend(lint.faults.iter().filter(|it| it.file == entry.file).map(|it| format!("  {}", line(it))));
        }
        let is_unreadable = |it: &&FileFault| lint.inventory.iter().all(|entry| entry.file != it.file);
        lines.extend(lint.faults.iter().filter(is_unreadable).map(line));
        let tally = [count(lint.errors, "error"), count(lint.warnings, "warning")].join(", ");
        lines.push(format!("\n{}: {tally}", count(lint.skills, "skill")));
        lines.extend(lint.totals.iter().map(Total::line));
        Ok(Output::new(&lint, lines.join("\n")).passing_if(lint.errors == 0))
    }
}
