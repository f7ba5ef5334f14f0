//! What a person could train with, for when they named no model.

use std::time::Duration;

use serde_json::Value;

use super::alias::variable;
use super::{Alias, Endpoint, Provider};
use crate::text::quoted;

const MOST_LISTED: usize = 8;

/// A line for each key or local model at hand, with the flag that uses it. Spends nothing.
pub async fn detect() -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    for provider in
        Provider::ALL.into_iter().filter(|provider| !matches!(provider, Provider::Ollama | Provider::Responses))
    {
        let (prefix, url_env, _, key_env) = provider.conventions();
        if let Some(name) = [key_env, url_env].into_iter().find(|name| variable(name).is_some()) {
            found.push(format!("{name} is set: use --model {prefix}:NAME"));
        }
    }
    let served = ollama_models().await.unwrap_or_default();
    let line = |name: &String| format!("Ollama has {name}: use --model {}", quoted(&format!("ollama:{name}")));
    found.extend(served.iter().take(MOST_LISTED).map(line));
    found
}

async fn ollama_models() -> Option<Vec<String>> {
    let endpoint = Endpoint::resolve("", &Alias { model: "ollama:any".into(), ..Alias::default() }).ok()??;
    let request = super::http::client_for(&endpoint.url).ok()?.get(endpoint.at("api/tags"));
    let tags: Value = request.timeout(Duration::from_secs(1)).send().await.ok()?.json().await.ok()?;
    Some(tags["models"].as_array()?.iter().filter_map(|model| Some(model["name"].as_str()?.to_owned())).collect())
}
