use std::process::ExitCode;

use serde_json::json;

use super::context::Context;
use super::models::{self, Connection};
use super::revision;
use crate::config::{Measuring, Training};
use crate::error::Result;
use crate::eval::{Halt, Journal, Role, Survey};
use crate::report::{self, figures};
use crate::skill::Document;
use crate::text::count;

/// Score a skill on all of its tasks, with and without it
///
/// Replies are cached, so a second eval costs nothing and a corrected check regrades them.
/// Exits 1 if a must_pass task fails with the skill.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// `best`, `proposal`, a pin, a run or a commit [default: your copy]
    rev: Option<String>,
    /// Use the repository's commands and endpoints this once, without `git skillopt trust`
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        let subject = context.subject(self.skill.as_deref())?;
        let config = subject.config(&self.measuring, &Training::default())?;
        let skill =
            self.rev.as_deref().map_or(Ok(subject.skill.document.clone()), |rev| revision::document(&subject, rev))?;
        let (task_file, tasks) = context.tasks(&subject, &config)?;
        let evals = task_file.parent().expect("a file has a folder");
        let (specs, policy) = (models::choose(&config, false, &tasks).await?, config.policy(false)?);
        let (caps, pace, reply_limit) = (config.caps(&specs)?, config.pace(&specs, None)?, config.reply_limit()?);
        if !self.trust {
            models::ensure_trusted(&subject, &config, &specs, tasks.iter(), evals)?;
        }

        let (store, journal) = (&subject.store, Journal::default());
        let (evaluator, progress) =
            Connection { store, specs: &specs, caps, pace, reply_limit, evals, journal }.open()?;
        progress.doing(format!("running {} with and without the skill", count(tasks.len(), "task")));
        let survey =
            Survey::take(&evaluator, [&Document::new(String::new()), &skill], &tasks, policy.repeats, policy.metric)
                .await;
        progress.finish();
        let spent = evaluator.caller.spent();
        let survey = match survey {
            Ok(survey) => survey,
            Err(halt) => return Ok(print_failure(context, halt, spent)),
        };
        let served = evaluator.caller.served_by(Role::Target);
        models::warn_of_mix(&evaluator);
        let mut fields = report::survey::json(&survey);
        (fields["skill"], fields["model"]) = (json!(store.name), json!(specs[&Role::Target].label));
        (fields["calls"], fields["tokens"], fields["served_by"]) =
            (json!(spent.calls), json!(spent.tokens), json!(served));
        context.print(
            fields,
            &format!("{}: {}\n  {}.", store.name, report::survey::summary(&survey), figures::bill(&spent)),
        );
        Ok(super::exit_code(survey.failing().all(|task| !task.must_pass)))
    }
}

fn print_failure(context: &Context, halt: Halt, spent: crate::eval::Spend) -> ExitCode {
    let error = models::unfinished(halt);
    report::error(&error);
    if context.json {
        report::print_json(
            &json!({"outcome": "unmeasured", "calls": spent.calls, "tokens": spent.tokens, "error": error}),
        );
    }
    error.exit_code().into()
}
