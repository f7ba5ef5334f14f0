//! Cursor's agent. This follows its documentation and others' reports: the program itself has not been run.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::Agent;
use super::home::{in_home, own_folder, settings};
use super::login::lend_keychain;
use crate::harvest::{Scan, Session, Skip, inside, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Usage, reported};
use crate::skill::SKILL_FILE;

pub static AGENT: Agent = Agent {
    name: "cursor",
    title: "Cursor",
    launcher: Some(&LAUNCHER),
    folder: || own_folder("CURSOR_DATA_DIR", ".cursor"),
    usual_folder: "$CURSOR_DATA_DIR, or ~/.cursor",
    read_transcripts,
    own_skills: Some(".cursor/skills"),
    variables: &["CURSOR_DATA_DIR", "CURSOR_CONFIG_DIR"],
    add_server: Some(add_server),
};

static LAUNCHER: Launcher = Launcher {
    name: "cursor",
    program: "cursor-agent",
    skills: ".cursor/skills",
    instructions: "AGENTS.md",
    login: "cursor-agent login",
    key: Some("CURSOR_API_KEY"),
    subscription: || own_settings()["authInfo"].is_object().then(|| "your Cursor login".into()),
    reports: Reports::Model,
    launch,
    read,
};

const CONFIG: &str = "cli-config.json";
const LOGIN: &str = ".config/cursor/auth.json";

fn own_settings() -> Value {
    settings(&own_folder("CURSOR_CONFIG_DIR", ".cursor").join(CONFIG))
}

/// It has no command for this.
fn add_server(variables: &[String]) -> io::Result<()> {
    let file: PathBuf = in_home(".cursor/mcp.json");
    let mut config: serde_json::Map<String, Value> =
        if file.exists() { serde_json::from_slice(&std::fs::read(&file)?)? } else { Default::default() };
    let servers = config.entry("mcpServers").or_insert(json!({})).as_object_mut().ok_or(io::ErrorKind::InvalidData)?;
    let server = servers.entry("skillopt").or_insert(json!({"command": "git", "args": ["skillopt", "mcp"]}));
    let server = server.as_object_mut().ok_or(io::ErrorKind::InvalidData)?;
    let passed = server.entry("env").or_insert(json!({})).as_object_mut().ok_or(io::ErrorKind::InvalidData)?;
    // Its docs do not say what becomes of a variable that is not set.
    for name in variables.iter().filter(|name| crate::model::variable(name).is_some()) {
        passed.entry(name).or_insert(json!(format!("${{env:{name}}}")));
    }
    crate::text::write_text(&file, &format!("{:#}\n", Value::from(config))).map_err(io::Error::other)
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let own = own_settings();
    let home = &turn.workspace.home;
    let (mode, denied): (&[&str], &[&str]) = match turn.access() {
        None => (&["--mode", "ask"], &["Shell(*)", "Write(**)", "Read(**)"]),
        Some(Access::Read) => (&["--mode", "ask"], &["Shell(*)", "Write(**)"]),
        Some(Access::Write) => (&["--force"], &["Shell(*)"]),
        Some(Access::Shell) => (&["--force"], &[]),
    };
    let mut kept = json!({"version": 1, "editor": {"vimMode": false}, "permissions": {"allow": [], "deny": denied}});
    ["authInfo", "model"].into_iter().filter(|key| !own[key].is_null()).for_each(|key| kept[key] = own[key].clone());
    std::fs::write(home.join(CONFIG), kept.to_string())?;
    // With `--trust`, a project's own hooks, servers and permissions would apply.
    for name in ["hooks.json", "mcp.json", "cli.json"].map(|name| turn.workspace.folder.join(".cursor").join(name)) {
        if name.exists() {
            turn.workspace.make_room(&name)?;
        }
    }
    launch.pass("CURSOR_AUTH_TOKEN CURSOR_API_ENDPOINT");
    launch.lend_login(&crate::sandbox::own_path(LOGIN), LOGIN)?;
    lend_keychain(launch)?;
    let command = &mut launch.command;
    match turn.access() {
        _ if turn.is_sandboxed() => _ = command.args(["--sandbox", "disabled"]),
        Some(Access::Write) => _ = command.args(["--sandbox", "enabled"]),
        _ => {}
    }
    command.env("CURSOR_CONFIG_DIR", home).env("CURSOR_DATA_DIR", home);
    command.args(["-p", "--output-format", "stream-json", "--trust", "--workspace"]).arg(&turn.workspace.folder);
    command.args(mode);
    let ask = |name| format!("First read {}/{name}/{SKILL_FILE}, and follow it.\n\n{}", LAUNCHER.skills, turn.prompt);
    Ok(turn.forced().map_or_else(|| turn.with_system(), ask))
}

fn read(turn: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut last_message = String::new();
    for event in events {
        match event["type"].as_str().unwrap_or_default() {
            "system" => transcript.model = event["model"].as_str().map(Into::into),
            "assistant" => last_message += &text_of(&event["message"]["content"]),
            "tool_call" => {
                // The tool's name is a key, as in `readToolCall`.
                let mut keys = event["tool_call"].as_object().into_iter().flatten();
                let Some((name, call)) = keys.find_map(|(key, it)| Some((key.strip_suffix("ToolCall")?, it))) else {
                    continue;
                };
                let id = &event["call_id"];
                let result = &call["result"];
                if event["subtype"] == "started" {
                    transcript.say(&std::mem::take(&mut last_message));
                    transcript.note_skills_read(turn, id, &call["args"]);
                    transcript.call(id, &name.into(), &call["args"], None);
                } else {
                    let ended = result.get("success").or(result.get("failure"));
                    transcript.end(id, ended.is_some(), ended.unwrap_or(result));
                }
            }
            "result" => {
                let [uncached, output, cache_read, cache_write] = ["input", "output", "cacheRead", "cacheWrite"]
                    .map(|name| reported(&event["usage"][format!("{name}Tokens")]));
                let input = uncached + cache_read + cache_write;
                transcript.usage = Usage { input, output, cache_read, cache_write, ..Usage::default() };
                // Its `result` runs all of its messages together.
                match event["is_error"] == true {
                    true => transcript.complaint = Some(string(&event["result"])),
                    false => transcript.answer = Some(last_message.clone()),
                }
            }
            _ => {}
        }
    }
    transcript
}

// What it saves.

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    for project in std::fs::read_dir(folder.join("projects")).into_iter().flatten().flatten() {
        let name = project.file_name().to_string_lossy().into_owned();
        let trusted = settings(&project.path().join(".workspace-trusted"))["workspacePath"].as_str().map(Into::into);
        let wanted = scan
            .project()
            .map(|it| it.to_string_lossy().into_owned())
            .filter(|it| slug(it).eq_ignore_ascii_case(&name));
        let workspace = trusted.or(wanted).unwrap_or(name);
        for file in scan.files_in(&project.path().join("agent-transcripts"), &["jsonl"]) {
            scan.session(&file, |session| {
                session.is_in(Some(&workspace));
                session.each_line(read_record)
            });
        }
    }
}

/// How it names a project's folder.
fn slug(path: &str) -> String {
    path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect::<Vec<&str>>().join("-")
}

/// A record has no time, and no tool's result is saved.
fn read_record(line: &[u8], session: &mut Session) -> Option<()> {
    let record: Value = serde_json::from_slice(line).ok()?;
    let content = &record["message"]["content"];
    let text = text_of(content);
    match (record["role"].as_str(), inside(&text, "user_query")) {
        (Some("user"), None) if text.trim_start().starts_with('<') => session.skip(Skip::Injected),
        (Some("user"), query) => session.typed(query.unwrap_or(&text), None),
        (Some("assistant"), _) => {
            session.agent(&text);
            for call in content.as_array().into_iter().flatten().filter(|block| block["type"] == "tool_use") {
                let name = string(&call["name"]);
                if !name.starts_with("Read") || !session.reads_skill(&call["input"]) {
                    session.tool("", &name, &call["input"]);
                }
            }
        }
        _ if record["type"] == "turn_ended" => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}
