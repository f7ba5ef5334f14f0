//! Running another program so that nothing it starts outlives the wait for it.

mod signals;
#[cfg(unix)]
pub mod supervisor;
mod tree;

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::process::Command;

pub use signals::{LIFELINE, is_detached, signalled, stop_command, stop_on_file, stop_requested};

use crate::text::MIB;
use tree::{MARK, end_descendants};

/// Opens what a supervisor or the sandbox prints in the place of a program that it could not start.
pub const CANNOT_START: &str = "git skillopt cannot start the program: ";
/// Set for a command that `--detach` has started, to the path of its record.
pub const BACKGROUND: &str = "SKILLOPT_BACKGROUND";
const LARGEST_OUTPUT: u64 = 64 * MIB;

pub struct Finished {
    /// None if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Finished {
    /// Its stdout, then its stderr.
    pub fn printed(&self) -> String {
        format!("{}\n{}", self.stdout.trim_end(), self.stderr).trim().to_owned()
    }
}

/// What a supervised program prints into.
#[derive(Clone, Copy, PartialEq)]
pub enum Output {
    /// Node programs that exit at once lose what a pipe has not yet taken.
    Files,
    /// A script's `> /dev/stdout` would empty a file.
    Pipes,
}

/// This program's own file, which stays known if an upgrade replaces it meanwhile.
pub fn own_program() -> io::Result<&'static PathBuf> {
    static PROGRAM: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::current_exe().ok());
    PROGRAM.as_ref().ok_or_else(|| io::Error::other("git skillopt cannot find its own program"))
}

/// How a supervisor or the sandbox ends. A failure has the shell's code for a program that cannot be run.
pub fn exit_code(result: io::Result<u8>) -> ExitCode {
    ExitCode::from(result.unwrap_or_else(|cause| {
        eprintln!("{CANNOT_START}{cause}");
        126
    }))
}

/// A command like `program`, with a supervisor and then some words `before` it. On Windows, its job object supervises it.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn supervised(program: &Command, before: Vec<OsString>, output: Output) -> io::Result<Command> {
    let program = program.as_std();
    let folder = program.get_current_dir().unwrap_or(".".as_ref());
    let first = before.first().map_or(program.get_program(), OsString::as_os_str);
    which::which_in(first, std::env::var_os("PATH"), folder).map_err(|_| io::ErrorKind::NotFound)?;
    #[cfg(unix)]
    let before = [supervisor::words(output)?, before].concat();
    let mut words = before.iter().map(OsString::as_os_str).chain([program.get_program()]);
    let mut command = Command::new(words.next().expect("there is a program"));
    command.args(words).args(program.get_args()).current_dir(folder);
    for (name, value) in program.get_envs() {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}

/// Starts a program that outlives us and our terminal.
pub fn detached(#[cfg_attr(unix, expect(unused_mut))] mut command: Command) -> io::Result<Box<dyn ChildWrapper>> {
    // DETACHED_PROCESS and CREATE_NEW_PROCESS_GROUP
    #[cfg(windows)]
    command.creation_flags(0x8 | 0x200);
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    command.spawn()
}

struct Tree {
    child: Box<dyn ChildWrapper>,
    process: u32,
    mark: String,
    has_ended: bool,
}

/// Dropping the future ends the program and all that it started.
pub async fn run(mut command: Command, input: &str) -> io::Result<Finished> {
    // Files, since a pipe stays open for as long as any background process holds it.
    let [mut stdin, stdout, stderr] = [tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?];
    stdin.write_all(input.as_bytes())?;
    stdin.rewind()?;
    let mark = format!("{:032x}", fastrand::u128(..));
    command
        .stdin(stdin)
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?)
        .env(MARK, &mark)
        .env_remove(LIFELINE)
        .env_remove(BACKGROUND);
    let mut command = CommandWrap::from(command);
    // In a session of its own it has no terminal, into which it could type.
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessSession);
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::KillOnDrop).wrap(process_wrap::tokio::JobObject);
    let child = command.spawn()?;
    let mut tree = Tree { process: child.id().expect("it has not been waited for"), child, mark, has_ended: false };
    let code = tokio::select! {
        status = tree.child.inner_mut().wait() => status?.code(),
        failure = flooded([&stdout, &stderr]) => return Err(failure),
    };
    tree.has_ended = code.is_some();
    Ok(Finished { code, stdout: read(stdout)?, stderr: read(stderr)? })
}

/// A program that prints without end would fill the disk before its time was up.
async fn flooded(outputs: [&File; 2]) -> io::Error {
    loop {
        tokio::time::sleep(Duration::from_millis(100)).await;
        if let Err(failure) = outputs.into_iter().try_for_each(ensure_small) {
            return failure;
        }
    }
}

fn ensure_small(output: &File) -> io::Result<()> {
    if output.metadata()?.len() > LARGEST_OUTPUT {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it printed over 64 MiB"));
    }
    Ok(())
}

fn read(mut file: File) -> io::Result<String> {
    ensure_small(&file)?;
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(LARGEST_OUTPUT).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Drop for Tree {
    fn drop(&mut self) {
        // Agents start each shell in a group of its own, and end those only if they end normally themselves.
        if !self.has_ended {
            end_descendants(self.process, &self.mark);
        }
        // It fails only if the group is empty already.
        let _ = self.child.start_kill();
    }
}

/// Whether a program of this name may be at work in one of some folders, other than one that started us.
pub fn may_be_running(name: &str, folders: &[PathBuf]) -> bool {
    let Ok(mut system) = System::new() else { return true };
    let facts = ProcessRefreshKind::nothing().without_tasks().with_cwd(UpdateKind::Always).with_cmd(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
    let all = system.processes();
    let line = std::iter::successors(Some(Pid::from_u32(std::process::id())), |pid| all.get(pid)?.parent());
    let ours: HashSet<Pid> = line.take(all.len() + 1).collect();
    let is_named = |process: &&Process| process.name().to_string_lossy().trim_end_matches(".exe") == name;
    // One whose folder cannot be read could be anywhere, unless it has ended and so has no command line either.
    let is_here = |process: &Process| match process.cwd() {
        Some(cwd) => folders.iter().any(|folder| cwd.starts_with(folder)),
        None => !process.cmd().is_empty(),
    };
    all.values().filter(is_named).any(|process| !ours.contains(&process.pid()) && is_here(process))
}
