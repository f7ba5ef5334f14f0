//! The sandbox in which checks, setups, hidden tests and agents run. `docs/sandbox.md` has its promises.
//!
//! We work out a `Policy` for each program. A copy of this program applies it to itself, and then becomes that program.
//! It is built on the `landlock` crate: `nono` covers macOS too, but brings Sigstore and a keyring, and no namespaces.

pub mod denial;
mod enforcement;
pub mod home;
mod isolation;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
#[cfg(target_os = "linux")]
mod namespaces;
mod packages;
mod policy;
mod suite;
mod toolchains;
mod variables;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use enforcement::Enforcement;
pub use policy::{ARGUMENT, enter};
pub use toolchains::own as own_path;
pub use variables::{is_listed, is_ordinary, looks_secret};

use crate::error::{Error, Result};
use crate::process::{self, Output};
use policy::Policy;
use toolchains::TOOLCHAINS;

/// What the person has changed of the sandbox.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    pub is_off: bool,
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    pub variables: Vec<String>,
    /// Whether every check has the network.
    pub has_network: bool,
    pub setup_read: Vec<PathBuf>,
    pub setup_variables: Vec<String>,
}

/// What is serialized of it can change a score, and so is a part of the cache's key.
#[derive(Debug, Default, Serialize)]
pub struct Sandbox {
    settings: Settings,
    /// A command of the person's that goes before each program.
    pub wrap: Vec<String>,
    /// The clone's checkout and its git folder.
    #[serde(skip)]
    clone: Vec<PathBuf>,
    #[serde(skip)]
    task_path: PathBuf,
    #[serde(skip)]
    enforcement: OnceCell<Result<Enforcement, String>>,
}

/// What one program gets, besides its own folders, the system and the toolchains.
#[derive(Default)]
pub struct Needs {
    pub read: Vec<PathBuf>,
    pub write: Vec<PathBuf>,
    /// Names, of which one that ends in `*` stands for all that start so.
    pub variables: Vec<String>,
    pub has_network: bool,
    /// For an agent that keeps its login in macOS's keychain.
    pub has_keychain: bool,
    pub has_read_only_workspace: bool,
}

/// The folders of one program.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub workspace: &'a Path,
    pub home: &'a Path,
    pub temporary: &'a Path,
    /// The home in which the task's setup ran, with the packages that it fetched.
    pub setup_home: Option<&'a Path>,
    /// Whether the workspace is a copy of the project at some commit.
    pub is_project: bool,
}

impl Sandbox {
    pub fn new(settings: Settings, wrap: Vec<String>, clone: Vec<PathBuf>, task_path: PathBuf) -> Self {
        Self { settings, wrap, clone, task_path, enforcement: OnceCell::new() }
    }

    /// For an agent that is only asked a question.
    pub fn without_wrapper(&self) -> Self {
        Self::new(self.settings.clone(), Vec::new(), self.clone.clone(), self.task_path.clone())
    }

    /// None if the person has switched it off, or their wrapper is a sandbox inside which ours cannot start.
    pub fn enforcement(&self) -> Result<Option<Enforcement>> {
        if self.settings.is_off {
            return Ok(None);
        }
        match self.enforcement.get_or_init(|| Enforcement::probe(&self.wrap)) {
            Ok(enforcement) => Ok(Some(*enforcement)),
            Err(_) if !self.wrap.is_empty() => Ok(None),
            Err(reason) => Err(Error::usage(format!("code that a model wrote cannot be sandboxed here: {reason}"))
                .hint("pass --no-sandbox to run it as you, with your files and your network, as in a container of its own")
                .hint("or name a sandbox of yours with --wrap")),
        }
    }

    pub fn is_enforced(&self) -> bool {
        self.enforcement().is_ok_and(|it| it.is_some())
    }

    /// What the person should know before anything runs, since it is not as they may expect.
    pub fn warning(&self) -> Result<Option<&'static str>> {
        Ok(match self.enforcement()? {
            None if !self.settings.is_off => {
                Some("the built-in sandbox cannot start inside --wrap, so only your wrapper confines what runs")
            }
            Some(it) if !it.has_loopback && !self.settings.has_network => Some(
                "this system forbids network namespaces, so checks get no network, not even loopback; --sandbox-network allows all of it",
            ),
            _ => None,
        })
    }

    /// What a check or a setup may read of the suite. `line` is its command.
    pub fn suite_files(&self, line: &str) -> Vec<PathBuf> {
        suite::files(&self.task_path, line, &self.private_folders())
    }

    pub fn needs_of_setup(&self, line: &str) -> Needs {
        let read = [self.suite_files(line), self.settings.setup_read.clone()].concat();
        Needs { read, variables: self.settings.setup_variables.clone(), has_network: true, ..Needs::default() }
    }

    /// The paths that the person has allowed, which a program may also look for in its home.
    pub fn allowed_paths(&self, is_setup: bool) -> Vec<&Path> {
        let Settings { read, write, setup_read, .. } = &self.settings;
        read.iter().chain(write).chain(setup_read.iter().filter(|_| is_setup)).map(PathBuf::as_path).collect()
    }

    /// Those that hold much of the person's, or of other rollouts.
    fn private_folders(&self) -> Vec<PathBuf> {
        let shared = [std::env::temp_dir(), "/tmp".into(), crate::workspace::cache_folder()];
        self.clone.iter().cloned().chain(std::env::home_dir()).chain(shared).collect()
    }

    /// The person's wrapper, for a program in some folders.
    pub fn wrapper(&self, workspace: &Path, home: &Path) -> Vec<OsString> {
        enforcement::filled(&self.wrap, workspace, home)
    }

    /// The `PATH` of a program. `project` is its workspace, if that is a copy of the project.
    pub fn search_path(&self, project: Option<&Path>) -> String {
        let is_allowed = |name: &str| is_listed(&self.settings.variables, name);
        // A wrapper is looked up on it, and must not be found where an agent can write.
        let own = project.filter(|_| self.wrap.is_empty() || self.is_enforced());
        match project {
            Some(_) => isolation::search_path(own, &self.clone, is_allowed),
            None => std::env::var("PATH").unwrap_or_default(),
        }
    }

    /// The command that runs a program inside the person's wrapper, and inside that in the sandbox.
    pub fn confined(&self, program: &Command, place: Place, needs: &Needs, output: Output) -> io::Result<Command> {
        let mut before = self.wrapper(place.workspace, place.home);
        let set: Vec<OsString> = program.as_std().get_envs().map(|(name, _)| name.to_owned()).collect();
        let is_asked_for = |name: &str| {
            set.iter().any(|it| it == name)
                || [&needs.variables, &self.settings.variables].iter().any(|it| is_listed(*it, name))
        };
        let has_network = needs.has_network || self.settings.has_network;
        let mut unlisted = variables::unlisted(has_network);
        unlisted.retain(|name| !is_asked_for(name));
        let mut own = BTreeMap::new();
        if place.is_project {
            own.extend(isolation::build_folders(place.workspace).filter(|(name, _)| !is_asked_for(name)));
            own.insert("PATH".into(), self.search_path(Some(place.workspace)));
        }
        if let Some(enforcement) = self.enforcement().map_err(io::Error::other)? {
            let mut variables = home::variables(place);
            variables.retain(|name, _| !(is_asked_for(name) && std::env::var_os(name).is_some()));
            variables.append(&mut own);
            let unset = unlisted.clone();
            let policy = Policy {
                has_network,
                uses_namespaces: enforcement.has_namespaces,
                unset,
                ..self.policy(place, needs, variables)
            };
            before.extend(policy.words()?);
        }
        let mut command = process::supervised(program, before, output)?;
        command.envs(own);
        for name in isolation::WITHHELD.split_whitespace().filter(|name| place.is_project && !is_asked_for(name)) {
            command.env_remove(name);
        }
        // A wrapper needs more of the environment than the program gets, but no secret, and no way into the repository.
        for name in unlisted.iter().filter(|name| looks_secret(name) || name.starts_with("GIT_")) {
            command.env_remove(name);
        }
        Ok(command)
    }

    fn policy(&self, place: Place, needs: &Needs, set: BTreeMap<String, String>) -> Policy {
        let Settings { read, write, .. } = &self.settings;
        let own = [place.home, place.temporary]
            .into_iter()
            .chain((!needs.has_read_only_workspace).then_some(place.workspace));
        let write: Vec<PathBuf> =
            own.map(Path::to_owned).chain([write, &needs.write].into_iter().flatten().cloned()).collect();
        let own = [place.workspace].into_iter().chain(place.setup_home).map(Path::to_owned);
        let read: Vec<PathBuf> = own.chain([read, &needs.read].into_iter().flatten().cloned()).collect();
        let [read, write] = [read, write].map(policy::real_paths);
        let answers = [crate::tasks::home(&self.task_path).to_owned(), self.task_path.clone()];
        let mut hidden =
            policy::real_paths([self.private_folders(), answers.into(), TOOLCHAINS.hidden.clone()].concat());
        // A path that is asked for by name is not hidden, though one that merely is on PATH stays so.
        hidden.retain(|path| !read.contains(path) && !write.contains(path));
        let mut usual = TOOLCHAINS.read.clone();
        usual.extend(toolchains::name_services(needs.has_network || self.settings.has_network));
        usual.retain(|path| !hidden.contains(path));
        let read_only = policy::real_paths(self.clone.iter().cloned().chain(std::env::home_dir()).collect());
        Policy {
            read: [usual, read].concat(),
            write,
            hidden,
            read_only,
            has_keychain: needs.has_keychain,
            set,
            ..Policy::default()
        }
    }
}
