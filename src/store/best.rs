//! The `best` branch, which only moves forward.

use serde_json::json;

use super::notes::Note;
use super::recorder::RUN_TRAILER;
use super::{Run, RunRecord, Store, UndoStep, Veto, id};
use crate::error::{Error, Result};
use crate::git::{Commit, Id};
use crate::record::{Method, Verdict};

pub(super) const VERDICT_TRAILER: &str = "Skillopt-Verdict";
/// Names the earlier commit whose tree a commit has.
const RESTORES_TRAILER: &str = "Skillopt-Restores";
/// The label of the corrections of `audit --fix`.
pub const CHECKED: &str = "checked";
/// How many runs back an unconfirmed proposal stays on offer.
pub(super) const OFFER_LASTS: usize = 50;

pub(super) fn restored_by(commit: &Commit) -> Option<Id> {
    commit.trailer(RESTORES_TRAILER)?.parse().ok()
}

impl Store {
    pub fn best(&self) -> Result<Option<Id>> {
        self.repo.read_ref(&self.best_ref())
    }

    /// Whether a commit is a version of this skill: it shares a root with `best`, and is no run's record.
    pub fn is_own(&self, commit: Id) -> Result<bool> {
        let is_related = self.best()?.is_some_and(|best| self.repo.merge_base(best, commit).is_some());
        Ok(is_related && self.repo.entry(commit, &self.file)?.is_some())
    }

    /// How a commit came onto `best`: `confirmed`, `strict`, `judged`, `checked`, `unconfirmed` or `chosen`.
    /// None for the person's own.
    pub fn label(&self, commit: Id) -> Result<Option<String>> {
        Ok(self.repo.commit(commit)?.trailer(VERDICT_TRAILER).map(str::to_owned))
    }

    /// The commit, with its label, by which a text last came onto `best`.
    pub fn arrival(&self, text: &str) -> Result<Option<(Id, Option<String>)>> {
        let Some(best) = self.best()? else { return Ok(None) };
        for commit in self.repo.ancestry(best)? {
            let label = self.label(commit)?;
            let is_root = self.repo.commit(commit)?.parents.is_empty();
            if (label.is_some() || is_root) && self.text_in(commit)?.as_deref() == Some(text) {
                return Ok(Some((commit, label)));
            }
        }
        Ok(None)
    }

    /// Whether `best` has had a version.
    pub fn is_on_best(&self, version: Id, best: Id) -> Result<bool> {
        Ok(version == best || self.arrival(&self.text(version)?)?.is_some())
    }

    pub fn have_one_tree(&self, one: Id, other: Id) -> Result<bool> {
        Ok(self.repo.commit(one)?.tree == self.repo.commit(other)?.tree)
    }

    /// The latest run whose winner is not confirmed, overtaken or wholly rejected, and that winner.
    pub fn offer(&self) -> Result<Option<(RunRecord, Id)>> {
        let Some(best) = self.best()? else { return Ok(None) };
        for run in self.runs()?.take(OFFER_LASTS) {
            let Run { record, .. } = run?;
            let is_unconfirmed = record.conclusion.as_ref().is_some_and(|it| it.verdict == Verdict::Unconfirmed);
            // Another clone's `best` is another commit, even where it is the same version.
            if let Some(proposal) =
                record.proposal()?.filter(|_| is_unconfirmed && !record.policy.method.is_rehearsal())
                && self.have_one_tree(id(&record.best)?, self.before_parts_of(proposal, best)?)?
                && !self.is_wholly_vetoed(proposal, best)?
            {
                return Ok(Some((record, proposal)));
            }
        }
        Ok(None)
    }

    /// What `best` was before a person took some edits of a proposal, if others remain. Otherwise `best` itself.
    fn before_parts_of(&self, proposal: Id, best: Id) -> Result<Id> {
        let mut at = best;
        loop {
            let commit = self.repo.commit(at)?;
            // An `undo` restores an earlier version.
            at = match (restored_by(&commit), &commit.parents[..]) {
                (Some(earlier), [parent]) if self.repo.is_ancestor(earlier, *parent) => earlier,
                (None, [earlier, taken]) if *taken == proposal => *earlier,
                _ => break,
            };
        }
        Ok(if at == best || self.edits_beyond(proposal, &self.text(best)?)?.is_empty() { best } else { at })
    }

    fn is_wholly_vetoed(&self, proposal: Id, best: Id) -> Result<bool> {
        let vetoes = self.vetoes()?;
        if vetoes.is_empty() {
            return Ok(false);
        }
        let edits = self.edits_beyond(proposal, &self.text(best)?)?;
        Ok(!edits.is_empty() && edits.iter().all(|edit| Veto::any_covers(&vetoes, &edit.change)))
    }

    /// `update-ref` would move a checked-out branch from under its worktree, in silence.
    pub fn ensure_best_is_free(&self) -> Result<()> {
        let _lock = self.lock_shared()?;
        match self.repo.is_checked_out(&self.best_ref())? {
            false => Ok(()),
            true => Err(Error::usage(format!("{} is checked out, so it cannot move", self.best_branch()))
                .hint("switch that worktree to another branch")),
        }
    }

    pub(super) fn move_best(&self, old: Id, new: Id) -> Result<()> {
        self.ensure_best_is_free()?;
        self.advance(&self.best_ref(), Some(old), new)
    }

    /// The commit that puts a run's proposal on `best`.
    pub(super) fn promotion(&self, record: &RunRecord, proposal: Id, story: &str, label: &str) -> Result<Id> {
        let message = format!("{story}\n\n{RUN_TRAILER}: {}\n{VERDICT_TRAILER}: {label}\n", record.run);
        let tree = self.repo.commit(proposal)?.tree;
        let parents = [id(&record.best)?, proposal];
        self.repo.write_commit(tree, &parents, &message, record.started)
    }

    /// A commit with the tree and the label of an earlier one. `more` is further trailers.
    pub(super) fn restoration(&self, version: Id, parents: &[Id], story: &str, more: &str) -> Result<Id> {
        let label = self.label(version)?.unwrap_or("chosen".into());
        let message = format!("{story}\n\n{more}{RESTORES_TRAILER}: {version}\n{VERDICT_TRAILER}: {label}\n");
        self.repo.write_commit(self.repo.commit(version)?.tree, parents, &message, jiff::Timestamp::now())
    }

    /// `checked` or `unconfirmed`, for one that is not on `best`.
    pub fn label_of_proposal(&self, proposal: Id) -> Result<&'static str> {
        let run = self.repo.commit(proposal)?.trailer(RUN_TRAILER).map(|name| self.run(name)).transpose()?.flatten();
        Ok(if run.is_some_and(|it| it.record.policy.method == Method::Correct) { CHECKED } else { "unconfirmed" })
    }

    /// Puts an unconfirmed proposal on `best`, as `text`, because a person chose it.
    pub fn accept(&self, step: &mut UndoStep, best: Id, proposal: Id, text: &str) -> Result<Id> {
        let run = self.repo.commit(proposal)?.trailer(RUN_TRAILER).map(str::to_owned);
        let trailer = run.as_ref().map_or_else(String::new, |run| format!("{RUN_TRAILER}: {run}\n"));
        let label = self.label_of_proposal(proposal)?;
        let message = format!("Accept the {label} proposal for {}\n\n{trailer}{VERDICT_TRAILER}: {label}\n", self.name);
        let tree = self.tree_with(proposal, text)?;
        let commit = self.repo.write_commit(tree, &[best, proposal], &message, jiff::Timestamp::now())?;
        self.move_best_in(step, best, commit)?;
        self.annotate(&[Note::new(commit, run.as_deref(), json!({"verdict": format!("accepted-{label}")}))])?;
        Ok(commit)
    }

    /// Carries out the intent of a run that was killed between its verdict and moving `best`.
    /// With its plan gone, `best` did move. A run from another clone has no plan here.
    pub fn settle(&self) -> Result<()> {
        let Some(Run { record, .. }) = self.unfinished_run()? else { return Ok(()) };
        match &record.promotion {
            Some(promotion) if self.best()? == Some(id(&record.best)?) => {
                self.move_best(id(&record.best)?, id(promotion)?)
            }
            _ => Ok(()),
        }
    }
}
