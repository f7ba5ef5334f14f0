//! How a check, and a failure of it, read in plain words.

use super::{Check, CheckOp, On};
use crate::text::one_line;

impl Check {
    /// The requirement as the optimizer may read it: never a regex or a command line.
    pub fn requirement(&self) -> String {
        let arg = &self.arg;
        let stated = match self.op {
            CheckOp::Equals => format!("the reply must be exactly {arg}"),
            CheckOp::StartsWith => format!("the reply must start with {arg}"),
            CheckOp::ContainsAny => format!("the reply must contain one of {arg}"),
            CheckOp::Mentions => format!("the reply must mention {arg}"),
            CheckOp::OneOf => format!("the reply must be one of {arg}"),
            CheckOp::Anls => format!("the reply's last line, or its <answer> tag, must hold exactly one of {arg}"),
            CheckOp::MinCitations => format!("the reply must cite at least {arg} sources"),
            CheckOp::Set => {
                let each: Vec<String> = self.set().iter().flat_map(|set| &set.checks).map(Self::requirement).collect();
                format!("the reply must meet these: {}", each.join("; "))
            }
            CheckOp::Contains => format!("the reply must contain {arg}"),
            CheckOp::NotContains => format!("the reply must not contain {arg}"),
            CheckOp::Section => format!("the reply must have a section headed {arg}"),
            CheckOp::MaxChars => format!("the reply must be at most {arg} characters long"),
            CheckOp::MinChars => format!("the reply must be at least {arg} characters long"),
            CheckOp::JsonSchema => format!("the reply must be only JSON that fits the schema {arg}"),
            CheckOp::ContainsJson => format!("the reply must hold a JSON object that fits the schema {arg}"),
            CheckOp::Levenshtein => format!("the reply must be nearly {arg}"),
            CheckOp::Number => format!("the last number in the reply must be {arg}"),
            CheckOp::ToolCalled => format!("the tool {arg} must be called"),
            CheckOp::Regex => "the reply must have the required form".into(),
            CheckOp::Command => "the work must pass an automatic check".into(),
        };
        let stated = stated.replacen("the reply", self.subject_name(), 1);
        self.why.clone().unwrap_or_else(|| if self.not { stated.replacen("must", "must not", 1) } else { stated })
    }

    /// What shows that a text fails it: the one line that does, or else the start of the whole.
    pub fn evidence(&self, subject: &str) -> String {
        let forbids = self.passes("") == Ok(true) && self.op != CheckOp::MaxChars;
        let culprit = subject.lines().find(|line| forbids && self.passes(line) == Ok(false));
        let what = self.subject_name();
        culprit.map_or_else(
            || format!("{what} is: {}", one_line(subject, 300)),
            |it| format!("{what} has: {}", one_line(it, 300)),
        )
    }

    fn subject_name(&self) -> &'static str {
        match self.on {
            None => "the reply",
            Some(On::Diff) => "the diff",
            Some(On::NewFiles) => "the list of new files",
            Some(On::ChangedFiles) => "the list of changed files",
            Some(On::Commands) => "the list of commands",
        }
    }
}
