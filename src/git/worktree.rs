//! A detached worktree of our own, inside the git folder.

use std::path::{Path, PathBuf};

use super::program::Git;
use super::{Id, Repo};
use crate::error::Result;

/// Removed when it is dropped.
pub struct Worktree {
    folder: PathBuf,
    /// Git's own files about it.
    admin: PathBuf,
}

impl Worktree {
    fn at(repo: &Repo, folder: &Path) -> Self {
        let admin = repo.common_dir.join("worktrees").join(folder.file_name().unwrap_or_default());
        Self { folder: folder.to_owned(), admin }
    }

    /// Removes whatever a killed run left in the folder.
    pub fn clear(repo: &Repo, folder: &Path) {
        drop(Self::at(repo, folder));
    }

    /// Replaces whatever a killed run left in the folder.
    pub fn add(repo: &Repo, folder: &Path, commit: Id) -> Result<Self> {
        let worktree = Self::at(repo, folder);
        worktree.remove();
        let (folder, commit) = (folder.to_string_lossy(), commit.to_string());
        repo.git().run(&["worktree", "add", "--quiet", "--detach", "--no-checkout", &folder, &commit])?;
        Ok(worktree)
    }

    /// Its reflog keeps the commit from `git gc` until a ref does.
    pub fn check_out(&self, commit: Id) -> Result<()> {
        // Naming the git folder means that a damaged worktree can never resolve to the person's checkout.
        let mut git = Git::in_folder(&self.folder);
        git.git_dir = Some(&self.admin);
        git.run(&["--work-tree=.", "reset", "--quiet", "--hard", &commit.to_string()]).map(drop)
    }

    /// `git worktree prune` would also forget a person's worktree on a disk that is unplugged.
    fn remove(&self) {
        for folder in [&self.folder, &self.admin] {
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
