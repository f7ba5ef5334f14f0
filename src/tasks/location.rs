//! Where a skill's tasks lie, and the scripts beside them.

use std::path::{Path, PathBuf};

use super::sources::has_cases;
use crate::scripts::{file_mark, folder_mark};
use crate::skill::Skill;

pub const OWN_TASK_FILE: &str = "evals/tasks.jsonl";

/// Ours, then those of skill-creator, gbrain and promptfoo.
const TASK_FILES: &str = "evals/tasks.jsonl evals/tasks.yaml evals/tasks.yml evals/tasks.csv evals/tasks.tsv evals/tasks.json \
    evals/articles evals/evals.json skillopt-benchmark.jsonl evals/promptfooconfig.yaml promptfooconfig.yaml promptfooconfig.yml";

impl Skill {
    /// The task file that it has, or else the one that it should have.
    pub fn task_file(&self) -> PathBuf {
        task_file_in(self.folder())
    }
}

pub fn task_file_in(folder: &Path) -> PathBuf {
    let split_folders = Some(folder.join("evals")).filter(|evals| evals.join("train/items.json").is_file());
    let found = TASK_FILES.split_whitespace().map(|name| folder.join(name)).find(|file| file.exists());
    let cases = || Some(folder.join("evals")).filter(|evals| has_cases(evals));
    found.or(split_folders).or_else(cases).unwrap_or_else(|| folder.join(OWN_TASK_FILE))
}

/// The folder from which a task file's paths start, and in which its scripts are.
pub fn home(task_path: &Path) -> &Path {
    if task_path.is_dir() && has_cases(task_path) { task_path } else { task_path.parent().unwrap_or(task_path) }
}

/// A hash of all that a command may run from beside a task file.
pub fn scripts_digest(line: &str, task_path: &Path) -> String {
    let folder = home(task_path);
    let file = dunce::canonicalize(task_path).unwrap_or_default();
    let named = scripts_named(line).into_iter().map(|path| folder.join(path));
    let named =
        named.map(|path| if path.is_dir() { folder_mark(&path, &file) } else { file_mark(&path).unwrap_or_default() });
    named.chain([folder_mark(folder, task_path)]).collect()
}

/// The paths in `evals` that a command names.
pub fn scripts_named(line: &str) -> Vec<String> {
    let named = line.split("SKILLOPT_EVALS").skip(1).map(|rest| rest.trim_start_matches(['}', '%', '"', '/', '\\']));
    let paths = named.filter_map(|rest| rest.split(|c: char| c.is_whitespace() || "\"';|&<>()`".contains(c)).next());
    let words = shlex::split(line).unwrap_or_default();
    // A quoted path may hold a space.
    let whole = words
        .iter()
        .filter_map(|word| word.split_once("SKILLOPT_EVALS"))
        .map(|(_, rest)| rest.trim_start_matches(['}', '%', '/', '\\']));
    Vec::from_iter(
        paths
            .chain(whole)
            .filter(|path| !path.is_empty())
            .map(str::to_owned)
            .collect::<std::collections::BTreeSet<String>>(),
    )
}
