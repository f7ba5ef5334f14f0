//! What a judge is shown of an agent's work.

use crate::model::{ToolCall, patch};
use crate::redact::redact;
use crate::tasks::shell_command;
use crate::text::{clip, one_line, tagged};

/// Bytes: about 30,000 tokens, which leaves a judge room for the rest.
const LONGEST_DIFF: usize = 120_000;

const LONGEST_CALL_LIST: usize = 12_000;

/// What a call wrote is in the diff.
const LONGEST_CALL: usize = 200;
/// What a command ran is nowhere else.
const LONGEST_COMMAND: usize = 2_000;

/// A diff as a judge reads it. Lock files and the like are only named, since a tool wrote them.
fn judged(diff: &str) -> String {
    let is_generated = |header: &str| {
        let path = header.lines().next().unwrap_or_default();
        [".lock", "-lock.json", "-lock.yaml", "/go.sum", ".min.js", ".map"].iter().any(|end| path.ends_with(end))
    };
    let shown = patch::files(diff).into_iter().map(|file| match patch::header_and_changes(file) {
        (header, _) if is_generated(header) => header.replace(patch::CUT, "") + "[generated, and not shown]\n",
        _ => file.to_owned(),
    });
    shown.collect()
}

/// A verdict on a part of the work would be no verdict on the work.
pub fn ensure_judge_can_read(diff: &str) -> Result<(), String> {
    let diff = judged(diff);
    match diff.len() > LONGEST_DIFF || patch::is_cut(&diff) {
        true => {
            Err(format!("its diff is over {} KB, which is too large for the judge to read whole", LONGEST_DIFF / 1000))
        }
        false => Ok(()),
    }
}

/// A reply, with what its author did: its tool calls, and its changes to files.
pub fn with_work(reply: &str, calls: &[ToolCall], diff: &str) -> String {
    let line = |it: &ToolCall| {
        let input = redact(&it.input);
        let shown = if shell_command(it).is_some() {
            one_line(&clip(&input, LONGEST_COMMAND), usize::MAX)
        } else {
            one_line(&input, LONGEST_CALL)
        };
        format!("{} {shown}{}\n", it.name, if it.ran { "" } else { " (did not run)" })
    };
    let calls = clip(&calls.iter().map(line).collect::<String>(), LONGEST_CALL_LIST);
    let parts = [("tool-calls", calls), ("changes-to-files", clip(&judged(diff), LONGEST_DIFF))];
    let present = parts.iter().filter(|(_, text)| !text.is_empty());
    present.fold(reply.to_owned(), |all, (tag, text)| format!("{all}\n\n{}", tagged(tag, "", text)))
}
