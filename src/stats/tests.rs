use proptest::prelude::*;

use super::*;

fn paired(tasks: &[(&[f64], &[f64])]) -> Paired {
    let scored = |samples: &[f64]| samples.iter().copied().map(Some).collect::<Vec<_>>();
    let mut paired = Paired::default();
    tasks.iter().for_each(|(baseline, candidate)| paired.add(&scored(baseline), &scored(candidate)));
    paired
}

#[test]
fn four_wins_and_a_tie_cannot_confirm_and_five_wins_can() {
    assert_eq!(sign_flip(&[1.0, 1.0, 1.0, 1.0, 0.0]), 0.0625);
    assert_eq!(sign_flip(&[1.0; 5]), 0.03125);
    assert_eq!((fewest_tasks(0.05), fewest_tasks(0.03125)), (5, 5));
    assert_eq!(sign_flip(&[]), 1.0);
}

#[test]
fn one_task_repeated_a_hundred_times_is_one_task() {
    assert_eq!(sign_flip(&paired(&[(&[0.0; 100], &[1.0; 100])]).differences()), 0.5);
}

#[test]
fn a_loss_is_counted_beside_a_larger_win() {
    let comparison = paired(&[(&[0.5], &[1.0]), (&[0.9], &[0.8])]).comparison().unwrap();
    assert_eq!((comparison.better, comparison.worse), (1, 1));
}

#[test]
fn a_rollout_without_a_score_stays_outside_the_mean() {
    let mut paired = Paired::default();
    paired.add(&[Some(1.0), None], &[Some(1.0)]);
    paired.add(&[Some(0.0)], &[None]);
    let comparison = paired.comparison().unwrap();
    assert_eq!((comparison.tasks, comparison.baseline, comparison.unmeasured), (1, 1.0, [1, 1]));
    assert!(!paired.fails_more_calls());
    (0..8).for_each(|_| paired.add(&[Some(0.0)], &[None]));
    assert!(paired.fails_more_calls());
}

#[test]
fn one_failed_call_or_a_few_among_many_more_samples_defeat_nobody() {
    let mut paired = Paired::default();
    (0..29).for_each(|_| paired.add(&[Some(0.0)], &[Some(1.0)]));
    paired.add(&[Some(0.0)], &[None]);
    assert_eq!(Test { claim: Claim::Better, threshold: 0.05 }.decide(&paired), TestResult::Accept);
    (0..6).for_each(|_| paired.add(&[Some(0.0)], &[&[Some(1.0); 19][..], &[None]].concat()));
    assert!(!paired.fails_more_calls());
}

#[test]
fn a_baseline_that_passes_two_of_six_puts_a_gain_out_of_reach() {
    let test = Test { claim: Claim::Better, threshold: 0.05 };
    assert!(
        !test.is_within_reach([1.0, 1.0, 0.0, 0.0, 0.0, 0.0]) && test.is_within_reach([1.0, 0.5, 0.0, 0.0, 0.0, 0.0])
    );
}

#[test]
fn a_guard_breaks_only_once_its_failure_repeats_and_never_by_a_failed_call() {
    let pass = Some(true);
    let fail = Some(false);
    assert_eq!(is_must_pass_broken([&[pass], &[fail]], false), Tristate::Unclear);
    assert_eq!(is_must_pass_broken([&[pass], &[fail]], true), Tristate::Yes);
    assert_eq!(is_must_pass_broken([&[pass; 5], &[fail, pass, pass, fail, pass]], false), Tristate::No);
    assert_eq!(is_must_pass_broken([&[pass; 5], &[fail; 5]], false), Tristate::Yes);
    assert_eq!(is_must_pass_broken([&[pass; 5], &[None, pass, None, pass, None]], false), Tristate::No);
}

/// Each task is lost for good with the chance `loss`, and the others vary by `noise` either way.
fn no_worse_passes(tasks: usize, loss: f64, noise: f64, margin: f64) -> usize {
    let mut dice = fastrand::Rng::with_seed(11);
    let mut difference = || match dice.f64() {
        roll if roll < loss + noise => -1.0,
        roll => f64::from(roll < loss + 2.0 * noise),
    };
    let mut sample = || (0..tasks).map(|_| difference()).collect::<Vec<f64>>();
    (0..4000).filter(|_| betting_bound(&sample(), margin, 0.05) <= 0.05).count()
}

#[test]
fn a_loss_of_exactly_the_margin_passes_at_most_one_time_in_twenty() {
    for (tasks, margin) in [(14, 0.2), (59, 0.05), (100, 0.05), (200, 0.05), (60, 0.2)] {
        for noise in [0.0, 0.02, 0.1] {
            // The bound is 200 of 4,000, and a count varies by about 14.
            assert!(no_worse_passes(tasks, margin, noise, margin) <= 228, "{tasks} tasks, {noise}");
        }
    }
}

#[test]
fn no_loss_passes_on_just_enough_tasks_and_many_make_up_for_a_broken_one() {
    assert_eq!([58, 59].map(|tasks| no_worse_passes(tasks, 0.0, 0.0, 0.05)), [0, 4000]);
    assert!(betting_bound(&[&[-1.0; 2][..], &[0.0; 198]].concat(), 0.05, 0.05) <= 0.05);
}

#[test]
fn wilson_s_interval_for_eight_of_ten() {
    assert_eq!(interval(0.8, 10).map(|bound| (bound * 1000.0).round()), [490.0, 943.0]);
}

#[test]
fn the_same_skill_on_both_sides_passes_at_most_one_time_in_twenty() {
    let mut dice = fastrand::Rng::with_seed(7);
    let mut score = || f64::from(dice.f64() < 0.6);
    let accepted = (0..1000).filter(|_| sign_flip(&[(); 30].map(|()| score() - score())) <= 0.05).count();
    assert!((1..=50).contains(&accepted), "{accepted} of 1000");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_sign_flip_test_equals_counting_every_flip(sixths in prop::collection::vec(-6..=6i32, 0..10)) {
        let flipped = |signs: u32| -> i32 {
            sixths.iter().enumerate().map(|(at, size)| if signs >> at & 1 == 1 { -size } else { *size }).sum()
        };
        let flips = 1u32 << sixths.len();
        let counted = (0..flips).filter(|signs| flipped(*signs) >= flipped(0)).count() as f64 / f64::from(flips);
        let differences: Vec<f64> = sixths.iter().map(|size| f64::from(*size) / 6.0).collect();
        prop_assert!((sign_flip(&differences) - counted).abs() < 1e-12);
    }

    #[test]
    fn swapping_the_sides_mirrors_a_comparison(scores in prop::collection::vec((0.0..=1.0, 0.0..=1.0), 2..30)) {
    let mut forth = Paired::default();
    let mut back = Paired::default();
        for (one, other) in scores {
            forth.add(&[Some(one)], &[Some(other)]);
            back.add(&[Some(other)], &[Some(one)]);
        }
        prop_assert_eq!(forth.z(), -back.z());
    let forth = forth.comparison().unwrap();
    let back = back.comparison().unwrap();
        prop_assert_eq!((forth.better, forth.interval), (back.worse, back.interval.map(|[low, high]| [-high, -low])));
    }
}
