//! The prompts that stand in for tasks.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::eval::{Evaluator, Halt, Measured, Question, Role, Sampling, read_loosely, schema_of};
use crate::record::Prompt;
use crate::skill::Document;
use crate::tasks::Task;
use crate::text::{one_line, phrase};

pub const FEWEST_PROMPTS: usize = 3;
const POOL: usize = 5;
const MOST_ASKED: usize = 3;
const MOST_AVOIDED: usize = 16;

/// As tasks with nothing to check, named by a letter and their place.
pub fn as_tasks(prompts: &[Prompt], letter: char) -> Vec<Task> {
    let task = |(at, it): (usize, &Prompt)| Task {
        id: format!("{letter}{}", at + 1),
        prompt: it.prompt.clone(),
        ..Task::default()
    };
    prompts.iter().enumerate().map(task).collect()
}

/// The prompts that were given, made up to a pool if they are too few.
pub async fn fill(evaluator: &Evaluator, skill: &Document, given: &[Prompt]) -> Result<Vec<Prompt>, Halt> {
    if given.len() >= FEWEST_PROMPTS {
        return Ok(given.to_vec());
    }
    let written = write(evaluator, skill, given, FEWEST_PROMPTS - given.len()..=POOL - given.len()).await?;
    let hint = "use another optimizer, or write the prompts in evolve-benchmark.md beside the skill";
    Ok([given, &written.map_err(|reason| evaluator.caller.give_up(Role::Optimizer, &reason, hint))?].concat())
}

/// New prompts, none of them among those `known`.
pub(super) async fn write(
    evaluator: &Evaluator,
    skill: &Document,
    known: &[Prompt],
    wanted: std::ops::RangeInclusive<usize>,
) -> Result<Measured<Vec<Prompt>>, Halt> {
    let mut written = Vec::<Prompt>::new();
    let mut fault = None;
    let mut seen: HashSet<String> = known.iter().map(|it| phrase(&it.prompt)).collect();
    for _ in 0..MOST_ASKED {
        let question = question(skill, &[known, &written].concat(), wanted.end() - written.len());
        // A reply with nothing new counts as a failure, so that a resume asks again.
        let read_new = |answer| read(answer).filter(|all| all.iter().any(|it| !seen.contains(&phrase(&it.prompt))));
        match evaluator.caller.ask(question, Sampling::Fresh, read_new).await? {
            Ok(prompts) => written.extend(prompts.into_iter().filter(|it| seen.insert(phrase(&it.prompt)))),
            Err(reason) => fault = Some(reason),
        }
        written.truncate(*wanted.end());
        if wanted.contains(&written.len()) {
            return Ok(Ok(written));
        }
    }
    let too_few =
        format!("it wrote {}, and it takes {}", crate::text::count(written.len(), "distinct prompt"), wanted.start());
    Ok(Err(fault.filter(|_| written.is_empty()).unwrap_or(too_few)))
}

fn question(skill: &Document, known: &[Prompt], count: usize) -> Question {
    let taken: String =
        known.iter().rev().take(MOST_AVOIDED).map(|it| format!("\n- {}", one_line(&it.prompt, 100))).collect();
    let taken = if taken.is_empty() { taken } else { format!("These are taken, so write others:{taken}\n\n") };
    let mut schema = schema_of::<Answer>();
    ["minItems", "maxItems"].into_iter().for_each(|bound| schema["properties"]["prompts"][bound] = count.into());
    Question {
        role: Role::Optimizer,
        system: format!(
            "You test an AI assistant that follows these instructions. Answer in JSON.\n\n{}",
            skill.with_purpose()
        ),
        user: format!(
            "{taken}Write {count} messages that users might really send to this assistant. Each exercises another aspect \
             of the instructions, and they vary in domain, difficulty and amount of detail. Each stands alone, with any \
             text that it needs inside it. Put each message in \"prompt\", and a few words on what it tests in \"aspect\"."
        ),
        schema,
        key: "prompts",
    }
}

#[derive(Deserialize, JsonSchema)]
struct Answer {
    #[schemars(with = "Vec<Draft>")]
    prompts: Vec<Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Draft {
    #[schemars(length(max = 80))]
    aspect: String,
    #[schemars(length(min = 10, max = 1500))]
    prompt: String,
}

fn read(answer: Value) -> Option<Vec<Prompt>> {
    let prompt = |item: &Value| {
        let Draft { aspect, prompt } = read_loosely(item);
        let prompt = item.as_str().unwrap_or(&prompt).trim();
        (!prompt.is_empty()).then(|| Prompt { aspect: one_line(&aspect, 80), prompt: prompt.to_owned() })
    };
    Some(Answer::deserialize(answer).ok()?.prompts.iter().filter_map(prompt).collect())
}
