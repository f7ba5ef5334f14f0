//! What a check reads in an agent's tool calls.

use serde_json::Value;

use super::Check;
use crate::model::ToolCall;

/// What each agent calls its shell.
const SHELLS: [&str; 5] = ["shell", "bash", "powershell", "command_execution", "run_shell_command"];

impl Check {
    /// Whether a call really ran that is `NAME`, or `NAME(TEXT)` with that text in its input.
    pub fn passes_with(&self, calls: &[ToolCall], output: &str) -> bool {
        let (name, part) = self.text().trim().trim_end_matches(')').split_once('(').unwrap_or((self.text().trim(), ""));
        let kind = |name: &str| Some(name.to_lowercase()).filter(|name| !SHELLS.contains(&name.as_str()));
        let is_marked = self.or_marker && output.contains(&format!("TOOL_CALL: {name}"));
        (is_marked || calls.iter().any(|it| it.ran && kind(&it.name) == kind(name) && it.input.contains(part)))
            != self.not
    }
}

/// The command line of a call to a shell. Codex reports it with the shell that it is given to.
pub fn shell_command(call: &ToolCall) -> Option<String> {
    let input: Value = serde_json::from_str(&call.input).unwrap_or_default();
    let line = input["command"].as_str().or(input["cmd"].as_str()).unwrap_or(&call.input);
    let inner = match shlex::split(line).as_deref() {
        Some([shell, flag, inner]) if shell.ends_with("sh") && ["-c", "-lc"].contains(&flag.as_str()) => inner.clone(),
        _ => line.to_owned(),
    };
    (call.ran && SHELLS.contains(&call.name.to_lowercase().as_str())).then_some(inner)
}
