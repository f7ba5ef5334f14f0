//! Races: skills on the same tasks, a wave at a time, for as long as more tasks could change the answer.

use crate::engine::Version;
use crate::engine::runner::Runner;
use crate::engine::sizes::WAVE;
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::{Paired, Position, mean};
use crate::tasks::Task;

/// Runs the first `first` tasks, and then more while `is_open`. At the cap, a short race is better than none.
pub async fn race(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    tasks: &[&Task],
    first: usize,
    is_open: impl Fn(&Paired) -> bool,
) -> Result<Option<Paired>, Halt> {
    let mut standings = None;
    for end in looks(first, tasks.len()) {
        if !runner.fill(Step::Gate, &sides, &tasks[..end], runner.repeats).await? {
            break;
        }
        runner.ensure_measured(sides[0], &tasks[..end])?;
        // What both have run already is free, wherever it lies.
        let paired = standings.insert(runner.paired(sides, tasks));
        if !is_open(paired) {
            break;
        }
    }
    Ok(standings)
}

/// The places of some rivals, the best first. After each wave those clearly behind drop out, and after every
/// second wave the worse half. Of two that are level, the earlier stays ahead.
pub async fn rank(runner: &mut Runner<'_>, rivals: &[&Version], tasks: &[&Task]) -> Result<Vec<usize>, Halt> {
    let mut running: Vec<usize> = (0..rivals.len()).collect();
    let mut out: Vec<usize> = Vec::new();
    for (wave, end) in looks(WAVE, tasks.len()).enumerate() {
        let sides: Vec<&Version> = running.iter().map(|&at| rivals[at]).collect();
        if running.len() < 2 || !runner.fill(Step::Gate, &sides, &tasks[..end], runner.repeats).await? {
            break;
        }
        let against = |first: usize, other: usize| runner.paired([rivals[first], rivals[other]], &tasks[..end]);
        let gain = |at: usize| mean(against(running[0], at).differences()).unwrap_or(f64::MIN);
        let mut gains: Vec<(f64, usize)> = running.iter().map(|&at| (gain(at), at)).collect();
        gains.sort_by(|a, b| b.0.total_cmp(&a.0));
        running = gains.into_iter().map(|(_, at)| at).collect();
        let close = running.iter().take_while(|&&at| against(running[0], at).lead() > Position::Behind).count();
        let places = if wave % 2 == 1 { running.len().div_ceil(2) } else { running.len() };
        out.splice(0..0, running.split_off(close.min(places)));
    }
    Ok([running, out].concat())
}

/// How many tasks have run at each look.
fn looks(first: usize, all: usize) -> impl Iterator<Item = usize> {
    let next = move |end: &usize| (*end < all).then(|| ((end / WAVE + 1) * WAVE).min(all));
    std::iter::successors(Some(first.min(all)), next).filter(|end| *end > 0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, tasks, version};

    #[tokio::test]
    async fn the_best_of_three_wins_and_a_hopeless_one_costs_a_wave() {
        let script = Script::passing(|skill, task| task % 8 < skill.trim().parse().unwrap());
        let tasks = tasks(32);
        let rivals = ["5", "0", "6"].map(version);
        let mut runner = script.runner();
        let places = rank(&mut runner, &rivals.each_ref(), &Vec::from_iter(&tasks)).await.unwrap();
        assert_eq!((places, script.calls()), (vec![2, 0, 1], 8 + 16 + 16));
    }
}
