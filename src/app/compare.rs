//! An old and a new text of each of some skills, on the same tasks and under one cap.

use serde_json::json;

use super::base::Base;
use super::measurement::Measurement;
use super::models::Work;
use super::pairs::{self, Pair};
use super::quote::Quote;
use super::{Context, consent};
use crate::audit::{self, ChangedLine, Project, Revision};
use crate::config::{Config, Measuring, Training};
use crate::error::{Error, Kind, Result};
use crate::eval::{Contrast, Difference, Evaluator, FIRST_LOOK, Halt, Role, RuleResult, Spend};
use crate::forecast::Workload;
use crate::report::contrast::Report;
use crate::report::{self, figures};
use crate::store::{BREAKS_TASKS, UNTESTED_LINES};
use crate::tasks::suite_digest;
use crate::text::count;

/// No skill, the old text and the new.
const SIDES: usize = 3;
/// Further rollouts for each task, for those that move: usually a quarter of them move and take four more, and seldom over half.
const USUAL_REPEATS: f64 = 1.0;
const MOST_REPEATS: f64 = 3.5;

pub struct CompareRequest {
    /// Whether the pairs were found by what has changed, and not named.
    pub is_of_changes: bool,
    pub config_from: Option<String>,
    pub skips_without_key: bool,
    pub runs_all: bool,
    pub measuring: Measuring,
}

/// Why a pair has no score. Neither is a pass.
#[derive(Clone)]
pub enum Obstacle {
    Skipped(String),
    Failed(Error),
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Pairing {
    pair: Pair,
    setup: Result<PreparedComparison, Obstacle>,
}

struct PreparedComparison {
    measurement: Measurement,
    /// Whether the new text is run too. It need not be where no task could tell it from the old.
    runs_new: bool,
    runs_all: bool,
    /// Holds the task file while it is in use.
    _base: Option<Base>,
}

pub struct Compared<'a> {
    pub skill: &'a str,
    pub result: Result<Report<'a>, Obstacle>,
}

impl CompareRequest {
    pub async fn prepare(&self, context: &Context, pairs: Vec<Pair>) -> Vec<Pairing> {
        let mut comparisons = Vec::new();
        for pair in pairs {
            comparisons.push(Pairing { setup: self.set_up(context, &pair).await, pair });
        }
        comparisons
    }

    async fn set_up(&self, context: &Context, pair: &Pair) -> Result<PreparedComparison, Obstacle> {
        let subject = &pair.subject;
        let skipped = |reason: &str| Err(Obstacle::Skipped(reason.into()));
        let base = self.config_from.as_deref().map(|rev| Base::new(&subject.store.repo, rev)).transpose()?;
        let root = base.as_ref().map_or(subject.root.as_path(), Base::root);
        let mut config = Config::load(root, &subject.store.name, &self.measuring, &Training::default())?;
        if let Some(base) = base.as_ref().filter(|_| self.measuring.tasks.is_none()) {
            config.measuring.tasks = Some(base.task_file(subject, config.measuring.tasks.as_deref())?);
        }
        if self.is_of_changes && !subject.task_path(&config, &context.surroundings.cwd).exists() {
            return skipped(if base.is_some() { "as the base has no tasks for it" } else { "as it has no tasks" });
        }
        if self.skips_without_key && config.models(false, false).is_none() {
            return skipped("as no model is named");
        }
        let tasks = context.tasks(subject, &config)?;
        let mut measurement = Measurement::new(subject.clone(), config, tasks).await?;
        if !measurement.models.specs.contains_key(&Role::Judge) {
            // It says which changed lines applied. The target comes before the optimizer, whose key a comparison may lack,
            // unless it is the user's own program.
            let Measurement { config, models, .. } = &mut measurement;
            let target = models.target().clone();
            let optimizer = config.measuring.optimizer.as_ref().filter(|_| target.is_program() && !target.is_agent());
            let judge = config.measuring.judge.as_ref().or(optimizer).map_or(Ok(target), |label| config.spec(label))?;
            models.specs.insert(Role::Judge, judge);
        }
        let missing_key = measurement.models.specs.values().find_map(|spec| spec.missing_key());
        if let Some(variable) = missing_key.filter(|_| self.skips_without_key) {
            return skipped(&format!("as {variable} is not set"));
        }
        let runs_new = !self.is_of_changes || !pairs::are_alike(&pair.old, &pair.new);
        Ok(PreparedComparison { measurement, runs_new, runs_all: self.runs_all, _base: base })
    }
}

fn quotes(comparisons: &[Pairing]) -> Result<Vec<Quote>> {
    let quote = |(pair, setup): (&Pair, &PreparedComparison)| {
        let mut measurement = setup.measurement.clone();
        measurement.fit_share(Spend::default(), comparisons.len(), SIDES);
        setup.workload(pair, &measurement).map(|(load, cached)| measurement.quote(&load, cached))
    };
    comparisons.iter().filter_map(|it| Some((&it.pair, it.setup.as_ref().ok()?))).map(quote).collect()
}

/// Each with an even share of the caps.
pub fn quote(comparisons: &[Pairing]) -> Result<Vec<Quote>> {
    for Pairing { pair, setup } in comparisons {
        match setup {
            Ok(_) => {}
            Err(Obstacle::Skipped(reason)) => report::note(&format!("{}: skipped, {reason}", pair.subject.store.name)),
            Err(Obstacle::Failed(error)) => return Err(error.clone()),
        }
    }
    quotes(comparisons)
}

pub async fn obtain_consent(comparisons: &[Pairing]) -> Result<()> {
    let Some(first) = comparisons.iter().find_map(|it| it.setup.as_ref().ok()) else { return Ok(()) };
    consent::obtain_for_all(first.measurement.models.terms, || quotes(comparisons)).await
}

/// It stops at the first that fails, since a dead key would fail them all.
pub async fn take(comparisons: &mut [Pairing]) -> (Vec<Compared<'_>>, Spend) {
    let all = comparisons.len();
    let mut compared: Vec<Compared> = Vec::new();
    let mut spent = Spend::default();
    for (at, Pairing { pair, setup }) in comparisons.iter_mut().enumerate() {
        let result = match setup {
            _ if compared.iter().any(|it| matches!(it.result, Err(Obstacle::Failed(_)))) => {
                Err(Obstacle::Skipped("as an earlier comparison failed".into()))
            }
            Ok(setup) => setup.take(pair, &mut spent, all - at).await.map_err(Obstacle::Failed),
            Err(obstacle) => Err(obstacle.clone()),
        };
        compared.push(Compared { skill: &pair.subject.store.name, result });
    }
    (compared, spent)
}

impl PreparedComparison {
    /// And how many of the first rollouts the cache has.
    fn workload(&self, pair: &Pair, measurement: &Measurement) -> Result<(Workload, usize)> {
        let nothing = pair.old.blank();
        let sides = [(&nothing, nothing != pair.old), (&pair.old, true), (&pair.new, self.runs_new)];
        let sides = Vec::from_iter(sides.into_iter().filter_map(|(side, is_run)| is_run.then_some(side)));
        let first = measurement.workload(&sides)?;
        let cached = measurement.cached(&first, sides.len());
        let calls = first.calls().likely;
        if !self.runs_new || calls == 0.0 {
            return Ok((first, cached));
        }
        let Measurement { models, tasks, .. } = measurement;
        let a_pass = tasks.len() as f64 * models.staging.calls_a_rollout(tasks);
        let first_look = if self.runs_all { 1.0 } else { (FIRST_LOOK as f64 / tasks.len() as f64).min(1.0) };
        let with_repeats = |repeats: f64| (calls + repeats * a_pass).min(calls.max(models.caps.calls as f64));
        let load = first.grown_to(with_repeats(USUAL_REPEATS)).between(first_look * calls, with_repeats(MOST_REPEATS));
        Ok((load, cached))
    }

    /// `left` counts this skill and those after it, which share what is left of the caps.
    async fn take<'a>(&'a mut self, pair: &'a Pair, spent: &mut Spend, left: usize) -> Result<Report<'a>> {
        let store = &pair.subject.store;
        let suite = suite_digest(&self.measurement.tasks);
        self.measurement.fit_share(*spent, left, SIDES);
        if !self.runs_new {
            report::note(&format!("{}: the text that a task reads is the same, so old and new are too", store.name));
        }
        let Measurement { models, tasks, .. } = &self.measurement;
        let activity = format!("{}: running {} three ways", store.name, count(tasks.len(), "task"));
        let plan = Work::new(activity, self.workload(pair, &self.measurement)?.0);
        let plan = plan.scoring("the new text", &pair.new).scoring("the old", &pair.old);
        let texts = (&pair.old, self.runs_new.then_some(&pair.new));
        let work = async |evaluator: &Evaluator| {
            let contrast = Contrast::take(evaluator, texts, tasks, self.measurement.sequence(self.runs_all)).await?;
            let rules = audit::placed(contrast.rule_table(), &pair.subject.pages_of(&pair.new));
            let lines = coverage(evaluator, pair, &contrast, &rules).await?;
            Ok((contrast, rules, lines, figures::bill(&evaluator.caller.spent())))
        };
        let (contrast, rules, lines, bill) = self.measurement.take(&[&pair.old, &pair.new], plan, spent, work).await?;
        let names = pair.names.each_ref().map(String::as_str);
        let report = Report { skill: &store.name, model: &models.target().label, names, contrast, rules, lines, bill };

        let always_failing = report.contrast.hidden_losses();
        if !always_failing.is_empty() {
            let ids = figures::listed(&always_failing);
            report::warn(&format!("{}: the new text fails these tasks every time: {ids}", store.name));
        }
        if !pairs::are_alike(&pair.old, &pair.new) {
            // A clear gain may be worth a task. Without one, a task that never passes any more is all that changed.
            let verdict = match report.contrast.difference() {
                Difference::NoClearChange if !always_failing.is_empty() => json!(BREAKS_TASKS),
                difference if difference != Difference::Worse && report.lines.iter().any(ChangedLine::is_untested) => {
                    json!(UNTESTED_LINES)
                }
                difference => json!(difference),
            };
            let note = json!({
                "verdict": verdict, "comparison": report.contrast.change.paired().comparison(), "p_value": report.p_value(),
                "model": report.model, "suite": suite,
            });
            store.note_on_text(pair.new.text(), note)?;
        }
        Ok(report)
    }
}

/// Each changed line, with the evidence that there is for it.
async fn coverage(
    evaluator: &Evaluator,
    pair: &Pair,
    contrast: &Contrast<'_>,
    rules: &[RuleResult],
) -> Result<Vec<ChangedLine>, Halt> {
    let store = &pair.subject.store;
    let revision = Revision { path: &pair.subject.page().path, old: &pair.old, new: &pair.new };
    let mut lines = revision.changed_lines();
    if lines.iter().any(|line| line.removed) {
        revision.mark_corrections(&mut lines, &Project::of_checkout(&store.repo)?, &store.corrections()?)?;
    }
    revision.mark_rules(&mut lines, rules);
    audit::only_instructions(&mut lines);
    let moved = contrast.movers().concat();
    if let ([only], Some(task)) =
        (&mut lines[..], moved.first().filter(|_| contrast.difference() != Difference::NoClearChange))
    {
        // Nothing else could have made the difference.
        only.exercised_by(format!("task {task}"));
    }
    let mut rollouts: Vec<_> = contrast
        .change
        .rows
        .iter()
        .filter_map(|(task, [_, new])| Some((*task, new.iter().find(|it| it.grade().is_some())?)))
        .collect();
    rollouts.sort_by_key(|(task, _)| !moved.contains(&task.id.as_str()));
    match audit::mark_occasions(evaluator, &mut lines, &rollouts).await {
        Err(Halt::Error(error)) if error.kind == Kind::Interrupted => return Err(error.into()),
        // The scores stand without it.
        Err(Halt::Error(error)) => report::warn(&format!("it is not known which lines the tasks exercised: {error}")),
        Err(Halt::Cap(cap)) => {
            report::warn(&format!("{} left no room to ask which lines the tasks exercised", cap.flag()))
        }
        Ok(()) => {}
    }
    Ok(lines)
}
