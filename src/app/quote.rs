//! What some work is likely to cost, said before anything is called.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Subject;
use super::models::Models;
use crate::error::Result;
use crate::eval::{Caps, Role};
use crate::model::{Spec, Usage};
use crate::stats::mean;
use crate::tasks::Task;

/// Tokens of a reply that is checked against one answer, of any other, and of the optimizer's.
const SHORT_REPLY: f64 = 30.0;
const LONG_REPLY: f64 = 400.0;
const PROPOSAL: f64 = 800.0;
/// Tokens of the optimizer's method and history, and the rollouts that it reads beside them.
const METHOD: f64 = 1_500.0;
const ROLLOUTS_READ: f64 = 12.0;
const BYTES_A_TOKEN: f64 = 4.0;

#[derive(Serialize)]
pub struct Quote {
    pub skill: String,
    pub tasks: usize,
    pub models: BTreeMap<Role, ModelAccount>,
    pub likely_calls: usize,
    /// None where neither an earlier run nor the sizes of the texts tell.
    pub likely_tokens: Option<u64>,
    pub likely_cost: Option<f64>,
    pub max_calls: u64,
    #[serde(skip)]
    pub caps: Caps,
}

#[derive(Serialize)]
pub struct ModelAccount {
    pub model: String,
    pub payer: String,
}

impl ModelAccount {
    fn of(spec: &Spec) -> Self {
        let unpaid = match spec.missing_key() {
            Some(key) => format!("nobody: {key} is not set, and a hosted model needs it"),
            None => "nobody: no key is sent".into(),
        };
        Self { model: spec.label.clone(), payer: spec.payer().unwrap_or(unpaid) }
    }
}

impl Quote {
    /// For so many rollouts of each task. Replies that are cached will make it less.
    pub fn for_rollouts(subject: &Subject, models: &Models, tasks: &[Task], rollouts: usize) -> Result<Self> {
        let calls = tasks.iter().map(|task| rollouts * models.staging.calls_for(task)).sum();
        Self::for_calls(subject, models, &Vec::from_iter(tasks), calls, 0)
    }

    /// `proposals` of the calls go to the optimizer.
    pub fn for_calls(
        subject: &Subject,
        models: &Models,
        tasks: &[&Task],
        calls: usize,
        proposals: usize,
    ) -> Result<Self> {
        let mut quote = Self {
            skill: subject.store.name.clone(),
            tasks: tasks.len(),
            models: models.specs.iter().map(|(role, spec)| (*role, ModelAccount::of(spec))).collect(),
            likely_calls: calls,
            likely_tokens: None,
            likely_cost: None,
            max_calls: models.caps.calls,
            caps: models.caps,
        };
        let last = subject.store.last_run()?.map(|run| run.record);
        let last = last.filter(|it| {
            it.rounds > 0 && models.specs.iter().all(|(role, spec)| it.models.get(role) == Some(&spec.label))
        });
        if let Some(last) = last {
            let scale = calls as f64 / last.spent.calls.max(1) as f64;
            quote.likely_tokens = Some((scale * last.spent.tokens as f64) as u64);
            quote.likely_cost = last.cost().map(|cost| scale * cost);
        } else if !models.specs.values().any(Spec::is_program) {
            let usages = usage_by_size(subject, models, tasks, calls as f64, proposals as f64);
            let used = || usages.iter().filter_map(|(role, usage)| Some((models.specs.get(role)?, usage)));
            quote.likely_tokens = Some(used().map(|(_, usage)| usage.input + usage.output).sum());
            quote.likely_cost = used().map(|(spec, usage)| Some(spec.price()?.of(usage))).sum();
        }
        Ok(quote)
    }
}

fn usage_by_size(
    subject: &Subject,
    models: &Models,
    tasks: &[&Task],
    calls: f64,
    proposals: f64,
) -> [(Role, Usage); 3] {
    let average = |size: fn(&Task) -> f64| mean(tasks.iter().map(|task| size(task))).unwrap_or_default();
    let skill = subject.skill.document.text().len() as f64 / BYTES_A_TOKEN;
    let prompt = average(|task| task.prompt.len() as f64 / BYTES_A_TOKEN);
    let reply = average(|task| if task.expect.is_some() { SHORT_REPLY } else { LONG_REPLY });
    let reply = models.staging.reply_limit.map_or(reply, |limit| reply.min(limit as f64));
    let rollouts = (calls - proposals).max(0.0) / models.staging.calls_a_rollout(tasks.iter().copied());
    let verdicts = (calls - rollouts - proposals).max(0.0);
    let usage = |calls: f64, input: f64, output: f64| Usage {
        input: (calls * input) as u64,
        output: (calls * output) as u64,
        ..Usage::default()
    };
    [
        (Role::Target, usage(rollouts, skill + prompt, reply)),
        (Role::Judge, usage(verdicts, prompt + reply + LONG_REPLY, 3.0 * SHORT_REPLY)),
        (Role::Optimizer, usage(proposals, METHOD + skill + ROLLOUTS_READ * (prompt + reply), PROPOSAL)),
    ]
}
