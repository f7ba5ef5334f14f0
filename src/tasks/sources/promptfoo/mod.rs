//! promptfoo's config. Each test is a task, and its first prompt, filled in, is the message.
//!
//! Every table is held against a list of the fields that are understood or harmless. Any other stops its tasks.

mod assertion;
mod files;
mod spreadsheet;
mod template;

use serde_json::{Map, Value, json};

use super::ensure_known;
use files::Folder;
use template::Variables;

const MOST_COMBINATIONS: usize = 1000;
const MOST_TESTS: usize = 200_000;
/// promptfoo passes over a top-level key that it does not know, so here the list is of those that matter.
const CONFIG_WITH_CODE: [&str; 3] = ["extensions", "nunjucksFilters", "redteam"];
const TEST_FIELDS: &str = "description vars assert options threshold metadata providers";
const OPTIONS: &str =
    "prefix suffix disableVarExpansion disableDefaultAsserts disableConversationVar runSerially provider";

/// What cannot be run, by name.
type Read<T> = Result<T, String>;

pub struct Promptfoo;

impl super::TaskSource for Promptfoo {
    fn record(&self, record: &Value, file: &super::File) -> Option<Vec<(Value, Value)>> {
        let rows = || tasks(record, Folder(file.folder)).unwrap_or_else(|fault| vec![left_out(record, fault)]);
        crate::tasks::rows::is_promptfoo_config(record).then(rows)
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().filter(|item| !item.is_null())
}

fn left_out(test: &Value, fault: String) -> (Value, Value) {
    (json!({"prompt": test.to_string(), "unsupported": [fault]}), test["description"].clone())
}

/// Each task, and some text of it by which to find its line.
fn tasks(written: &Value, folder: Folder) -> Read<Vec<(Value, Value)>> {
    let config = &folder.with_references(written)?;
    let transforms =
        items(&config["providers"]).chain(items(&config["targets"])).any(|it| it.get("transform").is_some());
    let code = CONFIG_WITH_CODE.into_iter().find(|key| items(&config[key]).next().is_some());
    code.or(transforms.then_some("a provider's transform")).map_or(Ok(()), Err)?;
    let default = folder.table(&config["defaultTest"])?;
    let template = folder.first_prompt(&config["prompts"])?;
    let mut rows = Vec::new();
    for test in tests(config, folder)? {
        let read = |test: Value| {
            let test = merged(&default, &test, folder)?;
            let row = |vars: Map<String, Value>| {
                let mark = test.get("description").filter(|it| !it.is_null()).or(vars.values().next()).cloned();
                let row = Variables::new(&vars, folder).and_then(|vars| task(&test, &template, &vars));
                (
                    row.unwrap_or_else(|fault| left_out(&json!([vars, test["assert"]]), fault).0),
                    mark.unwrap_or_default(),
                )
            };
            Ok(combinations(&test, folder)?.into_iter().map(row).collect::<Vec<(Value, Value)>>())
        };
        let shown = test.clone().unwrap_or_else(Value::from);
        rows.extend(test.and_then(read).unwrap_or_else(|fault| vec![left_out(&shown, fault)]));
        if rows.len() > MOST_TESTS {
            return Err(format!("more than {MOST_TESTS} tests"));
        }
    }
    Ok(rows)
}

/// The config's own, then each scenario's with each of its settings.
fn tests(config: &Value, folder: Folder) -> Read<Vec<Read<Value>>> {
    let mut all = folder.tests(&config["tests"]);
    let or_one = |tests: Vec<Read<Value>>| if tests.is_empty() { vec![Ok(json!({}))] } else { tests };
    for scenario in folder.tests(&config["scenarios"]) {
        let scenario = scenario?;
        ensure_known(&scenario, "description config tests")?;
        let own = or_one(folder.tests(&scenario["tests"]));
        for settings in folder.tests(&scenario["config"]) {
            all.extend(own.iter().map(|test| merged(&settings.clone()?, &test.clone()?, folder)));
            if all.len() > MOST_TESTS {
                return Err(format!("more than {MOST_TESTS} tests"));
            }
        }
    }
    Ok(or_one(all))
}

fn merged(below: &Value, above: &Value, folder: Folder) -> Read<Value> {
    let mut vars = Map::new();
    let mut options = Map::new();
    for layer in [below, above] {
        ensure_known(layer, TEST_FIELDS)?;
        ensure_known(&layer["options"], OPTIONS)?;
        for table in items(&layer["vars"]) {
            vars.extend(folder.table(table)?.as_object().cloned().unwrap_or_default());
        }
        options.extend(layer["options"].as_object().cloned().unwrap_or_default());
    }
    let inherited = items(&below["assert"]).filter(|_| above["options"]["disableDefaultAsserts"] != true);
    let asserts: Vec<&Value> = inherited.chain(items(&above["assert"])).collect();
    let threshold = [&above["threshold"], &below["threshold"]].into_iter().find(|it| !it.is_null());
    Ok(
        json!({"description": above["description"], "vars": vars, "options": options, "assert": asserts, "threshold": threshold}),
    )
}

/// A list of texts, or a pattern of files, makes a test of each.
fn combinations(test: &Value, folder: Folder) -> Read<Vec<Map<String, Value>>> {
    let expands = test["options"]["disableVarExpansion"] != true;
    test["vars"].as_object().into_iter().flatten().try_fold(vec![Map::new()], |all, (name, value)| {
        let values = match value {
            Value::Array(values) if expands && values.first().is_some_and(Value::is_string) => values.clone(),
            Value::String(path) if path.starts_with("file://") && path.contains('*') => {
                folder.matches(path)?.into_iter().map(|path| format!("file://{path}").into()).collect()
            }
            value => vec![value.clone()],
        };
        if all.len() * values.len() > MOST_COMBINATIONS {
            return Err(format!("more than {MOST_COMBINATIONS} combinations of variables"));
        }
        let extended = |vars: &Map<String, Value>, value: &Value| {
            vars.clone().into_iter().chain([(name.clone(), value.clone())]).collect()
        };
        Ok(all.iter().flat_map(|vars| values.iter().map(|value| extended(vars, value))).collect())
    })
}

fn task(test: &Value, template: &files::Prompt, vars: &Variables) -> Read<Value> {
    let option = |name: &str| test["options"][name].as_str().unwrap_or_default();
    let (preamble, prompt) = match template.is_the_skill() && !vars.is_empty() {
        true => (String::new(), format!("{}{}{}", option("prefix"), vars.joined(), option("suffix"))),
        false => vars.messages(&format!("{}{}{}", option("prefix"), template.text, option("suffix")))?,
    };
    if prompt.trim().is_empty() {
        return Err("an empty prompt".into());
    }
    let mut row = assertion::scoring(&test["assert"], &test["threshold"], vars)?;
    row["prompt"] = prompt.into();
    row["tags"] = items(&test["description"]).cloned().collect();
    if !preamble.is_empty() {
        row["preamble"] = preamble.into();
    }
    Ok(row)
}
