//! What a repository's config would loosen of the person's own. That takes trust, as a command does.

use std::path::Path;

use serde_json::Value;

use super::Grant;
use super::file::{ConfigFile, Layer};
use crate::model::Access;

const CAPS: [&str; 4] = ["max_calls", "max_tokens", "max_cost", "max_time"];

fn amount(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| Some(crate::text::parse_duration(value.as_str()?).ok()?.as_secs_f64()))
}

fn is_looser(key: &str, own: &Value, theirs: &Value) -> bool {
    let access = |value: &Value| serde_json::from_value::<Access>(value.clone()).ok();
    match key {
        "allow" => access(theirs) > access(own),
        "gate" => own == "confirm" && theirs != own,
        "scripts" => own == false && theirs == true,
        "margin" => amount(theirs) > amount(own),
        _ => CAPS.contains(&key) && amount(theirs) > amount(own),
    }
}

/// By the key that each is about. A flag settles its key, whatever the files say.
pub fn grants(
    user: &ConfigFile,
    repository: &ConfigFile,
    skill: &str,
    flags: &Layer,
    root: &Path,
) -> Vec<(String, Grant)> {
    let own = user.layer(skill);
    let theirs = repository.layer(skill);
    let mut loosened = Vec::new();
    for (key, value) in theirs.iter().filter(|(key, _)| flags.get(*key).is_none_or(Value::is_null)) {
        let file = value.as_str().filter(|_| key == "tasks").and_then(|file| dunce::canonicalize(file).ok());
        if file.is_some_and(|file| !file.starts_with(root) || file.starts_with(root.join(".git"))) {
            loosened.push((key.clone(), format!("{value}, which is outside the repository")));
        } else if let Some(own) = own.get(key).filter(|own| is_looser(key, own, value)) {
            loosened.push((key.clone(), format!("{value}, in the place of your {own}")));
        }
    }
    let bans = repository.ban.iter().filter(|(name, pattern)| user.ban.get(*name).is_some_and(|own| own != *pattern));
    loosened.extend(bans.map(|(name, pattern)| (format!("ban.{name}"), format!("{pattern:?}, in the place of yours"))));
    let aliases =
        repository.models.iter().filter(|(name, alias)| user.models.get(*name).is_some_and(|own| own != *alias));
    loosened.extend(aliases.map(|(name, alias)| {
        (format!("models.{name}"), format!("{} at {:?}, in the place of yours", alias.model, alias.price))
    }));
    loosened.into_iter().map(|(key, value)| (key.clone(), Grant::setting(&key, &value, root))).collect()
}
