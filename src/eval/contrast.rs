//! An old and a new text of a skill, and no skill at all, on the same tasks.

use serde::Serialize;

use super::survey::{Arm, run_arm};
use super::{
    Evaluator, Halt, Job, MeanUsage, Metric, RepositoryPart, Rollout, RuleResult, RuleRow, Sampling, Sequence, Survey,
    Tally, rule_table,
};
use crate::skill::Document;
use crate::stats::{MUST_PASS_SAMPLES, SIGNIFICANT, Tristate, always_fails, fewest_tasks, is_must_pass_broken, mean};
use crate::tasks::Task;

/// A task that moved gets so many more samples of each text at a time, so many times at most.
const SAMPLES_A_PASS: usize = 2;
const MOST_PASSES: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// The tasks that the old text passes, and the new one fails every time.
    pub always_failing: Vec<&'a Task>,
    /// The tasks that were not run, since the verdict was settled.
    pub skipped: usize,
}

impl<'a> Contrast<'a> {
    /// With no `new`, the old text's rollouts stand for both.
    pub async fn take(
        evaluator: &Evaluator,
        (old, new): (&Document, Option<&Document>),
        tasks: &'a [Task],
        sequence: Sequence,
    ) -> Result<Self, Halt> {
        let Sequence { repeats, metric, .. } = sequence;
        let change = match new {
            Some(new) => Survey::take_until_settled(evaluator, [old, new], tasks, sequence).await?,
            None => {
                let before = run_arm(evaluator, old, tasks, repeats, Sampling::Reusable).await?;
                Survey::of(tasks, [before.clone(), before], repeats, metric)
            }
        };
        let (run, before): (Vec<&Task>, Arm) =
            change.rows.iter().map(|(task, [before, _])| (*task, before.clone())).unzip();
        let without = match old.blank() {
            nothing if nothing == *old => before.clone(),
            nothing => run_arm(evaluator, &nothing, run.iter().copied(), repeats, Sampling::Reusable).await?,
        };
        let skipped = tasks.len() - run.len();
        let lift = Survey::of(run, [without, before], repeats, metric);
        let mut broken = Vec::new();
        for (task, [before, after]) in change.rows.iter().filter(|(task, _)| task.must_pass) {
            // Taking one sample for the truth picks out the tasks that are worth more.
            if is_must_pass_broken([&passes(before), &passes(after)], true) == Tristate::No {
                continue;
            }
            let again = async |skill| run_arm(evaluator, skill, [*task], MUST_PASS_SAMPLES, Sampling::Fresh).await;
            let [old_again, new_again]: [Arm; 2] = [again(old).await?, again(new.unwrap_or(old)).await?];
            let [before, after] = [(before, old_again), (after, new_again)]
                .map(|(first, more)| [passes(first), passes(&more[0])].concat());
            broken.extend((is_must_pass_broken([&before, &after], false) == Tristate::Yes).then_some(*task));
        }
        let mut contrast = Self { lift, change, broken, always_failing: Vec::new(), skipped };
        if let Some(new) = new {
            contrast.look_closer(evaluator, [old, new]).await?;
        }
        Ok(contrast)
    }

    /// Repeats the tasks that moved, if that may change the verdict. The choice treats both texts alike, so the test over all
    /// tasks stays exact. Then, unless the new text has failed already, it looks for single tasks that it always breaks.
    async fn look_closer(&mut self, evaluator: &Evaluator, skills: [&Document; 2]) -> Result<(), Halt> {
        let (tasks, metric) = (self.change.rows.len(), self.change.metric);
        if !self.change.is_settled() && self.broken.is_empty() && self.losing_repository().is_none() {
            repeat(evaluator, skills, &mut self.change.rows, |sides| rise(sides, metric) != 0.0).await?;
        }
        // These samples are of losses alone, so they stay out of the scores.
        let mut suspects = self.change.rows.clone();
        for _ in (1..MOST_PASSES).filter(|_| self.difference() != Difference::Worse) {
            repeat(evaluator, skills, &mut suspects, |sides| fails_always(sides, tasks) == Tristate::Unclear).await?;
        }
        // Once the text has failed, no task has to prove itself broken.
        let has_failed = self.difference() == Difference::Worse;
        suspects.retain(|(_, sides)| match has_failed {
            true => passes(&sides[0]).contains(&Some(true)) && passes(&sides[1]).iter().all(|it| *it == Some(false)),
            false => fails_always(sides, tasks) == Tristate::Yes,
        });
        self.always_failing = suspects.into_iter().map(|(task, _)| task).collect();
        Ok(())
    }

    /// The chance of so large a gain, and of so large a loss, if the texts were alike.
    pub fn p_values(&self) -> [f64; 2] {
        self.change.paired().p_values()
    }

    /// Whether the new text gives no score more often than chance would explain.
    pub fn breaks_calls(&self) -> bool {
        self.change.paired().fails_more_calls()
    }

    pub fn losing_repository(&self) -> Option<RepositoryPart> {
        self.change.repositories().into_iter().find(|part| part.is_loss)
    }

    pub fn difference(&self) -> Difference {
        match self.p_values() {
            [_, loss] if loss <= SIGNIFICANT || !self.broken.is_empty() || self.breaks_calls() => Difference::Worse,
            _ if self.losing_repository().is_some() => Difference::Worse,
            [gain, _] if gain <= SIGNIFICANT => Difference::Better,
            _ => Difference::NoClearChange,
        }
    }

    /// The ids of the tasks that now always fail, although the text as a whole has not.
    pub fn hidden_losses(&self) -> Vec<&str> {
        let is_hidden = self.difference() != Difference::Worse;
        self.always_failing.iter().filter(|_| is_hidden).map(|task| task.id.as_str()).collect()
    }

    /// Whether even a loss on every task could be chance.
    pub fn is_too_small(&self) -> bool {
        self.change.rows.len() < fewest_tasks(SIGNIFICANT)
    }

    /// The tasks that did better, and those that did worse.
    pub fn movers(&self) -> [Vec<&'a str>; 2] {
        let moved = |sign: f64| {
            let rows = self.change.rows.iter().filter(|(_, sides)| sign * rise(sides, self.change.metric) > 0.0);
            rows.map(|(task, _)| task.id.as_str()).collect()
        };
        [moved(1.0), moved(-1.0)]
    }

    /// For the new text against no skill, with the old text's counts beside it.
    pub fn rule_table(&self) -> Vec<RuleResult> {
        let pairs = self.lift.rule_rows().into_iter().zip(self.change.rule_rows());
        let rows: Vec<RuleRow> = pairs.map(|((task, [without, _]), (_, [_, new]))| (task, [without, new])).collect();
        let table = rule_table(self.lift.rules(), &rows, |_| Tally::default());
        table
            .into_iter()
            .zip(self.lift.rule_table())
            .map(|(new, old)| RuleResult { old: Some(old.with), ..new })
            .collect()
    }

    /// With no skill, the old text and the new.
    pub fn usage(&self) -> [MeanUsage; 3] {
        let [without, _] = self.lift.usage();
        let [old, new] = self.change.usage();
        [without, old, new]
    }
}

fn passes(rollouts: &[Rollout]) -> Vec<Option<bool>> {
    rollouts.iter().map(Rollout::passed).collect()
}

fn fails_always([before, after]: &[Vec<Rollout>; 2], tasks: usize) -> Tristate {
    always_fails([&passes(before), &passes(after)], tasks)
}

/// Zero where the sides tie, or one has no score.
fn rise(sides: &[Vec<Rollout>; 2], metric: Metric) -> f64 {
    let [before, after] = sides.each_ref().map(|side| mean(side.iter().filter_map(|rollout| rollout.score(metric))));
    before.zip(after).map(|(before, after)| after - before).filter(|rise| rise.abs() > 1e-9).unwrap_or_default()
}

/// Runs both texts again on the tasks that pass a test, as far as the cap allows.
async fn repeat(
    evaluator: &Evaluator,
    skills: [&Document; 2],
    rows: &mut [(&Task, [Vec<Rollout>; 2])],
    is_open: impl Fn(&[Vec<Rollout>; 2]) -> bool,
) -> Result<(), Halt> {
    let mut room = evaluator.caller.allowance()?.left;
    let mut fits = |task: &Task| {
        room.checked_sub(2 * SAMPLES_A_PASS * evaluator.stage.settings.calls_for(task))
            .map(|left| room = left)
            .is_some()
    };
    let open: Vec<_> = rows.iter_mut().filter(|(task, sides)| is_open(sides) && fits(task)).collect();
    let jobs = open.iter().flat_map(|&&mut (task, _)| {
        skills.into_iter().flat_map(move |skill| [Job { skill, task, sampling: Sampling::Reusable }; SAMPLES_A_PASS])
    });
    let mut rollouts = match evaluator.run(&jobs.collect::<Vec<Job>>()).await {
        Err(Halt::Cap(_)) => return Ok(()),
        rollouts => rollouts?.into_iter(),
    };
    for side in open.into_iter().flat_map(|(_, sides)| sides) {
        side.extend(rollouts.by_ref().take(SAMPLES_A_PASS));
    }
    Ok(())
}
