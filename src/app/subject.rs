use std::path::{Path, PathBuf};

use super::placeholders;
use crate::agents;
use crate::config::{Config, Measuring, Training};
use crate::error::Result;
use crate::eval::Role;
use crate::skill::{INSTRUCTION_FILES, Skill};
use crate::store::{Store, UserFile};
use crate::tasks::{FEWEST_TO_CONFIRM, TaskFile};
use crate::text::{not_utf8, quoted};

/// An agent's rollout takes a minute or so, and few people wait for more than this.
pub const AGENT_CALLS: u64 = 150;

/// A skill, and the repository that keeps its records.
#[derive(Clone)]
pub struct Subject {
    pub skill: Skill,
    pub store: Store,
    /// What to type for it, quoted for a shell.
    pub argument: String,
    /// The folder whose `.skillopt.toml` applies.
    pub root: PathBuf,
}

impl Subject {
    /// With the skill as it is on disk now.
    pub fn reread(&self) -> Result<Self> {
        let file = &self.skill.file;
        let old = &self.skill.document;
        let text = String::from_utf8(UserFile::read(file)?.bytes.unwrap_or_default()).map_err(|_| not_utf8(file))?;
        Ok(Self { skill: Skill { document: old.with_text(text), ..self.skill.clone() }, ..self.clone() })
    }

    pub fn config(&self, measuring: &Measuring, training: &Training) -> Result<Config> {
        Config::load(&self.root, &self.store.name, measuring, training)
    }

    /// With no flag given.
    pub fn usual_config(&self) -> Result<Config> {
        self.config(&Measuring::default(), &Training::default())
    }

    /// With the flags of a command that trains nothing.
    pub fn measuring_config(&self, flags: &Measuring) -> Result<Config> {
        self.config(flags, &Training::default())
    }

    pub fn has_tasks(&self) -> bool {
        let file = self.usual_config().map(|config| self.task_path(&config, &self.root));
        file.is_ok_and(|file| file.exists() && !placeholders::are_untouched(&file))
    }

    pub fn task_path(&self, config: &Config, cwd: &Path) -> PathBuf {
        config.measuring.tasks.as_ref().map_or_else(|| self.skill.task_file(), |file| cwd.join(file))
    }

    /// The model that a suggested command must name: none if a config has one, or else the likeliest.
    fn likely_model(&self) -> Option<String> {
        if self.usual_config().is_ok_and(|it| it.measuring.target.is_some()) {
            return None;
        }
        let last = self.store.last_run().ok().and_then(|run| run?.record.models.remove(&Role::Target));
        // A fetched record must not put a command into a line that a person will paste.
        let model = last.filter(|it| !it.contains("cmd:")).or_else(|| Some(agents::installed().next()?.name.into()));
        model.or(Some("MODEL".into()))
    }

    /// What a suggested command needs to find a model here.
    pub fn model_flag(&self) -> String {
        model_flag(self.likely_model())
    }

    /// `run`, with a model if it needs one, and for an agent with a cap that a person would wait for.
    pub fn run_command(&self, model: Option<&str>) -> String {
        let model = model.map(str::to_owned).or_else(|| self.likely_model());
        let is_agent = model.as_deref().and_then(|it| agents::named(it.split(':').next()?)).is_some();
        let lacks_cap = is_agent && self.usual_config().is_ok_and(|it| it.measuring.max_calls.is_none());
        let cap = if lacks_cap { format!(" --max-calls {AGENT_CALLS}") } else { String::new() };
        format!("git skillopt run {}{}{cap}", self.argument, model_flag(model))
    }

    pub fn steers_a_project(&self) -> bool {
        self.store.path.is_some() && INSTRUCTION_FILES.contains(&self.store.file.as_str())
    }

    /// Whether it has enough tasks for a run to confirm anything. A file that cannot be read is left for `run` to explain.
    pub fn can_be_trained(&self) -> bool {
        let path =
            self.usual_config().map_or_else(|_| self.skill.task_file(), |config| self.task_path(&config, &self.root));
        self.has_tasks() && TaskFile::rows(&path).ok().is_none_or(|rows| rows.len() >= FEWEST_TO_CONFIRM)
    }

    /// The command that gives it more tasks.
    pub fn more_tasks_command(&self) -> String {
        match self.steers_a_project() {
            // A judge of chat replies says little about how an agent works in a code base.
            true => format!("git skillopt audit {}{} --measure", self.argument, self.model_flag()),
            false => format!("git skillopt tasks draft {}{}", self.argument, self.model_flag()),
        }
    }

    /// The command that trains it, or the first step towards that.
    pub fn training_command(&self) -> String {
        match self.has_tasks() || self.steers_a_project() {
            _ if self.can_be_trained() => self.run_command(None),
            true => self.more_tasks_command(),
            false => format!("git skillopt evolve {}{}", self.argument, self.model_flag()),
        }
    }

    /// As git spells it.
    pub fn path_in_repository(&self) -> String {
        self.store.path.clone().unwrap_or_else(|| self.store.file.clone())
    }
}

fn model_flag(model: Option<String>) -> String {
    model.map(|it| format!(" --model {}", quoted(&it))).unwrap_or_default()
}
