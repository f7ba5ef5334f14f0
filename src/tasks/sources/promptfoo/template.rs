//! A test's variables, filled into Nunjucks templates. MiniJinja reads the same language, and is made to print as it does.

use std::sync::LazyLock;

use minijinja::value::ValueKind;
use minijinja::{Environment, Error, ErrorKind, UndefinedBehavior};
use regex::Regex;
use serde_json::{Map, Value};

use super::files::{self, Folder};
use super::{Read, ensure_known};

const FUEL: u64 = 1_000_000;
/// Variables may name each other, so deep.
const PASSES: usize = 5;

/// What Nunjucks takes from JavaScript or promptfoo, and MiniJinja would read as empty.
static FOREIGN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\{[{%][^}]*(\.length\b|\benv[.\[]|\b_conversation\b)").expect("valid"));

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_keep_trailing_newline(true);
    engine.set_undefined_behavior(UndefinedBehavior::Chainable);
    engine.set_fuel(Some(FUEL));
    engine.set_formatter(|output, _, value| Ok(output.write_str(&printed(value))?));
    engine.add_filter("dump", |value: minijinja::Value| crate::text::json(&value));
    engine.add_filter("load", |text: &str| {
        serde_json::from_str::<Value>(text)
            .map(minijinja::Value::from_serialize)
            .map_err(|cause| Error::new(ErrorKind::InvalidOperation, cause.to_string()))
    });
    engine
});

/// As JavaScript makes text of a value.
fn printed(value: &minijinja::Value) -> String {
    match value.kind() {
        ValueKind::None | ValueKind::Undefined => String::new(),
        ValueKind::Bool => value.is_true().to_string(),
        ValueKind::Number => value.to_string().trim_end_matches(".0").into(),
        ValueKind::Map => "[object Object]".into(),
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().map(|it| printed(&it)).collect::<Vec<String>>().join(",")
        }
        _ => value.to_string(),
    }
}

pub struct Variables<'a> {
    values: Map<String, Value>,
    pub folder: Folder<'a>,
}

impl<'a> Variables<'a> {
    pub fn new(written: &Map<String, Value>, folder: Folder<'a>) -> Read<Self> {
        let load = |(name, value): (&String, &Value)| {
            let value = match value.as_str() {
                Some(text) if text.starts_with("package:") => return Err(text.to_owned()),
                Some(path) if path.starts_with("file://") => match files::extension(path) {
                    "yaml" | "yml" => folder.data(path)?.to_string().into(),
                    _ => folder.text(path)?.trim().into(),
                },
                Some(text) => text.strip_suffix('\n').unwrap_or(text).into(),
                None => value.clone(),
            };
            Ok((name.clone(), value))
        };
        let mut vars = Self { values: written.iter().map(load).collect::<Read<_>>()?, folder };
        for _ in 0..PASSES {
            let open = vars.values.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
            let open = open.filter(|(_, text)| (text.contains("{{") || text.contains("{%")) && vars.has_all_of(text));
            let filled: Vec<(String, Value)> =
                open.map(|(name, text)| Ok((name.clone(), vars.fill(text)?.into()))).collect::<Read<_>>()?;
            vars.values.extend(filled);
        }
        Ok(vars)
    }

    /// A value that names an unknown variable stays as it is written.
    fn has_all_of(&self, text: &str) -> bool {
        let named = ENGINE.template_from_str(text).map(|template| template.undeclared_variables(false));
        named.is_ok_and(|names| names.iter().all(|name| name == "env" || self.values.contains_key(name)))
    }

    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    pub fn joined(&self) -> String {
        let texts = self.values.values().map(|it| it.as_str().map_or_else(|| it.to_string(), Into::into));
        texts.filter(|text| !text.is_empty()).collect::<Vec<String>>().join("\n\n")
    }

    pub fn fill(&self, template: &str) -> Read<String> {
        if let Some(found) = FOREIGN.captures(template) {
            return Err(format!("`{}` in a template", &found[1]));
        }
        let mut filled = Limited(Vec::new());
        let parsed = ENGINE.template_from_str(template);
        parsed
            .and_then(|it| it.render_captured_to(&self.values, &mut filled).map(drop))
            .map_err(|cause| format!("a template: {cause}"))?;
        Ok(String::from_utf8_lossy(&filled.0).into_owned())
    }

    fn fill_each(&self, value: &mut Value) -> Read<()> {
        match value {
            Value::String(text) if text.starts_with("file://") => Err(text.clone()),
            Value::String(text) => self.fill(text).map(|filled| *text = filled),
            Value::Array(all) => all.iter_mut().try_for_each(|it| self.fill_each(it)),
            Value::Object(all) => all.values_mut().try_for_each(|it| self.fill_each(it)),
            _ => Ok(()),
        }
    }

    /// The system message and the user's, of a prompt that may be a chat in JSON or YAML.
    pub fn messages(&self, template: &str) -> Read<(String, String)> {
        let text = match serde_json::from_str::<Value>(template) {
            Ok(mut whole) => self.fill_each(&mut whole).map(|()| format!("{whole:#}"))?,
            Err(_) => self.fill(template)?,
        };
        let is_yaml = text.trim_start().starts_with("- role:");
        let chat = if is_yaml { files::parse(&text) } else { serde_json::from_str(&text).ok() };
        let Some(chat) =
            chat.as_ref().and_then(Value::as_array).filter(|all| all.iter().any(|it| it.get("role").is_some()))
        else {
            let is_broken_chat = is_yaml || (text.trim_start().starts_with('[') && text.contains("\"role\""));
            return if is_broken_chat { Err("a chat that is not valid".into()) } else { Ok((String::new(), text)) };
        };
        let mut system = Vec::new();
        let mut user = None;
        for message in chat {
            ensure_known(message, "role content")?;
            let content = message["content"].as_str().ok_or("a message that is no plain text")?;
            match message["role"].as_str() {
                Some("system" | "developer") => system.push(content),
                Some("user") if user.is_none() => user = Some(content),
                _ => return Err("a chat of several turns".into()),
            }
        }
        Ok((system.join("\n\n").trim().into(), user.unwrap_or_default().into()))
    }
}

/// A loop or a variable that repeats itself could fill the memory.
struct Limited(Vec<u8>);

impl std::io::Write for Limited {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        match self.0.len() + bytes.len() > crate::tasks::rows::LARGEST_PROMPT {
            true => Err(std::io::ErrorKind::FileTooLarge.into()),
            false => self.0.write(bytes),
        }
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
