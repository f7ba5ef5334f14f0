//! Gemini CLI: `tmp/PROJECT/chats/session-*.jsonl`, a log of changes in which a repeated id replaces a message.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Session, Skip, text_of};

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
    name: String,
    args: Value,
}

pub fn read(line: &[u8], session: &mut Session) -> Option<()> {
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
            for Call { name, args } in record.tool_calls {
                match args["name"].as_str().filter(|_| name == "activate_skill") {
                    Some(skill) => session.skill(skill),
                    None => session.tool(),
                }
            }
        }
        role if record.change.is_some() || matches!(role, "user" | "info" | "error" | "warning") => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}
