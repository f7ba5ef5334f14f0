//! The test of an exam, in which each version depends on the results before it.
//!
//! A gambler starts with 1 and, task by task, stakes a share of it on the newer version doing better. If the two are
//! alike the game is fair, however the versions were chosen, and by Ville's inequality the wealth ever reaches 1/p with a
//! chance of at most p. So the test may be looked at after any task, and carried on in a later run.

use serde::{Deserialize, Serialize};

use super::{Paired, TIE, mean, separation};

/// With this stake five wins reach 5%, as they do in the sign test.
const STAKE_ON_ONE_PAIR: f64 = 5.0 / 6.0;
/// A single pair that differs by less than this is largely a judge's noise, and gets a smaller stake.
const PLAIN_DIFFERENCE: f64 = 0.2;
const MOST_STAKE: f64 = 0.9;

/// The squared standard errors between two sides that earn the whole stake. More repeats give chance more tries.
fn plain_separation(most: usize) -> f64 {
    (most as f64).clamp(4.0, 8.0)
}

/// What one task said. The stake depends on how far the sides differ, and never on which is ahead.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bet {
    /// The mean of the baseline, and of the candidate.
    pub scores: [f64; 2],
    pub stake: f64,
}

impl Bet {
    /// None unless both sides have a score. `most` is how many repeats the task could have had.
    pub fn new([before, after]: [&[f64]; 2], most: usize) -> Option<Self> {
        let scores = [mean(before.iter().copied())?, mean(after.iter().copied())?];
        let stake = match before.len().max(after.len()) {
            1 => STAKE_ON_ONE_PAIR * ((scores[1] - scores[0]).abs() / PLAIN_DIFFERENCE).min(1.0),
            _ => MOST_STAKE * (separation(before, after).powi(2) / plain_separation(most)).min(1.0),
        };
        Some(Self { scores, stake })
    }

    fn payoff(self) -> f64 {
        let gain = self.scores[1] - self.scores[0];
        if gain.abs() < TIE { 1.0 } else { 1.0 + self.stake * gain.signum() }
    }
}

/// The bets of one exam, the earliest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Bets(pub Vec<Bet>);

impl Bets {
    pub fn wealth(&self) -> f64 {
        self.0.iter().map(|bet| bet.payoff()).product()
    }

    pub fn p_value(&self) -> f64 {
        let path = self.0.iter().scan(1.0, |wealth, bet| {
            *wealth *= bet.payoff();
            Some(*wealth)
        });
        1.0 / path.fold(1.0, f64::max)
    }

    /// The fewest tasks that could still take it to a threshold.
    pub fn fewest_wins(&self, threshold: f64) -> usize {
        (-(threshold * self.wealth()).ln() / STAKE_ON_ONE_PAIR.ln_1p()).ceil() as usize
    }

    pub fn paired(&self) -> Paired {
        let mut paired = Paired::default();
        self.0.iter().for_each(|bet| paired.add(&[Some(bet.scores[0])], &[Some(bet.scores[1])]));
        paired
    }
}

/// Whether more repeats of a task, out of `most`, are unlikely to change its bet. It treats both sides alike.
pub fn is_bet_settled([before, after]: [&[f64]; 2], most: usize) -> bool {
    let pairs = before.len().min(after.len());
    let spread = separation(before, after).powi(2);
    let are_alike = before.iter().chain(after).all(|score| (score - before.first().unwrap_or(score)).abs() < TIE);
    (are_alike && pairs >= most.div_ceil(3).clamp(2, 3))
        || spread >= (2.0 * most as f64).min(plain_separation(most) + 2.0) - TIE
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bets(results: &[[f64; 2]]) -> Bets {
        Bets(results.iter().filter_map(|[before, after]| Bet::new([&[*before], &[*after]], 1)).collect())
    }

    #[test]
    fn five_wins_reach_five_percent_and_ties_cost_nothing() {
        let win = [0.0, 1.0];
        let tie = [1.0, 1.0];
        assert!(bets(&[win, tie, win, win, tie, win]).p_value() > 0.05);
        assert!(bets(&[win, tie, win, win, tie, win, win]).p_value() <= 0.05);
        assert_eq!([bets(&[]).fewest_wins(0.05), bets(&[win, win]).fewest_wins(0.05)], [5, 3]);
    }

    /// Of 3,000 exams of 40 tasks, whose repeats are chosen by their results.
    fn exams_passed(gain: f64, most: usize) -> usize {
        let mut dice = fastrand::Rng::with_seed(7);
        let mut bet = || {
            let rate = dice.f64() * (1.0 - gain);
            let mut sides = [Vec::new(), Vec::new()];
            while sides[0].is_empty() || (sides[0].len() < most && !is_bet_settled([&sides[0], &sides[1]], most)) {
                sides[0].push(f64::from(dice.f64() < rate));
                sides[1].push(f64::from(dice.f64() < rate + gain));
            }
            Bet::new([&sides[0], &sides[1]], most).unwrap()
        };
        (0..3000).filter(|_| Bets((0..40).map(|_| bet()).collect()).p_value() <= 0.05).count()
    }

    #[test]
    fn alike_versions_pass_at_most_one_exam_in_twenty_and_a_large_gain_passes_most() {
        for most in [1, 3, 20] {
            let by_chance = exams_passed(0.0, most);
            let by_merit = exams_passed(0.5, most);
            assert!(by_chance <= 150 && by_merit >= 2400, "{by_chance} and {by_merit} with {most} repeats");
        }
    }
}
