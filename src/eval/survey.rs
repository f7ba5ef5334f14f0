//! Two skills on every task: a measurement that tells no optimizer anything.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cache::{bucket, request_key};
use super::connection::identity;
use super::{
    Cache, Effort, Evaluator, Halt, Job, Metric, RepositoryPart, Role, Rollout, RuleResult, RuleRow, Sampling, Stage,
    Tally, by_repository, rule_table,
};
use crate::model::Spec;
use crate::skill::Document;
use crate::stats::{Paired, interval, mean, spread};
use crate::tasks::{Rule, Task, rules_of};

/// Rollouts between looks at whether the server still answers.
const BATCH: usize = 256;

/// With the test over all tasks, this keeps a comparison's false losses under 5%.
const LOSS_IN_A_REPOSITORY: f64 = 0.02;
/// With fewer tasks, a skill that mends one task in seven could well have met none of them.
pub const ENOUGH_TO_RETIRE: usize = 20;

pub struct Survey<'a> {
    pub metric: Metric,
    pub repeats: usize,
    /// Each task, with the rollouts of the baseline and of the candidate.
    pub rows: Vec<(&'a Task, [Vec<Rollout>; 2])>,
}

#[derive(Serialize)]
pub struct Score {
    pub score: f64,
    /// 95%, over tasks.
    pub interval: [f64; 2],
    pub tasks: usize,
    pub unmeasured: usize,
    /// The standard deviation from one repeat to the next.
    pub spread: Option<f64>,
}

#[derive(Clone, Copy, Serialize)]
pub struct MeanUsage {
    pub tokens: f64,
    pub seconds: f64,
}

/// One skill's rollouts of each task.
pub type Arm = Vec<Vec<Rollout>>;

/// Adds a row to each arm for each task. The skills take turns, and a different one goes first on each task, so that a
/// busy minute slows them all alike.
pub(super) async fn extend_arms<const N: usize>(
    evaluator: &Evaluator,
    skills: [&Document; N],
    tasks: &[&Task],
    repeats: usize,
    sampling: Sampling,
    arms: &mut [Arm; N],
) -> Result<(), Halt> {
    let turns = |turn: usize| (0..N).map(move |at| (N - 1 - (turn + at) % N, turn / repeats));
    let order: Vec<(usize, usize)> = (0..tasks.len() * repeats).flat_map(turns).collect();
    let earlier = arms[0].len();
    arms.iter_mut().for_each(|arm| arm.resize(earlier + tasks.len(), Vec::new()));
    // The very first goes alone, to test the connection. Unlike a run's, it may come from the cache.
    let (first, rest) = order.split_at(usize::from(earlier == 0));
    for (number, batch) in [first].into_iter().chain(rest.chunks(BATCH)).enumerate() {
        let jobs = batch.iter().map(|(arm, task)| Job { skill: skills[*arm], task: tasks[*task], sampling });
        for ((arm, task), rollout) in batch.iter().zip(evaluator.run_in_turn(&jobs.collect::<Vec<Job>>()).await?) {
            arms[*arm][earlier + task].push(rollout);
        }
        if number > 0 || rest.is_empty() {
            arms.iter().try_for_each(|arm| evaluator.ensure_measured(arm.iter().flatten()))?;
        }
    }
    Ok(())
}

pub async fn run_arm<'t>(
    evaluator: &Evaluator,
    skill: &Document,
    tasks: impl IntoIterator<Item = &'t Task>,
    repeats: usize,
    sampling: Sampling,
) -> Result<Arm, Halt> {
    let mut arms = [Arm::new()];
    extend_arms(evaluator, [skill], &Vec::from_iter(tasks), repeats, sampling, &mut arms).await?;
    let [arm] = arms;
    Ok(arm)
}

/// An entry for each rollout of some skills' arms that the cache lacks, and that will therefore be paid for.
pub fn uncached<'a>(
    (cache, stage, target): (&Cache, &Stage, &Spec),
    skills: &[&'a Document],
    tasks: &'a [Task],
    repeats: usize,
) -> Vec<(&'a Task, &'a Document)> {
    let identity = identity(target);
    let mut times_asked: BTreeMap<String, usize> = BTreeMap::new();
    let mut lacking = Vec::new();
    for (skill, task) in skills.iter().flat_map(|skill| tasks.iter().map(move |task| (*skill, task))) {
        let request = stage.request_to(target, skill, task);
        let key = request_key(Role::Target, &request, Sampling::Reusable);
        let asked = times_asked.entry(key.clone()).or_default();
        let is_lacking =
            |repeat: &usize| cache.take(&bucket(&identity, &request), &format!("{key}.{repeat}")).is_none();
        lacking.extend((*asked..*asked + repeats).filter(is_lacking).map(|_| (task, skill)));
        *asked += repeats;
    }
    lacking
}

impl<'a> Survey<'a> {
    pub async fn take(
        evaluator: &Evaluator,
        sides: [&Document; 2],
        tasks: &'a [Task],
        repeats: usize,
        metric: Metric,
    ) -> Result<Self, Halt> {
        let mut arms = [Arm::new(), Arm::new()];
        extend_arms(evaluator, sides, &Vec::from_iter(tasks), repeats, Sampling::Reusable, &mut arms).await?;
        Ok(Self::of(tasks, arms, repeats, metric))
    }

    pub(super) fn of(
        tasks: impl IntoIterator<Item = &'a Task>,
        [baseline, candidate]: [Arm; 2],
        repeats: usize,
        metric: Metric,
    ) -> Self {
        Self {
            metric,
            repeats,
            rows: tasks.into_iter().zip(baseline.into_iter().zip(candidate).map(Into::into)).collect(),
        }
    }

    /// Each side's scores by prompt: tasks with one prompt count as one.
    fn by_prompt(&self, counts: impl Fn(&Task) -> bool) -> Vec<[Vec<Option<f64>>; 2]> {
        let mut scores: BTreeMap<String, [Vec<Option<f64>>; 2]> = BTreeMap::new();
        for (task, sides) in self.rows.iter().filter(|(task, _)| counts(task)) {
            for (scores, rollouts) in scores.entry(task.key()).or_default().iter_mut().zip(sides) {
                scores.extend(rollouts.iter().map(|rollout| rollout.score(self.metric)));
            }
        }
        scores.into_values().collect()
    }

    pub fn paired(&self) -> Paired {
        self.paired_where(|_| true)
    }

    pub fn repositories(&self) -> Vec<RepositoryPart> {
        let paired = |tasks: &[&Task]| self.paired_where(|task| task.repo == tasks[0].repo);
        by_repository(self.rows.iter().map(|(task, _)| *task), paired, LOSS_IN_A_REPOSITORY)
    }

    fn paired_where(&self, counts: impl Fn(&Task) -> bool) -> Paired {
        let mut paired = Paired::default();
        self.by_prompt(counts).iter().for_each(|[baseline, candidate]| paired.add(baseline, candidate));
        paired
    }

    pub fn scores(&self) -> [Score; 2] {
        let by_prompt = self.by_prompt(|_| true);
        [0, 1].map(|side| {
            let means: Vec<f64> =
                by_prompt.iter().filter_map(|scores| mean(scores[side].iter().flatten().copied())).collect();
            let score = mean(means.iter().copied()).expect("most rollouts have a score");
            let of_repeat =
                |repeat: usize| mean(self.rows.iter().filter_map(|(_, sides)| sides[side][repeat].score(self.metric)));
            Score {
                score,
                interval: interval(score, means.len()),
                tasks: means.len(),
                unmeasured: by_prompt.iter().flat_map(|scores| &scores[side]).filter(|score| score.is_none()).count(),
                spread: spread(&(0..self.repeats).filter_map(of_repeat).collect::<Vec<f64>>()),
            }
        })
    }

    /// Later samples than `repeats` were taken because of how the first ones went.
    pub fn rule_rows(&self) -> Vec<RuleRow<'_>> {
        self.rows
            .iter()
            .map(|(task, sides)| {
                (task.id.as_str(), sides.each_ref().map(|side| side.iter().take(self.repeats).collect()))
            })
            .collect()
    }

    pub fn rules(&self) -> &'a [Rule] {
        rules_of(self.rows.iter().map(|(task, _)| *task))
    }

    pub fn rule_table(&self) -> Vec<RuleResult> {
        rule_table(self.rules(), &self.rule_rows(), |_| Tally::default())
    }

    pub fn effort(&self) -> Option<Effort> {
        Effort::of(self.rows.iter().map(|(_, sides)| sides.each_ref().map(|side| side.iter().collect())))
    }

    /// The tokens and the seconds of each side's usual rollout, whether or not the other has a score.
    pub fn usage(&self) -> [MeanUsage; 2] {
        [0, 1].map(|side| {
            let average = |unit: fn(&Rollout) -> f64| {
                let of_task = |own: &[Rollout]| mean(own.iter().filter(|it| it.grade().is_some()).map(unit));
                mean(self.rows.iter().filter_map(|(_, sides)| of_task(&sides[side]))).unwrap_or_default()
            };
            MeanUsage { tokens: average(|rollout| rollout.tokens as f64), seconds: average(|rollout| rollout.seconds) }
        })
    }

    /// The tasks on which the candidate never failed, and once had no score.
    pub fn unmeasured(&self) -> impl Iterator<Item = &'a Task> {
        let has = |own: &[Rollout], result| own.iter().any(|rollout| rollout.passed() == result);
        self.rows.iter().filter(move |(_, [_, own])| has(own, None) && !has(own, Some(false))).map(|row| row.0)
    }

    /// The tasks that the candidate failed at least once.
    pub fn failing(&self) -> impl Iterator<Item = &'a Task> {
        self.rows
            .iter()
            .filter(|(_, [_, own])| own.iter().any(|rollout| rollout.passed() == Some(false)))
            .map(|row| row.0)
    }
}
