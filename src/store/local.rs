//! What stays in this clone: locks, and an unfinished run's plan and journal.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Invocation, Run, RunRecord, Store};
use super::{load, save};
use crate::error::{AtPath, Error, Result};
use crate::eval::{Journal, RetryPolicy, Staging};
use crate::git::{Repo, Worktree};
use crate::private_files::{create_folder, creating, reserve};
use crate::record::Memory;
use crate::tasks::{SplitRecord, Splits};
use crate::text::{digest, one_line, write_text};

/// All that a run was started with, so that a resume does not depend on files that may have changed.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    #[serde(flatten)]
    pub record: RunRecord,
    pub tasks: Splits,
    pub split_record: SplitRecord,
    pub memory: Memory,
    pub staging: Staging,
    pub pace: Pace,
    pub task_path: PathBuf,
    /// Whether it has a profile or unreviewed lessons, so that even its diagnoses stay out of git.
    pub is_private: bool,
    /// Whether a part of each rollout's texts goes into git.
    #[serde(default)]
    pub shares_excerpts: bool,
    /// The ids of the tasks that git lacks, and that no edit may therefore quote.
    #[serde(default)]
    pub uncommitted: BTreeSet<String>,
    /// The version of the engine whose calls the journal can replay. A plan from before there were versions has 0.
    #[serde(default)]
    pub engine: u32,
    /// The commit of the person's that an agent as optimizer may read.
    #[serde(default)]
    pub export: Option<String>,
}

/// Settings that change how fast a run goes, and never what it does.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Pace {
    pub jobs: usize,
    #[serde(rename = "patience")]
    pub retry: RetryPolicy,
    pub cache_bytes: Option<u64>,
}

/// The system releases it when its process ends, however that happens.
pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

impl From<File> for Lock {
    fn from(locked: File) -> Self {
        Self(locked)
    }
}

pub(super) fn open_lock(path: &Path) -> Result<File> {
    let folder = path.parent().expect("a lock is in a folder");
    create_folder(folder).writing(folder)?;
    creating().append(true).open(path).writing(path)
}

/// Waits for a lock that all skills share.
pub(super) fn wait_for(repo: &Repo, name: &str) -> Result<Lock> {
    let path = Store::local_folder(repo).join(name);
    let file = open_lock(&path)?;
    file.lock().writing(&path)?;
    Ok(Lock(file))
}

impl Store {
    fn local(&self) -> PathBuf {
        Self::local_folder(&self.repo).join("skills").join(&self.name)
    }

    pub(super) fn worktree_folder(&self) -> PathBuf {
        self.local().join(format!("skillopt-{}", self.name))
    }

    pub(super) fn remove_worktree(&self) -> Result<()> {
        self.lock_shared().map(|_lock| Worktree::clear(&self.repo, &self.worktree_folder()))
    }

    /// Holds the whole rollouts of a run whose record has only a part of them.
    pub(super) fn private_folder(&self, run: &str) -> PathBuf {
        self.local().join("private").join(run)
    }

    pub fn export_folder(&self) -> PathBuf {
        self.local().join("export")
    }

    /// Keeps words that a person has typed, until they are in a result.
    pub fn keep_draft(&self, text: &str) -> Result<PathBuf> {
        let file = self.local().join(format!("rewording-{:.8}.md", digest(text)));
        create_folder(&self.local()).and_then(|()| reserve(&file)).writing(&file)?;
        write_text(&file, text).map(|()| file)
    }

    /// Holds what the last `audit --measure` or `eval` found, for `report`.
    pub fn assessment_path(&self) -> PathBuf {
        self.local().join("assessment.json")
    }

    /// Holds what readers have found wrong in any file, for `audit --fix` and `report`.
    pub fn readings_path(repo: &Repo) -> PathBuf {
        Self::local_folder(repo).join("readings.json")
    }

    /// Holds what recent calls have used, for forecasts.
    pub fn samples_path(repo: &Repo) -> PathBuf {
        Self::local_folder(repo).join("usage.jsonl")
    }

    /// The command that is calling models for this skill now.
    pub fn invocation(&self) -> Option<Invocation> {
        Invocation::all(&self.repo).into_iter().find(|it| it.is_running && it.skill() == Some(&self.name))
    }

    /// Git has a run's bill only as of its last whole round.
    pub fn with_bill_so_far(&self, record: RunRecord) -> RunRecord {
        let is_open =
            record.conclusion.is_none() && self.plan().is_ok_and(|it| it.is_some_and(|it| it.record.run == record.run));
        if !is_open {
            return record;
        }
        let live = self.invocation().filter(|it| it.run() == Some(&record.run)).and_then(|it| it.progress);
        RunRecord { spent: live.map_or_else(|| Journal::open(self.journal_path()).spent, |it| it.paid), ..record }
    }

    fn plan_path(&self) -> PathBuf {
        self.local().join("plan.json")
    }

    pub fn journal_path(&self) -> PathBuf {
        self.local().join("journal.jsonl")
    }

    /// The right to write this skill's records.
    pub fn lock(&self, command: &str) -> Result<Lock> {
        let path = self.local().join("lock");
        let holder = self.local().join("holder");
        let file = open_lock(&path)?;
        // `status` holds it for an instant, to see whether it is free.
        let retry = |_| {
            std::thread::sleep(Duration::from_millis(100));
            file.try_lock()
        };
        match file.try_lock().or_else(retry) {
            Ok(()) => {}
            Err(TryLockError::Error(cause)) => return Err(cause).writing(&path),
            Err(TryLockError::WouldBlock) => {
                let holder = one_line(&std::fs::read_to_string(&holder).unwrap_or("another process".into()), 300);
                return Err(Error::usage(format!("{} is locked by {holder}", self.name))
                    .hint(format!("{}; the lock clears itself when that process ends", self.how_to_stop())));
            }
        }
        // Windows lets nobody read a locked file, so the holder is named beside it.
        let since = jiff::Timestamp::now().strftime("%F %T UTC");
        let name = format!("`git skillopt {command}`, process {}, since {since}", std::process::id());
        reserve(&holder).and_then(|()| std::fs::write(&holder, name)).writing(&holder)?;
        Ok(Lock(file))
    }

    /// What to do about the command that holds the lock.
    pub fn how_to_stop(&self) -> String {
        let holder = std::fs::read_to_string(self.local().join("holder")).unwrap_or_default();
        let process = holder.split_once(", process ").and_then(|(_, rest)| rest.split(',').next()?.parse().ok());
        let stop =
            process.map(|process| format!(" with `git skillopt stop` or `{}`", crate::process::stop_command(process)));
        format!("wait for the run that is going on, or stop it{}", stop.unwrap_or_default())
    }

    /// The right to mine this clone's commits. None while another process has it.
    pub fn try_lock_mining(&self) -> Result<Option<Lock>> {
        let path = Self::local_folder(&self.repo).join("mining.lock");
        let file = open_lock(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(cause).writing(&path),
        }
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.local().join("lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Waits for the right to write what runs on all skills share: the notes and git's list of worktrees.
    pub(super) fn lock_shared(&self) -> Result<Lock> {
        wait_for(&self.repo, "lock")
    }

    /// Whether a run has begun here and not ended.
    pub fn has_plan(&self) -> bool {
        self.plan_path().exists()
    }

    pub fn plan(&self) -> Result<Option<Plan>> {
        load(&self.plan_path())
    }

    /// The record of the run that has begun here and not ended. A plan that cannot be read names none.
    pub fn unfinished_run(&self) -> Result<Option<Run>> {
        self.plan().ok().flatten().map_or(Ok(None), |plan| self.run(&plan.record.run))
    }

    /// Begins a run, in place of one that has ended or never reached its models.
    pub fn save_plan(&self, plan: &Plan) -> Result<()> {
        self.discard_plan()?;
        save(&self.plan_path(), plan)
    }

    /// The plan goes first: without its journal, it would pay for every call again.
    pub fn discard_plan(&self) -> Result<()> {
        let files = [self.plan_path(), self.journal_path()];
        files.iter().filter(|path| path.exists()).try_for_each(|path| std::fs::remove_file(path).writing(path))
    }
}
