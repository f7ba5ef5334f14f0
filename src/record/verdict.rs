//! How a run ended.

use serde::{Deserialize, Serialize};

use super::Goal;
use crate::eval::{Cap, Effort};
use crate::stats::{Bets, Comparison, CostChange, threshold};
use crate::tasks::Split;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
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
    /// Whether each task judged the version of its time, before the optimizer read it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_exam: bool,
    /// The loss against which `p_value` speaks, where no gain was sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<Saving>,
}

/// What a task costs where both skills pass it.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Saving {
    pub goal: Goal,
    pub tasks: usize,
    #[serde(flatten)]
    pub change: CostChange,
    pub p_value: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    #[serde(rename = "outcome")]
    pub verdict: Verdict,
    pub stop: Stop,
    pub proposal: Option<String>,
    pub evidence: Option<Evidence>,
    /// Why a proposal is not promoted.
    pub doubt: Option<String>,
    /// The starting skill's score on the train tasks that it ran, and how many those were.
    pub train_score: Option<(f64, usize)>,
    pub warnings: Vec<String>,
    /// Where its exam stands, for new tasks to add to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exam: Option<Scorecard>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// Under `best` and under the proposal. With no proposal, both sides are the starting skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
}

/// What would probably settle a proposal that is not confirmed.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// So many more tasks.
    Tasks(usize),
    /// A cap of so many calls.
    Calls(usize),
    /// A margin of so many points.
    Margin(usize),
}

/// An exam so far.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Scorecard {
    /// The earlier attempts that tighten its threshold.
    pub failed_before: f64,
    pub bets: Bets,
}

impl Scorecard {
    pub fn threshold(&self) -> f64 {
        threshold(self.failed_before)
    }

    pub fn is_passed(&self) -> bool {
        self.bets.p_value() <= self.threshold()
    }

    pub fn next_attempt(&self) -> Self {
        Self { failed_before: self.failed_before + 1.0, bets: Bets::default() }
    }

    /// For a later run. It begins again, at the next threshold, if that is the shorter way.
    pub fn carried_on(self) -> Self {
        let anew = self.next_attempt();
        if self.bets.wealth() * self.threshold() < anew.threshold() { anew } else { self }
    }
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
            is_by_exam: false,
            margin: None,
            saving: None,
        }
    }
}
