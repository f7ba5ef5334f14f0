//! Tasks: what one is, how files of them are read, and how they are split.

mod check;
mod fields;
mod load;
mod rows;
mod split;

use serde::{Deserialize, Serialize};

pub use check::{Check, Op};
pub use load::{Problem, TaskFile};
pub use split::{Split, SplitRecord, Splits};

use crate::text::digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub prompt: String,
    pub expect: Option<String>,
    pub checks: Vec<Check>,
    pub rubric: Option<String>,
    pub split: Option<Split>,
    pub must_pass: bool,
    pub tags: Vec<String>,
    /// The skill's sections that it exercises. None named means all.
    pub sections: Vec<String>,
    /// Whether it has `files` or `turns`, or checks a tool call.
    pub needs_agent: bool,
}

impl Task {
    pub fn can_be_scored(&self) -> bool {
        self.expect.is_some() || self.rubric.is_some() || !self.checks.is_empty()
    }

    /// Names the question asked, whatever its id, place or checks.
    pub fn key(&self) -> String {
        let words: Vec<&str> = self.prompt.split_whitespace().collect();
        digest(&words.join(" ").to_lowercase())[..12].to_owned()
    }

    /// The texts that a right answer must hold.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        let contained = self.checks.iter().filter(|check| check.op == Op::Contains);
        self.expect.as_deref().into_iter().chain(contained.filter_map(|check| check.arg.as_str()))
    }

    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let commands = self.checks.iter().filter(|check| check.op == Op::Command);
        commands.filter_map(|check| check.arg.as_str())
    }
}

/// Names a suite by its content, in any order.
pub fn suite_digest(tasks: &[Task]) -> String {
    let content = |task: &Task| digest(&(&task.prompt, &task.expect, &task.checks, &task.rubric));
    let mut digests: Vec<String> = tasks.iter().map(content).collect();
    digests.sort();
    digest(&digests)
}
