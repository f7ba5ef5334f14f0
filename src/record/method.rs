//! What a run is for, with the settings that only that kind of run has.

use serde::{Deserialize, Serialize};

use crate::eval::Rollout;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "StoredMethod", into = "StoredMethod")]
pub enum Method {
    /// `run` and `triggers`: a higher score, learned from failed tasks.
    #[default]
    Run,
    /// `run --goal`: a lower cost. `margin` is the loss of score to rule out.
    Economize { goal: Goal, margin: f64 },
    /// A higher score, learned from the day's corrections. A rehearsal's result is neither promoted nor offered.
    Sleep { is_rehearsal: bool },
    /// A shorter text. Sections that no task exercises stay, unless `cuts_untested`.
    Shrink { margin: f64, cuts_untested: bool },
    /// A person's own wording of the text.
    Reword,
    /// The corrections of `audit --fix`. It runs no task.
    Correct,
    /// A judge's preference, on a pool of prompts. `language` is that of the report.
    Evolve { pool: Vec<Prompt>, language: Option<String> },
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

/// A prompt that stands in for a task.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The part of the skill that it exercises.
    pub aspect: String,
    pub prompt: String,
}

/// The `method` of a record, and of `--json`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum MethodName {
    #[default]
    Run,
    Evolve,
    Sleep,
    Shrink,
}

impl Method {
    pub fn name(&self) -> MethodName {
        match self {
            Self::Run | Self::Economize { .. } | Self::Reword | Self::Correct => MethodName::Run,
            Self::Sleep { .. } => MethodName::Sleep,
            Self::Shrink { .. } => MethodName::Shrink,
            Self::Evolve { .. } => MethodName::Evolve,
        }
    }

    pub fn goal(&self) -> Goal {
        if let Self::Economize { goal, .. } = self { *goal } else { Goal::Score }
    }

    /// The loss of score to rule out, if the method seeks something other than a higher score.
    pub fn margin(&self) -> Option<f64> {
        match self {
            Self::Economize { margin, .. } | Self::Shrink { margin, .. } => Some(*margin),
            _ => None,
        }
    }

    pub fn is_rehearsal(&self) -> bool {
        matches!(self, Self::Sleep { is_rehearsal: true })
    }

    pub fn pool(&self) -> &[Prompt] {
        if let Self::Evolve { pool, .. } = self { pool } else { &[] }
    }

    pub fn language(&self) -> Option<&str> {
        if let Self::Evolve { language, .. } = self { language.as_deref() } else { None }
    }
}

impl Goal {
    /// What a rollout costs, in the goal's unit.
    pub fn cost(self, rollout: &Rollout) -> f64 {
        if self == Self::Time { rollout.seconds } else { rollout.tokens as f64 }
    }

    /// None unless the rollout passed, so that giving up saves nothing.
    pub fn cost_of_pass(self, rollout: &Rollout) -> Option<f64> {
        (rollout.passed() == Some(true)).then(|| self.cost(rollout))
    }

    pub fn unit(self) -> &'static str {
        if self == Self::Time { "time" } else { "tokens" }
    }
}

/// A method as a run's record holds it: side by side with the other settings.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredMethod {
    method: MethodName,
    goal: Goal,
    margin: f64,
    cuts_untested: bool,
    is_rehearsal: bool,
    is_rewording: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_correction: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pool: Vec<Prompt>,
    #[serde(skip_serializing_if = "Option::is_none")]
    language: Option<String>,
}

impl From<StoredMethod> for Method {
    fn from(stored: StoredMethod) -> Self {
        let StoredMethod {
            method,
            goal,
            margin,
            cuts_untested,
            is_rehearsal,
            is_rewording,
            is_correction,
            pool,
            language,
        } = stored;
        match method {
            MethodName::Run if is_rewording => Self::Reword,
            MethodName::Run if is_correction => Self::Correct,
            MethodName::Run if goal == Goal::Score => Self::Run,
            MethodName::Run => Self::Economize { goal, margin },
            MethodName::Sleep => Self::Sleep { is_rehearsal },
            MethodName::Shrink => Self::Shrink { margin, cuts_untested },
            MethodName::Evolve => Self::Evolve { pool, language },
        }
    }
}

impl From<Method> for StoredMethod {
    fn from(method: Method) -> Self {
        Self {
            method: method.name(),
            goal: method.goal(),
            margin: method.margin().unwrap_or_default(),
            cuts_untested: matches!(method, Method::Shrink { cuts_untested: true, .. }),
            is_rehearsal: method.is_rehearsal(),
            is_rewording: method == Method::Reword,
            is_correction: method == Method::Correct,
            pool: method.pool().to_vec(),
            language: method.language().map(Into::into),
        }
    }
}

#[test]
fn each_method_comes_back_from_its_record() {
    for method in [
        Method::Run,
        Method::Reword,
        Method::Correct,
        Method::Economize { goal: Goal::Time, margin: 0.1 },
        Method::Sleep { is_rehearsal: true },
        Method::Shrink { margin: 0.2, cuts_untested: true },
        Method::Evolve {
            pool: vec![Prompt { aspect: "a".into(), prompt: "b".into() }],
            language: Some("Dutch".into()),
        },
    ] {
        assert_eq!(serde_json::from_value::<Method>(serde_json::json!(method)).unwrap(), method);
    }
}
