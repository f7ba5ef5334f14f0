//! What a command has to say, in words and as JSON, and how it exits.

use std::process::ExitCode;

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::Error;
use crate::eval::Spend;
use crate::report::{self, Format};
use crate::store::Ending;

/// The exit code of a check that ran and failed.
pub const CHECK_FAILED: u8 = 1;

pub struct Output {
    json: Value,
    text: Text,
    wants_json: bool,
    /// What went wrong beside the result. The worst sets the exit code.
    errors: Vec<Error>,
    code: u8,
}

pub enum Text {
    Prose(String),
    /// A file's bytes.
    Exact(String),
    Patch(String),
    /// For stderr, where stdout must stay empty.
    Note(String),
    Nothing,
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        Self::Prose(text)
    }
}

impl Output {
    pub fn new(result: &impl Serialize, text: impl Into<Text>) -> Self {
        Self { json: json!(result), text: text.into(), wants_json: false, errors: Vec::new(), code: 0 }
    }

    /// For a command that has spoken by other means.
    pub fn silent() -> Self {
        Self::new(&(), Text::Nothing)
    }

    /// A failure has no result, but it may have a bill.
    pub fn failure(error: Error) -> Self {
        let fields = match &error.bill {
            Some(bill) => {
                json!({"outcome": "unmeasured", "calls": bill.calls, "tokens": bill.tokens, "cost": bill.cost, "error": error})
            }
            None => json!({"error": error}),
        };
        Self::new(&fields, Text::Nothing).with_errors([error])
    }

    /// What a command in the background left. Its errors are in its log.
    pub fn of_ending(Ending { json, text, code }: &Ending) -> Self {
        Self::new(json, if text.is_empty() { Text::Nothing } else { text.clone().into() }).exiting(*code)
    }

    pub fn ending(&self) -> Ending {
        let text = if let Text::Prose(text) = &self.text { text.clone() } else { String::new() };
        Ending { json: self.json.clone(), text, code: self.exit_code() }
    }

    fn exit_code(&self) -> u8 {
        self.errors.iter().map(Error::exit_code).fold(self.code, u8::max)
    }

    /// Adds the fields of another object.
    pub fn and(mut self, more: &impl Serialize) -> Self {
        if let (Some(fields), Value::Object(more)) = (self.json.as_object_mut(), json!(more)) {
            fields.extend(more);
        }
        self
    }

    pub fn costing(self, spent: Spend) -> Self {
        self.and(&json!({"calls": spent.calls, "tokens": spent.tokens, "cost": spent.dollars()}))
    }

    pub fn in_format(self, format: Format) -> Self {
        Self { wants_json: matches!(format, Format::Json), ..self }
    }

    pub fn passing_if(self, has_passed: bool) -> Self {
        self.exiting(if has_passed { 0 } else { CHECK_FAILED })
    }

    pub fn exiting(self, code: u8) -> Self {
        Self { code, ..self }
    }

    pub fn with_errors(mut self, errors: impl IntoIterator<Item = Error>) -> Self {
        self.errors.extend(errors);
        self
    }

    pub fn print(&self, wants_json: bool) -> ExitCode {
        match &self.text {
            _ if (wants_json || self.wants_json) && !self.json.is_null() => report::print_json(&self.json),
            Text::Prose(text) => report::print(text),
            Text::Exact(text) => report::print_raw(text),
            Text::Patch(patch) => report::print_patch(patch),
            Text::Note(text) => report::note(text),
            Text::Nothing => {}
        }
        self.errors.iter().for_each(report::error);
        self.exit_code().into()
    }
}
