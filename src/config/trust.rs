//! Commands and endpoints that a repository's files name are used only once a person has seen them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::error::{AtPath, Result};
use crate::model::Alias;
use crate::tasks::Task;
use crate::text::{digest, one_line};

/// One thing to trust. Any change to its content makes it another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub description: String,
    content: String,
}

impl Grant {
    /// An alias needs trust if it chooses where prompts go, or which secret goes with them.
    pub fn endpoint(name: &str, alias: &Alias) -> Option<Self> {
        let Alias { model, url, key_env, .. } = alias;
        url.as_ref().or(key_env.as_ref())?;
        let key = key_env.as_ref().map_or_else(|| "no key".into(), |name| format!("the value of {name}"));
        let description = format!("the model {name}, which sends {key} to {}", url.as_ref().unwrap_or(model));
        Some(Self { description: one_line(&description, usize::MAX), content: digest(&(model, url, key_env)) })
    }

    /// Each `command` check, with the content of the files in `evals` that it names.
    pub fn commands<'a>(tasks: impl Iterator<Item = &'a Task>, evals: &Path) -> Vec<Self> {
        let lines: BTreeSet<&str> = tasks.flat_map(Task::commands).collect();
        let grant = |line: &str| {
            let words = shlex::split(line).unwrap_or_default();
            let named = words.iter().filter_map(|word| word.split_once("SKILLOPT_EVALS"));
            let files = named.map(|(_, rest)| evals.join(rest.trim_start_matches(['}', '%', '/', '\\'])));
            let scripts: Vec<String> = files
                .filter(|file| file.is_file())
                .flat_map(std::fs::read)
                .map(|bytes| hex::encode(Sha256::digest(bytes)))
                .collect();
            Self {
                description: format!("the command {}", one_line(line, usize::MAX)),
                content: digest(&(line, scripts)),
            }
        };
        lines.into_iter().map(grant).collect()
    }
}

/// What a person has trusted in one place. It is kept outside the repository, which cannot vouch for itself.
pub struct Trust {
    folder: PathBuf,
}

impl Trust {
    pub fn new(data_folder: &Path, place: &Path) -> Self {
        Self { folder: data_folder.join("trusted").join(digest(&place.to_string_lossy())) }
    }

    pub fn covers(&self, grant: &Grant) -> bool {
        self.folder.join(&grant.content).exists()
    }

    pub fn forget(&self) -> Result<()> {
        if self.folder.exists() { std::fs::remove_dir_all(&self.folder).writing(&self.folder) } else { Ok(()) }
    }

    pub fn grant(&self, grant: &Grant) -> Result<()> {
        std::fs::create_dir_all(&self.folder).writing(&self.folder)?;
        std::fs::write(self.folder.join(&grant.content), &grant.description).writing(&self.folder)
    }
}
