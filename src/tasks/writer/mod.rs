//! A model writes tasks: from a correction, or from a skill that has none. What it writes is a row of a task file.

mod miner;
mod project;
mod relapses;
mod requests;
pub mod rules;
mod verdicts;

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

pub use miner::mine;
pub use project::Project;
pub use relapses::broken_rules;
pub use requests::RequestWriter;
pub use verdicts::{EXCHANGES_A_CALL, verdicts};

use crate::eval::{Evaluator, Halt, Question, Role, Sampling, omit, read_loosely, schema_of};
use crate::skill::Document;
use crate::tasks::task_of;
use crate::text::one_line;

pub const DRAFTS_A_CALL: usize = 6;
pub const QUERIES_A_CALL: usize = 16;
const MOST_CHECKS: usize = 4;
const LONGEST_RUBRIC: usize = 400;
const MOST_AVOIDED: usize = 40;
const HOW_TO_SCORE: &str = "\"checks\" are what a program can test in any right reply: \"contains\" or \"not_contains\" a text, \
    a \"section\" with a title, or \"max_chars\". Give each its \"why\", as a rule in plain words, and write none that a right \
    reply could fail. \"rubric\" is one sentence on the substance of a right reply.";

#[derive(Deserialize, JsonSchema)]
struct Drafts<T> {
    #[schemars(with = "Vec<T>", length(min = 1))]
    tasks: Vec<Value>,
    #[serde(skip)]
    form: std::marker::PhantomData<T>,
}

impl<T: JsonSchema + Default + serde::de::DeserializeOwned> Drafts<T> {
    fn schema(most: usize) -> Value {
        let mut schema = schema_of::<Self>();
        schema["properties"]["tasks"]["maxItems"] = most.into();
        schema
    }

    fn read(answer: Value) -> Option<Vec<T>> {
        Some(Self::deserialize(answer).ok()?.tasks.iter().map(read_loosely).collect())
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Draft {
    #[schemars(length(min = 10, max = 1500))]
    prompt: String,
    #[schemars(with = "Vec<DraftCheck>", length(max = MOST_CHECKS))]
    checks: Vec<Value>,
    #[schemars(length(max = LONGEST_RUBRIC))]
    rubric: String,
}

#[derive(JsonSchema)]
#[expect(dead_code, reason = "it is read as any check of a task file")]
struct DraftCheck {
    #[schemars(extend("enum" = ["contains", "not_contains", "section", "max_chars"]))]
    op: String,
    #[schemars(length(max = 80))]
    arg: String,
    #[schemars(length(max = 200))]
    why: String,
    #[schemars(extend("enum" = ["reply", "changed_files", "diff"]))]
    on: String,
}

#[derive(Deserialize, JsonSchema)]
struct Queries {
    #[schemars(with = "Vec<String>", inner(length(min = 10, max = 300)))]
    queries: BTreeSet<String>,
}

/// The checks that are sound. A model may not write a command.
fn sound(mut checks: Vec<Value>) -> Vec<Value> {
    checks.retain(|check| {
        task_of(&json!({"prompt": "p", "checks": [check]}))
            .is_some_and(|it| it.commands().next().is_none() && !it.needs_agent())
    });
    checks
}

fn written(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.trim().is_empty())
}

/// What the owner wants, and the prompts that there are already.
fn guidance(brief: &str, rows: &[Value]) -> String {
    let taken: String = rows
        .iter()
        .rev()
        .take(MOST_AVOIDED)
        .map(|it| format!("\n- {}", one_line(&it["prompt"].to_string(), 100)))
        .collect();
    let parts = [("The owner asks this: ", brief), ("These are taken:", &taken)];
    parts.iter().filter(|(_, text)| !text.is_empty()).map(|(label, text)| format!("\n\n{label}{text}")).collect()
}

/// Adds drafts until there are `count`, or the model has no new ones. A halt leaves those so far.
pub async fn draft(
    evaluator: &Evaluator,
    skill: &Document,
    brief: &str,
    count: usize,
    rows: &mut Vec<Value>,
) -> Result<(), Halt> {
    while rows.len() < count {
        let wanted = DRAFTS_A_CALL.min(count - rows.len());
        let before = rows.len();
        let mut schema = Drafts::<Draft>::schema(wanted);
        omit(&mut schema["properties"]["tasks"]["items"]["properties"]["checks"]["items"], "on");
        let question = Question {
            role: Role::Optimizer,
            system: format!(
                "You write tests for an AI assistant with these instructions. Answer in JSON.\n\n{}",
                skill.with_purpose()
            ),
            user: format!(
                "Write {wanted} tasks. Each \"prompt\" is a message that a user might really send, with any text that it needs \
                 inside it, and gives no hint of the instructions. Vary the subject and the difficulty. {HOW_TO_SCORE}{}",
                guidance(brief, rows)
            ),
            schema,
            key: "tasks",
        };
        let answer = evaluator.caller.ask(question, Sampling::Fresh, Drafts::<Draft>::read).await?;
        let answer = answer
            .map_err(|reason| evaluator.caller.give_up(Role::Optimizer, &reason, "use a model that can write JSON"))?;
        for Draft { prompt, checks, rubric } in answer.into_iter().take(wanted) {
            let row = json!({"prompt": prompt, "checks": sound(checks), "rubric": written(&rubric)});
            let Some(key) = task_of(&row).filter(|task| task.can_be_scored()).map(|task| task.key()) else { continue };
            if !rows.iter().filter_map(task_of).any(|task| task.key() == key) {
                rows.push(row);
            }
        }
        if rows.len() == before {
            break;
        }
    }
    Ok(())
}

/// Messages that should load a skill, and near misses that should not. `siblings` are the other skills' texts.
pub async fn queries(
    evaluator: &Evaluator,
    skill: &Document,
    siblings: &BTreeMap<String, String>,
    count: usize,
) -> Result<Vec<Value>, Halt> {
    let line = |(name, text): (&String, &String)| {
        format!("\n- {name}: {}", one_line(&Document::new(text.clone()).description(), 200))
    };
    let others: String = siblings.iter().take(MOST_AVOIDED).map(line).collect();
    let mut rows = Vec::<Value>::new();
    let model = &evaluator.caller.spec(Role::Optimizer).label;
    for (should_trigger, kind) in [
        (true, "that this skill is for, in varied words, some of which do not use its own terms".to_owned()),
        (
            false,
            format!("that look close to this skill's job and are not for it. Some may be for other skills.{others}"),
        ),
    ] {
        let first = rows.len();
        let end = rows.len() + (count + usize::from(should_trigger)) / 2;
        while rows.len() < end {
            let wanted = QUERIES_A_CALL.min(end - rows.len());
            let before = rows.len();
            let taken: String =
                rows[first..].iter().rev().take(MOST_AVOIDED).map(|it| format!("\n- {}", it["query"])).collect();
            let heading = if taken.is_empty() { "" } else { "\n\nThese are taken:" };
            let mut schema = schema_of::<Queries>();
            ["minItems", "maxItems"]
                .into_iter()
                .for_each(|bound| schema["properties"]["queries"][bound] = wanted.into());
            let question = Question {
                role: Role::Optimizer,
                system: format!(
                    "You test when an AI assistant loads this skill. Answer in JSON.\n\n{}",
                    skill.with_purpose()
                ),
                user: format!("Write {wanted} different messages of users {kind}{heading}{taken}"),
                schema,
                key: "queries",
            };
            let read = |answer: Value| Some(Queries::deserialize(answer).ok()?.queries).filter(|it| !it.is_empty());
            let answer = evaluator.caller.ask(question, Sampling::Fresh, read).await?;
            let queries = answer.map_err(|reason| {
                evaluator.caller.give_up(Role::Optimizer, &reason, "use a model that can write JSON")
            })?;
            for query in queries.into_iter().take(wanted) {
                let row =
                    json!({"query": query, "should_trigger": should_trigger, "labelled_by": format!("model: {model}")});
                rows.extend(rows.iter().all(|other| other["query"] != row["query"]).then_some(row));
            }
            if rows.len() == before {
                break;
            }
        }
    }
    Ok(rows)
}
