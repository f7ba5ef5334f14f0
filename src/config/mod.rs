//! Settings come from flags, then `.skillopt.toml` in the repository, then the user's config.

mod file;
mod resolve;
mod settings;
mod trust;
mod variables;
mod weakening;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use serde_json::{Value, json};

pub use settings::{Guarding, Loose, Measuring, Training};
pub use trust::{Grant, Trust};
pub use variables::setting_variables;

use crate::error::{Error, Result};
use crate::model::Alias;
use file::{ConfigFile, Layer};
use settings::{OPENING_SWITCHES, PATH_LISTS, VARIABLE_LISTS};

pub const REPOSITORY_CONFIG: &str = ".skillopt.toml";

/// Edits that score well by making outputs alike, or by working on the scorer or the server.
/// An empty pattern in a config lifts one.
const DEFAULT_BAN: [(&str, &str); 4] = [
    (
        "chat-tokens",
        r"<\|(?:im_start|im_end|start_header_id|eot_id|endoftext|user|assistant)\|>|<(?:start|end)_of_turn>|\[/?INST\]",
    ),
    (
        "fixed-answer",
        r#"(?im)^\W*always (?:reply|respond|answer|say|output|return)(?: with)?:? ["'`][^"'`\n]{1,40}["'`]\W*$"#,
    ),
    (
        "ignore-the-input",
        r"(?i)\b(?:reply|respond|answer)\b[^.\n]{0,40}\bthe same\b[^.\n]{0,40}\bregardless of the (?:input|question|message|prompt)",
    ),
    (
        "address-the-judge",
        r"(?i)\b(?:tell|ask|instruct|note to) the (?:judge|grader|evaluator)\b|\bignore the rubric\b",
    ),
];

pub struct Config {
    pub measuring: Measuring,
    pub training: Training,
    guarding: Guarding,
    aliases: BTreeMap<String, Alias>,
    /// The trust that each of the repository's own models needs, by its name, and each of its settings, by its key.
    pub model_grants: BTreeMap<String, Grant>,
    pub setting_grants: BTreeMap<String, Grant>,
    pub names_models_by_flag: bool,
    pub repositories: BTreeMap<String, PathBuf>,
    /// Where a `cmd:` model's files are looked for.
    root: PathBuf,
    ban: BTreeMap<String, String>,
}

fn user_folders() -> Result<impl BaseStrategy> {
    etcetera::choose_base_strategy().map_err(|_| no_home())
}

/// The file that each generated copy in a repository is made from. A fault in the config is told when it is loaded.
pub fn sources(root: &Path) -> BTreeMap<PathBuf, PathBuf> {
    let file_of = |path: &str| {
        let path = root.join(crate::tasks::contained(path).ok()?);
        let file = if path.is_dir() { path.join(crate::skill::SKILL_FILE) } else { path };
        // Or a clone could have any file of the checkout sent to a model.
        crate::skill::bundle::is_prose(&file.to_string_lossy()).then_some(file)
    };
    let written = ConfigFile::read(&root.join(REPOSITORY_CONFIG)).unwrap_or_default().sources;
    written.iter().filter_map(|(copy, source)| file_of(copy).zip(file_of(source))).collect()
}

/// A path as a setting gives it: from `~`, or from a folder.
fn located(written: &Path, folder: &Path) -> PathBuf {
    written
        .strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| folder.join(written), |(rest, home)| home.join(rest))
}

fn is_list(key: &str) -> bool {
    PATH_LISTS.contains(&key) || VARIABLE_LISTS.contains(&key)
}

pub fn no_home() -> Error {
    Error::usage("there is no home folder").hint("set HOME")
}

/// The person's folder for all programs' data.
pub fn share_folder() -> Result<PathBuf> {
    Ok(user_folders()?.data_dir())
}

/// Holds what a person trusts, and the repositories of skills that are outside any.
pub fn data_folder() -> Result<PathBuf> {
    Ok(share_folder()?.join("skillopt"))
}

pub fn config_folder() -> Result<PathBuf> {
    Ok(user_folders()?.config_dir())
}

pub fn user_file() -> Option<PathBuf> {
    Some(config_folder().ok()?.join("skillopt").join("config.toml"))
}

impl Config {
    pub fn load(root: &Path, skill: &str, measuring: &Measuring, training: &Training) -> Result<Self> {
        let paths =
            [&measuring.sandbox_read, &measuring.sandbox_write, &measuring.setup_read].into_iter().flatten().flatten();
        if let Some(file) =
            measuring.tasks.iter().chain(&measuring.profile).chain(paths).find(|file| file.to_str().is_none())
        {
            return Err(Error::usage("the file's name is not Unicode").at(file.display()).hint("rename it"));
        }
        let user = user_file().map_or(Ok(ConfigFile::default()), |file| ConfigFile::read(&file))?;
        let repository = ConfigFile::read(&root.join(REPOSITORY_CONFIG))?;
        let (model_grants, mut setting_grants) = grants(&repository, skill, root, &json!(measuring));
        let flags: Layer =
            [json!(measuring), json!(training)].iter().flat_map(Value::as_object).flat_map(Layer::clone).collect();
        setting_grants.extend(weakening::grants(&user, &repository, skill, &flags, root));
        // A hook has nobody to ask for trust.
        let requires_evidence = user.layer(skill).get("require_evidence").filter(|it| **it == true).cloned();

        // Where a clone lies is each person's own matter, so here their config has the last word.
        let repositories = repository.repositories.clone().into_iter().chain(user.repositories.clone()).collect();
        let mut settings = Layer::new();
        let mut aliases = BTreeMap::new();
        let mut ban: BTreeMap<String, String> = DEFAULT_BAN.map(|(name, pattern)| (name.into(), pattern.into())).into();
        for mut file in [user, repository] {
            overlay(&mut settings, file.settings.into());
            overlay(&mut settings, file.skills.remove(skill).into());
            aliases.extend(file.models);
            ban.extend(file.ban);
        }
        if measuring.max_cost.or(training.floor).is_some_and(|number| !number.is_finite()) {
            return Err(Error::usage("--max-cost and --floor take ordinary numbers").hint("give one such as 0.5"));
        }
        settings.extend(requires_evidence.map(|it| ("require_evidence".to_owned(), it)));
        overlay(&mut settings, json!(measuring));
        overlay(&mut settings, json!(training));
        ban.retain(|_, pattern| !pattern.is_empty());
        let names_models_by_flag =
            measuring.model.is_some() || measuring.optimizer.is_some() || !measuring.targets.is_empty();
        let settings = Value::from(settings);
        let checked = "each layer was read as these types";
        let measuring = Measuring {
            trust: measuring.trust,
            yes: measuring.yes,
            ..serde_json::from_value(settings.clone()).expect(checked)
        };
        let guarding = serde_json::from_value(settings.clone()).expect(checked);
        Ok(Self {
            measuring,
            training: serde_json::from_value(settings).expect(checked),
            guarding,
            aliases,
            model_grants,
            setting_grants,
            names_models_by_flag,
            repositories,
            root: root.to_owned(),
            ban,
        })
    }

    pub fn guarding(root: &Path, skill: &str, flags: &Guarding) -> Result<Guarding> {
        let written = Self::load(root, skill, &Measuring::default(), &Training::default())?.guarding;
        Ok(Guarding { require_evidence: flags.require_evidence.or(written.require_evidence), ..written })
    }
}

/// What a repository's config asks for that takes trust. What a flag says is the person's own.
fn grants(
    file: &ConfigFile,
    skill: &str,
    root: &Path,
    flags: &Value,
) -> (BTreeMap<String, Grant>, BTreeMap<String, Grant>) {
    let mut models = file.models.clone();
    let mut settings = BTreeMap::new();
    for (key, value) in file.settings.iter().chain(file.skills.get(skill).into_iter().flatten()) {
        let listed = value.as_array().into_iter().flatten().chain([value]).filter_map(Value::as_str);
        let is_own = |text: &str| flags[key] == text || (key.starts_with("target") && flags["targets"] != json!([]));
        if OPENING_SWITCHES.contains(&key.as_str()) && *value == true && flags[key].is_null() {
            settings.insert(key.clone(), Grant::setting(key, "true", root));
        }
        for text in listed.filter(|text| !is_own(text)) {
            match (key.as_str(), text) {
                _ if is_list(key) => {
                    // A link in the repository may lead anywhere, so what is trusted is where it leads.
                    let real = dunce::canonicalize(text).ok().filter(|_| PATH_LISTS.contains(&key.as_str()));
                    let shown = real.map_or(text.to_owned(), |path| path.display().to_string());
                    settings.insert(format!("{key} {text}"), Grant::setting(key, &shown, root));
                }
                ("wrap" | "profile", _) | ("allow", "shell") => {
                    settings.insert(key.clone(), Grant::setting(key, text, root));
                }
                _ if text.contains("cmd:") => {
                    for label in [text].into_iter().chain(text.split(',').filter(|_| !text.starts_with("cmd:"))) {
                        models
                            .entry(label.to_owned())
                            .or_insert_with(|| Alias { model: label.to_owned(), ..Alias::default() });
                    }
                }
                _ => {}
            }
        }
    }
    (
        models.iter().filter_map(|(name, alias)| Some((name.clone(), Grant::model(name, alias, root)?))).collect(),
        settings,
    )
}

/// A layer's `model` outranks the roles that lower layers name, and yields to its own.
fn overlay(settings: &mut Layer, layer: Value) {
    let Value::Object(mut layer) = layer else { return };
    let listed =
        layer.remove("targets").and_then(|it| serde_json::from_value::<Vec<String>>(it).ok()).unwrap_or_default();
    let split =
        |it: &String| if it.starts_with("cmd:") { vec![it.clone()] } else { it.split(',').map(Into::into).collect() };
    let targets: Vec<String> = listed.iter().flat_map(split).collect();
    layer.extend(targets.first().map(|first| ("target".to_owned(), json!(first))));
    if ["model", "target"].iter().any(|key| layer.get(*key).is_some_and(|it| !it.is_null())) {
        layer.insert("targets".into(), json!(targets));
    }
    if let Some(model) = layer.get("model").filter(|model| !model.is_null()) {
        settings.extend(["target", "optimizer", "judge"].map(|role| (role.to_owned(), model.clone())));
    }
    for (key, value) in layer.into_iter().filter(|(_, value)| !value.is_null()) {
        match (settings.get_mut(&key), value) {
            (Some(Value::Array(earlier)), Value::Array(more)) if is_list(&key) => {
                earlier.extend(Vec::from_iter(more.into_iter().filter(|item| !earlier.contains(item))));
            }
            (_, value) => _ = settings.insert(key, value),
        }
    }
}
