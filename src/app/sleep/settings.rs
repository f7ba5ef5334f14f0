//! Which skill each lesson goes to, and the settings that a night trains it with.

use std::path::Path;
use std::time::Instant;

use super::options::SleepOptions;
use crate::app::{Context, Subject};
use crate::config::{Config, Training};
use crate::error::Result;
use crate::eval::{Caps, Metric, Spend};
use crate::model::program::Launcher;
use crate::skill::{INSTRUCTION_FILES, is_left_alone};
use crate::text::{MIB, read_text};

/// An agent reads the learned block on every turn, so it stays near 600 tokens.
const LEARNED_BYTES: usize = 2400;

pub struct Settings<'a> {
    pub context: &'a Context,
    pub options: &'a SleepOptions,
    /// The agent that the person uses most, for when no model is named.
    pub agent: Option<&'static Launcher>,
    pub began: Instant,
}

/// Whether the nearest plugin above a skill has a name. Another plugin may have a skill that is called the same.
fn is_in_plugin(skill: &Path, name: &str) -> bool {
    let manifest = |folder: &Path, file: &str| {
        let text = read_text(&folder.join(".claude-plugin").join(file), MIB).ok()?;
        serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}')).ok()
    };
    let names_it = |folder: &Path| {
        let listed =
            || Some(manifest(folder, "marketplace.json")?["plugins"].as_array()?.iter().any(|it| it["name"] == name));
        manifest(folder, "plugin.json").map(|it| it["name"] == name).or_else(listed)
    };
    skill.ancestors().find_map(names_it).unwrap_or(false)
}

impl Settings<'_> {
    /// The skill that a task is for: the one that it used, or else the instruction file.
    pub fn route(&self, skill: Option<&str>) -> Result<Subject> {
        let context = self.context;
        let root = &self.context.surroundings.root;
        if let Some(named) = &self.options.target_skill_path {
            return context.subject(Some(named));
        }
        // A name out of a transcript or a file may only pick among skills, and never any other file.
        let used = skill
            .and_then(|name| {
                let (plugin, bare) = name.split_once(':').map_or((None, name), |(plugin, bare)| (Some(plugin), bare));
                let found = context.surroundings.find(Some(bare), |_| false).ok();
                found.filter(|it| plugin.is_none_or(|plugin| is_in_plugin(&it.file, plugin)))
            })
            .filter(|it| it.is_folder() && !is_left_alone(&it.file));
        let native = self.agent.map_or("CLAUDE.md", |agent| agent.instructions);
        let memory = [native]
            .iter()
            .chain(&INSTRUCTION_FILES)
            .chain(&[".claude/CLAUDE.md", ".github/copilot-instructions.md"])
            .map(|name| root.join(name))
            .find(|file| file.is_file());
        context.subject_at(&used.map(|skill| skill.file).or(memory).unwrap_or(root.join(native)))
    }

    /// An equal share, among so many, of what the night has left. All its time counts, also that in which no model was called.
    pub fn caps_left(&self, caps: Caps, spent: Spend, among: usize) -> Caps {
        caps.share(Spend { seconds: self.began.elapsed().as_secs_f64(), ..spent }, among)
    }

    pub fn config(&self, subject: &Subject) -> Result<Config> {
        let mut config = subject.config(&self.options.measuring, &Training::default())?;
        let settings = &mut config.measuring;
        settings.target = settings.target.take().or(self.agent.filter(|it| it.is_installed()).map(|it| it.name.into()));
        // A reply may need several rules, and each should show its part of the gain.
        settings.metric = settings.metric.or(Some(Metric::Soft));
        settings.jobs = settings.jobs.or(settings.target.as_ref().filter(|it| !it.starts_with("ollama:")).map(|_| 8));
        let learning_rate = Some(self.options.edit_budget);
        let max_size = if self.options.edit_all { config.training.max_size } else { Some(LEARNED_BYTES) };
        config.training = Training { learning_rate, max_size, gate: None, ..config.training };
        Ok(config)
    }
}
