//! What the commands that start, follow and stop another say of it.

use serde_json::{Value, json};

use super::output::Output;
use crate::app::background;
use crate::error::Result;
use crate::git::Repo;
use crate::report::progress;
use crate::store::Invocation;

/// A run goes by its own id, which `show` takes too.
fn id(invocation: &Invocation) -> &str {
    invocation.run().filter(|_| invocation.command == "run").unwrap_or(&invocation.id)
}

pub fn fields(invocation: &Invocation) -> Value {
    json!({
        "id": id(invocation), "run": invocation.run(), "command": invocation.command, "process": invocation.process,
        "running": invocation.is_running, "progress": invocation.progress.as_ref().map(progress::json),
        "exit_code": invocation.ending.as_ref().map(|it| it.code), "result": invocation.ending.as_ref().map(|it| &it.json),
    })
}

/// One line on how it stands.
pub fn state(invocation: &Invocation) -> String {
    let name = progress::name(invocation);
    let id = id(invocation);
    match (&invocation.ending, &invocation.progress) {
        (Some(_), _) => format!("{name} has ended; `git skillopt status --id {id}` says how"),
        (None, Some(record)) => format!("{name} is running: {}", progress::line(record)),
        (None, None) => format!("{name} is running, and has called no model yet"),
    }
}

/// For `--detach`.
pub async fn start(repo: &Repo) -> Result<Output> {
    let started = background::start(repo).await?;
    let id = id(&started);
    Ok(match &started.ending {
        Some(ending) => Output::of_ending(ending).and(&json!({"id": id, "running": false})),
        None => {
            let next = format!("git skillopt status --follow --id {id}, or git skillopt stop --id {id}");
            let text = format!("{} is running in the background\n\nnext: {next}", progress::name(&started));
            Output::new(&fields(&started), text).and(&json!({"next": next}))
        }
    })
}
