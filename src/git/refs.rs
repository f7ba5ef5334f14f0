//! Refs, which move only by compare-and-swap.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::program::failed;
use super::{Id, Repo};
use crate::error::{Error, Result};

/// Git holds a ref's lock for milliseconds, so one that outlasts this may have been left by a kill.
const LOCK_PATIENCE: &str = "core.filesRefLockTimeout=2000";
const STALE_LOCK: Duration = Duration::from_millis(1500);

impl Repo {
    /// The refs at or below a name, sorted by name.
    pub fn refs(&self, prefix: &str) -> Result<Vec<(String, Id)>> {
        let listed = self.git().run(&["for-each-ref", "--format=%(objectname) %(refname)", prefix])?;
        let entry = |line: &str| line.split_once(' ').and_then(|(id, name)| Some((name.to_owned(), id.parse().ok()?)));
        Ok(listed.lines().filter_map(entry).collect())
    }

    pub fn read_ref(&self, name: &str) -> Result<Option<Id>> {
        Ok(self.refs(name)?.into_iter().find(|(found, _)| found == name).map(|(_, id)| id))
    }

    /// The commit that a person's revision names.
    pub fn resolve(&self, revision: &str) -> Result<Option<Id>> {
        let found =
            self.git().attempt(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])?;
        Ok(found.ok().and_then(|id| id.trim().parse().ok()))
    }

    /// Moves a ref that is at `old`, or is absent for None. False if someone else moved it first.
    pub fn move_ref(&self, name: &str, old: Option<Id>, new: Id) -> Result<bool> {
        let from = old.map(|id| id.to_string()).unwrap_or_default();
        let to = new.to_string();
        loop {
            let Err(said) =
                self.git().attempt(&["-c", LOCK_PATIENCE, "update-ref", "-m", "skillopt", name, &to, &from])?
            else {
                return Ok(true);
            };
            let now = self.read_ref(name)?;
            if now != old {
                return Ok(now == Some(new));
            }
            let lock = self.common_dir.join(format!("{name}.lock"));
            if !lock.exists() {
                return Err(failed("update-ref", &said));
            } else if !self.is_abandoned(&lock)? || std::fs::remove_file(&lock).is_err() {
                return Err(Error::storage(format!("another git holds the lock on {name}"))
                    .at(lock.display())
                    .hint("wait for it to end; if none is running, remove that file"));
            }
        }
    }

    /// The main one and each linked worktree.
    pub fn checkouts(&self) -> Result<Vec<PathBuf>> {
        let listed = self.git().run(&["worktree", "list", "--porcelain"])?;
        let paths = listed.lines().filter_map(|line| line.strip_prefix("worktree "));
        Ok(paths.map(|path| dunce::canonicalize(path).unwrap_or(path.into())).collect())
    }

    /// Whether a lock is old, and no git that could hold it is alive. A slow hook or disk makes a live one look old.
    fn is_abandoned(&self, lock: &Path) -> Result<bool> {
        let age = std::fs::metadata(lock).and_then(|facts| facts.modified()).ok().and_then(|at| at.elapsed().ok());
        let folders = [self.checkouts()?, vec![self.common_dir.clone()]].concat();
        Ok(age.is_some_and(|age| age >= STALE_LOCK) && !crate::process::may_be_running("git", &folders))
    }

    /// Deletes refs that are all still where they were seen, or else none.
    pub fn delete_refs(&self, refs: &[(String, Id)]) -> Result<()> {
        let orders: String = refs.iter().map(|(name, old)| format!("delete {name} {old}\n")).collect();
        match orders.is_empty() {
            true => Ok(()),
            false => self.git().reading(&orders).run(&["update-ref", "--no-deref", "--stdin"]).map(drop),
        }
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        self.delete_refs(self.read_ref(name)?.map(|old| (name.to_owned(), old)).as_slice())
    }

    /// Forgets what a ref used to name, so that `git gc` can remove it.
    pub fn clear_reflog(&self, name: &str) -> Result<()> {
        // It fails for a ref that has no log.
        self.git().attempt(&["reflog", "expire", "--expire=all", name]).map(drop)
    }

    /// Whether the person has committed to a branch, or reset it, as far as its log tells.
    pub fn was_moved_by_hand(&self, name: &str) -> Result<bool> {
        let log = self.git().attempt(&["reflog", "show", "--format=%gs", name, "--"])?.unwrap_or_default();
        Ok(name.starts_with("refs/heads/")
            && log.lines().any(|it| {
                it != "skillopt"
                    && !it.starts_with("branch: Created from refs/remotes/")
                    && !it.starts_with("branch: Created from origin/")
            }))
    }

    /// Whether the tool made a commit, and all before it.
    pub fn is_all_our_own(&self, tip: Id) -> Result<bool> {
        let committers = self.git().run(&["rev-list", "--no-commit-header", "--format=%ce", &tip.to_string(), "--"])?;
        Ok(committers.lines().all(|email| email == super::checkout::OWN_EMAIL))
    }

    pub fn is_checked_out(&self, name: &str) -> Result<bool> {
        Ok(!self.git().run(&["for-each-ref", "--format=%(worktreepath)", name])?.trim().is_empty())
    }
}
