//! What a program finds when it starts a task, and what it reports of its work.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Result};
use crate::git::{self, Baseline, Id};
use crate::sandbox::Sandbox;
use crate::skill::{INSTRUCTION_FILES, SKILL_FILE};
use crate::workspace::hidden::HiddenTests;
use crate::workspace::{Content, Depot, Files, Start, Workspace};

/// What an agent may do. Each level has those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Read and search its workspace
    #[default]
    Read,
    /// Change files there too
    Write,
    /// Run any command, inside the sandbox
    Shell,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Scene {
    pub subject: Steering,
    /// Skills to install, by name.
    pub skills: BTreeMap<String, Files>,
    /// The task's.
    pub files: Files,
    pub turns: Vec<String>,
    pub access: Access,
    /// Private rules, for the file that the agent always reads.
    pub house_rules: String,
    pub sandbox: Rc<Sandbox>,
    /// Commands to run in the workspace afterwards, and a hash of the scripts that they name.
    pub checks: (Vec<String>, String),
    /// The folder of those scripts.
    #[serde(skip)]
    pub evals: PathBuf,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    #[serde(skip)]
    pub depot: Option<Rc<Depot>>,
    /// What the instruction file imports.
    #[serde(skip_serializing_if = "Files::is_empty")]
    pub imports: Files,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hidden_tests: Option<HiddenTests>,
    /// Whether the commit of its hidden tests is known to pass them.
    pub has_real_fix: bool,
    /// Whether its checks and hidden tests have more than loopback.
    pub has_network: bool,
    /// Whether a check reads the lines of the diff, which may then not be shortened.
    pub needs_whole_diff: bool,
}

/// What is being measured.
#[derive(Clone, Debug, Default, Serialize)]
pub enum Steering {
    /// Which skills the agent chooses by itself.
    #[default]
    Choice,
    /// A skill that it must load. One that is not among `skills` is measured in its absence.
    Skill(String),
    /// A lone file: its name, its text, and what that says to a model.
    File { name: String, text: String, reading: String },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub name: String,
    /// On one line. A rollout keeps only its start.
    pub input: String,
    /// False if it was refused or never ended. A command that ran and failed did run.
    pub ran: bool,
}

/// Where a program looks for what steers it.
pub struct Layout {
    pub skills: &'static str,
    /// None for a program that is told where the candidate is.
    pub instructions: Option<&'static str>,
}

/// A workspace that is ready for work.
pub struct Site {
    pub workspace: Workspace,
    /// The files that hold the candidate, its main one first.
    pub candidate: Vec<PathBuf>,
    made: Vec<String>,
    commit: Option<(Rc<Depot>, Id)>,
}

impl Layout {
    pub const PLAIN: Self = Self { skills: ".agents/skills", instructions: None };
}

impl Site {
    /// Notes how the files stand, to tell later what was done to them.
    pub fn baseline(&self) -> Result<Baseline> {
        let folder = &self.workspace.folder;
        let storage = self.workspace.private_path("baseline");
        let Some((depot, commit)) = &self.commit else { return Ok(Baseline::take(folder, &storage)?) };
        depot.commit(&self.workspace, *commit, &self.made)?;
        Ok(Baseline::of_commit(folder, &storage)?)
    }
}

impl Scene {
    pub(super) fn started(&self) -> Option<(&Depot, &Start)> {
        self.depot.as_deref().zip(self.start.as_ref())
    }

    /// Runs its setup if need be, which may take far longer than a rollout.
    pub async fn prepare(&self) -> Result<()> {
        let Some((depot, start)) = self.started() else { return Ok(()) };
        self.ensure_passable()?;
        depot.prepare(start, &self.files).await
    }

    pub async fn open(&self, layout: &Layout) -> Result<Site> {
        let workspace = Workspace::new(&self.sandbox).writing(&std::env::temp_dir())?;
        let made = match self.started() {
            Some((depot, start)) => depot.fill(&workspace, start, &self.files).await?,
            None => workspace.write("", &self.files).map(|()| Vec::new()).writing(&workspace.folder)?,
        };
        let candidate = self.install(&workspace, layout).writing(&workspace.folder)?;
        let commit = self.start.as_ref().and_then(|it| it.commit.as_deref()).map(str::parse).transpose()?;
        Ok(Site { workspace, candidate, made, commit: self.depot.clone().zip(commit) })
    }

    /// The skill that must be loaded.
    pub fn forced(&self) -> Option<&str> {
        match &self.subject {
            Steering::Skill(name) => self.skills.contains_key(name).then_some(name),
            _ => None,
        }
    }

    /// Puts in what steers the program, and returns the files that hold the candidate.
    fn install(&self, workspace: &Workspace, layout: &Layout) -> io::Result<Vec<PathBuf>> {
        let top = &workspace.folder;
        workspace.write("", &self.imports)?;
        // The task's files may be a whole project, with an older copy of the skill and its tests.
        let named = if let Steering::Skill(name) = &self.subject { Some(name) } else { None };
        for name in self.skills.keys().chain(named) {
            let agents =
                std::fs::read_dir(top)?.flatten().filter(|it| it.file_name().to_string_lossy().starts_with('.'));
            let copies = agents.map(|it| it.path()).chain([top.clone()]).map(|it| it.join("skills").join(name));
            copies.filter(|copy| copy.exists()).try_for_each(|copy| workspace.make_room(&copy))?;
        }
        let mut candidate = Vec::new();
        let mut standing = self.house_rules.clone();
        for (name, files) in &self.skills {
            let place = format!("{}/{name}", layout.skills);
            workspace.write(&place, files)?;
            let paths = [SKILL_FILE].into_iter().chain(files.keys().map(String::as_str));
            candidate.extend(paths.filter(|_| Some(name) == named).map(|path| top.join(&place).join(path)));
        }
        if let Steering::File { name, text, reading } = &self.subject {
            // Codex would read the last in the place of AGENTS.md.
            let copies = INSTRUCTION_FILES
                .iter()
                .chain(&["AGENTS.override.md"])
                .filter(|file| !self.imports.contains_key(**file));
            copies.map(|file| top.join(file)).try_for_each(|copy| workspace.make_room(&copy))?;
            match layout.instructions {
                Some(_) => standing = format!("{reading}\n\n{standing}"),
                None => workspace.write("", &[(name.clone(), Content::Text(text.clone()))].into())?,
            }
            candidate.push(top.join(layout.instructions.unwrap_or(name)));
        }
        if let Some(file) = layout.instructions.map(|file| top.join(file)).filter(|_| !standing.trim().is_empty()) {
            let own = std::fs::read_to_string(&file).unwrap_or_default();
            workspace.make_room(&file)?;
            std::fs::write(file, format!("{own}\n\n{standing}").trim().to_owned() + "\n")?;
        }
        if !top.join(".git").exists() {
            git::init_empty(top)?;
        }
        Ok(candidate)
    }
}
