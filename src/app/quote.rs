//! What some work is likely to cost and what it can at most, said before anything is called.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Subject;
use super::models::Models;
use crate::eval::{Caps, METERED_REPLY_LIMIT, Role};
use crate::forecast::{Forecast, Samples, Workload};
use crate::model::Spec;
use crate::store::Store;

pub struct Quote {
    pub skill: String,
    pub tasks: usize,
    pub models: BTreeMap<Role, ModelAccount>,
    pub forecast: Forecast,
    /// Rollouts that the cache holds, and that the forecast leaves out.
    pub cached: usize,
    pub caps: Caps,
    /// None where nothing bounds it.
    pub max_cost: Option<f64>,
}

/// What a command gives that may have been only a dry run.
pub enum Quoted<T> {
    Quote(Box<Quote>),
    Done(T),
}

impl<T> From<Quote> for Quoted<T> {
    fn from(quote: Quote) -> Self {
        Self::Quote(quote.into())
    }
}

#[derive(Serialize)]
pub struct ModelAccount {
    pub model: String,
    pub payer: String,
    #[serde(skip)]
    pub lacks_price: bool,
    #[serde(skip)]
    pub has_list_price: bool,
    /// If so, its dollars are what the API would charge.
    pub is_subscription: bool,
}

impl ModelAccount {
    fn of(spec: &Spec) -> Self {
        let unpaid = match spec.missing_key() {
            Some(key) => format!("nobody: {key} is not set, and a hosted model needs it"),
            None => "nobody: no key is sent".into(),
        };
        Self {
            model: spec.label.clone(),
            payer: spec.payer().unwrap_or(unpaid),
            lacks_price: !spec.may_be_priced(),
            has_list_price: spec.has_list_price(),
            is_subscription: spec.is_on_subscription(),
        }
    }
}

pub fn samples(subject: &Subject) -> Samples {
    Samples::read(Store::samples_path(&subject.store.repo), &subject.store.name)
}

impl Quote {
    pub fn new(subject: &Subject, models: &Models, tasks: usize, load: &Workload) -> Self {
        Self {
            skill: subject.store.name.clone(),
            tasks,
            models: models.specs.iter().map(|(role, spec)| (*role, ModelAccount::of(spec))).collect(),
            forecast: models.forecast(load, &samples(subject)),
            cached: 0,
            caps: models.caps,
            max_cost: most_cost(models, load.largest_skill.max(subject.skill.document.text().len() as u64), load),
        }
    }

    pub fn likely_cost(&self) -> f64 {
        self.forecast.cost.unwrap_or_default().likely
    }
}

/// Every call of the cap at the price of the most expensive role, with the longest prompt and reply, and a token for each byte.
fn most_cost(models: &Models, skill_bytes: u64, load: &Workload) -> Option<f64> {
    let Models { specs, caps, staging, .. } = models;
    let is_metered = caps.cost.is_some() || caps.tokens.is_some();
    let largest_call = |(role, spec): (&Role, &Spec)| {
        let own_limit = staging.reply_limit.filter(|_| role.is_target());
        let unlimited = spec.longest_reply().filter(|_| !is_metered).unwrap_or(METERED_REPLY_LIMIT);
        // The judge and the optimizer are shown what fits their windows.
        let input = skill_bytes + load.longest_prompt + if role.is_target() { 0 } else { 2 * spec.window() };
        // Nothing bounds what a program reads and writes in one call.
        let price = spec.price(input).filter(|_| !spec.is_program())?;
        Some(price.at_most(input, own_limit.or(spec.reply_limit()).unwrap_or(unlimited)))
    };
    let by_calls = specs.iter().map(largest_call).try_fold(0.0, |most, call| Some(f64::max(most, call?)));
    by_calls.map(|most| most * caps.calls as f64).into_iter().chain(caps.cost).reduce(f64::min)
}
