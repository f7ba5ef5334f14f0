//! Each of some skills on each of some models, with and without it.

use serde::Serialize;

use super::measurement::Measurement;
use super::quote::Quote;
use super::{Context, Subject, consent, models, revision};
use crate::config::Measuring;
use crate::error::{Error, Kind, Result};
use crate::eval::{ENOUGH_TO_RETIRE, Evaluator, MeanUsage, Score, Spend, Survey};
use crate::stats::SIGNIFICANT;

/// At this score a skill has little left to learn, and a bare model little need of one.
const GOOD: f64 = 0.85;
/// A skill that makes a call so many times dearer, where the model gets most tasks right alone, says too much.
const BLOATED: f64 = 3.0;

pub struct Matrix {
    /// One for each skill and model.
    cells: Vec<Measurement>,
}

pub struct Cell {
    pub skill: String,
    pub model: String,
    pub scores: Result<CellScores>,
}

pub struct CellScores {
    pub advice: Advice,
    /// Without the skill, and with it.
    pub scores: [Score; 2],
    pub usage: [MeanUsage; 2],
    pub p_value: f64,
}

#[derive(Clone, Copy, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Advice {
    Keep,
    Retune,
    Shrink,
    Retire,
}

impl Matrix {
    /// With no skill named, it takes every one that has tasks.
    pub async fn new(context: &Context, skills: &[String], flags: &Measuring) -> Result<Self> {
        let named: Vec<Subject> = skills.iter().map(|it| context.subject(Some(it))).collect::<Result<_>>()?;
        let mut cells = Vec::new();
        for subject in if named.is_empty() { context.subjects(None)? } else { named } {
            let config = subject.measuring_config(flags)?;
            if skills.is_empty() && !subject.task_path(&config, &context.surroundings.cwd).exists() {
                continue;
            }
            models::choose(&config, false, false).await?;
            let tasks = context.tasks(&subject, &config)?;
            for model in config.targets() {
                let mut config = subject.measuring_config(flags)?;
                let settings = &mut config.measuring;
                // One judge for all, or the columns would not compare.
                settings.judge = settings.judge.take().or(settings.optimizer.clone()).or(settings.target.clone());
                settings.target = Some(model);
                settings.targets.clear();
                cells.push(Measurement::new(subject.clone(), config, tasks.clone()).await?);
            }
        }
        if cells.is_empty() {
            return Err(
                Error::usage("no skill here has tasks").hint("`git skillopt tasks draft SKILL` has a model write some")
            );
        }
        // All get the same tasks, whatever the earlier ones leave of the cap, or the rows would not compare.
        let parts = cells.len();
        for cell in &mut cells {
            let whole = cell.models.caps;
            cell.fit_share(Spend::default(), parts, 2);
            cell.models.caps = whole;
        }
        Ok(Self { cells })
    }

    pub fn quote(&self) -> Result<Vec<Quote>> {
        let quote = |mut cell: Measurement| {
            cell.models.caps = cell.models.caps.share(Spend::default(), self.cells.len());
            cell.survey_quote(&revision::document(&cell.subject, "copy")?)
        };
        self.cells.iter().cloned().map(quote).collect()
    }

    pub async fn take(self) -> Result<(Vec<Cell>, Spend)> {
        consent::obtain_for_all(self.cells[0].models.terms, || self.quote()).await?;
        let all = self.cells.len();
        let mut cells = Vec::new();
        let mut spent = Spend::default();
        for (at, mut cell) in self.cells.into_iter().enumerate() {
            cell.models.caps = cell.models.caps.share(spent, all - at);
            let skill = cell.subject.store.name.clone();
            let model = cell.models.target().label.clone();
            let copy = revision::document(&cell.subject, "copy")?;
            let work = async |evaluator: &Evaluator| cell.survey(evaluator, &copy).await;
            let scores = match cell.take(&[], cell.survey_work(&copy)?, &mut spent, work).await {
                // One model's dead key says nothing of the others.
                Err(error) if error.kind != Kind::Unmeasured => return Err(error),
                survey => survey.map(|survey| CellScores::of(&survey)),
            };
            cells.push(Cell { skill, model, scores });
        }
        Ok((cells, spent))
    }
}

impl CellScores {
    fn of(survey: &Survey) -> Self {
        let [without, with] = survey.scores();
        let [bare, full] = survey.usage();
        let [helps, harms] = survey.paired().p_values();
        let is_needless = helps > SIGNIFICANT && without.score >= GOOD && without.tasks >= ENOUGH_TO_RETIRE;
        let advice = if harms <= SIGNIFICANT || is_needless {
            Advice::Retire
        } else if with.score < GOOD {
            Advice::Retune
        } else if full.tokens >= BLOATED * bare.tokens && without.score > 0.5 {
            Advice::Shrink
        } else {
            Advice::Keep
        };
        Self { advice, scores: [without, with], usage: [bare, full], p_value: helps }
    }
}
