//! A folder of Markdown articles as tasks. Each is a prompt, and its front matter may hold any of a task's fields.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value, json};

use super::super::fields::FIELDS;
use super::super::rows::Row;
use crate::error::{AtPath, Error, Result};
use crate::skill::{Document, bundle};
use crate::text::{MIB, read_text};
use crate::workspace::walk;

/// Holds what all the articles share: a rubric, or any fields. Its `prompt` goes before each article.
const SHARED: [&str; 3] = ["rubric.yaml", "rubric.yml", "rubric.md"];
const MOST_ARTICLES: usize = 20_000;

pub struct Articles;

impl super::TaskSource for Articles {
    fn folder(&self, folder: &Path) -> Result<Option<Vec<Row>>> {
        Ok(Some(read(folder)?.into_iter().enumerate().map(|(at, row)| Ok((at + 1, row))).collect()))
    }
}

pub(super) fn yaml(text: &str, file: &Path) -> Result<Value> {
    crate::yaml::parse(text)
        .map_err(|cause| Error::usage(format!("this is not valid YAML: {cause}")).at(file.display()).hint("correct it"))
}

fn shared(folder: &Path) -> Result<Map<String, Value>> {
    let places = folder.ancestors().take(2).flat_map(|folder| SHARED.map(|name| folder.join(name)));
    let Some(file) = places.into_iter().find(|file| file.is_file()) else { return Ok(Map::new()) };
    let text = read_text(&file, MIB)?;
    Ok(match if file.ends_with("rubric.md") { text.into() } else { yaml(&text, &file)? } {
        Value::Object(fields) if fields.keys().any(|key| FIELDS.contains(&key.as_str())) => fields,
        rubric => Map::from_iter([("rubric".to_owned(), rubric)]),
    })
}

fn read(folder: &Path) -> Result<Vec<Value>> {
    let shared = shared(folder)?;
    let mut rows = Vec::new();
    let files: Vec<PathBuf> = walk(folder).take(MOST_ARTICLES + 1).collect::<std::io::Result<_>>().reading(folder)?;
    if files.len() > MOST_ARTICLES {
        return Err(Error::usage(format!("the folder has over {MOST_ARTICLES} files"))
            .at(folder.display())
            .hint("name another"));
    }
    for file in files {
        let name = file.strip_prefix(folder).unwrap_or(&file).to_string_lossy().replace('\\', "/");
        let is_article = bundle::is_prose(&name) && !name.starts_with('.') && !name.contains("/.");
        if !is_article || SHARED.contains(&name.as_str()) || name.eq_ignore_ascii_case("readme.md") {
            continue;
        }
        let article = Document::new(read_text(&file, 4 * MIB)?);
        let mut row = shared.clone();
        // An article's own title, date and the like are no concern of a task, and need not even parse.
        if let Ok(Value::Object(own)) = yaml(article.front_matter().unwrap_or_default(), &file) {
            row.extend(own.into_iter().filter(|(key, _)| FIELDS.contains(&key.as_str())));
        }
        let order = row.get("prompt").and_then(Value::as_str).unwrap_or_default();
        row.insert("prompt".into(), json!(format!("{}\n\n{}", order.trim(), article.body().trim()).trim()));
        row.entry("id").or_insert(json!(name.rsplit_once('.').map_or(name.as_str(), |(stem, _)| stem)));
        rows.push(row.into());
    }
    Ok(rows)
}
