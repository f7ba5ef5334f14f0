//! Tests that ask for rollouts until the answer is clear, and make use of all that a task has done before.
//!
//! Each task has a rate of success of its own, which is unknown and has Jeffreys' prior. Evidence is the logarithm of a
//! Bayes factor, so it does not matter that a task was picked for having failed, or for having passed. The constants
//! were set in simulation, where the gain changes little within a third of each. They steer the search, and back no claim.

use std::f64::consts::FRAC_PI_2;

use super::Tristate;

/// Rates at which the prior is sampled.
const RATES: usize = 12;
/// An edit that works mends this share of a task's failures, on this share of the tasks that it cites.
const CURE: f64 = 0.7;
const WELL_CITED: f64 = 0.85;
/// An edit that does harm loses this share of all passes, or nearly all passes of some task.
const HARM: f64 = 0.2;
const BREAKAGE: f64 = 0.9;
/// Odds of about 30, 12, 7 and 3 to 1.
const VERY_STRONG: f64 = 3.4;
const STRONG: f64 = 2.5;
const FAIR: f64 = 2.0;
const SLIGHT: f64 = 1.1;
/// The evidence that each probe after the second must add for a trial to go on.
const IMPATIENCE: f64 = 0.4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub successes: usize,
    pub failures: usize,
}

impl FromIterator<bool> for Tally {
    fn from_iter<I: IntoIterator<Item = bool>>(results: I) -> Self {
        let (successes, failures): (Vec<bool>, Vec<bool>) = results.into_iter().partition(|it| *it);
        Self { successes: successes.len(), failures: failures.len() }
    }
}

impl Tally {
    pub fn total(self) -> usize {
        self.successes + self.failures
    }

    /// The chance that the next result is a success.
    pub fn rate(self) -> f64 {
        (self.successes as f64 + 0.5) / (self.total() + 1) as f64
    }

    fn likelihood(self, rate: f64) -> f64 {
        rate.powi(self.successes as i32) * (1.0 - rate).powi(self.failures as i32)
    }
}

/// One task's results without an edit, and with it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sides {
    pub without: Tally,
    pub with: Tally,
}

impl Sides {
    pub fn pooled(self) -> Tally {
        Tally {
            successes: self.without.successes + self.with.successes,
            failures: self.without.failures + self.with.failures,
        }
    }

    /// How much likelier the results are if the edit makes this change to the task's rate than if it makes none.
    fn odds_of(self, change: fn(f64) -> f64) -> f64 {
        let rates = || (0..RATES).map(|at| (FRAC_PI_2 * (at as f64 + 0.5) / RATES as f64).sin().powi(2));
        let likelihood = |change: fn(f64) -> f64| -> f64 {
            rates().map(|rate| self.without.likelihood(rate) * self.with.likelihood(change(rate))).sum()
        };
        likelihood(change) / likelihood(|rate| rate)
    }
}

/// Whether an edit moves its failures more than running them again does. A target that repeats itself cannot be asked
/// for more, so less will do.
pub fn has_effect(tasks: &[Sides], is_last_look: bool, is_steady: bool) -> Tristate {
    let odds = |task: &Sides| WELL_CITED * task.odds_of(|rate| rate + (1.0 - rate) * CURE) + 1.0 - WELL_CITED;
    let enough = if is_last_look && is_steady { SLIGHT } else { FAIR };
    // Where failures move by themselves, the evidence hovers about zero however many probes are paid for.
    let probes: usize = tasks.iter().map(|task| task.with.total()).sum();
    let futile = -SLIGHT + IMPATIENCE * probes.saturating_sub(2) as f64;
    match tasks.iter().map(|task| odds(task).ln()).sum::<f64>() {
        evidence if evidence >= enough => Tristate::Yes,
        evidence if is_last_look || evidence <= futile => Tristate::No,
        _ => Tristate::Unclear,
    }
}

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Harm {
    RuledOut,
    Unlikely,
    Unclear,
    Likely,
    Seen,
    Certain,
}

/// Whether more tasks broke than usually do. An edit that only takes text out starts with the benefit of the doubt.
pub fn does_harm(tasks: &[Sides], only_deletes: bool) -> Harm {
    let to_all: f64 = tasks.iter().map(|task| task.odds_of(|rate| rate * (1.0 - HARM)).ln()).sum();
    // The worst of many tasks looks bad by chance more often than a single one does.
    let to_one = |task: &Sides| (task.odds_of(|rate| rate * (1.0 - BREAKAGE)) / tasks.len() as f64).ln();
    let to_one = tasks.iter().map(to_one).filter(|evidence| *evidence >= VERY_STRONG);
    match to_one.fold(to_all - if only_deletes { SLIGHT } else { 0.0 }, f64::max) {
        VERY_STRONG.. => Harm::Certain,
        STRONG.. => Harm::Seen,
        FAIR.. => Harm::Likely,
        evidence if evidence > -SLIGHT => Harm::Unclear,
        evidence if evidence > -FAIR => Harm::Unlikely,
        _ => Harm::RuledOut,
    }
}
