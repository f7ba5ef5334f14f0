//! The run's line of versions, and the fate of every edit.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Version;
use super::candidate::{Candidate, Draft, Patch, Proposal, Unit, proposals};
use super::vet::{Refusal, Vetted};
use super::{Counts, Vetting};
use crate::error::Result;
use crate::record::{Fate, Race, Rejection, Round, Ruling, Source};
use crate::skill::{Document, Edit};
use crate::stats::Comparison;

/// Where a run keeps its work. A resumed run makes the same calls again and must get the same ids.
pub trait History {
    /// Commits one edit.
    fn propose(&mut self, parent: &Version, document: Rc<Document>, number: usize, edit: &Edit) -> Result<Version>;
    /// Commits the merge of some proposals into the run's line.
    fn merge(&mut self, line: &Version, document: Document, parts: &[(&Version, &Edit)]) -> Result<Version>;
    /// Keeps the proposals so far from being collected while they are measured. A resume writes any other commit again.
    fn protect(&mut self) -> Result<()>;
    fn record(&mut self, round: &Round) -> Result<()>;
}

/// What became of some edits, and why.
pub struct Settlement {
    pub fate: Fate,
    pub reason: String,
    /// What the optimizer is told, where that is not the reason. It may name no task outside `train`.
    pub feedback: Option<String>,
    /// Whether it was turned down for taking back an edit that had proved itself.
    pub is_overruled: bool,
}

impl Settlement {
    pub fn new(fate: Fate, reason: impl Into<String>) -> Self {
        Self { fate, reason: reason.into(), feedback: None, is_overruled: false }
    }
}

/// What `admit` made of the optimizer's drafts.
pub struct Admitted<'t> {
    pub candidates: Vec<Candidate<'t>>,
    /// Whether all that it wrote was refused for its form, as a model's is that cannot quote an anchor.
    pub is_malformed: bool,
}

pub struct Lineage<'a> {
    pub history: &'a mut dyn History,
    vetting: &'a Vetting,
    pub incumbent: Version,
    pub kept: Vec<Proposal>,
    /// By people, by earlier runs, and by this one.
    pub rejected: Vec<Rejection>,
    /// This run's edits that were refused or set aside, with what the optimizer is told of each.
    pub passed_over: Vec<(Edit, String)>,
    /// Those of them that would have taken back an edit that had proved itself.
    pub overruled: Vec<Edit>,
    /// The record of the round in play.
    pub round: Round,
    pub proposed: usize,
    undecided: BTreeMap<usize, Proposal>,
}

impl<'a> Lineage<'a> {
    pub fn new(
        history: &'a mut dyn History,
        vetting: &'a Vetting,
        start: Version,
        rejected: Vec<Rejection>,
        recorded: Counts,
    ) -> Self {
        Self {
            history,
            vetting,
            incumbent: start,
            kept: Vec::new(),
            rejected,
            passed_over: Vec::new(),
            overruled: Vec::new(),
            round: Round::default(),
            proposed: recorded.edits,
            undecided: BTreeMap::new(),
        }
    }

    /// Vets some drafts, records what is refused, and commits the rest.
    pub fn admit<'t>(&mut self, drafts: Vec<Draft>, source: Source) -> Result<Admitted<'t>> {
        let mut admitted =
            Admitted { candidates: Vec::new(), is_malformed: drafts.iter().any(|it| !it.edits.is_empty()) };
        let mut texts: Vec<Vec<String>> = Vec::new();
        for draft in drafts {
            for vetted in self.vetting.vet(draft, &self.incumbent.document, &self.rejected, self.round.learning_rate) {
                let Vetted { rewrite, units, refused } = vetted;
                admitted.is_malformed &=
                    rewrite.is_empty() && units.is_empty() && refused.iter().all(|it| it.is_malformed);
                refused.into_iter().for_each(|refusal| self.refuse(refusal, source));
                let text: Vec<String> =
                    rewrite.iter().chain(units.iter().flatten()).map(|it| it.after.digest().into()).collect();
                if text.is_empty() || texts.contains(&text) {
                    continue;
                }
                texts.push(text);
                let mut candidate = Vec::new();
                if !rewrite.is_empty() {
                    candidate.push(Unit { is_rewrite: true, ..self.commit(rewrite, source)? });
                }
                for patches in units {
                    candidate.push(self.commit(patches, source)?);
                }
                admitted.candidates.push(candidate);
            }
        }
        if !admitted.candidates.is_empty() {
            self.history.protect()?;
        }
        Ok(admitted)
    }

    fn next_number(&mut self) -> usize {
        self.round.proposed += 1;
        self.proposed += 1;
        self.proposed
    }

    pub fn refuse(&mut self, Refusal { edit, reason, feedback, .. }: Refusal, source: Source) {
        let edit = *edit;
        let number = self.next_number();
        self.passed_over.extend(feedback.map(|feedback| (edit.clone(), feedback)));
        let feedback = String::new();
        self.round.edits.push(Ruling {
            number,
            edit,
            source,
            commit: None,
            fate: Fate::Refused,
            reason,
            probes: None,
            bundle: 1,
            feedback,
        });
    }

    /// Commits patches one on another, the first on the incumbent.
    pub fn commit<'t>(&mut self, patches: Vec<Patch>, source: Source) -> Result<Unit<'t>> {
        let mut unit = Unit::default();
        let mut parent = self.incumbent.clone();
        for patch in patches {
            let number = self.next_number();
            parent = self.history.propose(&parent, patch.after.clone(), number, &patch.edit)?;
            let proposal = Proposal { number, source, patch, version: parent.clone() };
            self.undecided.insert(number, proposal.clone());
            unit.proposals.push(proposal);
        }
        Ok(unit)
    }

    /// The incumbent with some units. One that does not fit beside the others is taken out, and set aside.
    pub fn merge(&mut self, candidate: &mut Candidate) -> Result<Option<Version>> {
        let mut document = (*self.incumbent.document).clone();
        for unit in std::mem::take(candidate) {
            match unit.apply(&document).and_then(|after| self.vetting.check_whole(&document, &after).map(|()| after)) {
                Ok(after) => {
                    document = after;
                    candidate.push(unit);
                }
                Err(reason) => {
                    self.settle(&[unit], &Settlement::new(Fate::SetAside, format!("after other edits, {reason}")))
                }
            }
        }
        if candidate.is_empty() { Ok(None) } else { self.commit_merge(candidate, document).map(Some) }
    }

    /// As `merge`, for a trial that settles nothing. None if some unit does not fit.
    pub fn try_merge(&mut self, units: &[Unit]) -> Result<Option<Version>> {
        let Ok(document) =
            units.iter().try_fold((*self.incumbent.document).clone(), |document, unit| unit.apply(&document))
        else {
            return Ok(None);
        };
        match proposals(units).last() {
            None => Ok(Some(self.incumbent.clone())),
            Some(last) if *last.version.document == document => Ok(Some(last.version.clone())),
            Some(_) => self.commit_merge(units, document).map(Some),
        }
    }

    fn commit_merge(&mut self, units: &[Unit], document: Document) -> Result<Version> {
        let parts: Vec<(&Version, &Edit)> = proposals(units).map(|it| (&it.version, &it.patch.edit)).collect();
        self.history.merge(&self.incumbent, document, &parts)
    }

    /// Gives some units one fate, for one reason.
    pub fn settle(&mut self, units: &[Unit], settlement: &Settlement) {
        let Settlement { fate, reason, feedback, is_overruled } = settlement;
        let bundle = proposals(units).count();
        let feedback = feedback.as_ref().unwrap_or(reason);
        for (unit, proposal) in units.iter().flat_map(|unit| unit.proposals.iter().map(move |it| (unit, it))) {
            // An edit that is in two candidates has the fate that it meets first.
            if self.undecided.remove(&proposal.number).is_none() {
                continue;
            }
            let ruling = Ruling {
                number: proposal.number,
                edit: proposal.patch.edit.clone(),
                source: proposal.source,
                commit: Some(proposal.version.commit.clone()),
                fate: *fate,
                reason: reason.clone(),
                probes: unit.alone.filter(|_| unit.proposals.len() == 1),
                bundle,
                feedback: feedback.clone(),
            };
            match fate {
                Fate::Kept => self.kept.push(proposal.clone()),
                Fate::Rejected => self.rejected.push(Rejection::measured(&ruling, &self.round)),
                // The optimizer is shown a rewrite whole, and its pieces would tell it nothing.
                Fate::SetAside if unit.is_rewrite => {}
                Fate::Refused | Fate::SetAside => self.passed_over.push((ruling.edit.clone(), feedback.clone())),
            }
            self.overruled.extend(is_overruled.then(|| ruling.edit.clone()));
            self.round.edits.push(ruling);
        }
    }

    /// Records how a candidate did at the gate. A winner becomes the incumbent.
    pub fn note_race(
        &mut self,
        version: &Version,
        units: &[Unit],
        won: bool,
        reason: &str,
        comparison: Option<Comparison>,
    ) {
        let edits = proposals(units).map(|proposal| proposal.number).collect();
        self.round.gates.push(Race { commit: version.commit.clone(), edits, won, reason: reason.into(), comparison });
        if won {
            self.incumbent = version.clone();
        }
    }

    pub fn set_aside_the_rest(&mut self) {
        for proposal in self.undecided.clone().into_values() {
            let unit = Unit { proposals: vec![proposal], ..Unit::default() };
            self.settle(&[unit], &Settlement::new(Fate::SetAside, "the run ended before it was judged"));
        }
    }

    pub fn close_round(&mut self) -> Round {
        let next = Round { learning_rate: self.round.learning_rate, ..Round::default() };
        Round { incumbent: self.incumbent.commit.clone(), ..std::mem::replace(&mut self.round, next) }
    }
}
