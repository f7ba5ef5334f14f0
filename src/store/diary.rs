//! What `sleep` keeps from night to night. It holds the person's own words, so it stays under no ref.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::local::{Lock, wait_for};
use super::{FORMAT, Store, load, save};
use crate::error::Result;
use crate::git::Repo;
use crate::harvest::{Complaint, Episode, Verdicts};

const MOST_NIGHTS: usize = 100;
const MOST_LESSONS: usize = 2000;

#[derive(Default, Serialize, Deserialize)]
pub struct Diary {
    format: u32,
    /// The checkout that its paths lie in. Linked worktrees share a diary, and a clone may be moved.
    #[serde(default)]
    root: Option<PathBuf>,
    /// How many nights there have been. Only the latest are kept.
    pub count: usize,
    pub nights: Vec<Night>,
    pub last_success: Option<jiff::Timestamp>,
    pub lessons: Vec<Lesson>,
    #[serde(default)]
    pub verdicts: Verdicts,
    #[serde(default)]
    pub watch: Watch,
}

/// What the nights have seen of the skills and the adopted rules in use.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    /// The time of the earliest request that any night read.
    pub since: Option<jiff::Timestamp>,
    /// When each skill was last loaded.
    pub loaded: BTreeMap<String, jiff::Timestamp>,
    /// By the identity of each one's change.
    pub rules: BTreeMap<String, WatchedRule>,
    /// The time of the latest complaint that has been held against the rules.
    pub checked_until: Option<jiff::Timestamp>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct WatchedRule {
    pub adopted: jiff::Timestamp,
    /// How many nights have read sessions that came after it.
    pub nights: usize,
    pub relapses: Vec<Complaint>,
}

#[derive(Serialize, Deserialize)]
pub struct Night {
    pub started: jiff::Timestamp,
    /// Each skill's file, and its run.
    pub runs: Vec<(PathBuf, String)>,
    pub error: Option<String>,
}

/// An episode, and the task that was made of it.
#[derive(Serialize, Deserialize)]
pub struct Lesson {
    pub episode: Episode,
    pub skill: PathBuf,
    /// None if it holds nothing lasting, or a person has dropped it.
    pub row: Option<Value>,
    /// Whether no finished night has had it yet.
    pub is_new: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pooled: Option<Pooled>,
    /// Whether it is a teammate's that the person has yet to trust, so that this night leaves it out.
    #[serde(skip)]
    pub is_untrusted: bool,
}

/// Where a lesson lies in a team's pool.
#[derive(Serialize, Deserialize)]
pub struct Pooled {
    /// A digest of the remote's name, which may be an address with a password.
    pub remote: String,
    pub name: String,
    pub is_fetched: bool,
}

impl Diary {
    fn path(repo: &Repo) -> PathBuf {
        Store::local_folder(repo).join("diary.json")
    }

    pub fn read(repo: &Repo) -> Result<Self> {
        let mut diary: Self = load(&Self::path(repo))?.unwrap_or_default();
        repo.root.iter().for_each(|root| diary.move_to(root, repo.common_dir.parent()));
        Ok(diary)
    }

    fn move_to(&mut self, root: &Path, main_checkout: Option<&Path>) {
        let was = self.root.replace(root.to_owned());
        let moved = |path: &Path| match &was {
            Some(was) => Some(root.join(path.strip_prefix(was).ok()?)),
            None if path.starts_with(root) => None,
            // 0.2.0 did not note its checkout. That was the main one, or one that is gone and had the same files.
            None => main_checkout.and_then(|main| Some(root.join(path.strip_prefix(main).ok()?))).or_else(|| {
                let places = path.ancestors().filter(|old| !old.exists()).filter_map(|old| path.strip_prefix(old).ok());
                places.map(|place| root.join(place)).filter(|file| file.is_file()).last()
            }),
        };
        let runs = self.nights.iter_mut().flat_map(|night| &mut night.runs).map(|(file, _)| file);
        for file in runs.chain(self.lessons.iter_mut().map(|lesson| &mut lesson.skill)) {
            *file = moved(file).unwrap_or(file.clone());
        }
        for project in self.lessons.iter_mut().map(|lesson| &mut lesson.episode.project) {
            *project = moved(project.as_ref()).map_or(project.clone(), |path| path.display().to_string());
        }
    }

    /// Waits for the right to change it.
    pub fn lock(repo: &Repo) -> Result<Lock> {
        wait_for(repo, "diary.lock")
    }

    pub fn write(&mut self, repo: &Repo) -> Result<()> {
        self.format = FORMAT;
        self.nights.drain(..self.nights.len().saturating_sub(MOST_NIGHTS));
        self.lessons.drain(..self.lessons.len().saturating_sub(MOST_LESSONS));
        save(&Self::path(repo), self)
    }

    /// The latest night that trained anything.
    pub fn latest(&self) -> Option<&Night> {
        self.nights.iter().rfind(|night| !night.runs.is_empty())
    }
}
