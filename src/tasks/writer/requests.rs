//! A model writes ordinary requests, each of which gives occasion for several rules and names none.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Project;
use crate::eval::{Evaluator, Halt, Measured, Question, Role, Sampling, schema_of};
use crate::skill::Document;
use crate::tasks::{AUDIT_TAG, Rule, Task};
use crate::text::{one_line, tagged};

const METHOD: &str = "You write requests that test whether an AI keeps some rules. It will do each request twice, once with the \
    instructions below and once without, and a judge will say which rules applied and which were obeyed. Each attempt is expensive, so \
    one request should give real occasion for as many of the rules as fit it naturally, and together they should bring up every rule \
    that you are given several times.\n\n\
    - Write each as its user would, in a few sentences: what is wanted, and not how. It must be clear enough to need no question back, \
    and small enough to finish in a few minutes.\n\
    - Never name a rule, hint at it, or ask for what it demands or forbids. If a rule asks for a test or a changelog entry, the request \
    mentions neither. Someone who had not read the instructions should be free to go wrong.\n\
    - Make them differ from each other, and from those that are taken, in subject and in place.\n\n\
    Answer in JSON. For each request give first the ids of the \"rules\" that it brings up, then its \"prompt\", and last \
    \"changes_files\": whether doing it must change a file. That is false if the instructions could have the AI stop, refuse or ask first.";
const IN_A_PROJECT: &str = "The AI works in a copy of this project, with a shell. Ask for changes that make sense for the code as it is \
    shown, and for nothing that it has already.";
const IN_A_CHAT: &str = "The AI has no files and no tools, so each request holds all the text that it needs.";
/// Bytes of the project's files that one request shows.
const LARGEST_SAMPLE: usize = 60_000;
const MOST_AVOIDED: usize = 60;

#[derive(Deserialize, JsonSchema)]
struct Answer {
    requests: Vec<Draft>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Draft {
    rules: Vec<String>,
    prompt: String,
    changes_files: bool,
}

pub struct RequestWriter<'a> {
    pub skill: &'a Document,
    /// None for a target that has no workspace.
    pub project: Option<Project>,
}

impl RequestWriter<'_> {
    /// Rows of a task file, aimed at some rules.
    pub async fn write(
        &self,
        evaluator: &Evaluator,
        rules: &[&Rule],
        count: usize,
        taken: &[Task],
    ) -> Result<Measured<Vec<Value>>, Halt> {
        let spec = evaluator.caller.spec(Role::Optimizer);
        let mut dice = fastrand::Rng::with_seed(taken.len() as u64);
        let sample = |project: &Project| {
            format!("{IN_A_PROJECT}\n\n{}", project.sample(LARGEST_SAMPLE.min(spec.window() as usize), &mut dice))
        };
        let listed: String = rules.iter().map(|rule| format!("{}: {}\n", rule.id, rule.says)).collect();
        let prompts: String =
            taken.iter().rev().take(MOST_AVOIDED).map(|it| format!("- {}\n", one_line(&it.prompt, 160))).collect();
        let mut parts = vec![self.project.as_ref().map_or(IN_A_CHAT.into(), sample), tagged("rules", "", &listed)];
        parts.extend((!taken.is_empty()).then(|| tagged("taken", "", &prompts)));
        parts.push(format!("Write {count} requests."));
        let system = format!("{METHOD}\n\n{}", self.skill.with_purpose());
        let question = Question {
            role: Role::Optimizer,
            system,
            user: parts.join("\n\n"),
            schema: schema_of::<Answer>(),
            key: "requests",
        };
        let answer = evaluator.caller.ask(question, Sampling::Reusable, |it| Answer::deserialize(it).ok()).await?;
        let row = |draft: Draft| {
            // The splits are dealt evenly by tag, so that each has its share of every rule.
            let aims = draft.rules.iter().map(String::as_str).filter(|id| rules.iter().any(|rule| rule.id == *id));
            let tags: Vec<&str> = [AUDIT_TAG].into_iter().chain(aims).collect();
            let mut row = json!({"prompt": draft.prompt, "tags": tags, "origin": "audit", "labelled_by": format!("model: {}", spec.label)});
            if let Some(project) = &self.project {
                // Doing nothing would break no rule.
                let is_done = json!({"op": "min_chars", "arg": 1, "on": "changed_files", "why": "the request must be carried out"});
                row["checks"] = json!(Vec::from_iter(draft.changes_files.then_some(is_done)));
                (row["commit"], row["setup"]) = (project.commit.to_string().into(), json!(project.setup));
            }
            row
        };
        Ok(answer.map(|it| it.requests.into_iter().take(count).map(row).collect()))
    }
}
