//! A request and what came of it, which stands alone once its transcript is gone.

use std::mem::discriminant;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::redact::redact;
use crate::tasks::Split;
use crate::text::{digest, likeness};

/// Requests with this share of their words in common are the same, asked again.
pub(super) const RECURRING: f64 = 0.7;

/// The most instructive first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Reception {
    Fail,
    Success,
    /// A long exchange with no verdict.
    Mixed,
    #[default]
    Unknown,
}

/// A sign that something should have gone otherwise, though nobody said so.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Unspoken {
    /// A command failed, and one like it then worked.
    Retried { wrong: String, error: String, right: String },
    /// What the agent wrote to a file is gone, and the agent did not take it out.
    Undone { path: String, text: String },
    /// The person follows several requests up in the same words.
    Reminded { message: String, times: usize },
    /// The request is made again and again, in these other wordings too.
    Recurs { wordings: Vec<String>, times: usize },
}

impl Unspoken {
    pub fn describe(&self) -> String {
        match self {
            Self::Retried { wrong, error, right } => format!("`{wrong}` failed, and `{right}` then worked: {error}"),
            Self::Undone { path, text } => format!("the change to {path} was undone by hand: {text}"),
            Self::Reminded { message, times } => {
                format!("after {times} requests, this had to be asked for too: {message}")
            }
            Self::Recurs { wordings, times } => {
                wordings.iter().fold(format!("this was asked {times} times"), |all, it| format!("{all}; once as: {it}"))
            }
        }
    }

    fn texts(&mut self) -> Vec<&mut String> {
        match self {
            Self::Retried { wrong, error, right } => vec![wrong, error, right],
            Self::Undone { path, text } => vec![path, text],
            Self::Reminded { message, .. } => vec![message],
            Self::Recurs { wordings, .. } => wordings.iter_mut().collect(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub request: String,
    /// The attempt that the person judged.
    pub answer: String,
    /// Its tool calls, one on a line.
    #[serde(default)]
    pub actions: Vec<String>,
    pub corrections: Vec<String>,
    #[serde(default)]
    pub unspoken: Vec<Unspoken>,
    pub follow_ups: Vec<String>,
    pub outcome: Reception,
    /// Whether the person approved once it was corrected.
    pub is_fixed: bool,
    pub skill: Option<String>,
    pub used_tools: bool,
    /// The id of the first of the requests that are like it, and how often it was asked.
    pub group: String,
    pub times: usize,
    /// The agent.
    pub source: String,
    pub project: String,
    pub commit: Option<String>,
    pub at: jiff::Timestamp,
}

impl Episode {
    /// Whether anything in it, said or not, calls for a change.
    pub fn has_fault(&self) -> bool {
        self.outcome == Reception::Fail || !self.unspoken.is_empty()
    }

    pub fn faults(&self) -> Vec<String> {
        self.corrections.iter().cloned().chain(self.unspoken.iter().map(Unspoken::describe)).collect()
    }

    /// Whether it shows anything that an earlier reading of the same request did not.
    pub fn adds_to(&self, known: &Self) -> bool {
        let is_known = |sign: &Unspoken| known.unspoken.iter().any(|it| discriminant(it) == discriminant(sign));
        self.corrections.iter().any(|it| !known.corrections.contains(it))
            || !self.unspoken.iter().all(is_known)
            || (self.outcome == Reception::Fail && self.times > known.times)
    }

    /// How sure it is that its fault was no fluke. Two is enough to learn from.
    pub fn weight(&self) -> usize {
        self.times.max(self.corrections.len() + self.unspoken.len()) + usize::from(self.is_fixed)
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.skill == other.skill && likeness(&self.request, &other.request) >= RECURRING
    }

    /// What the person's own words ask of a reply.
    pub fn rubric(&self) -> String {
        match self.outcome {
            _ if self.has_fault() => {
                format!("It does what was asked, and would not draw these corrections:\n{}", self.faults().join("\n"))
            }
            Reception::Success => {
                format!("It does what was asked, at least as well as this accepted reply:\n{}", self.answer)
            }
            _ => "It does what was asked.".into(),
        }
    }

    /// As a line of a task file.
    pub fn row(&self) -> Value {
        let split =
            [Split::Train, Split::Train, Split::Val, Split::Test][usize::from(digest(&self.group).as_bytes()[0]) % 4];
        json!({
            "id": self.id, "prompt": self.request, "rubric": self.rubric(), "split": split, "origin": "mined", "reviewed": false,
            "corrections": self.corrections, "follow_ups": self.follow_ups, "answer": self.answer, "outcome": self.outcome,
            "skill": self.skill, "group": self.group, "times": self.times, "source": self.source, "project": self.project, "at": self.at,
            "unspoken": self.unspoken,
        })
    }

    pub(super) fn rank(&self) -> impl Ord + use<> {
        let order = if self.unspoken.is_empty() { self.outcome } else { Reception::Fail };
        (order, self.outcome, std::cmp::Reverse((self.times, self.at)), self.id.clone())
    }

    pub(super) fn redacted(mut self) -> Self {
        let lists = [&mut self.corrections, &mut self.follow_ups, &mut self.actions].into_iter().flatten();
        let unspoken = self.unspoken.iter_mut().flat_map(Unspoken::texts);
        for text in [&mut self.request, &mut self.answer].into_iter().chain(lists).chain(unspoken) {
            *text = redact(text);
        }
        self
    }
}
