//! A skill's tasks as folders for Harbor.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::app::{Context, Subject, project, repositories};
use crate::config::Measuring;
use crate::error::{AtPath, Error, Result};
use crate::model::Image;
use crate::report;
use crate::skill::{SKILL_FILE, bundle};
use crate::tasks::harbor_export::Export;
use crate::tasks::home;
use crate::workspace::Content;

#[derive(Serialize)]
pub struct Exported {
    pub folder: String,
    pub tasks: usize,
    pub left_out: Vec<LeftOut>,
}

#[derive(Serialize)]
pub struct LeftOut {
    task: String,
    reason: String,
}

pub fn to_harbor(
    context: &Context,
    subject: &Subject,
    tasks: Option<PathBuf>,
    folder: &Path,
    image: Option<&str>,
) -> Result<Exported> {
    let config = subject.measuring_config(&Measuring { tasks, ..Measuring::default() })?;
    let (path, mut tasks) = context.tasks(subject, &config)?;
    if tasks.iter().any(|task| !task.rules.is_empty()) {
        report::warn("the suite's rules are left out, and so are the tasks that have no check of their own");
        tasks.iter_mut().for_each(|task| task.rules = Default::default());
        tasks.retain(crate::tasks::Task::can_be_scored);
    }
    if folder.exists() && folder.read_dir().reading(folder)?.next().is_some() {
        return Err(Error::usage("the folder is not empty").at(folder.display()).hint("name another with --output"));
    }
    let skill = &subject.skill;
    let copy = subject.store.copy(&subject.skill)?.hiding(&path);
    let mut steering = project::imports(subject, &path);
    if skill.is_folder() {
        let texts = bundle::files(&copy.text)
            .into_iter()
            .map(|(own, text)| (bundle::place(SKILL_FILE, own), Content::Text(text.into())));
        for (own, content) in copy.assets().into_iter().chain(texts) {
            steering.extend(
                [".claude", ".agents"].map(|top| (format!("{top}/skills/{}/{own}", skill.name()), content.clone())),
            );
        }
    } else {
        steering.insert(skill.file_name(), Content::Text(skill.document.text().into()));
    }
    let without = project::withheld(subject, &path);
    let (clones, copies) = (repositories::open(&repositories::named_by(&config, &tasks))?, project::copies(subject));
    let export =
        Export { repo: &subject.store.repo, without: &without, steering: &steering, evals: home(&path), image };
    let mut left_out = Vec::new();
    for task in &mut tasks {
        task.files.extend(task.images.iter().map(Image::as_file));
        let own = task.repo.as_ref().and_then(|name| clones.get(name));
        let export = Export {
            repo: own.unwrap_or(&subject.store.repo),
            without: if own.is_some() { &copies } else { &without },
            ..export
        };
        if let Err(reason) = export.write(task, folder)? {
            report::warn(&format!("task \"{}\" is left out, as {reason}", task.id));
            left_out.push(LeftOut { task: task.id.clone(), reason: reason.to_string() });
        }
    }
    Ok(Exported { folder: folder.to_string_lossy().into_owned(), tasks: tasks.len() - left_out.len(), left_out })
}
