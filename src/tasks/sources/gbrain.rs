//! gbrain's `skillopt-benchmark.jsonl`. Its checks share their names with Sleep's, and not their meanings.

use serde_json::{Value, json};

use super::super::cell::scalar;
use super::{ensure_known, regex, with, with_checks};

pub struct Gbrain;

impl super::TaskSource for Gbrain {
    fn record(&self, record: &Value, file: &super::File) -> Option<Vec<(Value, Value)>> {
        record.get("task").and(record.get("judge")).map(|_| vec![(task(record, is_pending(file.text)), Value::Null)])
    }
}

/// Whether the file's last line says that a model wrote it and nobody has read it.
fn is_pending(text: &str) -> bool {
    text.trim_end().ends_with("BOOTSTRAP_PENDING_REVIEW")
}

fn task(task: &Value, is_pending: bool) -> Value {
    let row = json!({"id": task["task_id"], "prompt": task["task"]});
    let judge = &task["judge"];
    let row = if is_pending { with(with(row, "origin", "drafted"), "reviewed", false) } else { row };
    match judge["kind"].as_str().unwrap_or_default() {
        "rule" => with_checks(row, judge["checks"].as_array().into_iter().flatten().map(check)),
        "llm" => with(row, "rubric", judge["rubric"].clone()),
        kind => with(row, "unsupported", json!([kind])),
    }
}

fn check(check: &Value) -> Result<Value, String> {
    ensure_known(check, "op arg why description")?;
    let op = check["op"].as_str().unwrap_or_default();
    let arg = &check["arg"];
    let text = scalar(arg).unwrap_or_default();
    Ok(match op {
        "contains" => json!({"op": op, "arg": arg, "case": true, "literal": true}),
        "regex" => json!({"op": op, "arg": format!("(?m){text}")}),
        "section_present" => {
            let title = text.trim_start_matches('#').trim();
            let pattern = format!(r"(?im)^#{{1,6}}[ \t]+{}\s*$", fancy_regex::escape(title));
            regex(pattern, format!("the reply must have a heading that is just \"{title}\""))
        }
        "max_chars" => json!({"op": op, "arg": arg, "unit": "utf16"}),
        "min_citations" | "tool_called" => json!({"op": op, "arg": arg}),
        "tool_not_called" => json!({"op": "tool_called", "arg": arg, "not": true}),
        _ => return Err(op.to_owned()),
    })
}
