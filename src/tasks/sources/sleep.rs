//! SkillOpt-Sleep's task file.

use serde_json::{Value, json};

use super::super::cell::scalar;
use super::{ensure_known, joined, regex, with, with_checks};

const PASS_MARK: f64 = 0.8;
/// A short reply that opens by declining.
const REFUSAL: &str = r"(?is)\A(?:\z|(?=.{0,599}\z)\W*(?:i (?:can ?not|can['’]t|am unable|won['’]t)|i['’]m (?:unable|sorry|not able)|sorry,|unable to|as an ai))";

pub struct Sleep;

impl super::TaskSource for Sleep {
    fn record(&self, record: &Value, _: &super::File) -> Option<Vec<(Value, Value)>> {
        match record["tasks"].as_array().filter(|tasks| tasks.iter().any(|it| it.get("intent").is_some())) {
            Some(tasks) => Some(tasks.iter().map(|it| (task(it, record), it["intent"].clone())).collect()),
            None => record.get("intent").map(|_| vec![(task(record, &Value::Null), Value::Null)]),
        }
    }
}

/// `file` is the object that lists it.
fn task(task: &Value, file: &Value) -> Value {
    let split = match task["split"].as_str() {
        Some("replay") => "train",
        Some("holdout") => "val",
        split => split.unwrap_or_default(),
    };
    let skill =
        [&task["skill_hint"], &file["target_skill_path"]].into_iter().filter_map(scalar).find(|it| !it.is_empty());
    let row = json!({
        "id": task["id"], "prompt": joined([&task["intent"], &task["context_excerpt"]]), "split": split, "tags": task["tags"],
        "skill": skill, "origin": "mined", "reviewed": file["reviewed"] == true,
    });
    match task["reference_kind"].as_str() {
        Some("exact") => with(row, "checks", json!([{"op": "mentions", "arg": task["reference"], "literal": true}])),
        Some("rule") => with_checks(row, task["judge"]["checks"].as_array().into_iter().flatten().map(check)),
        Some(kind) if !matches!(kind, "rubric" | "none" | "") => with(row, "unsupported", json!([kind])),
        _ => {
            let reference = scalar(&task["reference"]).filter(|it| !it.trim().is_empty());
            with(with(row, "rubric", reference.unwrap_or("It does what was asked.".into())), "pass_mark", PASS_MARK)
        }
    }
}

fn check(check: &Value) -> Result<Value, String> {
    ensure_known(check, "op arg why description")?;
    let op = check["op"].as_str().unwrap_or_default();
    let arg = &check["arg"];
    let title = scalar(arg).unwrap_or_default();
    let name = fancy_regex::escape(&title);
    let why = format!("the reply must have a section headed \"{title}\"");
    Ok(match op {
        "contains" | "not_contains" | "regex" => json!({"op": op, "arg": arg, "literal": true}),
        "max_chars" | "min_chars" => json!({"op": op, "arg": arg, "unit": "code_points"}),
        "section_present" => regex(format!(r"(?im)^\s*(?:#+\s*.*{name}\s*$|\*\*.*{name}.*\*\*|{name}\s*:)"), why),
        "section_contains" => regex(format!(r"(?im)^\s*#+.*{name}"), why),
        "no_refusal" => with(regex(REFUSAL.into(), "the reply must not decline the request".into()), "not", true),
        "tool_called" => json!({"op": op, "arg": arg, "or_marker": true}),
        _ => return Err(op.to_owned()),
    })
}
