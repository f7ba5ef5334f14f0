//! Roll out: run train tasks, likely failures first, until there are enough to learn from.

use std::collections::HashSet;

use super::measure::Want;
use super::{Engine, Step};
use crate::eval::{Halt, Rollout, Sampling};
use crate::model::ToolCall;
use crate::tasks::Task;

const WAVE: usize = 8;
const ENOUGH_FAILURES: usize = 12;
/// Below this, tasks that usually pass are worth another try, and chance failures worth reading.
const FEW_FAILURES: usize = 4;
const MOST_A_ROUND: usize = 48;
const MOST_LONG_SHOTS: usize = 16;
const LIKELY: f64 = 0.4;
/// Samples of one task under one incumbent.
const MOST_SAMPLES: usize = 3;

/// A train task that the incumbent got wrong. Only this module makes one, so the optimizer sees no other split.
pub struct Failure<'a> {
    index: usize,
    task: &'a Task,
    rollout: Rollout,
}

impl<'a> Failure<'a> {
    pub fn index(&self) -> usize {
        self.index
    }

    pub fn task(&self) -> &'a Task {
        self.task
    }

    pub fn output(&self) -> &str {
        &self.rollout.output
    }

    pub fn tools(&self) -> &[ToolCall] {
        &self.rollout.tools
    }

    /// The requirements that it broke, in words that the optimizer may read.
    pub fn broken(&self) -> impl Iterator<Item = &str> {
        self.rollout.grade().into_iter().flat_map(|grade| &grade.checks).filter_map(|mark| mark.broke.as_deref())
    }
}

impl<'a> Engine<'a> {
    pub(super) async fn roll_out(&mut self) -> Result<Vec<Failure<'a>>, Halt> {
        let open = self.open_tasks();
        let (mut rolled, mut long_shots) = (0, 0);
        loop {
            let sure = open.iter().filter(|&&task| self.study.is_failing(task) && self.failure(task).is_some()).count();
            let mut wave = self.worth_running(&open);
            let is_likely = |task: &usize| self.study.chance_of_failing(*task) >= LIKELY;
            if sure >= FEW_FAILURES || long_shots >= MOST_LONG_SHOTS {
                wave.retain(is_likely);
            }
            long_shots += wave.iter().filter(|task| !is_likely(task)).count();
            wave.truncate(self.room(Step::RollOut)?);
            if wave.is_empty() || sure >= ENOUGH_FAILURES || rolled >= MOST_A_ROUND {
                break;
            }
            rolled += wave.len();
            self.run_train(Step::RollOut, &wave, Sampling::Reusable).await?;
        }
        self.verify(&open).await?;
        let (mut failures, doubtful): (Vec<_>, Vec<_>) = open
            .iter()
            .filter_map(|&task| self.failure(task))
            .partition(|failure| self.study.is_failing(failure.index));
        if failures.len() < FEW_FAILURES {
            failures.extend(doubtful);
        }
        failures.sort_by_key(|failure| self.study.attempts(failure.index));
        failures.truncate(ENOUGH_FAILURES);
        self.is_exhausted = failures.is_empty() && self.worth_running(&open).is_empty();
        Ok(failures)
    }

    /// Runs each new failure again. A flaky task would make every edit for it dear to probe, and the sample
    /// serves the screen as a control.
    async fn verify(&mut self, open: &[usize]) -> Result<(), Halt> {
        let is_new = |task: &usize| self.study.is_unverified(*task) && self.failure(*task).is_some();
        let tasks: Vec<usize> = open.iter().copied().filter(is_new).take(2 * WAVE).collect();
        if self.ledger.is_steady() || tasks.len() + WAVE > self.room(Step::RollOut)? {
            return Ok(());
        }
        self.run_train(Step::RollOut, &tasks, Sampling::Fresh).await
    }

    /// The train tasks that are neither given up nor awaiting a screened edit, in the run's order.
    fn open_tasks(&self) -> Vec<usize> {
        let untried = self.bench.iter().filter(|proposal| proposal.races == 0 || proposal.is_targeted());
        let claimed: HashSet<usize> = untried.flat_map(|proposal| proposal.claims()).copied().collect();
        self.train_order
            .iter()
            .copied()
            .filter(|task| !self.study.is_given_up(*task) && !claimed.contains(task))
            .collect()
    }

    fn worth_running(&self, open: &[usize]) -> Vec<usize> {
        let most = if self.ledger.is_steady() { 1 } else { MOST_SAMPLES };
        let is_unsettled = |task: &usize| {
            let samples = self.ledger.samples(&self.incumbent, &self.train[*task]).len();
            samples == 0 || (samples < most && !self.study.is_failing(*task))
        };
        let mut tasks: Vec<usize> = open.iter().copied().filter(is_unsettled).collect();
        tasks.sort_by(|&a, &b| self.study.chance_of_failing(b).total_cmp(&self.study.chance_of_failing(a)));
        tasks.truncate(WAVE);
        tasks
    }

    /// Runs the incumbent on train tasks, if there is room, and learns from the results.
    pub(super) async fn run_train(&mut self, step: Step, tasks: &[usize], sampling: Sampling) -> Result<(), Halt> {
        let train = self.train;
        let wants: Vec<Want> = tasks.iter().map(|&task| Want::new(&self.incumbent, &train[task], sampling)).collect();
        let is_first = !(0..train.len()).any(|task| self.study.has_score(task));
        let rollouts = self.buy(step, &wants).await?.unwrap_or_default();
        if is_first {
            self.evaluator.insist_on(&rollouts)?;
        }
        tasks.iter().zip(&rollouts).for_each(|(&task, rollout)| self.study.observe(task, rollout));
        Ok(())
    }

    /// The incumbent's own latest result on a train task, if that was a failure.
    pub(super) fn failure(&self, index: usize) -> Option<Failure<'a>> {
        let task = &self.train[index];
        let latest =
            self.ledger.samples(&self.incumbent, task).iter().rfind(|sample| sample.rollout.grade().is_some())?;
        (!latest.rollout.passed()?).then(|| Failure { index, task, rollout: latest.rollout.clone() })
    }
}
