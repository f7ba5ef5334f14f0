//! A model's name, resolved to a provider, an address and settings.

use std::collections::BTreeMap;

use reqwest::Url;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Usage;
use crate::error::{Error, Result};
use crate::text::digest;

/// Anthropic's surcharge for writing a prefix to its cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;
const OLLAMA_PORT: u16 = 11434;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Openai,
    Anthropic,
    Ollama,
    Openrouter,
    Azure,
}

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

/// A `[models.NAME]` table of the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    pub model: String,
    pub url: Option<String>,
    pub key_env: Option<String>,
    pub price: Option<Price>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_tokens_field: Option<LimitField>,
    #[serde(default)]
    pub reasoning_as_answer: bool,
    #[serde(default)]
    pub extra: Map<String, Value>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spec {
    /// As the person wrote it.
    pub label: String,
    pub provider: Provider,
    pub name: String,
    pub url: Url,
    /// The variable that holds the key. An alias with its own URL gets no key unless it names one.
    pub key_env: Option<String>,
    pub settings: Alias,
}

impl Provider {
    pub const ALL: [Self; 5] = [Self::Openai, Self::Anthropic, Self::Openrouter, Self::Azure, Self::Ollama];

    /// Its prefix, the variable for its address, its default address, and the variable for its key.
    pub(super) fn conventions(self) -> (&'static str, &'static str, &'static str, &'static str) {
        match self {
            Self::Openai => ("openai", "OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::Anthropic => ("anthropic", "ANTHROPIC_BASE_URL", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
            Self::Openrouter => {
                ("openrouter", "OPENROUTER_BASE_URL", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY")
            }
            Self::Azure => ("azure", "AZURE_OPENAI_ENDPOINT", "", "AZURE_OPENAI_API_KEY"),
            Self::Ollama => ("ollama", "OLLAMA_HOST", "http://127.0.0.1:11434", "OLLAMA_API_KEY"),
        }
    }
}

pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Spec {
    pub fn resolve(label: &str, aliases: &BTreeMap<String, Alias>) -> Result<Self> {
        let plain = || Alias { model: label.to_owned(), ..Alias::default() };
        let settings = aliases.get(label).cloned().unwrap_or_else(plain);
        let (prefix, name) = settings.model.split_once(':').unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|provider| provider.conventions().0 == prefix);
        let Some(provider) = provider.filter(|_| !name.is_empty()) else {
            return Err(Error::usage(format!("\"{}\" does not name a model", settings.model)).hint(
                "write openai:NAME, anthropic:NAME, ollama:NAME, openrouter:NAME, azure:NAME, \
                 or the name of a [models.NAME] table in the config",
            ));
        };
        let (_, url_env, default_url, key_env) = provider.conventions();
        let address = settings.url.clone().or_else(|| variable(url_env));
        let url = parse_address(provider, address.as_deref().unwrap_or(default_url)).ok_or_else(|| {
            let source = if settings.url.is_some() { "its `url`" } else { url_env };
            Error::usage(format!("{label} has no valid address"))
                .hint(format!("set {source} to an http:// or https:// URL"))
        })?;
        if settings.price.is_some_and(|price| !(price.input >= 0.0 && price.output >= 0.0)) {
            return Err(Error::usage(format!("{label} has a negative price")).hint("give dollars for a million tokens"));
        }
        let key_env = settings.key_env.clone().or(settings.url.is_none().then(|| key_env.to_owned()));
        Ok(Self { label: label.to_owned(), provider, name: name.to_owned(), url, key_env, settings })
    }

    pub(super) fn key(&self) -> Option<String> {
        variable(self.key_env.as_deref()?)
    }

    pub fn has_key(&self) -> bool {
        self.key().is_some()
    }

    /// The variable that should hold a key and does not. Ollama needs none.
    pub fn missing_key(&self) -> Option<&str> {
        self.key_env.as_deref().filter(|_| !self.has_key() && self.provider != Provider::Ollama)
    }

    pub fn price(&self) -> Option<Price> {
        let local = self.provider == Provider::Ollama && self.key().is_none();
        self.settings.price.or(local.then(Price::default))
    }

    /// The server, without any password that its URL holds.
    pub fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn payer(&self) -> String {
        match (&self.key_env, self.key()) {
            (Some(name), Some(_)) => format!("the account of {name} at {}", self.host()),
            _ => format!("nobody: no key is sent to {}", self.host()),
        }
    }

    /// Names everything that can change a reply, apart from the request and the server.
    pub fn behaviour(&self) -> String {
        let Alias { model, temperature, max_tokens, reasoning_as_answer, extra, .. } = &self.settings;
        digest(&(model, temperature, max_tokens, reasoning_as_answer, extra))
    }

    pub(super) fn endpoint(&self, path: &str) -> Url {
        let mut url = self.url.clone();
        url.set_path(&format!("{}/{path}", self.url.path().trim_end_matches('/')));
        url
    }
}

fn parse_address(provider: Provider, address: &str) -> Option<Url> {
    // OLLAMA_HOST is also what the server binds, so it is often a bare host, or 0.0.0.0.
    let bare = provider == Provider::Ollama && !address.contains("://");
    let host = if address.starts_with(':') { "127.0.0.1" } else { "" };
    let mut url = Url::parse(&if bare { format!("http://{host}{address}") } else { address.into() }).ok()?;
    if bare && url.port().is_none() && !address.ends_with(":80") {
        url.set_port(Some(OLLAMA_PORT)).ok()?;
    }
    if url.host_str() == Some("0.0.0.0") {
        url.set_host(Some("127.0.0.1")).ok()?;
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let uncached = usage.input.saturating_sub(usage.cache_read + usage.cache_write) as f64;
        let input = (uncached + usage.cache_write as f64 * CACHE_WRITE_FACTOR) * self.input
            + usage.cache_read as f64 * self.cached_input.unwrap_or(self.input);
        (input + usage.output as f64 * self.output) / 1e6
    }

    /// The most that so many tokens can cost.
    pub fn at_most(&self, input: u64, output: u64) -> f64 {
        self.of(&Usage { input, output, cache_write: input, ..Usage::default() })
    }
}
