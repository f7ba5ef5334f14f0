use serde_json::{Value, json};

use super::dry_run;
use super::output::Output;
use crate::app::Context;
use crate::app::compare::{self, CompareRequest, Compared, Obstacle};
use crate::app::pairs::Pair;
use crate::config::Measuring;
use crate::error::Result;
use crate::eval::Difference;
use crate::report::{Format, markdown};

/// Measure your own edit against the text before it
///
/// It runs the same tasks with no skill, the old text and the new.
/// It stops once the verdict is settled. Until then, tasks that moved are run again.
/// Exits 1 only when the new text is worse beyond chance, or breaks a must_pass task.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A commit, a pin, `best`, a run or a file [default: HEAD]
    old: Option<String>,
    /// The same, or `copy` [default: copy, which is the skill in your checkout]
    new: Option<String>,
    /// Compare each skill that has changed since this branch and yours parted, under one cap
    #[arg(long, value_name = "BASE", conflicts_with_all = ["skill", "tasks"])]
    changed: Option<String>,
    /// Take the config and the tasks from this commit, so that a branch cannot change its own test
    #[arg(long, value_name = "REV")]
    config_from: Option<String>,
    /// With no model or no key, report the comparison as skipped and exit 0
    #[arg(long)]
    skip_without_key: bool,
    /// Run every task, even once the verdict is settled
    #[arg(long)]
    all_tasks: bool,
    /// How to print the result
    #[arg(long, value_enum, default_value_t, help_heading = "Output")]
    format: Format,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let pairs = match &self.changed {
            Some(base) => Pair::changed(context, base)?,
            None => {
                vec![Pair::named(context.subject(self.skill.as_deref())?, self.old.as_deref(), self.new.as_deref())?]
            }
        };
        let request = CompareRequest {
            is_of_changes: self.changed.is_some(),
            config_from: self.config_from,
            skips_without_key: self.skip_without_key,
            runs_all: self.all_tasks,
            measuring: self.measuring,
        };
        let mut comparisons = request.prepare(context, pairs).await;
        if self.dry_run {
            return Ok(dry_run::of_measurements(&compare::quote(&comparisons)?).in_format(self.format));
        }
        compare::obtain_consent(&comparisons).await?;
        let (compared, spent) = compare::take(&mut comparisons).await;
        let failure = compared.iter().find_map(|it| match &it.result {
            Err(Obstacle::Failed(error)) => Some(error.clone()),
            _ => None,
        });
        if let Some(error) = failure.clone().filter(|_| !request.is_of_changes && spent.calls == 0) {
            return Err(error);
        }
        let is_worse =
            compared.iter().flat_map(|it| &it.result).any(|it| it.contrast.difference() == Difference::Worse);
        let (mut fields, texts): (Vec<Value>, Vec<String>) = compared.iter().map(|it| entry(it, self.format)).unzip();
        let text = match texts.iter().map(|text| text.trim_end()).collect::<Vec<&str>>() {
            parts if parts.is_empty() => "No skill has changed.".into(),
            parts => parts.join("\n\n"),
        };
        let fields = if request.is_of_changes { json!({"skills": fields}) } else { fields.remove(0) };
        let output = Output::new(&fields, text).costing(spent).and(&json!({"error": failure}));
        Ok(output.in_format(self.format).passing_if(!is_worse).with_errors(failure))
    }
}

fn entry(Compared { skill, result }: &Compared, format: Format) -> (Value, String) {
    let is_markdown = matches!(format, Format::Markdown);
    let (outcome, reason) = match result {
        Ok(report) => return (report.json(), if is_markdown { report.markdown() } else { report.text() }),
        Err(Obstacle::Skipped(reason)) => ("skipped", reason),
        Err(Obstacle::Failed(error)) => ("unmeasured", &error.message),
    };
    let text = format!("{skill}: {outcome}, {reason}");
    let text = if is_markdown { format!("### {}", markdown::escaped(&text)) } else { text };
    (json!({"skill": skill, "outcome": outcome, "reason": reason}), text)
}
