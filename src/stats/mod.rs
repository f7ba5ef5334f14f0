//! The one owner of "is B better than A?". It is pure: scores go in, and decisions come out.
//!
//! The task is the unit: repeats are averaged inside a task before anything else.

mod decide;
mod paired;
mod power;
mod saving;
mod several;

use statrs::distribution::{ContinuousCDF, StudentsT};

pub use decide::*;
pub use paired::{Comparison, Paired};
pub use power::{pairs_to_confirm, smallest_gain};
pub use saving::{CostChange, Costs, LEAST_SAVING};
pub use several::{ExactTest, significant};

/// The p-value that a first confirmation must reach. `threshold` gives that of later ones.
pub const FIRST_THRESHOLD: f64 = 0.05;
const Z_95: f64 = 1.959_964;
/// Differences are rounded to this grid for the exact test. It holds k/n for most small n.
const GRID: f64 = 600.0;
const TIE: f64 = 1e-9;

pub fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

/// The sample standard deviation.
pub fn spread(values: &[f64]) -> Option<f64> {
    let centre = mean(values.iter().copied()).filter(|_| values.len() > 1)?;
    Some((values.iter().map(|value| (value - centre).powi(2)).sum::<f64>() / (values.len() - 1) as f64).sqrt())
}

/// Student's 95% interval. None unless the values vary.
pub fn interval_of_mean(values: &[f64]) -> Option<[f64; 2]> {
    let centre = mean(values.iter().copied())?;
    let count = values.len() as f64;
    let error = spread(values).filter(|spread| *spread > TIE)? / count.sqrt();
    let half = StudentsT::new(0.0, 1.0, count - 1.0).ok()?.inverse_cdf(0.975) * error;
    Some([centre - half, centre + half])
}

/// Wilson's 95% interval for a mean of scores in 0..=1. Graded scores vary less, so it holds for them too.
pub fn interval(mean: f64, tasks: usize) -> [f64; 2] {
    let pull = Z_95 * Z_95 / tasks as f64;
    let half = (pull * mean * (1.0 - mean) + pull * pull / 4.0).sqrt();
    [-half, half].map(|side| ((mean + pull / 2.0 + side) / (1.0 + pull)).clamp(0.0, 1.0))
}

/// The exact chance of a sum this large if each difference's sign were a coin flip.
pub fn sign_flip(differences: &[f64]) -> f64 {
    // A long suite takes a coarser grid, to bound the table. The test is exact on any grid.
    let grid = if differences.len() <= 300 { GRID } else { 12.0 };
    let steps =
        || differences.iter().map(|d| ((d.abs() * grid).round() as usize, *d > 0.0)).filter(|(size, _)| *size > 0);
    let observed: usize = steps().filter(|(_, positive)| *positive).map(|(size, _)| size).sum();
    // chance[s]: that the flips so far which came up positive add up to s.
    let mut chance = vec![1.0];
    for (size, _) in steps() {
        chance.resize(chance.len() + size, 0.0);
        for sum in (0..chance.len()).rev() {
            chance[sum] = (chance[sum] + sum.checked_sub(size).map_or(0.0, |rest| chance[rest])) / 2.0;
        }
    }
    chance[observed..].iter().sum::<f64>().min(1.0)
}

/// A bound on the chance of such differences, each from -1 to 1, if their true mean were a loss of `margin` or worse.
///
/// A gambler starts with 1, and on each task bets that the difference lies above the margin. If the loss is real, the
/// bet is fair at best, whatever the shape of the differences, so the wealth ends at 1/p with a chance of at most p
/// (Markov's inequality). The stake depends only on the number of tasks: everything while they are so few that all
/// must hold, and less when there are enough to make up for one that broke.
pub fn betting_bound(differences: &[f64], margin: f64, threshold: f64) -> f64 {
    let stake = (-2.0 * threshold.ln() / (differences.len() as f64 * margin)).min(1.0 / (1.0 - margin));
    let log_wealth: f64 = differences.iter().map(|it| (1.0 + stake * (it + margin)).max(0.0).ln()).sum();
    (-log_wealth).exp().min(1.0)
}

/// What the nth attempt on the same tasks must reach. The thresholds of any number of attempts add up to 10%.
pub fn threshold(failed_before: f64) -> f64 {
    let attempt = 1.0 + failed_before;
    FIRST_THRESHOLD * 2.0 / (attempt * (attempt + 1.0))
}

/// The fewest tasks whose all being better would reach a threshold.
pub fn fewest_tasks(threshold: f64) -> usize {
    (-threshold.log2() - TIE).ceil() as usize
}

/// How far the second sample lies above the first, in standard errors of their pooled scores.
pub fn separation(before: &[f64], after: &[f64]) -> f64 {
    let (Some(low), Some(high)) = (mean(before.iter().copied()), mean(after.iter().copied())) else { return 0.0 };
    let pooled = || before.iter().chain(after).copied();
    let centre = mean(pooled()).unwrap_or_default();
    let variance = mean(pooled().map(|score| (score - centre).powi(2))).unwrap_or_default();
    let error = (variance * (1.0 / before.len() as f64 + 1.0 / after.len() as f64)).sqrt();
    if error < TIE { 0.0 } else { (high - low) / error }
}

/// Cohen's kappa: agreement beyond what two raters' rates of passing would give by chance.
pub fn kappa(pairs: &[[bool; 2]]) -> Option<f64> {
    let share = |test: fn(&[bool; 2]) -> bool| mean(pairs.iter().map(|pair| f64::from(test(pair))));
    let agreed = share(|[a, b]| a == b)?;
    let one = share(|[a, _]| *a)?;
    let other = share(|[_, b]| *b)?;
    let chance = one * other + (1.0 - one) * (1.0 - other);
    (chance < 1.0 - TIE).then(|| (agreed - chance) / (1.0 - chance))
}

#[cfg(test)]
mod tests;
