//! Where a run starts, and which tasks may judge what it makes of that.

use crate::app::{Subject, revision};
use crate::error::Result;
use crate::git::Id;
use crate::record::{ExamPlan, Memory, Method, Policy, Scorecard};
use crate::skill::Shape;
use crate::store::RunRecord;
use crate::tasks::Task;

pub struct Start {
    pub best: Option<Id>,
    /// The version that was asked for, or else the offer, or else `best`.
    pub from: Option<Id>,
    pub was_asked_for: bool,
    /// The run whose unconfirmed proposal it is.
    pub offer: Option<RunRecord>,
    /// Whether it, or the person's copy, has edits of a run that `best` lacks.
    pub is_ahead_of_best: bool,
}

impl Start {
    /// It changes nothing.
    pub fn choose(subject: &Subject, policy: &Policy, typed: Option<&str>) -> Result<Self> {
        let store = &subject.store;
        // Tasks cannot confirm a description, nor queries a body, so neither may ride on the other's result. To be no
        // worse than `best` does not confirm an edit, so `shrink` and a goal of cost start without any that waits.
        let is_described = |policy: &Policy| policy.shape == Shape::Description;
        let is_inherited = |earlier: &Policy| {
            is_described(earlier) == is_described(policy)
                && earlier.goal == policy.goal
                && (policy.method != Method::Shrink || earlier.method == Method::Shrink)
        };
        let best = store.best()?;
        let offer = store.offer()?.filter(|(it, _)| is_inherited(&it.policy));
        let asked = typed.map(|typed| revision::commit(subject, typed)).transpose()?;
        let from = asked.or(offer.as_ref().map(|(_, proposal)| *proposal)).or(best);
        let is_ahead_of_best = match best.zip(from) {
            Some((best, from)) => store.is_ahead_of(best, from, &store.copy(&subject.skill)?.text)?,
            None => from.is_some(),
        };
        let offer = offer.filter(|(_, proposal)| from == Some(*proposal)).map(|(record, _)| record);
        Ok(Self { best, from, was_asked_for: asked.is_some(), offer, is_ahead_of_best })
    }

    /// The tasks that may examine, out of `train`, of which `new` have been in no run.
    ///
    /// No task may examine an edit that descends from reading it, which no threshold could make up for. So the old
    /// ones may only if the run starts afresh. A night has to go on from its old tasks while it has new ones.
    pub fn examiners(&self, train: &[Task], new: &[String], method: Method) -> Vec<Task> {
        let takes_old = !self.is_ahead_of_best && (method != Method::Sleep || new.is_empty());
        train.iter().filter(|task| takes_old || new.contains(&task.id)).cloned().collect()
    }

    /// Sets up the exam in `memory`. It goes on from the offer's, if that was held under the same conditions.
    pub fn plan_exam(&self, memory: &mut Memory, examiners: &[Task], new: &[String], conditions: &str) {
        if examiners.iter().any(|task| !new.contains(&task.id)) {
            // These were written from the old tasks too.
            memory.advice.clear();
            memory.rejected.clear();
        }
        let offer = self.offer.as_ref().filter(|offer| offer.conditions == conditions);
        let scorecard = match offer.and_then(|offer| offer.conclusion.as_ref()?.exam.clone()) {
            // It passed and was vetoed, so it has nothing to say for what comes of it.
            Some(scorecard) if scorecard.is_passed() => scorecard.next_attempt(),
            Some(scorecard) if examiners.is_empty() => scorecard,
            Some(scorecard) => scorecard.carried_on(),
            None => Scorecard { failed_before: memory.failed_confirmations, ..Scorecard::default() },
        };
        memory.exam = Some(ExamPlan { unread: examiners.iter().map(|task| task.id.clone()).collect(), scorecard });
    }
}
