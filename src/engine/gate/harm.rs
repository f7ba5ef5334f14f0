//! Looking for harm on tasks that pass. It shows there in far fewer rollouts than in a race, where most of the noise
//! comes from tasks that pass only now and then.

use super::finish::Finish;
use crate::engine::Version;
use crate::engine::runner::{Job, Runner};
use crate::engine::sizes::WAVE;
use crate::engine::task_stats::TaskStats;
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::{Harm, Sides, does_harm};
use crate::tasks::Task;

/// Results of the incumbent on a task, for each time that the candidate fails it.
const CONTROLS_A_FAILURE: usize = 3;
/// Failures in a row that are enough to show one task broken.
const MOST_REPEATED_FAILURES: usize = 4;
/// A noisy target tells more by repeating its surest tasks than by going on to doubtful ones. A repeat within a wave
/// ranks as a task whose rate is this much lower.
const REPEAT_PENALTY: f64 = 0.03;
const MOST_REPEATS: usize = 3;

pub struct HarmCheck<'w, 'a> {
    /// The incumbent and the candidate.
    pub sides: [&'w Version; 2],
    /// Tasks that earlier text was for, where the candidate takes that text out.
    pub at_risk: &'w [&'a Task],
    pub only_deletes: bool,
    /// Rollouts after which only a task that seems broken gets more.
    pub most: usize,
}

#[derive(Clone, Copy)]
struct Watched<'a> {
    task: &'a Task,
    results: Sides,
    is_reliable: bool,
}

impl Watched<'_> {
    fn seems_broken(&self) -> bool {
        let Sides { without, with } = self.results;
        without.failures == 0 && with.successes == 0 && (1..MOST_REPEATED_FAILURES).contains(&with.failures)
    }
}

/// Runs a candidate on every task that passes, where no exam will. None if it breaks none of them.
pub async fn sweep(
    runner: &mut Runner<'_>,
    stats: &mut TaskStats<'_>,
    sides: [&Version; 2],
) -> Result<Option<Finish>, Halt> {
    let passing: Vec<&Task> = stats.all().filter(|task| stats.passes(task) && stats.is_reliable(task)).collect();
    if !runner.fill(Step::Gate, &sides[1..], &passing, 1).await? {
        return Ok(Some(Finish::NoRoom));
    }
    let has_failed = |task: &&Task| runner.ledger.latest(sides[1], task).is_some_and(|it| it.passed() == Some(false));
    let harm = match passing.iter().any(has_failed) {
        false => return Ok(None),
        true if runner.ledger.is_steady() => Harm::Seen,
        true => HarmCheck { sides, at_risk: &[], only_deletes: false, most: WAVE }.run(runner, stats).await?,
    };
    Ok((harm >= Harm::Likely).then_some(Finish::Harms(harm)))
}

impl<'a> HarmCheck<'_, 'a> {
    /// Whether the candidate breaks tasks more often than they break anyway.
    pub async fn run(&self, runner: &mut Runner<'_>, stats: &mut TaskStats<'a>) -> Result<Harm, Halt> {
        // A short watch could never rule harm out, and would only waste its last rollouts on trying.
        let all_clear = if self.most > 2 * WAVE { Harm::RuledOut } else { Harm::Unlikely };
        let mut spent = 0;
        loop {
            stats.update(&runner.ledger, self.sides[0]);
            let mut panel = self.panel(runner, stats);
            let results: Vec<Sides> = panel.iter().map(|it| it.results).filter(|it| it.with.total() > 0).collect();
            let harm = does_harm(&results, self.only_deletes);
            panel.retain(|it| it.is_reliable);
            if spent >= self.most || (spent > 0 && harm <= all_clear) {
                let is_unreached = |it: &Watched| self.at_risk.contains(&it.task) && it.results.with.total() == 0;
                panel.retain(|it| (it.seems_broken() || is_unreached(it)) && spent < self.most + 2 * WAVE);
            }
            let mut jobs = self.next_wave(runner, &panel);
            jobs.truncate(WAVE.min(self.most).min(runner.room()?));
            spent += jobs.len();
            if harm >= Harm::Seen || jobs.is_empty() || !runner.run_if_room(Step::Gate, jobs).await? {
                return Ok(harm);
            }
        }
    }

    /// A task that has passed stays in the evidence even when its controls begin to fail.
    fn panel(&self, runner: &Runner, stats: &TaskStats<'a>) -> Vec<Watched<'a>> {
        let watched = |task: &'a Task| {
            let with = runner.ledger.samples(self.sides[1], task).iter().filter_map(|it| it.passed()).collect();
            let results = Sides { without: stats.pass_tally(task), with };
            Watched { task, results, is_reliable: stats.is_reliable(task) }
        };
        stats.all().map(watched).filter(|it| it.results.without.successes > 0).collect()
    }

    /// The most telling first: controls beside failures, tasks at risk, failures that may repeat, and the surest tasks.
    fn next_wave(&self, runner: &Runner, panel: &[Watched<'a>]) -> Vec<Job<'a>> {
        let [incumbent, candidate] = self.sides;
        let is_steady = runner.ledger.is_steady();
        let can_run = |side: &Version, task: &Task| !is_steady || runner.ledger.samples(side, task).is_empty();
        let mut ranked: Vec<(f64, Job)> = Vec::new();
        for Watched { task, results, .. } in panel {
            let Sides { without, with } = results;
            if without.total() < CONTROLS_A_FAILURE * with.failures && can_run(incumbent, task) {
                ranked.push((f64::MAX, Job::new(incumbent, task)));
            }
            let urgency = match (with.successes, with.failures) {
                (0, _) if self.at_risk.contains(task) => 1.0,
                (0, 1..) => 0.5,
                _ => 0.0,
            };
            let repeats = if is_steady || self.most < WAVE || urgency > 0.0 { 1 } else { MOST_REPEATS };
            for repeat in (0..repeats).filter(|_| can_run(candidate, task)) {
                let rank = results.pooled().rate() + urgency - REPEAT_PENALTY * repeat as f64;
                ranked.push((rank, Job::new(candidate, task)));
            }
        }
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter().map(|(_, job)| job).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, stats_of, tasks, version};

    #[tokio::test]
    async fn one_task_that_breaks_every_time_is_harm_and_a_sound_edit_is_cleared() {
        let script = Script::passing(|skill, task| skill != "blunt" || task != 2);
        let tasks = tasks(8);
        let [old, sound, blunt] = ["old", "sound", "blunt"].map(version);
        let mut runner = script.runner();
        let mut stats = stats_of(&tasks, &[]);
        runner.fill(Step::RollOut, &[&old], &Vec::from_iter(&tasks), 3).await.unwrap();
        let watch =
            |candidate| HarmCheck { sides: [&old, candidate], at_risk: &[], only_deletes: false, most: 4 * WAVE };
        assert_eq!(watch(&blunt).run(&mut runner, &mut stats).await.unwrap(), Harm::Certain);
        let before = script.calls();
        assert_eq!(watch(&sound).run(&mut runner, &mut stats).await.unwrap(), Harm::RuledOut);
        assert!(script.calls() - before <= 2 * WAVE);
    }
}
