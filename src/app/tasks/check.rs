//! What is wrong with a task file, by reading it and by running it.

use std::path::PathBuf;

use serde::Serialize;

use crate::app::measurement::Measurement;
use crate::app::quote::Quoted;
use crate::app::{Context, Subject, revision};
use crate::config::Measuring;
use crate::error::Result;
use crate::eval::{Evaluator, Rollout, Spend};
use crate::redact::redact;
use crate::tasks::{Problem, Sealing, SplitRecord, SplitSizes, TaskFile, coverage, near_copies};

/// Enough to see that a task is flaky.
const SAMPLES: usize = 3;

#[derive(Serialize)]
pub struct FileCheck {
    pub file: String,
    pub tasks: usize,
    pub splits: SplitSizes,
    #[serde(skip)]
    pub is_too_small_to_split: bool,
    pub errors: usize,
    pub warnings: usize,
    pub problems: Vec<Problem>,
    /// The parts of the skill that no task seems to be about.
    pub unexercised: Vec<String>,
    pub fixed_reply: Option<FixedReply>,
}

/// One reply that passes too many tasks.
#[derive(Serialize)]
pub struct FixedReply {
    pub reply: String,
    pub passes: usize,
}

/// The ids of the tasks with each weakness.
#[derive(Serialize)]
pub struct Weaknesses {
    pub pass_without: Vec<String>,
    pub never_pass: Vec<String>,
    pub flaky: Vec<String>,
    pub near_repeats: Vec<String>,
    #[serde(skip)]
    pub samples: usize,
    #[serde(skip)]
    pub spent: Spend,
}

/// A file may be checked with no skill.
pub fn read(context: &Context, subject: Option<&Subject>, (path, file): (PathBuf, TaskFile)) -> Result<FileCheck> {
    let tasks = file.tasks.len();
    let errors = file.errors().count();
    let problems = file.problems.clone();
    let usable = file.into_usable();
    let fixed_reply =
        coverage::fixed_reply(&usable).map(|(reply, passes)| FixedReply { reply: redact(&reply), passes });
    let unexercised = match subject.filter(|_| !usable.is_empty()) {
        Some(subject) => coverage::unexercised(&revision::document(subject, "copy")?, &usable),
        None => Vec::new(),
    };
    let mut record = subject.map_or(Ok(SplitRecord::default()), |it| it.store.splits_for(&usable))?;
    let splits = record.arrange(usable, Sealing::ForGain).splits;
    Ok(FileCheck {
        file: context.shown(&path),
        tasks,
        splits: splits.sizes(),
        is_too_small_to_split: splits.val.is_empty(),
        errors,
        warnings: problems.len() - errors + usize::from(fixed_reply.is_some()),
        problems,
        unexercised,
        fixed_reply,
    })
}

pub async fn measure(
    context: &Context,
    subject: Subject,
    flags: &Measuring,
    is_dry_run: bool,
) -> Result<Quoted<Weaknesses>> {
    let mut config = subject.measuring_config(flags)?;
    let samples = *config.measuring.repeats.get_or_insert(SAMPLES);
    let skill = revision::document(&subject, "copy")?;
    let tasks = context.tasks(&subject, &config)?;
    let mut measurement = Measurement::new(subject, config, tasks).await?;
    measurement.fit(2 * samples);
    if is_dry_run {
        return Ok(measurement.survey_quote(&skill)?.into());
    }
    let work = measurement.survey_work(&skill)?;
    let mut spent = Spend::default();
    let survey =
        measurement.take(&[], work, &mut spent, async |it: &Evaluator| measurement.survey(it, &skill).await).await?;

    let has = |rollouts: &[Rollout], passed| rollouts.iter().any(|it| it.passed() == Some(passed));
    let those = |test: &dyn Fn(&[Rollout], &[Rollout]) -> bool| -> Vec<String> {
        survey.rows.iter().filter(|(_, [without, with])| test(without, with)).map(|(task, _)| task.id.clone()).collect()
    };
    Ok(Quoted::Done(Weaknesses {
        pass_without: those(&|without, _| has(without, true) && !has(without, false)),
        never_pass: those(&|without, with| has(with, false) && !has(with, true) && !has(without, true)),
        flaky: those(&|_, with| has(with, true) && has(with, false)),
        near_repeats: near_copies(&measurement.tasks)
            .iter()
            .map(|pair| pair.map(|at| measurement.tasks[at].id.as_str()).join(" ~ "))
            .collect(),
        samples,
        spent,
    }))
}
