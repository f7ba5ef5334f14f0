//! The prompts that stand in for tasks.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::eval::{Evaluator, Halt, Measured, Question, Role, Sampling, object_schema};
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
    let prompt = object_schema(json!({
        "aspect": {"type": "string", "maxLength": 80}, "prompt": {"type": "string", "minLength": 10, "maxLength": 1500},
    }));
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
        schema: object_schema(
            json!({"prompts": {"type": "array", "items": prompt, "minItems": count, "maxItems": count}}),
        ),
        key: "prompts",
    }
}

fn read(answer: Value) -> Option<Vec<Prompt>> {
    let prompt = |item: &Value| {
        let prompt = item["prompt"].as_str().or(item.as_str())?.trim();
        let aspect = one_line(item["aspect"].as_str().unwrap_or_default(), 80);
        (!prompt.is_empty()).then(|| Prompt { aspect, prompt: prompt.to_owned() })
    };
    Some(answer["prompts"].as_array()?.iter().filter_map(prompt).collect())
}
