//! How a check, or a run of hidden tests, ended. Only `Ended` says anything of the work that was checked.

use std::io;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::Workspace;
use crate::process::Finished;
use crate::text::one_line;

/// The shell's own codes for a program that it cannot run or find.
const NOT_RUN: [i32; 3] = [126, 127, 9009];
/// 128 and SIGHUP, SIGINT, SIGKILL, SIGTERM, SIGXCPU or SIGXFSZ. These come from outside, as a crash does not.
const KILLED: [i32; 6] = [129, 130, 137, 143, 152, 153];

/// What the system says when it has run out of something, and what runners say of a child that it killed.
static SHORTAGE: LazyLock<Regex> = LazyLock::new(|| {
    let system = r"no space left on device|not enough space on the disk|disk quota exceeded|\bE(NOSPC|DQUOT|NOMEM)\b|cannot allocate memory|too many open files in system|fork: .*temporarily unavailable|cannot fork|database or disk is full|(?-i:^MemoryError\b)|memory allocation of \d+ bytes failed|runtime: out of memory";
    let killed = r"signal(: 9, |: '|=)SIGKILL|died with <Signals\.SIGKILL|signal: killed|killed signal terminated program|\] (Error 1[23]7|Killed)\b|(?-i:^(.*: line \d+: +\d+ )?Killed\b( {2,}.*)?$)";
    Regex::new(&format!("(?im){system}|{killed}")).expect("a valid pattern")
});

/// The reason, which completes "the command ...", if a failure's output blames the machine.
pub(super) fn machine_fault(printed: &str, is_expected: impl FnOnce(&Regex) -> bool) -> Option<String> {
    let line = printed.lines().find(|line| SHORTAGE.is_match(line)).filter(|_| !is_expected(&SHORTAGE))?;
    Some(format!("was stopped by the machine: {}", one_line(line, 300)))
}

pub enum CheckOutcome {
    Ended {
        is_success: bool,
        printed: String,
    },
    TimedOut,
    /// The machine failed, and the reason completes "the command ...".
    Fault(String),
}

impl CheckOutcome {
    /// `is_expected` says whether the tests themselves are about running short, so that such words show no fault.
    pub async fn of(
        workspace: &Workspace,
        run: impl Future<Output = io::Result<Finished>>,
        limit: Duration,
        is_expected: impl FnOnce(&Regex) -> bool,
    ) -> Self {
        match tokio::time::timeout(limit, run).await {
            Err(_) => Self::TimedOut,
            Ok(Err(cause)) => Self::Fault(format!("could not be run: {cause}")),
            Ok(Ok(finished)) => Self::of_exit(finished.code, workspace.unplaced(&finished.printed()), is_expected),
        }
    }

    fn of_exit(code: Option<i32>, printed: String, is_expected: impl FnOnce(&Regex) -> bool) -> Self {
        match code {
            Some(0) => Self::Ended { is_success: true, printed },
            Some(code) if NOT_RUN.contains(&code) => {
                Self::Fault(format!("was not found or cannot run (exit code {code}): {}", one_line(&printed, 300)))
            }
            _ if code.is_none_or(|code| KILLED.contains(&code)) => Self::Fault("was killed".into()),
            _ => machine_fault(&printed, is_expected).map_or(Self::Ended { is_success: false, printed }, Self::Fault),
        }
    }

    /// Whether it exited with 0 and what it printed, or why there is no score. `what` names the command.
    pub fn ended(self, what: &str) -> Result<(bool, String), String> {
        match self {
            Self::Ended { is_success, printed } => Ok((is_success, printed)),
            Self::TimedOut => Err(format!("{what} timed out")),
            Self::Fault(reason) => Err(format!("{what} {reason}")),
        }
    }
}

#[test]
fn a_crash_is_the_work_s_failure_and_a_shortage_or_a_kill_is_not() {
    for (code, said, is_scored) in [
        (1, "assertion failed: the enemy was Killed", true),
        (139, "Segmentation fault", true),
        (0, "ok 1 - handles ENOSPC", true),
        (1, "OSError: [Errno 28] No space left on device", false),
        (101, "process didn't exit successfully: `t` (signal: 9, SIGKILL: kill)", false),
        (1, "ok 1\nKilled", false),
        (1, "  exitCode: null,\n  signal: 'SIGKILL'", false),
        (1, "Command 'x' died with <Signals.SIGKILL: 9>.", false),
        (2, "make: *** [Makefile:2: a] Killed", false),
        (2, "make: *** [Makefile:2: a] Error 127", false),
        (2, "make: *** [Makefile:2: a] Error 1", true),
        (1, "Traceback\nMemoryError", false),
        (1, ">   sig = signal.SIGKILL if force else signal.SIGTERM", true),
        (1, "sqlite3.OperationalError: database or disk is full", false),
        (137, "", false),
        (127, "sh: 1: pytest: not found", false),
    ] {
        let outcome = CheckOutcome::of_exit(Some(code), said.into(), |_| false);
        assert_eq!(outcome.ended("it").is_ok(), is_scored, "{said}");
    }
}
