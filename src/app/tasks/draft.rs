//! Tasks that a model writes from the skill.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::adding::{append, destination};
use crate::app::models::{self, Models, Work};
use crate::app::quote::{Quote, Quoted};
use crate::app::{Context, Subject, project, revision};
use crate::config::{Config, Measuring};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Role, Spend};
use crate::forecast::{Purpose, Workload};
use crate::model::Access;
use crate::report;
use crate::tasks::writer::{self, Project};
use crate::text::count;

pub struct DraftRequest {
    pub count: usize,
    pub brief: String,
    /// Whether the tasks are to be done in the repository.
    pub is_in_repository: bool,
    pub setup: Option<String>,
    pub output: Option<PathBuf>,
    pub is_dry_run: bool,
    pub measuring: Measuring,
}

#[derive(Serialize)]
pub struct Drafted {
    pub file: String,
    pub tasks: usize,
    pub model: String,
    #[serde(skip)]
    pub spent: Spend,
}

impl DraftRequest {
    pub async fn draft(&self, context: &Context, subject: &Subject) -> Result<Quoted<Drafted>> {
        let mut config = subject.measuring_config(&self.measuring)?;
        config.measuring.target = config.measuring.optimizer.clone().or(config.measuring.target);
        config.measuring.judge_samples.get_or_insert(1);
        let file = destination(subject, self.output.clone().or(self.measuring.tasks.clone()), None)?;
        let models = Models::new(&config, models::choose(&config, true, self.is_in_repository).await?, file.clone())?;
        let skill = revision::document(subject, "copy")?;
        let calls = self.count.div_ceil(writer::DRAFTS_A_CALL);
        // Drafts for a repository are written in smaller batches, after a look at its files, and are then tried.
        let (likely, most) = if self.is_in_repository { (4 * calls, 12 * calls) } else { (calls, 2 * calls) };
        let load =
            Workload::of_questions(Purpose::Tasks, likely, skill.text().len()).between(calls as f64, most as f64);
        if self.is_dry_run {
            return Ok(Quote::new(subject, &models, self.count, &load).into());
        }
        models.ensure_safe(subject, &config, [])?;
        let project = self.is_in_repository.then(|| self.project(subject, &config, &file)).transpose()?;
        let mut rows = Vec::new();
        let draft = async |evaluator: &Evaluator| match &project {
            Some(project) => project.draft(evaluator, &skill, &self.brief, self.count, &mut rows).await,
            None => writer::draft(evaluator, &skill, &self.brief, self.count, &mut rows).await.map(|()| 0),
        };
        let (unsound, spent) = models.work(subject, Work::new("drafting tasks", load), draft).await?;
        let model = models.specs[&Role::Optimizer].label.clone();
        for row in &mut rows {
            row["origin"] = "drafted".into();
            row["reviewed"] = false.into();
            row["labelled_by"] = format!("model: {model}").into();
        }
        let drafted =
            Drafted { tasks: append(subject, &file, rows, "draft")?, file: context.shown(&file), model, spent };
        match unsound {
            Ok(0) => {}
            Ok(unsound) => {
                report::note(&format!("left out: {} that could not be both passed and failed", count(unsound, "draft")))
            }
            Err(error) => {
                report::note(&format!(
                    "{} had been drafted, and are in {}",
                    count(drafted.tasks, "task"),
                    drafted.file
                ));
                return Err(error);
            }
        }
        Ok(Quoted::Done(drafted))
    }

    fn project(&self, subject: &Subject, config: &Config, file: &Path) -> Result<Project> {
        let repo = &subject.store.repo;
        let head = repo.resolve("HEAD")?;
        let head = head.ok_or_else(|| {
            Error::usage("--repository needs a commit to start from").hint("commit the project first")
        })?;
        let allows_commands = config.measuring.allow == Some(Access::Shell) || config.measuring.trust;
        Project::read(repo, head, &project::withheld(subject, file), self.setup.clone(), allows_commands)
    }
}
