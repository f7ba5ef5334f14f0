//! A check on an output: its argument, and what passes it.

mod plain_words;
mod tool_calls;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use tool_calls::shell_command;

use super::matching::{anls, citations, folded, has_section, is_answer, mentions, normalized, recall, unfenced};
use super::number::last_number;
use crate::model::ToolCall;
use crate::text::{json_objects, phrase};

const MOST_BRACES: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CheckOp {
    Contains,
    NotContains,
    Regex,
    Section,
    MaxChars,
    MinChars,
    JsonSchema,
    Number,
    ToolCalled,
    Command,
    Equals,
    StartsWith,
    ContainsAny,
    Mentions,
    OneOf,
    MinCitations,
    Set,
    ContainsJson,
    Levenshtein,
    Anls,
}

/// Counts a reply as it is, with its outer space.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LengthUnit {
    CodePoints,
    Utf16,
}

/// What a check reads in the place of the reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum On {
    Diff,
    /// The paths of the files that the agent made, one on a line.
    NewFiles,
    /// The same for every file that it made, changed or deleted.
    ChangedFiles,
    /// The shell commands that it ran, each from the start of a line.
    Commands,
}

/// The argument of a `set`.
#[derive(Deserialize)]
struct Set {
    checks: Vec<Check>,
    /// The weighted share that must pass. None is all.
    threshold: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub op: CheckOp,
    pub arg: Value,
    /// The requirement in plain words, which is what the optimizer reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// How far a `number` or a `levenshtein` may be off.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tolerance: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<LengthUnit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<On>,
    /// Turns the check round.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not: bool,
    /// Whether case matters to `contains`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub case: bool,
    /// Whether the reply is read as other tools read it: untrimmed, not normalised, and with no regard for words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub literal: bool,
    /// Whether JSON in a code fence fails.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bare: bool,
    /// Whether the words `TOOL_CALL: name` count as a call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub or_marker: bool,
}

impl Check {
    pub fn name(&self) -> String {
        self.op.to_string()
    }

    /// Gives the argument the type that the check needs, or says what is wrong with it.
    pub fn validated(mut self) -> Result<Self, String> {
        let text = super::cell::scalar(&self.arg).filter(|text| !text.is_empty());
        let needs = |what: &str| format!("a `{}` check whose `arg` is not {what}", self.name());
        self.arg = match self.op {
            CheckOp::MaxChars | CheckOp::MinChars | CheckOp::MinCitations => {
                let length = text.and_then(|text| text.trim().trim_end_matches(".0").parse::<u64>().ok());
                length.ok_or_else(|| needs("a whole number"))?.into()
            }
            CheckOp::ContainsAny | CheckOp::OneOf | CheckOp::Anls => {
                let texts: Option<Vec<String>> = self.items().iter().map(super::cell::scalar).collect();
                texts.filter(|texts| !texts.is_empty()).ok_or_else(|| needs("a list of texts"))?.into()
            }
            CheckOp::Set => {
                let Set { checks, threshold } = self.set().ok_or_else(|| needs("a table with `checks`"))?;
                let checks = checks.into_iter().map(Self::validated).collect::<Result<Vec<Self>, String>>()?;
                if checks
                    .iter()
                    .any(|check| matches!(check.op, CheckOp::Command | CheckOp::ToolCalled) || check.on.is_some())
                {
                    return Err(needs("made of checks on the text alone"));
                }
                serde_json::json!({"checks": checks, "threshold": threshold})
            }
            CheckOp::Number => {
                let number = text.and_then(|text| text.trim().parse::<f64>().ok());
                number.filter(|n| n.is_finite()).ok_or_else(|| needs("a number"))?.into()
            }
            CheckOp::JsonSchema | CheckOp::ContainsJson => {
                let parsed = self.arg.as_str().and_then(|text| serde_json::from_str(text).ok());
                let schema = parsed.unwrap_or_else(|| self.arg.clone());
                jsonschema::validator_for(&schema)
                    .map_err(|cause| format!("a JSON schema that is not valid: {cause}"))?;
                schema
            }
            _ => text.ok_or_else(|| needs("some text"))?.into(),
        };
        if self.op == CheckOp::Regex {
            fancy_regex::Regex::new(self.text()).map_err(|cause| format!("a regex that does not compile: {cause}"))?;
        }
        if self
            .tolerance
            .is_some_and(|tolerance| tolerance < 0.0 || !matches!(self.op, CheckOp::Number | CheckOp::Levenshtein))
        {
            return Err("a `tolerance` that is negative, or not on a `number` check".into());
        }
        if self.weight.is_some_and(|weight| weight <= 0.0 || weight > 1e9) {
            return Err("a `weight` that is not above 0".into());
        }
        Ok(self)
    }

    fn set(&self) -> Option<Set> {
        Set::deserialize(&self.arg).ok()
    }

    fn items(&self) -> &[Value] {
        self.arg.as_array().map_or(std::slice::from_ref(&self.arg), Vec::as_slice)
    }

    /// The texts that a right answer holds, or one of which it does.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        let gives_answers = matches!(
            self.op,
            CheckOp::Contains
                | CheckOp::ContainsAny
                | CheckOp::Equals
                | CheckOp::Mentions
                | CheckOp::OneOf
                | CheckOp::Anls
        );
        self.items().iter().filter_map(Value::as_str).filter(move |_| gives_answers && !self.not)
    }

    /// What a reply that fails it still earns.
    pub fn partial_credit(&self, output: &str) -> f64 {
        match self.op {
            CheckOp::Mentions if !self.not => recall(self.text(), output),
            CheckOp::Anls => self.answers().map(|answer| anls(answer, output)).fold(0.0, f64::max),
            _ => 0.0,
        }
    }

    pub fn text(&self) -> &str {
        self.arg.as_str().unwrap_or_default()
    }

    /// The text that it is about.
    pub fn subject(&self, reply: &str, diff: &str, calls: &[ToolCall]) -> String {
        let lines: Vec<&str> = diff.lines().collect();
        let new_file = |pair: &[&str]| {
            Some(pair[0].rsplit_once(" b/").filter(|_| pair[1].starts_with("new file mode"))?.1.to_owned() + "\n")
        };
        match self.on {
            None => reply.to_owned(),
            Some(On::Diff) => diff.to_owned(),
            Some(On::Commands) => calls.iter().filter_map(shell_command).map(|line| line + "\n").collect(),
            Some(On::NewFiles) => lines.windows(2).filter_map(new_file).collect(),
            Some(On::ChangedFiles) => {
                let headers = lines.iter().filter_map(|line| line.strip_prefix("diff --git "));
                headers.filter_map(|header| Some(header.rsplit_once(" b/")?.1.to_owned() + "\n")).collect()
            }
        }
    }

    /// Whether only a program that reports its tool calls can be held to it.
    pub fn needs_tool_calls(&self) -> bool {
        (self.op == CheckOp::ToolCalled && !self.or_marker) || self.on == Some(On::Commands)
    }

    /// Whether an output passes, for the checks that need nothing else.
    pub fn passes(&self, output: &str) -> Result<bool, String> {
        self.is_so(output).map(|is_so| is_so != self.not)
    }

    fn is_so(&self, output: &str) -> Result<bool, String> {
        let comparable = |text: &str| match (self.literal, self.case) {
            (true, true) => text.to_owned(),
            (true, false) => text.to_lowercase(),
            (false, true) => normalized(text),
            (false, false) => folded(text),
        };
        let has = |text: &str| comparable(output).contains(&comparable(text));
        let plain = |text: &str| if self.literal { text.to_owned() } else { normalized(text) };
        let trimmed = if self.literal { output } else { output.trim() };
        let holds = || has(self.text());
        let texts = || self.items().iter().filter_map(Value::as_str);
        let length = match self.unit {
            None => output.trim().chars().count(),
            Some(LengthUnit::CodePoints) => output.chars().count(),
            Some(LengthUnit::Utf16) => output.encode_utf16().count(),
        } as f64;
        let number = self.arg.as_f64().unwrap_or_default();
        Ok(match self.op {
            CheckOp::Contains => holds(),
            CheckOp::NotContains => !holds(),
            CheckOp::ContainsAny => texts().any(has),
            CheckOp::Equals => plain(trimmed) == plain(if self.literal { self.text() } else { self.text().trim() }),
            CheckOp::StartsWith => {
                plain(if self.literal { output } else { output.trim_start() }).starts_with(&plain(self.text()))
            }
            CheckOp::Mentions if self.literal && !phrase(self.text()).trim().is_empty() => {
                phrase(output).contains(phrase(self.text()).trim())
            }
            CheckOp::Mentions => mentions(self.text(), output),
            CheckOp::OneOf => texts().any(|answer| is_answer(answer, output)),
            CheckOp::Anls => texts().any(|answer| anls(answer, output) == 1.0),
            CheckOp::ContainsJson => {
                json_objects(output, MOST_BRACES).iter().any(|object| jsonschema::is_valid(&self.arg, object))
            }
            CheckOp::Levenshtein => {
                let most = self.tolerance.unwrap_or(0.0) as usize;
                let own = self.text().chars().count();
                trimmed.chars().count().abs_diff(own) <= most && strsim::levenshtein(trimmed, self.text()) <= most
            }
            CheckOp::MinCitations => citations(output) as f64 >= number,
            CheckOp::Set => {
                let Set { checks, threshold } = self.set().ok_or("a set has no checks")?;
                let mut weights = [0.0; 2];
                for check in checks {
                    weights[usize::from(check.passes(output)?)] += check.weight.unwrap_or(1.0);
                }
                weights[1] >= threshold.unwrap_or(1.0) * (weights[0] + weights[1])
            }
            CheckOp::MaxChars => length <= number,
            CheckOp::MinChars => length >= number,
            CheckOp::Section => has_section(output, self.text()),
            CheckOp::Number => {
                last_number(output).is_some_and(|found| (found - number).abs() <= self.tolerance.unwrap_or(0.0) + 1e-9)
            }
            CheckOp::JsonSchema => serde_json::from_str(&if self.bare { output.into() } else { unfenced(output) })
                .is_ok_and(|value| jsonschema::is_valid(&self.arg, &value)),
            CheckOp::Regex => fancy_regex::Regex::new(self.text())
                .and_then(|pattern| pattern.is_match(trimmed))
                .map_err(|cause| format!("a regex could not be run: {cause}"))?,
            CheckOp::ToolCalled | CheckOp::Command => {
                return Err(format!("`{}` needs more than the output", self.name()));
            }
        })
    }

    /// Whether an output could pass it while saying nothing true.
    pub fn is_shape(&self) -> bool {
        matches!(
            self.op,
            CheckOp::Section | CheckOp::MaxChars | CheckOp::MinChars | CheckOp::NotContains | CheckOp::JsonSchema
        )
    }
}

impl super::Task {
    /// `expect` is equality apart from case, outer space and final punctuation.
    pub fn meets_expectation(&self, output: &str) -> Option<bool> {
        let plain = |text: &str| {
            let is_final = |c: char| c.is_whitespace() || ".,;:!?。！？…".contains(c);
            let bare = Some(text.trim().trim_end_matches(is_final)).filter(|bare| !bare.is_empty());
            folded(&bare.unwrap_or(text.trim()).replace("\r\n", "\n"))
        };
        Some(plain(self.expect.as_ref()?) == plain(output))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::Task;
    use super::*;

    #[test]
    fn checks_tell_a_right_output_from_a_near_miss() {
        let schema = json!({"type": "object", "required": ["a"]});
        for (op, arg, right, wrong) in [
            ("contains", json!("Key"), "a KEY b", "kay"),
            ("not_contains", json!("sorry"), "fine", "Sorry!"),
            ("regex", json!(r"^(?!no)\w+$"), "yes\n", "nope"),
            ("section", json!("Key Risks"), "x\n## 2. Key risks\ny", "There are key risks here."),
            ("section", json!("Key Risks"), "**Key Risks:** few", "## Key Riskset"),
            ("section", json!("Undo"), "Undo\n---\nx", "```sh\n# undo\nUndo: x\n```"),
            ("contains", json!("can't café"), "Can’t cafe\u{301}", "cant café"),
            ("contains", json!("straße"), "STRASSE", "strase"),
            ("mentions", json!("cat"), "The cat's bowl", "category"),
            ("mentions", json!("C++"), "in c++.", "in C"),
            ("mentions", json!("?"), "so?", "so"),
            ("mentions", json!("서울"), "서울입니다", "부산"),
            ("one_of", json!(["U.K."]), "Let me see.\n\nthe UK", "UK or Ireland"),
            ("one_of", json!(["3,000"]), "<Answer>3000</Answer> I think", "3.000"),
            ("one_of", json!(["A"]), "a.", "the"),
            ("one_of", json!(["-5"]), "−5", "5"),
            ("anls", json!(["$1,200"]), "I read it.\n<answer> $1,200 </answer>", "1200"),
            ("contains_json", json!({"required": ["a"]}), "So {x} {\"a\": 1}.", "{\"b\": {\"a\": 1}}"),
            ("max_chars", json!("3"), " äöü\n", "abcd"),
            ("min_chars", json!(3), "abc", "ab "),
            ("json_schema", schema, "```json\n{\"a\": 1}\n```", "Here: {\"a\": 1}"),
            ("number", json!(-5), "From 3 it fell to -5.", "5"),
            ("number", json!(5), "pages 3-5", "5.5"),
            ("number", json!(1200.5), "$1,200.50", "200.5"),
        ] {
            let check: Check = serde_json::from_value(json!({"op": op, "arg": arg})).unwrap();
            let check = check.validated().unwrap();
            assert_eq!((check.passes(right), check.passes(wrong)), (Ok(true), Ok(false)), "{op} {right}");
        }
    }

    #[test]
    fn commands_are_read_alike_from_every_agent() {
        let check: Check = serde_json::from_value(json!({"op": "contains", "arg": "x", "on": "commands"})).unwrap();
        let calls = [
            ("Bash", r#"{"command":"uv run \"a\""}"#, true),
            ("command_execution", "/bin/bash -lc 'make test'", true),
            ("Bash", r#"{"command":"refused"}"#, false),
            ("Read", r#"{"path":"a"}"#, true),
        ];
        let calls = calls.map(|(name, input, ran)| ToolCall { name: name.into(), input: input.into(), ran });
        assert_eq!(check.subject("", "", &calls), "uv run \"a\"\nmake test\n");
    }

    #[test]
    fn a_near_miss_earns_part_of_the_score_with_or_without_spaces() {
        assert_eq!(recall("parcel arrives tomorrow morning", "parcel arrives tomorrow evening"), 0.75);
        assert!((0.7..0.9).contains(&recall("荷物は明日の午前に届きます", "荷物は明日の午後に届きます")));
    }

    #[test]
    fn expect_ignores_only_case_space_and_final_punctuation() {
        let meets = |expect: &str, output| {
            Task { expect: Some(expect.into()), ..Task::default() }.meets_expectation(output).unwrap()
        };
        assert!(meets("delivery", " Delivery.\n"));
        for (expect, output) in [("1", "100"), ("5", "-5"), ("5", ".5"), ("C", "C#"), ("?", "!"), ("a", "a b")] {
            assert!(!meets(expect, output), "{expect} against {output}");
        }
    }
}
