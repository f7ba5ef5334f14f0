//! The `command` check: a shell command judges an output, in a folder of its own.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{CommandWrap, KillOnDrop};

use super::Measured;

/// The shell's own codes for a program that it cannot run or find.
const NOT_RUN: [i32; 3] = [126, 127, 9009];

/// The output is on stdin and in the file `$SKILLOPT_OUTPUT`. Exit code 0 passes.
pub async fn passes(line: &str, output: &str, evals: &Path, timeout: Duration) -> Measured<bool> {
    match run(line, output, evals, timeout).await {
        Ok(Some(code)) if !NOT_RUN.contains(&code) => Ok(code == 0),
        Ok(Some(code)) => Err(format!("a check's command was not found or cannot run (exit code {code})")),
        Ok(None) => Err("a check's command timed out or was killed".into()),
        Err(cause) => Err(format!("a check's command could not start: {cause}")),
    }
}

async fn run(line: &str, output: &str, evals: &Path, timeout: Duration) -> std::io::Result<Option<i32>> {
    let workspace = tempfile::tempdir()?;
    let file = workspace.path().join("output.txt");
    std::fs::write(&file, output)?;
    let mut command = shell(line);
    command.current_dir(workspace.path()).env("SKILLOPT_OUTPUT", &file).env("SKILLOPT_EVALS", evals);
    command.stdin(std::fs::File::open(&file)?).stdout(Stdio::null()).stderr(Stdio::null());
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_withheld(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    let mut command = CommandWrap::from(command);
    #[cfg(unix)]
    command.wrap(process_wrap::tokio::ProcessGroup::leader());
    #[cfg(windows)]
    command.wrap(process_wrap::tokio::JobObject);
    let mut child = command.wrap(KillOnDrop).spawn()?;
    match tokio::time::timeout(timeout, child.wait()).await {
        Ok(status) => Ok(status?.code()),
        Err(_) => Box::into_pin(child.kill()).await.map(|()| None),
    }
}

/// A check may run a model's code, so it gets no keys and no way into the repository.
fn is_withheld(name: &str) -> bool {
    let name = name.to_uppercase();
    name.starts_with("GIT_") || ["KEY", "TOKEN", "SECRET", "PASSWORD"].iter().any(|word| name.contains(word))
}

#[cfg(not(windows))]
fn shell(line: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("sh");
    command.arg("-c").arg(line);
    command
}

#[cfg(windows)]
fn shell(line: &str) -> tokio::process::Command {
    let mut command = tokio::process::Command::new("cmd");
    command.arg("/C").raw_arg(line);
    command
}
