//! The ways in which a command is told to stop.

/// Set by the MCP server to its own process id, so that a command which it started ends with it.
pub const ENDS_WITH: &str = "SKILLOPT_ENDS_WITH";

/// Ctrl-C, a terminal that closes, or the signal by which a scheduler or a CI job stops us.
#[cfg(unix)]
pub async fn stop_requested() {
    use tokio::signal::unix::{SignalKind, signal};
    let received = async |kind: SignalKind| match signal(kind) {
        Ok(mut signals) => _ = signals.recv().await,
        Err(_) => std::future::pending().await,
    };
    tokio::select! {
        () = received(SignalKind::interrupt()) => {}
        () = received(SignalKind::terminate()) => {}
        () = received(SignalKind::hangup()), if !ignores_hangups() => {}
        () = server_ended() => {}
    }
}

#[cfg(not(unix))]
pub async fn stop_requested() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}

#[cfg(unix)]
async fn server_ended() {
    let Ok(server) = std::env::var(ENDS_WITH) else { return std::future::pending().await };
    while server == std::os::unix::process::parent_id().to_string() {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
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
        // Under `git skillopt`, it is git that leads the session.
        let leaders = [Some(rustix::process::getpid()), rustix::process::getppid()];
        let has_own_session = leaders.contains(&rustix::process::getsid(None).ok());
        ignores_hangups() || (has_own_session && std::fs::File::open("/dev/tty").is_err())
    }
    #[cfg(not(unix))]
    false
}

/// The command that stops a process of ours so that its run can be resumed.
pub fn stop_command(process: u32) -> String {
    if cfg!(windows) { format!("taskkill /f /t /pid {process}") } else { format!("kill {process}") }
}
