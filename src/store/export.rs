//! The person's repository as an agent that optimizes may read it: no history, and nothing of a held-out task.

use std::collections::HashSet;
use std::path::Path;

use super::{Plan, Store, git_path, id};
use crate::error::{AtPath, Result};
use crate::redact::find_key;
use crate::skill::{INSTRUCTION_FILES, SKILL_FILE, bundle};
use crate::tasks::Task;
use crate::text::{MIB, phrase, write_text};
use crate::workspace::{Content, Files, texts_of};

/// The export is copied for each request, so a larger repository is given in part.
const MOST_FILES: usize = 20_000;
const MOST_BYTES: u64 = 64 * MIB;
const LARGEST_FILE: u64 = MIB;
/// Bytes. A shorter prompt, answer or line turns up in files that have nothing to do with its task.
const SHORTEST_GIVEAWAY: usize = 16;

impl Store {
    /// Writes the text files of the plan's commit, and returns them as a workspace's `repository` folder.
    pub fn export(&self, plan: &Plan) -> Result<Files> {
        let (Some(commit), Some(root)) = (&plan.export, &self.repo.root) else { return Ok(Files::new()) };
        let folder = self.export_folder();
        self.remove_export()?;
        crate::private_files::create_folder(&folder).writing(&folder)?;
        let held_out: Vec<&Task> = plan.tasks.val.iter().chain(&plan.tasks.test).collect();
        let giveaways: HashSet<String> = held_out.iter().flat_map(|task| giveaways(task)).collect();
        let giveaways =
            regex::RegexSetBuilder::new(giveaways.iter().map(|text| regex::escape(text))).size_limit(1 << 28).build();
        // Without the filter, nothing is known to be safe.
        let Ok(giveaways) = giveaways else { return Ok(Files::new()) };
        let hidden = hidden_places(root, plan);
        let mut room = MOST_BYTES;
        let files = self.repo.project_files(self.repo.commit(id(commit)?)?.tree)?;
        for file in files.iter().filter(|file| file.mode.is_file() && is_exported(&file.path, &hidden)).take(MOST_FILES)
        {
            // A partial clone lacks some, and is not made to fetch them.
            let Some(size) =
                self.repo.offline(|| self.repo.size(file.blob)).ok().filter(|size| *size <= LARGEST_FILE.min(room))
            else {
                continue;
            };
            let Ok(text) = String::from_utf8(self.repo.bytes(file.blob)?) else { continue };
            if find_key(&text).is_none() && !giveaways.is_match(&phrase(&text)) {
                room -= size;
                write_text(&folder.join(&file.path), &crate::redact::redact(&text))?;
            }
        }
        Ok([("repository".to_owned(), Content::Copy { from: folder, digest: commit.clone() })].into())
    }

    pub fn remove_export(&self) -> Result<()> {
        let folder = self.export_folder();
        if folder.exists() { std::fs::remove_dir_all(&folder).writing(&folder) } else { Ok(()) }
    }
}

/// The task file, the folder that holds it and its hidden tests, whatever a check's command names, and what held-out tasks work on.
fn hidden_places(root: &Path, plan: &Plan) -> Vec<String> {
    let task_path = dunce::canonicalize(&plan.task_path).unwrap_or(plan.task_path.clone());
    let own =
        [Some(task_path.as_path()), task_path.parent()].into_iter().flatten().filter_map(|path| git_path(root, path));
    let words = plan.tasks.all().flat_map(Task::commands).flat_map(|line| shlex::split(line).unwrap_or_default());
    let beside = task_path.parent().and_then(|folder| git_path(root, folder)).unwrap_or_default();
    let named = words.map(|word| {
        let path = word.split("::").next().unwrap_or_default();
        let from_evals = path
            .split_once("SKILLOPT_EVALS")
            .map(|(_, rest)| format!("{beside}/{}", rest.trim_start_matches(['}', '%', '/', '\\'])));
        from_evals.as_deref().unwrap_or(path).trim_start_matches("./").trim_matches('/').to_owned()
    });
    // Today's copy of a file that a held-out task starts with may hold its fix.
    let held_out = plan.tasks.val.iter().chain(&plan.tasks.test);
    let started =
        held_out.flat_map(|task| texts_of(&task.files)).map(|(path, _)| path.trim_start_matches("./").to_owned());
    own.chain(named).chain(started).filter(|place| !place.is_empty()).collect()
}

/// Instructions and an agent's own settings would steer the optimizer, which is given the skill as it now stands.
fn is_exported(path: &str, hidden: &[String]) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let is_barred = |part: &str| part.starts_with('.') || part == "evals" || part.contains(['\\', ':']);
    !path.split('/').any(is_barred)
        && name != SKILL_FILE
        && !INSTRUCTION_FILES.contains(&name)
        && !hidden.iter().any(|place| bundle::is_within(path, place))
}

/// Texts whose presence shows that a file holds a task, its answer or its fix.
fn giveaways(task: &Task) -> Vec<String> {
    let reference = task.reference.as_deref().unwrap_or_default();
    let is_patch = reference.lines().any(|line| line.starts_with("@@"));
    let fix = reference.lines().filter(|line| !is_patch || (line.starts_with('+') && !line.starts_with("+++")));
    let texts = task.prompt.lines().take(1).chain(task.answers()).chain(fix);
    texts.map(phrase).filter(|text| text.len() >= SHORTEST_GIVEAWAY).collect()
}
