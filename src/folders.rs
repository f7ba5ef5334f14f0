//! Copying folders and making links, on every system.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

pub fn link(target: &Path, at: &Path) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::symlink(target, at);
    #[cfg(windows)]
    match at.parent().unwrap_or(at).join(target).is_dir() {
        true => std::os::windows::fs::symlink_dir(target, at),
        false => std::os::windows::fs::symlink_file(target, at),
    }
}

/// Build tools go by the times of files, and would take an old build for a new one.
pub fn keep_time(file: &Path, facts: &fs::Metadata) -> io::Result<()> {
    File::options().read(true).write(cfg!(windows)).open(file)?.set_modified(facts.modified()?)
}

/// Copies a path from one folder to another, and returns each file with its size. `retarget` gives each link's target.
pub fn copy(
    from: &Path,
    path: impl AsRef<Path>,
    to: &Path,
    retarget: impl Fn(PathBuf) -> PathBuf,
) -> io::Result<Vec<(PathBuf, u64)>> {
    let mut files = Vec::new();
    fs::create_dir_all(to.join(&path).parent().unwrap_or(to))?;
    for entry in WalkDir::new(from.join(path)).follow_root_links(false) {
        let entry = entry?;
        let own = entry.path().strip_prefix(from).unwrap_or(entry.path());
        let copy = to.join(own);
        let facts = fs::symlink_metadata(entry.path())?;
        if facts.is_dir() {
            fs::create_dir_all(copy)?;
        } else if facts.is_symlink() {
            link(&retarget(fs::read_link(entry.path())?), &copy)?;
        } else if facts.is_file() {
            fs::copy(entry.path(), &copy)?;
            keep_time(&copy, &facts)?;
            files.push((own.to_owned(), facts.len()));
        }
    }
    Ok(files)
}

/// The paths in a folder. One that cannot be read has none.
pub fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
