//! The person's own settings, of which an agent that we start gets only a part.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::model::variable;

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
