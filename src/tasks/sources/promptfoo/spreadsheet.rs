//! Tests in a CSV file. Columns are variables, but for those that start with `__`.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};

use crate::tasks::rows;

/// The types that a cell can open with, many of which cannot be run. Any other cell is a text to equal.
const TYPES: &str = r"(?:i?contains(?:-\w+)?|(?:is|model-graded|context|rouge|trace)-[a-z-]+|trajectory:[a-z-]+|[a-z]+-(?:rubric|relevance)|equals|starts-with|regex|similar(?::(?:cosine|dot|euclidean))?|javascript|python|ruby|webhook|factuality|g-eval|levenshtein|word-count|skill-used|tool-call-f1|finish-reason|classifier|moderation|guardrails|cost|latency|perplexity(?:-score)?|bleu|gleu|meteor|pi)";

static TYPED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(r"(?s)\A((?:not-)?{TYPES}|(?:fn|eval|grade|file)\b)(?:\(([0-9.]+)\))?(?::(.*))?\z"))
        .expect("valid")
});

fn assertion(cell: &str) -> Value {
    let typed =
        TYPED.captures(cell).filter(|it| it.get(3).is_some() || !["fn", "eval", "grade", "file"].contains(&&it[1]));
    let Some(found) = typed else { return json!({"type": "equals", "value": cell}) };
    let kind = if &found[1] == "grade" { "llm-rubric" } else { &found[1] };
    let threshold = found.get(2).and_then(|it| it.as_str().parse::<f64>().ok());
    let threshold = threshold.or(kind.ends_with("levenshtein").then_some(0.75));
    json!({"type": kind, "value": found.get(3).map(|it| it.as_str().trim()), "threshold": threshold})
}

pub fn tests(text: &str) -> super::Read<Vec<Value>> {
    let test = |(_, row): (usize, Value)| {
        let mut test = json!({"vars": {}});
        let mut asserts = Vec::new();
        for (name, cell) in row.as_object().into_iter().flatten() {
            let filled = cell.as_str().map(str::trim).filter(|it| !it.is_empty());
            match (name.strip_prefix("__"), filled) {
                (None, _) => test["vars"][name] = cell.clone(),
                (_, None) => {}
                (Some(own), Some(text)) if own.starts_with("expected") => asserts.push(assertion(text)),
                (Some(own), _) if own.starts_with("metadata") || own == "metric" => {}
                (Some(own @ ("prefix" | "suffix")), _) => test["options"][own] = cell.clone(),
                (Some("threshold"), Some(text)) => test["threshold"] = text.parse::<f64>().ok().into(),
                (Some(own), _) => test[own] = cell.clone(),
            }
        }
        test["assert"] = asserts.into();
        test
    };
    let rows = rows::table_as_written(text, |name| name.starts_with("__expected")).into_iter();
    rows.map(|row| row.map(test).map_err(|it| format!("line {} of a CSV file, where {}", it.line, it.message)))
        .collect()
}
