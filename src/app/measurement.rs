//! A measurement that is ready to be quoted or taken.

use super::Subject;
use super::models::{Models, Work};
use super::quote::Quote;
use crate::config::Config;
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Sequence, Spend, Survey};
use crate::forecast::Workload;
use crate::record::Policy;
use crate::skill::Document;
use crate::tasks::Task;
use crate::text::count;

#[derive(Clone)]
pub struct Measurement {
    pub subject: Subject,
    pub config: std::rc::Rc<Config>,
    pub policy: Policy,
    pub models: Models,
    pub tasks: Vec<Task>,
}

impl Measurement {
    pub async fn new(subject: Subject, config: Config, task_file: (std::path::PathBuf, Vec<Task>)) -> Result<Self> {
        let (models, tasks) = Models::for_tasks(&config, false, task_file).await?;
        Ok(Self { policy: config.policy()?, subject, config: config.into(), models, tasks })
    }

    /// Keeps as many tasks as the cap has room for, at so many rollouts each.
    pub fn fit(&mut self, rollouts: usize) {
        self.models.fit(&mut self.tasks, rollouts, self.policy.seed);
    }

    /// Takes an even share of what is left of the caps, among the `left` measurements still to come, and fits to that.
    pub fn fit_share(&mut self, spent: Spend, left: usize, sides: usize) {
        self.models.caps = self.models.caps.share(spent, left);
        self.models.parts = left;
        self.fit(sides * self.policy.repeats);
    }

    /// Each task with each of some skills, less what the cache has.
    pub fn workload(&self, skills: &[&Document]) -> Result<Workload> {
        self.models.workload(&self.subject, skills, &self.tasks, self.policy.repeats)
    }

    pub fn quote(&self, load: &Workload, cached: usize) -> Quote {
        Quote { cached, ..Quote::new(&self.subject, &self.models, self.tasks.len(), load) }
    }

    /// How many rollouts of so many skills a workload leaves to the cache.
    pub fn cached(&self, load: &Workload, skills: usize) -> usize {
        skills * self.tasks.len() * self.policy.repeats - load.rollouts as usize
    }

    pub fn sequence(&self, runs_all: bool) -> Sequence {
        Sequence { repeats: self.policy.repeats, metric: self.policy.metric, seed: self.policy.seed, runs_all }
    }

    pub fn survey_quote(&self, skill: &Document) -> Result<Quote> {
        let load = self.workload(&[&skill.blank(), skill])?;
        Ok(self.quote(&load, self.cached(&load, 2)))
    }

    /// What `survey` does.
    pub fn survey_work(&self, skill: &Document) -> Result<Work> {
        let Self { subject, models, tasks, .. } = self;
        let activity = format!("{}: {} on {}", subject.store.name, count(tasks.len(), "task"), models.target().label);
        let nothing = skill.blank();
        let work = Work::new(activity, self.workload(&[&nothing, skill])?);
        Ok(work.scoring("the skill", skill).scoring("the model without it", &nothing))
    }

    /// Checks trust, also in the code of the versions that will be run. What it costs is added to `spent` however it ends.
    pub async fn take<T>(
        &self,
        versions: &[&Document],
        work: Work,
        spent: &mut Spend,
        steps: impl AsyncFnOnce(&Evaluator) -> Result<T, Halt>,
    ) -> Result<T> {
        self.models.ensure_safe(&self.subject, &self.config, &self.tasks)?;
        self.models.ensure_code_trusted(&self.subject, &self.config, versions)?;
        let (result, own) = self.models.work(&self.subject, work, steps).await?;
        *spent = spent.plus(own);
        result
    }

    /// Every task without a skill, and with it.
    pub async fn survey(&self, evaluator: &Evaluator, skill: &Document) -> Result<Survey<'_>, Halt> {
        Survey::take(evaluator, [&skill.blank(), skill], &self.tasks, self.policy.repeats, self.policy.metric).await
    }
}
