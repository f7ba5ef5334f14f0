//! Roll out: the leader does train tasks that it has not done, until there is something to show the optimizer.

use super::lineage::Lineage;
use super::objective::Objective;
use super::runner::{Job, Runner};
use super::table::Table;
use super::tasks::{Example, OpenTasks, TrainTask};
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::mean;
use crate::tasks::Task;

/// The most failures in one request. In real runs, the best texts were written from about as many.
const MOST_FAILURES: usize = 16;
/// Failures that are worth a request after the first, which has the most to learn and takes all that it gets.
pub const ENOUGH_FAILURES: usize = 4;
/// Waves after which any failure will do. The first request waits for one wave more.
const MOST_WAVES: usize = 2;
/// The search stops when what is left to gain is this share of what it has gained, as at 85% after a start at 25%.
const LITTLE_LEFT: f64 = 0.25;
/// Waves of tasks that must show it, so that a larger cap, which has more to lose by stopping, asks for more evidence.
const WAVES_TO_STOP: usize = 4;

/// The rollouts to show, the most telling first: failures, or for a goal of cost the most expensive ones.
pub async fn roll_out<'a>(
    runner: &mut Runner<'_>,
    lineage: &Lineage<'_>,
    tasks: &OpenTasks<'a>,
    objective: Objective,
) -> Result<Vec<Example<'a>>, Halt> {
    let wave = runner.sizes()?.wave;
    let is_first = lineage.proposed == 0;
    let wanted = if is_first { MOST_FAILURES } else { ENOUGH_FAILURES };
    let mut waves = 0;
    loop {
        let mut found = evidence(&runner.table, lineage, tasks, objective);
        let mut due = due(&runner.table, lineage, tasks);
        // Each failure takes a probe later, and the request takes a call.
        due.truncate(wave.min(runner.room()?.saturating_sub(found.len() + 1) / 2));
        let has_looked = waves >= MOST_WAVES + usize::from(is_first);
        let is_done = || objective == Objective::Score && has_little_left(&runner.table, lineage, tasks, wave);
        if found.len() >= wanted || due.is_empty() || (has_looked && (!found.is_empty() || is_done())) {
            found.truncate(MOST_FAILURES);
            return Ok(found);
        }
        let due: Vec<&Task> = due.into_iter().map(TrainTask::task).collect();
        runner.run(Step::RollOut, due.iter().map(|task| Job::new(lineage.leader(), task)).collect()).await?;
        if is_first && waves == 0 {
            runner.ensure_measured(lineage.leader(), &due)?;
        }
        waves += 1;
    }
}

fn evidence<'a>(table: &Table, lineage: &Lineage, tasks: &OpenTasks<'a>, objective: Objective) -> Vec<Example<'a>> {
    let mut results = tasks.results(table, lineage.leader());
    results.retain(|it| !tasks.is_given_up(it));
    match objective {
        Objective::Cost(goal) => results.sort_by(|a, b| goal.cost(&b.rollout).total_cmp(&goal.cost(&a.rollout))),
        _ => results.retain(|it| table.falls_short(&it.rollout) && !may_be_a_slip(table, lineage, &it.task)),
    }
    results.sort_by_cached_key(|it| tasks.showings(it));
    results
}

/// Whether the leader has failed a task just once that has passed before. An edit for a slip would seem to mend it, and
/// would be noise, so the task is run again before it is shown.
fn may_be_a_slip(table: &Table, lineage: &Lineage, task: &Task) -> bool {
    let own = table.samples(lineage.leader(), task);
    !table.is_steady()
        && own.last().is_some_and(|last| table.falls_short(last))
        && own.iter().filter(|it| table.falls_short(it)).count() == 1
        && lineage.results(table, task).contains(&true)
}

/// The tasks to run, those likeliest to fail first: new ones, then those that failed last, then those that passed.
pub fn due<'a>(table: &Table, lineage: &Lineage, tasks: &OpenTasks<'a>) -> Vec<TrainTask<'a>> {
    let is_due =
        |task: &TrainTask| table.samples(lineage.leader(), task).is_empty() || may_be_a_slip(table, lineage, task);
    let mut due: Vec<TrainTask> = tasks.train().filter(is_due).collect();
    due.sort_by_cached_key(|task| {
        let results = lineage.results(table, task);
        (results.last().copied(), results.len())
    });
    due
}

/// Whether the leader is so near a full score that more rounds are not worth their calls.
pub fn has_little_left(table: &Table, lineage: &Lineage, tasks: &OpenTasks, wave: usize) -> bool {
    let leader = lineage.leader();
    let is_telling =
        |task: &&Task| table.latest(leader, task).is_some_and(|it| table.falls_short(it) || !leader.quotes(task));
    let telling: Vec<&Task> = tasks.all().into_iter().filter(is_telling).collect();
    let score = table.estimate(leader, &telling);
    let start = mean(table.means(lineage.start(), tasks.all())).unwrap_or(1.0);
    telling.len() >= WAVES_TO_STOP * wave && !lineage.kept().is_empty() && 1.0 - score < LITTLE_LEFT * (score - start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, Stage};

    #[tokio::test]
    async fn it_stops_at_a_batch_of_failures_and_reuses_them() {
        let script = Script::passing(|_, _| false);
        let mut stage = Stage::new(100);
        let (lineage, tasks) = stage.open("old");
        let mut runner = script.runner();
        for _ in 0..2 {
            let failures = roll_out(&mut runner, &lineage, &tasks, Objective::Score).await.unwrap();
            assert_eq!((failures.len(), script.calls()), (16, 16));
        }
    }
}
