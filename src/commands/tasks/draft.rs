use std::path::PathBuf;
use std::process::ExitCode;

use serde_json::json;

use super::super::context::Context;
use super::super::models::{self, Rig};
use super::super::revision;
use crate::config::{Measuring, Training};
use crate::engine::task_writer;
use crate::error::Result;
use crate::eval::{Evaluator, Role};
use crate::report::figures;
use crate::text::count;

/// Have a model write tasks for a skill, marked as drafts that nobody has reviewed
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// How many to write
    #[arg(long, short = 'n', value_name = "N", default_value_t = 24, value_parser = clap::value_parser!(u16).range(1..=500))]
    count: u16,
    /// The JSONL file to add them to [default: evals/tasks.jsonl beside the skill]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let subject = context.subject(self.skill.as_deref())?;
        let mut config = subject.config(&self.measuring, &Training::default())?;
        config.measuring.target = config.measuring.optimizer.clone().or(config.measuring.target);
        let file = super::destination(&subject, self.output.or(config.measuring.tasks.clone()))?;
        let rig = Rig::new(&config, models::choose(&config, true, false).await?, file.clone())?;
        rig.ensure_trusted(&subject, &config, [])?;
        let (skill, model, mut rows) =
            (revision::document(&subject, "copy")?, &rig.specs[&Role::Optimizer].label, Vec::new());
        let draft = async |it: &Evaluator| task_writer::draft(it, &skill, self.count.into(), &mut rows).await;
        let (drafted, spent) = rig.work(&subject, "drafting tasks".into(), draft).await?;
        for row in &mut rows {
            (row["origin"], row["reviewed"], row["labelled_by"]) =
                (json!("drafted"), json!(false), json!(format!("model: {model}")));
        }
        let (added, shown) = (super::append(&file, rows)?, context.shown(&file));
        if let Err(halt) = drafted {
            crate::report::note(&format!("{} had been drafted, and are in {shown}", count(added, "task")));
            return Ok(models::print_failure(context, halt, spent));
        }
        context.print(
            json!({"file": shown, "tasks": added, "model": model, "calls": spent.calls, "tokens": spent.tokens}),
            &format!(
                "added {} to {shown}, model-labelled by {model}. {}.\n\nnext: git skillopt tasks review {}",
                count(added, "draft"),
                figures::bill(&spent),
                subject.argument
            ),
        );
        Ok(ExitCode::SUCCESS)
    }
}
