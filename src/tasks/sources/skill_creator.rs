//! skill-creator's `evals.json`.

use serde_json::{Value, json};

use super::{File, TaskSource, ensure_known};

pub struct SkillCreator;

impl TaskSource for SkillCreator {
    fn record(&self, record: &Value, _: &File) -> Option<Vec<(Value, Value)>> {
        Some(record["evals"].as_array()?.iter().map(|it| (task(it), it["prompt"].clone())).collect())
    }
}

/// One of its evals in a bare list, which has a `prompt` as our rows do, and nothing else of ours to score it by.
pub fn bare(record: &Value) -> Option<Value> {
    let has = |key: &str| record.get(key).is_some_and(|it| !it.is_null());
    let theirs = ["assertions", "expectations", "expected_output"];
    if !has("prompt")
        || !theirs.into_iter().any(has)
        || ["expect", "checks", "rubric", "hidden_tests"].into_iter().any(has)
    {
        return None;
    }
    let mut row = record.as_object()?.clone();
    row.retain(|key, _| !theirs.contains(&key.as_str()));
    row.extend(task(record).as_object()?.clone());
    Some(row.into())
}

fn task(eval: &Value) -> Value {
    let listed = ["expectations", "assertions"].into_iter().flat_map(|key| eval[key].as_array()).flatten();
    // An assertion with a script or a pattern is not for a judge.
    let unknown =
        listed.clone().filter_map(|it| ensure_known(it, "id name text description type passed evidence").err());
    let unsupported: Vec<String> = unknown.map(|name| format!("an assertion's `{name}`")).collect();
    let mut criteria: Vec<&Value> = listed.map(|it| it.get("text").or(it.get("description")).unwrap_or(it)).collect();
    criteria.retain(|_| unsupported.is_empty());
    if criteria.is_empty() {
        criteria.extend(eval.get("expected_output").filter(|it| it.as_str().is_some_and(|it| !it.trim().is_empty())));
    }
    json!({"id": eval["id"], "prompt": eval["prompt"], "files": eval["files"], "rubric": criteria, "every_criterion": true, "unsupported": unsupported})
}
