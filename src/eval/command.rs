//! The `command` check: a shell command judges an output, and the workspace that it was made in.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Measured;
use crate::model::{LONGEST_TEXT, Reply, Scene};
use crate::process;
use crate::redact::redact;
use crate::text::clip;
use crate::workspace::Workspace;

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
    let mut command = workspace.shell(line);
    let file = workspace.home.join("output.txt");
    command.env("SKILLOPT_OUTPUT", &file).env("SKILLOPT_EVALS", evals);
    let not_started = |cause| format!("a check's command could not start: {cause}");
    std::fs::write(&file, output).map_err(not_started)?;
    let finished = tokio::time::timeout(timeout, process::run(command, output)).await.ok().transpose();
    match finished.map_err(not_started)?.and_then(|finished| Some((finished.code?, finished))) {
        Some((code, finished)) if !process::NOT_RUN.contains(&code) => {
            let printed = workspace.unplaced(&finished.printed()).replace(&*evals.to_string_lossy(), "$SKILLOPT_EVALS");
            Ok(Checked { passed: code == 0, output: clip(&redact(&printed), LONGEST_TEXT) })
        }
        Some((code, _)) => Err(format!("a check's command was not found or cannot run (exit code {code})")),
        None => Err("a check's command timed out or was killed".into()),
    }
}

/// Runs a scene's commands and then its hidden tests on the work that came with a reply.
pub async fn check_work(scene: &Scene, workspace: &Workspace, reply: &mut Reply, timeout: Duration) -> Measured<()> {
    for check in &scene.checks.0 {
        let Checked { passed, output } = run(check, &reply.text, workspace, &scene.evals, timeout).await?;
        reply.checked.push(passed);
        reply.check_outputs.push(output);
    }
    reply.tested = scene.test(workspace, &reply.changed, timeout).await?;
    Ok(())
}
