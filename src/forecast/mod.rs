//! What some work is likely to cost and how long it will take, by the calls that this clone has made.

mod rate;
mod samples;
mod workload;

use std::collections::BTreeMap;

pub use samples::{Sample, Samples};
pub use workload::{Purpose, Workload};

use crate::eval::{Caps, Role};
use crate::model::Spec;
use rate::Rate;

/// Fewer rollouts than this say too little about the next ones.
pub const FEWEST_SAMPLES: usize = 3;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Span {
    pub low: f64,
    pub likely: f64,
    pub high: f64,
}

#[derive(Clone, Copy)]
pub struct Forecast {
    pub calls: Span,
    /// None where neither earlier calls nor the sizes of the texts tell.
    pub tokens: Option<Span>,
    pub cost: Option<Span>,
    pub seconds: Option<Span>,
    /// How many earlier calls of its main kind it goes by.
    pub measured: usize,
}

impl Span {
    pub fn ends(self) -> [f64; 2] {
        [self.low, self.high]
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { low: change(self.low), likely: change(self.likely), high: change(self.high) }
    }

    fn scaled(self, factor: f64) -> Self {
        self.map(|value| value * factor)
    }

    fn times(self, other: Self) -> Self {
        Self { low: self.low * other.low, likely: self.likely * other.likely, high: self.high * other.high }
    }

    fn plus(self, other: Self) -> Self {
        Self { low: self.low + other.low, likely: self.likely + other.likely, high: self.high + other.high }
    }
}

impl Forecast {
    pub fn of(load: &Workload, specs: &BTreeMap<Role, Spec>, jobs: usize, samples: &Samples) -> Self {
        let rate = |role: Role| match Rate::of(role, load, specs, samples) {
            rate if role == Role::Target && specs.get(&role).is_some_and(|it| !it.is_program()) => {
                rate.with_checks(load, samples)
            }
            rate => rate,
        };
        let rates: Vec<(Role, f64, Rate)> = load
            .calls_by_role()
            .into_iter()
            .filter(|(_, calls)| *calls > 0.0)
            .map(|(role, calls)| (role, calls, rate(role)))
            .collect();
        let calls = load.calls();
        // More calls or fewer are taken to be of the same mix.
        let scale = if calls.likely > 0.0 { calls.scaled(1.0 / calls.likely) } else { Span::default() };
        let total = |each: &dyn Fn(Role, f64, &Rate) -> Option<Span>| {
            let mut parts = rates.iter().map(|(role, calls, rate)| each(*role, *calls, rate));
            parts.try_fold(Span::default(), |sum, part| Some(sum.plus(part?))).map(|sum| sum.times(scale))
        };
        let seconds = |role: Role, calls: f64, rate: &Rate| {
            // A verdict follows its rollout in the same slot. Questions go one by one, unless they are all that there is.
            let is_serial = role == Role::Optimizer && load.rollouts > 0.0;
            Some(rate.seconds?.scaled(calls * if is_serial { 1.0 } else { load.turns_a_call(jobs, rate) }))
        };
        Self {
            calls,
            tokens: total(&|_, calls, rate| Some(rate.tokens?.scaled(calls))),
            cost: total(&|_, calls, rate| Some(rate.cost?.scaled(calls))),
            seconds: total(&seconds),
            measured: rates.first().map_or(0, |(.., rate)| rate.measured),
        }
    }

    /// For work that plans itself to fit its caps, as a run does.
    pub fn within(self, caps: Caps) -> Self {
        let limits = [
            (Some(caps.calls as f64), Some(self.calls)),
            (caps.tokens.map(|cap| cap as f64), self.tokens),
            (caps.cost, self.cost),
            (caps.seconds, self.seconds),
        ];
        let room = |end: fn(Span) -> f64| {
            limits.iter().filter_map(|(cap, span)| Some((*cap)? / end((*span)?))).fold(1.0, f64::min)
        };
        let share = room(|span| span.likely);
        let fit = |(cap, span): (Option<f64>, Option<Span>)| {
            let span = span?;
            let span = Span { low: span.low * share, likely: span.likely * share, high: span.high };
            Some(span.map(|value| value.min(cap.unwrap_or(f64::MAX))))
        };
        let [calls, tokens, cost, seconds] = limits.map(fit);
        Self { calls: calls.unwrap_or_default(), tokens, cost, seconds, ..self }
    }
}
