//! The files that a task starts with. None may come from, or land, outside its place.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::text::{MIB, read_bytes};
use crate::workspace::{Content, Files, walk};

const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 256 * MIB;

/// Finds the paths of one task file. A folder that many tasks share is read once.
#[derive(Default)]
pub struct TaskFiles {
    task_file: PathBuf,
    home: PathBuf,
    digests: HashMap<PathBuf, String>,
}

/// A path that stays below the folder that it starts from, on every system.
pub fn contained(written: &str) -> Result<String, String> {
    let path = written.trim().replace('\\', "/");
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let escapes = |part: &&str| *part == ".." || part.contains(':') || part.eq_ignore_ascii_case(".git");
    match path.starts_with(['/', '~']) || parts.is_empty() || parts.iter().any(escapes) {
        true => Err(format!("the file \"{written}\", which is not a path inside its folder")),
        false => Ok(parts.join("/")),
    }
}

impl TaskFiles {
    /// `home` gives the folder from which a task file's paths start.
    pub fn of(task_file: &Path, home: fn(&Path) -> &Path) -> Self {
        let task_file = dunce::canonicalize(task_file).unwrap_or(task_file.to_owned());
        Self { home: home(&task_file).to_owned(), task_file, digests: HashMap::new() }
    }

    /// A file keeps its path. A folder's contents go to the top of the workspace.
    pub fn add(&mut self, written: &str, files: &mut Files) -> Result<(), String> {
        let path = contained(written)?;
        let folder = self.home.as_path();
        // skill-creator writes its paths from the skill's folder.
        let path = path.strip_prefix("evals/").filter(|_| !folder.join(&path).exists()).unwrap_or(&path);
        let from = dunce::canonicalize(folder.join(path))
            .map_err(|_| format!("the file \"{written}\", which is not there"))?;
        if !from.starts_with(folder) || self.task_file.starts_with(&from) {
            return Err(format!("the file \"{written}\", which leads outside its folder or holds the tasks"));
        }
        let digest = match self.digests.get(&from) {
            Some(known) => known.clone(),
            None => fingerprint(&from).map_err(|fault| format!("the file \"{written}\": {fault}"))?,
        };
        self.digests.insert(from.clone(), digest.clone());
        // Several folders all go to the top, so each needs a key of its own that means it.
        let place = if from.is_dir() { "./".repeat(files.len()) } else { path.to_owned() };
        files.insert(place, Content::Copy { from, digest });
        Ok(())
    }
}

/// A hash of a file, or of all that is below a folder.
pub fn fingerprint(path: &Path) -> Result<String, String> {
    let mut hash = Sha256::new();
    let mut room = MOST_BYTES;
    for (at, file) in walk(path).enumerate() {
        let file = file.map_err(|cause| cause.to_string())?;
        room = match room.checked_sub(file.metadata().map_or(0, |facts| facts.len())) {
            Some(room) if at < MOST_FILES => room,
            _ => return Err(format!("it is over the limit of {MOST_FILES} files and {} MiB", MOST_BYTES / MIB)),
        };
        hash.update(file.strip_prefix(path).unwrap_or(&file).to_string_lossy().replace('\\', "/"));
        hash.update(Sha256::digest(read_bytes(&file, MOST_BYTES).map_err(|error| error.message)?));
    }
    Ok(hex::encode(&hash.finalize()[..16]))
}
