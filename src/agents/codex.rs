//! Codex CLI. It runs in a home of its own, with the person's login and choice of model and nothing else of theirs.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::home::own_folder;
use super::login::Cloud;
use super::{Agent, run_setup};
use crate::harvest::{Scan, Session, Skip, Step, inside, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, shown_complaint, string};
use crate::model::{Access, Fault, Usage, reported};
use crate::text::digest;
use crate::workspace::walk;

pub static AGENT: Agent = Agent {
    name: "codex",
    title: "Codex",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "$CODEX_HOME, or ~/.codex",
    read_transcripts,
    own_skills: Some(".codex/skills"),
    variables: &["CODEX_HOME"],
    add_server: Some(add_server),
};

static LAUNCHER: Launcher = Launcher {
    name: "codex",
    program: "codex",
    skills: ".agents/skills",
    instructions: "AGENTS.md",
    login: "codex -c cli_auth_credentials_store=file login",
    key: Some("CODEX_API_KEY"),
    subscription: || folder().join("auth.json").exists().then(|| "your Codex login".into()),
    reports: Reports::Tokens,
    launch,
    read,
};

const KEPT_SETTINGS: [&str; 5] =
    ["openai_base_url", "chatgpt_base_url", "forced_login_method", "project_doc_max_bytes", "sandbox_workspace_write"];
/// Written as settings, since an unknown name after `--disable` is an error.
const OWN_SETTINGS: &str = r#"
approval_policy = "never"
web_search = "disabled"
skills.bundled.enabled = false
[features]
omit_skill_descriptions = false
unbounded_connection_retries = false
apps = false
hooks = false
plugins = false
multi_agent = false
"#;

/// The result of a failed command, still escaped as JSON, whose first words are the sandbox's own.
static SANDBOX_COMPLAINT: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"exited with code [1-9][0-9]*\\n(?:[^\\]*\\n)?Output:\\n((?:bwrap|sandbox-exec): [^\\"]*)"#)
        .expect("a valid pattern")
});

fn folder() -> PathBuf {
    own_folder("CODEX_HOME", ".codex")
}

fn kept_settings() -> toml::Table {
    let mut own: toml::Table =
        std::fs::read_to_string(folder().join("config.toml")).unwrap_or_default().parse().unwrap_or_default();
    let profile = own.get("profile").and_then(|name| own.get("profiles")?.get(name.as_str()?)?.as_table());
    own.extend(profile.cloned().unwrap_or_default());
    own.retain(|key, _| KEPT_SETTINGS.contains(&key) || (key.starts_with("model") && key != "model_instructions_file"));
    own
}

fn lend_login(settings: &toml::Table, launch: &mut Launch) -> io::Result<()> {
    launch.pass("CODEX_CA_CERTIFICATE CODEX_ACCESS_TOKEN OPENAI_BASE_URL OPENAI_ORGANIZATION OPENAI_PROJECT");
    let name = settings.get("model_provider").and_then(toml::Value::as_str).unwrap_or_default();
    if let Some(provider) = settings.get("model_providers").and_then(|all| all.get(name)) {
        let headers =
            provider.get("env_http_headers").and_then(toml::Value::as_table).into_iter().flat_map(|it| it.values());
        provider
            .get("env_key")
            .into_iter()
            .chain(headers)
            .filter_map(toml::Value::as_str)
            .for_each(|it| launch.pass(it));
    }
    if name.contains("bedrock") {
        Cloud::Aws.lend_login(launch)?;
    }
    launch.lend_login(&folder().join("auth.json"), ".codex/auth.json")
}

/// Codex gives a server only a few variables, and its own command can add values but no names.
fn add_server(variables: &[String]) -> io::Result<()> {
    const TABLE: &str = "[mcp_servers.skillopt]";
    run_setup("codex", "mcp add skillopt -- git skillopt mcp")?;
    let file = folder().join("config.toml");
    let config = std::fs::read_to_string(&file)?;
    let names = format!("{TABLE}{}env_vars = {}", crate::text::newline(&config), crate::text::json(variables));
    let config = config.replacen(TABLE, &names, 1);
    let saved: toml::Table = toml::from_str(&config).map_err(io::Error::other)?;
    match saved.get("mcp_servers").and_then(|it| it.get("skillopt")?.get("env_vars")) {
        Some(_) => std::fs::write(file, config),
        None => Err(io::Error::other(format!("add `env_vars` with your keys' names to {TABLE} in {}", file.display()))),
    }
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let home = &turn.workspace.home;
    let scene = turn.request.scene.as_ref();
    let mut settings = kept_settings();
    settings.extend(OWN_SETTINGS.parse::<toml::Table>().expect("valid TOML"));
    if let Some(own) = settings.get_mut("sandbox_workspace_write").and_then(toml::Value::as_table_mut) {
        // A rollout may have the network that the person has granted, and none of their other folders.
        own.retain(|key, _| key == "network_access" && turn.access() == Some(Access::Shell));
    }
    if !turn.is_sandboxed() {
        // Codex looks for skills under HOME, and the commands that it runs look for their toolchains there.
        let own_home = std::env::home_dir().unwrap_or_default().to_string_lossy().into_owned();
        settings.insert("shell_environment_policy".into(), toml::toml! { set.HOME = own_home }.into());
    }
    lend_login(&settings, launch)?;
    std::fs::write(home.join(".codex/config.toml"), settings.to_string())?;
    let command = &mut launch.command;
    command.env("CODEX_HOME", home.join(".codex")).env("HOME", home);

    let sandbox = match turn.access() {
        _ if turn.is_sandboxed() => "danger-full-access",
        Some(Access::Write | Access::Shell) => "workspace-write",
        Some(Access::Read) | None => "read-only",
    };
    command.args(["exec", "--json", "--skip-git-repo-check", "-s", sandbox, "-"]);
    if scene.is_none() {
        command.args(["--ephemeral", "--disable", "shell_tool", "-c", "skills.include_instructions=false"]);
    }
    Ok(scene.and_then(|it| it.forced()).map_or_else(|| turn.with_system(), |name| format!("${name} {}", turn.prompt)))
}

/// A forced skill leaves no event, nor does a command that the sandbox fails to start. The saved sessions show both.
fn saved_sessions(turn: &Turn) -> String {
    walk(&turn.workspace.home.join(".codex/sessions")).flatten().flat_map(std::fs::read_to_string).collect()
}

/// Codex ends well even if none of its commands could start, and the skill would be blamed for the answer.
fn broken_sandbox(sessions: &str) -> Option<Fault> {
    let complaint = shown_complaint(&SANDBOX_COMPLAINT.captures(sessions)?[1]);
    let hint = "get `codex sandbox -- true` to work: Linux must allow user namespaces, and macOS cannot nest sandboxes";
    Some(Fault::fatal(format!("its sandbox cannot start a command: {complaint}"), hint))
}

fn read(turn: &Turn, events: &[Value]) -> Transcript {
    let scene = turn.request.scene.as_ref();
    let sessions = saved_sessions(turn);
    let mut last_message = String::new();
    let mut transcript = Transcript { fault: broken_sandbox(&sessions), ..Transcript::default() };
    let was_injected = |name: &&str| sessions.is_empty() || sessions.contains(&format!("<name>{name}</name>"));
    let forced = scene.and_then(|scene| scene.forced()).filter(was_injected);
    transcript.skills.extend(forced.map(|name| (name.to_owned(), None)));
    for event in events {
        let item = &event["item"];
        match (event["type"].as_str(), item["type"].as_str()) {
            (Some("item.completed"), Some("agent_message")) => {
                last_message = string(&item["text"]);
                transcript.say(&last_message);
            }
            (Some("item.completed"), Some(kind @ ("command_execution" | "file_change" | "mcp_tool_call"))) => {
                let input = ["command", "changes", "arguments"].iter().find_map(|key| item.get(key)).unwrap_or(item);
                transcript.note_skills_read(turn, &item["id"], input);
                transcript.call(&item["id"], item.get("tool").unwrap_or(&kind.into()), input, None);
                let output =
                    ["aggregated_output", "result", "error"].iter().map(|key| &item[key]).find(|it| !it.is_null());
                let did_run = item["status"] == "completed" || item["exit_code"].is_i64();
                transcript.end(&item["id"], did_run, output.unwrap_or(&Value::Null));
            }
            (Some("turn.completed"), _) => {
                let [input, output, cache_read] = ["input_tokens", "output_tokens", "cached_input_tokens"]
                    .map(|name| reported(&event["usage"][name]));
                transcript.usage = Usage { input, output, cache_read, ..Usage::default() };
                transcript.answer = Some(last_message.clone());
            }
            (Some("turn.failed"), _) => transcript.complaint = Some(string(&event["error"]["message"])),
            _ => {}
        }
    }
    transcript
}

// What it saves.

const BOOKKEEPING: [&str; 6] =
    ["token_usage_record", "token_count", "turn_context", "world_state", "thread_settings_applied", "compacted"];

static REQUEST_HEADING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^## My request(?: for \w+)?:").expect("valid"));
static INJECTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\A\s*(?:<(?:skill|[a-z]+(?:[_ ][a-z]+)+)>|# AGENTS\.md instructions)").expect("valid")
});

#[derive(Deserialize)]
struct Record<'a> {
    #[serde(rename = "type", default)]
    kind: String,
    timestamp: Option<jiff::Timestamp>,
    #[serde(default, borrow)]
    payload: Payload<'a>,
}

/// Names only the fields that are read, so that outputs are passed over.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Payload<'a> {
    #[serde(rename = "type")]
    kind: String,
    role: Value,
    content: Value,
    message: Value,
    #[serde(borrow)]
    item: Option<Box<Payload<'a>>>,
    id: Value,
    status: Value,
    exit_code: Value,
    #[serde(borrow)]
    aggregated_output: Option<&'a RawValue>,
    changes: Value,
    command: Value,
    arguments: Value,
    cwd: Value,
    git: Value,
    source: Value,
    originator: Value,
    num_turns: Value,
}

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    for name in ["sessions", "archived_sessions"] {
        scan.each_file(&folder.join(name), step, read_record);
    }
}

fn step(line: &str) -> Option<Step> {
    let is_telling =
        ["\"user\"", "user_message", "UserMessage", "thread_rolled_back"].iter().any(|it| line.contains(it));
    let Record { mut payload, .. } = is_telling.then(|| serde_json::from_str(line).ok())??;
    let it = payload.item.take().map_or(payload, |item| *item);
    let text = text_of(&it.content) + it.message.as_str().unwrap_or_default();
    match (it.kind.as_str(), it.role.as_str()) {
        ("thread_rolled_back", _) => Some(Step::Back(it.num_turns.as_u64()? as usize)),
        ("UserMessage" | "user_message", _) | ("message", Some("user")) if !INJECTED.is_match(&text) => {
            Some(Step::Message(digest(typed(&text))))
        }
        _ => None,
    }
}

/// An editor puts its open tabs first.
fn typed(text: &str) -> &str {
    REQUEST_HEADING.find_iter(text).last().map_or(text, |heading| &text[heading.end()..]).trim()
}

/// A turn is saved in up to three forms.
fn read_record(line: &[u8], session: &mut Session) -> Option<()> {
    let Record { kind, timestamp, mut payload } = serde_json::from_slice(line).ok()?;
    if kind == "session_meta" {
        if payload.source.get("subagent").is_some() {
            session.exclude(Skip::Subagent);
        } else if payload.source == "exec" || payload.originator == "codex_exec" {
            session.exclude(Skip::Headless);
        }
        session.commit = payload.git["commit_hash"].as_str().map(Into::into);
    }
    if matches!(kind.as_str(), "session_meta" | "turn_context") {
        session.is_in(payload.cwd.as_str());
        return Some(());
    }
    let it = payload.item.take().filter(|_| payload.kind == "item_completed").map_or(payload, |item| *item);
    let text = || text_of(&it.content) + it.message.as_str().unwrap_or_default();
    match (it.kind.as_str(), it.role.as_str()) {
        _ if !session.is_placed() => {}
        ("UserMessage" | "user_message", _) | ("message", Some("user")) => said(&text(), timestamp, session),
        ("AgentMessage" | "agent_message", _) | ("message", Some("assistant")) => session.agent(&text()),
        ("CommandExecution", _) if it.source != "user_shell" => ran(&it, session),
        ("FileChange", _) => changed(&it, session),
        // Newer versions save the same call as an item too.
        ("function_call", _) if !session.reads_skill(&it.arguments) => session.works(),
        _ if matches!(kind.as_str(), "event_msg" | "response_item") || BOOKKEEPING.contains(&kind.as_str()) => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}

fn ran(item: &Payload, session: &mut Session) {
    if !session.reads_skill(&item.command) {
        let id = string(&item.id);
        let line = item.command.as_array().and_then(|words| words.last());
        session.tool(&id, "shell", &json!({"command": line.unwrap_or(&item.command)}));
        let output = item.aggregated_output.filter(|_| item.exit_code != 0);
        let error = output.and_then(|raw| serde_json::from_str::<Option<String>>(raw.get()).ok());
        session.tool_ended(&id, error.map(Option::unwrap_or_default).as_deref());
    }
}

fn changed(item: &Payload, session: &mut Session) {
    session.works();
    for (path, change) in item.changes.as_object().into_iter().flatten() {
        let content = change.get("content").filter(|_| change["type"] == "add");
        session.tool(path, "apply_patch", &json!({"path": path, "content": content, "patch": change["unified_diff"]}));
        session.tool_ended(path, (item.status != "completed").then_some(""));
    }
}

fn said(text: &str, at: Option<jiff::Timestamp>, session: &mut Session) {
    let text = typed(text);
    if INJECTED.is_match(text) {
        inside(text, "name").filter(|_| text.starts_with("<skill>")).into_iter().for_each(|name| session.skill(name));
        return session.skip(Skip::Injected);
    }
    let invoked = text
        .strip_prefix('$')
        .and_then(|rest| rest.split_once(' '))
        .filter(|(name, _)| name.starts_with(char::is_alphabetic) && crate::skill::is_valid_name(name));
    session.person(invoked.map_or(text, |(_, words)| words), at, invoked.map(|(name, _)| name));
}
