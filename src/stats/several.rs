//! Testing many rules at once, so that the chance of calling any of them wrongly stays at one level.

use statrs::distribution::{DiscreteCDF, Hypergeometric};

use super::{Paired, TIE};

/// The result of a one-sided exact test.
#[derive(Clone, Copy, Debug)]
pub struct ExactTest {
    pub p_value: f64,
    /// The smallest that it could have been, with so few observations.
    least: f64,
}

impl ExactTest {
    /// Fisher's test that successes are more common in the second sample. Each is its successes and its failures.
    pub fn of_rise(before: [usize; 2], after: [usize; 2]) -> Self {
        let [successes, draws, all] =
            [before[0] + after[0], after[0] + after[1], before[0] + before[1] + after[0] + after[1]]
                .map(|it| it as u64);
        let at_least = |count: u64| match Hypergeometric::new(all, successes, draws) {
            Ok(chance) if count > 0 => chance.sf(count - 1).min(1.0),
            _ => 1.0,
        };
        Self { p_value: at_least(after[0] as u64), least: at_least(successes.min(draws)) }
    }

    /// The sign-flip test that the candidate is worse.
    pub fn of_loss(paired: &Paired) -> Self {
        let moved = paired.differences().iter().filter(|it| it.abs() > TIE).count();
        Self { p_value: paired.p_values()[1], least: 0.5f64.powi(moved as i32) }
    }
}

/// Which of some tests are significant, by Tarone's method. It shares the level out as Bonferroni's does, but only among
/// the tests that could reach their share. So a rule that came up once takes no power from the others.
pub fn significant(tests: &[ExactTest], level: f64) -> Vec<bool> {
    let can_reach = |among: usize| tests.iter().filter(|it| it.least <= level / among as f64 + TIE).count();
    let among = (1..).find(|among| can_reach(*among) <= *among).unwrap_or(tests.len());
    tests.iter().map(|it| it.p_value <= level / among as f64 + TIE).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn four_of_four_against_none_of_four_is_one_in_seventy() {
        assert!((ExactTest::of_rise([0, 4], [4, 0]).p_value - 1.0 / 70.0).abs() < 1e-9);
        assert!((ExactTest::of_rise([1, 3], [3, 1]).p_value - 17.0 / 70.0).abs() < 1e-9);
        assert_eq!([ExactTest::of_rise([0, 0], [0, 0]).p_value, ExactTest::of_rise([0, 0], [9, 0]).p_value], [1.0; 2]);
    }

    #[test]
    fn only_tests_that_could_be_significant_share_the_level() {
        let [clear, idle, even] =
            [([0, 4], [4, 0]), ([9, 0], [9, 0]), ([4, 4], [4, 4])].map(|it| ExactTest::of_rise(it.0, it.1));
        assert!(significant(&[clear, idle, idle, idle], 0.025)[0]);
        assert!(!significant(&[clear, even, even], 0.025)[0]);
    }

    #[test]
    fn among_any_number_of_rules_with_no_effect_one_is_called_at_most_at_the_level() {
        let mut dice = fastrand::Rng::with_seed(3);
        for rules in [1, 10, 100] {
            let mut test = || {
                let (rate, tasks) = (dice.f64(), dice.usize(1..30));
                let [before, after] = [(); 2].map(|()| (0..tasks).filter(|_| dice.f64() < rate).count());
                ExactTest::of_rise([before, tasks - before], [after, tasks - after])
            };
            let mut audit = || significant(&Vec::from_iter((0..rules).map(|_| test())), 0.025).contains(&true);
            assert!((0..400).filter(|_| audit()).count() <= 10, "{rules} rules");
        }
    }
}
