//! What an agent needs of the person's in order to reach its provider.

use std::io;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::home::{in_home, own_folder};
use crate::model::program::Launch;
use crate::model::variable;
use crate::sandbox::looks_secret;

/// Those that an agent for many providers may pick from, when nothing names one.
const USUAL_PROVIDERS: &str = "anthropic openai google openrouter groq mistral xai deepseek opencode";

#[derive(Clone, Copy)]
pub enum Cloud {
    Aws,
    Google,
    Azure,
}

impl Cloud {
    pub fn title(self) -> &'static str {
        match self {
            Self::Aws => "AWS",
            Self::Google => "Google Cloud",
            Self::Azure => "Azure",
        }
    }

    /// Only for an agent whose model is in this cloud, since these logins open much else.
    pub fn lend_login(self, launch: &mut Launch) -> io::Result<()> {
        let named = |names: &'static str| names.split(' ').filter_map(variable).map(Into::into);
        match self {
            Self::Aws => {
                launch.pass("AWS_*");
                launch
                    .needs
                    .read
                    .extend(named("AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE"));
                launch.needs.write.push(in_home(".aws/sso/cache"));
                launch.lend(&in_home(".aws"), ".aws")
            }
            Self::Google => {
                const LOGIN: &str = "application_default_credentials.json";
                launch.pass("GOOGLE_* GCLOUD_PROJECT CLOUD_ML_REGION VERTEX_*");
                launch.needs.read.extend(named("GOOGLE_APPLICATION_CREDENTIALS"));
                launch.lend(
                    &own_folder("CLOUDSDK_CONFIG", ".config/gcloud").join(LOGIN),
                    &format!(".config/gcloud/{LOGIN}"),
                )
            }
            Self::Azure => {
                launch.pass("AZURE_*");
                launch.command.env_remove("AZURE_CONFIG_DIR");
                let folder = own_folder("AZURE_CONFIG_DIR", ".azure");
                launch.lend(&folder.join("azureProfile.json"), ".azure/azureProfile.json")?;
                launch.lend_login(&folder.join("msal_token_cache.json"), ".azure/msal_token_cache.json")
            }
        }
    }
}

/// For an agent that speaks to many providers: the key of its model's, and any secret that its settings name.
pub fn lend_provider_login(launch: &mut Launch, usual_provider: Option<&str>, settings: &Value) -> io::Result<()> {
    let text = settings.to_string();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    words.filter(|word| looks_secret(word) && std::env::var_os(word).is_some()).for_each(|name| launch.pass(name));
    let named = launch.model.as_ref().and_then(|model| Some(model.split_once('/')?.0.to_owned()));
    let usual_provider = usual_provider.filter(|_| launch.model.is_none());
    for provider in named.as_deref().or(usual_provider).unwrap_or(USUAL_PROVIDERS).split(' ') {
        let name = provider.split('-').next().unwrap_or(provider).to_uppercase();
        launch.pass(&format!("{name}_API_KEY {name}_BASE_URL {name}_AUTH_TOKEN {name}_OAUTH_TOKEN"));
        match provider {
            "google" => launch.pass("GEMINI_API_KEY GOOGLE_GENERATIVE_AI_API_KEY"),
            _ if provider.contains("bedrock") => Cloud::Aws.lend_login(launch)?,
            _ if provider.contains("vertex") => Cloud::Google.lend_login(launch)?,
            _ if provider.contains("azure") => Cloud::Azure.lend_login(launch)?,
            _ => {}
        }
    }
    Ok(())
}

/// For an agent that keeps its login in macOS's keychain, which is found by way of `HOME`.
pub fn lend_keychain(launch: &mut Launch) -> io::Result<()> {
    if !cfg!(target_os = "macos") {
        return Ok(());
    }
    launch.needs.has_keychain = true;
    launch.needs.read.push("/var/db/mds".into());
    launch.needs.write.push(in_home("Library/Keychains"));
    launch.lend(&in_home("Library/Keychains"), "Library/Keychains")
}

/// What a command of the person's prints, such as one that gives a token. It runs outside the sandbox, where their vault is.
pub fn printed_by(line: &str) -> Option<String> {
    let output = Command::new("sh").args(["-c", line]).stdin(Stdio::null()).output().ok()?;
    let printed = String::from_utf8(output.stdout).ok()?.trim().to_owned();
    (output.status.success() && !printed.is_empty()).then_some(printed)
}
