//! A measurement that is ready to be quoted or taken.

use super::Subject;
use super::models::{self, Models};
use super::quote::Quote;
use crate::config::Config;
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Spend, Survey};
use crate::record::Policy;
use crate::skill::Document;
use crate::tasks::Task;

pub struct Measurement {
    pub subject: Subject,
    pub config: Config,
    pub policy: Policy,
    pub models: Models,
    pub tasks: Vec<Task>,
}

impl Measurement {
    pub async fn new(subject: Subject, config: Config, task_file: (std::path::PathBuf, Vec<Task>)) -> Result<Self> {
        let (models, tasks) = Models::for_tasks(&config, false, task_file).await?;
        Ok(Self { policy: config.policy()?, subject, config, models, tasks })
    }

    /// Keeps as many tasks as the cap has room for, at so many rollouts each.
    pub fn fit(&mut self, rollouts: usize) {
        self.models.fit(&mut self.tasks, rollouts, self.policy.seed);
    }

    /// Takes an even share of what is left of the caps, among the `left` measurements still to come, and fits to that.
    pub fn fit_share(&mut self, spent: Spend, left: usize, sides: usize) {
        self.models.caps = self.models.caps.share(spent, left);
        self.fit(sides * self.policy.repeats);
    }

    pub fn quote(&self, rollouts: usize) -> Result<Quote> {
        Quote::for_rollouts(&self.subject, &self.models, &self.tasks, rollouts)
    }

    /// Checks trust, also in the code of the versions that will be run. What it costs is added to `spent` however it ends.
    pub async fn take<T>(
        &self,
        versions: &[&Document],
        activity: String,
        spent: &mut Spend,
        work: impl AsyncFnOnce(&Evaluator) -> Result<T, Halt>,
    ) -> Result<T> {
        self.models.ensure_safe(&self.subject, &self.config, &self.tasks)?;
        self.models.ensure_code_trusted(&self.subject, &self.config, versions)?;
        let (result, own) = self.models.work(&self.subject, activity, work).await?;
        *spent = spent.plus(own);
        result.map_err(|halt| models::billed(halt, own))
    }

    /// Every task without a skill, and with it.
    pub async fn survey(&self, evaluator: &Evaluator, skill: &Document) -> Result<Survey<'_>, Halt> {
        Survey::take(evaluator, [&skill.blank(), skill], &self.tasks, self.policy.repeats, self.policy.metric).await
    }
}
