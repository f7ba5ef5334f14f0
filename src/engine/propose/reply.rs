//! The form of the optimizer's answer, and reading one.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::engine::candidate::{Draft, Dropped, Rewrite};
use crate::eval::{omit, read_loosely, schema_of};
use crate::record::LONGEST_ADVICE;
use crate::redact::redact;
use crate::skill::{Edit, SKILL_FILE};
use crate::text::{clip, one_line};

/// A server that enforces no schema may send any number.
const MOST_EDITS_READ: usize = 128;
const LONGEST_DIAGNOSIS: usize = 6_000;
const LONGEST_RATIONALE: usize = 500;

#[derive(Default)]
pub struct Answer {
    /// The optimizer's first choice comes first.
    pub drafts: Vec<Draft>,
    pub diagnosis: String,
    pub advice: Option<String>,
}

/// An answer as it is written. The diagnosis comes first, so that a model writes it before it writes the edits.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Written {
    diagnosis: String,
    #[schemars(with = "Vec<Edit>")]
    edits: Option<Vec<Value>>,
    skill: String,
    summary: String,
    dropped: String,
    #[schemars(with = "Vec<Alternative>")]
    alternatives: Vec<Value>,
    advice: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Alternative {
    summary: String,
    skill: String,
}

/// What an answer may hold besides edits.
pub struct Form {
    pub most_edits: usize,
    pub has_files: bool,
    pub allows_rewrite: bool,
    pub alternatives: usize,
    pub wants_advice: bool,
}

impl Form {
    pub fn schema(&self) -> Value {
        let mut schema = schema_of::<Written>();
        schema["properties"]["edits"]["maxItems"] = self.most_edits.into();
        schema["properties"]["alternatives"]["maxItems"] = self.alternatives.into();
        if !self.has_files {
            omit(&mut schema["properties"]["edits"]["items"], "file");
        }
        let optional = ["skill", "summary", "dropped"].map(|field| (field, self.allows_rewrite)).into_iter();
        let optional = optional.chain([("alternatives", self.alternatives > 0), ("advice", self.wants_advice)]);
        optional.filter(|(_, is_asked)| !is_asked).for_each(|(field, _)| omit(&mut schema, field));
        schema
    }

    /// None if it holds neither a list of edits nor a body, or only malformed edits.
    pub fn read(&self, answer: &Value) -> Option<Answer> {
        let Written { diagnosis, edits: items, skill, summary, dropped, alternatives, advice } = read_loosely(answer);
        let text = |written: &str| redact(written.trim());
        let diagnosis = clip(&text(&diagnosis), LONGEST_DIAGNOSIS);
        let rewrite = |Alternative { summary, skill: body }, dropped: Dropped| {
            let summary = Some(text(&summary)).filter(|it| !it.is_empty()).unwrap_or(diagnosis.clone());
            let rationale = one_line(&summary, LONGEST_RATIONALE);
            (self.allows_rewrite && !body.trim().is_empty()).then_some(Rewrite { body, rationale, dropped })
        };
        let items = items.as_ref();
        let body =
            rewrite(Alternative { summary, skill }, Dropped::Proposed(one_line(&text(&dropped), LONGEST_RATIONALE)));
        let mut edits: Vec<Edit> = items.into_iter().flatten().filter_map(read_edit).take(MOST_EDITS_READ).collect();
        if body.is_none() && edits.is_empty() && items.is_none_or(|items| !items.is_empty()) {
            return None;
        }
        // A new body takes the edits of other files along. Those of the old body are a candidate of their own.
        let with_body = body.map(|body| {
            let others = edits.extract_if(.., |edit| !matches!(edit.file.trim(), "" | SKILL_FILE)).collect();
            Draft { edits: others, rewrite: Some(body) }
        });
        let alternatives =
            alternatives.iter().filter_map(|it| rewrite(read_loosely(it), Dropped::PutBack)).take(self.alternatives);
        let mut drafts = Vec::from_iter((!edits.is_empty()).then_some(Draft::of(edits)));
        drafts.extend(
            with_body.into_iter().chain(alternatives.map(|body| Draft { edits: Vec::new(), rewrite: Some(body) })),
        );
        let advice = Some(one_line(&text(&advice), LONGEST_ADVICE)).filter(|it| self.wants_advice && !it.is_empty());
        Some(Answer { drafts, diagnosis, advice })
    }
}

pub fn read_edit(item: &Value) -> Option<Edit> {
    let mut fields = item.as_object()?.clone();
    fields.retain(|_, value| !value.is_null());
    let edit: Edit = serde_json::from_value(fields.into()).ok()?;
    Some(Edit { rationale: redact(&edit.rationale), ..edit })
}

#[cfg(any(test, fuzzing))]
pub fn read_answer(answer: Value) -> Option<usize> {
    let form = Form { most_edits: 8, has_files: true, allows_rewrite: true, alternatives: 2, wants_advice: true };
    form.read(&answer).map(|answer| answer.drafts.len())
}

#[test]
fn each_body_is_a_candidate_and_an_empty_one_is_none() {
    use serde_json::json;

    let edit = json!({"op": "add", "content": "A."});
    let file = json!({"op": "add", "file": "references/a.md", "content": "A."});
    for (answer, candidates) in [
        (json!({"edits": [], "skill": " "}), Some(0)),
        (json!({"skill": "New."}), Some(1)),
        (json!({"edits": [file], "skill": "New."}), Some(1)),
        (
            json!({"edits": [edit], "skill": "New.", "alternatives": [{"skill": "B."}, {"skill": "C."}, {"skill": "D."}]}),
            Some(4),
        ),
        (json!({"edits": [{"op": "dream"}]}), None),
        (json!({"diagnosis": "Hm."}), None),
    ] {
        assert_eq!(read_answer(answer.clone()), candidates, "{answer}");
    }
}
