//! What two skills cost on the same tasks, in tokens, seconds or any other unit.

use serde::{Deserialize, Serialize};

use super::{Paired, TIE, interval_of_mean, mean, sign_flip};

/// Cutting one word saves tokens on every task, which is significant and not worth a review. So a saving counts from here.
pub const LEAST_SAVING: f64 = 0.05;

/// Each task's mean cost under the baseline, and under the candidate.
#[derive(Clone, Debug, Default)]
pub struct Costs(Vec<[f64; 2]>);

/// What a task takes on average.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct CostChange {
    pub before: f64,
    pub after: f64,
    /// 95% for `after - before`, over tasks. None with a single task.
    pub interval: Option<[f64; 2]>,
}

impl Costs {
    /// A task counts only if both sides have a sample of it.
    pub fn add(&mut self, [before, after]: [Vec<f64>; 2]) {
        self.0.extend(mean(before).zip(mean(after)).map(<[f64; 2]>::from));
    }

    pub fn tasks(&self) -> usize {
        self.0.len()
    }

    pub fn change(&self) -> Option<CostChange> {
        let before = mean(self.0.iter().map(|it| it[0]))?;
        let after = mean(self.0.iter().map(|it| it[1]))?;
        let differences: Vec<f64> = self.0.iter().map(|[before, after]| after - before).collect();
        let interval = interval_of_mean(&differences).or((self.tasks() > 1).then_some([after - before; 2]));
        Some(CostChange { before, after, interval })
    }

    /// Each task's two costs as shares of their sum, so that one expensive task cannot decide. The baseline's is less `least`.
    pub fn shares(&self, least: f64) -> Paired {
        let mut paired = Paired::default();
        for [before, after] in self.0.iter().map(|[before, after]| [(1.0 - least) * before, *after]) {
            let sum = (before + after).max(TIE);
            paired.add(&[Some(after / sum)], &[Some(before / sum)]);
        }
        paired
    }

    /// The chance of such costs if the candidate saved no more than `LEAST_SAVING`.
    pub fn p_value(&self) -> f64 {
        sign_flip(&self.shares(LEAST_SAVING).differences())
    }
}

impl CostChange {
    /// The share of the cost that is saved.
    pub fn saving(self) -> f64 {
        1.0 - self.after.max(TIE) / self.before.max(TIE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn costs(pairs: impl IntoIterator<Item = [f64; 2]>) -> Costs {
        Costs(pairs.into_iter().collect())
    }

    #[test]
    fn neither_a_trifle_on_every_task_nor_a_fortune_on_one_is_a_saving() {
        assert!(costs([[100.0, 97.0]; 40]).p_value() > 0.5);
        assert!(costs([[100.0, 100.0]; 40].into_iter().chain([[1e6, 1.0]])).p_value() > 0.5);
        assert!(costs([[100.0, 90.0]; 8]).p_value() < 0.01);
    }

    #[test]
    fn the_least_saving_passes_in_five_percent_of_tests_however_skewed_the_costs() {
        let mut dice = fastrand::Rng::with_seed(3);
        let mut pair = || {
            let size = (6.0 * dice.f64()).exp();
            [1.0, 1.0 - LEAST_SAVING].map(|share| share * size * (2.0 * dice.f64().powi(3)).exp())
        };
        let passed = (0..600).filter(|_| costs((0..12).map(|_| pair())).p_value() <= 0.05).count();
        assert!((15..=45).contains(&passed), "{passed}");
    }
}
