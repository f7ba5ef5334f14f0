//! Replies on disk, keyed by content and shared by all commands. Outputs are kept rather than
//! scores, so a corrected check regrades them for free.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use serde::Serialize;

use super::{Role, Sampling, lines};
use crate::error::{AtPath, Result};
use crate::model::{Reply, Request};
use crate::text::digest;

/// Buckets are dropped from memory past this many, and read again if they are needed.
const MOST_OPEN_BUCKETS: usize = 64;

/// A server may change the model behind a name, and a script what it imports, with no sign that we could see.
const LIFETIME: Duration = Duration::from_hours(7 * 24);

/// A key, its reply, and when that was given. A line with no reply takes back the earlier ones of its key.
type Line = (String, Option<Reply>, SystemTime);

/// A bucket is a file of the replies of one model to one system message.
pub struct Cache {
    folder: PathBuf,
    buckets: RefCell<HashMap<String, HashMap<String, Option<Reply>>>>,
    most_bytes: u64,
    /// What it takes on disk, once that has been looked at.
    bytes: Cell<Option<u64>>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct CacheSize {
    pub files: usize,
    pub bytes: u64,
}

/// `identity` is that of the model's connection.
pub(super) fn bucket(identity: &str, request: &Request) -> String {
    digest(&(identity, &request.system))
}

/// The key of a reply is this, a dot, and the number of the repeat.
pub(super) fn request_key(role: Role, request: &Request, sampling: Sampling) -> String {
    digest(&(role, request, sampling))
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, buckets: RefCell::default(), most_bytes: u64::MAX, bytes: Cell::new(None) }
    }

    pub fn limited_to(self, most_bytes: u64) -> Self {
        Self { most_bytes, ..self }
    }

    fn path(&self, bucket: &str) -> PathBuf {
        self.folder.join(format!("{bucket}.jsonl"))
    }

    /// A key holds the number of the repeat, so a process asks for it only once.
    pub(super) fn take(&self, bucket: &str, key: &str) -> Option<Reply> {
        let mut buckets = self.buckets.borrow_mut();
        if buckets.len() >= MOST_OPEN_BUCKETS && !buckets.contains_key(bucket) {
            buckets.clear();
        }
        buckets.entry(bucket.to_owned()).or_insert_with(|| self.read(bucket)).remove(key)?
    }

    fn read(&self, bucket: &str) -> HashMap<String, Option<Reply>> {
        let path = self.path(bucket);
        let is_fresh = |at: SystemTime| at.elapsed().unwrap_or_default() < LIFETIME;
        // If all of it has expired, it is not worth its room.
        if path.metadata().and_then(|facts| facts.modified()).is_ok_and(|at| !is_fresh(at))
            && std::fs::remove_file(&path).is_ok()
        {
            return HashMap::new();
        }
        lines::read(&path).filter(|(.., at): &Line| is_fresh(*at)).map(|(key, reply, _)| (key, reply)).collect()
    }

    /// None takes back a reply that proved to be of no use.
    pub(super) fn put(&self, bucket: &str, key: &str, reply: Option<&Reply>) -> Result<()> {
        let path = self.path(bucket);
        let before = self.bytes.get().unwrap_or_else(|| self.size().bytes);
        let length = || path.metadata().map_or(0, |facts| facts.len());
        let was = length();
        lines::append(&path, &(key, reply, SystemTime::now()))?;
        let bytes = before + length().saturating_sub(was);
        self.bytes.set(Some(if bytes > self.most_bytes { self.trim() } else { bytes }));
        Ok(())
    }

    /// Removes the buckets that grew longest ago, until a fifth of the limit is free. Returns the bytes that are left.
    fn trim(&self) -> u64 {
        let entries = std::fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let facts =
            |entry: std::fs::DirEntry| entry.metadata().ok().map(|it| (it.modified().ok(), it.len(), entry.path()));
        let mut buckets: Vec<_> = entries.filter_map(facts).collect();
        buckets.sort();
        let mut left: u64 = buckets.iter().map(|(_, bytes, _)| bytes).sum();
        for (_, bytes, path) in buckets {
            if left > self.most_bytes / 5 * 4 && std::fs::remove_file(path).is_ok() {
                left -= bytes;
            }
        }
        left
    }

    pub fn size(&self) -> CacheSize {
        self.sweep(Duration::ZERO, |_| Ok(())).unwrap_or_default()
    }

    /// Removes the buckets that have not grown for `age`.
    pub fn prune(&self, age: Duration) -> Result<CacheSize> {
        self.sweep(age, |path| std::fs::remove_file(path).writing(path))
    }

    fn sweep(&self, age: Duration, visit: impl Fn(&Path) -> Result<()>) -> Result<CacheSize> {
        let mut size = CacheSize::default();
        for entry in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let facts = entry.metadata().reading(&entry.path())?;
            if facts.modified().reading(&entry.path())?.elapsed().unwrap_or_default() >= age {
                visit(&entry.path())?;
                size = CacheSize { files: size.files + 1, bytes: size.bytes + facts.len() };
            }
        }
        Ok(size)
    }
}
