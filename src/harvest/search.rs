use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::feedback::Remark;

/// What a model made of each exchange, by its key. Where it gave no verdict, the phrases decide.
pub type Verdicts = BTreeMap<String, Option<Remark>>;

/// Which sessions to read, and what is known of them already.
pub struct Search<'a> {
    /// None takes every project.
    pub project: Option<PathBuf>,
    /// The other checkouts of its repository.
    pub worktrees: Vec<PathBuf>,
    pub since: Option<jiff::Timestamp>,
    pub includes_headless: bool,
    pub most_tasks: usize,
    pub verdicts: &'a Verdicts,
    /// Whether a line that a file has lost may live on, as on another branch or in a stash.
    pub may_live_on: &'a dyn Fn(&Path, &str) -> bool,
}

impl Search<'_> {
    /// The top of the project's checkout that holds a folder.
    pub(super) fn checkout_of(&self, folder: &Path) -> Option<&Path> {
        let holders = self.project.iter().chain(&self.worktrees).filter(|top| folder.starts_with(top));
        holders.max_by_key(|top| top.as_os_str().len()).map(PathBuf::as_path)
    }
}
