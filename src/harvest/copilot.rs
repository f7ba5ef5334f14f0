//! Copilot CLI: `session-state/ID/events.jsonl`. Nothing in it tells a headless session from another.

use serde::Deserialize;
use serde_json::Value;

use super::{Session, Skip, text_of};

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
    source: Value,
    parent_tool_call_id: Value,
}

pub fn read(line: &[u8], session: &mut Session) -> Option<()> {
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
        "tool.execution_start" if data.tool_name != "skill" => session.tool(),
        _ if FAMILIES.contains(&kind.split('.').next().unwrap_or_default()) => {}
        _ => session.skip(Skip::UnknownRecord),
    }
    Some(())
}
