//! Where a workspace gets a commit's tree, and the result of a `setup` command.

use std::cell::RefCell;
use std::collections::HashMap;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::Mutex;

use super::hidden::Spoilers;
use super::layer::Layer;
use super::{Content, Files, Workspace, cache_folder};
use crate::error::{AtPath, Error, Result};
use crate::git::{self, Id, Repo};
use crate::model::RealFix;
use crate::private_files::{create_folder, creating, remove_folder};
use crate::redact::redact;
use crate::report;
use crate::sandbox::Sandbox;
use crate::text::{clip, digest};

pub const SETUP_FAILED: &str = "the setup command failed";
const SETUP_TIMEOUT: Duration = Duration::from_mins(30);
/// The files that say what a project depends on.
const LOCK_FILES: &str = "Cargo.lock Cargo.toml rust-toolchain.toml package-lock.json npm-shrinkwrap.json package.json yarn.lock \
    pnpm-lock.yaml bun.lock bun.lockb go.mod go.sum uv.lock poetry.lock pdm.lock Pipfile.lock pyproject.toml setup.py setup.cfg \
    Gemfile Gemfile.lock composer.lock mix.lock pom.xml build.gradle build.gradle.kts \
    settings.gradle settings.gradle.kts libs.versions.toml go.work composer.json CMakeLists.txt vcpkg.json packages.lock.json";
const LOCK_EXTENSIONS: [&str; 8] = [".lock", ".csproj", ".fsproj", ".sln", ".slnx", ".props", ".gemspec", ".lockfile"];
/// A manifest counts only where none of its lock files does, since it changes for many other reasons.
const MANIFESTS: [(&str, &str); 3] = [
    ("Cargo.toml", "Cargo.lock"),
    ("package.json", "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock bun.lockb"),
    ("pyproject.toml", "uv.lock poetry.lock pdm.lock"),
];

/// What a workspace starts from, besides a task's files.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Start {
    pub commit: Option<String>,
    /// The commit's files and folders that stay out.
    pub without: Vec<String>,
    pub setup: Option<String>,
    /// A hash of the scripts beside the tasks that `setup` names.
    pub scripts: String,
}

pub struct Depot {
    pub repo: Rc<Repo>,
    evals: PathBuf,
    pub sandbox: Rc<Sandbox>,
    /// By a digest of each task's start and hidden tests.
    pub real_fixes: RefCell<HashMap<String, RealFix>>,
    /// Held while a setup runs, so that no two rollouts run the same one. It has those that failed, with what they said.
    failed: Mutex<HashMap<String, String>>,
    /// By the commit of each fix.
    spoilers: RefCell<HashMap<String, Rc<Spoilers>>>,
}

impl std::fmt::Debug for Depot {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.evals.fmt(to)
    }
}

async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::storage)?
}

/// Outside the clone, which no program in the sandbox may enter.
fn setups_folder() -> PathBuf {
    cache_folder().join("setups")
}

/// What the names of one clone's setups start with.
fn prefix(repo: &Repo) -> String {
    format!("{:.12}-", digest(&repo.common_dir.to_string_lossy()))
}

pub fn remove_setups(repo: &Repo) -> Result<()> {
    let is_own =
        |path: &PathBuf| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix(repo)));
    crate::folders::entries(&setups_folder()).filter(is_own).try_for_each(|path| {
        if path.is_dir() { remove_folder(&path) } else { std::fs::remove_file(&path) }.writing(&path)
    })
}

/// Waits until no other process is making the layer in a folder.
async fn lock(folder: &Path) -> std::io::Result<File> {
    create_folder(&setups_folder())?;
    let file = creating().append(true).open(folder.with_extension("lock"))?;
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(200)).await,
            locked => return Ok(locked.map(|()| file)?),
        }
    }
}

impl Depot {
    pub fn new(repo: Rc<Repo>, evals: &Path, sandbox: Rc<Sandbox>) -> Self {
        let (real_fixes, failed, spoilers) = Default::default();
        Self { repo, evals: evals.to_owned(), sandbox, real_fixes, failed, spoilers }
    }

    /// What gives the fix between two commits away. `instructions` are the paths that may hold the file under test.
    pub fn spoilers(&self, start: &str, fix: &str, instructions: &[String]) -> Result<Rc<Spoilers>> {
        if let Some(known) = self.spoilers.borrow().get(fix) {
            return Ok(known.clone());
        }
        let spoilers = Rc::new(Spoilers::of(&self.repo, start.parse()?, fix.parse()?, instructions)?);
        self.spoilers.borrow_mut().insert(fix.into(), spoilers.clone());
        Ok(spoilers)
    }

    /// Gives a workspace its one commit, under the last tag before its own, so that a build can ask git for its version.
    pub fn commit(&self, workspace: &Workspace, commit: Id, ignored: &[String]) -> Result<()> {
        git::commit_all(&workspace.folder, ignored, self.repo.last_tag(commit).as_deref())
    }

    /// Runs a start's setup, unless its result is kept.
    pub async fn prepare(&self, start: &Start, files: &Files) -> Result<()> {
        self.layer(start, files).await.map(drop)
    }

    /// Fills a workspace, and returns the paths that its setup made.
    pub async fn fill(&self, workspace: &Workspace, start: &Start, files: &Files) -> Result<Vec<String>> {
        let layer = self.layer(start, files).await?;
        let made = layer.as_ref().map(|layer| layer.paths.clone()).unwrap_or_default();
        if let Some(home) = layer.as_ref().and_then(|layer| dunce::canonicalize(layer.home()).ok()) {
            workspace.setup_home.get_or_init(|| home);
        }
        self.lay(workspace, commit_of(start)?, &start.without, files, layer).await.map(|()| made)
    }

    async fn lay(
        &self,
        workspace: &Workspace,
        commit: Option<Id>,
        without: &[String],
        files: &Files,
        layer: Option<Layer>,
    ) -> Result<()> {
        let snapshot = commit.map(|commit| self.repo.snapshot(commit, without)).transpose()?;
        workspace.is_project.set(commit.is_some());
        // With no commit, a layer is the whole workspace, files and all.
        let has_files = layer.is_some() && commit.is_none();
        let folder = workspace.folder.clone();
        off_thread(move || {
            // The layer goes first, so that every source file is newer than any build in it.
            layer.map_or(Ok(()), |layer| layer.copy_to(&folder)).writing(&folder)?;
            snapshot.map_or(Ok(()), |snapshot| snapshot.check_out(&folder))
        })
        .await?;
        if has_files { Ok(()) } else { workspace.write("", files).writing(&workspace.folder) }
    }

    /// A setup may build or install the project itself. So it runs at the commit that gave the lock files their state,
    /// which is before every task that shares the result. Only if it fails there does it run at the task's own.
    async fn layer(&self, start: &Start, files: &Files) -> Result<Option<Layer>> {
        let Some(setup) = &start.setup else { return Ok(None) };
        let own = commit_of(start)?;
        let earliest = own.map(|commit| self.repo.last_change(commit, &self.lock_files(commit, setup)?)).transpose()?;
        match self.layer_at(earliest, start, setup, files).await {
            Err(_) if earliest != own => self.layer_at(own, start, setup, files).await.map(Some),
            layer => layer.map(Some),
        }
    }

    async fn layer_at(&self, commit: Option<Id>, start: &Start, setup: &str, files: &Files) -> Result<Layer> {
        let contents: Vec<(&String, &str)> = files.iter().map(|(path, it)| (path, Content::identity(it))).collect();
        let key = digest(&(commit.map(|id| id.to_string()), setup, &start.scripts, contents, &self.sandbox));
        let folder = setups_folder().join(prefix(&self.repo) + &key[..16]);
        if let Some(layer) = Layer::open(&folder) {
            return Ok(layer);
        }
        let mut failed = self.failed.lock().await;
        let _lock = lock(&folder).await.writing(&folder)?;
        if let Some(layer) = Layer::open(&folder) {
            return Ok(layer);
        } else if let Some(said) = failed.get(&key) {
            return Err(Error::unmeasured(said));
        }
        let workspace = Workspace::new(&self.sandbox).writing(&std::env::temp_dir())?;
        self.lay(&workspace, commit, &start.without, files, None).await?;
        commit.map_or(Ok(()), |commit| self.commit(&workspace, commit, &[]))?;
        report::note(&format!(
            "running the setup{}",
            commit.map(|it| format!(" at {:.7}", it.to_string())).unwrap_or_default()
        ));
        let home = Layer::home_in(&folder);
        let home = remove_folder(&folder).and_then(|()| create_folder(&home)).and_then(|()| dunce::canonicalize(home));
        if let Err(said) = self.run_setup(setup, &workspace, &home.writing(&folder)?).await {
            remove_folder(&folder).writing(&folder)?;
            return Err(Error::unmeasured(failed.entry(key).or_insert(format!("{SETUP_FAILED}: {said}"))));
        }
        let made_in = workspace.folder.clone();
        off_thread(move || {
            let everything = || std::fs::read_dir(&made_in).into_iter().flatten().flatten();
            let paths = match commit {
                Some(_) => git::untracked(&made_in)?,
                None => everything().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect(),
            };
            Layer::save(&made_in, paths, &folder).writing(&folder)
        })
        .await
    }

    async fn run_setup(&self, setup: &str, workspace: &Workspace, home: &Path) -> Result<(), String> {
        let finished = tokio::time::timeout(SETUP_TIMEOUT, workspace.run_setup(setup, &self.evals, home)).await;
        let finished = finished.map_err(|_| "it took over 30 minutes")?.map_err(|cause| cause.to_string())?;
        if finished.code == Some(0) {
            Ok(())
        } else {
            Err(clip(&redact(&workspace.unplaced(&finished.printed())), 600))
        }
    }

    /// A commit's lock files, and whatever else of it a setup command names.
    fn lock_files(&self, commit: Id, setup: &str) -> Result<Vec<String>> {
        let words = shlex::split(setup).unwrap_or_default();
        let named: Vec<&str> = words
            .iter()
            .map(|word| if word == "make" { "Makefile" } else { word.trim_start_matches("./").trim_end_matches(';') })
            .collect();
        let paths = self.repo.project_files(self.repo.commit(commit)?.tree)?;
        let name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
        let is_lock = |path: &str| {
            let name = name(path);
            LOCK_FILES.split(' ').any(|it| it == name)
                || LOCK_EXTENSIONS.iter().any(|end| name.ends_with(end))
                || (path.contains("requirements") && name.ends_with(".txt"))
        };
        let mut locks: Vec<String> = paths
            .into_iter()
            .map(|file| file.path)
            .filter(|path| is_lock(path) || named.contains(&path.as_str()))
            .collect();
        for (manifest, its_locks) in MANIFESTS {
            if locks.iter().any(|path| its_locks.split(' ').any(|lock| lock == path)) {
                locks.retain(|path| name(path) != manifest);
            }
        }
        // More would not fit on a command line, and the topmost matter most.
        locks.sort_by_key(|path| path.matches('/').count());
        locks.truncate(200);
        Ok(locks)
    }
}

fn commit_of(start: &Start) -> Result<Option<Id>> {
    Ok(start.commit.as_deref().map(str::parse).transpose()?)
}
