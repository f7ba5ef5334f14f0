//! The rules by which paired scores become a decision.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::{FIRST_THRESHOLD, Paired, TIE, betting_bound, fewest_tasks, mean, sign_flip};

/// The level at which more failed calls, or a difference that `compare` reports, is no chance.
pub const SIGNIFICANT: f64 = 0.025;
/// Further samples of each side on a `must_pass` task that seems broken, and the lead in passes that shows it is.
/// A task that passes nine times in ten either way gets that far less than once in a thousand.
pub const MUST_PASS_SAMPLES: usize = 4;
/// In points.
pub const WIDEST_MARGIN: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Claim {
    Better,
    /// Any loss is smaller than the margin.
    NoWorse {
        margin: f64,
    },
}

/// A one-sided test of a claim about the candidate.
#[derive(Clone, Copy, Debug)]
pub struct Test {
    pub claim: Claim,
    pub threshold: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestResult {
    Accept,
    FailsMoreCalls,
    NoRise,
    CouldBeChance,
}

impl Test {
    pub fn p_value(self, paired: &Paired) -> f64 {
        match self.claim {
            Claim::Better => sign_flip(&paired.differences()),
            Claim::NoWorse { margin } => betting_bound(&paired.differences(), margin, self.threshold),
        }
    }

    pub fn decide(self, paired: &Paired) -> TestResult {
        if paired.fails_more_calls() {
            TestResult::FailsMoreCalls
        } else if self.claim == Claim::Better && !paired.rose() {
            TestResult::NoRise
        } else if self.p_value(paired) > self.threshold {
            TestResult::CouldBeChance
        } else {
            TestResult::Accept
        }
    }

    /// The fewest tasks on which it could pass. With fewer, a loss of the margin could well lie on others.
    pub fn fewest_tasks(self) -> usize {
        match self.claim {
            Claim::Better => fewest_tasks(self.threshold),
            Claim::NoWorse { margin } => (self.threshold.ln() / (1.0 - margin).ln()).ceil() as usize,
        }
    }

    /// Whether a perfect candidate would pass, given the baseline's mean on each task.
    pub fn is_within_reach(self, baseline: impl IntoIterator<Item = f64>) -> bool {
        baseline.into_iter().filter(|score| *score < 1.0 - TIE).count() >= self.fewest_tasks()
    }
}

/// How many more tasks like those so far would confirm their gain four times in five. None if there is no gain.
pub fn tasks_to_settle(paired: &Paired, threshold: f64) -> Option<usize> {
    let tasks = paired.differences().len() as f64;
    let z = paired.z();
    // The square of the z that such a test needs is close to this.
    let needed = tasks * -2.0 * threshold.ln() / (z * z);
    paired.rose().then(|| (needed - tasks).max(tasks / 4.0).ceil() as usize)
}

/// The narrowest margin, in whole points up to `WIDEST_MARGIN`, at which some results would count as no worse.
pub fn margin_to_settle(paired: &Paired, threshold: f64) -> Option<usize> {
    let narrowest = narrowest_margin(paired.differences().len(), threshold)?;
    let test = |points: usize| Test { claim: Claim::NoWorse { margin: points as f64 / 100.0 }, threshold };
    (narrowest..=WIDEST_MARGIN).find(|points| test(*points).decide(paired) == TestResult::Accept)
}

/// The smallest loss, in whole points, that so many tasks can rule out.
pub fn narrowest_margin(tasks: usize, threshold: f64) -> Option<usize> {
    let test = |points: usize| Test { claim: Claim::NoWorse { margin: points as f64 / 100.0 }, threshold };
    (1..=WIDEST_MARGIN).find(|points| test(*points).fewest_tasks() <= tasks)
}

/// Whether a task fails every time with the candidate, and passes too often without it for that to be the worst of
/// `tasks` by chance. This is Fisher's exact test.
pub fn always_fails([before, after]: [&[Option<bool>]; 2], tasks: usize) -> Tristate {
    let [before, after]: [Vec<bool>; 2] = [before, after].map(|side| side.iter().flatten().copied().collect());
    let passes = before.iter().filter(|passed| **passed).count();
    let chance: f64 =
        (0..passes).map(|nth| (before.len() - nth) as f64 / (before.len() + after.len() - nth) as f64).product();
    if after.contains(&true) || passes == 0 {
        Tristate::No
    } else if chance * tasks as f64 <= FIRST_THRESHOLD {
        Tristate::Yes
    } else {
        Tristate::Unclear
    }
}

impl Paired {
    /// The chance of so large a gain, and of so large a loss, if the two were alike.
    pub fn p_values(&self) -> [f64; 2] {
        [1.0, -1.0].map(|sign| sign_flip(&self.differences().iter().map(|it| sign * it).collect::<Vec<f64>>()))
    }

    /// Whether the candidate has more of the failed calls than its share of the rollouts explains.
    pub fn fails_more_calls(&self) -> bool {
        let [baseline, candidate] = self.unmeasured.map(|count| count as u64);
        let share = self.rollouts[1] as f64 / (self.rollouts[0] + self.rollouts[1]) as f64;
        candidate > 0 && Binomial::new(share, baseline + candidate).is_ok_and(|it| it.sf(candidate - 1) <= SIGNIFICANT)
    }

    /// Whether that is worth a longer look.
    pub fn may_fail_more_calls(&self) -> bool {
        self.unmeasured[1] > self.unmeasured[0] + 1
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tristate {
    Yes,
    No,
    /// More samples may tell.
    Unclear,
}

/// Whether a `must_pass` task is broken, from each side's passes. A rollout with no score is neither a pass nor a failure.
pub fn is_must_pass_broken([before, after]: [&[Option<bool>]; 2], is_steady: bool) -> Tristate {
    let [before, after]: [Vec<f64>; 2] =
        [before, after].map(|side| side.iter().flatten().map(|it| f64::from(*it)).collect());
    let samples = before.len().min(after.len());
    match mean(before).zip(mean(after)).map(|(before, after)| before - after) {
        Some(drop) if drop < TIE => Tristate::No,
        Some(drop) if is_steady || drop * samples as f64 >= MUST_PASS_SAMPLES as f64 - TIE => Tristate::Yes,
        Some(_) if samples > MUST_PASS_SAMPLES => Tristate::No,
        _ => Tristate::Unclear,
    }
}
