//! What a run would do and the most that it could spend, said before it spends anything.

use serde::Serialize;

use super::forecast::{Forecast, confirmable_gain, narrowest_loss};
use super::prepare::Preparation;
use crate::app::Subject;
use crate::app::quote::Quote;
use crate::engine::evidence_bytes;
use crate::error::Result;
use crate::eval::{METERED_REPLY_LIMIT, Role};
use crate::record::{GateRule, Method, MethodName};
use crate::tasks::SplitSizes;
use crate::text::count;

/// What `shrink` takes to try every cut.
const SHRINK_CALLS_A_TASK: usize = 12;

#[derive(Serialize)]
pub struct Estimate {
    #[serde(flatten)]
    pub quote: Quote,
    pub splits: SplitSizes,
    pub max_tokens: Option<u64>,
    pub max_cost: Option<f64>,
    pub max_seconds: Option<f64>,
    pub likely_rounds: usize,
    /// For a small suite: how many of its tasks can confirm a result.
    pub examiners: Option<usize>,
    pub can_confirm: bool,
    #[serde(flatten)]
    pub reach: Option<Reach>,
    #[serde(skip)]
    pub has_program: bool,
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
    pub(super) fn of(subject: &Subject, prepared: &Preparation) -> Result<Self> {
        let Preparation { models, splits, policy, .. } = prepared;
        let forecast = Forecast::of(prepared);
        let reach = if policy.gate == GateRule::Strict || matches!(policy.method, Method::Evolve { .. }) {
            None
        } else if policy.method.margin().is_some() {
            Some(Reach::NarrowestMargin(narrowest_loss(prepared)))
        } else {
            Some(Reach::ConfirmableGain(confirmable_gain(prepared)))
        };
        Ok(Self {
            quote: Quote::for_calls(subject, models, &Vec::from_iter(splits.all()), forecast.calls, forecast.rounds)?,
            splits: splits.sizes(),
            max_tokens: models.caps.tokens,
            max_cost: most_cost(subject, prepared),
            max_seconds: models.caps.seconds,
            likely_rounds: forecast.rounds,
            examiners: prepared.splits.examiners(),
            can_confirm: prepared.shortfall.is_none(),
            reach,
            has_program: models.specs.values().any(|spec| spec.is_program()),
            method: policy.method.name(),
            prompts: policy.method.pool().len(),
        })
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
            rounds => format!("and usually about {} in {}", self.quote.likely_calls, count(rounds, "round")),
        };
        format!("at most {}, {usually}", count(self.quote.max_calls as usize, "call"))
    }

    pub(super) fn opening(&self) -> String {
        format!("{}; {}", self.sizes(), self.allowance())
    }
}

/// Every call at the price of the most expensive role, with the longest prompt and reply, and a token for each byte.
fn most_cost(subject: &Subject, prepared: &Preparation) -> Option<f64> {
    // A round adds no more than one reply of the optimizer holds, at four bytes a token.
    let growth = (prepared.policy.learning_rate * prepared.policy.max_edit_bytes).min(4 * METERED_REPLY_LIMIT as usize);
    let skill = subject.skill.document.text().len() + growth * 2 * Forecast::of(prepared).rounds;
    let longest_prompt = prepared.splits.all().map(|task| task.prompt.len()).max().unwrap_or_default();
    let mut highest: f64 = 0.0;
    for (role, spec) in &prepared.models.specs {
        let (input, limit) = match role {
            Role::Target => (skill + longest_prompt, prepared.models.staging.reply_limit),
            _ => (skill + longest_prompt + evidence_bytes(&prepared.policy, spec), None),
        };
        let output = limit.or(spec.reply_limit()).unwrap_or(METERED_REPLY_LIMIT);
        // Nothing bounds what a program reads and writes in one call.
        match spec.price().filter(|_| !spec.is_program()) {
            Some(price) => highest = highest.max(price.at_most(input as u64, output)),
            None => return prepared.models.caps.cost,
        }
    }
    Some((highest * prepared.models.caps.calls as f64).min(prepared.models.caps.cost.unwrap_or(f64::MAX)))
}
