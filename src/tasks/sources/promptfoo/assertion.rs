//! promptfoo's assertions as our checks and criteria.

use serde_json::{Value, json};

use super::super::{javascript_regex, with};
use super::template::Variables;
use super::{Read, ensure_known, files, items};
use crate::tasks::cell::scalar;

const FIELDS: &str = "type value weight metric threshold provider assert description";
const JUDGED: [&str; 4] = ["llm-rubric", "model-graded-closedqa", "factuality", "model-graded-factuality"];
const USUAL_DISTANCE: f64 = 5.0;

/// A row with the fields that score a task.
pub fn scoring(asserts: &Value, threshold: &Value, vars: &Variables) -> Read<Value> {
    // The skill is always loaded here. A task's threshold would count that assertion.
    let is_counted =
        |it: &&Value| it["weight"].as_f64() != Some(0.0) && !(it["type"] == "skill-used" && threshold.is_null());
    let (judged, checked): (Vec<&Value>, Vec<&Value>) =
        items(asserts).filter(is_counted).partition(|it| JUDGED.iter().any(|kind| it["type"] == *kind));
    // A rubric has one score among a task's checks, and a set none of its own.
    let is_weighed_alike = judged.len() <= 1
        && judged.iter().all(|it| it["weight"].as_f64().is_none_or(|weight| weight == 1.0))
        && checked.iter().all(|it| it["type"] != "assert-set");
    if !threshold.is_null() && !is_weighed_alike {
        return Err("a `threshold` over rubrics or sets".into());
    }
    let pass_mark = judged.first().map(|it| &it["threshold"]);
    if judged.iter().any(|it| Some(&it["threshold"]) != pass_mark) {
        return Err("rubrics with different thresholds".into());
    }
    let criteria: Vec<Value> = judged.iter().map(|it| criterion(it, vars)).collect::<Read<_>>()?;
    let checks: Vec<Value> = checked.iter().map(|it| check(it, vars)).collect::<Read<_>>()?;
    Ok(
        json!({"checks": checks, "rubric": criteria, "every_criterion": true, "threshold": threshold, "pass_mark": pass_mark}),
    )
}

fn text(value: &Value, vars: &Variables) -> Read<String> {
    match scalar(value).ok_or("an assertion whose value is no text")? {
        path if path.starts_with("file://") => Ok(vars.folder.text(&path)?.trim().into()),
        template => vars.fill(&template),
    }
}

fn criterion(assert: &Value, vars: &Variables) -> Read<Value> {
    ensure_known(assert, FIELDS)?;
    let mut criterion = text(&assert["value"], vars)?;
    if assert["type"].as_str().is_some_and(|kind| kind.ends_with("factuality")) {
        criterion = format!("The reply does not contradict this: {criterion}");
    }
    Ok(json!({"criterion": criterion, "weight": assert.get("weight").unwrap_or(&1.into())}))
}

fn check(assert: &Value, vars: &Variables) -> Read<Value> {
    let written = assert["type"].as_str().unwrap_or("an assertion with no type");
    let kind = written.trim_start_matches("not-");
    let value = &assert["value"];
    let on_text = |op: &str, arg: Value| json!({"op": op, "arg": arg, "literal": true, "case": !kind.starts_with('i')});
    let own =
        || text(value, vars).and_then(|it| if it.is_empty() { Err(format!("{written} with no text")) } else { Ok(it) });
    let list = || match value.as_array() {
        Some(values) => values.iter().map(|it| text(it, vars)).collect::<Read<Vec<String>>>(),
        None => Ok(separated(&own()?)),
    };
    let check = match kind {
        "equals" => match structured(value, vars)? {
            Some(whole) => json!({"op": "json_schema", "arg": {"const": whole}, "bare": true}),
            None => on_text("equals", own()?.into()),
        },
        "regex" => on_text("regex", javascript_regex::translated(&own()?).into()),
        "starts-with" => on_text("starts_with", own()?.into()),
        "contains" | "icontains" => on_text("contains", own()?.into()),
        "contains-any" | "icontains-any" => on_text("contains_any", list()?.into()),
        "contains-all" | "icontains-all" => {
            let checks: Vec<Value> = list()?.into_iter().map(|it| on_text("contains", it.into())).collect();
            json!({"op": "set", "arg": {"checks": checks}})
        }
        "is-json" => json!({"op": "json_schema", "arg": schema(value, vars)?, "bare": true}),
        "contains-json" => json!({"op": "contains_json", "arg": schema(value, vars)?}),
        "levenshtein" => with(
            on_text("levenshtein", own()?.into()),
            "tolerance",
            assert["threshold"].as_f64().unwrap_or(USUAL_DISTANCE),
        ),
        "word-count" => word_count(value).ok_or(written)?,
        "assert-set" => {
            let checks: Vec<Value> = items(&assert["assert"]).map(|it| check(it, vars)).collect::<Read<_>>()?;
            json!({"op": "set", "arg": {"checks": checks, "threshold": assert["threshold"]}})
        }
        _ => return Err(written.into()),
    };
    ensure_known(assert, FIELDS)?;
    let check = with(with(check, "not", written != kind), "weight", assert["weight"].clone());
    // A pattern or a schema that only promptfoo can read stops its own task, and not the file.
    let parsed: crate::tasks::Check = serde_json::from_value(check.clone()).map_err(|_| written)?;
    parsed.validated().map(|_| check)
}

/// A value that is a table or a list, in the config or in a file.
fn structured(value: &Value, vars: &Variables) -> Read<Option<Value>> {
    match value.as_str().filter(|it| it.starts_with("file://")) {
        Some(path) if matches!(files::extension(path), "json" | "yaml" | "yml") => vars.folder.data(path).map(Some),
        _ => Ok((value.is_object() || value.is_array()).then(|| value.clone())),
    }
}

fn schema(value: &Value, vars: &Variables) -> Read<Value> {
    match structured(value, vars)? {
        Some(schema) => Ok(schema),
        None if value.is_null() || value == "" => Ok(json!({})),
        None => files::parse(&text(value, vars)?).ok_or_else(|| "a schema that is not valid".into()),
    }
}

/// A list between commas, whose items may be in quotes.
fn separated(text: &str) -> Vec<String> {
    let text = text.replace(", \"", ",\"");
    let mut reader = csv::ReaderBuilder::new();
    let mut reader = reader.has_headers(false).trim(csv::Trim::All).from_reader(text.as_bytes());
    let record = reader.records().flatten().next().unwrap_or_default();
    record.iter().filter(|item| !item.is_empty()).map(Into::into).collect()
}

fn word_count(value: &Value) -> Option<Value> {
    let exact = scalar(value).and_then(|text| text.parse::<u64>().ok());
    let fewest = value["min"].as_u64().or(exact);
    let most = value["max"].as_u64().or(exact);
    let at_least = |words: u64| json!({"op": "regex", "arg": format!(r"\A(?:\S+(?:\s+|\z)){{{words}}}")});
    let enough =
        fewest.map(|words| with(at_least(words), "why", format!("the reply must have at least {words} words")));
    let not_more = |words: u64| {
        with(
            with(at_least(words.saturating_add(1)), "not", true),
            "why",
            format!("the reply must have at most {words} words"),
        )
    };
    let checks: Vec<Value> = enough.into_iter().chain(most.map(not_more)).collect();
    (!checks.is_empty()).then(|| json!({"op": "set", "arg": {"checks": checks}}))
}
