//! Tasks from a repository's commits: fixes that came with tests, and changes that a review corrected.

mod change;
mod fairness;
mod fix;
mod journal;
mod recipe;
mod review;
mod roles;
pub mod writer;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use change::CommitDiff;
pub use fairness::NewNames;
pub use fix::{Failure, Skipped, TestRunner};
pub use journal::{MiningLog, MiningResult};
pub use recipe::{Recipe, extension};
pub use review::{CodeReview, reviews_of};

use crate::git::Id;
use crate::workspace::hidden::CommitTests;

/// Why a commit gives no fix.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Skip {
    NoParent,
    Revert,
    NoTests,
    NoCode,
    TooLarge,
    NoTestCommand,
    SetupFails,
    PassesBefore,
    FailsAfter,
    Flaky,
    Unfair,
    TooSlow,
    /// For a fault of the machine.
    CannotRun,
}

impl Skip {
    /// Whether the commands may not suit the commit.
    pub fn may_be_the_commands_fault(self) -> bool {
        matches!(self, Self::SetupFails | Self::FailsAfter | Self::CannotRun)
    }

    pub fn words(self) -> &'static str {
        match self {
            Self::NoParent => "no parent in this clone",
            Self::Revert => "a revert",
            Self::NoTests => "no test changed",
            Self::NoCode => "only tests or docs changed",
            Self::TooLarge => "too large for one task",
            Self::NoTestCommand => "no test command",
            Self::SetupFails => "the setup fails",
            Self::PassesBefore => "its tests pass without the fix",
            Self::FailsAfter => "its tests fail with the fix",
            Self::Flaky => "its tests are flaky",
            Self::Unfair => "its tests would fail other correct solutions",
            Self::TooSlow => "over the time limit",
            Self::CannotRun => "its tests could not run, and will be tried again",
        }
    }
}

/// A task that lacks only its wording.
pub struct Lead {
    pub source: Id,
    pub start: Id,
    pub position: usize,
    pub message: String,
    pub reference: String,
    pub kind: LeadKind,
}

pub enum LeadKind {
    Fix { tests: Box<CommitTests>, setup: Option<String>, test_patch: String, names: NewNames },
    Review(CodeReview),
}

impl Lead {
    pub fn id(&self) -> String {
        Self::id_of(self.tag(), self.source)
    }

    pub fn id_of(tag: &str, source: Id) -> String {
        format!("{tag}-{:.10}", source.to_string())
    }

    fn tag(&self) -> &'static str {
        if matches!(self.kind, LeadKind::Fix { .. }) { "fix" } else { "review" }
    }

    /// In the commit's own words. None for a review that says too little without a model to read it.
    pub fn row(&self) -> Option<Value> {
        let rubric = match &self.kind {
            LeadKind::Fix { .. } => None,
            LeadKind::Review(review) => Some(review.criteria()).filter(|it| !it.is_empty()).map(Some)?,
        };
        Some(self.row_with(&self.message, rubric))
    }

    fn row_with(&self, prompt: &str, rubric: Option<Vec<String>>) -> Value {
        let mut prompt = prompt.to_owned();
        if let LeadKind::Fix { names, .. } = &self.kind {
            // No solution could guess them.
            let lacking =
                names.public.iter().filter(|name| !crate::text::code_words(&prompt).any(|word| word == *name));
            let lacking: Vec<String> = lacking.map(|name| format!("`{name}`")).collect();
            prompt.extend((!lacking.is_empty()).then(|| format!("\n\nUse these names: {}.", lacking.join(", "))));
        }
        let mut row = json!({
            "id": self.id(), "prompt": prompt, "rubric": rubric, "tags": [self.tag()], "origin": "history",
            "source": self.source.to_string(), "commit": self.start.to_string(), "position": self.position,
        });
        if let LeadKind::Fix { tests, setup, .. } = &self.kind {
            row["setup"] = json!(setup);
            row["hidden_tests"] = json!(tests);
        }
        row["reference"] = json!(crate::redact::redact(&self.reference));
        row
    }
}
