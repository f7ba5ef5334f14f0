//! Where a command runs, and the skill that it is about.

use std::cell::{LazyCell, OnceCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::placeholders;
use super::subject::Subject;
use crate::config::{self, Config};
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::report;
use crate::skill::{Document, INSTRUCTION_FILES, SKILL_FILE, Severity, Shape, Skill, Surroundings, steers_an_agent};
use crate::store::Store;
use crate::tasks::{Task, TaskFile};
use crate::text::{count, digest, quoted};

const MOST_TASK_WARNINGS: usize = 3;
/// A shorter skill may be in a prompt by chance.
const SHORTEST_COPY: usize = 30;

pub type Unreadable = (PathBuf, Error);

pub struct Context {
    pub surroundings: Surroundings,
    pub repo: Option<Rc<Repo>>,
    /// The source of each generated copy.
    sources: OnceCell<BTreeMap<PathBuf, PathBuf>>,
}

impl Context {
    pub fn new() -> Result<Self> {
        Self::at(Path::new("."))
    }

    pub fn at(folder: &Path) -> Result<Self> {
        let cwd = dunce::canonicalize(folder).reading(folder)?;
        crate::text::path_text(&cwd)?;
        let repo = Repo::discover(&cwd)?.map(Rc::new);
        let root = repo.as_ref().and_then(|repo| repo.root.clone()).unwrap_or_else(|| cwd.clone());
        if let Some(repo) = &repo {
            // It holds real texts, so only its owner may read it. It may not be there yet, or be another user's.
            let _ = crate::private_files::restrict(&Store::local_folder(repo));
        }
        let lister = repo.clone();
        let top = root.clone();
        let list = move || {
            let known = lister.iter().flat_map(|repo| repo.known_files());
            known.filter(|path| steers_an_agent(&top, path)).map(|path| top.join(path)).collect()
        };
        let home = std::env::home_dir();
        let own_folders = home.as_deref().map(crate::agents::skill_folders).unwrap_or_default();
        let surroundings = Surroundings { cwd, root, home, own_folders, listed: LazyCell::new(Box::new(list)) };
        Ok(Self { surroundings, repo, sources: OnceCell::new() })
    }

    pub fn repository(&self) -> Result<&Rc<Repo>> {
        self.repo.as_ref().ok_or_else(|| Error::usage("this is not a git repository").hint("run this inside one"))
    }

    pub fn skill(&self, typed: Option<&str>) -> Result<Skill> {
        let skill = self.find(typed)?;
        skill.warnings.iter().for_each(|warning| report::warn(warning));
        Ok(skill)
    }

    /// The named skill, or else every skill here.
    pub fn skills(&self, typed: Option<&str>) -> Result<Vec<Skill>> {
        let (skills, unreadable) = self.skills_and_unreadable(typed)?;
        for (file, error) in unreadable {
            report::warn(&format!("{} is left out: {error}", self.shown(&file)));
        }
        Ok(skills)
    }

    /// The same, and the files that cannot be read as skills, each with the cause.
    pub fn skills_and_unreadable(&self, typed: Option<&str>) -> Result<(Vec<Skill>, Vec<Unreadable>)> {
        let files = self.surroundings.all();
        let Surroundings { cwd, root, .. } = &self.surroundings;
        if typed.is_some() || files.is_empty() || (cwd != root && cwd.join(SKILL_FILE).is_file()) {
            return Ok((vec![self.skill(typed)?], Vec::new()));
        }
        let mut skills: Vec<Skill> = Vec::new();
        let mut unreadable = Vec::new();
        for file in files {
            match self.find(Some(&file.to_string_lossy())) {
                Ok(skill) if skills.iter().any(|other| other.file == skill.file) => {}
                Ok(skill) => skills.push(skill),
                Err(error) => unreadable.push((file, error)),
            }
        }
        Ok((skills, unreadable))
    }

    pub fn has_no_skill(&self) -> bool {
        self.surroundings.all().is_empty() && self.skill(None).is_err()
    }

    /// Every skill that an agent would see here: the repository's, then the person's own.
    pub fn catalogue(&self) -> Vec<Skill> {
        let files = self.surroundings.usual().into_iter().chain(self.surroundings.own());
        files.filter_map(|file| self.find(Some(&file.to_string_lossy())).ok()).collect()
    }

    fn find(&self, typed: Option<&str>) -> Result<Skill> {
        let copy = self.find_as_named(typed)?;
        let Some(source) = self.sources.get_or_init(|| config::sources(&self.surroundings.root)).get(&copy.file) else {
            return Ok(copy);
        };
        let mut skill = self.find_as_named(Some(&source.to_string_lossy()))?;
        let from = self.shown(&copy.file);
        let to = self.shown(&skill.file);
        skill.warnings.push(format!("{from} is made from {to}, so that is the file in use"));
        Ok(skill)
    }

    fn find_as_named(&self, typed: Option<&str>) -> Result<Skill> {
        let found = self.surroundings.find(typed, |file| self.repo.as_ref().is_some_and(|repo| repo.is_link(file)));
        found.or_else(|error| {
            // `sleep` trains an instruction file before there is one.
            let is_trained = |name: &&str| {
                self.repo
                    .as_ref()
                    .and_then(|it| Store::trained(it).ok())
                    .is_some_and(|all| all.iter().any(|it| it == name))
            };
            let file = typed.filter(is_trained).map(|name| self.surroundings.root.join(name));
            file.and_then(|file| self.unwritten(&file)).ok_or(error)
        })
    }

    fn unwritten(&self, file: &Path) -> Option<Skill> {
        let is_awaited = INSTRUCTION_FILES.iter().any(|name| self.surroundings.root.join(name) == file)
            && file.symlink_metadata().is_err();
        is_awaited.then(|| Skill {
            file: file.to_owned(),
            document: Document::new(String::new()),
            warnings: Vec::new(),
            link: None,
        })
    }

    /// The skill in a file. The repository's instruction file may be yet to be written.
    pub fn subject_at(&self, file: &Path) -> Result<Subject> {
        self.subject_of(self.unwritten(file).map_or_else(|| self.find(Some(&file.to_string_lossy())), Ok)?)
    }

    pub fn subject(&self, typed: Option<&str>) -> Result<Subject> {
        self.subject_of(self.skill(typed)?)
    }

    pub fn subjects(&self, typed: Option<&str>) -> Result<Vec<Subject>> {
        self.skills(typed)?.into_iter().map(|skill| self.subject_of(skill)).collect()
    }

    /// Every skill here, and the instruction files that a night may train before they are written.
    pub fn present_and_awaited(&self) -> Result<Vec<Subject>> {
        let awaited = INSTRUCTION_FILES.iter().filter_map(|name| self.unwritten(&self.surroundings.root.join(name)));
        let present = if self.surroundings.all().is_empty() { Vec::new() } else { self.skills(None)? };
        present.into_iter().chain(awaited).map(|it| self.subject_of(it)).collect()
    }

    /// The named skill, or else all that may have runs.
    pub fn trained(&self, typed: Option<&str>) -> Result<Vec<Subject>> {
        let Some(repo) = self.repo.as_ref().filter(|_| typed.is_none()) else { return self.subjects(typed) };
        let names = Store::trained(repo)?;
        let has_runs = |it: &Subject| !Rc::ptr_eq(&it.store.repo, repo) || names.contains(&it.store.name);
        Ok(self.present_and_awaited()?.into_iter().filter(has_runs).collect())
    }

    pub fn subject_of(&self, mut skill: Skill) -> Result<Subject> {
        // A link that git does not track is the person's own doing.
        skill.link = skill.link.filter(|link| self.repo.as_ref().is_some_and(|repo| repo.tracks(link)));
        let nearest_top = skill.folder().ancestors().find(|folder| folder.join(".git").exists());
        let repo = match &self.repo {
            Some(repo) if repo.root.as_deref() == nearest_top => repo.clone(),
            _ => Rc::new(Repo::discover(skill.folder())?.map_or_else(|| private_repo(&skill.file), Ok)?),
        };
        let root = repo.root.clone().unwrap_or_else(|| self.surroundings.root.clone());
        let blocks = match skill.document.shape() {
            Shape::Blocks { names, .. } => format!("#{}", names.join(",")),
            _ => String::new(),
        };
        let argument = quoted(&(self.surroundings.argument_for(&skill.file) + &blocks));
        Ok(Subject { store: Store::new(repo, &skill), skill, argument, root })
    }

    /// Where the undo log of a file that is no skill's is kept.
    pub fn store_for(&self, file: &Path) -> Result<Store> {
        let repo = self.repo.clone().map_or_else(|| private_repo(file).map(Rc::new), Ok)?;
        Ok(Store::named(&repo, "files"))
    }

    pub fn shown(&self, path: &Path) -> String {
        self.surroundings.shown(path)
    }

    /// Reads a task file, whatever is wrong inside it.
    pub fn task_file(&self, subject: &Subject, config: &Config) -> Result<(PathBuf, TaskFile)> {
        let path = subject.task_path(config, &self.surroundings.cwd);
        if !path.exists() {
            return Err(Error::usage(format!("{} has no task file", subject.store.name))
                .at(self.shown(&path))
                .hint(format!("`git skillopt audit {}{} --measure` writes rules and requests", subject.argument, subject.model_flag()))
                .hint(format!("start one with `git skillopt init {}`, or name one with --tasks", subject.argument))
                .hint("`git skillopt tasks mine` makes tasks of your commits, and `git skillopt tasks draft` has a model write some")
                .hint(format!("`git skillopt evolve {}` needs no tasks", subject.argument)));
        }
        let path = dunce::canonicalize(&path).reading(&path)?;
        TaskFile::read(&path).map(|file| (path, file))
    }

    /// The tasks that can be run, and their file. Any error in it stops the command.
    pub fn tasks(&self, subject: &Subject, config: &Config) -> Result<(PathBuf, Vec<Task>)> {
        let (path, file) = self.task_file(subject, config)?;
        let named = config.measuring.tasks.as_ref().map(|_| format!(" --tasks {}", quoted(&self.shown(&path))));
        let check = format!("`git skillopt tasks check {}{}`", subject.argument, named.unwrap_or_default());
        if let Some(first) = file.errors().next() {
            return Err(Error::usage(&first.message)
                .at(format!("{}:{}", self.shown(&path), first.line))
                .hint(format!("run {check} to see every problem in the file")));
        }
        let warnings: Vec<_> = file.problems.iter().filter(|problem| problem.severity == Severity::Warning).collect();
        for warning in warnings.iter().take(MOST_TASK_WARNINGS) {
            report::warn(&format!("{}:{}: {}", self.shown(&path), warning.line, warning.message));
        }
        if warnings.len() > MOST_TASK_WARNINGS {
            report::hint(&format!("{check} lists all {}", count(warnings.len(), "warning")));
        }
        if file.tasks.iter().any(placeholders::matches_file_name) {
            report::warn(&format!("{} still holds the placeholders that `init` wrote", self.shown(&path)));
        }
        let mut usable = file.into_usable();
        let body = subject.skill.document.reading(&[]);
        let holds_skill = |task: &mut Task| {
            body.len() >= SHORTEST_COPY && [&task.prompt, &task.preamble].iter().any(|text| text.contains(body.trim()))
        };
        let ids: Vec<String> = usable.extract_if(.., holds_skill).map(|task| task.id).collect();
        if !ids.is_empty() {
            let ids = report::figures::listed(&ids.iter().map(String::as_str).collect::<Vec<&str>>());
            report::warn(&format!(
                "these tasks hold the skill's own text, which would hide any change, so they are left out: {ids}"
            ));
        }
        match usable {
            tasks if tasks.is_empty() => Err(Error::usage("no task can be scored")
                .at(self.shown(&path))
                .hint("give each task an `expect`, `checks` or a `rubric`")),
            mut tasks => super::repositories::resolve_commits(subject, config, &mut tasks).map(|()| (path, tasks)),
        }
    }
}

fn private_repo(file: &Path) -> Result<Repo> {
    let name = format!("{}.git", &digest(&file.to_string_lossy())[..16]);
    Repo::private(&config::data_folder()?.join("repositories").join(name))
}
