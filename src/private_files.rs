//! Files and folders that hold real prompts, replies or code, which only their owner may read.

use std::fs::{DirBuilder, OpenOptions};
use std::io;
use std::path::Path;

/// Makes a folder and those above it that are missing.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)
}

/// Options that create a file if it is missing.
pub fn creating() -> OpenOptions {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.create(true);
    options
}

/// Makes an empty file if there is none. What is written there later keeps its permissions.
pub fn reserve(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    if file.exists() { Ok(()) } else { creating().append(true).open(file).map(drop) }
}

/// Takes away others' access to a folder that is there. On Windows, a folder in one's profile has none.
pub fn restrict(folder: &Path) -> io::Result<()> {
    #[cfg(unix)]
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
    folder.metadata().map(drop)
}

/// Removes a folder, also one with read-only folders inside, such as Go makes. One that is missing is no error.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    fn open_up(folder: &Path) -> io::Result<()> {
        restrict(folder)?;
        let inner = std::fs::read_dir(folder)?.flatten().filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
        inner.map(|entry| entry.path()).try_for_each(|inner| open_up(&inner))
    }
    match std::fs::remove_dir_all(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(_) => open_up(folder).and_then(|()| std::fs::remove_dir_all(folder)),
        Ok(()) => Ok(()),
    }
}
