//! One start of a program.

use std::path::PathBuf;

use super::super::scene::Access;
use super::super::{Request, Usage};
use crate::workspace::Workspace;

pub struct Turn<'a> {
    pub request: &'a Request,
    pub workspace: &'a Workspace,
    pub prompt: String,
    /// The files that hold the skill under test, its main one first.
    pub candidate: &'a [PathBuf],
    /// How many times the agent may call its model, if the person has said.
    pub max_turns: Option<u32>,
}

impl Turn<'_> {
    /// A wrapper may have another file system. Without one, `which` knows of `claude.cmd` on Windows.
    pub fn located(&self, program: &str) -> PathBuf {
        which::which(program).ok().filter(|_| self.workspace.sandbox.wrap.is_empty()).unwrap_or(program.into())
    }

    /// Whether our sandbox holds the agent. One of the agent's own cannot start inside that.
    pub fn is_sandboxed(&self) -> bool {
        self.workspace.sandbox.is_enforced()
    }

    /// None for a question, which needs no tool.
    pub fn access(&self) -> Option<Access> {
        self.request.scene.as_ref().map(|scene| scene.access)
    }

    /// The skill that must be loaded.
    pub fn forced(&self) -> Option<&str> {
        self.request.scene.as_ref()?.forced()
    }

    /// Whether the agent is to read the workspace's instruction file.
    pub fn has_instructions(&self, file: &str) -> bool {
        self.request.scene.is_some() && self.workspace.folder.join(file).exists()
    }

    /// The prompt for a program that takes no system message.
    pub fn with_system(&self) -> String {
        match self.request.scene {
            Some(_) => self.prompt.clone(),
            None => format!("{}\n\n{}", self.request.system, self.prompt),
        }
    }

    /// The prompt for an agent that cannot be made to load a skill.
    pub fn asking_for_skill(&self) -> String {
        match self.forced() {
            Some(name) => format!("First load the skill \"{name}\", and follow it.\n\n{}", self.prompt),
            None => self.with_system(),
        }
    }

    /// For a program that reports nothing, which must not slip under a cap on tokens.
    pub(super) fn likely_usage(&self, reply: &str) -> Usage {
        Usage { input: self.request.likely_input_tokens(), output: reply.len() as u64 / 4 + 1, ..Usage::default() }
    }
}
