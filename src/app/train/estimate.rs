//! What a run would do and the most that it could spend, said before it spends anything.

use serde::Serialize;

use super::outline::Outline;
use super::prepare::Preparation;
use crate::app::Subject;
use crate::app::quote::Quote;
use crate::forecast::Workload;
use crate::record::{GateRule, Method, MethodName};
use crate::tasks::SplitSizes;
use crate::text::count;

/// What `shrink` takes to try every cut.
const SHRINK_CALLS_A_TASK: usize = 12;

#[derive(Serialize)]
pub struct Estimate {
    #[serde(skip)]
    pub quote: Quote,
    #[serde(skip)]
    pub(super) load: Workload,
    pub splits: SplitSizes,
    pub likely_rounds: usize,
    /// For a small suite: how many of its tasks can confirm a result.
    pub examiners: Option<usize>,
    pub can_confirm: bool,
    #[serde(flatten)]
    pub reach: Option<Reach>,
    #[serde(skip)]
    method: MethodName,
    /// Those of `evolve`.
    #[serde(skip)]
    prompts: usize,
}

/// What a run could show. None inside means that the tasks or the calls are too few.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Reach {
    /// In points.
    NarrowestMargin(Option<usize>),
    ConfirmableGain(Option<f64>),
}

impl Estimate {
    pub(super) fn of(subject: &Subject, prepared: &Preparation) -> Self {
        let Preparation { models, splits, policy, .. } = prepared;
        let outline = Outline { models, policy, splits, failed_confirmations: prepared.memory.failed_confirmations };
        let reach = if policy.gate == GateRule::Strict || matches!(policy.method, Method::Evolve { .. }) {
            None
        } else if policy.method.margin().is_some() {
            Some(Reach::NarrowestMargin(outline.narrowest_loss()))
        } else {
            Some(Reach::ConfirmableGain(outline.confirmable_gain()))
        };
        let load = outline.workload(subject.skill.document.reading(&[]).len());
        let quote = Quote::new(subject, models, splits.all().count(), &load);
        // A cap on money, tokens or time may leave room for fewer.
        let share = quote.forecast.calls.likely / load.calls().likely.max(1.0);
        Self {
            likely_rounds: (share * outline.length().0 as f64).round() as usize,
            quote,
            load,
            splits: splits.sizes(),
            examiners: splits.confirming_tasks(),
            can_confirm: prepared.shortfall.is_none(),
            reach,
            method: policy.method.name(),
            prompts: policy.method.pool().len(),
        }
    }

    /// "triage: 30 train, 15 val and 15 sealed tasks"
    pub fn sizes(&self) -> String {
        let SplitSizes { train, val, test } = self.splits;
        let sizes = match self.method {
            MethodName::Evolve if self.prompts == 0 => "no prompts yet, so the optimizer writes them".into(),
            MethodName::Evolve => format!("a pool of {}", count(self.prompts, "prompt")),
            _ if val + test == 0 => count(train, "task"),
            _ if val == 0 => format!("{train} train and {test} sealed tasks"),
            _ => format!("{train} train, {val} val and {test} sealed tasks"),
        };
        format!("{}: {sizes}", self.quote.skill)
    }

    /// "at most 1000 calls, and usually about 400 in 5 rounds"
    pub fn allowance(&self) -> String {
        let usually = match self.likely_rounds {
            _ if self.method == MethodName::Shrink => {
                format!("and a full search takes about {}", SHRINK_CALLS_A_TASK * self.quote.tasks)
            }
            0 => "too few for a whole round".into(),
            rounds => {
                format!("and usually about {:.0} in {}", self.quote.forecast.calls.likely, count(rounds, "round"))
            }
        };
        format!("at most {}, {usually}", count(self.quote.caps.calls as usize, "call"))
    }
}
