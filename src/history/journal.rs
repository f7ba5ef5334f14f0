//! What has been found out about each commit, so that neither a kill nor a second call tries one again.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Skip;
use crate::error::Result;
use crate::eval::lines;
use crate::git::ReviewComment;
use crate::workspace::hidden::CommitTests;

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MiningResult {
    /// With the test and the error, where there is one.
    Skipped(Skip, String),
    Fix(CommitTests),
    Comments(Vec<ReviewComment>),
    /// A model found no lesson in it, or 0.2.0 added its task to a file.
    Settled,
    /// Its task was added to a file by this entry of the undo log. One that a person has since deleted stays deleted.
    Added(String),
}

#[derive(Serialize, Deserialize)]
struct Entry {
    /// The commit or the task, and all else that the finding depends on.
    key: String,
    finding: MiningResult,
}

pub struct MiningLog {
    path: PathBuf,
    known: HashMap<String, MiningResult>,
}

impl MiningLog {
    pub fn open(path: PathBuf) -> Self {
        Self { known: lines::read(&path).map(|Entry { key, finding }| (key, finding)).collect(), path }
    }

    /// As it stood when it was opened.
    pub fn find(&self, key: &str) -> Option<&MiningResult> {
        self.known.get(key)
    }

    pub fn note(&self, key: String, finding: MiningResult) -> Result<()> {
        lines::append(&self.path, &Entry { key, finding })
    }
}
