//! Turning edits down, and lifting that.

use serde::Serialize;

use super::{Subject, revision};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::store::{self, RUN_TRAILER, TrainedEdit, UndoStep};

/// The edits that a person means.
pub struct Selection {
    /// None is the latest result.
    pub proposal: Option<String>,
    /// None named is all of its edits.
    pub edits: Vec<String>,
}

#[derive(Serialize)]
pub struct Rejected {
    pub skill: String,
    pub rejected: Vec<TrainedEdit>,
    /// The new `best`, if it had any of them.
    pub best: Option<String>,
    #[serde(skip)]
    pub is_in_copy: bool,
}

#[derive(Serialize)]
pub struct Lifted {
    pub skill: String,
    pub lifted: Vec<TrainedEdit>,
}

impl Selection {
    pub fn reject(&self, subject: &Subject, reason: Option<&str>) -> Result<Rejected> {
        let store = &subject.store;
        let _attempt = store.begin("reject")?;
        let (version, edits) = self.edits(subject)?;
        let reason = reason.filter(|reason| !reason.trim().is_empty()).ok_or_else(|| {
            Error::usage("a rejection needs a reason, which later runs read")
                .hint("add --reason \"what is wrong with it\"")
        })?;
        let rollback = store.roll_back_edits(revision::best(subject)?, &edits)?;
        let mut step = UndoStep::new("reject");
        if rollback.is_some() {
            store.ensure_best_is_free()?;
        }
        store.veto(&mut step, &edits, false, reason, version)?;
        rollback.iter().try_for_each(|rollback| store.land(rollback, &mut step))?;

        let copy = store.copy(&subject.skill)?;
        Ok(Rejected {
            skill: store.name.clone(),
            is_in_copy: edits.iter().any(|edit| edit.change.is_in(&copy.text)),
            rejected: edits,
            best: rollback.map(|it| it.commit.to_string()),
        })
    }

    /// The edits that were named, and their version if all of it was.
    fn edits(&self, subject: &Subject) -> Result<(Option<Id>, Vec<TrainedEdit>)> {
        let store = &subject.store;
        let version = self
            .proposal
            .as_deref()
            .map_or_else(|| revision::latest(subject), |typed| revision::commit(subject, typed))?;
        let commit = store.repo.commit(version)?;
        let run = commit.trailer(RUN_TRAILER).map(|run| store.run(run)).transpose()?.flatten();
        if !self.edits.is_empty() {
            let mut choices = if self.proposal.is_some() { store.lineage(&[version])? } else { store.known_edits()? };
            // An edit that lost is in no version, and only its run knows it.
            for run in run.into_iter().chain(store.runs()?.take(usize::from(self.proposal.is_none())).flatten()) {
                for proposal in
                    store.rounds(&run)?.iter().flat_map(|round| &round.edits).flat_map(|ruling| &ruling.commit)
                {
                    let edit = store.edit_at(store::id(proposal)?)?;
                    choices.extend(edit.filter(|edit| !choices.iter().any(|known| known.commit == edit.commit)));
                }
            }
            return Ok((None, revision::edits(&self.edits, &choices, "in that run")?));
        }
        if let Some(edit) = store.edit_at(version)? {
            return Ok((None, vec![edit]));
        }
        let before = run.map(|run| store::id(&run.record.best)).transpose()?.or(commit.parents.first().copied());
        match before.map_or(Ok(Vec::new()), |before| store.edits_beyond(version, &store.text(before)?))? {
            edits if edits.is_empty() => Err(Error::usage("that version brings no trained edit to reject")
                .hint(format!("name a run from `git skillopt log {}`, or an edit with --edit", subject.argument))),
            edits => Ok((Some(version), edits)),
        }
    }

    pub fn lift(&self, subject: &Subject) -> Result<Lifted> {
        let _attempt = subject.store.begin("reject")?;
        let store = &subject.store;
        let mut step = UndoStep::new("reject");
        let mut vetoes = store.vetoes()?;
        if self.proposal.is_some() && self.edits.is_empty() {
            let (_, edits) = self.edits(subject)?;
            vetoes.retain(|veto| edits.iter().any(|edit| veto.covers(&edit.change)));
        } else if !self.edits.is_empty() {
            let edits = revision::edits(
                &self.edits,
                &vetoes.iter().map(|veto| veto.edit.clone()).collect::<Vec<_>>(),
                "that is rejected",
            )?;
            vetoes.retain(|veto| edits.iter().any(|edit| veto.covers(&edit.change)));
        } else if let Some(latest) = vetoes.last().map(|veto| veto.decision.clone()) {
            vetoes.retain(|veto| veto.decision == latest);
        }
        if vetoes.is_empty() {
            return Err(Error::usage("none of that is rejected")
                .hint(format!("`git skillopt status {}` lists what is", subject.argument)));
        }
        store.lift(&mut step, &vetoes)?;
        Ok(Lifted { skill: store.name.clone(), lifted: vetoes.into_iter().map(|veto| veto.edit).collect() })
    }
}
