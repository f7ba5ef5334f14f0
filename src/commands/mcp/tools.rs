//! The commands that an agent may call, and the few flags of each. None of them can grant trust.

use rmcp::model::{JsonObject, Tool, ToolAnnotations};
use serde_json::{Value, json};

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    /// It writes inside `.git` alone.
    Records,
    Spends,
    /// It spends, and adds files, only if it is asked to.
    Audits,
    ChangesFiles,
}

/// A command, what it does, and its arguments.
const TOOLS: [(&str, Effect, &[&str]); 9] = [
    (
        "audit",
        Effect::Audits,
        &["skill", "model", "read", "measure", "rollouts", "max_calls", "max_cost", "fix", "dry_run", "detach"],
    ),
    ("status", Effect::Reads, &["skill", "id", "wait"]),
    ("stop", Effect::Records, &["skill", "id"]),
    ("diff", Effect::Reads, &["skill"]),
    ("harvest", Effect::Records, &["lookback_hours"]),
    ("sleep", Effect::Spends, &["model", "max_calls", "max_cost", "lookback_hours", "dry_run", "detach"]),
    ("run", Effect::Spends, &["skill", "model", "max_calls", "max_cost", "rounds", "dry_run", "resume", "detach"]),
    ("adopt", Effect::ChangesFiles, &["skill", "unconfirmed", "commit"]),
    ("undo", Effect::ChangesFiles, &["skill"]),
];

const SPENDING: &str = "calls models, which costs money: try dry_run first. It then returns an id at once: call status with \
    that id and wait, until its `background` has the result";

fn kind(argument: &str) -> &'static str {
    match argument {
        "skill" | "model" | "id" => "string",
        "max_cost" => "number",
        "max_calls" | "rollouts" | "rounds" | "lookback_hours" | "wait" => "integer",
        _ => "boolean",
    }
}

/// The words are those of the command line's help.
pub fn all(top: &clap::Command) -> Vec<Tool> {
    let tool = |(name, effect, arguments): (&'static str, Effect, &[&str])| {
        let command = top.find_subcommand(name)?;
        let property = |id: &&str| {
            let help = command.get_arguments().find(|it| it.get_id() == id).and_then(|it| it.get_help());
            let help = match *id {
                "detach" => Some("Let it go on after this server has ended".to_owned()),
                "id" => Some("Only the command with this id, which run, sleep or audit returned".to_owned()),
                "wait" => Some(
                    "Wait up to so many seconds for what is running to end; 45 is within every client's limit"
                        .to_owned(),
                ),
                _ => help.map(ToString::to_string),
            };
            (id.to_string(), json!({"type": kind(id), "description": help}))
        };
        let properties: JsonObject = arguments.iter().map(property).collect();
        let schema = json!({"type": "object", "properties": properties, "additionalProperties": false});
        let warning = match effect {
            Effect::Spends => format!(". It {SPENDING}"),
            Effect::Audits => {
                format!(". Start here: it is free and takes seconds. With model, read or measure it {SPENDING}")
            }
            Effect::ChangesFiles => ". It changes the user's files".into(),
            Effect::Reads | Effect::Records => String::new(),
        };
        let marks = ToolAnnotations::new()
            .read_only(effect == Effect::Reads)
            .destructive(effect == Effect::ChangesFiles)
            .open_world(matches!(effect, Effect::Spends | Effect::Audits));
        Some(Tool::new(name, format!("{}{warning}", command.get_about()?), schema.as_object()?.clone()).annotate(marks))
    };
    TOOLS.into_iter().filter_map(tool).collect()
}

pub struct CommandLine {
    pub words: Vec<String>,
    /// Work with a model takes longer than clients wait for a call.
    pub is_background: bool,
    pub outlives_server: bool,
}

pub fn command_line(name: &str, given: &JsonObject) -> Result<CommandLine, String> {
    let (_, effect, known) =
        TOOLS.iter().find(|it| it.0 == name).ok_or_else(|| format!("there is no tool called {name}"))?;
    let mut words = vec![name.to_owned(), "--json".into()];
    let mut skill = None;
    for (id, value) in given.iter().filter(|(_, value)| !value.is_null()) {
        let flag = format!("--{}", id.replace('_', "-"));
        match (kind(id), value) {
            _ if !known.contains(&id.as_str()) => return Err(format!("{name} takes no `{id}`")),
            (_, Value::String(text)) if id == "skill" => skill = Some(text.clone()),
            // A command that is typed counts as trusted, and here nobody typed it.
            (_, Value::String(text)) if text.contains("cmd:") => return Err("name a `cmd:` model in the config".into()),
            ("string", Value::String(text)) => words.push(format!("{flag}={text}")),
            ("integer" | "number", Value::Number(number)) => words.push(format!("{flag}={number}")),
            ("boolean", Value::Bool(is_on)) => words.extend(is_on.then_some(flag)),
            (kind, _) => return Err(format!("`{id}` must be of type {kind}")),
        }
    }
    let has = |flag: &str| words.iter().any(|word| word.split('=').next() == Some(flag));
    let outlives_server = has("--detach");
    let spends = *effect == Effect::Spends
        || (*effect == Effect::Audits && ["--model", "--read", "--measure"].into_iter().any(has));
    let is_background = spends && !has("--dry-run");
    words.retain(|word| word != "--detach");
    words.extend(is_background.then(|| "--detach".into()));
    words.extend(skill.into_iter().flat_map(|skill| ["--".into(), skill]));
    Ok(CommandLine { words, is_background, outlives_server })
}
