//! Running the git program so that it cannot prompt, run a hook or land in another repository.

use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{Error, Result};
use crate::text::one_line;

/// Set by git for its hooks and aliases. They would send our commands to the caller's repository.
const LOCATION_VARIABLES: [&str; 8] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_COMMON_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
];
const QUIET_CONFIG: [&str; 4] =
    ["core.hooksPath=/dev/null", "core.fsmonitor=false", "core.sparseCheckout=false", "submodule.recurse=false"];

pub struct Git<'a> {
    folder: &'a Path,
    pub git_dir: Option<&'a Path>,
}

impl<'a> Git<'a> {
    pub fn in_folder(folder: &'a Path) -> Self {
        Self { folder, git_dir: None }
    }

    pub fn bare(folder: &'a Path) -> Self {
        Self { folder, git_dir: Some(folder) }
    }

    /// What git printed, or what it said when it failed.
    pub fn attempt(&self, args: &[&str]) -> Result<Result<String, String>> {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        command.envs(self.git_dir.map(|dir| ("GIT_DIR", dir))).env("LC_ALL", "C").env("GIT_LITERAL_PATHSPECS", "1");
        command.args(QUIET_CONFIG.iter().flat_map(|setting| ["-c", setting])).args(args);
        // Ctrl-C is for us: a git that it killed would leave a lock behind.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        let output = command.current_dir(self.folder).stdin(Stdio::null()).output().map_err(|cause| {
            Error::storage(format!("cannot run git: {cause}")).hint("install git, and put it on PATH")
        })?;
        Ok(match output.status.success() {
            true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
            false => Err(one_line(String::from_utf8_lossy(&output.stderr).trim_start_matches("fatal: "), 400)),
        })
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.attempt(args)?.map_err(|said| failed(args[0], &said))
    }
}

pub fn failed(verb: &str, said: &str) -> Error {
    Error::storage(format!("git {verb} failed: {said}")).hint("check the free space and the repository's permissions")
}
