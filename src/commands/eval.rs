use serde_json::json;

use super::dry_run;
use super::output::Output;
use crate::app::Context;
use crate::app::eval::{Evaluated, Evaluation};
use crate::config::Measuring;
use crate::error::Result;
use crate::report::{self, figures};
use crate::tasks::FEWEST_TO_CONFIRM;

/// Score a skill on all of its tasks, with and without it
///
/// Replies are cached, so a second eval costs nothing and a corrected check on text regrades them.
/// Exits 1 if a must_pass task fails with the skill.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// `best`, `proposal`, a pin, a run or a commit [default: your copy]
    rev: Option<String>,
    /// Print the likely cost and time and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let run = subject.run_command(self.measuring.model.as_deref());
        let more_tasks = subject.more_tasks_command();
        let evaluation =
            Evaluation::new(context, subject, self.rev.as_deref().unwrap_or("copy"), &self.measuring).await?;
        if self.dry_run {
            return Ok(dry_run::of_measurements(&[evaluation.quote()?]));
        }
        let Evaluated { skill, model, survey, rules, served_by, spent } = evaluation.take().await?;
        let next = match survey.failing().next() {
            _ if survey.rows.len() < FEWEST_TO_CONFIRM => {
                format!("a run takes {FEWEST_TO_CONFIRM} tasks to confirm anything; {more_tasks} adds some")
            }
            Some(_) => run,
            None => format!("add harder tasks, or {run} --goal tokens"),
        };
        let table = report::rules::text(&rules).map(|it| format!("\n\n{it}")).unwrap_or_default();
        let text = format!(
            "{skill}: {}\n  {}.{table}\n\nnext: {next}",
            report::survey::summary(&survey),
            figures::bill(&spent)
        );
        let has_passed = survey.failing().chain(survey.unmeasured()).all(|task| !task.must_pass);
        let about = json!({"skill": skill, "model": model, "served_by": served_by, "rules": rules});
        Ok(Output::new(&report::survey::json(&survey), text).and(&about).costing(spent).passing_if(has_passed))
    }
}
