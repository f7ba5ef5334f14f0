//! What a program finds when it starts a task, and what it reports of its work.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::skill::{INSTRUCTION_FILES, REPOSITORY_FOLDERS, SKILL_FILE};
use crate::workspace::{Content, Files, Workspace};

/// What an agent may do. Each level has those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    /// Read and search its workspace
    #[default]
    Read,
    /// Change files there too
    Write,
    /// Run any command, as you
    Shell,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Scene {
    pub subject: Subject,
    /// Skills to install, by name.
    pub skills: BTreeMap<String, Files>,
    /// The task's.
    pub files: Files,
    pub turns: Vec<String>,
    pub access: Access,
    /// Private rules, for the file that the agent always reads.
    pub house_rules: String,
    pub wrap: Vec<String>,
    /// Commands to run in the workspace afterwards, and a hash of the scripts that they name.
    pub checks: (Vec<String>, String),
    /// The folder of those scripts.
    #[serde(skip)]
    pub evals: PathBuf,
}

/// What is being measured.
#[derive(Clone, Debug, Default, Serialize)]
pub enum Subject {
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
    /// Shortened to a line.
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

impl Scene {
    /// The skill that must be loaded.
    pub fn forced(&self) -> Option<&str> {
        match &self.subject {
            Subject::Skill(name) => self.skills.contains_key(name).then_some(name),
            _ => None,
        }
    }

    /// Fills a workspace, and returns the files that hold the candidate, its main one first.
    pub(super) fn set(&self, workspace: &Workspace, layout: &Layout) -> io::Result<Vec<PathBuf>> {
        let top = &workspace.folder;
        workspace.write("", &self.files)?;
        // The task's files may be a whole project, with an older copy of the skill and its tests.
        let named = if let Subject::Skill(name) = &self.subject { Some(name) } else { None };
        for name in self.skills.keys().chain(named) {
            let copies = REPOSITORY_FOLDERS.iter().map(|folder| top.join(folder).join(name));
            copies.filter(|copy| copy.exists()).try_for_each(std::fs::remove_dir_all)?;
        }
        let (mut candidate, mut standing) = (Vec::new(), self.house_rules.clone());
        for (name, files) in &self.skills {
            let place = format!("{}/{name}", layout.skills);
            workspace.write(&place, files)?;
            let paths = [SKILL_FILE].into_iter().chain(files.keys().map(String::as_str));
            candidate.extend(paths.filter(|_| Some(name) == named).map(|path| top.join(&place).join(path)));
        }
        if let Subject::File { name, text, reading } = &self.subject {
            let copies = INSTRUCTION_FILES.iter().map(|file| top.join(file));
            copies.filter(|copy| copy.exists()).try_for_each(std::fs::remove_file)?;
            match layout.instructions {
                Some(_) => standing = format!("{reading}\n\n{standing}"),
                None => workspace.write("", &[(name.clone(), Content::Text(text.clone()))].into())?,
            }
            candidate.push(top.join(layout.instructions.unwrap_or(name)));
        }
        if let Some(file) = layout.instructions.map(|file| top.join(file)).filter(|_| !standing.trim().is_empty()) {
            let own = std::fs::read_to_string(&file).unwrap_or_default();
            std::fs::write(file, format!("{own}\n\n{standing}").trim().to_owned() + "\n")?;
        }
        crate::git::init_empty(top)?;
        Ok(candidate)
    }
}
