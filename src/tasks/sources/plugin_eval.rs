//! The cases of `claude plugin eval`: a folder each, with a prompt and graders.

use std::path::Path;

use serde_json::{Value, json};

use super::super::cell::scalar;
use super::super::files::contained;
use super::super::rows::Row;
use super::articles::yaml;
use super::{TaskSource, case_rows, javascript_regex, with, with_checks};
use crate::error::Result;
use crate::skill::Document;
use crate::text::{MIB, read_text};
use crate::workspace::walk;

const MARKS: [&str; 2] = ["prompt.md", "case.yaml"];

pub struct PluginEval;

impl TaskSource for PluginEval {
    fn folder(&self, folder: &Path) -> Result<Option<Vec<Row>>> {
        if is_suite(folder) { case_rows(folder, &MARKS, case) } else { Ok(None) }
    }
}

/// An article may be called prompt.md too, and has no graders.
pub fn is_suite(folder: &Path) -> bool {
    super::cases(folder, &MARKS).any(|case| case.join("graders").is_dir() || case.join(MARKS[1]).is_file())
}

/// A Markdown file's front matter, with its body under a key.
fn markdown(file: &Path, key: &str) -> Result<Value> {
    let document = Document::new(read_text(file, MIB)?);
    let fields =
        Some(yaml(document.front_matter().unwrap_or_default(), file)?).filter(Value::is_object).unwrap_or(json!({}));
    Ok(if document.body().trim().is_empty() { fields } else { with(fields, key, document.body().trim()) })
}

fn case(folder: &Path, name: &str) -> Result<Value> {
    let [prompt, whole] = MARKS.map(|name| Some(folder.join(name)).filter(|file| file.is_file()));
    let prompt = prompt.map_or(Ok(Value::Null), |file| markdown(&file, "prompt"))?;
    let whole = whole.map_or(Ok(Value::Null), |file| yaml(&read_text(&file, MIB)?, &file))?;
    let field =
        |key: &str| [&prompt, &whole, &whole["execution"], &whole["context"]].into_iter().find_map(|it| it.get(key));
    let mut graders = whole["graders"].as_array().cloned().unwrap_or_default();
    for file in walk(&folder.join("graders")).flatten().filter(|file| file.extension().is_some_and(|it| it == "md")) {
        graders.push(markdown(&file, "criteria")?);
    }
    // The skill is always loaded here, so a grader of that says nothing. A case that only forbids it is one for `triggers`.
    let is_scored = |it: &Value| it["arm"] != "with-only" && it["tool"] != "Skill";
    let forbids_the_skill =
        !graders.iter().any(is_scored) && graders.iter().any(|it| it["tool"] == "Skill" && it["max"] == 0);
    let (judged, checked): (Vec<Value>, Vec<Value>) = graders
        .into_iter()
        .filter(is_scored)
        .partition(|it| it["type"] == "llm" && it["focus"] != "trace" && it["focus"] != "mock_calls");
    let rubric: Vec<Value> = judged
        .iter()
        .map(|it| json!({"criterion": it["criteria"], "weight": it.get("weight").unwrap_or(&json!(1))}))
        .collect();
    let scaffold = field("scaffold_script").map(|script| {
        let path = contained(&format!("{name}/{}", script.as_str().unwrap_or_default())).ok();
        path.filter(|path| !path.contains(['"', '$', '`'])).map(|path| format!("bash \"$SKILLOPT_EVALS/{path}\""))
    });
    let is_set = |key: &&str| field(key).is_some_and(|it| !matches!(&*it.to_string(), "null" | "{}" | "[]" | "\"\""));
    let mut lacking: Vec<&str> =
        ["history_file", "add_dirs", "append_system_prompt", "env"].into_iter().filter(is_set).collect();
    lacking.extend(
        folder.ancestors().take(name.split('/').count() + 1).any(|it| it.join("mocks").is_dir()).then_some("mocks"),
    );
    lacking.extend((scaffold == Some(None)).then_some("scaffold_script"));
    let id = field("name").cloned().unwrap_or(json!(name));
    let allowed = field("allowed_tools").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let refused: Vec<&str> = allowed.filter(|tool| !is_granted(tool)).collect();
    let row = json!({"should_trigger": forbids_the_skill.then_some(false), "warning": (!refused.is_empty()).then(|| format!("runs without the tools {}", refused.join(", "))), "id": id, "prompt": field("prompt"), "tags": field("tags"), "setup": scaffold, "rubric": rubric, "every_criterion": true});
    Ok(with_checks(row, checked.iter().map(check).chain(lacking.into_iter().map(|it| Err(it.to_owned())))))
}

/// Whether an agent has a tool here.
fn is_granted(tool: &str) -> bool {
    ["Skill", "Read", "Glob", "Grep", "Edit", "Write", "Bash"].contains(&tool.split('(').next().unwrap_or(tool))
}

fn check(grader: &Value) -> Result<Value, String> {
    let text = |key: &str| grader[key].as_str().unwrap_or_default();
    let min = grader["min"].as_u64().unwrap_or(1);
    let max = grader["max"].as_u64();
    // A grader in Markdown has its pattern as its body.
    let pattern = scalar(&grader["pattern"]).filter(|it| !it.is_empty()).unwrap_or(text("criteria").into());
    let check = match text("type") {
        "tool_used" if min > 0 && !is_granted(text("tool")) => return Err(format!("a call of {}", text("tool"))),
        "regex"
            if !pattern.is_empty()
                && matches!(text("match"), "" | "contains" | "not_contains")
                && (grader["target"].is_null() || matches!(text("target"), "last_message" | "files")) =>
        {
            let flags: String =
                text("flags").chars().filter(|flag| "ims".contains(*flag)).map(|flag| format!("(?{flag})")).collect();
            let on = (text("target") == "files").then_some("new_files");
            json!({"op": "regex", "arg": flags + &javascript_regex::translated(&pattern), "not": text("match") == "not_contains", "on": on})
        }
        "file_exists" => {
            let glob = regex::escape(text("path"))
                .replace(r"\*\*/", "(.*/)?")
                .replace(r"\*\*", ".*")
                .replace(r"\*", "[^/\n]*")
                .replace(r"\?", ".");
            let must = if grader["exists"] == false { "no" } else { "a" };
            let path = text("path");
            json!({"op": "regex", "arg": format!("(?m)^{glob}$"), "on": "new_files", "not": must == "no", "why": format!("it must create {must} file {path}")})
        }
        "tool_used"
            if matches!((min, max), (1, None) | (0, Some(0)))
                && !text("input_match").contains(|c| r"\.+*?()|[]{}^$".contains(c)) =>
        {
            let call = if text("input_match").is_empty() {
                text("tool").to_owned()
            } else {
                format!("{}({})", text("tool"), text("input_match"))
            };
            json!({"op": "tool_called", "arg": call, "not": min == 0})
        }
        kind => return Err(format!("a `{kind}` grader with these options")),
    };
    Ok(with(check, "weight", grader["weight"].clone()))
}
