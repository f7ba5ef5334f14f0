//! OpenCode, 1.x and 2.x. It runs with folders of its own, and saves its sessions in SQLite.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde_json::{Value, json};

use super::home::{own_folder, settings};
use super::login::lend_provider_login;
use super::{Agent, opencode_login, run_setup};
use crate::harvest::{Scan, Session, Skip, text_of};
use crate::model::program::{Launch, Launcher, Reports, Transcript, Turn, string};
use crate::model::{Access, Usage, reported, variable};

pub static AGENT: Agent = Agent {
    name: "opencode",
    title: "OpenCode",
    launcher: Some(&LAUNCHER),
    folder,
    usual_folder: "~/.local/share/opencode",
    read_transcripts,
    own_skills: Some(".config/opencode/skills"),
    variables: &["OPENCODE_DB", "OPENCODE_CONFIG"],
    add_server: Some(add_server),
};

static LAUNCHER: Launcher = Launcher {
    name: "opencode",
    program: "opencode",
    skills: ".agents/skills",
    instructions: "AGENTS.md",
    login: "opencode auth login",
    key: None,
    subscription: || Some("the login or key that opencode has for its model".into()),
    // A model that it has no price for costs it nothing.
    reports: Reports::Tokens,
    launch,
    read,
};

const KEPT_SETTINGS: [&str; 5] = ["model", "provider", "providers", "enabled_providers", "disabled_providers"];

fn folder() -> PathBuf {
    own_folder("XDG_DATA_HOME", ".local/share").join("opencode")
}

fn kept_settings() -> Value {
    let own = own_folder("XDG_CONFIG_HOME", ".config").join("opencode");
    let files = ["config.json", "opencode.json", "opencode.jsonc"].map(|name| own.join(name));
    let mut kept = json!({});
    for all in files.into_iter().chain(variable("OPENCODE_CONFIG").map(Into::into)).map(|file| settings(&file)) {
        KEPT_SETTINGS.into_iter().filter(|key| !all[key].is_null()).for_each(|key| kept[key] = all[key].clone());
    }
    kept
}

/// The two versions refuse each other's flags.
fn is_version_1(program: &mut std::process::Command) -> bool {
    static IS_VERSION_1: OnceLock<bool> = OnceLock::new();
    *IS_VERSION_1.get_or_init(|| program.arg("--version").output().is_ok_and(|it| it.stdout.starts_with(b"1.")))
}

fn add_server(_: &[String]) -> io::Result<()> {
    let program = which::which(LAUNCHER.program).map_err(io::Error::other)?;
    let scope = if is_version_1(&mut std::process::Command::new(program)) { "" } else { " --global" };
    run_setup(LAUNCHER.program, &format!("mcp add skillopt{scope} -- git skillopt mcp"))
}

fn open(file: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)
}

fn launch(turn: &Turn, launch: &mut Launch) -> io::Result<String> {
    let home = &turn.workspace.home;
    let workspace = &turn.workspace.folder;
    let allowed = match turn.access() {
        None => "",
        Some(Access::Read) => "skill read glob grep list",
        Some(Access::Write) => "skill read glob grep list edit",
        Some(Access::Shell) => "skill read glob grep list edit bash external_directory",
    };
    let mut config = kept_settings();
    config["permission"] = json!({"*": "deny"});
    allowed.split_whitespace().for_each(|tool| config["permission"][tool] = "allow".into());
    // The project's own config could start servers and plugins, so only these two things are taken from it.
    config["skills"] = json!({"paths": [workspace.join(LAUNCHER.skills)]});
    config["instructions"] = json!([workspace.join(LAUNCHER.instructions)]);
    config["snapshot"] = json!(false);
    config["share"] = json!("disabled");
    let usual_provider = config["model"].as_str().and_then(|model| Some(model.split_once('/')?.0));
    lend_provider_login(launch, usual_provider, &config)?;
    launch.lend_login(&folder().join("auth.json"), "data/opencode/auth.json")?;
    // It would otherwise fetch these for every rollout.
    for place in [".cache/opencode/models.json", ".cache/opencode/bin/rg"] {
        launch.lend(&crate::sandbox::own_path(place), place)?;
    }
    let database = home.join("data/opencode/opencode.db");
    let own_database = folder().join(variable("OPENCODE_DB").unwrap_or("opencode.db".into()));
    let has_database = opencode_login::lend(&own_database, database.clone(), launch).map_err(io::Error::other)?;
    std::fs::create_dir_all(home.join("opencode"))?;
    std::fs::write(home.join("opencode/opencode.json"), config.to_string())?;

    let command = &mut launch.command;
    for name in ["CONFIG", "CONFIG_CONTENT", "CONFIG_DIR", "PERMISSION", "DB"] {
        command.env_remove(format!("OPENCODE_{name}"));
    }
    command.envs(["XDG_CONFIG_HOME", "XDG_STATE_HOME", "OPENCODE_TEST_HOME"].map(|name| (name, home)));
    command.env("XDG_DATA_HOME", home.join("data")).envs(has_database.then_some(("OPENCODE_DB", database)));
    command.env("OPENCODE_DISABLE_PROJECT_CONFIG", "1").env("OPENCODE_DISABLE_AUTOUPDATE", "1");
    // 2.x would otherwise hand the task to the person's own background service.
    let mut words = turn.workspace.sandbox.wrapper(workspace, home);
    words.push(turn.located(LAUNCHER.program).into());
    let alone =
        if is_version_1(std::process::Command::new(&words[0]).args(&words[1..])) { "--pure" } else { "--standalone" };
    // With a title, it makes no call to write one.
    command.args(["run", alone, "--format", "json", "--title", "git skillopt"]);
    Ok(turn.asking_for_skill())
}

/// The skill that a call of its `skill` tool names.
fn skill_of<'v>(tool: &Value, state: &'v Value) -> Option<&'v Value> {
    state["input"].get("name").or(state["input"].get("id")).filter(|_| tool == "skill")
}

fn read(_: &Turn, events: &[Value]) -> Transcript {
    let mut transcript = Transcript::default();
    let mut last_message = String::new();
    for event in events {
        let part = &event["part"];
        let state = &part["state"];
        match event["type"].as_str().unwrap_or_default() {
            "text" => {
                last_message = string(&part["text"]);
                transcript.say(&last_message);
            }
            "tool_use" => {
                transcript.call(&part["id"], &part["tool"], &state["input"], skill_of(&part["tool"], state));
                transcript.end(
                    &part["id"],
                    state["status"] == "completed",
                    state.get("output").unwrap_or(&state["error"]),
                );
            }
            "step_finish" => {
                let tokens = &part["tokens"];
                let [cache_read, cache_write] = ["read", "write"].map(|name| reported(&tokens["cache"][name]));
                let input = reported(&tokens["input"]) + cache_read + cache_write;
                let output = reported(&tokens["output"]) + reported(&tokens["reasoning"]);
                transcript.usage =
                    transcript.usage.plus(Usage { input, output, cache_read, cache_write, ..Usage::default() });
                transcript.answer = (part["reason"] == "stop").then(|| last_message.clone());
            }
            "error" => {
                let error = event["error"].get("data").unwrap_or(&event["error"]);
                let status = error.get("statusCode").or(error.get("status")).map(|it| format!("HTTP {it}: "));
                transcript.complaint = Some(status.unwrap_or_default() + &string(&error["message"]));
                transcript.answer = None;
            }
            _ => {}
        }
    }
    transcript
}

// What it saves.

/// Each gives a session's id, its folder, whether it has a parent, its last change, and whether it ran headless.
const SESSIONS_2: &str = "SELECT id, directory, parent_id IS NOT NULL, time_updated, 0 FROM session_v2";
const SESSIONS_1: &str = r#"SELECT id, directory, parent_id IS NOT NULL, time_updated,
    coalesce(permission LIKE '%"question","pattern":"*","action":"deny"%', 0) FROM session"#;
/// Each gives a role, a time, and a message or a part of one.
const MESSAGES_2: &str = "SELECT type, time_created, data FROM session_message WHERE session_id = ?1 ORDER BY seq";
const MESSAGES_1: &str = "SELECT message.data ->> 'role', message.time_created, part.data
    FROM message JOIN part ON part.message_id = message.id
    WHERE message.session_id = ?1 AND message.data ->> 'summary' IS NOT 1
    ORDER BY message.time_created, message.id, part.id";

fn read_transcripts(folder: &Path, scan: &mut Scan) {
    let entries = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<PathBuf> = entries.filter(|file| file.extension().is_some_and(|it| it == "db")).collect();
    files.extend(variable("OPENCODE_DB").map(|file| folder.join(file)).filter(|file| !files.contains(file)));
    for file in files {
        if read_database(&file, scan).is_err() {
            scan.skip(Skip::UnreadableFile);
        }
    }
}

/// 2.x leaves the old tables as they were when it copied them, so a session that is in both is read once.
fn read_database(file: &Path, scan: &mut Scan) -> rusqlite::Result<()> {
    let database = open(file)?;
    let mut seen = std::collections::HashSet::<String>::new();
    for (table, sessions, messages) in [("session_v2", SESSIONS_2, MESSAGES_2), ("session", SESSIONS_1, MESSAGES_1)] {
        if !database.table_exists(None, table)? {
            continue;
        }
        let mut statement = database.prepare(sessions)?;
        for row in statement.query_map([], |row| <(String, String, bool, i64, bool)>::try_from(row))? {
            let (id, folder, is_child, changed, is_headless) = row?;
            if !seen.insert(id.clone()) {
                continue;
            }
            scan.session_at(file, Timestamp::from_millisecond(changed).unwrap_or_default(), |session| {
                match (is_child, is_headless) {
                    (true, _) => session.exclude(Skip::Subagent),
                    (_, true) => session.exclude(Skip::Headless),
                    _ => {}
                }
                session.is_in(Some(&folder));
                if session.is_excluded() { Ok(()) } else { read_messages(&database, messages, &id, session) }
                    .map_err(io::Error::other)
            });
        }
    }
    Ok(())
}

fn read_messages(database: &Connection, query: &str, id: &str, session: &mut Session) -> rusqlite::Result<()> {
    let mut statement = database.prepare(query)?;
    for row in statement.query_map([id], |row| <(String, i64, String)>::try_from(row))? {
        let (role, at, data) = row?;
        match (role.as_str(), serde_json::from_str::<Value>(&data)) {
            (_, Err(_)) => session.skip(Skip::BrokenRecord),
            ("user", Ok(it)) if it["synthetic"] == true || it["ignored"] == true => session.skip(Skip::Injected),
            ("user", Ok(it)) => session.typed(&text_of(&it["text"]), Timestamp::from_millisecond(at).ok()),
            ("assistant", Ok(it)) => {
                let parts = it["content"].as_array().map_or(std::slice::from_ref(&it), Vec::as_slice);
                parts.iter().for_each(|part| read_part(part, session));
            }
            _ => {}
        }
    }
    Ok(())
}

fn read_part(part: &Value, session: &mut Session) {
    let tool = part.get("tool").unwrap_or(&part["name"]);
    let state = &part["state"];
    match (part["type"].as_str(), skill_of(tool, state)) {
        (Some("text"), _) => session.agent(&text_of(&part["text"])),
        (Some("tool"), Some(skill)) => session.skill(&string(skill)),
        (Some("tool"), None) => {
            session.tool("", &string(tool), &state["input"]);
            let has_failed =
                state["status"] != "completed" || state["metadata"]["exit"].as_i64().is_some_and(|it| it != 0);
            session.tool_ended(
                "",
                has_failed.then(|| text_of(state.get("output").unwrap_or(&state["content"]))).as_deref(),
            );
        }
        _ => {}
    }
}
