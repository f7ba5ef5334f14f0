//! What a judge is shown of an agent's work.

use crate::model::ToolCall;
use crate::redact::redact;
use crate::text::{clip, one_line, tagged};

/// Characters: about 15,000 tokens, which leaves a judge room for the rest.
const LONGEST_DIFF: usize = 60_000;

const LONGEST_CALL_LIST: usize = 12_000;

/// What a call wrote is in the diff.
const LONGEST_CALL: usize = 200;

/// A reply, with what its author did: its tool calls, and its changes to files.
pub fn with_work(reply: &str, calls: &[ToolCall], diff: &str) -> String {
    let line = |it: &ToolCall| {
        format!(
            "{} {}{}\n",
            it.name,
            one_line(&redact(&it.input), LONGEST_CALL),
            if it.ran { "" } else { " (did not run)" }
        )
    };
    let calls = clip(&calls.iter().map(line).collect::<String>(), LONGEST_CALL_LIST);
    let parts = [("tool-calls", calls), ("changes-to-files", clip(diff, LONGEST_DIFF))];
    let present = parts.iter().filter(|(_, text)| !text.is_empty());
    present.fold(reply.to_owned(), |all, (tag, text)| format!("{all}\n\n{}", tagged(tag, "", text)))
}
