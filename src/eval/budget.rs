//! Caps on calls, tokens, money and time. A call's worst case is set aside before it is sent.

use std::cell::Cell;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::Bill;
use crate::model::{Price, Request, is_zero};

/// The longest reply asked for when tokens or money are capped and nobody set a limit.
pub const METERED_REPLY_LIMIT: u64 = 8192;
/// A reply limit below this buys nothing but a cut-off reply.
const SHORTEST_REPLY_LIMIT: u64 = 64;
/// Later calls may be dearer than the average so far, as the skill grows.
const FORECAST_MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "they are named for their flags, in JSON too")]
pub enum Cap {
    MaxCalls,
    MaxTokens,
    MaxCost,
    MaxTime,
}

impl Cap {
    pub fn flag(self) -> &'static str {
        match self {
            Self::MaxCalls => "--max-calls",
            Self::MaxTokens => "--max-tokens",
            Self::MaxCost => "--max-cost",
            Self::MaxTime => "--max-time",
        }
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Caps {
    pub calls: u64,
    pub tokens: Option<u64>,
    pub cost: Option<f64>,
    pub seconds: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spend {
    pub calls: u64,
    pub tokens: u64,
    /// Dollars, for the models whose price is known.
    pub cost: f64,
    pub seconds: f64,
    /// The calls whose cost is unknown.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub unpriced: u64,
}

/// How many more requests the tightest cap is likely to buy, and how many it buys in all.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Allowance {
    pub left: usize,
    pub total: usize,
    pub cap: Cap,
}

/// What one call may use at most.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Hold {
    pub tokens: u64,
    pub cost: f64,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_unpriced: bool,
}

pub enum Admission {
    Go {
        hold: Hold,
        reply_limit: Option<u64>,
    },
    /// There may be room once a call in flight has ended.
    Wait,
    Refused(Cap),
}

pub struct Budget {
    caps: Caps,
    /// Includes the holds of calls in flight.
    spent: Cell<Spend>,
    /// Of the calls that have ended.
    paid: Cell<Spend>,
    in_flight: Cell<usize>,
    started: Instant,
}

impl Budget {
    /// `earlier` is what a resumed run had spent.
    pub fn new(caps: Caps, earlier: Spend) -> Self {
        Self {
            caps,
            spent: Cell::new(earlier),
            paid: Cell::new(earlier),
            in_flight: Cell::new(0),
            started: Instant::now(),
        }
    }

    pub fn spent(&self) -> Spend {
        let spent = self.spent.get();
        Spend { seconds: spent.seconds + self.started.elapsed().as_secs_f64(), ..spent }
    }

    pub fn paid(&self) -> Spend {
        Spend { seconds: self.spent().seconds, ..self.paid.get() }
    }

    pub fn time_left(&self) -> Option<Duration> {
        Some(Duration::from_secs_f64((self.caps.seconds? - self.spent().seconds).max(0.0)))
    }

    /// `exact` forbids shortening the reply limit, where that would change what is measured.
    pub fn admit(&self, request: &Request, price: Price, exact: bool) -> Admission {
        let spent = self.spent.get();
        if spent.calls >= self.caps.calls {
            return Admission::Refused(Cap::MaxCalls);
        }
        if self.time_left().is_some_and(|left| left.is_zero()) {
            return Admission::Refused(Cap::MaxTime);
        }
        let input = request.most_input_tokens();
        let by_tokens = self.caps.tokens.map(|cap| (cap.saturating_sub(spent.tokens + input), Cap::MaxTokens));
        let by_cost = self.caps.cost.filter(|_| price.at_most(1, 1) > 0.0).map(|cap| {
            let dollars = cap - spent.cost - price.at_most(input, 0);
            ((dollars / price.at_most(0, 1)) as u64, Cap::MaxCost)
        });
        let (tokens, reply_limit) = match by_tokens.into_iter().chain(by_cost).min_by_key(|(room, _)| *room) {
            None => ((request.likely_input_tokens(), 0), request.reply_limit),
            Some((room, cap)) => {
                let wanted = request.reply_limit.unwrap_or(METERED_REPLY_LIMIT);
                if room < wanted && self.in_flight.get() > 0 {
                    return Admission::Wait;
                }
                if room < wanted && (exact || room < SHORTEST_REPLY_LIMIT) {
                    return Admission::Refused(cap);
                }
                ((input, wanted.min(room)), Some(wanted.min(room)))
            }
        };
        let hold = Hold { tokens: tokens.0 + tokens.1, cost: price.at_most(tokens.0, tokens.1), is_unpriced: false };
        self.spent.set(spent.sent(hold));
        self.in_flight.update(|calls| calls + 1);
        Admission::Go { hold, reply_limit }
    }

    /// For a program, whose use cannot be limited: it goes only if there is room for all that is `expected`.
    pub fn admit_unlimited(&self, expected: Hold) -> Admission {
        let spent = self.spent.get();
        let caps = self.caps;
        let lacking = [
            (spent.calls >= caps.calls, Cap::MaxCalls),
            (caps.tokens.is_some_and(|cap| spent.tokens.saturating_add(expected.tokens) > cap), Cap::MaxTokens),
            (caps.cost.is_some_and(|cap| spent.cost + expected.cost >= cap), Cap::MaxCost),
        ];
        match lacking.into_iter().find(|(is_lacking, _)| *is_lacking) {
            Some((_, cap)) if cap == Cap::MaxCalls || self.in_flight.get() == 0 => Admission::Refused(cap),
            Some(_) => Admission::Wait,
            None => {
                self.spent.set(spent.sent(expected));
                self.in_flight.update(|calls| calls + 1);
                Admission::Go { hold: expected, reply_limit: None }
            }
        }
    }

    /// Dollars that no call has spent or set aside.
    pub fn cost_left(&self) -> Option<f64> {
        Some(self.caps.cost? - self.spent.get().cost)
    }

    /// Swaps a call's hold for what it really used.
    pub fn settle(&self, hold: Hold, used: Hold) {
        self.spent.update(|spent| spent.settled(hold, used));
        self.paid.update(|paid| paid.sent(hold).settled(hold, used));
        self.in_flight.update(|calls| calls - 1);
    }

    /// Forecasts from the average so far. `retries` of the calls so far bought nothing.
    pub fn allowance(&self, retries: u64) -> Allowance {
        let spent = self.spent();
        let answered = spent.calls.saturating_sub(retries).max(1) as f64;
        let calls_each = 1.0 + FORECAST_MARGIN * retries as f64 / (answered + 10.0);
        let by_calls = (self.caps.calls.saturating_sub(spent.calls) as f64 / calls_each, Cap::MaxCalls);
        let forecasts = [
            (self.caps.tokens.map(|cap| cap as f64), spent.tokens as f64, Cap::MaxTokens),
            (self.caps.cost, spent.cost, Cap::MaxCost),
            // The first calls load a model and run one at a time, so they say little about speed.
            (self.caps.seconds.filter(|_| answered >= 8.0), spent.seconds, Cap::MaxTime),
        ];
        let forecasts = forecasts
            .into_iter()
            .filter(|(_, used, _)| *used > 0.0)
            .filter_map(|(limit, used, cap)| Some(((limit? - used) / (FORECAST_MARGIN * used / answered), cap)));
        let (left, cap) =
            forecasts.fold(by_calls, |tightest, other| if other.0 < tightest.0 { other } else { tightest });
        Allowance { left: left as usize, total: (left.max(0.0) + answered) as usize, cap }
    }
}

impl Caps {
    /// An equal share, among so many, of what is left.
    pub fn share(self, spent: Spend, among: usize) -> Self {
        Self {
            calls: self.calls.saturating_sub(spent.calls) / among as u64,
            tokens: self.tokens.map(|cap| cap.saturating_sub(spent.tokens) / among as u64),
            cost: self.cost.map(|cap| (cap - spent.cost).max(0.0) / among as f64),
            seconds: self.seconds.map(|cap| (cap - spent.seconds).max(0.0) / among as f64),
        }
    }

    /// For work that has spent something already, and may spend this much more.
    pub fn after(self, spent: Spend) -> Self {
        Self {
            calls: self.calls + spent.calls,
            tokens: self.tokens.map(|cap| cap + spent.tokens),
            cost: self.cost.map(|cap| cap + spent.cost),
            seconds: self.seconds.map(|cap| cap + spent.seconds),
        }
    }

    /// The part of one job of several, for `own` skills of `all`. Jobs run side by side, so each has all the time.
    pub fn part(self, own: usize, all: usize) -> Self {
        let part = |cap: u64| cap * own as u64 / all as u64;
        Self {
            calls: part(self.calls),
            tokens: self.tokens.map(part),
            cost: self.cost.map(|cap| cap * own as f64 / all as f64),
            ..self
        }
    }

    /// What a run has spent if it meets every cap.
    pub fn used_up(self) -> Spend {
        let tokens = self.tokens.unwrap_or_default();
        let cost = self.cost.unwrap_or_default();
        Spend { calls: self.calls, tokens, cost, seconds: self.seconds.unwrap_or_default(), unpriced: 0 }
    }

    /// The tighter of each.
    pub fn within(self, other: Self) -> Self {
        let least = |own: Option<f64>, other: Option<f64>| own.into_iter().chain(other).reduce(f64::min);
        let calls = self.calls.min(other.calls);
        let tokens = self.tokens.into_iter().chain(other.tokens).min();
        Self { calls, tokens, cost: least(self.cost, other.cost), seconds: least(self.seconds, other.seconds) }
    }
}

impl From<Bill> for Spend {
    fn from(Bill { calls, tokens, cost, .. }: Bill) -> Self {
        Self { calls, tokens, cost: cost.unwrap_or_default(), seconds: 0.0, unpriced: cost.map_or(calls, |_| 0) }
    }
}

impl Spend {
    pub fn plus(self, more: Self) -> Self {
        let calls = self.calls + more.calls;
        let tokens = self.tokens.saturating_add(more.tokens);
        Self {
            calls,
            tokens,
            cost: self.cost + more.cost,
            seconds: self.seconds + more.seconds,
            unpriced: self.unpriced + more.unpriced,
        }
    }

    /// None if the cost of any call is unknown.
    pub fn dollars(self) -> Option<f64> {
        (self.unpriced == 0).then_some(self.cost)
    }

    pub fn bill(self) -> Bill {
        Bill { calls: self.calls, tokens: self.tokens, cost: self.dollars(), cap_met: None }
    }

    pub(super) fn sent(self, hold: Hold) -> Self {
        Self { calls: self.calls + 1, tokens: self.tokens + hold.tokens, cost: self.cost + hold.cost, ..self }
    }

    pub(super) fn settled(self, hold: Hold, used: Hold) -> Self {
        let tokens = self.tokens.saturating_sub(hold.tokens).saturating_add(used.tokens);
        let unpriced = self.unpriced + u64::from(used.is_unpriced);
        Self { tokens, cost: (self.cost - hold.cost + used.cost).max(0.0), unpriced, ..self }
    }
}
