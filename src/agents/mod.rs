//! The coding agents. Each has one file, with how it is started, what it prints and what it saves.

mod claude;
mod codex;
mod copilot;
mod cursor;
mod gemini;
mod home;
mod login;
mod opencode;
mod opencode_login;
mod pi;
mod vscode;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::harvest::Scan;
use crate::model::program::Launcher;
use crate::text::one_line;

pub static ALL: [&Agent; 8] = [
    &claude::AGENT,
    &codex::AGENT,
    &copilot::AGENT,
    &gemini::AGENT,
    &cursor::AGENT,
    &opencode::AGENT,
    &pi::AGENT,
    &vscode::AGENT,
];

pub struct Agent {
    /// In flags and in records.
    pub name: &'static str,
    pub title: &'static str,
    /// None for one that cannot be run headless.
    pub launcher: Option<&'static Launcher>,
    /// The folder of its transcripts, and how the help names that.
    pub folder: fn() -> PathBuf,
    pub usual_folder: &'static str,
    pub read_transcripts: fn(&Path, &mut Scan),
    /// Where a person keeps skills for it alone, from their home.
    pub own_skills: Option<&'static str>,
    /// The variables, other than keys, that say where its files and its provider are.
    pub variables: &'static [&'static str],
    /// Tells it of `git skillopt mcp`, for all of a person's projects.
    pub add_server: Option<AddServer>,
}

/// It takes the names of the variables that the server needs. Their values are never written down.
type AddServer = fn(&[String]) -> io::Result<()>;

pub fn named(name: &str) -> Option<&'static Agent> {
    ALL.into_iter().find(|agent| agent.name == name)
}

pub fn launchers() -> Vec<&'static Launcher> {
    ALL.iter().filter_map(|agent| agent.launcher).collect()
}

/// Those on PATH. None is started.
pub fn installed() -> impl Iterator<Item = &'static Launcher> {
    launchers().into_iter().filter(|launcher| launcher.is_installed())
}

/// Where a person keeps their own skills: the two folders that several agents read, and then each agent's own.
pub fn skill_folders(home: &Path) -> Vec<PathBuf> {
    let own = ALL.iter().filter_map(|agent| agent.own_skills);
    [".claude/skills", ".agents/skills"].into_iter().chain(own).map(|folder| home.join(folder)).collect()
}

/// Has an agent write the server into its own config.
fn run_setup(program: &str, arguments: &str) -> io::Result<()> {
    let program = which::which(program).map_err(io::Error::other)?;
    let output = Command::new(program).args(arguments.split(' ')).output()?;
    let complaint = || io::Error::other(one_line(&String::from_utf8_lossy(&output.stderr), 200));
    output.status.success().then_some(()).ok_or_else(complaint)
}
