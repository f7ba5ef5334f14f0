//! Edits on their way from the optimizer to a verdict.

use std::rc::Rc;

use super::version::Version;
use crate::record::{Probes, Source};
use crate::skill::{Change, Document, Edit};
use crate::tasks::Task;

/// What the optimizer wrote for one candidate.
#[derive(Clone, Debug, Default)]
pub struct Draft {
    pub edits: Vec<Edit>,
    pub rewrite: Option<Rewrite>,
}

impl Draft {
    pub fn of(edits: Vec<Edit>) -> Self {
        Self { edits, rewrite: None }
    }
}

/// A whole new text.
#[derive(Clone, Debug)]
pub struct Rewrite {
    pub body: String,
    pub rationale: String,
    pub dropped: Dropped,
}

/// What becomes of the owner's lines that a whole text leaves out.
#[derive(Clone, Debug, PartialEq)]
pub enum Dropped {
    PutBack,
    /// They are put back, and their deletion is proposed for this reason.
    Proposed(String),
    /// The owner left them out.
    Meant,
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
pub struct CommittedEdit {
    pub number: usize,
    pub source: Source,
    pub patch: Patch,
    pub version: Version,
}

/// Edits that stand or fall together: one alone, some that need each other, or the pieces of a whole text.
#[derive(Clone, Default)]
pub struct EditSet {
    pub commits: Vec<CommittedEdit>,
    pub is_rewrite: bool,
    /// How its own failures went in the screen.
    pub probes: Option<Probes>,
    /// The owner's lines that it takes out, and what showed that they must go.
    pub removed: Vec<String>,
    pub proof: Option<String>,
}

impl EditSet {
    pub fn edits(&self) -> impl Iterator<Item = &Edit> {
        self.commits.iter().map(|committed| &committed.patch.edit)
    }

    pub fn number(&self) -> usize {
        self.commits[0].number
    }

    /// The leader that it was written for, with this edit set alone.
    pub fn version(&self) -> &Version {
        &self.commits[self.commits.len() - 1].version
    }

    pub fn apply(&self, document: &Document) -> Result<Document, String> {
        self.commits.iter().try_fold(document.clone(), |document, committed| committed.patch.apply(&document))
    }

    pub fn cites(&self, task: &Task) -> bool {
        self.edits().any(|edit| edit.tasks.contains(&task.id))
    }

    /// Whether all that it does is take text out.
    pub fn only_deletes(&self) -> bool {
        self.edits().all(|edit| edit.added().trim().is_empty())
    }

    /// Whether it takes out what an earlier edit set wrote.
    pub fn undoes(&self, earlier: &Self) -> bool {
        self.edits().any(|edit| earlier.edits().any(|old| edit.undoes(old)))
    }
}

pub fn committed_edits(edit_sets: &[EditSet]) -> impl Iterator<Item = &CommittedEdit> {
    edit_sets.iter().flat_map(|edit_set| &edit_set.commits)
}

/// Units that are applied and measured together: a bundle of edits, or a whole text.
#[derive(Clone, Default)]
pub struct Candidate {
    pub edit_sets: Vec<EditSet>,
    /// How many failures it mended in the screen without quoting them, with partial credit.
    pub mended: f64,
    /// The title of the section that it cuts whole. If no task misses that, it stays as untested.
    pub untested_section: Option<String>,
}

impl Candidate {
    pub fn of(edit_sets: Vec<EditSet>) -> Self {
        Self { edit_sets, ..Self::default() }
    }

    pub fn is_whole_text(&self) -> bool {
        self.edit_sets.iter().any(|edit_set| edit_set.is_rewrite)
    }

    /// None if it cannot be split.
    pub fn halves(&self) -> Option<[Self; 2]> {
        let (first, second) = self.edit_sets.split_at(self.edit_sets.len().div_ceil(2));
        let half = |edit_sets: &[EditSet]| Self { mended: self.mended / 2.0, ..Self::of(edit_sets.to_vec()) };
        (!second.is_empty() && !self.is_whole_text()).then(|| [half(first), half(second)])
    }
}
