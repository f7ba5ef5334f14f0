//! `run --goal tokens|time`: training on the dearest rollouts, for a lower cost and a score that is no worse.

#[cfg(test)]
mod tests;
mod trial;

use super::confirm::{Confirmed, Sealed};
use super::lineage::Lineage;
use super::propose::{Briefing, Occasion, Proposer};
use super::runner::{Job, Runner};
use super::sizes::WAVE;
use super::task_stats::{Example, TaskStats, TrainTask};
use super::{Method, Version};
use crate::eval::{Halt, Role, Sampling};
use crate::record::{Goal, Policy, Source, Step, Stop};
use crate::tasks::Task;
use trial::Trial;

/// Ruling out a small loss takes many more rollouts than finding a saving does.
pub const CONFIRMATION_SHARE: f64 = 0.6;
/// A few rollouts to read, the request, and one edit's trial.
pub const SMALLEST_SAVING_ROUND: usize = WAVE / 2 + 1 + trial::FEWEST_ROLLOUTS;
/// Each is tried alone.
const MOST_EDITS: usize = 6;
/// Rounds in a row that may keep nothing once a saving has been found. What is left sharpens the confirmation.
const PATIENCE: usize = 2;

pub struct Economize<'a> {
    policy: &'a Policy,
    proposer: Proposer<'a>,
    stats: TaskStats<'a>,
    idle: usize,
}

impl<'a> Economize<'a> {
    pub fn new(policy: &'a Policy, proposer: Proposer<'a>, stats: TaskStats<'a>) -> Self {
        Self { policy, proposer, stats, idle: 0 }
    }

    /// Runs the train tasks that have been read least, and returns their results, the dearest first.
    async fn roll_out(&mut self, runner: &mut Runner<'_>, incumbent: &Version) -> Result<Vec<Example<'a>>, Halt> {
        let mut batch: Vec<_> = self.stats.train().collect();
        batch.sort_by_key(|task| self.stats.reads(task));
        batch.truncate((runner.room()? / 8).clamp(WAVE / 2, 3 * WAVE / 2));
        let tasks: Vec<&Task> = batch.iter().map(|task| task.task()).collect();
        // A cached reply took its time on another day.
        let sampling = if self.policy.goal == Goal::Time { Sampling::Fresh } else { Sampling::Reusable };
        let jobs = runner.missing(&[incumbent], &tasks, 1).into_iter().map(|job| Job { sampling, ..job });
        runner.run(Step::RollOut, jobs.collect()).await?;
        runner.ensure_measured(incumbent, &tasks)?;
        tasks.iter().for_each(|task| self.stats.note_read(task));
        let example =
            |task: TrainTask<'a>| Some(Example { rollout: runner.ledger.latest(incumbent, &task)?.clone(), task });
        let mut results: Vec<Example> = batch.into_iter().filter_map(example).collect();
        results.sort_by(|a, b| self.policy.goal.cost(&b.rollout).total_cmp(&self.policy.goal.cost(&a.rollout)));
        Ok(results)
    }
}

impl Method for Economize<'_> {
    fn reserve(&self, runner: &Runner, sealed: &Sealed, total: usize) -> usize {
        let most = (CONFIRMATION_SHARE * total as f64) as usize;
        sealed.reserve_for_no_worse(most, |task| runner.calls_on_every_target(task), self.policy.margin)
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        runner.ensure_room(SMALLEST_SAVING_ROUND)?;
        let results = self.roll_out(runner, &lineage.incumbent).await?;
        let dearest = results[..results.len().min(WAVE)].to_vec();
        let mut briefing =
            Briefing { occasion: Occasion::Cost(self.policy.goal), failures: dearest, results, ..Briefing::default() };
        let most_edits = lineage.round.learning_rate.min(MOST_EDITS);
        let answer = self.proposer.ask(runner, lineage, Role::Optimizer, &mut briefing, most_edits).await?;
        lineage.round.diagnosis = answer.diagnosis;
        lineage.round.dearest = std::mem::take(&mut lineage.round.failures);
        let units = self.proposer.admit(lineage, answer.drafts, Source::Reflection)?.concat();

        let trial = Trial {
            policy: self.policy,
            results: &briefing.results,
            judges: self.stats.judges(),
            field: self.stats.field(),
        };
        let savers = trial.screen(runner, lineage, units).await?;
        self.idle = if trial.gate(runner, lineage, savers).await? { 0 } else { self.idle + 1 };
        let patience = if lineage.kept.is_empty() { self.policy.stall } else { self.policy.stall.min(PATIENCE) };
        Ok((self.idle >= patience).then_some(Stop::Converged))
    }

    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        sealed: Sealed<'_>,
        sides: [&Version; 2],
    ) -> Result<Confirmed, Halt> {
        sealed.confirm_saving(runner, sides, self.policy).await
    }
}
