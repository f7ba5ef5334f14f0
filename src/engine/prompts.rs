//! What the optimizer reads. The prompts are short, and end with the one thing to do:
//! a small model can follow nothing else, and a large one costs less.

use serde_json::{Value, json};

use super::roll_out::Failure;
use super::{Flaw, Rejection};
use crate::eval::{Question, Role, object_schema};
use crate::skill::{Document, SKILL_FILE, Shape, bundle};
use crate::tasks::Task;
use crate::text::{clip, one_line, tagged};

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
const UNWANTED: &str = "The owner does not want these edits, in any wording";
const DESCRIPTION: &str =
    "The instructions are a skill's description, from which alone an agent decides whether to load it.";
const NEARLY_FULL: usize = 300;
const MOST_TOOLS_SHOWN: usize = 12;
/// Of the files beside the main one.
const MOST_BYTES_SHOWN: usize = 64 * 1024;
const HOW_TO_EDIT: &str = "\"add\" puts \"content\" below \"anchor\", or at the end if that is empty. \
    \"replace\" and \"delete\" change \"anchor\", which must quote the instructions exactly.";
pub const MOST_REJECTIONS_SHOWN: usize = 6;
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
    pub trains_scripts: bool,
    pub max_size: Option<usize>,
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
        for (heading, rejected) in [(UNWANTED, unwanted), ("These edits were tried and did not help", useless)] {
            parts.extend((!rejected.is_empty()).then(|| format!("{heading}:\n{}", listed(&rejected))));
        }
        parts.extend(self.success.map(|(task, output)| {
            let (prompt, output) = (clip(&task.prompt, LONGEST_EXAMPLE), clip(output, LONGEST_EXAMPLE));
            format!("A right reply, which must stay right:\nMessage: {prompt}\nReply: {output}")
        }));
        parts.extend(self.failures.iter().map(|failure| self.describe(failure)));
        let size = self.skill.size();
        parts.extend(self.max_size.filter(|limit| size + NEARLY_FULL > *limit).map(|limit| {
            format!(
                "The instructions have {size} bytes and may not pass {limit}, so replace or delete text to make room."
            )
        }));
        parts.push(self.order());
        parts.retain(|part| !part.is_empty());
        let mut system = format!("{PURPOSE}\n\n{}", editable(self.skill, self.trains_scripts));
        if !self.advice.is_empty() {
            system += &format!("\n\nYour advice to yourself from earlier rounds: {}", self.advice);
        }
        let schema = schema(self.skill, self.trains_scripts, self.form, MOST_EDITS_A_REPLY, self.failures.len());
        Question { role: self.role, system, user: parts.join("\n\n"), schema, key: "edits" }
    }

    fn describe(&self, failure: &Failure) -> String {
        let task = failure.task();
        let (prompt, output) = (clip(&task.prompt, LONGEST_PROMPT), clip(failure.output(), LONGEST_OUTPUT));
        let mut text = format!("Task {}\nMessage: {prompt}", task.id);
        text.extend(task.turns.iter().map(|turn| format!("\nThen: {}", clip(turn, LONGEST_EXAMPLE))));
        // The first calls show how it went about the task, and the last where it ended.
        let (tools, half) = (failure.tools(), MOST_TOOLS_SHOWN / 2);
        for (_, call) in tools.iter().enumerate().filter(|(at, _)| *at < half || at + half >= tools.len()) {
            text +=
                &format!("\nTool call: {} {}{}", call.name, call.input, if call.ran { "" } else { " (did not run)" });
        }
        text += &format!("\nWrong reply: {output}");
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
            Form::Rule if *self.skill.shape() == Shape::Description => {
                format!(
                    "{DESCRIPTION} Write one sentence to add, which starts \"Use when\" or \"Not for\". Put it in \"content\"."
                )
            }
            Form::Edits if *self.skill.shape() == Shape::Description => format!(
                "{DESCRIPTION} Propose up to {MOST_EDITS_A_REPLY} small edits to it that say what kind of message it is for, or not \
                 for. {HOW_TO_EDIT} List the ids that an edit should fix in \"tasks\"."
            ),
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
                 copy a task's id or answer. {HOW_TO_EDIT} List the ids that an edit should fix in \"tasks\"."
            ),
        }
    }
}

/// The parts of a skill that an optimizer is shown and may edit, as far as there is room.
fn open_parts(skill: &Document, trains_scripts: bool) -> Vec<(String, String)> {
    let (mut parts, mut room) = (skill.parts(), MOST_BYTES_SHOWN);
    if skill.shape().is_whole() {
        parts.retain(|(name, _)| trains_scripts || !bundle::is_script(name));
        parts.retain(|(name, text)| name.is_empty() || room.checked_sub(text.len()).map(|left| room = left).is_some());
    }
    parts
}

fn editable(skill: &Document, trains_scripts: bool) -> String {
    let parts = open_parts(skill, trains_scripts);
    let name = |own: &'_ str| if parts.len() > 1 && own.is_empty() { SKILL_FILE.to_owned() } else { own.to_owned() };
    let shown: Vec<String> = parts.iter().map(|(own, text)| tagged("instructions", &name(own), text)).collect();
    let context = match skill.shape() {
        Shape::Learned | Shape::Description => {
            format!("{}\n\n", tagged("read-only", "", &clip(&skill.body(), MOST_BYTES_SHOWN)))
        }
        _ => String::new(),
    };
    let which =
        if parts.len() > 1 { "\n\nAn edit's \"file\" is the name of the instructions that it changes." } else { "" };
    format!("{context}{}{which}", shown.join("\n\n"))
}

/// A skill as a critic reads it.
pub fn instructions(skill: &Document) -> String {
    let purpose = Some(skill.description()).filter(|text| !text.is_empty()).map(|text| format!("Purpose: {text}\n\n"));
    purpose.unwrap_or_default() + &tagged("instructions", "", &skill.reading(&[]))
}

fn schema(skill: &Document, trains_scripts: bool, form: Form, most_edits: usize, most_tasks: usize) -> Value {
    let (ops, anchor, most, longest) = match form {
        Form::Edits => {
            (json!(["add", "replace", "delete"]), json!({"type": "string", "maxLength": 600}), most_edits, 1000)
        }
        _ => (json!(["add"]), json!({"type": "string", "enum": [""]}), 1, 400),
    };
    let (parts, mut content) = (open_parts(skill, trains_scripts), json!({"type": "string", "maxLength": longest}));
    let is_latin = skill.reading(&[]).chars().find(|c| c.is_alphabetic()).is_some_and(|c| c.is_ascii());
    if is_latin && !matches!(form, Form::Edits) {
        content["pattern"] = SENTENCE.into();
    }
    let mut edit = json!({
        "op": {"type": "string", "enum": ops},
        "anchor": anchor,
        "content": content,
        "rationale": {"type": "string", "maxLength": longest / 5},
        "tasks": {"type": "array", "items": {"type": "string", "maxLength": 80}, "maxItems": most_tasks},
    });
    if parts.len() > 1 {
        let names: Vec<String> = parts.iter().map(|(name, _)| bundle::place(SKILL_FILE, name)).collect();
        edit["file"] = json!({"type": "string", "enum": names});
    }
    object_schema(json!({"edits": {"type": "array", "items": object_schema(edit), "minItems": 1, "maxItems": most}}))
}

/// Asks for the same instructions in fewer words.
pub fn condense(skill: &Document) -> Question {
    let user = format!(
        "Propose up to {MOST_EDITS_A_REPLY} \"replace\" edits that each say the same in fewer words, such as by merging \
         neighbouring lines. {HOW_TO_EDIT}"
    );
    let (system, schema) =
        (format!("{PURPOSE}\n\n{}", editable(skill, false)), schema(skill, false, Form::Edits, MOST_EDITS_A_REPLY, 0));
    Question { role: Role::Optimizer, system, user, schema, key: "edits" }
}

/// Asks for the one edit that mends a flaw.
pub fn mend(skill: &Document, form: Form, flaw: &Flaw, rejected: &[Rejection], trains_scripts: bool) -> Question {
    let unwanted: Vec<&Rejection> =
        rejected.iter().rev().filter(|it| it.is_final).take(MOST_REJECTIONS_SHOWN).collect();
    let unwanted = (!unwanted.is_empty()).then(|| format!("{UNWANTED}:\n{}\n\n", listed(&unwanted)));
    let order = match form {
        Form::Edits => {
            format!("Make the one smallest edit that mends this, in the instructions' own language. {HOW_TO_EDIT}")
        }
        _ => "Write one short rule to add to the instructions, as a direct order to the assistant, that mends this. \
            Put the rule in \"content\"."
            .into(),
    };
    Question {
        role: Role::Optimizer,
        system: format!("{PURPOSE}\n\n{}", editable(skill, trains_scripts)),
        user: format!("{}Flaw: {}\nFix: {}\n\n{order}", unwanted.unwrap_or_default(), flaw.flaw, flaw.fix),
        schema: schema(skill, trains_scripts, form, 1, 0),
        key: "edits",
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
