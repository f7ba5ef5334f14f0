use serde_json::json;

use super::context::Context;
use super::revision;
use crate::error::Result;
use crate::report;

/// Show what adopting would change in your copy of a skill
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Compare with `best`, a run or a commit [default: the unconfirmed proposal, or else best]
    rev: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let (store, copy) = (&subject.store, subject.store.copy(&subject.skill)?);
        let commit = match (self.rev.as_deref(), revision::offer(&subject)?) {
            (Some(typed), _) => revision::commit(&subject, typed)?,
            (None, Some((record, proposal))) => {
                report::note(&format!("this is the unconfirmed proposal of run {}", record.run));
                proposal
            }
            (None, None) => revision::best(&subject)?,
        };
        let text = match store.merge(&copy, commit)?.1 {
            Some(merged) => merged,
            None => {
                report::warn("your changes clash with this version, so the diff also undoes them");
                store.version(commit)?.document.text().to_owned()
            }
        };
        let path = subject.path_in_repository();
        let patch = report::patch(&path, &copy.text, &text);
        if context.json {
            report::print_json(
                &json!({"skill": store.name, "file": path, "commit": commit.to_string(), "diff": patch}),
            );
        } else if patch.is_empty() {
            report::note("your copy has all of it");
        } else {
            report::print_patch(&patch);
        }
        Ok(())
    }
}
