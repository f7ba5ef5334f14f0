//! What a skill's repository gives to the tasks that run in one of its commits.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use super::subject::Subject;
use crate::error::{Error, Result};
use crate::eval::Staging;
use crate::git::{Id, Mode, Repo};
use crate::report::{self, figures};
use crate::sandbox::Sandbox;
use crate::skill::{self, INSTRUCTION_FILES, REPOSITORY_FOLDERS, bundle};
use crate::store::git_path;
use crate::tasks::{Task, TaskFile, home, rules_file};
use crate::workspace::hidden::HiddenTests;
use crate::workspace::{Content, Depot, Files};

pub fn sandbox(subject: &Subject, task_path: &Path, staging: &Staging) -> Rc<Sandbox> {
    let repo = &subject.store.repo;
    let clone = repo.root.iter().chain([&repo.common_dir]).chain(staging.repositories.values()).cloned().collect();
    Rc::new(Sandbox::new(staging.sandbox.clone(), staging.wrap.clone(), clone, task_path.to_owned()))
}

pub fn depot(repo: &Rc<Repo>, task_path: &Path, sandbox: Rc<Sandbox>) -> Rc<Depot> {
    Rc::new(Depot::new(repo.clone(), home(task_path), sandbox))
}

/// The tasks, with the scripts beside them if their folder is theirs alone.
fn task_places(Subject { root, skill, .. }: &Subject, task_path: &Path) -> Vec<String> {
    let folder = Some(home(task_path)).filter(|folder| folder.ends_with("evals"));
    let usual = skill.task_file();
    [Some(task_path), folder, Some(&usual), Some(&rules_file(task_path))]
        .into_iter()
        .flatten()
        .filter_map(|path| git_path(root, path))
        .filter(|it| !it.is_empty())
        .collect()
}

/// The paths that stay out of a commit's workspace: the tasks, and that day's copies of what is being measured.
pub fn withheld(subject: &Subject, task_path: &Path) -> Vec<String> {
    let skill = &subject.skill;
    let folder = git_path(&subject.root, skill.folder()).filter(|path| skill.is_folder() && !path.is_empty());
    task_places(subject, task_path)
        .into_iter()
        .chain(copies(subject))
        .chain(folder)
        .chain(git_path(&subject.root, &skill.file))
        .collect()
}

/// Where any repository may have a copy of what is being measured.
pub fn copies(Subject { skill, .. }: &Subject) -> Vec<String> {
    match skill.is_folder() {
        true => REPOSITORY_FOLDERS.iter().map(|folder| format!("{folder}/{}", skill.name())).collect(),
        false => INSTRUCTION_FILES
            .iter()
            .chain(&[".claude/CLAUDE.md", ".github/copilot-instructions.md"])
            .map(|it| (*it).into())
            .collect(),
    }
}

/// What an instruction file imports. In a workspace the file lies at the top, so each has its path from the file's folder.
pub fn imports(subject: &Subject, task_path: &Path) -> Files {
    let skill = &subject.skill;
    let hidden = task_places(subject, task_path);
    let is_hidden = |path: &Path| {
        git_path(&subject.root, path).is_some_and(|path| hidden.iter().any(|it| bundle::is_within(&path, it)))
    };
    let all = skill::imports(&skill.file, skill.document.text(), skill.folder()).into_iter();
    let shown = all.filter(|(path, _)| !skill.is_folder() && !is_hidden(path));
    shown.filter_map(|(path, text)| Some((git_path(skill.folder(), &path)?, Content::Text(text)))).collect()
}

/// Turns the commits that tasks name into full ids, and says what their workspaces will lack.
pub fn resolve_commits<'t>(repo: &Repo, tasks: impl IntoIterator<Item = &'t mut Task>) -> Result<()> {
    let mut latest = None;
    for task in tasks {
        let from = match &mut task.hidden_tests {
            Some(HiddenTests::Commit(tests)) => Some(&mut tests.from),
            _ => None,
        };
        for name in [from, task.commit.as_mut()].into_iter().flatten() {
            let full = name.parse::<Id>().ok().filter(|id| name.len() == 40 && repo.commit(*id).is_ok());
            let commit = full.map_or_else(|| repo.resolve(name), |id| Ok(Some(id)))?.ok_or_else(|| {
                let clone = task.repo.as_ref().map_or("this clone".into(), |repo| format!("your clone of {repo}"));
                Error::usage(format!("task \"{}\" names the commit \"{name}\", which {clone} lacks", task.id)).hint(
                    if repo.is_shallow() { "run `git fetch --unshallow`" } else { "fetch it, or correct the task" },
                )
            })?;
            *name = commit.to_string();
            latest = latest.max(Some((task.position, commit)));
        }
        task.may_give_fix_away = asks_in_its_commits_words(repo, task);
    }
    latest.map_or(Ok(()), |(_, commit)| warn_of_gaps(repo, commit))
}

/// Whether a task is a fix that was mined with no model, and that nobody has reworded since.
pub fn asks_in_its_commits_words(repo: &Repo, task: &Task) -> bool {
    let fix =
        task.source.as_ref().filter(|_| task.hidden_tests.is_some()).and_then(|id| repo.commit(id.parse().ok()?).ok());
    // A merge's message has those of its commits after it.
    fix.is_some_and(|fix| format!("{}\n", task.prompt.trim()).starts_with(&format!("{}\n", fix.message.trim())))
}

/// The ids of those tasks that the last commit lacks.
pub fn uncommitted(repo: &Repo, task_path: &Path, tasks: &[Task]) -> Result<BTreeSet<String>> {
    let lacking =
        |known: &dyn Fn(&Task) -> bool| tasks.iter().filter(|it| !known(it)).map(|it| it.id.clone()).collect();
    let path = repo.root.as_ref().and_then(|root| git_path(root, task_path));
    let head = if path.is_some() { repo.resolve("HEAD")? } else { None };
    let Some((path, head)) = path.zip(head) else { return Ok(lacking(&|_| false)) };
    // A night's lessons come from the diary, whatever the task file holds.
    if repo.is_committed(&path)? && !tasks.iter().any(|task| task.is_mined) {
        return Ok(BTreeSet::new());
    }
    let text = if task_path.is_file() { repo.read(head, &path).ok().flatten() } else { None };
    let committed = TaskFile::of_text(&text.unwrap_or_default(), task_path).tasks;
    let committed: BTreeSet<(&String, &String)> = committed.iter().map(|task| (&task.prompt, &task.preamble)).collect();
    Ok(lacking(&|task| committed.contains(&(&task.prompt, &task.preamble))))
}

pub fn warn_of_gaps(repo: &Repo, commit: Id) -> Result<()> {
    let mut submodules = Vec::new();
    let mut patterns = BTreeSet::new();
    for file in repo.project_files(repo.commit(commit)?.tree)? {
        if file.mode == Mode::Commit {
            submodules.push(file.path);
        } else if file.path.ends_with(".gitattributes") && file.mode.is_file() {
            let text = repo.text(file.blob)?;
            let rules = text.lines().filter(|line| line.contains("filter=lfs") && !line.starts_with('#'));
            patterns.extend(rules.filter_map(|line| line.split_whitespace().next().map(str::to_owned)));
        }
    }
    for (what, names) in
        [("submodules are empty", submodules), ("LFS files are only pointers", Vec::from_iter(patterns))]
    {
        if !names.is_empty() {
            let listed = figures::listed(&names);
            report::warn(&format!("in a task's workspace these {what}: {listed}"));
        }
    }
    Ok(())
}
