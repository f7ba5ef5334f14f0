//! The tasks that the optimizer has not read, and what those before them have said.

use std::collections::{HashMap, VecDeque};
use std::ops::RangeInclusive;

use crate::engine::Version;
use crate::engine::confirm::{Confirmed, NO_ROOM};
use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::{Evidence, Remedy, Scorecard, Step};
use crate::stats::{Bet, Comparison, Paired, is_bet_settled, tasks_to_settle};
use crate::tasks::{Split, Task};

/// The share of the cap that exams aim to take, and the most that they may set aside.
const USUAL_SHARE: f64 = 0.5;
const LARGEST_SHARE: f64 = 0.65;
/// The share of its repeats that a task usually takes before its bet is settled.
const REPEATS_USED: f64 = 2.0 / 3.0;
/// The last version is run once on each task, for up to one call in so many.
const LAST_CHECK: usize = 12;

/// Tasks that count as one.
type Unit<'a> = Vec<&'a Task>;

pub struct Examiners<'a> {
    unread: VecDeque<Unit<'a>>,
    /// All that were unread at the start.
    tasks: Vec<&'a Task>,
    /// This run's rollouts, for the count of those that gave no score.
    rollouts: Paired,
    scorecard: Scorecard,
    repeats: RangeInclusive<usize>,
    has_lacked_room: bool,
}

/// How many times each side may run on one task.
pub fn most_repeats(total: usize, calls_for_one_pass: usize, bounds: &RangeInclusive<usize>) -> usize {
    let affordable = USUAL_SHARE * total as f64 / (REPEATS_USED * 2.0 * calls_for_one_pass.max(1) as f64);
    (affordable as usize).min(*bounds.end()).max(*bounds.start())
}

impl<'a> Examiners<'a> {
    /// The order of the tasks must not depend on any result.
    pub fn new(tasks: Vec<&'a Task>, scorecard: Scorecard, repeats: RangeInclusive<usize>) -> Self {
        Self {
            unread: in_turn(&tasks).into(),
            tasks,
            rollouts: Paired::default(),
            scorecard,
            repeats,
            has_lacked_room: false,
        }
    }

    pub fn unread(&self) -> usize {
        self.unread.len()
    }

    fn calls<'t>(runner: &Runner, tasks: impl IntoIterator<Item = &'t &'t Task>) -> usize {
        tasks.into_iter().map(|task| runner.calls_for(task)).sum()
    }

    /// Once the exam is passed, later tasks only sharpen the estimate.
    fn repeats(&self, runner: &Runner, total: usize) -> usize {
        match runner.ledger.is_steady() || self.scorecard.is_passed() {
            true => *self.repeats.start(),
            false => most_repeats(total, Self::calls(runner, &self.tasks), &self.repeats),
        }
    }

    fn reserve_for_the_last(&self, runner: &Runner, total: usize) -> usize {
        let peers = 2 * runner.targets().peers.len();
        (1 + peers) * Self::calls(runner, &self.tasks).min(total / LAST_CHECK)
    }

    pub fn reserve(&self, runner: &Runner, total: usize) -> usize {
        let repeats = (REPEATS_USED * self.repeats(runner, total) as f64).max(*self.repeats.start() as f64);
        let exams = 2.0 * repeats * Self::calls(runner, self.unread.iter().flatten()) as f64;
        (exams as usize + self.reserve_for_the_last(runner, total)).min((LARGEST_SHARE * total as f64) as usize)
    }

    /// Has the next tasks examine `sides`, and gives them up to be read.
    pub async fn examine(
        &mut self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        count: usize,
    ) -> Result<Vec<&'a Task>, Halt> {
        let batch: Vec<Unit> = self.unread.drain(..count.min(self.unread.len())).collect();
        if sides[0].document != sides[1].document {
            let most = self.repeats(runner, runner.allowance()?.total);
            let held = std::mem::take(&mut runner.reserve);
            let sat = self.run(runner, sides, &batch).await;
            runner.reserve = held;
            // What was paid for counts, even if a cap cut it short.
            for unit in &batch {
                let [before, after] = scores(runner, sides, unit);
                self.scorecard.bets.0.extend(Bet::new([&before, &after], most));
                let [before, after] = samples(runner, sides, unit);
                self.rollouts.add(&before, &after);
            }
            match sat {
                Err(Halt::Cap(_)) => self.has_lacked_room = true,
                sat => sat?,
            }
        }
        Ok(batch.concat())
    }

    async fn run(&mut self, runner: &mut Runner<'_>, sides: [&Version; 2], batch: &[Unit<'a>]) -> Result<(), Halt> {
        let total = runner.allowance()?.total;
        let fewest = *self.repeats.start();
        let most = self.repeats(runner, total);
        runner.run(Step::Confirm, runner.missing(&sides, &batch.concat(), fewest)).await?;
        // A repeat tells less than a new task, so it may not take the room of one.
        runner.reserve =
            2 * Self::calls(runner, self.unread.iter().flatten()) + self.reserve_for_the_last(runner, total);
        for repeat in fewest + 1..=most {
            let is_open = |unit: &&Unit| {
                let [before, after] = scores(runner, sides, unit);
                !runner.ledger.is_steady() && !is_bet_settled([&before, &after], most)
            };
            let open: Vec<&Task> = batch.iter().filter(is_open).flatten().copied().collect();
            if !runner.fill(Step::Confirm, &sides, &open, repeat).await? {
                break;
            }
        }
        Ok(())
    }

    pub fn verdict(&self) -> Confirmed {
        let bets = &self.scorecard.bets;
        let threshold = self.scorecard.threshold();
        let paired = bets.paired();
        let calls = &self.rollouts;
        let doubt = if calls.fails_more_calls() {
            Some("more rollouts gave no score with it".into())
        } else if bets.0.is_empty() && self.has_lacked_room {
            Some(NO_ROOM.into())
        } else if bets.0.is_empty() {
            Some("it was learned from every task, so none is left to examine it".into())
        } else if !paired.rose() {
            Some("it did no better in the exam".into())
        } else if !self.scorecard.is_passed() {
            Some(format!("the gain could be chance: p must be at most {threshold:.3}"))
        } else {
            None
        };
        let fewest = bets.fewest_wins(threshold);
        let remedy = if doubt.is_none() || calls.fails_more_calls() {
            None
        } else if !paired.rose() && bets.0.len() < 2 * fewest {
            // So few say little against it.
            Some(Remedy::Tasks(2 * fewest))
        } else {
            tasks_to_settle(&paired, threshold).map(|more| Remedy::Tasks(more.max(2 * fewest)))
        };
        let unmeasured = calls.unmeasured();
        let evidence = paired.comparison().map(|comparison| Evidence {
            p_value: Some(bets.p_value()),
            threshold: Some(threshold),
            is_by_exam: true,
            ..Evidence::new(Split::Test, Comparison { unmeasured, ..comparison })
        });
        Confirmed { evidence, doubt, remedy, exam: Some(self.scorecard.clone()) }
    }
}

fn samples(runner: &Runner, sides: [&Version; 2], unit: &[&Task]) -> [Vec<Option<f64>>; 2] {
    sides.map(|side| unit.iter().flat_map(|task| runner.ledger.scores(side, task, runner.metric)).collect())
}

fn scores(runner: &Runner, sides: [&Version; 2], unit: &[&Task]) -> [Vec<f64>; 2] {
    samples(runner, sides, unit).map(|side| side.into_iter().flatten().collect())
}

/// One task of each tag, then a second of each, so that every topic is taught early and examined later. Tasks from
/// history come last and in its order, so that no fix is read before an earlier one has examined.
fn in_turn<'a>(tasks: &[&'a Task]) -> Vec<Unit<'a>> {
    let mut units: Vec<Unit> = Vec::new();
    let mut places: HashMap<String, usize> = HashMap::new();
    for task in tasks {
        let at = *places.entry(task.unit()).or_insert(units.len());
        units.resize(units.len().max(at + 1), Vec::new());
        units[at].push(task);
    }
    let mut turns: HashMap<Option<&String>, usize> = HashMap::new();
    units.sort_by_cached_key(|unit| *turns.entry(unit[0].tags.first()).and_modify(|turn| *turn += 1).or_default());
    units.sort_by_key(|unit| unit[0].position);
    units
}
