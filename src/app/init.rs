//! The files to start from.

use std::path::Path;

use serde::Serialize;

use super::{Context, Subject, placeholders};
use crate::config::REPOSITORY_CONFIG;
use crate::error::{Error, Result};
use crate::skill::{INSTRUCTION_FILES, SKILL_FILE, is_valid_name};
use crate::store::ensure_inside;
use crate::text::write_text;

const CONFIG: &str = include_str!("templates/config.toml");
const INSTRUCTIONS: &str = "# Working in this repository\n";
const SKILL: &str = include_str!("templates/skill.md");

#[derive(Serialize)]
pub struct Initialised {
    pub created: Vec<String>,
    #[serde(skip)]
    pub subject: Option<Subject>,
    /// Where its tasks are, or should be.
    #[serde(skip)]
    pub task_file: String,
}

pub fn init(context: &Context, skill: Option<&str>) -> Result<Initialised> {
    let mut created = Vec::new();
    let mut create = |path: &Path, text: &str| {
        if path.symlink_metadata().is_err() {
            context.repo.as_deref().map_or(Ok(()), |repo| ensure_inside(repo, path))?;
            write_text(path, text)?;
            created.push(context.shown(path));
        }
        Ok::<(), Error>(())
    };
    let surroundings = &context.surroundings;
    if let Some(name) = skill.filter(|name| is_valid_name(name) && !surroundings.has(name)) {
        create(&surroundings.home_for_new_skills().join(name).join(SKILL_FILE), &SKILL.replace("NAME", name))?;
    }
    if let Some(name) = skill.filter(|name| INSTRUCTION_FILES.contains(name) && !surroundings.has(name)) {
        create(&surroundings.root.join(name), INSTRUCTIONS)?;
    }
    let has_skill = skill.is_some() || surroundings.find(None, |_| false).is_ok();
    let subject = has_skill.then(|| context.subject(skill)).transpose()?;
    let mut task_file = String::new();
    if let Some(subject) = &subject {
        let tasks = subject.task_path(&subject.usual_config()?, &surroundings.cwd);
        task_file = context.shown(&tasks);
        create(&tasks, placeholders::TEXT)?;
    }
    create(&surroundings.root.join(REPOSITORY_CONFIG), CONFIG)?;
    Ok(Initialised { created, subject, task_file })
}
