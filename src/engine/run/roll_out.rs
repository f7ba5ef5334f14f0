//! Roll out: run train tasks, likely failures first, until there are enough to learn from.

use crate::engine::Version;
use crate::engine::runner::{Job, Runner};
use crate::engine::sizes::{Sizes, WAVE};
use crate::engine::task_stats::{Example, Phase, TaskStats, TrainTask};
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::Tally;

/// Samples of one task under one incumbent.
const MOST_SAMPLES: usize = 3;
/// With fewer failures than this, tasks that pass are worth another try.
const FEW_FAILURES: usize = 3;

/// The failures to show, those read least first. There are none only if nothing is left to run, or there is no room.
pub async fn roll_out<'a>(
    runner: &mut Runner<'_>,
    stats: &mut TaskStats<'a>,
    incumbent: &Version,
    sizes: Sizes,
) -> Result<Vec<Example<'a>>, Halt> {
    stats.update(&runner.ledger, incumbent);
    let mut found = failures(stats, runner.ledger.is_steady());
    // What is left from the last round is often enough.
    let mut allowed = if 5 * found.len() < 4 * sizes.failures { 2 * sizes.failures } else { 0 };
    while found.len() < sizes.failures && (allowed > 0 || found.is_empty()) {
        // While an exam has tasks left, those are a better source of failures.
        let with_passes = found.len() < FEW_FAILURES && stats.stage != Phase::Lesson;
        let mut wave = due(stats, runner.ledger.is_steady(), with_passes);
        // Each failure takes a probe later.
        wave.truncate(WAVE.min(runner.room()?.saturating_sub(sizes.gate + found.len()) / 2));
        if wave.is_empty() {
            break;
        }
        let is_first = runner.ledger.log.is_empty() && stats.stage == Phase::Split;
        runner.run(Step::RollOut, wave.iter().map(|task| Job::new(incumbent, task.task())).collect()).await?;
        if is_first {
            runner.ensure_measured(incumbent, &wave.iter().map(|task| task.task()).collect::<Vec<_>>())?;
        }
        allowed = allowed.saturating_sub(wave.len());
        stats.update(&runner.ledger, incumbent);
        found = failures(stats, runner.ledger.is_steady());
    }
    found.truncate(2 * sizes.failures);
    Ok(found)
}

/// A target that repeats itself cannot be asked again, so its doubtful failures are shown too, after the others.
fn failures<'a>(stats: &TaskStats<'a>, is_steady: bool) -> Vec<Example<'a>> {
    let open = stats.train().filter(|task| !stats.is_given_up(task)).filter_map(|task| stats.current(task));
    let mut failures: Vec<Example> =
        open.filter(|it| stats.falls_short(&it.rollout) && (is_steady || stats.is_failing(&it.task))).collect();
    failures.sort_by_key(|it| (!stats.is_failing(&it.task), stats.reads(&it.task)));
    failures
}

/// The tasks worth running: those likeliest to fall short first, which puts new ones before those that pass.
pub fn due<'a>(stats: &TaskStats<'a>, is_steady: bool, with_passes: bool) -> Vec<TrainTask<'a>> {
    let has_fallen_short = |task: &TrainTask| stats.results(task).iter().any(|it| stats.falls_short(it));
    let is_short_now = |task: &TrainTask| stats.results(task).last().is_some_and(|it| stats.falls_short(it));
    let is_due = |task: &TrainTask| match stats.samples_now(task) {
        _ if stats.is_given_up(task) || (!with_passes && !is_short_now(task) && !stats.results(task).is_empty()) => {
            false
        }
        0 => true,
        samples => !is_steady && samples < MOST_SAMPLES && has_fallen_short(task) && !stats.is_failing(task),
    };
    let mut tasks: Vec<TrainTask> = stats.train().filter(is_due).collect();
    let lifetime = |task: &TrainTask| stats.results(task).iter().map(|it| !stats.falls_short(it)).collect::<Tally>();
    tasks.sort_by(|a, b| lifetime(a).rate().total_cmp(&lifetime(b).rate()));
    tasks
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, sizes, stats_of, tasks, version};

    #[tokio::test]
    async fn it_stops_at_a_batch_of_failures_and_reuses_them() {
        let script = Script::passing(|_, task| task % 2 == 0);
        let tasks = tasks(100);
        let skill = version("old");
        let mut runner = script.runner();
        let mut stats = stats_of(&tasks, &[]);
        for _ in 0..2 {
            let failures = roll_out(&mut runner, &mut stats, &skill, sizes(1000)).await.unwrap();
            assert_eq!((failures.len(), script.calls()), (16, 32));
        }
    }
}
