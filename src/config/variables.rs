//! The variables that a command needs when a scheduler or an agent starts it, and not the person's shell.

use super::Config;
use crate::agents;

const SETTINGS: &str = "XDG_CONFIG_HOME XDG_DATA_HOME OLLAMA_HOST OPENAI_BASE_URL ANTHROPIC_BASE_URL OPENROUTER_BASE_URL \
    AZURE_OPENAI_ENDPOINT GOOGLE_GEMINI_BASE_URL GOOGLE_VERTEX_BASE_URL GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION AWS_PROFILE \
    AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL_BEDROCK_RUNTIME HTTPS_PROXY NO_PROXY SSL_CERT_FILE SKILLOPT_SLEEP_NEG_FEEDBACK \
    SKILLOPT_SLEEP_POS_FEEDBACK";
const KEYS: &str = "OPENAI_API_KEY ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN OPENROUTER_API_KEY AZURE_OPENAI_API_KEY \
    AZURE_OPENAI_AD_TOKEN OLLAMA_API_KEY GEMINI_API_KEY GOOGLE_API_KEY CLOUDSDK_AUTH_ACCESS_TOKEN GOOGLE_APPLICATION_CREDENTIALS \
    AWS_BEARER_TOKEN_BEDROCK AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN CLAUDE_CODE_OAUTH_TOKEN";

/// Those that say where files and providers are. None of them is a key.
pub fn setting_variables() -> impl Iterator<Item = &'static str> {
    SETTINGS.split_whitespace().chain(agents::ALL.iter().flat_map(|agent| agent.variables.iter().copied()))
}

impl Config {
    /// The same, with those that may hold a key for a provider, an agent or one of its aliases.
    pub fn variables(&self) -> Vec<String> {
        let of_agents = agents::launchers().into_iter().filter_map(|launcher| launcher.key);
        let known = setting_variables().chain(KEYS.split_whitespace()).chain(of_agents).map(String::from);
        let of_aliases = self.aliases.values().flat_map(|it| it.key_env.iter().chain(it.headers_env.values()).cloned());
        let is_name = |name: &String| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        std::collections::BTreeSet::from_iter(known.chain(of_aliases.filter(is_name))).into_iter().collect()
    }
}
