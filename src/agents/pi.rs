//! Pi. It has no permissions of its own, so a short extension keeps its file tools inside the workspace.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::home::{own_folder, settings};
use super::login::lend_provider_login;
use super::{Agent, run_setup};
use crate::harvest::{Scan, Session, Skip, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Usage, reported};

pub static AGENT: Agent = Agent {
    name: "pi",
    title: "Pi",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "$PI_CODING_AGENT_DIR, or ~/.pi/agent",
    read_transcripts,
    own_skills: Some(".pi/agent/skills"),
    variables: &["PI_CODING_AGENT_DIR"],
    add_server: Some(|_| run_setup("pi", "mcp add skillopt -- git skillopt mcp")),
};

static LAUNCHER: Launcher = Launcher {
    name: "pi",
    program: "pi",
    skills: ".agents/skills",
    instructions: "AGENTS.md",
    login: "pi auth login",
    key: None,
    subscription: || Some("the login or key that pi has for its model".into()),
    // It prices a model that it does not know as some other.
    reports: Reports::Model,
    launch,
    read,
};

const KEPT_SETTINGS: [&str; 4] = ["defaultProvider", "defaultModel", "defaultThinkingLevel", "shellPath"];
const FENCE: &str = r#"import { resolve, sep } from "node:path";
export default (pi) => pi.on("tool_call", ({ input }) => {
  const path = String(input.path ?? ".");
  const isInside = !/^(~|@|file:)/.test(path) && (resolve(path) + sep).startsWith(process.cwd() + sep);
  return isInside ? undefined : { block: true, reason: "That is outside the workspace." };
});
"#;

fn folder() -> PathBuf {
    own_folder("PI_CODING_AGENT_DIR", ".pi/agent")
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let own = settings(&folder().join("settings.json"));
    let home = turn.workspace.home.join(".pi");
    lend_provider_login(launch, own["defaultProvider"].as_str(), &settings(&folder().join("models.json")))?;
    launch.lend_login(&folder().join("auth.json"), ".pi/auth.json")?;
    launch.lend(&folder().join("models.json"), ".pi/models.json")?;
    let command = &mut launch.command;
    let mut kept = json!({"retry": {"maxRetries": 1}});
    KEPT_SETTINGS.into_iter().filter(|key| !own[key].is_null()).for_each(|key| kept[key] = own[key].clone());
    std::fs::write(home.join("settings.json"), kept.to_string())?;
    command.env("PI_CODING_AGENT_DIR", &home);
    command.args("--mode json --offline --no-session --no-approve --no-extensions --no-skills".split(' '));
    let tools = match turn.access() {
        None => {
            command.args(["--no-tools", "--no-context-files", "--system-prompt", "Do as the message says."]);
            return Ok(turn.with_system());
        }
        Some(Access::Read) => "read,grep,find,ls",
        Some(Access::Write) => "read,grep,find,ls,edit,write",
        Some(Access::Shell) => "read,grep,find,ls,edit,write,bash",
    };
    std::fs::write(home.join("fence.js"), FENCE)?;
    command.args(["--tools", tools, "--extension"]).arg(home.join("fence.js"));
    if turn.workspace.folder.join(LAUNCHER.skills).is_dir() {
        command.args(["--skill", LAUNCHER.skills]);
    }
    Ok(turn.forced().map_or_else(|| turn.prompt.clone(), |name| format!("/skill:{name} {}", turn.prompt)))
}

/// The skill and the person's own words, of a message in which `/skill:name` was expanded.
fn invocation(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = text.strip_prefix("<skill name=\"")?.split_once('"')?;
    Some((name, rest.split_once("\n</skill>")?.1.trim()))
}

fn read(turn: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    for message in events.iter().filter(|event| event["type"] == "message_end").map(|event| &event["message"]) {
        let text = text_of(&message["content"]);
        match message["role"].as_str().unwrap_or_default() {
            "user" => transcript.skills.extend(invocation(&text).map(|(name, _)| (name.to_owned(), None))),
            "toolResult" => {
                let did_run = message["isError"] != true || text.contains("Command exited with code");
                transcript.end(&message["toolCallId"], did_run, &message["content"]);
            }
            "assistant" => {
                transcript.say(&text);
                for call in calls(message) {
                    transcript.note_skills_read(turn, &call["id"], &call["arguments"]);
                    transcript.call(&call["id"], &call["name"], &call["arguments"], None);
                }
                transcript.usage = transcript.usage.plus(usage(&message["usage"]));
                transcript.model = message["model"].as_str().map(Into::into);
                // It exits 0 whatever became of the last request.
                let reason = &message["stopReason"];
                transcript.answer = (reason == "stop").then_some(text);
                transcript.complaint = Some(string(message.get("errorMessage").unwrap_or(reason)));
            }
            _ => {}
        }
    }
    transcript
}

fn calls(message: &Value) -> impl Iterator<Item = &Value> {
    message["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "toolCall")
}

fn usage(counts: &Value) -> Usage {
    let [uncached, output, cache_read, cache_write] =
        ["input", "output", "cacheRead", "cacheWrite"].map(|name| reported(&counts[name]));
    Usage { input: uncached + cache_read + cache_write, output, cache_read, cache_write, ..Usage::default() }
}

// What it saves.

const BOOKKEEPING: &str = "model_change thinking_level_change usage compaction context_edit branch_summary custom \
    custom_message label session_info";

/// Entries form a tree. Only the branch that ends at the last of them is the conversation.
fn read_transcripts(folder: &Path, scan: &mut Scan) {
    for file in scan.files_in(&folder.join("sessions"), &["jsonl"]) {
        scan.session(&file, |session| {
            let mut parents = HashMap::new();
            let mut last = None;
            session.each_line(|line, session| {
                let entry: Value = serde_json::from_slice(line).ok()?;
                session.is_in(entry["cwd"].as_str());
                if let Some(parent) = entry.get("parentId") {
                    parents.insert(string(&entry["id"]), string(parent));
                    last = Some(string(&entry["id"]));
                }
                Some(())
            })?;
            // What is left over lies on other branches.
            while let Some(id) = last {
                last = parents.remove(&id);
            }
            session.each_line(|line, session| {
                let entry: Value = serde_json::from_slice(line).unwrap_or_default();
                if !entry.is_null() && session.is_placed() && !parents.contains_key(&string(&entry["id"])) {
                    read_entry(&entry, session);
                }
                Some(())
            })
        });
    }
}

fn read_entry(entry: &Value, session: &mut Session) {
    let message = &entry["message"];
    let kind = entry["type"].as_str().unwrap_or_default();
    let text = text_of(&message["content"]);
    let at = entry["timestamp"].as_str().and_then(|it| it.parse().ok());
    match (kind, message["role"].as_str()) {
        ("message", Some("user")) => match invocation(&text) {
            Some((name, words)) => session.person(if words.is_empty() { name } else { words }, at, Some(name)),
            None => session.person(&text, at, None),
        },
        ("message", Some("assistant")) if message["stopReason"] != "error" => {
            session.agent(&text);
            for call in calls(message) {
                if call["name"] != "read" || !session.reads_skill(&call["arguments"]) {
                    session.tool(&string(&call["id"]), &string(&call["name"]), &call["arguments"]);
                }
            }
        }
        ("message", Some("toolResult")) => {
            session.tool_ended(&string(&message["toolCallId"]), (message["isError"] == true).then_some(&text))
        }
        ("message" | "session", _) => {}
        _ if BOOKKEEPING.split_whitespace().any(|known| known == kind) => {}
        _ => session.skip(Skip::UnknownRecord),
    }
}
