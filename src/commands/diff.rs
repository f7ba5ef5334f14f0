use serde_json::json;

use super::context::{Context, Subject};
use super::revision;
use crate::error::Result;
use crate::git::Id;
use crate::report;
use crate::store::{Copy, Own};

/// Show what adopting would change in your copy of a skill
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// `best`, a pin, a run or a commit [default: the unconfirmed proposal, or else best]
    rev: Option<String>,
    /// A second version, to show the way from the first to this one instead
    to: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let (store, path) = (&subject.store, subject.path_in_repository());
        let (commit, old, new) = match (self.rev.as_deref(), self.to.as_deref()) {
            (Some(old), Some(new)) => {
                let [old, new] =
                    [old, new].map(|typed| revision::document(&subject, typed).map(|it| it.text().to_owned()));
                (None, old?, new?)
            }
            (typed, _) => {
                let (commit, copy) = (version(&subject, typed)?, store.copy(&subject.skill)?);
                (Some(commit.to_string()), copy.text.clone(), adopted(&subject, &copy, commit, typed.is_some())?)
            }
        };
        let patch = report::patch(&path, &old, &new);
        if context.json {
            report::print_json(&json!({"skill": store.name, "file": path, "commit": commit, "diff": patch}));
        } else if patch.is_empty() {
            report::note(if self.to.is_some() { "they are the same" } else { "adopting would change nothing" });
        } else {
            report::print_patch(&patch);
        }
        Ok(())
    }
}

fn version(subject: &Subject, typed: Option<&str>) -> Result<Id> {
    match (typed, subject.store.offer()?) {
        (Some(typed), _) => revision::commit(subject, typed),
        (None, Some((record, proposal))) => {
            report::note(&format!("this is the unconfirmed proposal of run {}", record.run));
            Ok(proposal)
        }
        (None, None) => revision::best(subject),
    }
}

/// The copy as it would be with a version. One that `best` has left behind is shown as it stands.
fn adopted(subject: &Subject, copy: &Copy, commit: Id, is_named: bool) -> Result<String> {
    let (store, best) = (&subject.store, revision::best(subject)?);
    if !store.have_one_tree(commit, best)? && store.is_on_best(commit, best)? {
        return store.text(commit);
    }
    let blend = store.blend(Own { branch: (!is_named).then_some("HEAD"), ..copy.into() }, commit, &store.vetoed()?)?;
    if blend.text.is_none() {
        report::warn("your changes clash with this version, so the diff also undoes them");
    }
    Ok(blend.text.unwrap_or(blend.theirs))
}
