mod all;
mod dry_run;
mod prepare;

use std::process::ExitCode;

use serde_json::{Value, json};

use super::context::{Context, Subject};
use super::models::{self, Connection, Specs};
use crate::config::{Config, Measuring, Training};
use crate::engine::{self, Setup, Stop, Verdict, Vetting};
use crate::error::{Error, Kind, Result};
use crate::eval::{Caps, Evaluator, Halt, Journal, Spend};
use crate::report::{self, Progress};
use crate::store::{self, Plan, Recorder, RunRecord};
use prepare::Draft;

/// Train a skill: propose edits, keep those that hold up, and confirm the result on sealed tasks
///
/// Your checkout is not touched. A confirmed gain moves the branch skillopt/SKILL/best.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Train every skill that has tasks, one after another. The caps are for all of them together
    #[arg(long, conflicts_with_all = ["skill", "from", "tasks"])]
    all: bool,
    /// Train only the I-th of N parts of those skills, with that part of the caps, as one job of a CI matrix
    #[arg(long, value_name = "I/N", conflicts_with_all = ["skill", "from", "tasks"])]
    shard: Option<all::Shard>,
    /// This skill's share of the caps of --all.
    #[arg(skip)]
    ceiling: Option<Caps>,
    /// Print the splits, the most it could spend and who would pay, and call nothing
    #[arg(long)]
    dry_run: bool,
    /// Go on with the unfinished run, inside its original caps
    #[arg(long, conflicts_with = "dry_run")]
    resume: bool,
    /// Start from `best`, a pin, a run or a commit [default: the unconfirmed proposal, or else best]
    #[arg(long, value_name = "REV")]
    from: Option<String>,
    /// Use the repository's commands and endpoints this once, without `git skillopt trust`
    #[arg(long)]
    trust: bool,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    training: Training,
}

/// How one skill's run ended. One that failed has no text.
struct Ended {
    fields: Value,
    text: Option<String>,
    spent: Spend,
    error: Option<Error>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<ExitCode> {
        if self.all || self.shard.is_some() {
            return all::run(context, self).await;
        }
        let subject = context.subject(self.skill.as_deref())?;
        let Ended { mut fields, text, error, .. } = self.train(context, &subject, &mut |_| Ok(())).await?;
        let Some(mut error) = error else {
            context.print(fields, &text.unwrap_or_default());
            return Ok(ExitCode::SUCCESS);
        };
        if error.kind != Kind::Usage {
            let skill = &subject.argument;
            error = error
                .hint(format!("`git skillopt run {skill} --resume` goes on from here; no finished call is repeated"));
        }
        report::error(&error);
        if context.json {
            fields["error"] = json!(error);
            report::print_json(&fields);
        }
        Ok(error.exit_code().into())
    }

    /// `on_begin` learns the run's id before its first call.
    async fn train(
        &self,
        context: &Context,
        subject: &Subject,
        on_begin: &mut dyn FnMut(&str) -> Result<()>,
    ) -> Result<Ended> {
        let (store, config) = (&subject.store, subject.config(&self.measuring, &self.training)?);
        if self.dry_run {
            let draft = Draft::new(context, subject, &config, self.ceiling).await?;
            let (fields, text) = dry_run::describe(subject, &draft);
            return Ok(Ended { fields, text: Some(text), spent: draft.caps.used_up(), error: None });
        }
        let _lock = store.lock("run")?;
        let unfinished = if self.resume { store.plan()? } else { None };
        if self.resume && unfinished.is_none() {
            if let Some(run) = store.runs()?.next().transpose()?.filter(|run| run.record.conclusion.is_some()) {
                report::note("there is nothing to resume; the last run ended as follows");
                return Ended::with_verdict(subject, &run.record);
            }
            report::note("there is nothing to resume, so this is a new run");
        }
        let (plan, specs) = match unfinished {
            Some(plan) => self.resumed(subject, &config, plan)?,
            None => self.begun(context, subject, &config).await?,
        };
        on_begin(&plan.record.run)?;

        let journal = Journal::open(store.journal_path());
        let (caps, pace, reply_limit, evals) = (plan.record.caps, plan.pace, plan.reply_limit, plan.evals.as_path());
        let (evaluator, progress) =
            Connection { store, specs: &specs, caps, pace, reply_limit, evals, journal }.open()?;
        let trained = train(subject, &plan, &evaluator, &progress).await;
        progress.finish();
        match trained {
            Ok(record) => Ended::with_verdict(subject, &record),
            Err(error) => Ok(Ended::cut_short(RunRecord { spent: evaluator.caller.spent(), ..plan.record }, error)),
        }
    }

    async fn begun(&self, context: &Context, subject: &Subject, config: &Config) -> Result<(Plan, Specs)> {
        subject.store.settle()?;
        let draft = Draft::new(context, subject, config, self.ceiling).await?;
        if !self.trust {
            models::ensure_trusted(subject, config, &draft.specs, draft.splits.all(), draft.evals())?;
        }
        subject.store.ensure_best_is_free()?;
        report::note(&dry_run::opening(subject, &draft));
        let (plan, specs) = draft.into_plan(subject, self.from.as_deref())?;
        if subject.store.unfinished_run()?.is_some_and(|run| run.record.conclusion.is_none()) {
            report::warn("this run takes the place of an unfinished one, which --resume would have continued");
        }
        subject.store.save_plan(&plan)?;
        Ok((plan, specs))
    }

    fn resumed(&self, subject: &Subject, config: &Config, mut plan: Plan) -> Result<(Plan, Specs)> {
        let (record, specs) = (&plan.record, config.specs(&plan.record.models)?);
        let new_run = "or leave out --resume to begin a new run";
        if prepare::conditions(&specs, plan.reply_limit, &record.policy) != record.conditions {
            return Err(Error::usage("a model's settings have changed since the run began")
                .hint(format!("change them back, {new_run}")));
        }
        let named = config.models(true, true).unwrap_or_default();
        let is_flagged =
            [&self.measuring.model, &self.measuring.target, &self.measuring.optimizer].iter().any(|it| it.is_some());
        if is_flagged && record.models.iter().any(|(role, label)| named.get(role).is_some_and(|other| other != label)) {
            return Err(
                Error::usage("the unfinished run uses other models").hint(format!("leave out the models, {new_run}"))
            );
        }
        if !subject.store.repo.has(store::id(&record.start)?) {
            return Err(Error::usage("the unfinished run never got past its probe").hint("leave out --resume"));
        }
        if !self.trust {
            models::ensure_trusted(subject, config, &specs, plan.tasks.all(), &plan.evals)?;
        }
        report::note(&format!(
            "resuming run {} with its own tasks, settings and cap of {} calls",
            record.run, record.caps.calls
        ));
        plan.pace = config.pace(&specs, Some(plan.pace))?;
        Ok((plan, specs))
    }
}

async fn train(subject: &Subject, plan: &Plan, evaluator: &Evaluator, progress: &Progress) -> Result<RunRecord> {
    let (store, policy) = (&subject.store, &plan.record.policy);
    let [best, start] = [&plan.record.best, &plan.record.start].map(|commit| store.version(store::id(commit)?));
    let (best, start) = (best?, start?);
    let vetting = Vetting::new(policy, &plan.tasks, &subject.skill)?;

    progress.doing("probing the models".into());
    let longest = plan.tasks.train.iter().map(|task| task.prompt.as_str()).max_by_key(|prompt| prompt.len());
    evaluator.probe(&start.document, longest.unwrap_or_default()).await.map_err(|halt| match halt {
        Halt::Error(error) => error,
        Halt::Cap(cap) => Error::usage(format!("{} has no room for even the probe", cap.flag())).hint("raise it"),
    })?;

    let mut recorder = Recorder::begin(store, plan)?;
    let observer = |event: engine::Event| progress.observe(event);
    let (splits, memory) = (&plan.tasks, &plan.memory);
    let setup =
        Setup { evaluator, history: &mut recorder, observer: &observer, policy, vetting, splits, memory, best, start };
    let (conclusion, closing) = engine::train(setup).await?;
    let record = recorder.finish(conclusion, &closing, report::run::headline)?;
    store.discard_plan()?;
    Ok(record)
}

impl Ended {
    fn with_verdict(subject: &Subject, record: &RunRecord) -> Result<Self> {
        let rounds = subject.store.run(&record.run)?.map_or(Ok(Vec::new()), |run| subject.store.rounds(&run))?;
        let (summary, next) =
            (report::run::summary(record, &rounds), report::run::next_step(record, &subject.argument));
        let (fields, text) =
            (report::run::json_with_edits(record, &rounds), Some(format!("{summary}\n\nnext: {next}")));
        Ok(Self { fields, text, spent: record.spent, error: None })
    }

    /// A run that could not finish has no verdict, but it does have a bill.
    fn cut_short(record: RunRecord, error: Error) -> Self {
        let mut fields = report::run::json(&record);
        let stop = if error.kind == Kind::Interrupted { Stop::Interrupted } else { Stop::Error };
        (fields["outcome"], fields["stop"], fields["error"]) = (json!(Verdict::Unmeasured), json!(stop), json!(error));
        Self { fields, text: None, spent: record.spent, error: Some(error) }
    }

    fn before_a_call(subject: &Subject, error: Error) -> Self {
        let fields = json!({"skill": subject.store.name, "outcome": null, "error": error});
        Self {
            fields,
            text: Some(format!("{}: not trained, as {error}", subject.store.name)),
            spent: Spend::default(),
            error: Some(error),
        }
    }
}
