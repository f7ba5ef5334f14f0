//! The other repositories that a skill's tasks name. Each person's config says where their clones are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::{Subject, project};
use crate::config::Config;
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::report;
use crate::tasks::Task;
use crate::text::json;

/// The folder of each, by its name.
pub type Clones = BTreeMap<String, PathBuf>;

fn how_to_map(name: &str) -> String {
    let file = crate::config::user_file().map_or("your config".into(), |file| file.display().to_string());
    format!("clone it, and under [repositories] in {file} write {} = \"PATH\"", json(name))
}

fn unmapped(name: &str) -> Error {
    Error::usage(format!("your config does not say where the repository \"{name}\" is")).hint(how_to_map(name))
}

fn open_at(name: &str, folder: &Path) -> Result<Rc<Repo>> {
    let top = dunce::canonicalize(folder).ok().filter(|it| it.is_dir());
    // A folder inside some other clone would silently stand for that one.
    let repo = top.as_deref().map(Repo::discover).transpose()?.flatten().filter(|repo| repo.root == top);
    repo.map(Rc::new).ok_or_else(|| {
        Error::usage(format!("the repository \"{name}\" has no clone in this folder"))
            .at(folder.display())
            .hint(how_to_map(name))
    })
}

pub fn open(clones: &Clones) -> Result<BTreeMap<String, Rc<Repo>>> {
    clones.iter().map(|(name, folder)| Ok((name.clone(), open_at(name, folder)?))).collect()
}

pub fn open_one(config: &Config, name: &str) -> Result<Rc<Repo>> {
    open_at(name, config.repositories.get(name).ok_or_else(|| unmapped(name))?)
}

pub fn named_by<'t>(config: &Config, tasks: impl IntoIterator<Item = &'t Task>) -> Clones {
    let names = tasks.into_iter().filter_map(|task| task.repo.as_ref());
    names.filter_map(|name| Some((name.clone(), config.repositories.get(name)?.clone()))).collect()
}

/// Turns the commits that tasks name into full ids, each in its own repository. One that names no commit there gets `HEAD`.
pub fn resolve_commits(subject: &Subject, config: &Config, tasks: &mut [Task]) -> Result<()> {
    let own = &subject.store.repo;
    let mut by_repository: BTreeMap<Option<String>, Vec<&mut Task>> = BTreeMap::new();
    tasks.iter_mut().for_each(|task| by_repository.entry(task.repo.clone()).or_default().push(task));
    for (name, mut tasks) in by_repository {
        let repo = match &name {
            None => own.clone(),
            Some(name) if config.repositories.contains_key(name) => {
                tasks.iter_mut().for_each(|task| _ = task.commit.get_or_insert("HEAD".into()));
                open_one(config, name)?
            }
            // Other tools' rows have a `repo` as a note. An id is the same commit in any clone that has it, and a branch is not.
            Some(name) => {
                let is_here = |commit: &String| {
                    own.resolve(commit).ok().flatten().is_some_and(|id| id.to_string().starts_with(commit))
                };
                let needs_its_files = |task: &Task| {
                    let looks_at_the_work =
                        task.needs_agent() || task.commands().next().is_some() || task.rubric.is_some();
                    !config.repositories.is_empty() || (task.files.is_empty() && looks_at_the_work)
                };
                if tasks.iter().any(|task| task.commit.as_ref().map_or(needs_its_files(task), |it| !is_here(it))) {
                    return Err(unmapped(name));
                } else if tasks.iter().any(|task| task.commit.is_none()) {
                    report::warn_once(
                        "some tasks name a `repo` that your config lacks, and no `commit`, so they get none of its files",
                    );
                }
                own.clone()
            }
        };
        project::resolve_commits(&repo, tasks)?;
    }
    Ok(())
}
