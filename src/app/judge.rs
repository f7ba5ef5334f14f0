//! Measuring the model that scores rubrics.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::models::{self, Models, Work};
use super::quote::{Quote, Quoted};
use super::{Context, Subject, revision};
use crate::config::{Config, Measuring};
use crate::error::{Error, Result};
use crate::eval::{Calibration, Evaluator, Halt, Job, Role, Sampling, Specimen, Spend};
use crate::forecast::Workload;
use crate::skill::Document;
use crate::tasks::{Task, read_labels};

/// Outputs that the target writes for the judge, where no labels bring their own.
const MOST_OUTPUTS: usize = 20;
/// Beside its samples of an output, the judge scores a padded copy, and chooses between the two in both orders.
const CHOICES_AN_OUTPUT: usize = 2;
/// Below these, a judge's verdicts are mostly noise.
const LEAST_AGREEMENT: f64 = 0.7;
const LEAST_KAPPA: f64 = 0.4;

#[derive(Serialize)]
pub struct JudgeCheck {
    #[serde(flatten)]
    pub calibration: Calibration,
    pub judge: String,
    pub faults: Vec<&'static str>,
    #[serde(skip)]
    pub spent: Spend,
}

pub async fn check(
    context: &Context,
    subject: &Subject,
    labels: Option<&Path>,
    flags: &Measuring,
    is_dry_run: bool,
) -> Result<Quoted<JudgeCheck>> {
    let mut config = subject.measuring_config(flags)?;
    let (path, mut tasks) = judged_tasks(context, subject, &config, labels.is_some())?;
    let mut specimens = labels.map_or(Ok(Vec::new()), |file| labelled(file, &tasks))?;
    if !specimens.is_empty() {
        config.measuring.target = config.measuring.target.or(config.measuring.judge.clone());
        tasks.clear();
    }
    let mut models = Models::new(&config, models::choose(&config, false, true).await?, path)?;
    models.specs.retain(|role, _| *role == Role::Judge || !tasks.is_empty());
    models.staging.judge_samples = models.staging.judge_samples.max(2);

    let skill = revision::document(subject, "copy")?;
    let written_for = tasks.iter().take(MOST_OUTPUTS).map(|task| (task, skill.text().len()));
    let mut load = Workload::of_rollouts(&models.staging, written_for);
    load.batch = load.rollouts + specimens.len() as f64;
    load.verdicts = load.batch * (2 * models.staging.judge_samples + CHOICES_AN_OUTPUT) as f64;
    if is_dry_run {
        return Ok(Quote::new(subject, &models, load.batch as usize, &load).into());
    }
    models.ensure_safe(subject, &config, [])?;
    let measure = async |evaluator: &Evaluator| {
        specimens.extend(written(evaluator, &skill, tasks).await?);
        evaluator.calibrate(&specimens).await
    };
    let (calibration, spent) = models.work(subject, Work::new("measuring the judge", load), measure).await?;
    let calibration = calibration?;
    let judge = models.specs[&Role::Judge].label.clone();
    Ok(Quoted::Done(JudgeCheck { judge, faults: faults(&calibration), calibration, spent }))
}

fn judged_tasks(
    context: &Context,
    subject: &Subject,
    config: &Config,
    has_labels: bool,
) -> Result<(PathBuf, Vec<Task>)> {
    let path = subject.task_path(config, &context.surroundings.cwd);
    let (path, mut tasks) =
        if has_labels && !path.exists() { (path, Vec::new()) } else { context.tasks(subject, config)? };
    tasks.retain(|task| task.rubric.is_some());
    match tasks.is_empty() && !has_labels {
        true => {
            Err(Error::usage("no task has a rubric").at(context.shown(&path)).hint("give some one, or pass --labels"))
        }
        false => Ok((path, tasks)),
    }
}

/// A row with no rubric takes that of the task with its prompt or id, or the one that all tasks share.
fn labelled(file: &Path, tasks: &[Task]) -> Result<Vec<Specimen>> {
    let shared = tasks.first().filter(|first| tasks.iter().all(|task| task.rubric == first.rubric));
    let specimen = |(mut task, output, label): (Task, String, bool)| {
        let known = tasks.iter().find(|it| it.key() == task.key() || it.id == task.id).or(shared);
        task.rubric = task.rubric.or_else(|| known?.rubric.clone());
        task.rubric.is_some().then_some(Specimen { task, output, label: Some(label) })
    };
    let specimens: Option<Vec<Specimen>> = read_labels(file)?.into_iter().map(specimen).collect();
    specimens.filter(|all| !all.is_empty()).ok_or_else(|| {
        let hint = "give each row a `rubric`, or the prompt of a task that has one";
        Error::usage("there is no row, or one has no rubric").at(file.display()).hint(hint)
    })
}

async fn written(evaluator: &Evaluator, skill: &Document, mut tasks: Vec<Task>) -> Result<Vec<Specimen>, Halt> {
    tasks.truncate(MOST_OUTPUTS);
    let bare: Vec<Task> = tasks.iter().map(|it| Task { checks: Vec::new(), rubric: None, ..it.clone() }).collect();
    let jobs: Vec<Job> = bare.iter().map(|task| Job { skill, task, sampling: Sampling::Reusable }).collect();
    let rollouts = evaluator.run(&jobs).await?;
    evaluator.ensure_measured(&rollouts)?;
    let written = tasks.into_iter().zip(rollouts).filter(|(_, rollout)| rollout.grade().is_some());
    Ok(written.map(|(task, rollout)| Specimen { task, output: rollout.output, label: None }).collect())
}

fn faults(it: &Calibration) -> Vec<&'static str> {
    let faults = [
        (it.self_agreement < LEAST_AGREEMENT, "it disagrees with itself"),
        (it.favours_a_place, "it favours a place in the order"),
        (it.favours_length, "it rewards length"),
        (it.kappa.is_some_and(|kappa| kappa < LEAST_KAPPA), "it agrees little with your labels"),
    ];
    faults.into_iter().filter_map(|(has_it, fault)| has_it.then_some(fault)).collect()
}
