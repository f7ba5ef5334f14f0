//! The JSON of Jest, of RSpec and of `go test`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::Verdict;

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn verdict(name: String, status: &Value, message: String) -> Option<Verdict> {
    ["passed", "failed"]
        .contains(&text(status))
        .then(|| Verdict { name, failure: (status == "failed").then_some(message) })
}

pub fn verdicts(report: &str) -> Option<Vec<Verdict>> {
    let report: Value = serde_json::from_str(report).ok()?;
    let rspec = items(&report["examples"]).iter().filter_map(|it| {
        let name = format!("{}::{}", text(&it["file_path"]).trim_start_matches("./"), text(&it["full_description"]));
        verdict(name, &it["status"], text(&it["exception"]["message"]).into())
    });
    Some(items(&report["testResults"]).iter().flat_map(jest_file).chain(rspec).collect())
}

fn jest_file(file: &Value) -> Vec<Verdict> {
    let path = text(&file["name"]);
    let test = |it: &Value| {
        let messages: Vec<&str> = items(&it["failureMessages"]).iter().map(text).collect();
        verdict(format!("{path}::{}", text(&it["fullName"])), &it["status"], messages.join("\n"))
    };
    match items(&file["assertionResults"]) {
        [] if file["status"] == "failed" => {
            vec![Verdict { name: path.into(), failure: Some(text(&file["message"]).into()) }]
        }
        tests => tests.iter().filter_map(test).collect(),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct GoEvent {
    action: String,
    #[serde(default)]
    package: String,
    test: Option<String>,
    #[serde(default)]
    output: String,
}

/// The verdicts of `go test -json`, and what it would have printed without that flag. None for any other text.
pub fn go_events(printed: &str) -> Option<(Vec<Verdict>, String)> {
    let mut verdicts = Vec::new();
    let mut outputs = HashMap::<String, String>::new();
    let mut shown = String::new();
    let mut has_events = false;
    for line in printed.lines() {
        let Ok(GoEvent { action, package, test, output }) = serde_json::from_str(line) else {
            shown += &format!("{line}\n");
            continue;
        };
        has_events |= !package.is_empty() || action == "build-output";
        let Some(name) = test.map(|test| format!("{package}::{test}")) else {
            shown += &output;
            continue;
        };
        match action.as_str() {
            "output" if !output.starts_with("=== ") => *outputs.entry(name).or_default() += &output,
            "pass" | "fail" => {
                let said = outputs.remove(&name).unwrap_or_default();
                verdicts.push(Verdict { name, failure: (action == "fail").then_some(said) });
            }
            "skip" => _ = outputs.remove(&name),
            _ => {}
        }
    }
    // A test that was running when its package crashed or timed out has no last event.
    verdicts.extend(outputs.into_iter().map(|(name, said)| Verdict { name, failure: Some(said) }));
    has_events.then_some((verdicts, shown))
}
