//! Running another program so that nothing it starts outlives the wait for it.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::PathBuf;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap};
use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::process::Command;

use crate::text::MIB;

/// Marks each descendant, also one that leaves the process group and loses its parent.
const MARK: &str = "SKILLOPT_PROCESS";
/// The shell's own codes for a program that it cannot run or find.
pub const NOT_RUN: [i32; 3] = [126, 127, 9009];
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

struct Tree {
    child: Box<dyn ChildWrapper>,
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
    command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).env(MARK, &mark);
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut tree = Tree { child: command.spawn()?, mark, has_ended: false };
    let code = tokio::select! {
        status = tree.child.inner_mut().wait() => status?.code(),
        failure = flooded([&stdout, &stderr]) => return Err(failure),
    };
    tree.has_ended = true;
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
        if !self.has_ended
            && let Ok(mut system) = System::new()
        {
            let facts = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
            system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
            let mark = OsString::from(format!("{MARK}={}", self.mark));
            let all = system.processes();
            let marked = all.values().filter(|process| process.environ().contains(&mark));
            let own: HashSet<Pid> = marked.map(|it| it.pid()).chain(self.child.id().map(Pid::from_u32)).collect();
            for process in all.values() {
                let line = std::iter::successors(Some(process), |process| all.get(&process.parent()?));
                if line.take(all.len()).any(|ancestor| own.contains(&ancestor.pid())) {
                    process.kill();
                }
            }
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

/// Takes the variables that a test says are not a child's to see out of a command's environment.
pub fn withhold(command: &mut Command, is_withheld: impl Fn(&str) -> bool) {
    for (name, _) in std::env::vars_os() {
        let upper = name.to_string_lossy().to_uppercase();
        // Git's own would lead a child into the person's repository.
        if upper.starts_with("GIT_") || is_withheld(&upper) {
            command.env_remove(name);
        }
    }
}

pub fn looks_secret(name: &str) -> bool {
    ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word))
}
