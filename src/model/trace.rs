//! What a program did on its way to a reply.

use serde::{Deserialize, Serialize};

use crate::text::clip;

/// Characters kept of any one text. A model's window holds little more, and a runaway log would fill the cache.
pub const LONGEST_TEXT: usize = 256 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<TraceStep>,
    /// What changed in the workspace, as a patch.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub diff: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum TraceStep {
    /// A follow-up turn of the task.
    User {
        text: String,
    },
    /// What the program said before its last reply.
    Message {
        text: String,
    },
    Tool {
        name: String,
        input: String,
        result: String,
        ran: bool,
    },
    /// What a `cmd:` program wrote to stderr.
    Log {
        text: String,
    },
}

impl Trace {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty() && self.diff.is_empty()
    }

    /// The same trace with each of its texts changed.
    pub fn map(&self, change: impl Fn(&str) -> String) -> Self {
        let step = |step: &TraceStep| match step {
            TraceStep::User { text } => TraceStep::User { text: change(text) },
            TraceStep::Message { text } => TraceStep::Message { text: change(text) },
            TraceStep::Log { text } => TraceStep::Log { text: change(text) },
            TraceStep::Tool { name, input, result, ran } => {
                TraceStep::Tool { name: change(name), input: change(input), result: change(result), ran: *ran }
            }
        };
        Self { steps: self.steps.iter().map(step).collect(), diff: change(&self.diff) }
    }

    /// The steps as a person or a model reads them, each text without its colours and cut to `longest` characters.
    pub fn transcript(&self, longest: usize) -> String {
        let cut = |text: &str| clip(&anstream::adapter::strip_str(text.trim_end()).to_string(), longest);
        let entry = |step: &TraceStep| match step {
            TraceStep::User { text } => format!("User: {}", cut(text)),
            TraceStep::Message { text } => format!("Message: {}", cut(text)),
            TraceStep::Log { text } => format!("Log: {}", cut(text)),
            TraceStep::Tool { name, input, result, ran } => {
                let fate = if *ran { "" } else { " (did not run)" };
                let result =
                    if result.trim().is_empty() { String::new() } else { format!("\nResult: {}", cut(result)) };
                format!("Tool call: {name} {}{fate}{result}", cut(input))
            }
        };
        self.steps.iter().map(entry).collect::<Vec<String>>().join("\n")
    }
}

#[test]
fn a_transcript_has_no_colour_codes() {
    let steps = vec![TraceStep::Log { text: "test_a \x1b[32mPASSED\x1b[0m\n\tin größe.py".into() }];
    assert_eq!(Trace { steps, ..Trace::default() }.transcript(100), "Log: test_a PASSED\n\tin größe.py");
}
