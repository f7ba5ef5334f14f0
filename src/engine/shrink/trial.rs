//! Whether a cut does harm. A mean would hide a rule that few tasks need, so each task that needs the skill is watched.

use std::collections::HashSet;

use crate::engine::Version;
use crate::engine::resample::sample;
use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::{is_weaker, separation};
use crate::tasks::Task;

const WAVE: usize = 16;
const MOST_WATCHED: usize = 200;
/// A task is broken if it does worse so many times in a row without the text, and mostly does well with it.
/// One that passes nine times in ten does that once in ten thousand.
const IN_A_ROW: usize = 4;
/// More than the one point in ten by which a judge's scores of one reply differ.
const DROP: f64 = 0.15;
/// The samples that pick the shaky tasks, and those that then compare the two texts on them.
const SIFTING: usize = 3;
const CLOSER_LOOK: usize = 6;

/// The tasks that do better with the skill than with none, and those that must pass, each with its usual score.
#[derive(Default)]
pub struct WatchedTasks<'a> {
    pub dependents: Vec<(&'a Task, f64)>,
    /// How many tasks were tried to find them.
    pub tried: usize,
    /// Those that a cut has broken, and so are the likeliest to break again.
    victims: HashSet<&'a str>,
}

impl<'a> WatchedTasks<'a> {
    pub async fn new(runner: &mut Runner<'_>, whole: &Version, mut tasks: Vec<&'a Task>) -> Result<Self, Halt> {
        tasks.sort_by_key(|task| !task.must_pass);
        tasks.truncate(MOST_WATCHED.min(runner.room()? / 6).max(1));
        let with = sample(runner, Step::Gate, whole, &tasks, 0).await?;
        runner.ensure_measured(whole, &tasks)?;
        // A second sample shows whether the target repeats itself.
        sample(runner, Step::Gate, whole, &tasks[..tasks.len().min(WAVE)], 1).await?;
        let without = sample(runner, Step::Gate, &whole.blank(), &tasks, 0).await?;
        let depends = |(task, (with, without)): (&&'a Task, (Option<f64>, Option<f64>))| {
            with.filter(|with| (task.must_pass && *with > 0.0) || without.is_none_or(|it| it + DROP < *with))
                .map(|with| (*task, with))
        };
        let dependents = tasks.iter().zip(with.into_iter().zip(without)).filter_map(depends).collect();
        Ok(Self { dependents, tried: tasks.len(), victims: HashSet::new() })
    }

    /// How many tasks a candidate breaks. The `likely` ones go first, and it ends at the first wave with any, once those are done.
    pub async fn broken_by(
        &mut self,
        runner: &mut Runner<'_>,
        [incumbent, candidate]: [&Version; 2],
        likely: &[&Task],
    ) -> Result<usize, Halt> {
        let is_likely = |task: &Task| task.must_pass || likely.iter().any(|it| it.id == task.id);
        let mut watched = self.dependents.clone();
        watched.sort_by_cached_key(|(task, _)| (!is_likely(task), !self.victims.contains(task.id.as_str())));
        let tasks = |suspects: &[(&'a Task, f64)]| suspects.iter().map(|(task, _)| *task).collect::<Vec<&Task>>();
        let mut broken = Vec::new();
        for wave in watched.chunks(WAVE) {
            if !broken.is_empty() && !is_likely(wave[0].0) {
                break;
            }
            let mut suspects = wave.to_vec();
            for nth in 0..IN_A_ROW {
                let mut scores = sample(runner, Step::Gate, candidate, &tasks(&suspects), nth).await?.into_iter();
                suspects.retain(|(_, usual)| scores.next().flatten().is_none_or(|score| score + DROP < *usual));
            }
            let mut holds = vec![0; suspects.len()];
            for nth in 1..IN_A_ROW {
                for (at, score) in
                    sample(runner, Step::Gate, incumbent, &tasks(&suspects), nth).await?.into_iter().enumerate()
                {
                    holds[at] += usize::from(score.is_none_or(|score| score + DROP >= suspects[at].1));
                }
            }
            broken.extend(
                suspects
                    .iter()
                    .zip(holds)
                    .filter(|(_, holds)| 2 * holds >= IN_A_ROW)
                    .map(|((task, _), _)| task.id.as_str()),
            );
        }
        self.victims.extend(&broken);
        Ok(broken.len())
    }
}

/// A rule for a few tasks may only make them surer, and break none outright. So those that it names get a closer look.
pub async fn weakened_by(
    runner: &mut Runner<'_>,
    [incumbent, candidate]: [&Version; 2],
    named: &[&Task],
) -> Result<usize, Halt> {
    let mut has_failed = vec![false; named.len()];
    for nth in (0..SIFTING).filter(|_| named.len() <= WAVE) {
        for (at, score) in sample(runner, Step::Gate, candidate, named, nth).await?.into_iter().enumerate() {
            has_failed[at] |= score.is_some_and(|score| score + DROP < 1.0);
        }
    }
    // They were picked for failing, so only later samples count.
    let suspects: Vec<&Task> = named.iter().zip(has_failed).filter_map(|(task, has)| has.then_some(*task)).collect();
    let mut scores = vec![[Vec::new(), Vec::new()]; suspects.len()];
    for nth in SIFTING..SIFTING + CLOSER_LOOK {
        for (side, version) in [candidate, incumbent].into_iter().enumerate() {
            let row = sample(runner, Step::Gate, version, &suspects, nth).await?;
            scores.iter_mut().zip(row).for_each(|(own, score)| own[side].extend(score));
        }
    }
    let [without, with] = [0, 1].map(|side| scores.iter().flat_map(|own| own[side].clone()).collect::<Vec<f64>>());
    let fallen = scores.iter().filter(|[without, with]| separation(without, with) > 0.0);
    Ok(if is_weaker(&without, &with) { fallen.count() } else { 0 })
}
