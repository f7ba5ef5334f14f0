//! What one program may do, and the step between us and it that applies that.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::process::own_program;
use crate::text::json;

/// The first argument, by which this program knows that it is that step.
pub const ARGUMENT: &str = "--internal-confine";

/// Of the paths that hold a file, the longest decides. So a hidden home may have a readable toolchain in it, and that a
/// hidden token.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Policy {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Folders to mount read-only, since Landlock lets a program change any file's mode and times.
    pub read_only: Vec<PathBuf>,
    pub has_network: bool,
    pub has_keychain: bool,
    pub uses_namespaces: bool,
    pub unset: Vec<String>,
    pub set: BTreeMap<String, String>,
}

/// Those that exist, with links resolved, each once.
pub fn real_paths(paths: Vec<PathBuf>) -> Vec<PathBuf> {
    let real = paths.iter().filter_map(|path| dunce::canonicalize(path).ok()).filter(|path| path.to_str().is_some());
    Vec::from_iter(real.collect::<std::collections::BTreeSet<PathBuf>>())
}

impl Policy {
    /// The words that go before a program.
    pub fn words(&self) -> io::Result<[OsString; 3]> {
        Ok([own_program()?.into(), ARGUMENT.into(), json(self).into()])
    }

    /// Confines this process. Returns the version of Landlock, and the words that must go before the program.
    fn apply(&self) -> io::Result<(u8, Vec<OsString>)> {
        #[cfg(target_os = "linux")]
        return Ok((super::linux::confine(self)?, Vec::new()));
        #[cfg(target_os = "macos")]
        return Ok((0, super::macos::words(self)));
        #[cfg(not(any(target_os = "linux", target_os = "macos")))]
        Err(io::Error::other(format!("there is none for {}", std::env::consts::OS)))
    }
}

/// Becomes the program that `words` name after a policy.
pub fn enter(words: &[OsString]) -> io::Result<u8> {
    let [policy, program @ ..] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
    let policy: Policy = serde_json::from_slice(policy.as_encoded_bytes())?;
    // A wrapper may have a /tmp of its own.
    policy.set.get("TMPDIR").map_or(Ok(()), std::fs::create_dir_all)?;
    let (version, before) = policy.apply()?;
    let mut words = before.iter().chain(program);
    let mut command = Command::new(words.next().ok_or(io::ErrorKind::InvalidInput)?);
    let is_kept = |name: &OsString| name.to_str().is_some_and(|name| !policy.unset.iter().any(|it| it == name));
    command.args(words).env_clear().envs(std::env::vars_os().filter(|(name, _)| is_kept(name))).envs(&policy.set);
    command.env(super::enforcement::VERSION_VARIABLE, version.to_string());
    #[cfg(unix)]
    return Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(not(unix))]
    Err(io::ErrorKind::Unsupported.into())
}
