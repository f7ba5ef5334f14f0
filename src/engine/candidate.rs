//! Edits on their way from the optimizer to a verdict.

use std::rc::Rc;

use super::Version;
use super::task_stats::Example;
use crate::record::{Probes, Source};
use crate::skill::{Change, Document, Edit};

/// What the optimizer wrote for one candidate.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub edits: Vec<Edit>,
    pub rewrite: Option<Rewrite>,
}

#[derive(Clone, Debug, Default)]
pub struct Rewrite {
    pub body: String,
    pub rationale: String,
    /// Why it leaves out what it leaves out.
    pub dropped: String,
}

/// An edit that has passed vetting, with the texts on either side of it.
#[derive(Clone, Debug)]
pub struct Patch {
    pub edit: Edit,
    /// How to make it on another text: the edit itself, or the two halves of a move. A piece of a rewrite has none.
    pub script: Vec<Edit>,
    pub before: Rc<Document>,
    pub after: Rc<Document>,
}

impl Patch {
    pub fn change(&self) -> Change {
        Change::between(self.before.text(), self.after.text())
    }

    pub fn apply(&self, document: &Document) -> Result<Document, String> {
        if *document == *self.before {
            return Ok((*self.after).clone());
        } else if self.script.is_empty() {
            let text = self.change().put_in(document.text()).ok_or("the text that it changes is gone")?;
            return Ok(document.with_text(text));
        }
        let edited =
            self.script.iter().try_fold(document.clone(), |document, edit| edit.apply(&document).map(|it| it.document));
        edited.map_err(|misfit| misfit.to_string())
    }
}

/// A patch with its number in the run, and the commit that holds it.
#[derive(Clone, Debug)]
pub struct Proposal {
    pub number: usize,
    pub source: Source,
    pub patch: Patch,
    pub version: Version,
}

/// Edits that stand or fall together: one alone, some that need each other, or the pieces of a rewrite.
#[derive(Clone, Default)]
pub struct Unit<'a> {
    pub proposals: Vec<Proposal>,
    pub is_rewrite: bool,
    /// Its probes on the failures that it is for, and whether they showed an effect.
    pub probes: Vec<Example<'a>>,
    pub has_effect: bool,
    /// What it fixed by itself, where that is known.
    pub alone: Option<Probes>,
    /// Whether the gate ruled out that it does harm, which is more than seeing none.
    pub is_cleared: bool,
}

/// Units that are applied and measured as one bundle.
pub type Candidate<'a> = Vec<Unit<'a>>;

impl<'a> Unit<'a> {
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.proposals.iter().map(|proposal| &proposal.patch.edit)
    }

    pub fn number(&self) -> usize {
        self.proposals[0].number
    }

    pub fn apply(&self, document: &Document) -> Result<Document, String> {
        self.proposals.iter().try_fold(document.clone(), |document, proposal| proposal.patch.apply(&document))
    }

    /// Whether all that it does is take text out.
    pub fn only_deletes(&self) -> bool {
        self.edits().all(|edit| edit.added().trim().is_empty())
    }

    /// Takes in a unit that it works with.
    pub fn absorb(&mut self, other: Self) {
        self.proposals.extend(other.proposals);
        self.probes.extend(other.probes);
    }
}

pub fn proposals<'c>(candidate: &'c [Unit]) -> impl Iterator<Item = &'c Proposal> {
    candidate.iter().flat_map(|unit| &unit.proposals)
}

/// Two halves, since one bad edit should not take its companions with it. None if it cannot be split.
pub fn halves(mut candidate: Candidate) -> Option<[Candidate; 2]> {
    if let [rewrite] = &candidate[..]
        && rewrite.is_rewrite
    {
        let half = |proposals: &[Proposal]| Unit { proposals: proposals.to_vec(), is_rewrite: true, ..Unit::default() };
        candidate = rewrite.proposals.chunks(rewrite.proposals.len().div_ceil(2)).map(half).collect();
    }
    let second = candidate.split_off(candidate.len().div_ceil(2));
    (!second.is_empty()).then_some([candidate, second])
}
