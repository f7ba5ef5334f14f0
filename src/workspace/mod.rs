//! A temporary folder for one rollout. Whatever runs in it is supervised, and but for a `cmd:` program sandboxed.

mod depot;
pub mod hidden;
mod layer;
mod outcome;
mod scratch;

use std::cell::{Cell, OnceCell};
use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use depot::{Depot, SETUP_FAILED, Start, remove_setups};
pub use outcome::CheckOutcome;
pub use scratch::{cache_folder, remove_abandoned};

use crate::private_files::remove_folder;
use crate::process::{self, Finished, Output};
use crate::sandbox::{self, Needs, Place, Sandbox};
use scratch::Scratch;

/// By path from the top of a folder, with `/` between its parts. The empty path is the folder itself.
pub type Files = BTreeMap<String, Content>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    Text(String),
    /// A file or a folder on disk, and a hash of what it held.
    Copy {
        from: PathBuf,
        digest: String,
    },
}

#[derive(Debug)]
pub struct Workspace {
    /// Where the program runs.
    pub folder: PathBuf,
    /// For what an agent would otherwise keep in the person's home.
    pub home: PathBuf,
    /// The checks have another, so that they get neither the agent's login nor what it left for them.
    pub checks_home: PathBuf,
    pub sandbox: Rc<Sandbox>,
    setup_home: OnceCell<PathBuf>,
    is_project: Cell<bool>,
    is_checks_home_furnished: Cell<bool>,
    scratch: Scratch,
}

impl Content {
    /// What it holds, wherever that lies.
    pub fn identity(&self) -> &str {
        match self {
            Self::Text(identity) | Self::Copy { digest: identity, .. } => identity,
        }
    }
}

/// The files below a path, or the path itself. Links are not followed, and git's own folder is left out.
pub fn walk(path: &Path) -> impl Iterator<Item = io::Result<PathBuf>> + use<> {
    let entries =
        walkdir::WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|it| it.file_name() != ".git");
    let files = entries.filter(|entry| entry.as_ref().map_or(true, |entry| entry.file_type().is_file()));
    files.map(|entry| Ok(entry?.into_path()))
}

/// The text of each file, with folders opened. What is no text, or is long, is left out.
pub fn texts_of(files: &Files) -> Vec<(String, String)> {
    let texts = |(path, content): (&String, &Content)| match content {
        Content::Text(text) => vec![(path.clone(), text.clone())],
        Content::Copy { from, .. } => {
            let text = |file: PathBuf| {
                let place = Path::new(path).join(file.strip_prefix(from).ok()?);
                Some((place.to_string_lossy().into_owned(), crate::text::read_text(&file, crate::text::MIB).ok()?))
            };
            walk(from).flatten().filter_map(text).collect()
        }
    };
    files.iter().flat_map(texts).collect()
}

/// Readies a path in the folder for a new file. A link on the way there could lead the write outside, so it goes.
fn make_room(folder: &Path, path: &Path) -> io::Result<()> {
    let inside: Vec<&Path> = path.ancestors().take_while(|it| *it != folder).collect();
    for step in inside.into_iter().rev() {
        let Ok(facts) = step.symlink_metadata() else { break };
        let leads_on = dunce::canonicalize(step).is_ok_and(|real| real.is_dir() && real.starts_with(folder));
        match (step == path, facts.is_dir()) {
            (true, true) => std::fs::remove_dir_all(step)?,
            (false, _) if leads_on => {}
            _ => std::fs::remove_file(step)?,
        }
    }
    path.parent().map_or(Ok(()), std::fs::create_dir_all)
}

pub fn write_files(folder: &Path, place: &str, files: &Files) -> io::Result<()> {
    let cleared = |path: PathBuf| make_room(folder, &path).map(|()| path);
    for (path, content) in files {
        let to: PathBuf = folder.join(place).join(path).components().collect();
        match content {
            Content::Text(text) => {
                std::fs::write(cleared(to.clone())?, text)?;
                #[cfg(unix)]
                if text.starts_with("#!") {
                    std::fs::set_permissions(to, std::os::unix::fs::PermissionsExt::from_mode(0o755))?;
                }
            }
            Content::Copy { from, .. } if from.is_file() => _ = std::fs::copy(from, cleared(to)?)?,
            Content::Copy { from, .. } => {
                for file in walk(from) {
                    let file = file?;
                    std::fs::copy(&file, cleared(to.join(file.strip_prefix(from).unwrap_or(&file)))?)?;
                }
            }
        }
    }
    Ok(())
}

impl Workspace {
    pub fn new(sandbox: &Rc<Sandbox>) -> io::Result<Self> {
        let scratch = Scratch::new()?;
        let [home, checks_home] = ["agent", "checks"].map(|name| scratch.private.join(name));
        [&home, &checks_home].into_iter().try_for_each(std::fs::create_dir)?;
        let (setup_home, is_project, is_checks_home_furnished) = Default::default();
        let folder = scratch.workspace.clone();
        Ok(Self {
            folder,
            home,
            checks_home,
            sandbox: sandbox.clone(),
            setup_home,
            is_project,
            is_checks_home_furnished,
            scratch,
        })
    }

    /// A place that no program in the sandbox can reach.
    pub fn private_path(&self, name: &str) -> PathBuf {
        self.scratch.private.join(name)
    }

    /// That of the programs with one of its homes.
    pub fn temporary_folder(&self, home: &Path) -> PathBuf {
        self.scratch.temporary.join(home.file_name().unwrap_or_default())
    }

    pub fn make_room(&self, path: &Path) -> io::Result<()> {
        make_room(&self.folder, path)
    }

    pub fn write(&self, place: &str, files: &Files) -> io::Result<()> {
        write_files(&self.folder, place, files)
    }

    /// A program that will run here.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.folder).env("PWD", &self.folder).env_remove("OLDPWD");
        command.env("SKILLOPT_WORKSPACE", &self.folder);
        command
    }

    pub fn shell(&self, line: &str) -> Command {
        let mut command = self.command(if cfg!(windows) { "cmd" } else { "sh" });
        #[cfg(not(windows))]
        command.arg("-c").arg(line);
        // `cmd` does not undo the usual quoting of an argument, but it expands a variable before it reads the line.
        #[cfg(windows)]
        command.args(["/C", "%SKILLOPT_LINE%"]).env("SKILLOPT_LINE", line);
        command
    }

    /// Empties the agent's home. We write its settings there, and an earlier turn may have left links that lead anywhere.
    pub fn clear_home(&self) -> io::Result<()> {
        remove_folder(&self.home).and_then(|()| std::fs::create_dir(&self.home))
    }

    /// Runs a program of the person's own, outside the sandbox.
    pub async fn run_unconfined(&self, program: &Command, input: &str) -> io::Result<Finished> {
        let wrapper = self.sandbox.wrapper(&self.folder, &self.home);
        process::run(process::supervised(program, wrapper, Output::Files)?, input).await
    }

    pub async fn run_agent(&self, agent: &Command, needs: &Needs, input: &str) -> io::Result<Finished> {
        self.furnish(&self.home)?;
        self.run(agent, &self.home, needs, Output::Files, input).await
    }

    /// Runs a check, or hidden tests.
    pub async fn run_check(&self, check: &Command, needs: &Needs, input: &str) -> io::Result<Finished> {
        if !self.is_checks_home_furnished.replace(true) {
            self.furnish(&self.checks_home)?;
        }
        self.run(check, &self.checks_home, needs, Output::Pipes, input).await
    }

    /// `home` is empty, and outlasts the workspace, with what the setup has fetched into it.
    async fn run_setup(&self, line: &str, evals: &Path, home: &Path) -> io::Result<Finished> {
        let allowed = self.sandbox.allowed_paths(true);
        if self.sandbox.is_enforced() {
            sandbox::home::furnish_for_setup(home, &self.folder, &allowed, &self.search_path())?;
        }
        let mut setup = self.shell(line);
        setup.env("SKILLOPT_EVALS", evals);
        let finished = self.run(&setup, home, &self.sandbox.needs_of_setup(line), Output::Pipes, "").await?;
        sandbox::home::tidy_after_setup(home, &allowed).map(|()| finished)
    }

    fn search_path(&self) -> String {
        self.sandbox.search_path(self.is_project.get().then_some(&self.folder))
    }

    fn furnish(&self, home: &Path) -> io::Result<()> {
        let setup_home = self.setup_home.get().map(PathBuf::as_path);
        if self.sandbox.is_enforced() {
            sandbox::home::furnish(home, setup_home, &self.sandbox.allowed_paths(false), &self.search_path())
        } else {
            Ok(())
        }
    }

    async fn run(
        &self,
        program: &Command,
        home: &Path,
        needs: &Needs,
        output: Output,
        input: &str,
    ) -> io::Result<Finished> {
        let temporary = &self.temporary_folder(home);
        std::fs::create_dir_all(temporary)?;
        let place = Place {
            workspace: &self.folder,
            home,
            temporary,
            setup_home: self.setup_home.get().map(PathBuf::as_path),
            is_project: self.is_project.get(),
        };
        process::run(self.sandbox.confined(program, place, needs, output)?, input).await
    }

    /// Without the paths that differ from one rollout to the next.
    pub fn unplaced(&self, text: &str) -> String {
        let folder = self.folder.to_string_lossy();
        let homes = [&self.home, &self.checks_home].into_iter().chain(self.setup_home.get());
        let text = homes.fold(text.to_owned(), |text, home| text.replace(&*home.to_string_lossy(), "~"));
        let text = text.replace(&*self.scratch.temporary.to_string_lossy(), "/tmp");
        text.replace(&format!("{folder}{}", std::path::MAIN_SEPARATOR), "").replace(&*folder, ".")
    }
}
