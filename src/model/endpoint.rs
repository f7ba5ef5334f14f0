//! A model on a server: its provider, its address and its key.

use reqwest::Url;
use serde::{Deserialize, Serialize};

use super::Alias;
use super::alias::variable;
use crate::error::{Error, Result};

const OLLAMA_PORT: u16 = 11434;
const GOOGLE_LOGIN: &str = "gcloud auth application-default print-access-token";
const AZURE_LOGIN: &str =
    "az account get-access-token --resource https://cognitiveservices.azure.com --query accessToken --output tsv";
const AWS_LOGIN: &str = "aws configure export-credentials --format process";
/// Variables that hold a token, which goes in another header than a key.
const TOKENS: [&str; 2] = ["ANTHROPIC_AUTH_TOKEN", "AZURE_OPENAI_AD_TOKEN"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Provider {
    Openai,
    Anthropic,
    Ollama,
    Openrouter,
    Azure,
    Responses,
    Google,
    Vertex,
    Bedrock,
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
    pub const ALL: [Self; 9] = [
        Self::Openai,
        Self::Anthropic,
        Self::Openrouter,
        Self::Azure,
        Self::Ollama,
        Self::Responses,
        Self::Google,
        Self::Vertex,
        Self::Bedrock,
    ];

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
            Self::Responses => ("responses", "OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
            Self::Google => {
                ("google", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY")
            }
            Self::Vertex => ("vertex", "GOOGLE_VERTEX_BASE_URL", "", "CLOUDSDK_AUTH_ACCESS_TOKEN"),
            Self::Bedrock => ("bedrock", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME", "", "AWS_BEARER_TOKEN_BEDROCK"),
        }
    }

    /// The variable that is set, of those that may hold its key, or else the usual one.
    fn key_variable(self) -> &'static str {
        let other = match self {
            Self::Anthropic => Some(TOKENS[0]),
            Self::Azure => Some(TOKENS[1]),
            Self::Google => Some("GOOGLE_API_KEY"),
            _ => None,
        };
        let usual = self.conventions().3;
        // With both set, Google's own library takes GOOGLE_API_KEY.
        other
            .filter(|other| (self == Self::Google || variable(usual).is_none()) && variable(other).is_some())
            .unwrap_or(usual)
    }

    /// A cloud's address has the region in it, and Vertex's the project.
    fn address(self, label: &str) -> Result<String> {
        let (_, url_env, usual, _) = self.conventions();
        let lacking = |name: &str| Error::usage(format!("{label} has no address")).hint(format!("set {name}"));
        Ok(match (self, variable(url_env)) {
            (Self::Vertex, own) => {
                let project = variable("GOOGLE_CLOUD_PROJECT").ok_or_else(|| lacking("GOOGLE_CLOUD_PROJECT"))?;
                let location = variable("GOOGLE_CLOUD_LOCATION").unwrap_or("global".into());
                let host = own.unwrap_or_else(|| match location.as_str() {
                    "global" => "https://aiplatform.googleapis.com".into(),
                    "us" | "eu" => format!("https://aiplatform.{location}.rep.googleapis.com"),
                    _ => format!("https://{location}-aiplatform.googleapis.com"),
                });
                format!("{}/v1/projects/{project}/locations/{location}", host.trim_end_matches('/'))
            }
            (_, Some(own)) => own,
            (Self::Bedrock, None) => {
                format!("https://bedrock-runtime.{}.amazonaws.com", aws_region().ok_or_else(|| lacking("AWS_REGION"))?)
            }
            (_, None) => usual.into(),
        })
    }
}

impl Endpoint {
    /// None if the model is on no server.
    pub fn resolve(label: &str, settings: &Alias) -> Result<Option<Self>> {
        let (prefix, name) = settings.model.split_once(':').unwrap_or_default();
        let provider = Provider::ALL.into_iter().find(|provider| provider.conventions().0 == prefix);
        let Some(provider) = provider.filter(|_| !name.is_empty()) else { return Ok(None) };
        let address = settings.url.clone().map_or_else(|| provider.address(label), Ok)?;
        let url = parse_address(provider, &address).ok_or_else(|| {
            let source = if settings.url.is_some() { "its `url`" } else { provider.conventions().1 };
            Error::usage(format!("{label} has no valid address"))
                .hint(format!("set {source} to an http:// or https:// URL"))
        })?;
        let is_usual = settings.url.is_none() && settings.key_command.is_none();
        let key_env = settings.key_env.clone().or(is_usual.then(|| provider.key_variable().to_owned()));
        Ok(Some(Self { label: label.into(), provider, name: name.into(), url, key_env, settings: settings.clone() }))
    }

    pub(super) fn key(&self) -> Option<String> {
        variable(self.key_env.as_deref()?)
    }

    /// Whether the person's own login to a cloud may be used. An alias that names a server or a key gets none.
    fn takes_login(&self) -> bool {
        let Alias { url, key_env, key_command, .. } = &self.settings;
        url.is_none() && key_env.is_none() && key_command.is_none() && self.key().is_none()
    }

    /// What prints its credentials, where no variable holds them.
    pub(super) fn login_command(&self) -> Option<String> {
        let own = match self.provider {
            _ if !self.takes_login() => None,
            Provider::Vertex => Some(GOOGLE_LOGIN),
            Provider::Azure if which::which("az").is_ok() => Some(AZURE_LOGIN),
            Provider::Bedrock if variable("AWS_ACCESS_KEY_ID").is_none() => Some(AWS_LOGIN),
            _ => None,
        };
        self.settings.key_command.clone().or(own.map(Into::into))
    }

    pub(super) fn is_signed(&self) -> bool {
        self.provider == Provider::Bedrock && self.takes_login()
    }

    /// None for a bearer token.
    pub(super) fn key_header(&self) -> Option<&'static str> {
        match self.provider {
            _ if self.settings.bearer || self.key_env.as_deref().is_some_and(|name| TOKENS.contains(&name)) => None,
            Provider::Azure if self.takes_login() => None,
            Provider::Azure => Some("api-key"),
            Provider::Anthropic => Some("x-api-key"),
            Provider::Google => Some("x-goog-api-key"),
            _ => None,
        }
    }

    /// Vertex serves these through Anthropic's API.
    pub(super) fn is_claude(&self) -> bool {
        self.name.starts_with("claude")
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

pub(super) fn aws_region() -> Option<String> {
    variable("AWS_REGION").or_else(|| variable("AWS_DEFAULT_REGION"))
}

/// People paste the resource's address, the API's, or a deployment's whole target.
fn azure_base(url: &mut Url) {
    let path = url.path().trim_end_matches('/').trim_end_matches("/chat/completions").trim_end_matches("/responses");
    let base = match path.strip_suffix("/openai") {
        None if path.contains("/openai/") => return url.set_path(&String::from(path)),
        bare => format!("{}/openai/v1", bare.unwrap_or(path)),
    };
    url.set_path(&base);
    url.set_query(None);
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
    if provider == Provider::Azure {
        azure_base(&mut url);
    }
    matches!(url.scheme(), "http" | "https").then_some(url)
}
