//! Commands and endpoints that a repository's files name are used only once a person has seen them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::error::{AtPath, Result};
use crate::model::Alias;
use crate::scripts::{file_mark, script_folder_mark};
use crate::tasks::{Task, scripts_digest};
use crate::text::{digest, one_line, write_text};

/// One thing to trust. Any change to its content makes it another.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub description: String,
    content: String,
}

impl Grant {
    fn new(description: String, content: &impl serde::Serialize) -> Self {
        Self { description: one_line(&description, usize::MAX), content: digest(content) }
    }

    /// A model needs trust if it is a command, or chooses where prompts go, or which secret goes with them.
    pub fn model(name: &str, alias: &Alias, root: &Path) -> Option<Self> {
        let Alias { model, url, key_env, key_command, headers, headers_env, .. } = alias;
        if let Some(line) = model.strip_prefix("cmd:") {
            return Some(Self::new(format!("the command {line}, as a model"), &(model, files_named(line, root))));
        }
        if key_command.is_some() || !headers_env.is_empty() || !headers.is_empty() {
            let sent = key_env.iter().chain(headers_env.values()).map(|name| format!("the value of {name}"));
            // A header may be somebody else's key, which would show them the prompts.
            let sent = sent.chain(headers.keys().map(|header| format!("the header {header}")));
            let sent: Vec<String> =
                sent.chain(key_command.iter().map(|line| format!("what `{line}` prints"))).collect();
            let description =
                format!("the model {name}, which sends {} to {}", sent.join(" and "), url.as_ref().unwrap_or(model));
            let scripts = key_command.as_ref().map(|line| files_named(line, root));
            return Some(Self::new(description, &(model, url, key_env, key_command, headers, headers_env, scripts)));
        }
        url.as_ref().or(key_env.as_ref())?;
        let key = key_env.as_ref().map_or_else(|| "no key".into(), |name| format!("the value of {name}"));
        let description = format!("the model {name}, which sends {key} to {}", url.as_ref().unwrap_or(model));
        Some(Self::new(description, &(model, url, key_env)))
    }

    /// A setting that runs a command, lets an agent run one, or sends a file to a model.
    pub fn setting(key: &str, value: &str, root: &Path) -> Self {
        let scripts = if key == "wrap" { files_named(value, root) } else { Vec::new() };
        Self::new(format!("the setting {key} = {value}"), &(key, value, scripts))
    }

    /// Each command of some tasks, with all that it can run: what lies beside them, and the task's own files.
    pub fn commands<'a>(tasks: impl Iterator<Item = &'a Task>, task_path: &Path) -> Vec<Self> {
        let files = |task: &Task| {
            let own = if task.files.is_empty() { String::new() } else { digest(&task.setting().0) };
            own + &task.images_digest() + &Self::scope(task.repo.as_deref().filter(|_| task.commit.is_some()))
        };
        let lines: BTreeSet<(String, String, bool)> =
            tasks.flat_map(|task| task.shell_lines().map(move |line| (line, files(task), task.network))).collect();
        let grant = |(line, files, has_network): &(String, String, bool)| match Self::command(line, task_path, files) {
            grant if *has_network => Self::new(grant.description + ", with the network", &(grant.content, "network")),
            grant => grant,
        };
        lines.iter().map(grant).collect()
    }

    /// A command that is trusted in one repository runs other code in the next.
    pub fn scope(repo: Option<&str>) -> String {
        repo.map(|name| format!("\0{name}")).unwrap_or_default()
    }

    /// The tasks of one repository may have another's code sent to a model.
    pub fn repository(name: &str, clone: &Path) -> Self {
        let description = format!("the repository {name}, at {}, whose commits the tasks start from", clone.display());
        Self::new(description, &("repository", name, clone.as_os_str().as_encoded_bytes()))
    }

    /// The folders of those images that lie outside both the repository and the tasks' own folder.
    pub fn images<'a>(tasks: impl Iterator<Item = &'a Task>, task_path: &Path, root: &Path) -> Vec<Self> {
        let is_outside = |path: &&Path| !path.starts_with(root) && !path.starts_with(crate::tasks::home(task_path));
        let paths = tasks.flat_map(|task| &task.images).map(|image| image.path.as_path()).filter(is_outside);
        let describe = |folder: &Path| format!("the images in {}, which is outside the repository", folder.display());
        let folders: BTreeSet<String> = paths.filter_map(Path::parent).map(describe).collect();
        folders.into_iter().map(|description| Self::new(description.clone(), &description)).collect()
    }

    pub fn command(line: &str, task_path: &Path, files: &str) -> Self {
        Self::new(format!("the command {line}"), &(line, scripts_digest(line, task_path) + files))
    }

    pub fn outside(link: &Path, target: &Path) -> Self {
        let description = format!("{}, which leads out of the repository to {}", link.display(), target.display());
        Self::new(description.clone(), &description)
    }

    pub fn code(description: String, texts: &[String]) -> Self {
        Self::new(description, &texts)
    }
}

/// The repository's files that a command names, and the code beside each.
fn files_named(line: &str, root: &Path) -> Vec<String> {
    let words = line
        .split(|c: char| c.is_whitespace() || "\"';|&<>()`=".contains(c))
        .map(str::to_owned)
        .chain(shlex::split(line).unwrap_or_default());
    let files: BTreeSet<PathBuf> = words
        .chain([line.to_owned()])
        .map(|word| root.join(word))
        .filter(|file| file.starts_with(root) && file.is_file())
        .collect();
    let marks = files.iter().flat_map(|file| [file_mark(file).unwrap_or_default(), script_folder_mark(file)]);
    marks.collect()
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
        write_text(&self.folder.join(&grant.content), &grant.description)
    }
}
