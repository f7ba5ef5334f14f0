//! What every command that trains shares: the lock, the plan, the test of each connection, the engine and the verdict.

mod estimate;
mod outline;
mod prepare;
mod request;
mod start;
mod unfinished;

pub use estimate::{Estimate, Reach};
pub use request::{Input, TrainFlags, TrainRequest};

use super::consent::Terms;
use super::meter::Meter;
use super::models::{Models, Work};
use super::{Subject, trust};
use crate::engine::{self, Setup, Vetting, pool};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, Journal, Quotations, Role, Spend};
use crate::record::{Method, Round};
use crate::report;
use crate::store::{self, Plan, Recorder, RunRecord, Store};
use crate::tasks::Task;
use crate::text::count;
use outline::Outline;
use prepare::Preparation;

pub enum Trained {
    /// By a dry run.
    Planned(Box<Estimate>),
    Finished {
        record: Box<RunRecord>,
        rounds: Vec<Round>,
        /// What a command that trains it again needs to find a model.
        model_flag: String,
    },
    /// It has no verdict, but it does have a bill.
    CutShort { record: Box<RunRecord>, error: Error },
}

impl Trained {
    pub fn finished(subject: &Subject, record: RunRecord) -> Result<Self> {
        let rounds = subject.store.run(&record.run)?.map_or(Ok(Vec::new()), |run| subject.store.rounds(&run))?;
        Ok(Self::Finished { record: record.into(), rounds, model_flag: subject.model_flag() })
    }

    pub fn record(&self) -> Option<&RunRecord> {
        match self {
            Self::Planned(_) => None,
            Self::Finished { record, .. } | Self::CutShort { record, .. } => Some(record),
        }
    }

    pub fn spent(&self) -> Spend {
        self.record().map(|record| record.spent).unwrap_or_default()
    }

    /// The commit of its result, if anything won.
    pub fn proposal(&self) -> Option<&str> {
        self.record()?.conclusion.as_ref()?.proposal.as_deref()
    }

    /// What a dry run expects, in dollars, as far as that is known.
    pub fn likely_cost(&self) -> f64 {
        if let Self::Planned(estimate) = self { estimate.quote.likely_cost() } else { 0.0 }
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::CutShort { error, .. } => Some(error),
            Self::Planned(_) | Self::Finished { .. } => None,
        }
    }
}

impl TrainRequest<'_> {
    pub async fn train(&self) -> Result<Trained> {
        self.train_and_tell(&mut |_| Ok(())).await
    }

    /// `on_begin` learns the run's id before its first call.
    pub async fn train_and_tell(&self, on_begin: &mut dyn FnMut(&str) -> Result<()>) -> Result<Trained> {
        let subject = self.subject;
        let store = &self.subject.store;
        if self.flags.dry_run {
            return Ok(Trained::Planned(Estimate::of(subject, &Preparation::new(self).await?).into()));
        }
        let _lock = store.lock(&self.input.method(Method::Run).name().to_string())?;
        let unfinished = if self.flags.resume { store.plan()? } else { None };
        if self.flags.resume && unfinished.is_none() {
            if let Some(run) = store.last_run()?.filter(|run| run.record.conclusion.is_some()) {
                report::note("there is nothing to resume; the last run ended as follows");
                return Trained::finished(subject, run.record);
            }
            report::note("there is nothing to resume, so this is a new run");
        }
        let (mut plan, mut models) = match unfinished {
            Some(plan) => self.resumed(plan)?,
            None => self.begun().await?,
        };
        let mut can_replay = plan.engine == engine::VERSION
            || store.run(&plan.record.run)?.is_some_and(|it| it.record.conclusion.is_some());
        loop {
            if !can_replay {
                unfinished::start_over_from_last_version(store, &mut plan)?;
                models.caps = plan.record.caps;
            }
            on_begin(&plan.record.run)?;
            let Plan { record, tasks: splits, memory, .. } = &plan;
            let outline = Outline {
                models: &models,
                policy: &record.policy,
                splits,
                failed_confirmations: memory.failed_confirmations,
            };
            let mut work =
                Work::new("calling each model once", outline.workload(subject.skill.document.reading(&[]).len()));
            work.run = Some(record.run.clone());
            let (evaluator, meter) = models.open(subject, work, Journal::open(store.journal_path()))?;
            let trained = train(subject, &mut plan, &evaluator, &meter).await;
            meter.finish();
            super::models::warn_of_denials(&evaluator);
            store.remove_export()?;
            match trained {
                Ok(Some(record)) => {
                    self.trust_own_code(&record)?;
                    return Trained::finished(subject, record);
                }
                Ok(None) => can_replay = false,
                Err(error) => {
                    let record = RunRecord { spent: evaluator.caller.spent(), ..plan.record }.into();
                    return Ok(Trained::CutShort { record, error });
                }
            }
        }
    }

    async fn begun(&self) -> Result<(Plan, Models)> {
        let subject = self.subject;
        let store = &self.subject.store;
        store.settle()?;
        let mut open = unfinished::paid_for(store)?;
        if let Some(plan) = open.take_if(|plan| unfinished::may_close(self, plan)) {
            unfinished::close(store, &plan)?;
            store.discard_plan()?;
        }
        match store.follow_revert(&store.copy(&subject.skill)?)? {
            0 => {}
            edits => report::note(&format!("your branch has reverted {}, so best follows it", count(edits, "edit"))),
        }
        let prepared = Preparation::new(self).await?;
        prepared.models.ensure_safe(subject, &self.config, prepared.splits.all())?;
        store.ensure_best_is_free()?;
        let estimate = Estimate::of(subject, &prepared);
        if let Some(old) = open {
            let is_same = unfinished::is_same_request(store, [&old, &prepared.into_plan(subject)?.0])?;
            return if is_same { self.resumed(old) } else { Err(unfinished::refusal(self, &old)) };
        }
        report::note(&format!("{}; {}", estimate.sizes(), estimate.allowance()));
        prepared.models.announce(subject, &estimate.load).await?;
        let (plan, models) = prepared.into_plan(subject)?;
        let [best, start] = [&plan.record.best, &plan.record.start].map(|commit| store.version(store::id(commit)?));
        let best = best?.document;
        let start = start?.document;
        models.ensure_code_trusted(subject, &self.config, &[&best, &start])?;
        store.save_plan(&plan)?;
        Ok((plan, models))
    }

    /// What a run made here of the person's own code needs no trust later, though their copy may move on.
    fn trust_own_code(&self, record: &RunRecord) -> Result<()> {
        let subject = self.subject;
        let store = &self.subject.store;
        let start = store.version(store::id(&record.start)?)?.document;
        let foreign = trust::foreign_code(subject, &[&start])?;
        let made = record.proposal()?.map(|commit| store.version(commit)).transpose()?.map(|it| it.document);
        for grant in made.iter().chain([&start]).filter_map(|version| trust::code_in(subject, version)) {
            let trust = trust::of(subject)?;
            if foreign.iter().all(|it| trust.covers(it)) {
                trust.grant(&grant)?;
            }
        }
        Ok(())
    }

    fn resumed(&self, plan: Plan) -> Result<(Plan, Models)> {
        let config = &self.config;
        let record = &plan.record;
        let specs = config.specs(&record.models)?;
        let new_run = "or give --restart in place of --resume to begin a new run";
        let pace = config.pace(&specs, Some(plan.pace))?;
        let mut staging = plan.staging.clone();
        // It may have stopped for want of a path, which the person has now allowed.
        staging.sandbox = Some(config.sandbox()).filter(|now| *now != Default::default()).unwrap_or(staging.sandbox);
        let task_path = plan.task_path.clone();
        let paid = Journal::open(self.subject.store.journal_path()).spent;
        let caps = self.ceiling.map_or(record.caps, |ceiling| record.caps.within(ceiling.after(paid)));
        let terms = if caps.cost.is_some() { Terms::Agreed } else { Terms::of(&config.measuring) };
        let metric = record.policy.metric;
        let models =
            Models { specs, caps, pace, staging, task_path, metric, terms, parts: 1, sandbox: Default::default() };
        if prepare::conditions(&models, &record.policy) != record.conditions {
            return Err(Error::usage("a model's settings have changed since the run began")
                .hint(format!("change them back, {new_run}")));
        }
        let named = config.models(true, true).filter(|_| config.names_models_by_flag).unwrap_or_default();
        if record.models.iter().any(|(role, label)| named.get(role).is_some_and(|other| other != label)) {
            return Err(
                Error::usage("the unfinished run uses other models").hint(format!("leave out the models, {new_run}"))
            );
        }
        if !self.subject.store.repo.has(store::id(&record.start)?) {
            return Err(Error::usage("the unfinished run never reached its models").hint("leave out --resume"));
        }
        models.ensure_safe(self.subject, config, plan.tasks.all())?;
        let run = &record.run;
        let calls = record.caps.calls;
        report::note(&format!("resuming run {run} with its own tasks, settings and cap of {calls} calls"));
        Ok((plan, models))
    }
}

/// None if a replay came out otherwise than its record.
async fn train(subject: &Subject, plan: &mut Plan, evaluator: &Evaluator, meter: &Meter) -> Result<Option<RunRecord>> {
    let store = &Store { shape: plan.record.policy.shape.clone().into(), ..subject.store.clone() };
    if store.run(&plan.record.run)?.is_some_and(|run| run.record.conclusion.is_some()) {
        let record = Recorder::begin(store, plan)?.complete()?;
        return store.discard_plan().map(|()| Some(record));
    }
    let [best, start] = [&plan.record.best, &plan.record.start].map(|commit| store.version(store::id(commit)?));
    let best = best?;
    let start = start?;
    let too_tight = |halt| match halt {
        Halt::Error(error) => error,
        Halt::Cap(cap) => {
            Error::usage(format!("{} has no room for even one call to each model", cap.flag())).hint("raise it")
        }
    };

    let readable = plan.tasks.train.iter().map(|task| (task, !plan.uncommitted.contains(&task.id)));
    let public = format!("{}\n{}", start.document.text(), plan.record.policy.brief);
    evaluator.caller.quotations.replace(Quotations::new(readable, &public, !plan.shares_excerpts));
    let greeting = Task { prompt: "In one sentence, what do you help with?".into(), ..Task::default() };
    let longest = plan.tasks.train.iter().max_by_key(|task| task.prompt.len()).unwrap_or(&greeting);
    evaluator.test_connections(&start.document, longest).await.map_err(too_tight)?;
    if let Method::Evolve { pool: prompts, .. } = &mut plan.record.policy.method {
        meter.doing("writing prompts");
        let pool = pool::fill(evaluator, &start.document, prompts).await.map_err(too_tight)?;
        plan.tasks.train = pool::as_tasks(&pool, 'p');
        plan.record.splits[0] = pool.len();
        *prompts = pool;
    }

    let policy = &plan.record.policy;
    let splits = &plan.tasks;
    let memory = &plan.memory;
    let vetting = Vetting::new(policy, splits, &subject.skill, evaluator.caller.spec(Role::Target).is_program())?;
    let reads_files = [Role::Optimizer, Role::Oracle]
        .iter()
        .any(|role| evaluator.caller.has(*role) && evaluator.caller.spec(*role).is_agent());
    let export = if reads_files { store.export(plan)? } else { Default::default() };
    let mut recorder = Recorder::begin(store, plan)?;
    let observer = |event: engine::Event| meter.observe(event);
    let trained = engine::train(Setup {
        evaluator,
        history: &mut recorder,
        observer: &observer,
        policy,
        vetting: &vetting,
        splits,
        memory,
        export,
        best,
        start,
    });
    let (conclusion, closing) =
        match trained.await.and_then(|ended| recorder.ensure_as_recorded(&ended.1, true).map(|()| ended)) {
            Err(_) if recorder.has_diverged => return Ok(None),
            ended => ended?,
        };
    let record = recorder.finish(conclusion, &closing, report::run::headline)?;
    store.discard_plan()?;
    Ok(Some(record))
}
