//! Commands that can be repeated after a kill. While one runs, a file names it. If the same command line finds that file,
//! it first takes back whatever the killed one did, and so comes to the same end.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::local::Lock;
use super::{Store, id, load, save};
use crate::error::Result;
use crate::git::Repo;
use crate::text::digest;

#[derive(Serialize, Deserialize)]
struct Begun {
    skill: String,
    /// The undo log's last entry at the time.
    entry: Option<String>,
}

/// Holds the skill's lock. However the command ends by itself, the file goes.
pub struct RunningCommand {
    file: PathBuf,
    _lock: Lock,
}

impl Drop for RunningCommand {
    fn drop(&mut self) {
        // If it stays, a repeat does the same work once more.
        let _ = std::fs::remove_file(&self.file);
    }
}

pub(super) fn name() -> String {
    digest(&std::env::args_os().skip(1).filter(|word| word != "--json").collect::<Vec<_>>())
}

/// A skill has one, so a killed command is taken back only by a repeat that comes next.
fn file(repo: &Repo, command: &str, skill: &str) -> PathBuf {
    Store::local_folder(repo).join("attempts").join(if command == "undo" { command.into() } else { digest(&skill) })
}

impl Store {
    /// Takes the lock for a command that logs a step, and settles what a kill left.
    pub fn begin(&self, command: &str) -> Result<RunningCommand> {
        let attempt = RunningCommand { _lock: self.lock(command)?, file: file(&self.repo, command, &self.name) };
        self.settle()?;
        let killed: Option<Begun> = load(&attempt.file).ok().flatten().filter(|_| command != "undo");
        if let Some((killed, (entry, step))) = killed.zip(self.last_step()?)
            && killed.entry != Some(entry.to_string())
            && step.attempt == name()
            && self.is_as_left(entry, &step)?
        {
            self.undo(entry, step)?;
        }
        let entry = self.last_step()?.map(|(entry, _)| entry.to_string());
        save(&attempt.file, &Begun { skill: self.name.clone(), entry })?;
        Ok(attempt)
    }

    /// The skill of an `undo` that was killed with all its work done. A repeat would go a step further back.
    pub fn finish_killed_undo(repo: &std::rc::Rc<Repo>) -> Result<Option<String>> {
        let file = file(repo, "undo", "");
        let Some(Begun { skill, entry: Some(entry) }) = load(&file).ok().flatten() else { return Ok(None) };
        let store = Self::named(repo, &skill);
        let _running = RunningCommand { _lock: store.lock("undo")?, file };
        let earlier = repo.commit(id(&entry)?).ok().map(|commit| commit.parents.first().copied());
        Ok((earlier == Some(store.last_step()?.map(|(entry, _)| entry))).then_some(skill))
    }
}
