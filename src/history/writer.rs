//! A model writes the request behind a commit, and the conventions behind a review.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Lead, LeadKind};
use crate::eval::{Evaluator, Halt, Measured, Question, Role, Sampling, omit, read_loosely, schema_of};
use crate::text::{clip, tagged};

const METHOD: &str = include_str!("request.md");
const FOR_A_FIX: &str = "Answer in JSON, with the text in \"request\".";
const FOR_A_REVIEW: &str = "The first draft of this change was corrected, and the AI will be judged on whether it needs the same \
    correction. Answer in JSON. \"request\" asks for the change, and gives no hint of the corrections. \"criteria\" has one \
    sentence for each convention of this team that the review shows, such as on naming, structure, errors, tests or docs. Each must \
    hold for other changes too, and be something that a judge can see in a diff that does the job in another way. Leave out \
    slips, questions and changes of mind. If nothing is left, give no criteria.";
const MOST_CRITERIA: usize = 6;
/// A line of the fix this long does not turn up in a request by chance. One may be a signature or a message, and more are the approach.
const TELLING_LINE: usize = 30;
const MOST_QUOTED: usize = 2;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Answer {
    request: String,
    #[schemars(length(max = MOST_CRITERIA))]
    criteria: Vec<String>,
}

/// The task's row. None for a review that holds no convention.
pub async fn write(evaluator: &Evaluator, lead: &Lead) -> Result<Measured<Option<Value>>, Halt> {
    let optimizer = evaluator.caller.spec(Role::Optimizer);
    // Three long texts, at about three bytes a token, leave half of the window.
    let block = |tag: &str, text: &str| tagged(tag, "", &clip(text, optimizer.window() as usize / 2));
    let mut parts = vec![block("message", &lead.message)];
    let mut schema = schema_of::<Answer>();
    let order = match &lead.kind {
        LeadKind::Fix { test_patch, .. } => {
            parts.extend([block("change", &lead.reference), block("tests", test_patch)]);
            omit(&mut schema, "criteria");
            FOR_A_FIX
        }
        LeadKind::Review(review) => {
            let comments = review.comments.iter().map(|it| format!("On {}:\n{}\n{}\n\n", it.path, it.hunk, it.body));
            let corrections = review.corrections.iter().map(|(message, diff)| format!("{message}\n{diff}\n\n"));
            parts.extend([
                block("first-draft", &review.first_draft),
                block("review", &comments.chain(corrections).collect::<String>()),
            ]);
            FOR_A_REVIEW
        }
    };
    parts.push(order.into());
    let question = Question {
        role: Role::Optimizer,
        system: METHOD.trim().into(),
        user: parts.join("\n\n"),
        schema,
        key: "request",
    };
    let read = |answer: Value| {
        let Answer { request, criteria } = read_loosely(&answer);
        let request = request.trim();
        let criteria = Vec::from_iter(criteria.into_iter().filter(|it| !it.trim().is_empty()).take(MOST_CRITERIA));
        if matches!(lead.kind, LeadKind::Review(_)) && criteria.is_empty() {
            return Some(None);
        }
        let mut row = lead.row_with(request, Some(criteria));
        row["labelled_by"] = json!(format!("model: {}", optimizer.label));
        (!request.is_empty() && !quotes_the_fix(request, &lead.reference)).then_some(Some(row))
    };
    evaluator.caller.ask(question, Sampling::Reusable, read).await
}

fn quotes_the_fix(request: &str, patch: &str) -> bool {
    let added = patch.lines().filter_map(|line| line.strip_prefix('+')).map(str::trim);
    added.filter(|line| line.len() >= TELLING_LINE && request.contains(line)).count() > MOST_QUOTED
}
