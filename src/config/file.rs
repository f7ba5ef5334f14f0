//! One config file. An unknown key is an error, since a mistyped cap would otherwise be no cap.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::settings::{PATH_LISTS, VARIABLE_LISTS};
use super::{Guarding, Measuring, Training};
use crate::error::{Error, Result};
use crate::model::Alias;
use crate::text::{MIB, line_of, nearest, read_text};

pub type Layer = Map<String, Value>;

#[derive(Default)]
pub struct ConfigFile {
    pub settings: Layer,
    /// Settings for one skill, by its name.
    pub skills: BTreeMap<String, Layer>,
    pub models: BTreeMap<String, Alias>,
    pub ban: BTreeMap<String, String>,
    /// The source of each generated copy.
    pub sources: BTreeMap<String, String>,
    /// The clone of each repository that tasks may name.
    pub repositories: BTreeMap<String, PathBuf>,
}

struct ConfigText<'a> {
    path: &'a Path,
    text: String,
}

impl ConfigFile {
    /// Its settings for one skill.
    pub fn layer(&self, skill: &str) -> Layer {
        self.settings
            .iter()
            .chain(self.skills.get(skill).into_iter().flatten())
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    /// A file that is not there is empty.
    pub fn read(path: &Path) -> Result<Self> {
        if !path.exists() {
            return Ok(Self::default());
        }
        let source = ConfigText { path, text: read_text(path, MIB)? };
        let mut table: Layer = toml::from_str(&source.text).map_err(|cause: toml::de::Error| {
            let line = line_of(&source.text, cause.span().map_or(0, |span| span.start));
            Error::usage(format!("the config is not valid TOML: {}", cause.message()))
                .at(format!("{}:{line}", path.display()))
                .hint("a text needs quotes, as in model = \"ollama:NAME\"")
        })?;
        let models = source.table(&mut table, "models")?;
        let ban = source.table(&mut table, "ban")?;
        let skills: BTreeMap<String, Layer> = source.table(&mut table, "skills")?;
        let skills =
            skills.into_iter().map(|(name, layer)| Ok((name, source.settings(layer)?))).collect::<Result<_>>()?;
        let sources = source.table(&mut table, "sources")?;
        let mut repositories: BTreeMap<String, PathBuf> = source.table(&mut table, "repositories")?;
        for clone in repositories.values_mut() {
            let folder = super::located(clone, path.parent().unwrap_or(path));
            *clone = dunce::canonicalize(&folder).unwrap_or(folder);
        }
        Ok(Self { settings: source.settings(table)?, skills, models, ban, sources, repositories })
    }
}

impl ConfigText<'_> {
    fn table<T: DeserializeOwned>(&self, from: &mut Layer, key: &str) -> Result<BTreeMap<String, T>> {
        let Some(table) = from.remove(key) else { return Ok(BTreeMap::new()) };
        serde_json::from_value(table).map_err(|cause| {
            let cause = cause.to_string();
            let culprit = cause.strip_prefix("unknown field `").and_then(|rest| rest.split('`').next());
            self.error(culprit.unwrap_or(key), format!("[{key}] has a mistake: {cause}"))
                .hint("`git skillopt init` in an empty folder writes an example of each table")
        })
    }

    fn settings(&self, written: Layer) -> Result<Layer> {
        let defaults = [json!(Measuring::default()), json!(Training::default()), json!(Guarding::default())];
        let known: Vec<&str> =
            defaults.iter().flat_map(Value::as_object).flat_map(Map::keys).map(String::as_str).collect();
        let mut layer = Layer::new();
        for (spelling, mut value) in written {
            let key = spelling.replace('-', "_");
            if !known.contains(&key.as_str()) {
                let hint = match nearest(
                    &key,
                    known.iter().copied().chain(["models", "skills", "ban", "sources", "repositories"]),
                ) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "the keys are the flags of `git skillopt run -h`".into(),
                };
                return Err(self.error(&spelling, format!("unknown config key `{spelling}`")).hint(hint));
            }
            let [has_paths, has_names] = [&PATH_LISTS[..], &VARIABLE_LISTS].map(|keys| keys.contains(&key.as_str()));
            if (has_paths || has_names) && value.is_string() {
                value = json!([value]);
            }
            for path in value.as_array_mut().into_iter().flatten().filter(|_| has_paths) {
                if let Some((written, folder)) = path.as_str().zip(self.path.parent()) {
                    *path = super::located(written.as_ref(), folder).to_string_lossy().into();
                }
            }
            let alone = json!({&key: &value});
            let as_flags = Measuring::deserialize(&alone).and(Training::deserialize(&alone));
            if let Err(cause) = as_flags.and(Guarding::deserialize(&alone)) {
                let error = self.error(&spelling, format!("`{spelling}` has a bad value: {cause}"));
                return Err(
                    error.hint(format!("see --{} in `git skillopt run -h` or `check -h`", key.replace('_', "-")))
                );
            }
            if let ("tasks" | "profile", Some(file), Some(folder)) = (key.as_str(), value.as_str(), self.path.parent())
            {
                value = folder.join(file).to_string_lossy().into();
            }
            layer.insert(key, value);
        }
        Ok(layer)
    }

    fn error(&self, key: &str, message: String) -> Error {
        let line = self.text.lines().position(|line| line.trim_start_matches([' ', '\t', '[', '"']).starts_with(key));
        Error::usage(message).at(format!("{}:{}", self.path.display(), line.unwrap_or(0) + 1))
    }
}
