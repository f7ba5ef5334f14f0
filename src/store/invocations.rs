//! The commands that are running in this clone, as another terminal sees them, and the results of those that ran in the
//! background. Each has a record, and holds a lock beside it for as long as its process lives.

use std::fs::{File, TryLockError};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::local::{Lock, open_lock};
use super::{Store, load, save};
use crate::error::{AtPath, Result};
use crate::eval::Spend;
use crate::git::Repo;

/// Of those that ran in the background and have ended.
const MOST_KEPT: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Invocation {
    pub id: String,
    /// Its verb, such as `run`.
    pub command: String,
    pub process: u32,
    pub is_background: bool,
    /// None until it is about to call a model.
    pub progress: Option<ProgressRecord>,
    /// None unless it ran in the background to its end.
    pub ending: Option<Ending>,
    #[serde(skip)]
    pub is_running: bool,
    #[serde(skip)]
    pub files: InvocationFiles,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ProgressRecord {
    pub skill: String,
    pub run: Option<String>,
    pub activity: String,
    /// For the calls that have ended.
    pub paid: Spend,
    pub planned_calls: u64,
    pub seconds_left: Option<f64>,
    pub scores: Vec<ScoreSoFar>,
    pub at: jiff::Timestamp,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ScoreSoFar {
    /// Such as "the leader".
    pub of: String,
    pub score: f64,
    pub tasks: usize,
}

/// What a command would have printed, and its exit code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ending {
    pub json: Value,
    pub text: String,
    pub code: u8,
}

/// The path of its files, less their extensions.
#[derive(Clone, Default)]
pub struct InvocationFiles(pub PathBuf);

impl InvocationFiles {
    pub fn new(repo: &Repo, id: &str) -> Self {
        Self(folder(repo).join(id))
    }

    /// What it wrote to stderr, if it is in the background.
    pub fn log(&self) -> PathBuf {
        self.0.with_extension("log")
    }

    /// Whoever makes this file asks it to stop.
    pub fn stop_request(&self) -> PathBuf {
        self.0.with_extension("stop")
    }

    pub fn lock(&self) -> Result<Lock> {
        let path = self.0.with_extension("lock");
        let file = open_lock(&path)?;
        file.lock().writing(&path).map(|()| Lock::from(file))
    }

    /// None if it has no record, or no more.
    pub fn read(&self) -> Option<Invocation> {
        // Asked first, so that a command which is seen to have ended has written all that it will.
        let lock = File::open(self.0.with_extension("lock"));
        let is_running = lock.is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)));
        Some(Invocation { is_running, files: self.clone(), ..load(&self.0.with_extension("json")).ok()?? })
    }

    pub fn remove(&self) {
        for extension in ["json", "log", "stop", "lock"] {
            let _ = std::fs::remove_file(self.0.with_extension(extension));
        }
    }
}

fn folder(repo: &Repo) -> PathBuf {
    Store::local_folder(repo).join("commands")
}

impl Invocation {
    /// The latest first.
    pub fn all(repo: &Repo) -> Vec<Self> {
        let files = std::fs::read_dir(folder(repo)).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = files.filter(|path| path.extension().is_some_and(|it| it == "json"));
        let mut all: Vec<Self> = records.filter_map(|path| InvocationFiles(path.with_extension("")).read()).collect();
        all.sort_by(|a, b| b.id.cmp(&a.id));
        all
    }

    /// Removes what killed commands have left, and the oldest results.
    pub fn tidy(repo: &Repo) {
        let (background, killed): (Vec<Self>, Vec<Self>) =
            Self::all(repo).into_iter().filter(|it| !it.is_running).partition(|it| it.is_background);
        killed.iter().chain(background.iter().skip(MOST_KEPT)).for_each(|it| it.files.remove());
    }

    pub fn save(&self) -> Result<()> {
        save(&self.files.0.with_extension("json"), self)
    }

    pub fn run(&self) -> Option<&str> {
        self.progress.as_ref()?.run.as_deref()
    }

    pub fn skill(&self) -> Option<&str> {
        Some(&self.progress.as_ref()?.skill)
    }
}
