//! Gemini CLI. It has no flag that keeps a session out of its history, so its folder is moved.

use std::io;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::home::{own_folder, settings};
use super::login::Cloud;
use super::{Agent, run_setup};
use crate::harvest::{Scan, Session, Skip, Step, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Usage, reported, variable};
use crate::sandbox::is_listed;

pub static AGENT: Agent = Agent {
    name: "gemini",
    title: "Gemini CLI",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "~/.gemini",
    read_transcripts,
    own_skills: Some(".gemini/skills"),
    variables: &["GEMINI_CLI_HOME"],
    add_server: Some(add_server),
};

static LAUNCHER: Launcher = Launcher {
    name: "gemini",
    program: "gemini",
    skills: ".agents/skills",
    instructions: "GEMINI.md",
    login: "gemini",
    key: Some("GEMINI_API_KEY"),
    subscription,
    reports: Reports::Model,
    launch,
    read,
};

const BY_KEY: &str = "gemini-api-key";
const READING: [&str; 5] = ["activate_skill", "read_file", "list_directory", "glob", "grep_search"];

fn folder() -> PathBuf {
    own_folder("GEMINI_CLI_HOME", "").join(".gemini")
}

fn subscription() -> Option<String> {
    let method = settings(&folder().join("settings.json"))["security"]["auth"]["selectedType"].take();
    method.as_str().filter(|method| *method != BY_KEY).map(|_| "your Gemini login".into())
}

fn lend_login(settings: &Value, home: &Path, launch: &mut Launch) -> io::Result<()> {
    launch.pass("GEMINI_* GOOGLE_API_KEY GOOGLE_GEMINI_* GOOGLE_GENAI_* GOOGLE_CLOUD_*");
    let method = string(&settings["security"]["auth"]["selectedType"]);
    if method.contains("vertex")
        || method.contains("default-credentials")
        || variable("GOOGLE_GENAI_USE_VERTEXAI").is_some()
    {
        Cloud::Google.lend_login(launch)?;
    }
    for file in ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json"] {
        launch.lend_login(&folder().join(file), &format!(".gemini/{file}"))?;
    }
    // It reads the first of these files, which may hold the keys of much else.
    let files =
        [folder(), own_folder("GEMINI_CLI_HOME", "")].map(|folder| std::fs::read_to_string(folder.join(".env")));
    let text = files.into_iter().flatten().next().unwrap_or_default();
    let is_own = |line: &&str| {
        line.split_once('=')
            .is_some_and(|(name, _)| is_listed(&launch.needs.variables, name.trim_start_matches("export ").trim()))
    };
    std::fs::write(home.join(".env"), text.lines().filter(is_own).collect::<Vec<&str>>().join("\n"))
}

/// Gemini withholds variables that look like secrets, unless the server's entry names them.
fn add_server(variables: &[String]) -> io::Result<()> {
    let secrets = variables
        .iter()
        .filter(|name| ["KEY", "TOKEN", "SECRET", "AUTH", "CRED", "CERT"].iter().any(|it| name.contains(it)));
    let named: String = secrets.map(|name| format!(" --env {name}=${{{name}}}")).collect();
    run_setup("gemini", &format!("mcp add{named} --scope user skillopt git skillopt mcp"))
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let own = settings(&folder().join("settings.json"));
    let home = turn.workspace.home.join(".gemini");
    lend_login(&own, &home, launch)?;
    let command = &mut launch.command;
    let has_key = command.as_std().get_envs().any(|(name, value)| name.to_str() == LAUNCHER.key && value.is_some());
    let auth = if has_key { json!({"selectedType": BY_KEY}) } else { own["security"]["auth"].clone() };
    let more: &[&str] = match turn.access() {
        None | Some(Access::Read) => &[],
        Some(Access::Write) => &["write_file", "replace"],
        Some(Access::Shell) => &["write_file", "replace", "run_shell_command"],
    };
    let tools: Vec<&str> = READING.iter().chain(more).copied().filter(|_| turn.request.scene.is_some()).collect();
    let mut kept = json!({
        "general": {"maxAttempts": 2}, "hooksConfig": {"enabled": false}, "privacy": {"usageStatisticsEnabled": false},
    });
    if auth.is_object() {
        kept["security"] = json!({"auth": auth});
    }
    if own["model"].is_object() {
        kept["model"] = own["model"].clone();
    }
    std::fs::write(home.join("settings.json"), kept.to_string())?;
    // It would otherwise ask before any command with a `>` or a `$(`, and there is nobody to answer.
    let rule = "decision = \"allow\"\npriority = 900\nallowRedirection = true\nallowCommandSubstitution = true";
    let allowed = tools.iter().map(|tool| format!("[[rule]]\ntoolName = \"{tool}\"\n{rule}\n"));
    let policy: String =
        allowed.chain(["[[rule]]\ntoolName = \"*\"\ndecision = \"deny\"\npriority = 800\n".into()]).collect();
    std::fs::write(home.join("policy.toml"), policy)?;
    command.env("GEMINI_CLI_HOME", &turn.workspace.home).env_remove("GEMINI_SYSTEM_MD");
    command.envs(turn.is_sandboxed().then_some(("GEMINI_SANDBOX", "false")));
    command.args(["--skip-trust", "-o", "stream-json", "--policy"]).arg(home.join("policy.toml"));
    if turn.request.scene.is_none() {
        std::fs::write(home.join("system.md"), "Do as the message says.")?;
        command.env("GEMINI_SYSTEM_MD", home.join("system.md"));
    }
    Ok(turn.asking_for_skill())
}

fn read(_: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut last_message = String::new();
    for event in events {
        match event["type"].as_str().unwrap_or_default() {
            "init" => transcript.model = event["model"].as_str().map(Into::into),
            "message" if event["role"] == "assistant" => last_message += &string(&event["content"]),
            "tool_use" => {
                let skill = (event["tool_name"] == "activate_skill").then(|| &event["parameters"]["name"]);
                transcript.say(&std::mem::take(&mut last_message));
                transcript.call(&event["tool_id"], &event["tool_name"], &event["parameters"], skill);
            }
            "tool_result" => transcript.end(
                &event["tool_id"],
                event["status"] == "success",
                event.get("output").unwrap_or(&event["error"]),
            ),
            "result" => {
                let [input, output, total, cache_read] = ["input_tokens", "output_tokens", "total_tokens", "cached"]
                    .map(|name| reported(&event["stats"][name]));
                transcript.usage = Usage { input, output, cache_read, ..Usage::default() }.out_of(total);
                match event["status"] == "success" {
                    true => transcript.answer = Some(last_message.clone()),
                    false => transcript.complaint = Some(string(&event["error"]["message"])),
                }
            }
            _ => {}
        }
    }
    transcript
}

// What it saves.

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record {
    id: String,
    #[serde(rename = "type")]
    role: String,
    timestamp: Option<jiff::Timestamp>,
    content: Value,
    tool_calls: Vec<Call>,
    /// Only the header has these.
    kind: Option<String>,
    session_id: Option<IgnoredAny>,
    #[serde(rename = "$set", alias = "$patch", alias = "$rewindTo")]
    change: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    id: String,
    name: String,
    args: Value,
    status: String,
    result: Value,
}

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    for project in std::fs::read_dir(folder.join("tmp")).into_iter().flatten().flatten() {
        scan.each_file(&project.path().join("chats"), step, read_record);
    }
}

fn step(line: &str) -> Option<Step> {
    let record: Value =
        (line.contains("\"user\"") || line.contains("$rewindTo")).then(|| serde_json::from_str(line).ok())??;
    let message = || (record["type"] == "user").then(|| Step::Message(string(&record["id"])));
    record["$rewindTo"].as_str().map(|id| Step::BackTo(id.into())).or_else(message)
}

/// The file is a log of changes, in which a repeated id replaces a message.
fn read_record(line: &[u8], session: &mut Session) -> Option<()> {
    let record: Record = serde_json::from_slice(line).ok()?;
    let text = text_of(&record.content);
    match record.role.as_str() {
        _ if record.session_id.is_some() => {
            if record.kind.is_some_and(|kind| kind != "main") {
                session.exclude(Skip::Subagent);
            }
            let root = session.file.ancestors().find_map(|it| std::fs::read_to_string(it.join(".project_root")).ok());
            session.is_in(root.as_deref().map(str::trim));
        }
        _ if !session.is_placed() => {}
        "user" if text.trim_start().starts_with("<session_context>") => session.skip(Skip::Injected),
        "user" if session.seen.insert(record.id) => session.typed(&text, record.timestamp),
        "gemini" => {
            session.agent(&text);
            record.tool_calls.iter().for_each(|call| called(call, session));
        }
        role if record.change.is_some() || matches!(role, "user" | "info" | "error" | "warning") => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}

fn called(call: &Call, session: &mut Session) {
    if let Some(skill) = call.args["name"].as_str().filter(|_| call.name == "activate_skill") {
        return session.skill(skill);
    } else if session.seen.insert(call.id.clone()) {
        session.tool(&call.id, &call.name, &call.args);
    }
    let output = text_of(&call.result[0]["functionResponse"]["response"]["output"]);
    let has_failed = output.lines().any(|line| line.strip_prefix("Exit Code: ").is_some_and(|code| code != "0"));
    if matches!(call.status.as_str(), "success" | "error") {
        session.tool_ended(&call.id, (has_failed || call.status == "error").then_some(&output));
    }
}
