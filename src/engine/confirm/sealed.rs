//! The sealed tasks: what they can show, and what that will cost.

use std::collections::HashSet;

use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::{Method, Policy, Remedy};
use crate::stats::{Claim, Test, mean, narrowest_margin, pairs_to_confirm, threshold};
use crate::tasks::Task;

/// A gain that goes unconfirmed is lost whole, while a few more calls of search add little. So the calls that are set
/// aside would confirm the gain seen so far with this chance.
const RESERVED_POWER: f64 = 0.99;
/// The most of the cap that is set aside for a gain, and for ruling out a loss, which takes many more rollouts.
const SHARE_FOR_GAIN: f64 = 0.3;
const SHARE_FOR_NO_LOSS: f64 = 0.5;
/// Repeats of a task tell less than new tasks do, and little beyond the third.
pub const USUAL_REPEATS: usize = 3;
/// The most that are run when the search has left room.
pub const MOST_REPEATS: usize = 10;

/// The sealed tasks. The search gets them only in this form, which it cannot read, and confirming uses them up.
pub struct Sealed<'a> {
    /// Those that must pass come first, and those that repeat a question last.
    pub(super) tasks: Vec<&'a Task>,
    pub(super) distinct: usize,
    pub(super) method: &'a Method,
    pub(super) threshold: f64,
    /// What the next attempt must reach, if this one fails.
    pub(super) next_threshold: f64,
    pub(super) repeats: usize,
}

impl<'a> Sealed<'a> {
    pub fn new(sealed: &'a [Task], failed_before: f64, policy: &'a Policy) -> Self {
        let mut tasks: Vec<&Task> = sealed.iter().collect();
        fastrand::Rng::with_seed(policy.seed).shuffle(&mut tasks);
        let mut seen = HashSet::new();
        tasks.sort_by_cached_key(|task| (!task.must_pass, !seen.insert(task.group_key())));
        Self {
            tasks,
            distinct: seen.len(),
            method: &policy.method,
            threshold: threshold(failed_before),
            next_threshold: threshold(failed_before + 1.0),
            repeats: policy.repeats,
        }
    }

    pub(super) fn test(&self) -> Test {
        let claim = self.method.margin().map_or(Claim::Better, |margin| Claim::NoWorse { margin });
        Test { claim, threshold: self.threshold }
    }

    /// Says so if the tasks are too few for even a perfect result to be confirmed.
    pub fn shortfall(&self) -> Option<String> {
        let have = self.distinct;
        let need = self.test().fewest_tasks();
        (have < need).then(|| match self.method.margin() {
            None => format!(
                "too few tasks to confirm a gain: {have} sealed, and it takes {need}; add about {} new tasks",
                self.new_tasks_for(need)
            ),
            Some(margin) => {
                let wider = narrowest_margin(have, self.threshold)
                    .map_or("add tasks".into(), |it| format!("they can rule out a loss of {it} points, so pass --margin {it} if you accept that"));
                let points = 100.0 * margin;
                format!("it takes {need} sealed tasks to rule out a loss of {points:.0} points, and there are {have}; {wider}")
            }
        })
    }

    /// How many tasks to add so that so many are sealed.
    pub(super) fn new_tasks_for(&self, sealed: usize) -> usize {
        crate::tasks::tasks_to_seal(sealed).saturating_sub(crate::tasks::tasks_to_seal(self.distinct))
    }

    /// A cap whose share for the confirmation pays for so many pairs.
    pub(super) fn larger_cap(&self, runner: &Runner, pairs: usize) -> Result<Remedy, Halt> {
        let calls = self.calls_a_pair(|task| runner.calls_on_every_target(task)) * (pairs * self.repeats) as f64;
        Ok(Remedy::Calls(((calls / SHARE_FOR_GAIN) as usize).max(2 * runner.allowance()?.total)))
    }

    pub(super) fn calls_a_pair(&self, calls_for: impl Fn(&Task) -> usize) -> f64 {
        2.0 * mean(self.tasks.iter().map(|task| calls_for(task) as f64)).unwrap_or(1.0)
    }

    /// The calls to set aside, out of `total`, when the search has seen a gain of `gain`.
    pub fn reserve(&self, total: usize, gain: f64, calls_for: impl Fn(&Task) -> usize, is_steady: bool) -> usize {
        let each = self.calls_a_pair(calls_for) * self.repeats as f64;
        let affordable = |share: f64| (share * total as f64 / each) as usize;
        let count = self.tasks.len();
        let can_confirm = self.shortfall().is_none();
        let pairs = match self.method.margin() {
            // With too few tasks, one pass still gives an estimate.
            Some(_) => {
                affordable(SHARE_FOR_NO_LOSS).min(count * if can_confirm && !is_steady { MOST_REPEATS } else { 1 })
            }
            None if !can_confirm => 0,
            None => {
                let needed = pairs_to_confirm(gain, self.threshold, RESERVED_POWER).unwrap_or(usize::MAX);
                let useful = count * if is_steady { 1 } else { USUAL_REPEATS };
                let most = affordable(SHARE_FOR_GAIN).min(useful);
                // Tasks are repeated only in whole passes.
                let pairs = if needed > count && most > count {
                    needed.div_ceil(count).min(most / count) * count
                } else {
                    needed.min(most)
                };
                pairs.max(self.test().fewest_tasks())
            }
        };
        (each * pairs as f64).ceil() as usize
    }

    /// The gain that it would confirm four times in five, with so many calls.
    pub fn smallest_gain(&self, calls: usize, calls_for: impl Fn(&Task) -> usize) -> Option<f64> {
        crate::stats::smallest_gain(self.pairs_in(calls, calls_for), self.threshold)
    }

    /// The smallest loss, in points, that it could rule out with so many calls.
    pub fn narrowest_margin(&self, calls: usize, calls_for: impl Fn(&Task) -> usize) -> Option<usize> {
        narrowest_margin(self.pairs_in(calls, calls_for), self.threshold)
    }

    fn pairs_in(&self, calls: usize, calls_for: impl Fn(&Task) -> usize) -> usize {
        ((calls as f64 / self.calls_a_pair(calls_for)) as usize / self.repeats).min(self.distinct)
    }
}

#[test]
fn the_reserve_follows_the_gain_seen_and_the_calls_of_a_task() {
    let (tasks, policy) = (crate::engine::script::tasks(60), crate::engine::script::policy());
    let reserve = |gain, calls: usize| Sealed::new(&tasks, 0.0, &policy).reserve(600, gain, |_| calls, false);
    assert_eq!([reserve(0.0, 1), reserve(0.6, 1), reserve(0.6, 2)], [120, 42, 84]);
}
