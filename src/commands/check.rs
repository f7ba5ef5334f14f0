use super::output::{Output, Text};
use crate::app::Context;
use crate::app::check::{self, Checked, Finding, Push};
use crate::config::Guarding;
use crate::error::Result;
use crate::report::{Format, markdown};
use crate::text::count;

/// Check the skills in some commits before they are pushed
///
/// By default it reads the commits that no remote has. It calls no model.
/// It stops an invalid skill, conflict markers, a secret, and an edit that a person rejected or reverted.
/// It warns of a line that the commits make stale, even if they do not touch its file.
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

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let push = match &self.pre_push {
            Some(remote) => Push::from_hook(context.repository()?, remote)?,
            None => Push::of(context.repository()?, self.range.as_deref())?,
        };
        let checked = check::check(context, push, self.config_from.as_deref(), &self.guarding)?;
        let Checked { errors, warnings, .. } = checked;
        let skills = count(checked.skills.len(), "changed skill");
        let tally = format!("{skills}: {}, {}", count(errors, "error"), count(warnings, "warning"));
        let listed: String = checked.findings.iter().map(line).collect();
        let text = match self.format {
            Format::Markdown => format!("### Skill check\n\n{tally}.\n\n{}", markdown::verbatim(&listed)).into(),
            _ if self.pre_push.is_none() => format!("{listed}{tally}").into(),
            // A hook speaks on stderr, and only when it has something to say.
            _ if errors > 0 => {
                Text::Note(format!("{listed}git skillopt stopped this push; `git push --no-verify` skips the check"))
            }
            _ if warnings > 0 => Text::Note(listed.trim_end().into()),
            _ => Text::Nothing,
        };
        Ok(Output::new(&checked, text).in_format(self.format).passing_if(errors == 0))
    }
}

fn line(it: &Finding) -> String {
    let hint = it.hint.as_ref().map_or_else(String::new, |hint| format!("\n  hint: {hint}"));
    format!("{}: {}: {}{hint}\n", it.place, it.severity, it.message)
}
