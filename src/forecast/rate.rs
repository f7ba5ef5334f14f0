//! What one call of a role is likely to take.

use std::collections::BTreeMap;

use super::{Purpose, Sample, Samples, Span, Workload};
use crate::eval::Role;
use crate::model::{Spec, Usage};
use crate::stats::{mean, spread};

/// Even many samples leave this much doubt, since servers and tasks change.
const LEAST_DOUBT: f64 = 0.15;
/// The range of a figure that rests on the size of a text, or on calls of another kind.
const GUESS: Span = Span { low: 0.5, likely: 1.0, high: 3.0 };
/// Hosted models write about this many tokens a second, which bounds a long answer that nobody has timed.
const TOKENS_A_SECOND: f64 = 50.0;

#[derive(Default)]
pub struct Rate {
    pub tokens: Option<Span>,
    pub cost: Option<Span>,
    pub seconds: Option<Span>,
    pub measured: usize,
    /// Each sample's time as a share of their mean, in rising order.
    durations: Vec<f64>,
}

/// The mean, with two standard errors on each side.
fn span_of(values: &[f64]) -> Option<Span> {
    let likely = mean(values.iter().copied())?;
    let Some(spread) = spread(values) else { return Some(GUESS.scaled(likely)) };
    let doubt = (2.0 * spread / (values.len() as f64).sqrt()).max(LEAST_DOUBT * likely);
    Some(Span { low: (likely - doubt).max(GUESS.low * likely), likely, high: likely + doubt })
}

impl Rate {
    pub fn of(role: Role, load: &Workload, specs: &BTreeMap<Role, Spec>, samples: &Samples) -> Self {
        let Some(spec) = specs.get(&role).or(specs.values().next()) else { return Self::default() };
        let size = load.size_of(role);
        let purpose = load.purpose.filter(|_| role == Role::Optimizer);
        let own = samples.own(|it| it.model == spec.label && it.role == role && it.purpose == purpose);
        if !own.is_empty() {
            // The skill may have grown since, and half of an eval's rollouts had none.
            let sent = mean(own.iter().map(|it| it.prompt_tokens as f64)).unwrap_or_default();
            let growth = if role == Role::Target { size.input as f64 - sent } else { 0.0 };
            return Self::measured(spec, &own, growth);
        }
        let of_model = samples.of_any_skill(|it| it.model == spec.label);
        let mut stand_in = Self::measured(spec, &of_model, 0.0);
        if of_model.is_empty() && role != Role::Target && load.rollouts > 0.0 {
            stand_in = Self::of(Role::Target, load, specs, samples);
            stand_in.cost = stand_in.cost.filter(|_| spec.is_priced());
        }
        let [tokens, cost, seconds] =
            [stand_in.tokens, stand_in.cost, stand_in.seconds].map(|span| Some(GUESS.scaled(span?.likely)));
        if spec.is_program() {
            return Self { tokens, cost, seconds, ..Self::default() };
        }
        let own_tokens = GUESS.scaled((size.input + size.output) as f64);
        let by_reports = cost.zip(tokens).map(|(cost, tokens)| own_tokens.scaled(cost.likely / tokens.likely));
        Self {
            tokens: Some(own_tokens),
            cost: spec.cost_of(&size, None).map(|cost| GUESS.scaled(cost)).or(by_reports),
            seconds: seconds.map(|span| Span { high: span.high.max(size.output as f64 / TOKENS_A_SECOND), ..span }),
            ..Self::default()
        }
    }

    /// With the time of the checks that follow a chat model's reply. An agent's samples include theirs.
    pub fn with_checks(self, load: &Workload, samples: &Samples) -> Self {
        let times = Vec::from_iter(samples.own(|it| it.purpose == Some(Purpose::Check)).iter().map(|it| it.seconds));
        let checks = span_of(&times).unwrap_or_default().scaled(load.checks);
        Self { seconds: self.seconds.map(|own| own.plus(checks)), ..self }
    }

    /// `growth` is how many tokens longer the prompt will be.
    fn measured(spec: &Spec, samples: &[&Sample], growth: f64) -> Self {
        let grown = |usage: Usage| Usage { input: (usage.input as f64 + growth).max(0.0).round() as u64, ..usage };
        let tokens = |usage: Usage| usage.input.saturating_add(usage.output) as f64;
        let cost = |it: &&Sample| match it.usage.cost {
            Some(reported) => Some(reported * tokens(grown(it.usage)).max(1.0) / tokens(it.usage).max(1.0)),
            None => spec.cost_of(&grown(it.usage), it.served_by.as_deref()),
        };
        let mut durations: Vec<f64> = samples.iter().map(|it| it.seconds).collect();
        let seconds = span_of(&durations);
        durations.sort_by(f64::total_cmp);
        durations.iter_mut().for_each(|it| *it /= seconds.map_or(1.0, |span| span.likely.max(f64::EPSILON)));
        Self {
            tokens: span_of(&Vec::from_iter(samples.iter().map(|it| tokens(grown(it.usage))))),
            cost: span_of(&Vec::from_iter(samples.iter().filter_map(cost))),
            seconds,
            measured: samples.len(),
            durations,
        }
    }

    /// How long the slowest of so many calls takes on average, as a multiple of the usual one.
    pub fn slowest_of(&self, calls: f64) -> f64 {
        let chance_below = |rank: usize| (rank as f64 / self.durations.len() as f64).powf(calls);
        let weighted = self.durations.iter().enumerate().map(|(at, it)| it * (chance_below(at + 1) - chance_below(at)));
        weighted.sum::<f64>().max(1.0)
    }
}

#[test]
fn the_slowest_of_several_calls_is_slower_than_the_usual_one() {
    let rate = Rate { durations: vec![0.5, 1.5], ..Rate::default() };
    assert_eq!([1.0, 2.0].map(|calls| rate.slowest_of(calls)), [1.0, 1.25]);
}
