//! `--config-from`: the config and the tasks as a commit has them, so that a branch cannot change its own test.

use std::path::{Path, PathBuf};

use super::subject::Subject;
use crate::config::REPOSITORY_CONFIG;
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Repo};
use crate::store::git_path;
use crate::tasks::task_file_in;

pub struct Base {
    commit: Id,
    /// Stands for the top of the checkout.
    folder: tempfile::TempDir,
}

impl Base {
    pub fn new(repo: &Repo, rev: &str) -> Result<Self> {
        let commit = repo.resolve(rev)?.ok_or_else(|| {
            Error::usage(format!("there is no commit called \"{rev}\"")).hint("fetch it, or give --config-from another")
        })?;
        let folder = tempfile::tempdir().writing(&std::env::temp_dir())?;
        repo.extract(commit, REPOSITORY_CONFIG, folder.path())?;
        Ok(Self { commit, folder })
    }

    pub fn root(&self) -> &Path {
        self.folder.path()
    }

    /// Brings a skill's task file, with the scripts beside it. `configured` is the one that the config names.
    pub fn task_file(&self, subject: &Subject, configured: Option<&Path>) -> Result<PathBuf> {
        let skill = self.root().join(subject.path_in_repository());
        let folder = skill.parent().expect("a file has a folder");
        let evals = configured.and_then(Path::parent).map_or_else(|| folder.join("evals"), Path::to_owned);
        if let Some(path) = git_path(self.root(), &evals) {
            subject.store.repo.extract(self.commit, &path, self.root())?;
        }
        Ok(configured.map_or_else(|| task_file_in(folder), Path::to_owned))
    }
}
