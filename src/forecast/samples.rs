//! What this clone's latest calls have used. It holds no text of theirs.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Purpose;
use crate::eval::{Role, lines};
use crate::model::Usage;
use crate::text::{json, write_text};

/// Of each kind of call. Older ones may be of other tasks, or of a slower day.
const MOST_OF_A_KIND: usize = 100;

#[derive(Clone, Serialize, Deserialize)]
pub struct Sample {
    pub skill: String,
    /// Empty for a check.
    pub model: String,
    pub role: Role,
    /// None for a rollout or a verdict.
    pub purpose: Option<Purpose>,
    pub usage: Usage,
    pub served_by: Option<String>,
    /// What our own part of the prompt was, by its size.
    pub prompt_tokens: u64,
    pub seconds: f64,
}

pub struct Samples {
    file: PathBuf,
    /// The one that forecasts are for.
    pub skill: String,
    /// The latest last.
    all: Vec<Sample>,
    outdated: usize,
}

impl Samples {
    pub fn read(file: PathBuf, skill: &str) -> Self {
        let mut all: Vec<Sample> = lines::read(&file).collect();
        let read = all.len();
        let mut counts = HashMap::new();
        all.reverse();
        all.retain(|it| {
            let count = counts.entry((it.skill.clone(), it.model.clone(), it.role.name(), it.purpose)).or_insert(0);
            *count += 1;
            *count <= MOST_OF_A_KIND
        });
        all.reverse();
        Self { file, skill: skill.to_owned(), outdated: read - all.len(), all }
    }

    /// A sample that cannot be saved only makes a later forecast less sure, so that is no error.
    pub fn add(&mut self, sample: Sample) {
        if std::mem::take(&mut self.outdated) > MOST_OF_A_KIND {
            let _ = write_text(&self.file, &self.all.iter().map(|it| json(it) + "\n").collect::<String>());
        }
        let _ = lines::append(&self.file, &sample);
        self.all.push(sample);
    }

    pub fn add_check(&mut self, seconds: f64) {
        self.add(Sample {
            skill: self.skill.clone(),
            model: String::new(),
            role: Role::Target,
            purpose: Some(Purpose::Check),
            usage: Usage::default(),
            served_by: None,
            prompt_tokens: 0,
            seconds,
        });
    }

    /// The latest of this skill's that pass a test.
    pub(super) fn own(&self, test: impl Fn(&Sample) -> bool) -> Vec<&Sample> {
        self.of_any_skill(|it| it.skill == self.skill && test(it))
    }

    pub(super) fn of_any_skill(&self, test: impl Fn(&Sample) -> bool) -> Vec<&Sample> {
        self.all.iter().rev().filter(|it| test(it)).take(MOST_OF_A_KIND).collect()
    }
}
