//! Replies on disk, keyed by content and shared by all commands. Outputs are kept rather than
//! scores, so a corrected check regrades them for free.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Serialize;

use super::lines;
use crate::error::{AtPath, Result};
use crate::model::Reply;

/// Shelves are dropped from memory past this many, and read again if they are needed.
const MOST_OPEN_SHELVES: usize = 64;

/// A shelf is a file of the replies of one model to one system message.
pub struct Cache {
    folder: PathBuf,
    shelves: RefCell<HashMap<String, HashMap<String, Reply>>>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Size {
    pub files: usize,
    pub bytes: u64,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, shelves: RefCell::default() }
    }

    fn path(&self, shelf: &str) -> PathBuf {
        self.folder.join(format!("{shelf}.jsonl"))
    }

    /// A key holds the number of the repeat, so a process asks for it only once.
    pub(super) fn take(&self, shelf: &str, key: &str) -> Option<Reply> {
        let mut shelves = self.shelves.borrow_mut();
        if shelves.len() >= MOST_OPEN_SHELVES && !shelves.contains_key(shelf) {
            shelves.clear();
        }
        shelves.entry(shelf.to_owned()).or_insert_with(|| lines::read(&self.path(shelf)).collect()).remove(key)
    }

    pub(super) fn put(&self, shelf: &str, key: &str, reply: &Reply) -> Result<()> {
        std::fs::create_dir_all(&self.folder).writing(&self.folder)?;
        lines::append(&self.path(shelf), &(key, reply))
    }

    pub fn size(&self) -> Size {
        self.sweep(Duration::ZERO, |_| Ok(())).unwrap_or_default()
    }

    /// Removes the shelves that have not grown for `age`.
    pub fn prune(&self, age: Duration) -> Result<Size> {
        self.sweep(age, |path| std::fs::remove_file(path).writing(path))
    }

    fn sweep(&self, age: Duration, visit: impl Fn(&Path) -> Result<()>) -> Result<Size> {
        let mut size = Size::default();
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let facts = entry.metadata().reading(&entry.path())?;
            if facts.modified().reading(&entry.path())?.elapsed().unwrap_or_default() >= age {
                visit(&entry.path())?;
                size = Size { files: size.files + 1, bytes: size.bytes + facts.len() };
            }
        }
        Ok(size)
    }
}
