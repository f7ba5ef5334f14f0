//! What became of one rollout.

use serde::{Deserialize, Serialize};

const RULE_PREFIX: &str = "rule:";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// 1 if every check passes, else 0
    #[default]
    Hard,
    /// The mean of the checks, with a rubric's score out of 1
    Soft,
    /// Half of each
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Scored(Grade),
    Unmeasured(String),
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Grade {
    pub checks: Vec<Mark>,
    /// The weighted score that passes. None takes every check.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<f64>,
}

/// The result of one check.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub check: String,
    pub passed: bool,
    pub score: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    /// The requirement that was broken, in words that the optimizer may read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broke: Option<String>,
    /// What its command printed, or the judge's reasons.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// Each of a judge's scores, and their standard deviation.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples: Vec<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deviation: Option<f64>,
}

impl Mark {
    pub fn name_for_rule(id: &str) -> String {
        format!("{RULE_PREFIX}{id}")
    }

    /// The id of the rule that it is for, if it is for one.
    pub fn rule(&self) -> Option<&str> {
        self.check.strip_prefix(RULE_PREFIX)
    }

    pub fn new(check: impl Into<String>, passed: bool, requirement: impl FnOnce() -> String) -> Self {
        Self {
            check: check.into(),
            passed,
            score: f64::from(passed),
            broke: (!passed).then(requirement),
            ..Self::default()
        }
    }
}

impl Grade {
    /// A threshold is for the task's own checks, and excuses no broken rule.
    pub fn passed(&self) -> bool {
        let reaches =
            |threshold: f64| self.without_rules().and_then(|it| it.soft()).is_none_or(|it| it >= threshold - 1e-9);
        let is_excused = |mark: &Mark| self.threshold.is_some() && mark.rule().is_none();
        self.threshold.is_none_or(reaches) && self.checks.iter().all(|mark| mark.passed || is_excused(mark))
    }

    /// None if the task has no check of its own.
    pub fn without_rules(&self) -> Option<Self> {
        let checks: Vec<Mark> = self.checks.iter().filter(|mark| mark.rule().is_none()).cloned().collect();
        (!checks.is_empty()).then_some(Self { checks, threshold: self.threshold })
    }

    fn soft(&self) -> Option<f64> {
        let weighted =
            |score: fn(&Mark) -> f64| self.checks.iter().map(|it| score(it) * it.weight.unwrap_or(1.0)).sum::<f64>();
        (!self.checks.is_empty()).then(|| weighted(|mark| mark.score) / weighted(|_| 1.0))
    }

    pub fn score(&self, metric: Metric) -> f64 {
        let hard = f64::from(self.passed());
        let soft = self.soft().unwrap_or(hard);
        match metric {
            Metric::Hard => hard,
            Metric::Soft => soft,
            Metric::Mixed => (hard + soft) / 2.0,
        }
    }
}
