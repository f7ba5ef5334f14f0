//! The one way to write a file of the person's: against what was read, and with an entry for `undo`.

use std::path::{Path, PathBuf};

use super::{Store, UndoStep};
use crate::error::{AtPath, Error, Result};
use crate::git::{Repo, merge_texts};
use crate::text::{MIB, read_bytes, write_text};

const LARGEST: u64 = 256 * MIB;

/// A file as it stood when it was read. A command may then wait for a person or a model, and the file change.
pub struct UserFile {
    pub path: PathBuf,
    /// None if it was not there.
    pub bytes: Option<Vec<u8>>,
}

pub(super) fn changed_meanwhile(path: &Path) -> Error {
    Error::usage("the file has changed since it was read, so nothing was written")
        .at(path.display())
        .hint("run the command again")
}

impl UserFile {
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = path.is_file().then(|| read_bytes(path, LARGEST)).transpose()?;
        Ok(Self { path: std::path::absolute(path).reading(path)?, bytes })
    }

    /// What it must hold to have both `new` and whatever was done to it since it was read.
    pub(super) fn merged(&self, now: &Self, new: &[u8]) -> Result<Vec<u8>> {
        if now.bytes == self.bytes || now.bytes.as_deref() == Some(new) {
            return Ok(new.to_vec());
        }
        let texts = [self.bytes.as_deref(), now.bytes.as_deref(), Some(new)].map(|it| str::from_utf8(it?).ok());
        let [Some(base), Some(theirs), Some(ours)] = texts else { return Err(changed_meanwhile(&self.path)) };
        merge_texts(base, theirs, ours)?.map(String::into_bytes).ok_or_else(|| changed_meanwhile(&self.path))
    }

    /// Merges with any change since the file was read, or refuses. `command` names the entry in the store's undo log.
    pub fn write(&self, text: &str, store: &Store, command: &str) -> Result<()> {
        let now = Self::read(&self.path)?;
        let bytes = self.merged(&now, text.as_bytes())?;
        if now.bytes.as_ref() == Some(&bytes) {
            return Ok(());
        }
        ensure_inside(&store.repo, &self.path)?;
        let mut step = UndoStep::new(command);
        store.plan_file(&mut step, &now.path, now.bytes.as_deref(), &bytes)?;
        store.log(&mut step)?;
        write_text(&self.path, &bytes)
    }

    /// As `write`, for a file that only holds a result. Making a new one loses nothing, and so is no step to undo.
    /// A result may hold rollouts, so a new one is for its owner alone.
    pub fn write_result(&self, text: &str, store: &Store, command: &str) -> Result<()> {
        match self.bytes.is_none() && !self.path.is_file() {
            true => {
                ensure_inside(&store.repo, &self.path)?;
                crate::private_files::reserve(&self.path).writing(&self.path)?;
                write_text(&self.path, text)
            }
            false => self.write(text, store, command),
        }
    }
}

/// A link that came with a clone must not lead a write out of it.
pub fn ensure_inside(repo: &Repo, path: &Path) -> Result<()> {
    repo.link_out(path)?.map_or(Ok(()), |link| {
        Err(Error::usage("this is a link out of the repository, so nothing was written through it")
            .at(link.display())
            .hint("name the real file instead"))
    })
}
