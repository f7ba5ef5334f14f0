//! A detached worktree of our own, inside the git folder.

use std::path::{Path, PathBuf};

use super::program::{Git, failed};
use super::{Id, Repo};
use crate::error::Result;

/// Removed when it is dropped.
pub struct Worktree {
    folder: PathBuf,
    /// Where git keeps its own files about each worktree.
    registry: PathBuf,
    /// The end of its path, by which it is known after the repository has moved.
    tail: PathBuf,
}

impl Worktree {
    fn at(repo: &Repo, folder: &Path) -> Self {
        let tail = folder.strip_prefix(&repo.common_dir).unwrap_or(folder).join(".git");
        Self { folder: folder.to_owned(), registry: repo.common_dir.join("worktrees"), tail }
    }

    /// Removes whatever a killed run left in the folder.
    pub fn clear(repo: &Repo, folder: &Path) {
        drop(Self::at(repo, folder));
    }

    /// Replaces whatever a killed run left in the folder.
    pub fn add(repo: &Repo, folder: &Path, commit: Id) -> Result<Self> {
        let worktree = Self::at(repo, folder);
        worktree.remove();
        let folder = folder.to_string_lossy();
        let commit = commit.to_string();
        repo.git().run(&["worktree", "add", "--quiet", "--detach", "--no-checkout", &folder, &commit])?;
        Ok(worktree)
    }

    /// Git's files about it. They go by where they point, since a person's worktree may have the same name.
    fn admin_folders(&self) -> Vec<PathBuf> {
        let points_here = |admin: &PathBuf| {
            std::fs::read_to_string(admin.join("gitdir"))
                .is_ok_and(|place| Path::new(place.trim_end()).ends_with(&self.tail))
        };
        std::fs::read_dir(&self.registry)
            .into_iter()
            .flatten()
            .flatten()
            .map(|it| it.path())
            .filter(points_here)
            .collect()
    }

    /// Its reflog keeps the commit from `git gc` until a ref does.
    pub fn check_out(&self, commit: Id) -> Result<()> {
        // Naming the git folder means that a damaged worktree can never resolve to the person's checkout.
        let admin = self.admin_folders().pop().ok_or_else(|| failed("reset", "the run's worktree is gone"))?;
        let mut git = Git::in_folder(&self.folder);
        git.git_dir = Some(&admin);
        git.run(&["--work-tree=.", "reset", "--quiet", "--hard", &commit.to_string()]).map(drop)
    }

    /// `git worktree prune` would also forget a person's worktree on a disk that is unplugged.
    fn remove(&self) {
        for folder in self.admin_folders().iter().chain([&self.folder]) {
            // It is usually not there. If it cannot go, the next `add` says so.
            let _ = std::fs::remove_dir_all(folder);
        }
    }
}

impl Drop for Worktree {
    fn drop(&mut self) {
        self.remove();
    }
}
