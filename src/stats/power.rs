//! What a number of tasks can show, said before any is run.

use statrs::distribution::{Binomial, ContinuousCDF, Discrete, DiscreteCDF, Normal};

const POWER: f64 = 0.8;
/// The share of pairs that differ by chance, each way, with a target that varies as much as agents do.
const CHANCE_FLIPS: f64 = 0.05;

/// The smallest gain, in steps of five points, that a sign test of so many pairs confirms four times in five.
pub fn smallest_gain(pairs: usize, threshold: f64) -> Option<f64> {
    (1..=18).map(|step| f64::from(step) / 20.0).find(|gain| power(pairs as u64, *gain, threshold) >= Some(POWER))
}

/// About how many pairs confirm a true gain with the chance `power`, by the normal approximation. None for no gain.
pub fn pairs_to_confirm(gain: f64, threshold: f64, power: f64) -> Option<usize> {
    let quantile = |chance| Normal::standard().inverse_cdf(chance);
    let moving = gain + 2.0 * CHANCE_FLIPS;
    let errors = quantile(1.0 - threshold) * moving.sqrt() + quantile(power) * (moving - gain * gain).sqrt();
    (gain > 0.0).then(|| (errors / gain).powi(2).ceil() as usize)
}

fn power(pairs: u64, gain: f64, threshold: f64) -> Option<f64> {
    let moving = (gain + 2.0 * CHANCE_FLIPS).min(1.0);
    let moved = Binomial::new(moving, pairs).ok()?;
    let mut power = 0.0;
    for count in 1..=pairs {
        let by_chance = Binomial::new(0.5, count).ok()?;
        let in_truth = Binomial::new((gain + CHANCE_FLIPS) / moving, count).ok()?;
        let most_that_fail = (count / 2..count).find(|wins| by_chance.sf(*wins) <= threshold);
        power += most_that_fail.map_or(0.0, |wins| moved.pmf(count) * in_truth.sf(wins));
    }
    Some(power)
}

#[test]
fn the_gain_that_it_names_is_confirmed_four_times_in_five() {
    let mut dice = fastrand::Rng::with_seed(1);
    let gain = smallest_gain(30, 0.05).unwrap();
    let mut rate = |gain: f64| {
        let mut pair = || match dice.f64() {
            roll if roll < CHANCE_FLIPS => -1.0,
            roll => f64::from(roll < gain + 2.0 * CHANCE_FLIPS),
        };
        (0..200).filter(|_| super::sign_flip(&[(); 30].map(|()| pair())) <= 0.05).count()
    };
    assert!(rate(gain) >= 155 && rate(gain - 0.1) < 150);
    assert_eq!(smallest_gain(4, 0.05), None);
}
