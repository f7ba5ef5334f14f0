//! A copy of this program that stands between us and a rollout's program.
//!
//! It ends all that the program started, when the program ends or when we do. So even `kill -9` leaves no agent running.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions, kill_process_group, wait};

use super::tree::{MARK, end_descendants};
use super::{Output, own_program};

/// The first argument, by which this program knows that it is one.
pub const ARGUMENT: &str = "--internal-supervise";
const PIPES: &str = "pipes";
const LOOK_FOR_PARENT: Duration = Duration::from_millis(100);

/// The words that go before a program.
pub fn words(output: Output) -> io::Result<Vec<OsString>> {
    let output = if output == Output::Pipes { PIPES } else { "files" };
    Ok(vec![own_program()?.into(), ARGUMENT.into(), std::process::id().to_string().into(), output.into()])
}

/// Returns the program's exit code, or as a shell does, 128 and the signal that ended it.
pub fn run(words: &[OsString]) -> io::Result<u8> {
    let [parent, output, program, arguments @ ..] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
    // A process that loses its parent then becomes our child.
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let stdio = || if output == PIPES { Stdio::piped() } else { Stdio::inherit() };
    // In a group of its own, or a script's `kill 0` would end us too.
    let mut child = Command::new(program).args(arguments).stdout(stdio()).stderr(stdio()).process_group(0).spawn()?;
    let relays = [
        child.stdout.take().map(|mut pipe| std::thread::spawn(move || io::copy(&mut pipe, &mut io::stdout()))),
        child.stderr.take().map(|mut pipe| std::thread::spawn(move || io::copy(&mut pipe, &mut io::stderr()))),
    ];
    let program = Pid::from_child(&child);
    let parent = parent.clone();
    std::thread::spawn(move || {
        while parent == *std::os::unix::process::parent_id().to_string() {
            std::thread::sleep(LOOK_FOR_PARENT);
        }
        end_all(program);
    });
    let status = loop {
        if let Some((_, status)) = wait(WaitOptions::empty())?.filter(|(pid, _)| *pid == program) {
            break status;
        }
    };
    // On Linux, having no child left shows that nothing is left, which saves a look at every process.
    if !cfg!(target_os = "linux") || wait(WaitOptions::NOHANG).is_ok() {
        end_all(program);
    }
    for relay in relays.into_iter().flatten() {
        relay.join().expect("copying does not panic")?;
    }
    Ok(status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1) as u8)
}

fn end_all(program: Pid) {
    end_descendants(std::process::id(), &std::env::var(MARK).unwrap_or_default());
    // It fails only if the group is empty already.
    let _ = kill_process_group(program, Signal::KILL);
}
