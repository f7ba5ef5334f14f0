//! The `command` check: a shell command judges an output, and the workspace that it was made in.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Measured;
use crate::model::{LONGEST_TEXT, Reply, Scene};
use crate::redact::redact;
use crate::sandbox::Needs;
use crate::text::clip;
use crate::workspace::{CheckOutcome, Content, Workspace, write_files};

const OUTPUT_FILE: &str = "output.txt";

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
    has_network: bool,
    timeout: Duration,
) -> Measured<Checked> {
    let file = [(OUTPUT_FILE.to_owned(), Content::Text(output.to_owned()))].into();
    write_files(&workspace.checks_home, "", &file)
        .map_err(|cause| format!("a check's command could not start: {cause}"))?;
    let mut command = workspace.shell(line);
    command.env("SKILLOPT_OUTPUT", workspace.checks_home.join(OUTPUT_FILE)).env("SKILLOPT_EVALS", evals);
    let needs = Needs { read: workspace.sandbox.suite_files(line), has_network, ..Needs::default() };
    // A check may quote the reply, and the reply may be about a full disk.
    let is_quoted = |shortage: &regex::Regex| shortage.is_match(output);
    let outcome = CheckOutcome::of(workspace, workspace.run_check(&command, &needs, output), timeout, is_quoted).await;
    let (passed, printed) = outcome.ended("a check's command")?;
    let printed = printed.replace(&*evals.to_string_lossy(), "$SKILLOPT_EVALS");
    Ok(Checked { passed, output: clip(&redact(&printed), LONGEST_TEXT) })
}

/// Runs a scene's commands and then its hidden tests on the work that came with a reply.
pub async fn check_work(scene: &Scene, workspace: &Workspace, reply: &mut Reply, timeout: Duration) -> Measured<()> {
    for check in &scene.checks.0 {
        let Checked { passed, output } =
            run(check, &reply.text, workspace, &scene.evals, scene.has_network, timeout).await?;
        reply.checked.push(passed);
        reply.check_outputs.push(output);
    }
    reply.tested = scene.test(workspace, &reply.changed, timeout).await?;
    Ok(())
}
