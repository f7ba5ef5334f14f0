//! Measuring and training a skill's description, among the skills that compete with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::models::{self, Models, Work};
use super::quote::{Quote, Quoted};
use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject, revision};
use crate::config::{Config, Measuring, Training};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Sampling, Spend, Triggering, run_arm};
use crate::forecast::{Purpose, Workload};
use crate::skill::{Document, Shape, Skill};
use crate::store::UserFile;
use crate::tasks::writer;
use crate::tasks::{Sealing, Split, Task, TaskFile};
use crate::text::{count, inert};

/// Ours, then the names that skill-creator's users give theirs.
const SETS: [&str; 4] =
    ["evals/triggers.json", "evals/trigger_eval.json", "evals/trigger-eval.json", "evals/eval_set.json"];
const MOST_BORROWED: usize = 20;

/// A description, with its queries' file and the other skills.
pub struct Description {
    pub subject: Subject,
    config: Config,
    file: PathBuf,
    pub siblings: Vec<Skill>,
}

pub struct Drafted {
    pub file: String,
    pub queries: usize,
    pub model: String,
    pub spent: Spend,
}

pub struct TrainedDescription {
    pub trained: Trained,
    pub before: Option<Triggering>,
    pub after: Option<Triggering>,
    /// On those two measurements.
    pub spent: Spend,
}

fn set_of(folder: &Path) -> PathBuf {
    SETS.iter().map(|name| folder.join(name)).find(|file| file.is_file()).unwrap_or(folder.join(SETS[0]))
}

impl Description {
    pub fn of(context: &Context, mut subject: Subject, measuring: &Measuring, training: &Training) -> Result<Self> {
        if !subject.skill.is_folder() || subject.skill.document.description().is_empty() {
            return Err(Error::usage("it has no `description` to be chosen by")
                .at(context.shown(&subject.skill.file))
                .hint("give it one"));
        }
        subject.store.shape = Shape::Description.into();
        let mut config = subject.config(measuring, training)?;
        let file = measuring.tasks.clone().unwrap_or_else(|| set_of(subject.skill.folder()));
        config.measuring.tasks = Some(file.clone());
        let mut siblings = context.catalogue();
        siblings.retain(|it| it.is_folder() && it.name() != subject.skill.name());
        Ok(Self { subject, config, file, siblings })
    }

    fn catalogue(&self) -> BTreeMap<String, String> {
        self.siblings.iter().rev().map(|it| (it.name(), it.document.text().into())).collect()
    }

    pub async fn draft(&self, context: &Context, wanted: usize, is_dry_run: bool) -> Result<Quoted<Drafted>> {
        let Self { subject, config, file, .. } = self;
        let read = UserFile::read(file)?;
        if file.exists() {
            return Err(Error::usage("there is a trigger set already")
                .at(context.shown(file))
                .hint("name a new file with --tasks"));
        }
        let models = Models::new(config, models::choose(config, true, false).await?, file.clone())?;
        let write =
            async |it: &Evaluator| writer::queries(it, &subject.skill.document, &self.catalogue(), wanted).await;
        let calls = wanted.div_ceil(writer::QUERIES_A_CALL);
        let load = Workload::of_questions(Purpose::Tasks, calls, subject.skill.document.text().len());
        if is_dry_run {
            return Ok(Quote::new(subject, &models, wanted, &load).into());
        }
        models.ensure_safe(subject, config, [])?;
        let (rows, spent) = models.work(subject, Work::new("drafting queries", load), write).await?;
        let rows = rows?;
        read.write(&inert(&format!("{:#}\n", json!(rows))), &subject.store, "draft")?;
        let model = models.target().label.clone();
        Ok(Quoted::Done(Drafted { file: context.shown(file), queries: rows.len(), model, spent }))
    }

    async fn models_and_queries(&self, context: &Context, trains: bool) -> Result<(Models, Vec<Task>)> {
        let subject = &self.subject;
        if !self.file.exists() {
            return Err(Error::usage(format!("{} has no trigger set", subject.store.name))
                .at(context.shown(&self.file))
                .hint(format!("`git skillopt triggers {} --draft` has a model write one", subject.argument)));
        }
        let (file, mut tasks) = context.tasks(subject, &self.config)?;
        if tasks.iter().any(|task| task.should_trigger.is_none()) {
            return Err(Error::usage("this is no trigger set")
                .at(context.shown(&file))
                .hint("give each `query` a `should_trigger`"));
        }
        let sets =
            self.siblings.iter().filter_map(|it| Some((it.name(), TaskFile::read(&set_of(it.folder())).ok()?.tasks)));
        tasks.extend(borrowed(sets.collect(), &tasks));
        let (mut models, tasks) = Models::for_tasks(&self.config, trains, (file, tasks)).await?;
        models.staging.catalogue = self.catalogue();
        // The splits come first. Chosen after the measurement, the sealed queries would be those that the skill got wrong.
        let splits = subject.store.splits_for(&tasks)?.arrange(tasks, Sealing::ForGain).splits;
        Ok((models, splits.into_labelled()))
    }

    pub async fn measure(&self, context: &Context, is_dry_run: bool) -> Result<Quoted<(Triggering, Spend)>> {
        let (models, mut tasks) = self.models_and_queries(context, false).await?;
        if is_dry_run {
            let copy = revision::document(&self.subject, "copy")?;
            let load = models.workload(&self.subject, &[&copy], &tasks, self.config.policy()?.repeats)?;
            return Ok(Quote::new(&self.subject, &models, tasks.len(), &load).into());
        }
        let mut spent = Spend::default();
        let triggering = self.measure_copy(&models, &mut tasks, &mut spent).await?;
        Ok(Quoted::Done((triggering, spent)))
    }

    async fn measure_copy(&self, models: &Models, tasks: &mut [Task], spent: &mut Spend) -> Result<Triggering> {
        models.ensure_safe(&self.subject, &self.config, [])?;
        let copy = revision::document(&self.subject, "copy")?;
        measure(&self.subject, models, &copy, tasks, self.config.policy()?.repeats, spent).await
    }

    pub async fn train(self, context: &Context, flags: TrainFlags) -> Result<TrainedDescription> {
        let (mut models, mut tasks) = self.models_and_queries(context, true).await?;
        let mut spent = Spend::default();
        let mut before = None;
        if !flags.dry_run && !flags.resume {
            before = Some(self.measure_copy(&models, &mut tasks, &mut spent).await?);
        }
        let repeats = self.config.policy()?.repeats;
        let for_the_result = Spend { calls: (tasks.len() * repeats) as u64, ..Spend::default() };
        let ceiling = Some(models.caps.share(spent.plus(for_the_result), 1));
        let input =
            Input::Triggers { tasks: tasks.clone(), file: models.task_path.clone(), catalogue: self.catalogue() };
        let subject = &self.subject;
        let trained = TrainRequest { context, subject, config: self.config, flags, input, ceiling }.train().await?;
        let mut after = None;
        if let Some(proposal) = trained.proposal() {
            models.caps = models.caps.share(spent.plus(trained.spent()), 1);
            let result = revision::document(subject, proposal)?;
            after = measure(subject, &models, &result, &mut tasks, repeats, &mut spent).await.ok();
        }
        Ok(TrainedDescription { trained, before, after, spent })
    }
}

/// Queries that siblings should get, some of each.
fn borrowed(sets: Vec<(String, Vec<Task>)>, own: &[Task]) -> Vec<Task> {
    let each = MOST_BORROWED.div_ceil(sets.len().max(1));
    let mut tasks = Vec::new();
    for (name, set) in sets {
        let theirs =
            set.into_iter().filter(|it| it.should_trigger == Some(true) && own.iter().all(|own| own.key() != it.key()));
        let as_ours = |it: Task| Task {
            id: format!("{name}-{}", it.id),
            skill: Some(name.clone()),
            should_trigger: Some(false),
            split: Some(Split::Val),
            ..it
        };
        tasks.extend(theirs.take(each).map(as_ours));
    }
    tasks
}

/// A query that a sibling is seen to get is that sibling's, and no candidate may take it.
async fn measure(
    subject: &Subject,
    models: &Models,
    skill: &Document,
    tasks: &mut [Task],
    repeats: usize,
    spent: &mut Spend,
) -> Result<Triggering> {
    let name = subject.skill.name();
    let activity = format!("trying {}", count(tasks.len(), "message"));
    let work = Work::new(activity, models.workload(subject, &[skill], tasks, repeats)?).scoring("it", skill);
    let run = async |evaluator: &Evaluator| run_arm(evaluator, skill, &*tasks, repeats, Sampling::Reusable).await;
    let (arm, own) = models.work(subject, work, run).await?;
    *spent = spent.plus(own);
    let arm = arm?;
    for (task, rollouts) in tasks.iter_mut().zip(&arm).filter(|(task, _)| task.should_trigger == Some(false)) {
        let chosen: Vec<&str> = rollouts.iter().flat_map(|it| it.chosen()).collect();
        task.skill = task.skill.take().or(chosen.iter().find(|it| **it != name).map(|it| (*it).to_owned()));
        task.must_pass |= task.skill.is_some() && !chosen.contains(&name.as_str());
    }
    Ok(Triggering::of(
        &name,
        tasks.iter().zip(&arm).flat_map(|(task, rollouts)| rollouts.iter().map(move |it| (task, it))),
    ))
}
