//! The files that a config names. None may lie outside its folder.

use std::path::Path;

use serde_json::Value;

use super::{Read, items, spreadsheet};
use crate::skill::{INSTRUCTION_FILES, SKILL_FILE};
use crate::tasks::{contained, rows};
use crate::text::{MIB, read_text};

const DEEPEST: usize = 64;
/// Values that references may unfold into.
const MOST_VALUES: usize = 5_000_000;
const TEXTS: [&str; 10] = ["txt", "md", "j2", "json", "jsonl", "yaml", "yml", "csv", "html", "xml"];
/// What promptfoo runs or converts.
const NO_TEXTS: &str = "js cjs mjs ts cts mts py rb sh pdf png jpg jpeg gif webp svg mp3 wav mp4 xlsx xls";

#[derive(Clone, Copy)]
pub struct Folder<'a>(pub &'a Path);

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    is_inline: bool,
}

impl Prompt {
    /// A file with no variable in it is what is being tested, and then the variables are the message.
    pub fn is_the_skill(&self) -> bool {
        !self.is_inline && !self.text.contains("{{") && !self.text.contains("{%")
    }
}

pub fn extension(reference: &str) -> &str {
    let last = reference.rsplit_once('.').unwrap_or_default().1;
    last.split(':').next().unwrap_or_default()
}

pub fn parse(text: &str) -> Option<Value> {
    let mut value: serde_yaml::Value = crate::yaml::parse(text).ok()?;
    value.apply_merge().ok()?;
    serde_yaml::from_value(value).ok()
}

impl Folder<'_> {
    /// A skill reads as empty, since each version of it is given to the target in another way.
    pub fn text(self, reference: &str) -> Read<String> {
        let path = reference.trim_start_matches("file://");
        if INSTRUCTION_FILES.iter().chain([&SKILL_FILE]).any(|name| Path::new(path).ends_with(name)) {
            return Ok(String::new());
        }
        let path = contained(path).ok().filter(|_| !NO_TEXTS.split(' ').any(|it| it == extension(path)));
        let inside = path.and_then(|it| dunce::canonicalize(self.0.join(it)).ok()).filter(|it| it.starts_with(self.0));
        let text = inside.and_then(|path| read_text(&path, 64 * MIB).ok()).ok_or(reference)?;
        Ok(text.replace("\r\n", "\n"))
    }

    pub fn data(self, reference: &str) -> Read<Value> {
        parse(&self.text(reference)?).ok_or_else(|| format!("{reference}, which is not valid"))
    }

    /// A table itself, or that of the file which it names.
    pub fn table(self, value: &Value) -> Read<Value> {
        let table = value.as_str().map_or_else(|| Ok(value.clone()), |reference| self.data(reference))?;
        if table.is_object() || table.is_null() { Ok(table) } else { Err(format!("{value}, which is no table")) }
    }

    /// The files that a path or a pattern names, in order.
    pub fn matches(self, reference: &str) -> Read<Vec<String>> {
        let pattern = reference.trim_start_matches("file://");
        if !pattern.contains(['*', '?', '[']) {
            return Ok(vec![pattern.into()]);
        }
        let pattern = glob::Pattern::new(pattern.trim_start_matches("./")).map_err(|_| reference)?;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let own = |file: std::path::PathBuf| Some(file.strip_prefix(self.0).ok()?.to_str()?.replace('\\', "/"));
        let files = crate::workspace::walk(self.0).flatten().filter_map(own);
        let found: Vec<String> = files.filter(|path| pattern.matches_with(path, options)).collect();
        if found.is_empty() { Err(format!("{reference}, which names no file")) } else { Ok(found) }
    }

    /// Each test of a list, with those of the files that it names.
    pub fn tests(self, listed: &Value) -> Vec<Read<Value>> {
        let of_file = |path: &String| -> Read<Vec<Value>> {
            match extension(path) {
                "csv" => spreadsheet::tests(&self.text(path)?),
                "jsonl" => {
                    let rows = rows::read(&self.text(path)?, "jsonl").into_iter();
                    rows.map(|row| row.map(|it| it.1).map_err(|_| format!("{path}, which is not valid"))).collect()
                }
                "yaml" | "yml" | "json" => Ok(items(&self.with_references(&self.data(path)?)?).cloned().collect()),
                _ => Err(format!("tests in {path}")),
            }
        };
        let of_item = |item: &Value| -> Read<Vec<Value>> {
            let Some(reference) = item.as_str() else { return Ok(vec![item.clone()]) };
            Ok(self.matches(reference)?.iter().map(of_file).collect::<Read<Vec<_>>>()?.concat())
        };
        let each = |item| of_item(item).map_or_else(|fault| vec![Err(fault)], |all| all.into_iter().map(Ok).collect());
        items(listed).flat_map(each).collect()
    }

    pub fn first_prompt(self, prompts: &Value) -> Read<Prompt> {
        let Some(first) = items(prompts).next() else { return Ok(Prompt::default()) };
        let labelled = || first.as_object()?.keys().next().map(String::as_str);
        let written = first.get("raw").or(first.get("id")).unwrap_or(first).as_str().or_else(labelled);
        let written = written.ok_or("a prompt that is no text")?;
        let is_one_word = !written.contains(char::is_whitespace) && !written.contains("{{");
        let is_file = TEXTS.into_iter().chain(NO_TEXTS.split(' ')).any(|it| it == extension(written));
        if !(written.starts_with("file://") || (is_one_word && (is_file || written.contains([':', '*'])))) {
            return Ok(Prompt { text: written.into(), is_inline: true });
        }
        let path = &self.matches(written)?[0];
        let text = match extension(path) {
            "txt" => {
                let text = self.text(path)?;
                let lines: Vec<&str> = text.lines().collect();
                let mut prompts = lines.split(|line| line.trim() == "---").map(|it| it.join("\n").trim().to_owned());
                prompts.find(|prompt| !prompt.is_empty()).unwrap_or_default()
            }
            "md" | "j2" | "json" => self.text(path)?,
            "yaml" | "yml" => self.data(path).map(|it| it.to_string()).or_else(|_| self.text(path))?,
            _ => return Err(written.into()),
        };
        Ok(Prompt { text, is_inline: false })
    }

    /// With each `$ref` replaced by what it points to.
    pub fn with_references(self, root: &Value) -> Read<Value> {
        let mut whole = root.clone();
        let mut room = MOST_VALUES;
        self.unfold(&mut whole, root, 0, &mut room).map(|()| whole)
    }

    fn unfold(self, value: &mut Value, root: &Value, depth: usize, room: &mut usize) -> Read<()> {
        *room = room.checked_sub(1).filter(|_| depth < DEEPEST).ok_or("a `$ref` that never ends")?;
        if let Some(reference) = value.get("$ref").and_then(Value::as_str).map(str::to_owned) {
            let (file, pointer) = reference.split_once('#').unwrap_or((&reference, ""));
            let other = if file.is_empty() { None } else { self.data(file).ok() };
            let root = other.as_ref().unwrap_or(root);
            // One that leads nowhere may belong to a JSON schema.
            let Some(target) = root.pointer(pointer).filter(|_| file.is_empty() != other.is_some()) else {
                return Ok(());
            };
            let own = std::mem::replace(value, target.clone());
            if let (Some(fields), Value::Object(own)) = (value.as_object_mut(), own) {
                fields.extend(own.into_iter().filter(|(key, _)| key != "$ref"));
            }
            return self.unfold(value, root, depth + 1, room);
        }
        match value {
            Value::Array(all) => all.iter_mut().try_for_each(|it| self.unfold(it, root, depth + 1, room)),
            Value::Object(all) => all.values_mut().try_for_each(|it| self.unfold(it, root, depth + 1, room)),
            _ => Ok(()),
        }
    }
}
