//! Requests for a small model: short, for one rule each, and ending with the one thing to do.
//!
//! Such a model copies whatever it reads and cannot quote an anchor, so it gets no history and may only append.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::briefing::{DESCRIPTION, Occasion, ProposalContext, UNWANTED, editable};
use super::reply::read_edit;
use crate::engine::candidate::Draft;
use crate::engine::lineage::Lineage;
use crate::engine::tasks::Example;
use crate::engine::vet::Refusal;
use crate::eval::{Question, Role, schema_of};
use crate::record::{Policy, Source};
use crate::skill::{Edit, Shape};
use crate::text::{clip, one_line, phrase};

const PURPOSE: &str = "You improve the instructions that an AI assistant follows. Answer in JSON.";
const BROKE: &str = "broke this requirement";
const STATE_IT: &str = "The instructions do not state it. Write one rule to add to them, as a direct order to the \
    assistant, that states this requirement. Put the rule in \"content\".";
const ONE_RULE: &str = "Write one short rule to add to the instructions, as a direct order to the assistant, that";
/// Left free, a small model fills a rule with JSON or code more often than not. This holds in any script.
const SENTENCE: &str = r#"^[^"\\\n{\[`<][^"\\\n]{10,250}$"#;
/// Most of its rules are useless, so a round samples several, and the screen chooses.
const SAMPLES: usize = 4;
/// Three failures of this many characters a text, and the rest, fit in 4,096 tokens.
const FAILURES_A_REQUEST: usize = 3;
const LONGEST_TEXT: usize = 600;
const MOST_UNWANTED: usize = 4;

pub const MOST_FAILURES: usize = SAMPLES * FAILURES_A_REQUEST;

pub fn questions(role: Role, context: &ProposalContext, policy: &Policy) -> Vec<Question> {
    let ProposalContext { briefing, skill, .. } = context;
    let brief = Some(&policy.brief)
        .filter(|it| !it.is_empty())
        .map(|it| format!("\n\nThe owner says: {}", clip(it, LONGEST_TEXT)));
    let system = format!("{PURPOSE}\n\n{}{}", editable(skill, false, LONGEST_TEXT), brief.unwrap_or_default());
    let unwanted = context.rejected.iter().rev().filter(|it| it.is_final).take(MOST_UNWANTED);
    let unwanted: String = unwanted.map(|it| format!("\n{}", it.edit.headline(140))).collect();
    let unwanted = if unwanted.is_empty() { unwanted } else { format!("{UNWANTED}:{unwanted}\n\n") };
    let question = |user: String| Question {
        role,
        system: system.clone(),
        user: format!("{unwanted}{user}"),
        schema: schema_of::<Answer>(),
        key: "edits",
    };
    match &briefing.occasion {
        Occasion::Condense => Vec::new(),
        Occasion::Cost(_) => {
            let about = |Example { task, rollout }: &Example| {
                let message = clip(&task.prompt, LONGEST_TEXT);
                let reply = clip(&rollout.output, LONGEST_TEXT);
                question(format!(
                    "Task {}\nMessage: {message}\nReply: {reply}\n\n{ONE_RULE} makes such replies shorter and no less right. Put the rule in \"content\".",
                    task.id
                ))
            };
            briefing.failures.iter().take(SAMPLES).map(about).collect()
        }
        Occasion::Flaw(flaw) => {
            vec![question(format!(
                "Flaw: {}\nFix: {}\n\n{ONE_RULE} mends this. Put the rule in \"content\".",
                flaw.flaw, flaw.fix
            ))]
        }
        _ => {
            let failures = &briefing.failures[..briefing.failures.len().min(MOST_FAILURES)];
            let groups = failures.chunks(failures.len().div_ceil(SAMPLES).max(1));
            groups.enumerate().map(|(place, group)| question(about(group, skill.shape(), place))).collect()
        }
    }
}

fn about(group: &[Example], shape: &Shape, place: usize) -> String {
    let requirement = shared_requirement(group).map(|it| it.trim_end_matches('.'));
    let describe = |Example { task, rollout }: &Example| {
        let mut text = format!("Task {}\nMessage: {}", task.id, clip(&task.prompt, LONGEST_TEXT));
        text += &format!("\nWrong reply: {}", clip(&rollout.output, LONGEST_TEXT));
        for mark in rollout.marks().iter().filter(|mark| !mark.passed && requirement.is_none()) {
            text.extend(mark.broke.as_ref().map(|broke| format!("\nRequirement: {}", clip(broke, LONGEST_TEXT))));
            text.extend(
                (mark.samples.is_empty() && !mark.output.is_empty())
                    .then(|| format!("\nThe test said: {}", clip(&mark.output, LONGEST_TEXT))),
            );
        }
        text
    };
    let order = match requirement {
        // Set out as a sentence it is kept to the letter, which is dependable. The other samples give other wordings.
        Some(requirement) if place == 1 => {
            let (first, rest) = requirement.split_at(requirement.ceil_char_boundary(1));
            format!("Those replies all {BROKE}:\n\n{}{rest}.\n\n{STATE_IT}", first.to_uppercase())
        }
        Some(requirement) => format!("Those replies all {BROKE}: {requirement}.\n\n{STATE_IT}"),
        None if *shape == Shape::Description => {
            format!(
                "{DESCRIPTION} Write one sentence to add, which starts \"Use when\" or \"Not for\". Put it in \"content\"."
            )
        }
        None => format!(
            "{ONE_RULE} says what kind of message this is and how to reply to that kind. Put the rule in \"content\"."
        ),
    };
    group.iter().map(describe).chain([order]).collect::<Vec<String>>().join("\n\n")
}

/// A `why` that all of some failures broke.
fn shared_requirement<'e>(group: &'e [Example]) -> Option<&'e str> {
    let broken = |it: &'e Example| it.rollout.marks().iter().filter_map(|mark| mark.broke.as_deref());
    let is_shared = |why: &&str| {
        group.iter().all(|it| {
            broken(it).any(|own| own == *why) && it.task.checks.iter().any(|check| check.why.as_deref() == Some(why))
        })
    };
    broken(group.first()?).find(is_shared)
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    #[schemars(with = "Vec<AppendedRule>", length(equal = 1))]
    edits: Vec<Value>,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it is read as any other edit")]
struct AppendedRule {
    #[schemars(extend("enum" = ["add"]))]
    op: String,
    #[schemars(extend("enum" = [""]))]
    anchor: String,
    #[schemars(length(max = 400), extend("pattern" = SENTENCE))]
    content: String,
}

pub fn read(answer: Value) -> Option<Vec<Edit>> {
    let items = Answer::deserialize(answer).ok()?.edits;
    Some(items.iter().filter_map(read_edit).take(SAMPLES).collect())
        .filter(|edits: &Vec<Edit>| items.is_empty() || !edits.is_empty())
}

pub fn refuse_echoes(lineage: &mut Lineage, drafts: &mut [Draft], failures: &[Example]) {
    for draft in drafts {
        for edit in std::mem::take(&mut draft.edits) {
            match echo(&edit, failures) {
                None => draft.edits.push(edit),
                Some(reason) => {
                    let refusal =
                        Refusal { edit: Box::new(edit), reason: reason.into(), feedback: None, is_malformed: true };
                    lineage.refuse(refusal, Source::Reflection);
                }
            }
        }
    }
}

/// Why an edit is only an echo of its request, if it is.
fn echo(edit: &Edit, failures: &[Example]) -> Option<&'static str> {
    let wording = phrase(&edit.content);
    let is_echoed = |text: &str| {
        let text = phrase(text);
        wording.contains(&text) && 3 * text.len() > 2 * wording.len()
    };
    if edit.content.contains(BROKE) {
        Some("it repeats the request")
    } else if one_line(&edit.content, 8).replace(' ', "").starts_with("{\"") {
        Some("it is bare JSON, and no instruction")
    } else {
        failures
            .iter()
            .any(|it| is_echoed(&it.rollout.output) || is_echoed(&it.task.prompt))
            .then_some("it only repeats a task's prompt or output")
    }
}
