//! An old and a new text of a skill, and no skill at all, on the same tasks.

use serde::Serialize;

use super::survey::{Arm, run_arm};
use super::{Evaluator, Halt, Metric, Rollout, Sampling, Survey};
use crate::skill::Document;
use crate::stats::{Finding, GUARD_SAMPLES, SIGNIFICANT, fewest_tasks, is_guard_broken, mean};
use crate::tasks::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Difference {
    Better,
    Worse,
    NoClearChange,
}

pub struct Contrast<'a> {
    /// No skill against the old text.
    pub lift: Survey<'a>,
    /// The old text against the new.
    pub change: Survey<'a>,
    /// The `must_pass` tasks that the old text passes and the new one does not.
    pub broken: Vec<&'a Task>,
}

/// What a rollout takes, on average.
#[derive(Clone, Copy, Serialize)]
pub struct Effort {
    pub tokens: f64,
    pub seconds: f64,
}

impl<'a> Contrast<'a> {
    /// With no `new`, the old text's rollouts stand for both.
    pub async fn take(
        evaluator: &Evaluator,
        (old, new): (&Document, Option<&Document>),
        tasks: &'a [Task],
        repeats: usize,
        metric: Metric,
    ) -> Result<Self, Halt> {
        let arm = async |skill| run_arm(evaluator, skill, tasks, repeats, Sampling::Reusable).await;
        let (nothing, before) = (old.blank(), arm(old).await?);
        let after = match new {
            Some(new) => arm(new).await?,
            None => before.clone(),
        };
        let without = if *old == nothing { before.clone() } else { arm(&nothing).await? };
        let lift = Survey::of(tasks, [without, before.clone()], repeats, metric);
        let (change, mut broken) = (Survey::of(tasks, [before, after], repeats, metric), Vec::new());
        let passes = |rollouts: &[Rollout]| rollouts.iter().map(Rollout::passed).collect::<Vec<Option<bool>>>();
        for (task, [before, after]) in change.rows.iter().filter(|(task, _)| task.must_pass) {
            // Taking one sample for the truth picks out the tasks that are worth more.
            if is_guard_broken([&passes(before), &passes(after)], true) == Finding::No {
                continue;
            }
            let again = async |skill| {
                run_arm(evaluator, skill, std::slice::from_ref(*task), GUARD_SAMPLES, Sampling::Fresh).await
            };
            let [old_again, new_again]: [Arm; 2] = [again(old).await?, again(new.unwrap_or(old)).await?];
            let [before, after] = [(before, old_again), (after, new_again)]
                .map(|(first, more)| [passes(first), passes(&more[0])].concat());
            broken.extend((is_guard_broken([&before, &after], false) == Finding::Yes).then_some(*task));
        }
        Ok(Self { lift, change, broken })
    }

    /// The chance of so large a gain, and of so large a loss, if the texts were alike.
    pub fn p_values(&self) -> [f64; 2] {
        self.change.paired().p_values()
    }

    /// Whether the new text gives no score more often than chance would explain.
    pub fn breaks_calls(&self) -> bool {
        self.change.paired().fails_more_calls()
    }

    pub fn difference(&self) -> Difference {
        match self.p_values() {
            [_, loss] if loss <= SIGNIFICANT || !self.broken.is_empty() || self.breaks_calls() => Difference::Worse,
            [gain, _] if gain <= SIGNIFICANT => Difference::Better,
            _ => Difference::NoClearChange,
        }
    }

    /// Whether even a loss on every task could be chance.
    pub fn is_too_small(&self) -> bool {
        self.change.rows.len() < fewest_tasks(SIGNIFICANT)
    }

    /// The tasks that did better, and those that did worse.
    pub fn movers(&self) -> [Vec<&'a str>; 2] {
        let score = |side: &[Rollout]| mean(side.iter().filter_map(|rollout| rollout.score(self.change.metric)));
        let moved = |sign: f64| {
            let has_moved = |[before, after]: &[Vec<Rollout>; 2]| {
                score(before).zip(score(after)).is_some_and(|(old, new)| sign * (new - old) > 1e-9)
            };
            self.change.rows.iter().filter(|(_, sides)| has_moved(sides)).map(|(task, _)| task.id.as_str()).collect()
        };
        [moved(1.0), moved(-1.0)]
    }

    /// With no skill, the old text and the new.
    pub fn efforts(&self) -> [Effort; 3] {
        let ([without, _], [old, new]) = (self.lift.efforts(), self.change.efforts());
        [without, old, new]
    }
}
