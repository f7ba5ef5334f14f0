mod pushed;
mod skills;

use std::process::ExitCode;

use serde::Serialize;
use serde_json::json;

use super::base::Base;
use super::context::Context;
use crate::config::Guarding;
use crate::error::Result;
use crate::report::{self, Format, figures, markdown};
use crate::skill::Severity;
use crate::text::count;
use pushed::Push;

/// Check the skills in some commits, by default those that no remote has. It calls no model
///
/// It stops an invalid skill, conflict markers, a secret, and an edit that a person rejected or reverted.
/// As the pre-push hook it also stops a moved pin and a rewritten best. Exits 1 if there is an error.
#[derive(clap::Args)]
pub struct Args {
    /// A commit, or BASE..TIP [default: HEAD]
    #[arg(value_name = "COMMITS")]
    range: Option<String>,
    /// Read the ref updates that git gives a pre-push hook on stdin
    #[arg(long, value_name = "REMOTE", conflicts_with = "range")]
    pre_push: Option<String>,
    /// Take the config from this commit, and not from the checkout
    #[arg(long, value_name = "REV")]
    config_from: Option<String>,
    /// How to print the result
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    #[command(flatten)]
    guarding: Guarding,
}

#[derive(Serialize)]
struct Finding {
    rule: &'static str,
    severity: Severity,
    /// A file with its line, or a ref.
    place: String,
    message: String,
    hint: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<ExitCode> {
        let repo = context.repository()?;
        let Push { spans, mut findings } = match &self.pre_push {
            Some(remote) => Push::from_hook(repo, remote)?,
            None => Push::of(repo, self.range.as_deref())?,
        };
        let base = self.config_from.as_deref().map(|rev| Base::new(repo, rev)).transpose()?;
        let config_root = base.as_ref().map_or(context.surroundings.root.as_path(), Base::root);
        let mut checked = std::collections::BTreeSet::new();
        for span in &spans {
            let inspection = skills::Inspection { repo, span, config_root, guarding: &self.guarding };
            checked.extend(inspection.run(&mut findings)?);
        }
        let mut seen = std::collections::HashSet::new();
        findings.retain(|finding| seen.insert((finding.place.clone(), finding.message.clone())));

        let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
        let warnings = findings.len() - errors;
        let tally = format!(
            "{}: {}, {}",
            count(checked.len(), "changed skill"),
            count(errors, "error"),
            count(warnings, "warning")
        );
        let line = |it: &Finding| {
            let hint = it.hint.as_ref().map_or_else(String::new, |hint| format!("\n  hint: {hint}"));
            format!("{}: {}: {}{hint}\n", it.place, figures::name(&it.severity), it.message)
        };
        let listed: String = findings.iter().map(line).collect();
        match self.format.given(context.json) {
            Format::Json => report::print_json(
                &json!({"skills": checked, "errors": errors, "warnings": warnings, "findings": findings}),
            ),
            Format::Markdown => {
                report::print(&format!("### Skill check\n\n{tally}.\n\n{}", markdown::verbatim(&listed)))
            }
            Format::Text if self.pre_push.is_none() => report::print(&format!("{listed}{tally}")),
            // A hook speaks on stderr, and only when it has something to say.
            Format::Text if errors > 0 => {
                report::note(&format!("{listed}git skillopt stopped this push; `git push --no-verify` skips the check"))
            }
            Format::Text if warnings > 0 => report::note(listed.trim_end()),
            Format::Text => {}
        }
        Ok(super::exit_code(errors == 0))
    }
}
