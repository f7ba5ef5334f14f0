//! Running the git program. Unless it is attended, it cannot prompt or run a hook, and it never lands in another repository.

use std::ffi::OsString;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crate::error::{AtPath, Error, Result};
use crate::redact::redact;
use crate::text::{clip, one_line};

/// Set by git for its hooks and aliases. They would send our commands to the caller's repository.
pub(super) const LOCATION_VARIABLES: [&str; 8] = [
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
const LONGEST_COMPLAINT: usize = 3000;

pub struct Git<'a> {
    folder: &'a Path,
    pub git_dir: Option<&'a Path>,
    is_attended: bool,
    input: Option<&'a str>,
    variables: Vec<(&'static str, OsString)>,
}

pub struct Finished {
    pub printed: String,
    /// What it said, if it failed.
    pub complaint: Option<String>,
}

impl<'a> Git<'a> {
    pub fn in_folder(folder: &'a Path) -> Self {
        Self { folder, git_dir: None, is_attended: false, input: None, variables: Vec::new() }
    }

    pub fn bare(folder: &'a Path) -> Self {
        Self { git_dir: Some(folder), ..Self::in_folder(folder) }
    }

    /// As if the person ran it: with their hooks and settings, and free to ask for a password.
    pub fn attended(self) -> Self {
        Self { is_attended: true, ..self }
    }

    pub fn reading(self, input: &'a str) -> Self {
        Self { input: Some(input), ..self }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn finish(&self, args: &[&str]) -> Result<Finished> {
        let mut command = Command::new("git");
        for name in LOCATION_VARIABLES {
            command.env_remove(name);
        }
        if !self.is_attended {
            command.env("LC_ALL", "C").env("GIT_LITERAL_PATHSPECS", "1");
            command.args(QUIET_CONFIG.iter().flat_map(|setting| ["-c", setting]));
            // Ctrl-C is for us: a git that it killed would leave a lock behind.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        command.envs(self.git_dir.map(|dir| ("GIT_DIR", dir))).envs(self.variables.iter().cloned());
        let stdin = self.input.map_or(Ok(Stdio::null()), spooled).writing(&std::env::temp_dir())?;
        let output = command.args(args).current_dir(self.folder).stdin(stdin).output().map_err(|cause| {
            Error::storage(format!("cannot run git: {cause}")).hint("install git, and put it on PATH")
        })?;
        let complaint = (!output.status.success()).then(|| {
            let said = String::from_utf8_lossy(&output.stderr);
            let said = said.trim().trim_start_matches("fatal: ");
            if self.is_attended { clip(&redact(said), LONGEST_COMPLAINT) } else { one_line(said, 400) }
        });
        Ok(Finished { printed: String::from_utf8_lossy(&output.stdout).into_owned(), complaint })
    }

    /// What git printed, or what it said when it failed.
    pub fn attempt(&self, args: &[&str]) -> Result<Result<String, String>> {
        let Finished { printed, complaint } = self.finish(args)?;
        Ok(complaint.map_or(Ok(printed), Err))
    }

    /// The one line that git printed, or None if it failed or printed nothing.
    pub fn ask(&self, args: &[&str]) -> Result<Option<String>> {
        Ok(self.attempt(args)?.ok().map(|line| line.trim_end().to_owned()).filter(|line| !line.is_empty()))
    }

    pub fn run(&self, args: &[&str]) -> Result<String> {
        self.attempt(args)?.map_err(|said| failed(args[0], &said))
    }
}

/// The oldest that the tests have run with.
pub const OLDEST_GIT: [u32; 2] = [2, 34];

/// Its major and minor version.
pub fn version() -> Result<[u32; 2]> {
    let said = Git::in_folder(Path::new(".")).run(&["version"])?;
    let mut numbers = said.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    Ok([(); 2].map(|()| numbers.next().unwrap_or_default()))
}

pub fn is_colour_off() -> bool {
    let answer = Git::in_folder(Path::new(".")).ask(&["config", "--get-colorbool", "color.skillopt", "true"]);
    answer.is_ok_and(|it| it.as_deref() == Some("false"))
}

/// Lets the person change a text in the editor that git would open.
pub fn edit(folder: &Path, text: &str, suffix: &str) -> Result<String> {
    let file = tempfile::NamedTempFile::with_suffix(suffix).writing(&std::env::temp_dir())?;
    std::fs::write(file.path(), text).writing(file.path())?;
    let editor = Git::in_folder(folder).attended().ask(&["var", "GIT_EDITOR"])?.unwrap_or_default();
    let mut words = shlex::split(&editor).unwrap_or_default().into_iter();
    let problem = match words.next().map(|program| Command::new(program).args(words).arg(file.path()).status()) {
        Some(Ok(status)) if status.success() => match std::fs::read_to_string(file.path()) {
            Ok(saved) => return Ok(saved),
            Err(cause) => {
                Error::usage(format!("what the editor saved cannot be read: {cause}")).hint("save it as UTF-8")
            }
        },
        _ => Error::usage(format!("the editor \"{editor}\" failed")).hint("set core.editor or EDITOR"),
    };
    let is_changed = std::fs::read(file.path()).is_ok_and(|saved| saved != text.as_bytes());
    match is_changed.then(|| file.keep()) {
        Some(Ok((_, path))) => Err(problem.hint(format!("what you wrote is kept in {}", path.display()))),
        _ => Err(problem),
    }
}

/// A file, since a pipe could fill while git waits for its output to be read.
fn spooled(input: &str) -> std::io::Result<Stdio> {
    let mut file = tempfile::tempfile()?;
    file.write_all(input.as_bytes())?;
    file.rewind()?;
    Ok(file.into())
}

pub fn failed(verb: &str, said: &str) -> Error {
    Error::storage(format!("git {verb} failed: {said}")).hint("check the free space and the repository's permissions")
}
