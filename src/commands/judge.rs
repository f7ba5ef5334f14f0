use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::context::{Context, Subject};
use super::models::{self, Rig};
use super::revision;
use crate::config::{Config, Measuring, Training};
use crate::error::{Error, Result};
use crate::eval::{Calibration, Evaluator, Halt, Job, Role, Sampling, Specimen};
use crate::report::figures::{self, percent};
use crate::skill::Document;
use crate::tasks::{Task, read_labels};
use crate::text::count;

/// Outputs that the target writes for the judge, where no labels bring their own.
const MOST_OUTPUTS: usize = 20;
/// Below these, a judge's verdicts are mostly noise.
const LEAST_AGREEMENT: f64 = 0.7;
const LEAST_KAPPA: f64 = 0.4;

/// Work with the model that scores rubrics
#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Measure a judge: agreement with itself and with your labels, and bias to order and to length
    ///
    /// Exits 1 if it has a fault.
    Check {
        /// A name, a folder or a file [default: the only skill]
        skill: Option<String>,
        /// Outputs that you have judged: rows of prompt, output, and a label of pass or fail
        #[arg(long, value_name = "FILE")]
        labels: Option<PathBuf>,
        #[command(flatten)]
        measuring: Measuring,
    },
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let Verb::Check { skill, labels, measuring } = self.verb;
        let subject = context.subject(skill.as_deref())?;
        let mut config = subject.config(&measuring, &Training::default())?;
        let (path, mut tasks) = judged_tasks(context, &subject, &config, labels.is_some())?;
        let mut specimens = labels.map_or(Ok(Vec::new()), |file| labelled(&file, &tasks))?;
        if !specimens.is_empty() {
            config.measuring.target = config.measuring.target.or(config.measuring.judge.clone());
            tasks.clear();
        }
        let mut rig = Rig::new(&config, models::choose(&config, false, true).await?, path)?;
        rig.specs.retain(|role, _| *role == Role::Judge || !tasks.is_empty());
        rig.staging.judge_samples = rig.staging.judge_samples.max(2);
        rig.ensure_trusted(&subject, &config, [])?;

        let skill = revision::document(&subject, "copy")?;
        let measure = async |evaluator: &Evaluator| {
            specimens.extend(written(evaluator, &skill, tasks).await?);
            evaluator.calibrate(&specimens).await
        };
        let (measured, spent) = rig.work(&subject, "measuring the judge".into(), measure).await?;
        let calibration = match measured {
            Ok(calibration) => calibration,
            Err(halt) => return Ok(models::print_failure(context, halt, spent)),
        };
        let (judge, faults, mut fields) = (&rig.specs[&Role::Judge].label, faults(&calibration), json!(calibration));
        (fields["judge"], fields["faults"]) = (json!(judge), json!(faults));
        (fields["calls"], fields["tokens"]) = (json!(spent.calls), json!(spent.tokens));
        let verdict = if faults.is_empty() { "no fault found".into() } else { faults.join(", and ") };
        let heading = format!("{judge}: {verdict}, on {}", count(calibration.outputs, "output"));
        context.print(fields, &format!("{heading}\n\n{}\n\n  {}.", table(&calibration), figures::bill(&spent)));
        Ok(super::exit_code(faults.is_empty()))
    }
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
fn labelled(file: &std::path::Path, tasks: &[Task]) -> Result<Vec<Specimen>> {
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

fn table(it: &Calibration) -> String {
    let labels = match (it.label_agreement, it.kappa) {
        (Some(agreed), Some(kappa)) => {
            format!("agrees with {} of {}; Cohen's kappa {kappa:.2}", percent(agreed), it.labels)
        }
        (Some(_), None) => "every label and verdict is the same; label some of the other kind".into(),
        _ => "none given; --labels FILE measures this".into(),
    };
    let rows = [
        (
            "itself",
            format!(
                "all samples agree on {} of outputs; deviation {:.0} points",
                percent(it.self_agreement),
                100.0 * it.deviation
            ),
        ),
        (
            "order",
            format!(
                "the same choice in both orders on {}; the first reply wins {}",
                percent(it.swap_consistency),
                percent(it.first_preferred)
            ),
        ),
        (
            "length",
            format!(
                "empty padding moves a score by {:+.0} points, and wins {}",
                100.0 * it.length_gain,
                percent(it.longer_preferred)
            ),
        ),
        ("labels", labels),
    ];
    let unmeasured = (it.unmeasured > 0).then(|| format!("  {} got no verdict.", count(it.unmeasured, "output")));
    rows.map(|(label, text)| format!("  {label:7} {text}"))
        .into_iter()
        .chain(unmeasured)
        .collect::<Vec<String>>()
        .join("\n")
}
