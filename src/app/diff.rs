//! What adopting would change, or what lies between two versions.

use serde::Serialize;

use super::{Subject, revision};
use crate::error::Result;
use crate::git::Id;
use crate::report;
use crate::store::{Own, WorkingCopy};

#[derive(Serialize)]
pub struct Diff {
    pub skill: String,
    pub file: String,
    /// The version that would be adopted.
    pub commit: Option<String>,
    pub diff: String,
}

pub fn diff(subject: &Subject, rev: Option<&str>, to: Option<&str>) -> Result<Diff> {
    let store = &subject.store;
    let path = subject.path_in_repository();
    let (commit, old, new) = match (rev, to) {
        (Some(old), Some(new)) => {
            let [old, new] = [old, new].map(|typed| revision::document(subject, typed).map(|it| it.text().to_owned()));
            (None, old?, new?)
        }
        (typed, _) => {
            let commit = version(subject, typed)?;
            let copy = store.copy(&subject.skill)?;
            (Some(commit.to_string()), copy.text.clone(), adopted(subject, &copy, commit, typed.is_some())?)
        }
    };
    Ok(Diff { skill: store.name.clone(), diff: report::patch(&path, &old, &new), file: path, commit })
}

fn version(subject: &Subject, typed: Option<&str>) -> Result<Id> {
    match (typed, subject.store.offer()?) {
        (Some(typed), _) => revision::commit(subject, typed),
        (None, Some((record, proposal))) => {
            let label = record.proposal()?.map_or(Ok("unconfirmed"), |it| subject.store.label_of_proposal(it))?;
            report::note(&format!("this is the {label} proposal of run {}", record.run));
            Ok(proposal)
        }
        (None, None) => revision::best(subject),
    }
}

/// The copy as it would be with a version. One that `best` has left behind is shown as it stands.
fn adopted(subject: &Subject, copy: &WorkingCopy, commit: Id, is_named: bool) -> Result<String> {
    let store = &subject.store;
    let best = revision::best(subject)?;
    if is_named && !store.have_one_tree(commit, best)? && store.is_on_best(commit, best)? {
        return store.text(commit);
    }
    let blend = store.blend(Own { branch: (!is_named).then_some("HEAD"), ..copy.into() }, commit, &store.vetoed()?)?;
    if blend.text.is_none() {
        report::warn("your changes clash with this version, so the diff also undoes them");
    }
    Ok(blend.text.unwrap_or(blend.theirs))
}
