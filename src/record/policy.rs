//! The settings that shape a run's search.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Method;
use crate::eval::Metric;
use crate::skill::Shape;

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

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    #[serde(flatten)]
    pub method: Method,
    #[serde(default)]
    pub shape: Shape,
    #[serde(default)]
    pub trains_scripts: bool,
    /// Bytes past which the trained parts may not grow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_size: Option<usize>,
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
    /// How many screened edits of a candidate may go on to the race.
    pub top_k: usize,
    /// How far an edit's own failures must move in the screen, from 0 to 1.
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
