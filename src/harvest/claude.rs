//! Claude Code: `projects/FOLDER/SESSION.jsonl`. Many of its `user` records are no person's.

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Session, Skip, inside, text_of};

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
#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type", default)]
    kind: String,
    text: Option<String>,
    name: Option<String>,
    input: Option<Input>,
}

#[derive(Deserialize)]
struct Input {
    skill: Option<Value>,
}

pub fn read(line: &[u8], session: &mut Session) -> Option<()> {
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
                match (block.kind.as_str(), block.input.and_then(|input| input.skill)) {
                    ("tool_use", Some(Value::String(name))) if block.name.as_deref() == Some("Skill") => {
                        session.skill(&name)
                    }
                    ("tool_use", _) => session.tool(),
                    _ => session.agent(&block.text.unwrap_or_default()),
                }
            }
        }
        ("user", _) => {
            let is_injected =
                [record.is_meta, record.is_compact_summary].contains(&Some(true)) || !is_human(&record.origin);
            for text in blocks(&record)?.into_iter().filter_map(|block| block.text) {
                let (text, at) = (text.trim_start(), record.timestamp);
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
                    None => session.person(text, at, None),
                }
            }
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

fn blocks(record: &Record) -> Option<Vec<Block>> {
    let content = record.message.as_ref()?.content?.get();
    match content.starts_with('"') {
        true => {
            Some(vec![Block { kind: "text".into(), text: serde_json::from_str(content).ok(), name: None, input: None }])
        }
        false => serde_json::from_str(content).ok(),
    }
}
