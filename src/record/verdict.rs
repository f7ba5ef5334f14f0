//! How a run ended.

use serde::{Deserialize, Serialize};

use crate::eval::Cap;
use crate::stats::Comparison;
use crate::tasks::Split;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Promoted,
    Unconfirmed,
    NoGain,
    NoHeadroom,
    NothingProposed,
    Unmeasured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Rounds,
    Converged,
    NoHeadroom,
    FlatSignal,
    Interrupted,
    Error,
    #[serde(untagged)]
    Cap(Cap),
}

/// The final skill against `best`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub split: Split,
    #[serde(flatten)]
    pub comparison: Comparison,
    pub p_value: Option<f64>,
    /// What `p_value` had to reach.
    pub threshold: Option<f64>,
    pub repeats: usize,
    /// The standard deviation of each side's score from one repeat to the next.
    pub spread: Option<[f64; 2]>,
    /// Whether the scores are shares of a judge's choices between the two.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_duel: bool,
    /// The loss against which `p_value` speaks, where no gain was sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    pub outcome: Verdict,
    pub stop: Stop,
    pub proposal: Option<String>,
    pub evidence: Option<Evidence>,
    /// Why a proposal is not promoted.
    pub doubt: Option<String>,
    /// The starting skill's score on the train tasks that it ran, and how many those were.
    pub train_score: Option<(f64, usize)>,
    pub warnings: Vec<String>,
}

impl Evidence {
    /// With one sample of each task, and no test.
    pub fn new(split: Split, comparison: Comparison) -> Self {
        Self {
            split,
            comparison,
            p_value: None,
            threshold: None,
            repeats: 1,
            spread: None,
            is_by_duel: false,
            margin: None,
        }
    }
}
