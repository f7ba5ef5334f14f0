//! The calls that some work plans to make, and their sizes.

use serde::{Deserialize, Serialize};

use super::Span;
use super::rate::Rate;
use crate::eval::{Role, Staging};
use crate::model::{Image, Usage};
use crate::stats::mean;
use crate::tasks::Task;

const BYTES_A_TOKEN: f64 = 4.0;
/// Tokens of a reply that is checked against one answer, of any other, and of the optimizer's.
const SHORT_REPLY: f64 = 30.0;
const LONG_REPLY: f64 = 400.0;
const ANSWER: f64 = 800.0;
/// Tokens of what the judge and the optimizer are told of their jobs.
const JUDGES_METHOD: f64 = 400.0;
const OPTIMIZERS_METHOD: f64 = 1_500.0;
/// The rollouts that the optimizer reads in one request.
const ROLLOUTS_READ: f64 = 12.0;

/// What the optimizer is asked for, each with requests of its own size, or else a check.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Edits,
    Tasks,
    Findings,
    Lessons,
    /// A `command` check on a chat model's reply, which takes time and calls no model.
    Check,
}

#[derive(Clone, Default)]
pub struct Workload {
    pub rollouts: f64,
    /// Calls to the judge, and to the optimizer.
    pub verdicts: f64,
    pub questions: f64,
    pub purpose: Option<Purpose>,
    /// The `command` checks of a usual task.
    pub(super) checks: f64,
    /// The fewest and the most calls that it is likely to make, where the results decide that.
    pub range: Option<[f64; 2]>,
    /// How many calls go out together, before the next must wait for all of them.
    pub batch: f64,
    /// Tokens of the skill, of a usual task, and of its reply.
    pub skill: f64,
    prompt: f64,
    reply: f64,
    /// Whether it plans itself to fit its caps, as a run does.
    pub fits_caps: bool,
    /// The most bytes that a task has, and that the skill can grow to.
    pub largest_skill: u64,
    pub longest_prompt: u64,
}

impl Workload {
    /// One rollout for each entry: a task, and the bytes of the skill that it runs with.
    pub fn of_rollouts<'t>(staging: &Staging, rollouts: impl IntoIterator<Item = (&'t Task, usize)>) -> Self {
        let all: Vec<(&Task, usize)> = rollouts.into_iter().collect();
        let average = |size: &dyn Fn(&Task) -> f64| mean(all.iter().map(|(task, _)| size(task))).unwrap_or_default();
        let reply = average(&|task| if task.expect.is_some() { SHORT_REPLY } else { LONG_REPLY });
        let prompt_bytes = |task: &Task| task.prompt.len() + task.preamble.len() + staging.profile.len();
        let images = |task: &Task, tokens: fn(&Image) -> u64| task.images.iter().map(tokens).sum::<u64>();
        Self {
            rollouts: all.len() as f64,
            verdicts: all.iter().map(|(task, _)| staging.calls_for(task) - 1).sum::<usize>() as f64,
            checks: average(&|task| task.commands().count() as f64),
            batch: all.len() as f64,
            skill: mean(all.iter().map(|(_, bytes)| *bytes as f64 / BYTES_A_TOKEN)).unwrap_or_default(),
            prompt: average(&|task| {
                prompt_bytes(task) as f64 / BYTES_A_TOKEN + images(task, Image::likely_tokens) as f64
            }),
            reply: staging.reply_limit.map_or(reply, |limit| reply.min(limit as f64)),
            longest_prompt: all
                .iter()
                .map(|(task, _)| prompt_bytes(task) as u64 + images(task, Image::most_tokens))
                .max()
                .unwrap_or_default(),
            ..Self::default()
        }
    }

    /// Questions to the optimizer, one after another, each about so many bytes.
    pub fn of_questions(purpose: Purpose, questions: usize, bytes: usize) -> Self {
        Self { skill: bytes as f64 / BYTES_A_TOKEN, batch: 1.0, ..Self::default() }.asking(purpose, questions)
    }

    pub fn asking(self, purpose: Purpose, questions: usize) -> Self {
        Self { purpose: Some(purpose), questions: questions as f64, ..self }
    }

    /// With as many rollouts and verdicts, of the same mix, as make so many calls with its questions.
    pub fn grown_to(self, calls: f64) -> Self {
        let factor = (calls - self.questions).max(0.0) / (self.rollouts + self.verdicts).max(1.0);
        Self { rollouts: self.rollouts * factor, verdicts: self.verdicts * factor, ..self }
    }

    pub fn between(self, fewest: f64, most: f64) -> Self {
        Self { range: Some([fewest, most]), ..self }
    }

    pub fn in_batches_of(self, batch: usize) -> Self {
        Self { batch: batch as f64, ..self }
    }

    pub fn calls(&self) -> Span {
        let likely = self.rollouts + self.verdicts + self.questions;
        let [low, high] = self.range.unwrap_or([likely; 2]);
        Span { low: low.min(likely), likely, high: high.max(likely) }
    }

    /// The main kind of call comes first.
    pub(super) fn calls_by_role(&self) -> [(Role, f64); 3] {
        [(Role::Target, self.rollouts), (Role::Optimizer, self.questions), (Role::Judge, self.verdicts)]
    }

    /// What one call takes, by the sizes of the texts.
    pub(super) fn size_of(&self, role: Role) -> Usage {
        let rollout = self.prompt + self.reply;
        let (input, output) = match role {
            Role::Target | Role::Peer(_) => (self.skill + self.prompt, self.reply),
            Role::Judge => (JUDGES_METHOD + rollout, 3.0 * SHORT_REPLY),
            Role::Optimizer | Role::Oracle => (OPTIMIZERS_METHOD + self.skill + ROLLOUTS_READ * rollout, ANSWER),
        };
        Usage { input: input.round() as u64, output: output as u64, ..Usage::default() }
    }

    /// The time that each call adds to the whole, as a share of its own. A batch ends with its slowest call.
    pub(super) fn turns_a_call(&self, jobs: usize, rate: &Rate) -> f64 {
        let batch = self.batch.max(1.0);
        let at_once = batch.min(jobs as f64);
        let turns = (batch / at_once).ceil() + rate.slowest_of(at_once) - 1.0;
        // The very first goes alone, to show that the model answers.
        turns / batch + f64::from(self.rollouts > 1.0 && at_once > 1.0) / self.rollouts.max(1.0)
    }
}
