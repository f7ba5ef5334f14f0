//! Taking `best` back, by a new commit.

use super::best::{VERDICT_TRAILER, restored_by};
use super::{Store, TrainedEdit, UndoStep, Veto, WorkingCopy};
use crate::error::{Error, Result};
use crate::git::Id;

/// A commit that is written and is not on `best` yet.
pub struct Rollback {
    best: Id,
    pub commit: Id,
    pub reverted: Vec<TrainedEdit>,
    /// The vetoes on edits that it brings back.
    pub restored: Vec<Veto>,
}

impl Store {
    /// What `best` was before its present version first came, so that each rollback goes further back.
    fn previous(&self, best: Id) -> Result<Option<Id>> {
        let mut at = best;
        loop {
            let commit = self.repo.commit(at)?;
            if !self.have_one_tree(at, best)? {
                return Ok(Some(at));
            }
            let restored = restored_by(&commit).filter(|id| *id != at && self.repo.is_ancestor(*id, at));
            let Some(earlier) = restored.or(commit.parents.first().copied()) else { return Ok(None) };
            at = earlier;
        }
    }

    pub fn roll_back_to(&self, best: Id, version: Id, name: &str) -> Result<Rollback> {
        let story = format!("Roll {} back to {name}", self.name);
        let text = self.text(version)?;
        let parents = if self.repo.is_ancestor(version, best) { vec![best] } else { vec![best, version] };
        let held = self.lineage(&[version])?;
        let is_held = |veto: &Veto| veto.edit.change.adds_text() || held.iter().any(|edit| veto.covers(&edit.change));
        let restored =
            self.vetoes()?.into_iter().filter(|veto| veto.edit.change.is_in(&text) && is_held(veto)).collect();
        let commit = self.restoration(version, &parents, &story, "")?;
        Ok(Rollback { best, commit, reverted: self.edits_beyond(best, &text)?, restored })
    }

    /// A proposal that the person's copy has is their latest version, though `best` lacks it, as after a review has landed.
    pub fn roll_back_proposal(&self, best: Id, copy: &str) -> Result<Option<Rollback>> {
        let Some((_, proposal)) = self.offer()? else { return Ok(None) };
        let mut reverted = self.edits_beyond(proposal, &self.text(best)?)?;
        reverted.retain(|edit| edit.change.is_in(copy));
        // The person may have deleted a line on their own, which is no sign that they took the proposal.
        let is_taken = reverted.iter().any(|edit| edit.change.adds_text())
            || (!reverted.is_empty() && self.reviews()?.iter().any(|it| it.is_latest && it.merged_locally));
        if !is_taken {
            return Ok(None);
        }
        let commit =
            self.restoration(best, &[best, proposal], &format!("Roll back the proposal for {}", self.name), "")?;
        Ok(Some(Rollback { best, commit, reverted, restored: Vec::new() }))
    }

    /// Takes out the edits of the latest version that brought any, and brings back none that a person has turned down.
    /// The last run may also have taken in changes of the person's own, and those stay.
    pub fn roll_back_once(&self, best: Id) -> Result<Option<Rollback>> {
        let mut version = best;
        while let Some(previous) = self.previous(version)? {
            let whole = self.roll_back_to(best, previous, "its previous version")?;
            if whole.restored.is_empty() {
                return self.keeping_own_changes(whole, previous).map(Some);
            } else if let Some(part) = self.roll_back_edits(best, &whole.reverted)? {
                return Ok(Some(part));
            }
            version = previous;
        }
        Ok(None)
    }

    fn keeping_own_changes(&self, whole: Rollback, previous: Id) -> Result<Rollback> {
        match self.roll_back_edits(whole.best, &whole.reverted) {
            Ok(Some(part))
                if !self.text(part.commit)?.split_whitespace().eq(self.text(previous)?.split_whitespace()) =>
            {
                Ok(part)
            }
            _ => Ok(whole),
        }
    }

    /// None if `best` has none of them.
    pub fn roll_back_edits(&self, best: Id, edits: &[TrainedEdit]) -> Result<Option<Rollback>> {
        let mut text = self.text(best)?;
        let held = self.lineage(&[best])?;
        let is_held = |edit: &&TrainedEdit| {
            edit.change.adds_text() || held.iter().any(|it| it.change.identity() == edit.change.identity())
        };
        let mut reverted = Vec::new();
        for edit in edits.iter().rev().filter(is_held) {
            if edit.change.is_in(&text) {
                text = edit.change.take_out(&text).ok_or_else(|| {
                    Error::usage(format!("later changes stand inside the edit \"{}\"", edit.change.headline(60)))
                        .hint("revert those first, or roll back to a version from before it")
                })?;
                reverted.insert(0, edit.clone());
            }
        }
        let listed: Vec<String> = reverted.iter().map(|edit| edit.change.headline(100)).collect();
        if listed.is_empty() {
            return Ok(None);
        }
        let subject = format!("Revert {} of {}", crate::text::count(listed.len(), "edit"), self.name);
        let message = format!("{subject}\n\n{}\n\n{VERDICT_TRAILER}: chosen\n", listed.join("\n"));
        let commit = self.repo.write_commit(self.tree_with(best, &text)?, &[best], &message, jiff::Timestamp::now())?;
        Ok(Some(Rollback { best, commit, reverted, restored: Vec::new() }))
    }

    /// Moves `best` alone. The caller has recorded why.
    pub fn land(&self, rollback: &Rollback, step: &mut UndoStep) -> Result<()> {
        self.move_best_in(step, rollback.best, rollback.commit)
    }

    /// Records the reverts and what is restored, and then moves `best`.
    pub fn carry_out(&self, rollback: &Rollback, reason: &str, step: &mut UndoStep) -> Result<()> {
        self.ensure_best_is_free()?;
        if !rollback.reverted.is_empty() {
            self.veto(step, &rollback.reverted, true, reason, Some(rollback.commit))?;
        }
        if !rollback.restored.is_empty() {
            self.lift(step, &rollback.restored)?;
        }
        self.land(rollback, step)
    }

    /// Makes `best` follow a branch that has gone back to an older version. Returns how many edits that reverts.
    pub fn follow_revert(&self, copy: &WorkingCopy) -> Result<usize> {
        let (Some(best), Some(_), Some(head)) = (self.best()?, &self.path, self.repo.resolve("HEAD")?) else {
            return Ok(0);
        };
        let blend = self.merge(copy, best)?;
        if !blend.is_reverted || self.text_on(head)?.as_ref() != Some(&copy.text) {
            return Ok(0);
        }
        let Some(rollback) = self.roll_back_edits(best, &blend.reverted)? else {
            return Ok(0);
        };
        let mut step = UndoStep::new("rollback");
        self.carry_out(&rollback, "a commit took it out of the skill", &mut step)?;
        Ok(rollback.reverted.len())
    }
}
