//! Slow update: after an epoch, the optimizer sees what changed since the last one, and rewrites its advice to itself.

use super::consult::Query;
use super::prompts::Reflection;
use super::proposal::Brief;
use super::roll_out::Failure;
use super::{Engine, Source, Step, Version, prompts};
use crate::eval::{Halt, Role, Sampling};

/// Train tasks that are run again to see what the epoch changed.
const RETESTS: usize = 8;
const MOST_SHOWN: usize = 3;
const MOST_EDITS_RECALLED: usize = 6;

/// Where things stood when an epoch began.
pub struct Epoch {
    pub incumbent: Version,
    pub passed: Vec<Option<bool>>,
    pub rulings: usize,
}

impl Engine<'_> {
    /// What to ask the optimizer, once an epoch has ended. Its edits are vetted, screened and gated like any other.
    pub(super) async fn slow_update(&mut self) -> Result<Vec<Query>, Halt> {
        if self.round.number == 1 || !(self.round.number - 1).is_multiple_of(self.policy.epoch) {
            return Ok(Vec::new());
        }
        let mut review = Vec::new();
        if self.epoch.incumbent.commit != self.incumbent.commit {
            review.extend(self.compare_epochs().await?);
        }
        let rulings = self.kept.len() + self.rejected.len();
        if rulings > self.epoch.rulings {
            let rejected: Vec<_> = self.rejected.iter().rev().take(MOST_EDITS_RECALLED).collect();
            review.push(Query::Advice(prompts::advice(Role::Optimizer, &self.advice, &self.recent_edits(), &rejected)));
        }
        let passed = (0..self.train.len()).map(|task| self.study.passed(task)).collect();
        self.epoch = Epoch { incumbent: self.incumbent.clone(), passed, rulings };
        Ok(review)
    }

    async fn compare_epochs(&mut self) -> Result<Option<Query>, Halt> {
        let passed_then = |task: usize| {
            let own = self.ledger.samples(&self.epoch.incumbent, &self.train[task]).last();
            own.and_then(|sample| sample.rollout.passed()).or(self.epoch.passed[task])
        };
        let before: Vec<Option<bool>> = (0..self.train.len()).map(passed_then).collect();
        let is_stale = |task: &usize| self.ledger.samples(&self.incumbent, &self.train[*task]).is_empty();
        let stale = |passed: bool| {
            let before = &before;
            self.train_order.iter().copied().filter(move |&task| before[task] == Some(passed)).filter(is_stale)
        };
        let retests: Vec<usize> = stale(true).take(RETESTS / 2).chain(stale(false)).take(RETESTS).collect();
        self.run_train(Step::SlowUpdate, &retests, Sampling::Reusable).await?;

        let (mut improved, mut regressed, mut still_failing) = (0, Vec::new(), Vec::new());
        for &task in &self.train_order {
            match (before[task], self.failure(task)) {
                (Some(true), Some(failure)) => regressed.push(failure),
                (Some(false), Some(failure)) => still_failing.push(failure),
                (Some(false), None) => improved += usize::from(self.study.passed(task) == Some(true)),
                _ => {}
            }
        }
        let ids: Vec<&str> = regressed.iter().take(MOST_SHOWN).map(|failure| failure.task().id.as_str()).collect();
        let preface = format!(
            "Since the last epoch, {improved} tasks improved, {} regressed ({}) and {} are still failing. \
             A recent edit may be at fault:\n{}",
            regressed.len(),
            ids.join(", "),
            still_failing.len(),
            self.recent_edits().join("\n"),
        );
        let shown: Vec<Failure> = regressed.into_iter().chain(still_failing).take(MOST_SHOWN).collect();
        if shown.is_empty() {
            return Ok(None);
        }
        let reflection = self.with_history(self.reflection(Role::Optimizer, self.open_form(Role::Optimizer), &shown));
        let question = Reflection { preface: &preface, ..reflection }.question();
        let shown = shown.iter().map(Failure::index).collect();
        Ok(Some(Query::Edits(question, Brief { source: Source::SlowUpdate, shown, same_requirement: None })))
    }

    fn recent_edits(&self) -> Vec<String> {
        self.kept.iter().rev().take(MOST_EDITS_RECALLED).map(|kept| kept.edit.headline(140)).collect()
    }
}
