//! Copilot CLI. It has no flag that keeps a session out of its history, so its folder is moved.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::home::{own_folder, settings};
use super::login::printed_by;
use super::{Agent, run_setup};
use crate::harvest::{Scan, Session, Skip, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Usage, reported, variable};

pub static AGENT: Agent = Agent {
    name: "copilot",
    title: "Copilot CLI",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "$COPILOT_HOME, or ~/.copilot",
    read_transcripts,
    own_skills: Some(".copilot/skills"),
    variables: &["COPILOT_HOME"],
    add_server: Some(|_| run_setup("copilot", "mcp add skillopt -- git skillopt mcp")),
};

static LAUNCHER: Launcher = Launcher {
    name: "copilot",
    program: "copilot",
    skills: ".agents/skills",
    instructions: "AGENTS.md",
    login: "copilot login",
    key: Some("COPILOT_PROVIDER_API_KEY"),
    subscription: || variable("COPILOT_PROVIDER_BASE_URL").is_none().then(|| "your GitHub Copilot login".into()),
    reports: Reports::Model,
    launch,
    read,
};

const USAGE_FILE: &str = "usage.json";
const FILES: [&str; 2] = ["config.json", "settings.json"];
const TOKENS: &str = "COPILOT_GITHUB_TOKEN GH_TOKEN GITHUB_TOKEN";
const PACKAGE_PLACE: &str = if cfg!(target_os = "macos") { "Library/Caches/copilot/pkg" } else { ".cache/copilot/pkg" };

fn folder() -> PathBuf {
    own_folder("COPILOT_HOME", ".copilot")
}

/// It finds a login in the system's keyring or with `gh`, which are both outside the sandbox.
static STORED_TOKEN: LazyLock<Option<String>> = LazyLock::new(|| {
    let has_token = |file: &&str| settings(&folder().join(file)).to_string().to_lowercase().contains("token");
    let is_logged_in = TOKENS.split(' ').any(|name| variable(name).is_some()) || FILES.iter().any(has_token);
    let keyring =
        if cfg!(target_os = "macos") { "security find-generic-password -w -s" } else { "secret-tool lookup service" };
    (!is_logged_in).then(|| printed_by(&format!("{keyring} copilot-cli || gh auth token"))).flatten()
});

/// It unpacks over 200 MB of itself into a home's cache, so it does that once, in the person's.
static PACKAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    printed_by("copilot --no-auto-update --version");
    crate::sandbox::own_path(PACKAGE_PLACE)
});

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let own = folder();
    let home = &turn.workspace.home;
    for file in FILES {
        let Value::Object(mut kept) = settings(&own.join(file)) else { continue };
        // Who is logged in says which token to take from the keychain.
        let is_login =
            |key: &str| ["loggedin", "token"].iter().any(|it| key.to_lowercase().replace('_', "").contains(it));
        kept.retain(|key, _| key == "model" || is_login(key));
        std::fs::write(home.join(file), Value::from(kept).to_string())?;
    }
    launch.pass("COPILOT_PROVIDER_* COPILOT_OFFLINE COPILOT_MODEL");
    if (LAUNCHER.subscription)().is_some() {
        launch.pass(&format!("{TOKENS} GH_HOST COPILOT_GH_HOST"));
        let token = turn.is_sandboxed().then(|| STORED_TOKEN.as_ref()).flatten();
        launch.command.envs(token.map(|token| ("COPILOT_GITHUB_TOKEN", token)));
    }
    if turn.is_sandboxed() {
        launch.lend(&PACKAGE, PACKAGE_PLACE)?;
    }
    let command = &mut launch.command;
    command.env("COPILOT_HOME", home).env_remove("COPILOT_ALLOW_ALL").env_remove("COPILOT_CUSTOM_INSTRUCTIONS_DIRS");
    command.args([
        "--output-format",
        "json",
        "--stream",
        "off",
        "--no-auto-update",
        "--no-ask-user",
        "--no-remote-export",
    ]);
    command.args(["--disable-builtin-mcps", "--disallow-temp-dir", "--usage-output-file"]).arg(home.join(USAGE_FILE));
    command.args((!turn.has_instructions(LAUNCHER.instructions)).then_some("--no-custom-instructions"));
    let (tools, approved) = match turn.access() {
        None => ("none", ""),
        Some(Access::Read) => ("skill view grep rg glob", ""),
        Some(Access::Write) => ("skill view grep rg glob create edit apply_patch", "write"),
        Some(Access::Shell) => ("skill view grep rg glob create edit apply_patch bash powershell", "write shell"),
    };
    // Its own guess at which paths a command touches would refuse the toolchains, and the sandbox has no need of it.
    command.args((turn.is_sandboxed() && turn.access() == Some(Access::Shell)).then_some("--allow-all-paths"));
    command.args(approved.split_whitespace().map(|kind| format!("--allow-tool={kind}")));
    command.arg("--available-tools").args(tools.split(' '));
    Ok(turn.asking_for_skill())
}

fn read(turn: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut last_message = String::new();
    for event in events {
        let data = &event["data"];
        match event["type"].as_str().unwrap_or_default() {
            "assistant.message" => {
                last_message = string(&data["content"]);
                transcript.model = data["model"].as_str().map(Into::into);
                transcript.say(&last_message);
            }
            "tool.execution_start" => {
                let skill = (data["toolName"] == "skill").then(|| &data["arguments"]["skill"]);
                transcript.call(&data["toolCallId"], &data["toolName"], &data["arguments"], skill);
            }
            "tool.execution_complete" => transcript.end(
                &data["toolCallId"],
                data["success"] == true,
                data.get("result").unwrap_or(&data["error"]),
            ),
            "session.error" => {
                transcript.complaint = Some(format!("{}: {}", string(&data["errorType"]), string(&data["message"])));
            }
            "result" if event["exitCode"] == 0 => transcript.answer = Some(last_message.clone()),
            _ => {}
        }
    }
    let report = settings(&turn.workspace.home.join(USAGE_FILE));
    for model in report["modelMetrics"].as_object().into_iter().flat_map(|all| all.values()) {
        let [input, output, cache_read, cache_write] = ["input", "output", "cacheRead", "cacheWrite"]
            .map(|name| reported(&model["usage"][format!("{name}Tokens")]));
        transcript.usage = transcript.usage.plus(Usage { input, output, cache_read, cache_write, ..Usage::default() });
    }
    transcript
}

// What it saves.

const FAMILIES: [&str; 9] =
    ["session", "assistant", "tool", "system", "model", "skill", "subagent", "hook", "permission"];

#[derive(Deserialize)]
struct Record {
    #[serde(rename = "type", default)]
    kind: String,
    timestamp: Option<jiff::Timestamp>,
    #[serde(default)]
    data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    content: Value,
    context: Value,
    name: Value,
    tool_name: Value,
    tool_call_id: String,
    arguments: Value,
    success: Value,
    shell_execution: Value,
    result: Value,
    source: Value,
    parent_tool_call_id: Value,
}

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    scan.each_file(&folder.join("session-state"), |_| None, read_record);
}

/// Nothing tells a headless session from another.
fn read_record(line: &[u8], session: &mut Session) -> Option<()> {
    let Record { kind, timestamp, data } = serde_json::from_slice(line).ok()?;
    let text = || text_of(&data.content);
    match kind.as_str() {
        "session.start" => {
            session.is_in(data.context["cwd"].as_str());
            session.commit = data.context["headCommit"].as_str().map(Into::into);
        }
        _ if !session.is_placed() || !data.parent_tool_call_id.is_null() => {}
        "user.message"
            if data.source.as_str().is_some_and(|it| it != "user") || text().starts_with("<skill-context") =>
        {
            session.skip(Skip::Injected);
        }
        "user.message" => session.typed(&text(), timestamp),
        "assistant.message" => session.agent(&text()),
        "skill.invoked" => session.skill(data.name.as_str()?),
        "tool.execution_start" if data.tool_name != "skill" => {
            session.tool(&data.tool_call_id, &string(&data.tool_name), &data.arguments)
        }
        "tool.execution_complete" => {
            let has_failed =
                data.success != true || data.shell_execution["exitCode"].as_i64().is_some_and(|it| it != 0);
            session.tool_ended(&data.tool_call_id, has_failed.then(|| text_of(&data.result["content"])).as_deref());
        }
        _ if FAMILIES.contains(&kind.split('.').next().unwrap_or_default()) => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}
