//! The ways in which a command is told to stop.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Once, OnceLock};
use std::time::Duration;

/// Set by the MCP server for a command whose stdin it holds open. The command ends when that closes, as it does with the server.
pub const LIFELINE: &str = "SKILLOPT_LIFELINE";

static STOP_FILE: OnceLock<PathBuf> = OnceLock::new();

/// From now on, whoever makes this file asks the command to stop. Unlike a signal, that works on every system.
pub fn stop_on_file(path: PathBuf) {
    let _ = STOP_FILE.set(path);
}

/// Ctrl-C, `git skillopt stop`, a terminal that closes, or the signal by which a scheduler or a CI job stops us.
pub async fn stop_requested() {
    let asked = async {
        while !has_lost_lifeline() && STOP_FILE.get().is_none_or(|file| std::fs::remove_file(file).is_err()) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    tokio::select! {
        () = signalled() => {}
        () = asked => {}
    }
}

#[cfg(unix)]
pub async fn signalled() {
    use tokio::signal::unix::{SignalKind, signal};
    let received = async |kind: SignalKind| match signal(kind) {
        Ok(mut signals) => _ = signals.recv().await,
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => {}
        () = received(SignalKind::terminate()) => {}
        () = received(SignalKind::hangup()), if !ignores_hangups() => {}
    }
}

#[cfg(not(unix))]
pub async fn signalled() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

fn has_lost_lifeline() -> bool {
    static WATCH: Once = Once::new();
    static IS_LOST: AtomicBool = AtomicBool::new(false);
    WATCH.call_once(|| {
        if std::env::var_os(LIFELINE).is_some() {
            std::thread::spawn(|| {
                let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
                IS_LOST.store(true, Ordering::Relaxed);
            });
        }
    });
    IS_LOST.load(Ordering::Relaxed)
}

/// As under `nohup`.
#[cfg(unix)]
fn ignores_hangups() -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only reads the present one into it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGHUP, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Whether the person has seen to it, by `nohup` or `setsid`, that closing their terminal will not stop this command.
pub fn is_detached() -> bool {
    #[cfg(unix)]
    {
        // Not rustix's `getsid`, which panics on the 0 that stands for a leader outside our container.
        // SAFETY: the call takes and returns plain numbers.
        let session = unsafe { libc::getsid(0) };
        // Under `git skillopt`, it is git that leads the session.
        let leaders = [Some(rustix::process::getpid()), rustix::process::getppid()];
        let has_own_session = leaders.into_iter().flatten().any(|leader| leader.as_raw_pid() == session);
        ignores_hangups() || (has_own_session && std::fs::File::open("/dev/tty").is_err())
    }
    #[cfg(not(unix))]
    false
}

/// The command that stops a process of ours so that its run can be resumed.
pub fn stop_command(process: u32) -> String {
    if cfg!(windows) { format!("taskkill /f /t /pid {process}") } else { format!("kill {process}") }
}
