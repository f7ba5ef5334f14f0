//! What the optimizer reads. The prompts are short, and end with the one thing to do:
//! a small model can follow nothing else, and a large one costs less.

use serde_json::{Value, json};

use super::Rejection;
use super::roll_out::Failure;
use crate::eval::{Question, Role, object_schema};
use crate::skill::Document;
use crate::tasks::Task;
use crate::text::{clip, one_line};

const PURPOSE: &str = "You improve the instructions that an AI assistant follows. Answer in JSON.";
/// An edit that holds these words has copied the request.
pub const BROKE: &str = "broke this requirement";
const STATE_IT: &str = "The instructions do not state it. Write one rule to add to them, as a direct order to the \
    assistant, that states this requirement. Put the rule in \"content\".";
/// Left free, a small model fills a rule with JSON or code more often than not.
const SENTENCE: &str = r#"^[A-Z][^"\\\n]{10,250}$"#;
const LONGEST_PROMPT: usize = 1500;
const LONGEST_OUTPUT: usize = 1500;
const LONGEST_EXAMPLE: usize = 240;
const LONGEST_HEADLINE: usize = 140;
const LONGEST_REASON: usize = 400;
pub const LONGEST_ADVICE: usize = 300;
pub const MOST_EDITS_A_REPLY: usize = 3;

/// What the optimizer is asked to write.
#[derive(Clone, Copy)]
pub enum Form<'a> {
    /// One new rule that states a requirement which every failure broke.
    Requirement(&'a str),
    /// The same, with the requirement set out as a sentence. A small model then keeps to its words, which is
    /// dependable, but gives the screen only one wording to choose from.
    Quotation(&'a str),
    /// One new rule, for a model that cannot quote an anchor.
    Rule,
    Edits,
}

pub struct Reflection<'a> {
    pub role: Role,
    pub form: Form<'a>,
    pub skill: &'a Document,
    pub advice: &'a str,
    /// What a slow update knows about the epoch.
    pub preface: &'a str,
    pub failures: &'a [Failure<'a>],
    pub success: Option<(&'a Task, &'a str)>,
    pub rejected: Vec<&'a Rejection>,
}

impl Reflection<'_> {
    pub fn question(&self) -> Question {
        let mut parts = vec![self.preface.to_owned()];
        let (unwanted, useless): (Vec<&Rejection>, Vec<&Rejection>) = self.rejected.iter().partition(|it| it.is_final);
        for (heading, rejected) in [
            ("The owner does not want these edits, in any wording", unwanted),
            ("These edits were tried and did not help", useless),
        ] {
            parts.extend((!rejected.is_empty()).then(|| format!("{heading}:\n{}", listed(&rejected))));
        }
        parts.extend(self.success.map(|(task, output)| {
            let (prompt, output) = (clip(&task.prompt, LONGEST_EXAMPLE), clip(output, LONGEST_EXAMPLE));
            format!("A right reply, which must stay right:\nMessage: {prompt}\nReply: {output}")
        }));
        parts.extend(self.failures.iter().map(|failure| self.describe(failure)));
        parts.push(self.order());
        parts.retain(|part| !part.is_empty());
        let mut system = format!("{PURPOSE}\n\n<instructions>\n{}\n</instructions>", self.skill.body().trim());
        if !self.advice.is_empty() {
            system += &format!("\n\nYour advice to yourself from earlier rounds: {}", self.advice);
        }
        Question { role: self.role, system, user: parts.join("\n\n"), schema: self.schema(), key: "edits" }
    }

    fn describe(&self, failure: &Failure) -> String {
        let task = failure.task();
        let (prompt, output) = (clip(&task.prompt, LONGEST_PROMPT), clip(failure.output(), LONGEST_OUTPUT));
        let mut text = format!("Task {}\nMessage: {prompt}\nWrong reply: {output}", task.id);
        if matches!(self.form, Form::Rule | Form::Edits) {
            text.extend(
                failure.broken().map(|requirement| format!("\nRequirement: {}", clip(requirement, LONGEST_OUTPUT))),
            );
        }
        if !task.sections.is_empty() {
            text += &format!("\nEdit only these sections for it: {}", task.sections.join(", "));
        }
        text
    }

    fn order(&self) -> String {
        match self.form {
            Form::Requirement(requirement) => {
                format!("Those replies all {BROKE}: {}.\n\n{STATE_IT}", requirement.trim_end_matches('.'))
            }
            Form::Quotation(requirement) => {
                let requirement = requirement.trim_end_matches('.');
                let (first, rest) = requirement.split_at(requirement.ceil_char_boundary(1));
                format!("Those replies all {BROKE}:\n\n{}{rest}.\n\n{STATE_IT}", first.to_uppercase())
            }
            Form::Rule => "Write one short rule to add to the instructions, as a direct order to the assistant, that \
                says what kind of message this is and how to reply to that kind. Put the rule in \"content\"."
                .into(),
            Form::Edits => format!(
                "Propose up to {MOST_EDITS_A_REPLY} small edits to the instructions, each for one cause of these failures. \
                 Say when a rule applies, so that it helps on new messages of that kind and leaves others alone. Never \
                 copy a task's id or answer. \"add\" puts \"content\" below \"anchor\", or at the end if that is empty. \
                 \"replace\" and \"delete\" change \"anchor\", which must quote the instructions exactly. List the ids \
                 that an edit should fix in \"tasks\"."
            ),
        }
    }

    fn schema(&self) -> Value {
        let (ops, anchor, most, longest) = match self.form {
            Form::Edits => (
                json!(["add", "replace", "delete"]),
                json!({"type": "string", "maxLength": 600}),
                MOST_EDITS_A_REPLY,
                1000,
            ),
            _ => (json!(["add"]), json!({"type": "string", "enum": [""]}), 1, 400),
        };
        let mut content = json!({"type": "string", "maxLength": longest});
        let is_latin = self.skill.body().chars().find(|c| c.is_alphabetic()).is_some_and(|c| c.is_ascii());
        if is_latin && !matches!(self.form, Form::Edits) {
            content["pattern"] = SENTENCE.into();
        }
        let edit = object_schema(json!({
            "op": {"type": "string", "enum": ops},
            "anchor": anchor,
            "content": content,
            "rationale": {"type": "string", "maxLength": longest / 5},
            "tasks": {"type": "array", "items": {"type": "string", "maxLength": 80}, "maxItems": self.failures.len()},
        }));
        object_schema(json!({"edits": {"type": "array", "items": edit, "minItems": 1, "maxItems": most}}))
    }
}

fn listed(rejected: &[&Rejection]) -> String {
    let line = |it: &&Rejection| {
        // What follows a colon is a tally or a task of `val`, which the optimizer may not see.
        let reason = if it.is_final { &it.reason } else { it.reason.split(':').next().unwrap_or_default() };
        format!("{} ({})", it.edit.headline(LONGEST_HEADLINE), one_line(reason, LONGEST_REASON))
    };
    rejected.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// Asks the optimizer to rewrite its advice to itself.
pub fn advice(role: Role, earlier: &str, kept: &[String], rejected: &[&Rejection]) -> Question {
    let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
    let user = format!(
        "Your edits that helped:\n{}\n\nYour edits that did not:\n{}\n\nYour advice to yourself so far: {}\n\n\
         Rewrite that advice in one or two sentences: what kind of edit works here, and what kind does not?",
        or_none(kept.join("\n")),
        or_none(listed(rejected)),
        or_none(earlier.to_owned()),
    );
    let schema = object_schema(json!({"advice": {"type": "string", "maxLength": LONGEST_ADVICE}}));
    Question { role, system: PURPOSE.into(), user, schema, key: "advice" }
}
