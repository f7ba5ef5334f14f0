//! What a run would do and the most that it could spend, said before it spends anything.

use serde::Serialize;

use super::forecast::{Forecast, confirmable_gain, narrowest_loss};
use super::prepare::Preparation;
use crate::app::Subject;
use crate::app::quote::Quote;
use crate::engine::evidence_bytes;
use crate::error::Result;
use crate::eval::{METERED_REPLY_LIMIT, Role};
use crate::record::{GateRule, Goal, Method};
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
    /// Where the suite is too small to split: how many tasks can examine.
    pub examiners: Option<usize>,
    pub can_confirm: bool,
    #[serde(flatten)]
    pub reach: Option<Reach>,
    #[serde(skip)]
    pub has_program: bool,
    /// Whether earlier runs have gathered evidence for the proposal that this one starts from.
    #[serde(skip)]
    pub has_evidence: bool,
    #[serde(skip)]
    method: Method,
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
        let reach = if policy.gate == GateRule::Strict || policy.method == Method::Evolve {
            None
        } else if policy.goal != Goal::Score || policy.method == Method::Shrink {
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
            examiners: prepared.memory.exam.as_ref().map(|exam| exam.unread.len()),
            can_confirm: prepared.shortfall.is_none(),
            reach,
            has_program: models.specs.values().any(|spec| spec.is_program()),
            has_evidence: prepared.memory.exam.as_ref().is_some_and(|exam| !exam.scorecard.bets.0.is_empty()),
            method: policy.method,
            prompts: policy.pool.len(),
        })
    }

    /// "triage: 30 train, 15 val and 15 sealed tasks"
    pub fn sizes(&self) -> String {
        let SplitSizes { train, val, test } = self.splits;
        let sizes = match (self.method, self.examiners) {
            (Method::Evolve, _) if self.prompts == 0 => "no prompts yet, so the optimizer writes them".into(),
            (Method::Evolve, _) => format!("a pool of {}", count(self.prompts, "prompt")),
            (_, Some(unread)) if unread == train => {
                format!("{}, each of which tests the skill before it is learned from", count(train, "task"))
            }
            (_, Some(unread)) => {
                format!(
                    "{}, of which {unread} have not been learned from, and so can test the skill",
                    count(train, "task")
                )
            }
            (_, None) if val + test == 0 => count(train, "task"),
            (_, None) => format!("{train} train, {val} val and {test} sealed tasks"),
        };
        format!("{}: {sizes}", self.quote.skill)
    }

    /// "at most 1000 calls, and usually about 400 in 5 rounds"
    pub fn allowance(&self) -> String {
        let usually = match self.likely_rounds {
            _ if self.method == Method::Shrink => {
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

/// Every call at the dearest role's price, with the longest prompt and reply, and a token for each byte.
fn most_cost(subject: &Subject, prepared: &Preparation) -> Option<f64> {
    // A round adds no more than one reply of the optimizer holds, at four bytes a token.
    let growth = (prepared.policy.learning_rate * prepared.policy.max_edit_bytes).min(4 * METERED_REPLY_LIMIT as usize);
    let skill = subject.skill.document.text().len() + growth * 2 * Forecast::of(prepared).rounds;
    let longest_prompt = prepared.splits.all().map(|task| task.prompt.len()).max().unwrap_or_default();
    let mut dearest: f64 = 0.0;
    for (role, spec) in &prepared.models.specs {
        let (input, limit) = match role {
            Role::Target => (skill + longest_prompt, prepared.models.staging.reply_limit),
            _ => (skill + longest_prompt + evidence_bytes(&prepared.policy, spec), None),
        };
        let output = limit.or(spec.settings.max_tokens).unwrap_or(METERED_REPLY_LIMIT);
        // Nothing bounds what a program reads and writes in one call.
        match spec.price().filter(|_| !spec.is_program()) {
            Some(price) => dearest = dearest.max(price.at_most(input as u64, output)),
            None => return prepared.models.caps.cost,
        }
    }
    Some((dearest * prepared.models.caps.calls as f64).min(prepared.models.caps.cost.unwrap_or(f64::MAX)))
}
