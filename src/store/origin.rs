//! Where a run starts, when the person's copy has moved too.

use super::{Blend, Store, WorkingCopy};
use crate::error::Result;
use crate::git::Id;

pub struct Origin {
    pub best: Id,
    pub start: Id,
    /// Whether the copy's changes clash with the recorded ones, so that the run starts from the copy alone.
    pub has_conflict: bool,
}

impl Store {
    /// Writes the commits that a run starts from, and moves no ref. `from` is `best` if it is None.
    pub fn origin(&self, copy: &WorkingCopy, from: Option<Id>, now: jiff::Timestamp) -> Result<Origin> {
        let origin = self.merged_origin(copy, from, now)?;
        let text = self.text(origin.start)?;
        // In a commit of its own, so that each lesson can be taken out without the markers around it.
        Ok(match self.shape.opened(&text) {
            opened if opened == text => origin,
            opened => {
                let tree = self.tree_with(origin.start, &opened)?;
                let message = "Open a block for what is learned\n";
                Origin { start: self.repo.write_commit(tree, &[origin.start], message, now)?, ..origin }
            }
        })
    }

    fn merged_origin(&self, copy: &WorkingCopy, from: Option<Id>, now: jiff::Timestamp) -> Result<Origin> {
        let own_tree = self.snapshot(copy)?;
        let commit =
            |tree, parents: &[Id], subject: &str| self.repo.write_commit(tree, parents, &format!("{subject}\n"), now);
        let Some(best) = self.best()? else {
            let root = commit(own_tree, &[], &format!("Start {} from your version", self.name))?;
            return Ok(Origin { best: root, start: from.unwrap_or(root), has_conflict: false });
        };
        let tip = from.unwrap_or(best);
        let Blend { base, text, .. } = self.merge(copy, tip)?;
        let own = match self.repo.commit(base)?.tree == own_tree {
            true => base,
            false => commit(own_tree, &[base], &format!("Take your changes to {}", self.name))?,
        };
        let start = match &text {
            Some(text) if own == base && *text == self.text(tip)? => tip,
            Some(text) if own == base => commit(self.tree_with(tip, text)?, &[tip], "Leave out rejected edits")?,
            Some(text) if base != tip || *text != copy.text => {
                commit(self.tree_with(own, text)?, &[tip, own], "Merge your changes")?
            }
            _ => own,
        };
        Ok(Origin { best, start, has_conflict: text.is_none() })
    }

    /// `best`, which starts at the person's own version if there is none yet.
    pub fn begin_best(&self, copy: &WorkingCopy) -> Result<Id> {
        if let Some(best) = self.best()? {
            return Ok(best);
        }
        let root = self.merged_origin(copy, None, jiff::Timestamp::now())?.best;
        self.advance(&self.best_ref(), None, root).map(|()| root)
    }
}
