//! The `command` check: a shell command judges an output, and the workspace that it was made in.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

use super::Measured;
use crate::model::LONGEST_TEXT;
use crate::process;
use crate::redact::redact;
use crate::text::clip;
use crate::workspace::Workspace;

/// The shell's own codes for a program that it cannot run or find.
const NOT_RUN: [i32; 3] = [126, 127, 9009];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checked {
    pub passed: bool,
    /// Its stdout, then its stderr.
    pub output: String,
}

/// The output is on stdin and in the file `$SKILLOPT_OUTPUT`. Exit code 0 passes.
pub async fn run(
    line: &str,
    output: &str,
    workspace: &Workspace,
    evals: &Path,
    timeout: Duration,
) -> Measured<Checked> {
    let (mut command, file) = (shell(line, workspace), workspace.home.join("output.txt"));
    // A check may run a model's code, so it gets no keys.
    process::withhold(command.env("SKILLOPT_OUTPUT", &file).env("SKILLOPT_EVALS", evals), process::looks_secret);
    let not_started = |cause| format!("a check's command could not start: {cause}");
    std::fs::write(&file, output).map_err(not_started)?;
    let finished = tokio::time::timeout(timeout, process::run(command, output)).await.ok().transpose();
    match finished.map_err(not_started)?.and_then(|finished| Some((finished.code?, finished))) {
        Some((code, finished)) if !NOT_RUN.contains(&code) => {
            let printed = format!("{}\n{}", finished.stdout.trim_end(), finished.stderr);
            let printed = workspace.unplaced(printed.trim()).replace(&*evals.to_string_lossy(), "$SKILLOPT_EVALS");
            Ok(Checked { passed: code == 0, output: clip(&redact(&printed), LONGEST_TEXT) })
        }
        Some((code, _)) => Err(format!("a check's command was not found or cannot run (exit code {code})")),
        None => Err("a check's command timed out or was killed".into()),
    }
}

#[cfg(not(windows))]
fn shell(line: &str, workspace: &Workspace) -> Command {
    let mut command = workspace.command("sh");
    command.arg("-c").arg(line);
    command
}

#[cfg(windows)]
fn shell(line: &str, workspace: &Workspace) -> Command {
    let mut command = workspace.command("cmd");
    command.arg("/C").raw_arg(line);
    command
}
