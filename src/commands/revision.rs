//! From a word that a person typed to a version of the skill.

use super::context::Subject;
use crate::error::{Error, Result};
use crate::git::Id;
use crate::skill::Document;
use crate::store::{self, Run, RunRecord};

/// A run by `last`, or by its id or the start or end of it.
pub fn run(subject: &Subject, typed: &str) -> Result<Option<Run>> {
    let is_meant = |id: &str| typed == "last" || (typed.len() >= 4 && (id.starts_with(typed) || id.ends_with(typed)));
    subject
        .store
        .run_tips()?
        .into_iter()
        .find(|(id, _)| is_meant(id))
        .map(|(_, tip)| subject.store.run_at(tip))
        .transpose()
}

pub fn proposal_of(record: &RunRecord) -> Result<Option<Id>> {
    record.conclusion.as_ref().and_then(|it| it.proposal.as_deref()).map(store::id).transpose()
}

pub fn untrained(subject: &Subject) -> Error {
    Error::usage(format!("{} has not been trained yet", subject.store.name))
        .hint(format!("run `git skillopt run {}`", subject.argument))
}

pub fn best(subject: &Subject) -> Result<Id> {
    subject.store.best()?.ok_or_else(|| untrained(subject))
}

/// The unconfirmed proposal, and the run that made it.
pub fn offer(subject: &Subject) -> Result<Option<(RunRecord, Id)>> {
    let Some(run) = subject.store.offer(subject.store.best()?)? else { return Ok(None) };
    Ok(proposal_of(&run.record)?.map(|proposal| (run.record, proposal)))
}

fn any_commit(subject: &Subject, typed: &str) -> Result<Id> {
    let found = match (typed, run(subject, typed)?) {
        ("best", _) => Some(best(subject)?),
        ("proposal", _) => offer(subject)?.map(|(_, proposal)| proposal),
        (_, Some(run)) => Some(proposal_of(&run.record)?.map_or_else(|| store::id(&run.record.start), Ok)?),
        (_, None) => subject.store.repo.resolve(typed)?,
    };
    found.ok_or_else(|| {
        Error::usage(format!("{} has no version called \"{typed}\"", subject.store.name))
            .hint(format!("name `best`, a run from `git skillopt log {}`, or a commit", subject.argument))
    })
}

/// A commit of the skill's own history.
pub fn commit(subject: &Subject, typed: &str) -> Result<Id> {
    let commit = any_commit(subject, typed)?;
    if !subject.store.is_own(commit)? {
        return Err(Error::usage(format!("\"{typed}\" is not in the history of {}", subject.store.best_branch()))
            .hint("name `best`, a run or a proposal; to start from another text, put it in your copy of the skill"));
    }
    Ok(commit)
}

/// The skill in its own history, or at its usual path in any other commit.
pub fn document(subject: &Subject, typed: &str) -> Result<Document> {
    let (store, commit) = (&subject.store, any_commit(subject, typed)?);
    let path = if store.is_own(commit)? { store.file.clone() } else { subject.path_in_repository() };
    store.repo.read(commit, &path)?.map(Document::new).ok_or_else(|| {
        Error::usage(format!("there is no {path} in \"{typed}\"")).hint("name a commit that has the skill")
    })
}
