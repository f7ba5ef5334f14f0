//! The settings that shape a run's search.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::eval::{Metric, Rollout};
use crate::skill::Shape;

/// Who proposes edits, and what it takes to keep one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Method {
    /// From failed tasks, for a higher score.
    #[default]
    Run,
    /// From a critic, for a judge's preference.
    Evolve,
    /// From the day's corrections, for a higher score.
    Sleep,
    /// From the skill's own lines, for a smaller text that is no worse.
    Shrink,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum GateRule {
    /// Only a significant gain on the sealed tasks promotes
    #[default]
    Confirm,
    /// Any rise in the mean on all of `val` promotes, with no confirmation
    Strict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    #[default]
    Constant,
    Linear,
    Cosine,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum ProposerKind {
    /// `diagnose`, unless the optimizer's window is small or three replies in a row cannot be used
    #[default]
    Auto,
    /// One request with every failure in full, answered with any edits or a whole new skill
    Diagnose,
    /// Short requests for one rule each, for a small model
    Simple,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Goal {
    /// A higher score
    #[default]
    Score,
    /// Fewer tokens a task, and a score that is no worse
    Tokens,
    /// Less time a task, and a score that is no worse
    Time,
}

impl Goal {
    /// What a rollout costs, in the goal's unit.
    pub fn cost(self, rollout: &Rollout) -> f64 {
        if self == Self::Time { rollout.seconds } else { rollout.tokens as f64 }
    }

    pub fn unit(self) -> &'static str {
        if self == Self::Time { "time" } else { "tokens" }
    }
}

/// A prompt that stands in for a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The part of the skill that it exercises.
    pub aspect: String,
    pub prompt: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    #[serde(default)]
    pub method: Method,
    #[serde(default)]
    pub goal: Goal,
    #[serde(default)]
    pub shape: Shape,
    #[serde(default)]
    pub trains_scripts: bool,
    /// Bytes past which the trained parts may not grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<usize>,
    /// The loss to rule out, where no gain is sought.
    #[serde(default)]
    pub margin: f64,
    /// Whether `shrink` may cut sections that no task exercises.
    #[serde(default)]
    pub cuts_untested: bool,
    /// Whether its result is neither promoted nor offered.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rehearsal: bool,
    /// Whether it measures a person's own words, and asks no optimizer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_rewording: bool,
    /// The prompts of `evolve`, and the language of what models write for its report.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pool: Vec<Prompt>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
    #[serde(default)]
    pub proposer: ProposerKind,
    /// The optimizer's window in tokens, if the person gave it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub window: Option<u64>,
    /// What the owner wants the optimizer to know.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub brief: String,
    /// None goes on until a cap or convergence.
    pub rounds: Option<usize>,
    /// The most edits that one round may merge.
    pub learning_rate: usize,
    pub schedule: Schedule,
    /// How many screened edits may wait for the gate.
    pub top_k: usize,
    /// The share of its probes' headroom that an edit must win.
    pub floor: f64,
    /// Rounds between slow updates.
    pub epoch: usize,
    /// Rounds without a winner that make a stall.
    pub stall: usize,
    pub gate: GateRule,
    pub metric: Metric,
    pub repeats: usize,
    pub seed: u64,
    pub max_edit_bytes: usize,
    /// Named patterns that an edit's text may not match.
    pub ban: BTreeMap<String, String>,
}

impl Policy {
    /// `progress` runs from 0 to 1, over which a schedule takes the rate down to one edit.
    pub fn learning_rate_at(&self, progress: f64) -> usize {
        let progress = progress.clamp(0.0, 1.0);
        let left = match self.schedule {
            Schedule::Constant => 1.0,
            Schedule::Linear => 1.0 - progress,
            Schedule::Cosine => (1.0 + (std::f64::consts::PI * progress).cos()) / 2.0,
        };
        1 + ((self.learning_rate - 1) as f64 * left).round() as usize
    }
}
