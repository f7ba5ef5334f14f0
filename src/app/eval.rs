//! Scoring one version on all of its tasks, with and without it.

use std::path::PathBuf;

use serde_json::json;

use super::audit::assessment::Assessment;
use super::measurement::Measurement;
use super::quote::Quote;
use super::{Context, Subject, revision};
use crate::audit;
use crate::config::{Config, Measuring};
use crate::error::Result;
use crate::eval::{Evaluator, Role, Rollout, RuleResult, Spend, Survey};
use crate::report;
use crate::skill::Document;
use crate::tasks::{Task, task_of};
use crate::text::{count, one_line};

pub struct Evaluation {
    measurement: Measurement,
    skill: Document,
}

pub struct Evaluated<'a> {
    pub skill: &'a str,
    pub model: &'a str,
    pub survey: Survey<'a>,
    pub rules: Vec<RuleResult>,
    /// The models that answered, as the provider names them.
    pub served_by: Vec<String>,
    pub spent: Spend,
}

impl Evaluation {
    pub async fn new(context: &Context, subject: Subject, rev: &str, flags: &Measuring) -> Result<Self> {
        let config = subject.measuring_config(flags)?;
        let skill = revision::document(&subject, rev)?;
        let tasks = judged_prompts(context, &subject, &config)?.map_or_else(|| context.tasks(&subject, &config), Ok)?;
        Ok(Self { measurement: Measurement::new(subject, config, tasks).await?, skill })
    }

    pub fn quote(&self) -> Result<Quote> {
        self.measurement.survey_quote(&self.skill)
    }

    pub async fn take(&self) -> Result<Evaluated<'_>> {
        let Measurement { subject, models, tasks, .. } = &self.measurement;
        let plan = self.measurement.survey_work(&self.skill)?;
        let work = async |evaluator: &Evaluator| {
            let survey = self.measurement.survey(evaluator, &self.skill).await?;
            Ok((survey, evaluator.caller.served_by(Role::Target)))
        };
        let mut spent = Spend::default();
        let (survey, served_by) = self.measurement.take(&[&self.skill], plan, &mut spent, work).await?;
        let rollouts = survey.rows.iter().flat_map(|(_, sides)| sides.iter().flatten());
        if let Some(output) = Rollout::sole_output(rollouts).filter(|_| tasks.len() > 1 && models.target().is_program())
        {
            let output = one_line(output, 300);
            report::warn(&format!(
                "the program did the same for every task, with the skill and without, and said: {output}"
            ));
        }
        let model = &models.target().label;
        let rules = audit::placed(survey.rule_table(), &subject.pages_of(&self.skill));
        let summary = format!("{}, on {} by {model}", report::survey::headline(&survey), count(tasks.len(), "task"));
        Assessment::save(subject, &self.skill, summary, &rules)?;
        Ok(Evaluated { skill: &subject.store.name, model, rules, survey, served_by, spent })
    }
}

/// The tasks of a file that has only prompts, each with one general rubric.
fn judged_prompts(context: &Context, subject: &Subject, config: &Config) -> Result<Option<(PathBuf, Vec<Task>)>> {
    let (path, file) = context.task_file(subject, config)?;
    if file.tasks.is_empty()
        || file.has_unsupported
        || file.errors().next().is_some()
        || file.tasks.iter().any(Task::can_be_scored)
    {
        return Ok(None);
    }
    report::warn("the tasks are prompts alone, so a judge scores how well each reply does what was asked");
    let wording =
        format!("The reply does all that the message asks, correctly. {}", subject.skill.document.description());
    let rubric = task_of(&json!({"prompt": "?", "rubric": wording.trim()})).and_then(|task| task.rubric);
    Ok(Some((path, file.tasks.into_iter().map(|task| Task { rubric: rubric.clone(), ..task }).collect())))
}
