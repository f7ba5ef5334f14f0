//! `cmd:PROGRAM`: the prompt is on stdin, the candidate's path in `SKILLOPT_SKILL`, and the answer on stdout.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::super::{Fault, Reply, Trace, TraceStep, Usage};
use super::failure::{self, no_workspace};
use super::turn::Turn;
use crate::error::{Error, Result};
use crate::sandbox::is_listed;

/// A program needs its own keys, and never those of the CI job that runs it. Git's variables would lead it into the clone.
const WITHHELD: [&str; 6] =
    ["GITHUB_TOKEN*", "GH_TOKEN*", "CI_JOB_TOKEN*", "ACTIONS_*", "SYSTEM_ACCESSTOKEN*", "GIT_*"];

/// The program runs in a workspace, so the files that its words name are looked up now.
pub fn words(line: &str, folders: &[&Path]) -> Result<Vec<(String, Option<PathBuf>)>> {
    let file = |word: &str| folders.iter().map(|folder| folder.join(word)).find(|path| path.is_file());
    let words = if file(line).is_some() { Some(vec![line.to_owned()]) } else { shlex::split(line) };
    let words = words.filter(|words| !words.is_empty()).ok_or_else(|| {
        Error::usage(format!("\"cmd:{line}\" names no program")).hint("write cmd:./agent.sh, or 'cmd:python3 agent.py'")
    })?;
    Ok(words.into_iter().map(|word| (word.clone(), file(&word).filter(|_| word.contains(['/', '\\', '.'])))).collect())
}

pub async fn run(words: &[(String, Option<PathBuf>)], turn: &Turn<'_>) -> Result<Reply, Fault> {
    let workspace = turn.workspace;
    let scene = turn.request.scene.as_ref();
    let mut located = Vec::new();
    for (word, file) in words {
        let candidate =
            turn.candidate.first().filter(|own| file.as_ref().is_some_and(|it| it.file_name() == own.file_name()));
        // The file under test may be the program itself, and then the candidate is what must run.
        if let Some((candidate, file)) = candidate.zip(file.as_ref()) {
            file.metadata()
                .and_then(|facts| std::fs::set_permissions(candidate, facts.permissions()))
                .map_err(no_workspace)?;
        }
        located.push(candidate.or(file.as_ref()).map_or_else(|| OsString::from(word), Into::into));
    }
    let program = located.remove(0);
    let mut command = workspace.command(which::which(&program).map_or(program, Into::into));
    command.args(located);
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_listed(WITHHELD, &name.to_string_lossy())) {
        command.env_remove(name);
    }
    if let Some(scene) = scene {
        let [nothing, rules] = ["none.md", "profile.md"].map(|name| workspace.home.join(name));
        std::fs::write(&nothing, "").and_then(|()| std::fs::write(&rules, &scene.house_rules)).map_err(no_workspace)?;
        command.env("SKILLOPT_SKILL", turn.candidate.first().unwrap_or(&nothing)).env("SKILLOPT_PROFILE", rules);
    }
    let finished = workspace
        .run_unconfined(&command, &turn.with_system())
        .await
        .map_err(|cause| failure::not_run(&words[0].0, &cause))?;
    match finished.code {
        Some(0) => {
            let log = Some(finished.stderr).filter(|text| !text.trim().is_empty()).map(|text| TraceStep::Log { text });
            let trace = Trace { steps: Vec::from_iter(log), ..Trace::default() };
            Ok(Reply { usage: turn.likely_usage(&finished.stdout), text: finished.stdout, trace, ..Reply::default() })
        }
        _ => Err(failure::not_started(&words[0].0, &finished)
            .unwrap_or_else(|| Fault::Unusable { message: failure::exit(&finished), usage: Usage::default() })),
    }
}
