//! How a run ended.

use serde::{Deserialize, Serialize};

use super::Goal;
use crate::eval::{Cap, Effort, RepositoryPart, Tally};
use crate::stats::{Comparison, CostChange};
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
    /// Set by 0.2.0 for a small suite: each task judged the version of its time, and not the final one.
    #[serde(default)]
    pub is_by_exam: bool,
    /// The loss against which `p_value` speaks, where no gain was sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub saving: Option<Saving>,
    /// The rules that were named for the test. If there are any, the scores are the shares in which those were obeyed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<RuleChange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub repositories: Vec<RepositoryPart>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleChange {
    pub id: String,
    pub before: Tally,
    pub after: Tally,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remedy: Option<Remedy>,
    /// Under `best` and under the proposal. With no proposal, both sides are the starting skill.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    /// None if the run kept no edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changes: Option<Changes>,
}

/// How a run's result differs from the text that it began with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Changes {
    /// None if the optimizer gave none.
    pub account: Option<Account>,
    pub lines_added: usize,
    pub removed: Vec<Removal>,
    /// How many texts were measured, the starting one included.
    pub versions: usize,
}

/// The optimizer's description of a result, written from its diff.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    pub title: String,
    pub summary: String,
}

/// A line that the run began with, and that its result lacks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Removal {
    pub line: String,
    pub reason: String,
}

impl Conclusion {
    pub fn new(verdict: Verdict, stop: Stop) -> Self {
        Self {
            verdict,
            stop,
            proposal: None,
            evidence: None,
            doubt: None,
            train_score: None,
            warnings: Vec::new(),
            remedy: None,
            effort: None,
            changes: None,
        }
    }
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
            rules: Vec::new(),
            repositories: Vec::new(),
        }
    }
}
