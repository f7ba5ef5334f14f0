//! The person's own settings and login, of which an agent that we start gets only a part.

use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::variable;

/// What the variables of the usual providers start with.
const PROVIDERS: &str = "ANTHROPIC_ OPENAI_ GEMINI_ GOOGLE_ OPENROUTER_ AZURE_ AWS_ GROQ_ MISTRAL_ XAI_ DEEPSEEK_";

/// The folder that a variable names, or else the usual one in the person's home.
pub fn own_folder(name: &str, usual: &str) -> PathBuf {
    variable(name).map_or_else(|| in_home(usual), PathBuf::from)
}

pub fn in_home(path: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(path)
}

/// Null for a file that is missing or is no JSON. It may have comments, as the agents allow.
pub fn settings(file: &Path) -> Value {
    let text = std::fs::read_to_string(file).unwrap_or_default();
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).unwrap_or_default()
}

/// For an agent that speaks to many providers: their secrets, and any other that its settings name.
pub fn provider_secrets(settings: &Value) -> Vec<String> {
    let text = settings.to_string();
    let words: Vec<&str> = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
    let named = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let named = named.filter(|name| crate::process::looks_secret(name) && words.contains(&name.as_str()));
    PROVIDERS.split(' ').map(String::from).chain(named).collect()
}

/// Links the files of a login into another folder, so that a token which the agent renews is renewed for the person.
pub fn share(from: &Path, to: &Path, names: &[&str]) -> io::Result<()> {
    std::fs::create_dir_all(to)?;
    for name in names.iter().filter(|name| from.join(name).exists() && !to.join(name).exists()) {
        #[cfg(unix)]
        std::os::unix::fs::symlink(std::path::absolute(from.join(name))?, to.join(name))?;
        #[cfg(not(unix))]
        std::fs::hard_link(from.join(name), to.join(name))?;
    }
    Ok(())
}
