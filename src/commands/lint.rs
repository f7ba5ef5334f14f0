use std::process::ExitCode;

use serde_json::json;

use super::context::Context;
use crate::error::Result;
use crate::report::figures;
use crate::skill::Severity;
use crate::text::count;

/// Check a skill, or all of them, against the Agent Skills rules
///
/// Exits 1 if there is an error. Calls no model.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let skills = context.skills(self.skill.as_deref())?;
        let (mut lines, mut faults, mut errors) = (Vec::new(), Vec::new(), 0);
        for skill in &skills {
            let file = context.shown(&skill.file);
            for fault in skill.faults() {
                errors += usize::from(fault.severity == Severity::Error);
                lines.push(format!("{file}:{}: {}: {}", fault.line, figures::name(&fault.severity), fault.message));
                let mut fields = json!(fault);
                fields["file"] = json!(file);
                faults.push(fields);
            }
        }
        let warnings = faults.len() - errors;
        lines.push(format!(
            "{}: {}, {}",
            count(skills.len(), "skill"),
            count(errors, "error"),
            count(warnings, "warning")
        ));
        context.print(
            json!({"skills": skills.len(), "errors": errors, "warnings": warnings, "faults": faults}),
            &lines.join("\n"),
        );
        Ok(super::exit_code(errors == 0))
    }
}
