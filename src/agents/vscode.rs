//! Copilot Chat in VS Code. It cannot be run headless, so only its transcripts are read.

use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Agent;
use super::home::settings;
use crate::harvest::{Scan, Session, Skip, text_of};
use crate::model::program::string;
use crate::text::{MIB, read_bytes};

pub static AGENT: Agent = Agent {
    name: "vscode",
    title: "VS Code",
    launcher: None,
    folder,
    usual_folder: "Code/User, among the system's settings",
    read_transcripts,
    own_skills: None,
    variables: &[],
    add_server: None,
};

/// Older versions save a session as one JSON text, which is read whole.
const LARGEST_SESSION: u64 = 256 * MIB;

/// One line of a session's log: the whole session, or a change at a path in it.
#[derive(Deserialize)]
struct Change {
    kind: u8,
    #[serde(default, rename = "k")]
    path: Vec<Value>,
    #[serde(default, rename = "v")]
    value: Value,
    /// For an array: how many of its items stay before the new ones.
    #[serde(rename = "i")]
    kept: Option<usize>,
}

fn folder() -> PathBuf {
    let system = etcetera::base_strategy::choose_native_strategy();
    let top = system.map(|it| if cfg!(target_os = "macos") { it.data_dir() } else { it.config_dir() });
    top.unwrap_or_default().join("Code/User")
}

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    for workspace in std::fs::read_dir(folder.join("workspaceStorage")).into_iter().flatten().flatten() {
        let address = settings(&workspace.path().join("workspace.json"))["folder"].take();
        let project = address.as_str().and_then(|it| url::Url::parse(it).ok()?.to_file_path().ok());
        for file in scan.files_in(&workspace.path().join("chatSessions"), &["jsonl", "json"]) {
            let is_log = file.extension().is_some_and(|it| it == "jsonl");
            if !is_log && file.with_extension("jsonl").exists() {
                continue;
            }
            scan.session(&file, |session| {
                session.is_in(project.as_deref().and_then(Path::to_str));
                if session.is_excluded() || !session.is_placed() {
                    return Ok(());
                }
                let mut state = Value::Null;
                match is_log {
                    true => session.each_line(|line, _| apply(serde_json::from_slice(line).ok()?, &mut state))?,
                    false => state = serde_json::from_slice(&read_bytes(&file, LARGEST_SESSION).unwrap_or_default())?,
                }
                state["requests"].as_array().into_iter().flatten().for_each(|request| read_request(request, session));
                Ok(())
            });
        }
    }
}

fn apply(Change { kind, path, value, kept }: Change, state: &mut Value) -> Option<()> {
    let place = path.iter().try_fold(state, |place, step| match (place, step) {
        (Value::Object(fields), Value::String(key)) => Some(fields.entry(key).or_insert(Value::Null)),
        (place, step) => place.get_mut(usize::try_from(step.as_u64()?).ok()?),
    })?;
    match (kind, value) {
        (2, value) => {
            let mut items: Vec<Value> = serde_json::from_value(place.take()).unwrap_or_default();
            items.truncate(kept.unwrap_or(usize::MAX));
            items.extend(value.as_array().into_iter().flatten().cloned());
            *place = items.into();
        }
        // The whole, a new value, and a deletion, which has none.
        (0 | 1 | 3, value) => *place = value,
        _ => return None,
    }
    Some(())
}

fn read_request(request: &Value, session: &mut Session) {
    let at = request["timestamp"].as_i64().and_then(|it| jiff::Timestamp::from_millisecond(it).ok());
    // A click on a button, such as Continue, is saved as a request too.
    match request["isSystemInitiated"] == true || request["confirmation"].is_string() {
        true => session.skip(Skip::Injected),
        false => session.typed(&text_of(&request["message"]["text"]), at),
    }
    let mut answer = String::new();
    for part in request["response"].as_array().into_iter().flatten() {
        match part["kind"].as_str() {
            None => answer += &text_of(&part["value"]),
            Some("markdownContent") => answer += &text_of(&part["content"]["value"]),
            Some("inlineReference") => answer += &text_of(part.get("name").unwrap_or(&part["inlineReference"]["path"])),
            Some("textEditGroup") => session.tool("", "edit", &json!({"path": part["uri"]["path"]})),
            Some("toolInvocationSerialized") => {
                session.agent(&std::mem::take(&mut answer));
                read_call(part, session);
            }
            _ => {}
        }
    }
    session.agent(&answer);
}

fn read_call(call: &Value, session: &mut Session) {
    let tool = string(&call["toolId"]);
    let terminal = &call["toolSpecificData"];
    if tool.ends_with("readFile") && session.reads_skill(&call["invocationMessage"]) {
        return;
    }
    session.tool("", &tool, &json!({"command": terminal["commandLine"]["original"]}));
    if let Some(code) = terminal["terminalCommandState"]["exitCode"].as_i64() {
        session.tool_ended("", (code != 0).then(|| text_of(&terminal["terminalCommandOutput"]["text"])).as_deref());
    }
}
