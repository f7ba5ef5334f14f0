//! The run's line of leaders, and the fate of every edit.

use std::collections::{BTreeMap, HashSet};
use std::rc::Rc;

use super::candidate::{Candidate, CommittedEdit, Draft, EditSet, Patch, committed_edits};
use super::table::Table;
use super::version::Version;
use super::vet::{OwnersLines, Refusal, Vetted, Vetting};
use crate::error::Result;
use crate::record::{Fate, Race, Rejection, Round, Ruling, Source};
use crate::redact::redact;
use crate::skill::{Document, Edit};
use crate::stats::Comparison;
use crate::tasks::Task;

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
}

impl Settlement {
    pub fn new(fate: Fate, reason: impl Into<String>) -> Self {
        Self { fate, reason: reason.into(), feedback: None }
    }

    pub fn feedback(&self) -> &str {
        self.feedback.as_ref().unwrap_or(&self.reason)
    }
}

/// What `admit` made of the optimizer's drafts.
pub struct Admitted {
    pub candidates: Vec<Candidate>,
    /// Whether all that it wrote was refused for its form, as a model's is that cannot quote an anchor.
    pub is_malformed: bool,
}

/// A version that has led, with the edits that made it.
pub struct Leader {
    pub version: Version,
    pub edit_sets: Vec<EditSet>,
}

pub struct Lineage<'a> {
    pub history: &'a mut dyn History,
    vetting: &'a Vetting,
    pub owner: OwnersLines,
    /// The starting text first, and the present leader last.
    pub leaders: Vec<Leader>,
    /// By people, by earlier runs, and by this one.
    pub rejected: Vec<Rejection>,
    /// This run's edits that were refused or set aside, with what the optimizer is told of each.
    pub passed_over: Vec<(Edit, String)>,
    /// The record of the round in play.
    pub round: Round,
    pub proposed: usize,
    /// The digests of the texts that have raced.
    pub raced: HashSet<String>,
    undecided: BTreeMap<usize, CommittedEdit>,
}

impl<'a> Lineage<'a> {
    pub fn new(history: &'a mut dyn History, vetting: &'a Vetting, start: Version, rejected: Vec<Rejection>) -> Self {
        Self {
            history,
            vetting,
            owner: OwnersLines::of(&start.document),
            raced: HashSet::from([start.document.digest().to_owned()]),
            leaders: vec![Leader { version: start, edit_sets: Vec::new() }],
            rejected,
            passed_over: Vec::new(),
            round: Round::default(),
            proposed: 0,
            undecided: BTreeMap::new(),
        }
    }

    pub fn start(&self) -> &Version {
        &self.leaders[0].version
    }

    pub fn leader(&self) -> &Version {
        &self.leaders[self.leaders.len() - 1].version
    }

    pub fn kept(&self) -> Vec<&EditSet> {
        self.leaders.iter().flat_map(|leader| &leader.edit_sets).collect()
    }

    /// The leader's score less the starting text's. Both were picked by their results, so it is no evidence.
    pub fn gain(&self, table: &Table, tasks: &[&Task]) -> f64 {
        table.estimate(self.leader(), tasks) - table.estimate(self.start(), tasks)
    }

    /// Whether each scored rollout of a task under a leader was a full success, the earliest leader's first.
    pub fn results(&self, table: &Table, task: &Task) -> Vec<bool> {
        let rollouts = self.leaders.iter().flat_map(|leader| table.samples(&leader.version, task));
        rollouts.filter(|it| it.grade().is_some()).map(|it| !table.falls_short(it)).collect()
    }

    /// Vets some drafts, records what is refused, and commits the rest.
    pub fn admit(&mut self, drafts: Vec<Draft>, source: Source) -> Result<Admitted> {
        let mut admitted =
            Admitted { candidates: Vec::new(), is_malformed: drafts.iter().any(|it| !it.edits.is_empty()) };
        let mut texts: Vec<Vec<String>> = Vec::new();
        for draft in drafts {
            let skill = &self.leader().document;
            let Vetted { rewrite, edit_sets, refused } =
                self.vetting.vet(draft, skill, &self.owner, &self.rejected, self.round.learning_rate);
            admitted.is_malformed &=
                rewrite.is_empty() && edit_sets.is_empty() && refused.iter().all(|it| it.is_malformed);
            refused.into_iter().for_each(|refusal| self.refuse(refusal, source));
            let text: Vec<String> =
                rewrite.iter().chain(edit_sets.iter().flatten()).map(|it| it.after.digest().into()).collect();
            let has_raced = edit_sets.is_empty() && text.last().is_some_and(|last| self.raced.contains(last));
            if text.is_empty() || texts.contains(&text) || has_raced {
                continue;
            }
            texts.push(text);
            let mut candidate = Vec::new();
            if !rewrite.is_empty() {
                candidate.push(EditSet { is_rewrite: true, ..self.commit(rewrite, source)? });
            }
            for patches in edit_sets {
                candidate.push(self.commit(patches, source)?);
            }
            admitted.candidates.push(Candidate::of(candidate));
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
        // It is recorded, and a secret may be just what it was refused for.
        let edit = Edit { anchor: redact(&edit.anchor), content: redact(&edit.content), ..*edit };
        let number = self.next_number();
        self.passed_over.extend(feedback.map(|feedback| (edit.clone(), feedback)));
        self.round.edits.push(Ruling {
            number,
            edit,
            source,
            commit: None,
            fate: Fate::Refused,
            reason,
            probes: None,
            bundle: 1,
            feedback: String::new(),
        });
    }

    /// Commits patches one on another, the first on the leader.
    pub fn commit(&mut self, patches: Vec<Patch>, source: Source) -> Result<EditSet> {
        let mut edit_set = EditSet::default();
        let mut parent = self.leader().clone();
        for patch in patches {
            let number = self.next_number();
            parent = self.history.propose(&parent, patch.after.clone(), number, &patch.edit)?;
            let committed = CommittedEdit { number, source, patch, version: parent.clone() };
            self.undecided.insert(number, committed.clone());
            edit_set.commits.push(committed);
        }
        Ok(EditSet { removed: self.owner.lost(&self.leader().document, &parent.document), ..edit_set })
    }

    /// The leader with some edit sets. One that does not fit beside the others is taken out, and set aside.
    pub fn merge(&mut self, edit_sets: &mut Vec<EditSet>) -> Result<Option<Version>> {
        let mut document = (*self.leader().document).clone();
        for mut edit_set in std::mem::take(edit_sets) {
            match self.apply(&mut edit_set, &document) {
                Ok(after) => {
                    document = after;
                    edit_sets.push(edit_set);
                }
                Err(reason) => {
                    self.settle(&[edit_set], &Settlement::new(Fate::SetAside, format!("after other edits, {reason}")))
                }
            }
        }
        if edit_sets.is_empty() { Ok(None) } else { self.commit_merge(edit_sets, document).map(Some) }
    }

    fn apply(&self, edit_set: &mut EditSet, document: &Document) -> Result<Document, String> {
        let after = edit_set.apply(document)?;
        self.vetting.check_whole(document, &after)?;
        // Two edits that each leave a copy of a line may together leave none.
        match self.owner.lost(document, &after) {
            lost if edit_set.commits[0].source == Source::Shrink => edit_set.removed = lost,
            lost if lost.iter().all(|line| edit_set.removed.contains(line)) => {}
            _ => return Err("it would remove a line of the owner's".into()),
        }
        Ok(after)
    }

    /// As `merge`, for a trial that settles nothing. None if some edit set does not fit.
    pub fn try_merge(&mut self, edit_sets: &[EditSet]) -> Result<Option<Version>> {
        match edit_sets
            .iter()
            .try_fold((*self.leader().document).clone(), |document, edit_set| edit_set.apply(&document))
        {
            Ok(_) if edit_sets.is_empty() => Ok(Some(self.leader().clone())),
            Ok(document) => self.commit_merge(edit_sets, document).map(Some),
            Err(_) => Ok(None),
        }
    }

    fn commit_merge(&mut self, edit_sets: &[EditSet], document: Document) -> Result<Version> {
        let parts: Vec<(&Version, &Edit)> =
            committed_edits(edit_sets).map(|it| (&it.version, &it.patch.edit)).collect();
        self.history.merge(&self.leader().clone(), document, &parts)
    }

    /// Gives some edit sets one fate, for one reason.
    pub fn settle(&mut self, edit_sets: &[EditSet], settlement: &Settlement) {
        let bundle = committed_edits(edit_sets).count();
        for (edit_set, committed) in
            edit_sets.iter().flat_map(|edit_set| edit_set.commits.iter().map(move |it| (edit_set, it)))
        {
            self.undecided.remove(&committed.number);
            let ruling = Ruling {
                number: committed.number,
                edit: committed.patch.edit.clone(),
                source: committed.source,
                commit: Some(committed.version.commit.clone()),
                fate: settlement.fate,
                reason: settlement.reason.clone(),
                probes: edit_set.probes,
                bundle,
                feedback: settlement.feedback().to_owned(),
            };
            match settlement.fate {
                Fate::Rejected => self.rejected.push(Rejection::measured(&ruling, &self.round)),
                // The optimizer is shown a whole text whole, and its pieces would tell it nothing.
                Fate::SetAside if !edit_set.is_rewrite => {
                    self.passed_over.push((ruling.edit.clone(), ruling.feedback.clone()))
                }
                _ => {}
            }
            self.round.edits.push(ruling);
        }
    }

    /// Records how a candidate did against the leader. One that is kept becomes the leader.
    pub fn record_race(
        &mut self,
        version: &Version,
        edit_sets: &[EditSet],
        settlement: &Settlement,
        comparison: Option<Comparison>,
    ) {
        let edits = committed_edits(edit_sets).map(|committed| committed.number).collect();
        let won = settlement.fate == Fate::Kept;
        let reason = settlement.reason.clone();
        self.round.races.push(Race { commit: version.commit.clone(), edits, won, reason, comparison });
        self.raced.insert(version.document.digest().to_owned());
        if won {
            self.leaders.push(Leader { version: version.clone(), edit_sets: edit_sets.to_vec() });
        }
    }

    /// Gives the lead back to an earlier leader, and sets aside the edits that came after it.
    pub fn reinstate(&mut self, place: usize, reason: &str) {
        for leader in self.leaders.split_off(place + 1) {
            self.settle(&leader.edit_sets, &Settlement::new(Fate::SetAside, reason));
        }
    }

    pub fn set_aside_the_rest(&mut self) {
        for committed in self.undecided.clone().into_values() {
            let edit_set = EditSet { commits: vec![committed], ..EditSet::default() };
            self.settle(&[edit_set], &Settlement::new(Fate::SetAside, "the run ended before it was judged"));
        }
    }

    pub fn close_round(&mut self) -> Round {
        let next = Round { learning_rate: self.round.learning_rate, ..Round::default() };
        Round { incumbent: self.leader().commit.clone(), ..std::mem::replace(&mut self.round, next) }
    }
}
