//! Reading the records: the runs of every skill, and one proposal.

use super::{Context, Subject, revision};
use crate::error::Result;
use crate::record::{LoggedRollout, Race, Ruling};
use crate::report;
use crate::report::standing::ReportedRun;
use crate::store::{self, RUN_TRAILER, RunRecord, Store, Veto};

/// The latest runs of a skill, or of all of them, the latest first.
pub fn runs(context: &Context, skill: Option<&str>, most: usize) -> Result<Vec<ReportedRun>> {
    let mut records = Vec::new();
    for subject in context.trained(skill)? {
        let vetoes = subject.store.vetoes()?;
        for run in subject.store.runs()?.take(most) {
            records.push(reported(&subject.store, run?.record, &vetoes)?);
        }
    }
    records.sort_by(|a, b| b.record.run.cmp(&a.record.run));
    records.truncate(most);
    Ok(records)
}

/// With its bill so far, and those of `vetoes` that concern its result.
pub fn reported(store: &Store, record: RunRecord, vetoes: &[Veto]) -> Result<ReportedRun> {
    let edits = match record.proposal()?.filter(|_| !vetoes.is_empty()) {
        Some(proposal) => store.edits_beyond(proposal, &store.text(store::id(&record.best)?)?)?,
        None => Vec::new(),
    };
    let own = vetoes.iter().filter(|veto| edits.iter().any(|edit| veto.covers(&edit.change)));
    let left = edits.iter().filter(|edit| !Veto::any_covers(vetoes, &edit.change));
    let record = store.with_bill_so_far(record);
    Ok(ReportedRun { record, vetoes: own.cloned().collect(), edits_left: left.count(), is_taken_out: false })
}

/// For a run that is shown with advice, which also depends on what the person's branch did with its result.
pub fn reported_with_advice(subject: &Subject, record: RunRecord) -> Result<ReportedRun> {
    let store = &subject.store;
    let run = reported(store, record, &store.vetoes()?)?;
    let Some(proposal) = run.record.proposal()? else { return Ok(run) };
    // A run can be read where its skill's file cannot, and then there is nothing to compare.
    let Ok(copy) = store.copy(&subject.skill) else { return Ok(run) };
    let blend = store.merge(&copy, proposal)?;
    Ok(ReportedRun { is_taken_out: blend.is_reverted && blend.text.as_ref() == Some(&copy.text), ..run })
}

/// A commit of a skill's own history, and what its run's record says of it.
#[derive(serde::Serialize)]
pub struct ProposalRecord {
    pub commit: String,
    pub run: String,
    pub message: String,
    pub edit: Option<Ruling>,
    pub gate: Option<Race>,
    pub diff: String,
    pub rollouts: Vec<LoggedRollout>,
}

/// None if the word names no commit of the skill.
pub fn proposal(subject: &Subject, typed: &str) -> Result<Option<ProposalRecord>> {
    let store = &subject.store;
    let Ok(id) = revision::commit(subject, typed) else { return Ok(None) };
    let commit = store.repo.commit(id)?;
    let name = id.to_string();
    let run = commit.trailer(RUN_TRAILER).map(|run| store.run(run)).transpose()?.flatten();
    let rounds = run.as_ref().map_or(Ok(Vec::new()), |run| store.rounds(run))?;
    let mut rollouts = run.as_ref().map_or(Ok(Vec::new()), |run| store.rollouts(run))?;
    rollouts.retain(|it| it.skill == name);
    let before = commit.parents.first().map_or(Ok(String::new()), |parent| store.text(*parent))?;
    Ok(Some(ProposalRecord {
        run: run.map(|run| run.record.run).unwrap_or_default(),
        edit: rounds.iter().flat_map(|round| &round.edits).rfind(|it| it.commit.as_ref() == Some(&name)).cloned(),
        gate: rounds.iter().flat_map(|round| &round.races).rfind(|race| race.commit == name).cloned(),
        diff: report::patch(&store.file, &before, &store.text(id)?),
        commit: name,
        message: commit.message,
        rollouts,
    }))
}
