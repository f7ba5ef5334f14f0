//! The `best` branch, which only moves forward.

use serde_json::json;

use super::notes::Note;
use super::{Run, RunRecord, Store, id};
use crate::engine::Verdict;
use crate::error::{Error, Result};
use crate::git::Id;

const VERDICT_TRAILER: &str = "Skillopt-Verdict: ";
/// How many runs back an unconfirmed proposal stays on offer.
const OFFER_LASTS: usize = 50;

impl Store {
    pub fn best(&self) -> Result<Option<Id>> {
        self.repo.read_ref(&self.best_ref())
    }

    /// Whether a commit is a version of this skill: it shares `best`'s root, and is no run's record.
    pub fn is_own(&self, commit: Id) -> Result<bool> {
        let is_related = self.best()?.is_some_and(|best| self.repo.are_related(best, commit));
        Ok(is_related && self.repo.entry(commit, &self.file)?.is_some())
    }

    /// How a commit came onto `best`: `confirmed`, `strict`, `unconfirmed`, or None for the person's own version.
    pub fn label(&self, commit: Id) -> Result<Option<String>> {
        let message = self.repo.commit(commit)?.message;
        Ok(message.lines().rev().find_map(|line| line.strip_prefix(VERDICT_TRAILER)).map(str::to_owned))
    }

    /// The latest run whose winner is neither confirmed nor overtaken.
    pub fn offer(&self, best: Option<Id>) -> Result<Option<Run>> {
        for run in self.runs()?.take(OFFER_LASTS) {
            let run = run?;
            if Some(id(&run.record.best)?) != best {
                break;
            } else if run.record.conclusion.as_ref().is_some_and(|it| it.outcome == Verdict::Unconfirmed) {
                return Ok(Some(run));
            }
        }
        Ok(None)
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
        let message = format!("{story}\n\nSkillopt-Run: {}\n{VERDICT_TRAILER}{label}\n", record.run);
        let (tree, parents) = (self.repo.commit(proposal)?.tree, [id(&record.best)?, proposal]);
        self.repo.write_commit(tree, &parents, &message, record.started)
    }

    /// Puts an unconfirmed proposal on `best`, because a person chose it.
    pub fn accept(&self, record: &RunRecord, proposal: Id) -> Result<Id> {
        let story = format!("Accept an unconfirmed proposal for {}", self.name);
        let commit = self.promotion(record, proposal, &story, "unconfirmed")?;
        self.move_best(id(&record.best)?, commit)?;
        self.annotate(&[Note::new(commit, &record.run, json!({"verdict": "accepted-unconfirmed"}))])?;
        Ok(commit)
    }

    /// Carries out the intent of a run that was killed between its verdict and moving `best`.
    pub fn settle(&self) -> Result<()> {
        let Some(Run { record, .. }) = self.runs()?.next().transpose()? else { return Ok(()) };
        match &record.promotion {
            // With a plan gone, `best` did move, and a person has since moved it back.
            Some(promotion) if self.has_plan() && self.best()? == Some(id(&record.best)?) => {
                self.move_best(id(&record.best)?, id(promotion)?)
            }
            _ => Ok(()),
        }
    }
}
