//! A rollout's temporary folders. They go with it, and those that a kill left go with the next command.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Once;
use std::time::Duration;

use etcetera::BaseStrategy;

use crate::folders::entries;
use crate::private_files::{create_folder, creating, remove_folder};

const PREFIX: &str = "skillopt-";
/// It lists the other folders, and is locked for as long as they are in use.
const LOCK: &str = "lock";
/// A Unix socket's path may have 104 bytes, and tests make sockets deep in their temporary folder.
const LONGEST_TEMPORARY_FOLDER: usize = 12;
/// A folder that has had no lock for so long is not about to get one.
const ABANDONED: Duration = Duration::from_hours(1);

#[derive(Debug)]
pub struct Scratch {
    pub workspace: PathBuf,
    /// For homes, and for what no program may touch. Codex makes none of its helpers under the temporary folder.
    pub private: PathBuf,
    /// One with a short path.
    pub temporary: PathBuf,
    _lock: File,
}

/// The person's folder for what we can make again.
pub fn cache_folder() -> PathBuf {
    etcetera::choose_base_strategy().map_or_else(|_| std::env::temp_dir(), |it| it.cache_dir()).join("skillopt")
}

fn homes() -> PathBuf {
    cache_folder().join("homes")
}

fn new_folder(parent: &Path) -> io::Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix(PREFIX).tempdir_in(dunce::canonicalize(parent)?)
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        static SWEPT: Once = Once::new();
        SWEPT.call_once(remove_abandoned);
        let usual = std::env::temp_dir();
        // A home that cannot be written need not stop a program that has no use for one.
        let private = create_folder(&homes()).and_then(|()| new_folder(&homes())).or_else(|_| new_folder(&usual))?;
        let short =
            if usual.as_os_str().len() > LONGEST_TEMPORARY_FOLDER && cfg!(unix) { Path::new("/tmp") } else { &usual };
        let others = [new_folder(&usual)?, new_folder(short).or_else(|_| new_folder(&usual))?];
        // It gets its name once it is held, so that no sweep finds it free.
        let draft = private.path().join("draft");
        let mut lock = creating().append(true).open(&draft)?;
        lock.lock()?;
        others.iter().try_for_each(|folder| writeln!(lock, "{}", folder.path().display()))?;
        std::fs::rename(draft, private.path().join(LOCK))?;
        let [workspace, temporary] = others.map(tempfile::TempDir::keep);
        Ok(Self { workspace, private: private.keep(), temporary, _lock: lock })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // What stays is swept up by a later command.
        let _ = [&self.workspace, &self.temporary, &self.private].into_iter().try_for_each(|it| remove_folder(it));
    }
}

/// Removes the folders of rollouts whose process has ended. What it cannot remove is left for the next time.
pub fn remove_abandoned() {
    let is_ours = |folder: &Path| folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    for private in entries(&homes()).filter(|folder| is_ours(folder)) {
        let is_abandoned = match File::open(private.join(LOCK)) {
            Ok(lock) => lock.try_lock().is_ok(),
            Err(_) => private
                .metadata()
                .and_then(|it| it.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > ABANDONED)),
        };
        if is_abandoned {
            let listed = std::fs::read_to_string(private.join(LOCK)).unwrap_or_default();
            let _ = listed
                .lines()
                .map(Path::new)
                .filter(|it| is_ours(it))
                .chain([private.as_path()])
                .try_for_each(remove_folder);
        }
    }
}
