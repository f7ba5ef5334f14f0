//! A model on a server: its provider, its address and its key.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::Alias;
use super::spec::variable;
use crate::error::{Error, Result};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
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

impl Endpoint {
    /// None if the model is on no server.
    pub fn resolve(label: &str, settings: &Alias) -> Result<Option<Self>> {
        let (prefix, name) = settings.model.split_once(':').unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|provider| provider.conventions().0 == prefix);
        let Some(provider) = provider.filter(|_| !name.is_empty()) else { return Ok(None) };
        let (_, url_env, default_url, key_env) = provider.conventions();
        let address = settings.url.clone().or_else(|| variable(url_env));
        let url = parse_address(provider, address.as_deref().unwrap_or(default_url)).ok_or_else(|| {
            let source = if settings.url.is_some() { "its `url`" } else { url_env };
            Error::usage(format!("{label} has no valid address"))
                .hint(format!("set {source} to an http:// or https:// URL"))
        })?;
        let key_env = settings.key_env.clone().or(settings.url.is_none().then(|| key_env.to_owned()));
        Ok(Some(Self { label: label.into(), provider, name: name.into(), url, key_env, settings: settings.clone() }))
    }

    pub(super) fn key(&self) -> Option<String> {
        variable(self.key_env.as_deref()?)
    }

    /// The server, without any password that its URL holds.
    pub fn host(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub(super) fn at(&self, path: &str) -> Url {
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
