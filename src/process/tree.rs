//! Finding and ending all that a process has started.

use std::ffi::OsString;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

/// Marks each descendant, also one that leaves the process group and loses its parent.
pub const MARK: &str = "SKILLOPT_PROCESS";
/// A process may start another between a look and its end, so we look again, but not for ever.
const MOST_LOOKS: usize = 50;

/// Kills the descendants of a process, and those with its mark. The process itself stays.
pub fn end_descendants(root: u32, mark: &str) {
    let Ok(mut system) = System::new() else { return };
    let root = Pid::from_u32(root);
    let mark = OsString::from(format!("{MARK}={mark}"));
    for _ in 0..MOST_LOOKS {
        let facts = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, facts);
        let all = system.processes();
        let is_ours = |process: &&Process| {
            let mut line = std::iter::successors(Some(*process), |it| all.get(&it.parent()?)).take(all.len());
            line.any(|ancestor| ancestor.pid() == root || ancestor.environ().contains(&mark))
        };
        let running = all.values().filter(|it| it.pid() != root && it.status() != ProcessStatus::Zombie);
        if running.filter(is_ours).filter(|process| process.kill()).count() == 0 {
            return;
        }
    }
}
