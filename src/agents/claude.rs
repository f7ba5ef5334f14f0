//! Claude Code. Outside the sandbox it runs in the person's own folder, so flags keep the person's own settings out.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::home::{own_folder, settings};
use super::login::{Cloud, lend_keychain, printed_by};
use super::{Agent, run_setup};
use crate::harvest::{Scan, Session, Skip, Step, inside, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Fault, Usage, reported, variable};
use crate::sandbox::{is_listed, is_ordinary};
use crate::skill::Document;

pub static AGENT: Agent = Agent {
    name: "claude",
    title: "Claude Code",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "$CLAUDE_CONFIG_DIR, or ~/.claude",
    read_transcripts,
    own_skills: None,
    variables: &[
        "CLAUDE_CONFIG_DIR",
        "CLAUDE_CODE_USE_BEDROCK",
        "CLAUDE_CODE_USE_VERTEX",
        "CLAUDE_CODE_USE_FOUNDRY",
        "CLOUD_ML_REGION",
        "ANTHROPIC_VERTEX_PROJECT_ID",
    ],
    add_server: Some(|_| run_setup("claude", "mcp add --scope user skillopt -- git skillopt mcp")),
};

static LAUNCHER: Launcher = Launcher {
    name: "claude",
    program: "claude",
    skills: ".claude/skills",
    instructions: "CLAUDE.md",
    login: "claude auth login",
    key: Some("ANTHROPIC_API_KEY"),
    subscription,
    reports: Reports::Cost,
    launch,
    read,
};

/// What the person's settings may hold that a login or a choice of model depends on.
const KEPT_SETTINGS: [&str; 10] = [
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "proxyAuthHelper",
    "env",
    "forceLoginMethod",
    "model",
    "modelOverrides",
    "effortLevel",
];
/// The same of its variables, and of its state.
const KEPT_VARIABLES: &str = "ANTHROPIC_* CLAUDE_CODE_OAUTH_* CLAUDE_CODE_USE_* CLAUDE_CODE_SKIP_* CLAUDE_CODE_CLIENT_* \
    CLAUDE_CODE_MAX_* CLAUDE_CODE_DISABLE_* CLAUDE_CODE_EFFORT_LEVEL MAX_THINKING_TOKENS API_TIMEOUT_MS DISABLE_* BASH_MAX_* BASH_DEFAULT_*";
const KEPT_STATE: [&str; 3] = ["oauthAccount", "primaryApiKey", "customApiKeyResponses"];
/// A rollout that reaches it is scored on what it has done by then.
const USUAL_TURNS: u32 = 50;

fn folder() -> PathBuf {
    own_folder("CLAUDE_CONFIG_DIR", ".claude")
}

fn state() -> Value {
    settings(&own_folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"))
}

fn cloud() -> Option<Cloud> {
    let own = settings(&folder().join("settings.json"));
    let is_on = |(switch, _): &(&str, Cloud)| {
        let name = format!("CLAUDE_CODE_USE_{switch}");
        let value = own["env"][&name].as_str().map(Into::into).or_else(|| variable(&name));
        value.is_some_and(|it| !matches!(it.as_str(), "" | "0" | "false"))
    };
    [("BEDROCK", Cloud::Aws), ("VERTEX", Cloud::Google), ("FOUNDRY", Cloud::Azure)]
        .into_iter()
        .find(is_on)
        .map(|it| it.1)
}

fn subscription() -> Option<String> {
    if let Some(cloud) = cloud() {
        return Some(format!("your {} account", cloud.title()));
    }
    let has_login = folder().join(".credentials.json").exists()
        || state()["oauthAccount"].is_object()
        || variable("CLAUDE_CODE_OAUTH_TOKEN").is_some();
    // Whoever points it at another server means the key to go there, and not their login.
    let is_redirected = variable("ANTHROPIC_BASE_URL").and(LAUNCHER.key.and_then(variable)).is_some();
    (has_login && !is_redirected).then(|| "your Claude login".into())
}

/// The skill that `/name` will load, which it does unless the skill forbids that.
fn commanded<'t>(turn: &'t Turn) -> Option<&'t str> {
    let text = std::fs::read_to_string(turn.candidate.first()?).ok()?;
    turn.request.scene.as_ref()?.forced().filter(|_| Document::new(text).field("user-invocable") != Some("false"))
}

/// Whether the skill runs a command as it loads, which the agent is not allowed to do.
fn has_inline_command(turn: &Turn) -> bool {
    let text = turn.candidate.first().and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
    text.contains("!`") && turn.request.scene.as_ref().is_some_and(|scene| scene.access < Access::Shell)
}

/// Gives its home in the sandbox the person's login, and takes out of the `kept` settings what is no part of one.
fn move_login(turn: &Turn, launch: &mut Launch, kept: &mut Value) -> io::Result<()> {
    let home = &turn.workspace.home;
    launch.lend_login(&folder().join(".credentials.json"), ".claude/.credentials.json")?;
    let mut state = state().as_object().cloned().unwrap_or_default();
    state.retain(|key, _| KEPT_STATE.contains(&key.as_str()));
    std::fs::write(home.join(".claude.json"), Value::from(state).to_string())?;
    lend_keychain(launch)?;
    // The name of its entry in the keychain depends on this folder.
    let named = variable("CLAUDE_CONFIG_DIR").filter(|_| launch.needs.has_keychain);
    launch.command.envs(named.map(|folder| ("CLAUDE_SECURESTORAGE_CONFIG_DIR", folder)));
    launch.command.env("CLAUDE_CODE_TMPDIR", turn.workspace.temporary_folder(home));
    if let Some(key) = kept["apiKeyHelper"].as_str().and_then(printed_by) {
        std::fs::write(home.join("key"), key)?;
        kept["apiKeyHelper"] = "cat ~/key".into();
    }
    if let Some(variables) = kept.get_mut("env").and_then(Value::as_object_mut) {
        variables
            .retain(|name, value| is_listed(&launch.needs.variables, name) || is_ordinary(name, &string(value), true));
    }
    kept["sandbox"] = json!({"enabled": false});
    Ok(())
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let own = settings(&folder().join("settings.json"));
    let home = &turn.workspace.home;
    let above = turn.workspace.folder.ancestors().skip(1).flat_map(|folder| {
        ["CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", ".claude/**"]
            .map(|name| folder.join(name).to_string_lossy().replace('\\', "/"))
    });
    let mut kept = json!({"disableAllHooks": true, "claudeMdExcludes": above.collect::<Vec<String>>()});
    KEPT_SETTINGS.into_iter().filter(|key| !own[key].is_null()).for_each(|key| kept[key] = own[key].clone());
    launch.pass(KEPT_VARIABLES);
    cloud().map_or(Ok(()), |cloud| cloud.lend_login(launch))?;
    if turn.is_sandboxed() {
        move_login(turn, launch, &mut kept)?;
    }
    std::fs::write(home.join("settings.json"), kept.to_string())?;

    let command = &mut launch.command;
    command.args(["-p", "--output-format", "stream-json", "--verbose", "--no-session-persistence"]);
    command.args(["--setting-sources", "project", "--strict-mcp-config", "--settings"]).arg(home.join("settings.json"));
    let off =
        ["AUTO_MEMORY", "BUNDLED_SKILLS", "NONESSENTIAL_TRAFFIC"].map(|name| format!("CLAUDE_CODE_DISABLE_{name}"));
    command.envs(off.map(|name| (name, "1"))).env("CLAUDE_CODE_MAX_RETRIES", "1");
    command.env_remove("CLAUDECODE").env_remove("CLAUDE_CODE_ENTRYPOINT");
    command.args(turn.request.cost_limit.into_iter().flat_map(|limit| ["--max-budget-usd".into(), limit.to_string()]));
    let Some(scene) = &turn.request.scene else {
        std::fs::write(home.join("system.md"), &turn.request.system)?;
        command.args(["--safe-mode", "--tools", "", "--system-prompt-file"]).arg(home.join("system.md"));
        // Or `@path` in a reply that is being judged would pull that file in.
        command.env("CLAUDE_CODE_DISABLE_ATTACHMENTS", "1");
        return Ok(turn.prompt.clone());
    };
    // Reading inside the workspace needs no approval.
    let (tools, approved) = match scene.access {
        Access::Read => ("", ""),
        Access::Write => (",Edit,Write", ",Edit(./**)"),
        Access::Shell => (",Edit,Write,Bash", ",Edit(./**),Bash"),
    };
    command.args(["--permission-mode", "dontAsk", "--max-turns", &turn.max_turns.unwrap_or(USUAL_TURNS).to_string()]);
    command.args(["--tools", &format!("Skill,Read,Glob,Grep{tools}"), "--allowedTools", &format!("Skill{approved}")]);
    Ok(commanded(turn).map_or_else(|| turn.asking_for_skill(), |name| format!("/{name} {}", turn.prompt)))
}

fn read(turn: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut code = String::new();
    for event in events {
        if let Some(typed) = event["error"].as_str().filter(|_| event["type"] == "assistant") {
            code = format!(" ({typed})");
        }
        for block in event["message"]["content"].as_array().into_iter().flatten() {
            match block["type"].as_str() {
                Some("tool_use") => {
                    let skill = (block["name"] == "Skill").then(|| &block["input"]["skill"]);
                    transcript.call(&block["id"], &block["name"], &block["input"], skill);
                }
                Some("tool_result") => {
                    let did_run = block["is_error"] != true || string(&block["content"]).starts_with("Exit code");
                    transcript.end(&block["tool_use_id"], did_run, &block["content"]);
                }
                Some("text") if event["type"] == "assistant" => transcript.say(&string(&block["text"])),
                _ => {}
            }
        }
        match event["type"].as_str() {
            Some("system") if event["subtype"] == "init" => {
                // An unknown `/name` is no error, and a known one leaves no event.
                let is_known = |name: &&str| event["skills"].as_array().is_some_and(|all| all.contains(&json!(name)));
                transcript.skills.extend(commanded(turn).filter(is_known).map(|name| (name.to_owned(), None)));
                transcript.model = event["model"].as_str().map(Into::into);
            }
            Some("rate_limit_event") => {
                let limit = &event["rate_limit_info"];
                transcript.resets = limit["resetsAt"].as_i64().filter(|_| limit["status"] == "rejected");
            }
            Some("result") => {
                transcript.usage = usage(event);
                // A failure may have the subtype `success`.
                match event["is_error"] == true {
                    true if event["subtype"] == "error_max_turns" && turn.request.scene.is_some() => {
                        transcript.answer = Some("[It reached its limit of turns before it had replied.]".into());
                    }
                    true => {
                        transcript.complaint = Some(string(event.get("result").unwrap_or(&event["errors"])) + &code)
                    }
                    false if event["result"] == "" && has_inline_command(turn) => {
                        let advice = "it gave no reply, as when a skill's !`command` is refused; add --allow shell";
                        transcript.fault = Some(Fault::Unusable { message: advice.into(), usage: transcript.usage });
                    }
                    false => transcript.answer = Some(event["result"].as_str().unwrap_or_default().to_owned()),
                }
            }
            _ => {}
        }
    }
    transcript
}

/// A result's `usage` leaves out compaction and forked work, which its `modelUsage` has.
fn usage(result: &Value) -> Usage {
    let read = |counts: &Value, names: [&str; 4]| {
        let [uncached, output, cache_read, cache_write] = names.map(|name| reported(&counts[name]));
        Usage { input: uncached + cache_read + cache_write, output, cache_read, cache_write, ..Usage::default() }
    };
    let models = result["modelUsage"].as_object().into_iter().flat_map(|all| all.values());
    let all =
        models.map(|it| read(it, ["inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens"]));
    let main = || {
        read(
            &result["usage"],
            ["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"],
        )
    };
    Usage { cost: result["total_cost_usd"].as_f64(), ..all.reduce(Usage::plus).unwrap_or_else(main) }
}

// What it saves.

const INJECTED: [&str; 8] = [
    "<command-name>",
    "<local-command",
    "<bash-",
    "[Request interrupted",
    "<task-notification>",
    "<system-reminder>",
    "Caveat: The messages below",
    "This session is being continued",
];
const BOOKKEEPING: &str = "system summary progress queue-operation last-prompt api-request api-request-blob \
    api-request-shape api-request-route ai-title custom-title cost-state tools-used call-started mode permission-mode \
    atis-latch file-history-snapshot";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record<'a> {
    #[serde(rename = "type", default)]
    kind: String,
    #[serde(borrow)]
    message: Option<Message<'a>>,
    attachment: Option<Attachment>,
    parent_uuid: Option<String>,
    cwd: Option<String>,
    entrypoint: Option<String>,
    timestamp: Option<jiff::Timestamp>,
    origin: Option<Value>,
    attribution_skill: Option<String>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    is_api_error_message: Option<bool>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Attachment {
    #[serde(rename = "type", default)]
    kind: String,
    prompt: Option<Value>,
    origin: Option<Value>,
}

/// Leaves a tool's result unparsed, as those are most of a transcript.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    #[serde(rename = "type")]
    kind: String,
    text: Option<String>,
    name: String,
    input: Value,
    #[serde(alias = "tool_use_id")]
    id: String,
    is_error: Option<bool>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    scan.each_file(&folder.join("projects"), step, read_record);
}

/// A message that was edited after a rewind has the same parent as the one that it replaces.
fn step(line: &str) -> Option<Step> {
    static LINK: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""parentUuid": ?""#).expect("a valid pattern"));
    if !line.contains("\"user\"") || line.contains("\"tool_result\"") {
        return LINK.is_match(line).then(|| Step::Link(own_id(line)));
    }
    let record: Record = serde_json::from_str(line).ok()?;
    let is_typed = record.kind == "user"
        && ![record.is_meta, record.is_sidechain, record.is_compact_summary].contains(&Some(true));
    is_typed.then(|| record.parent_uuid.map_or(Step::FirstMessage, Step::MessageAfter))
}

/// Found without parsing the record. It comes after the message, in which a tool's input may have a field of that name.
fn own_id(line: &str) -> Option<String> {
    let (_, rest) = line.rsplit_once("\"uuid\":")?;
    rest.split('"').nth(1).map(Into::into)
}

/// Many of its `user` records are no person's.
fn read_record(line: &[u8], session: &mut Session) -> Option<()> {
    let record: Record = serde_json::from_slice(line).ok()?;
    match (record.is_sidechain == Some(true), session.project.is_none()) {
        (true, true) => session.exclude(Skip::Subagent),
        (true, false) => return Some(()),
        (false, _) => {}
    }
    if record.entrypoint.as_ref().is_some_and(|entrypoint| entrypoint.starts_with("sdk")) && session.project.is_none() {
        session.exclude(Skip::Headless);
    }
    session.is_in(record.cwd.as_deref());
    let is_human = |origin: &Option<Value>| origin.as_ref().is_none_or(|origin| origin["kind"] == "human");
    match (record.kind.as_str(), &record.attachment) {
        _ if session.is_excluded() || !session.is_placed() => {}
        ("assistant", _) if record.is_api_error_message == Some(true) => {}
        ("assistant", _) => {
            record.attribution_skill.iter().for_each(|name| session.skill(name));
            for block in blocks(&record)? {
                match (block.kind.as_str(), block.input["skill"].as_str()) {
                    ("tool_use", Some(name)) if block.name == "Skill" => session.skill(name),
                    ("tool_use", _) => session.tool(&block.id, &block.name, &block.input),
                    _ => session.agent(&block.text.unwrap_or_default()),
                }
            }
        }
        ("user", _) => {
            let is_injected =
                [record.is_meta, record.is_compact_summary].contains(&Some(true)) || !is_human(&record.origin);
            // An image splits one message into several blocks.
            let mut typed = Vec::new();
            let at = record.timestamp;
            for block in blocks(&record)? {
                if block.kind == "tool_result" {
                    let error = block.content.filter(|_| block.is_error == Some(true));
                    let error = error.and_then(|raw| serde_json::from_str(raw.get()).ok()).map(|it| text_of(&it));
                    session.tool_ended(&block.id, error.as_deref());
                }
                let Some(text) = block.text else { continue };
                let text = &without_reminders(&text);
                match inside(text, "command-name").filter(|_| text.starts_with("<command-message>") && !is_injected) {
                    Some(command) => {
                        let words = inside(text, "command-args").filter(|words| !words.is_empty());
                        session.person(words.unwrap_or(command), at, Some(command.trim_start_matches('/')));
                    }
                    None if is_injected
                        || text.starts_with("<ide_")
                        || INJECTED.iter().any(|it| text.starts_with(it)) =>
                    {
                        session.skip(Skip::Injected);
                    }
                    None => typed.push(text.to_owned()),
                }
            }
            session.person(&typed.join("\n"), at, None);
        }
        // What is typed while the agent works has no `user` record.
        ("attachment", Some(it)) if it.kind == "queued_command" && is_human(&it.origin) => {
            session.person(&text_of(it.prompt.as_ref()?), record.timestamp, None);
        }
        (kind, _) if kind == "attachment" || BOOKKEEPING.split_whitespace().any(|known| known == kind) => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}

/// The person's own words, without the reminders around them. A reminder alone stays as it is.
fn without_reminders(text: &str) -> String {
    static REMINDER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<system-reminder>.*?</system-reminder>").expect("a valid pattern"));
    let own = REMINDER.replace_all(text, "");
    if own.trim().is_empty() { text } else { &own }.trim_start().to_owned()
}

fn blocks<'a>(record: &Record<'a>) -> Option<Vec<Block<'a>>> {
    let content = record.message.as_ref()?.content?.get();
    match content.starts_with('"') {
        true => Some(vec![Block { kind: "text".into(), text: serde_json::from_str(content).ok(), ..Block::default() }]),
        false => serde_json::from_str(content).ok(),
    }
}
