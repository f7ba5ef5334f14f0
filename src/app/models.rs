//! What every command that calls a model does first: choose the models, check trust, and connect.

use std::cell::{Cell, OnceCell};
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::rc::Rc;

use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::meter::Meter;
pub use super::meter::Work;
use super::{Subject, consent, invocation, project, quote, repositories, trust};
use crate::agents;
use crate::config::{Config, Grant};
use crate::error::{Bill, Error, Result};
use crate::eval::{
    Budget, Cache, Caller, Caps, Codebase, Evaluator, Halt, Journal, Metric, ProjectNames, Role, Secrets, Spend, Stage,
    Staging, uncached,
};
use crate::forecast::{Forecast, Samples, Workload};
use crate::git::Repo;
use crate::model::{self, Spec};
use crate::process::{self, stop_requested};
use crate::report::{self, Progress};
use crate::sandbox::Sandbox;
use crate::skill::Document;
use crate::store::{Pace, Store, git_path};
use crate::tasks::{Task, home};
use crate::text::count;

pub type Specs = BTreeMap<Role, Spec>;

const USUAL_CACHE_BYTES: u64 = 1 << 30;
/// The share of a cap that is planned for. The rest is for retries, and for a second look at `must_pass` tasks.
const PLANNED: f64 = 0.9;

thread_local! {
    static LISTENER: Cell<Option<JoinHandle<()>>> = const { Cell::new(None) };
}

/// The models, and all that bounds and shapes their calls.
#[derive(Clone)]
pub struct Models {
    pub specs: Specs,
    pub caps: Caps,
    pub pace: Pace,
    pub staging: Staging,
    pub task_path: PathBuf,
    pub metric: Metric,
    pub terms: consent::Terms,
    /// Among how many measurements what is left of the command's caps is shared.
    pub parts: usize,
    /// Made once, since it starts a program to find out what the system enforces.
    pub sandbox: OnceCell<Rc<Sandbox>>,
}

pub async fn choose(config: &Config, trains: bool, judges: bool) -> Result<Specs> {
    if let Some(models) = config.models(trains, judges) {
        return config.specs(&models);
    }
    let mut error = Error::usage("no model is named to do the tasks");
    error.hints = at_hand().await;
    if error.hints.is_empty() {
        error = error.hint("found no agent, no API key and no running Ollama on this machine").hint(
            "install a coding agent such as Claude Code and use --model claude; or start Ollama and use \
             --model ollama:NAME; or set OPENAI_API_KEY and use --model openai:NAME",
        );
    }
    Err(error.hint("`model = \"...\"` in .skillopt.toml saves you the flag"))
}

/// A line for each agent, key and local model, with the flag that uses it.
pub async fn at_hand() -> Vec<String> {
    let agents = agents::installed().map(|it| format!("{0} is installed: use --model {0}", it.name));
    agents.chain(model::detect().await).collect()
}

fn can_do(target: &Spec, task: &Task) -> bool {
    (target.is_program() || !task.needs_program()) && (target.is_agent() || !task.needs_agent())
}

impl Models {
    pub fn new(config: &Config, specs: Specs, task_path: PathBuf) -> Result<Self> {
        Ok(Self {
            caps: config.caps(&specs)?,
            pace: config.pace(&specs, None)?,
            staging: config.staging()?,
            specs,
            task_path,
            metric: config.measuring.metric.unwrap_or_default(),
            terms: consent::Terms::of(&config.measuring),
            parts: 1,
            sandbox: OnceCell::new(),
        })
    }

    /// The models for some tasks, and those of the tasks that the target can do.
    pub async fn for_tasks(
        config: &Config,
        trains: bool,
        (path, mut tasks): (PathBuf, Vec<Task>),
    ) -> Result<(Self, Vec<Task>)> {
        let specs = choose(config, trains, tasks.iter().any(Task::needs_judge)).await?;
        let target = &specs[&Role::Target];
        let all = tasks.len();
        if !trains && config.targets().len() > 1 {
            report::warn(&format!(
                "only the first target, {}, is measured; `git skillopt matrix` tries several",
                target.label
            ));
        }
        tasks.retain(|task| can_do(target, task));
        let needs = format!("`files`, `turns`, a `commit` or `tool_called`, which {} cannot do", target.label);
        if tasks.is_empty() {
            return Err(Error::usage(format!("every task has {needs}"))
                .hint("use an agent as the target, such as --target claude"));
        } else if tasks.len() < all {
            report::warn(&format!("left out: {} with {needs}", count(all - tasks.len(), "task")));
        }
        let mut models = Self::new(config, specs, path)?;
        models.staging.repositories = repositories::named_by(config, &tasks);
        models.ensure_images_fit(&tasks)?;
        Ok((models, tasks))
    }

    fn ensure_images_fit(&self, tasks: &[Task]) -> Result<()> {
        let images = tasks.iter().flat_map(|task| task.images.iter().map(move |image| (task, image)));
        let targets = || self.specs.iter().filter(|(role, _)| role.is_target()).map(|(_, spec)| spec);
        for (task, image) in images {
            if let Some((spec, refusal)) = targets().find_map(|spec| Some((spec, spec.refusal_of(image)?))) {
                return Err(Error::usage(format!("task \"{}\" has an image, and {} {refusal}", task.id, spec.label))
                    .at(image.path.display())
                    .hint(
                        "use another model or another image; `images = true` in an alias says that a model can see",
                    ));
            }
        }
        Ok(())
    }

    pub fn target(&self) -> &Spec {
        &self.specs[&Role::Target]
    }

    pub fn can_do(&self, task: &Task) -> bool {
        can_do(self.target(), task)
    }

    /// Draws as many tasks as the cap on calls has room for, `must_pass` ones first.
    pub fn fit(&self, tasks: &mut Vec<Task>, rollouts_a_task: usize, seed: u64) {
        let calls = |task: &Task| rollouts_a_task * self.staging.calls_for(task);
        let all = tasks.len();
        let needed = tasks.iter().map(calls).sum::<usize>();
        if needed > self.caps.calls as usize {
            fastrand::Rng::with_seed(seed).shuffle(tasks);
            tasks.sort_by_key(|task| !task.must_pass);
            let planned = (PLANNED * self.caps.calls as f64) as usize;
            let fitting =
                tasks.iter().scan(planned, |left, task| left.checked_sub(calls(task)).map(|rest| *left = rest));
            let room = fitting.count().max(1);
            report::warn_once(&format!(
                "the cap has room for {room} of {all} tasks; --max-calls {} would run them all",
                needed * self.parts
            ));
            tasks.truncate(room);
        }
    }

    pub fn sandbox(&self, subject: &Subject) -> &Rc<Sandbox> {
        self.sandbox.get_or_init(|| project::sandbox(subject, &self.task_path, &self.staging))
    }

    /// Fails unless the system has a sandbox, or the person has done without.
    pub fn ensure_sandbox(&self, subject: &Subject) -> Result<()> {
        self.sandbox(subject).warning().map(|warning| warning.into_iter().for_each(report::warn_once))
    }

    /// Fails unless all that will run is trusted, and can be sandboxed if it must be.
    pub fn ensure_safe<'t>(
        &self,
        subject: &Subject,
        config: &Config,
        tasks: impl IntoIterator<Item = &'t Task>,
    ) -> Result<()> {
        let tasks = Vec::from_iter(tasks);
        let commands = Grant::commands(tasks.iter().copied(), &self.task_path);
        let needs_sandbox = !commands.is_empty() || self.specs.values().any(Spec::is_agent);
        let own = self
            .specs
            .values()
            .filter_map(|spec| config.model_grants.get(&spec.label))
            .chain(config.setting_grants.values())
            .cloned()
            .chain(commands)
            .chain(trust::outside_inputs(subject, &self.staging.repositories, &tasks, &self.task_path));
        trust::ensure(subject, config, own.chain(trust::links_out(subject, config)?).collect())?;
        if needs_sandbox { self.ensure_sandbox(subject) } else { Ok(()) }
    }

    /// A program may run the code in a version of the skill, and a fetch may have brought that version.
    pub fn ensure_code_trusted(&self, subject: &Subject, config: &Config, versions: &[&Document]) -> Result<()> {
        let runs_code = self.specs.iter().any(|(role, spec)| role.is_target() && spec.is_program());
        if runs_code { trust::ensure(subject, config, trust::foreign_code(subject, versions)?) } else { Ok(()) }
    }

    fn cache(&self, subject: &Subject) -> Cache {
        Cache::new(Store::cache_folder(&subject.store.repo))
            .limited_to(self.pace.cache_bytes.unwrap_or(USUAL_CACHE_BYTES))
    }

    /// So many rollouts of each task with each skill, less those that the cache has.
    pub fn workload(
        &self,
        subject: &Subject,
        skills: &[&Document],
        tasks: &[Task],
        repeats: usize,
    ) -> Result<Workload> {
        let lacking = uncached((&self.cache(subject), &self.stage(subject)?, self.target()), skills, tasks, repeats);
        Ok(Workload::of_rollouts(
            &self.staging,
            lacking.into_iter().map(|(task, skill)| (task, skill.reading(&task.sections).len())),
        ))
    }

    pub fn forecast(&self, load: &Workload, samples: &Samples) -> Forecast {
        let forecast = Forecast::of(load, &self.specs, self.pace.jobs, samples);
        if load.fits_caps { forecast.within(self.caps) } else { forecast }
    }

    /// Says what some work will likely cost, and asks if that is much.
    pub async fn announce(&self, subject: &Subject, load: &Workload) -> Result<()> {
        let forecast = self.forecast(load, &quote::samples(subject));
        if forecast.calls.high > 1.0 {
            let cap = self.caps.cost.map_or(count(self.caps.calls as usize, "call"), report::figures::dollars);
            let basis = if forecast.measured == 0 { "; a better forecast follows the first few" } else { "" };
            let limit = if forecast.calls.likely > self.caps.calls as f64 { "but the cap is" } else { "and at most" };
            report::note(&format!("this takes {}, {limit} {cap}{basis}", report::forecast::line(&forecast)));
        }
        consent::obtain(self.terms, forecast.cost.unwrap_or_default().likely).await
    }

    pub fn open(&self, subject: &Subject, work: Work, journal: Journal) -> Result<(Evaluator, Rc<Meter>)> {
        let paid_by = |spec: &Spec| {
            let flat_rate =
                spec.is_on_subscription().then_some("; on a subscription, dollars are what the API would charge");
            Some(format!("paid by {}{}", spec.payer()?, flat_rate.unwrap_or_default()))
        };
        self.specs
            .values()
            .filter_map(paid_by)
            .collect::<BTreeSet<String>>()
            .iter()
            .for_each(|it| report::note_once(it));
        if process::is_detached() && !invocation::is_in_background() {
            report::note_once(&format!(
                "this goes on without a terminal; `git skillopt stop` or `{}` stops it",
                process::stop_command(std::process::id())
            ));
        }
        invocation::announce(&subject.store.repo)?;
        let meter = Rc::new(Meter::new(subject, self, work, journal.spent));
        let interrupt = CancellationToken::default();
        // Only the latest connection listens, or a command with several would answer Ctrl-C for each.
        LISTENER
            .replace(Some(tokio::spawn(stop_on_signal(interrupt.clone(), meter.progress.clone()))))
            .inspect(JoinHandle::abort);
        let books = (Budget::new(self.caps, journal.spent), journal, self.cache(subject));
        let for_questions = Rc::new(self.sandbox(subject).without_wrapper());
        let mut caller = Caller::new(&self.specs, &for_questions, books, self.pace.retry, interrupt, meter.clone())?;
        caller.secrets = Secrets::new(&self.staging.profile, subject.skill.document.text());
        let (slow_patterns, suspicion) = Default::default();
        Ok((Evaluator { caller, jobs: self.pace.jobs, stage: self.stage(subject)?, slow_patterns, suspicion }, meter))
    }

    /// Connects, does some work under a live line, and returns its result with what it cost. An error has the bill too.
    pub async fn work<T>(
        &self,
        subject: &Subject,
        work: Work,
        steps: impl AsyncFnOnce(&Evaluator) -> Result<T, Halt>,
    ) -> Result<(Result<T>, Spend)> {
        self.announce(subject, &work.load).await?;
        let (evaluator, meter) = self.open(subject, work, Journal::default())?;
        let result = steps(&evaluator).await;
        meter.finish();
        warn_of_mix(&evaluator);
        warn_of_denials(&evaluator);
        let spent = evaluator.caller.spent();
        let billed = |halt: Halt| {
            let (error, cap_met) = match halt {
                Halt::Error(error) => (error, None),
                Halt::Cap(cap) => (meter.cut_short(cap), Some(cap.flag())),
            };
            Error { bill: Some(Bill { cap_met, ..spent.bill() }.into()), ..error }
        };
        Ok((result.map_err(billed), spent))
    }

    fn stage(&self, subject: &Subject) -> Result<Stage> {
        let Subject { skill, store, .. } = subject;
        let has_workspace = self.specs.values().any(Spec::is_program);
        let assets = has_workspace.then(|| store.copy(skill).map(|copy| copy.hiding(&self.task_path).assets()));
        let codebase = |repo: &Rc<Repo>, without: Vec<String>| Codebase {
            depot: Some(project::depot(repo, &self.task_path, self.sandbox(subject).clone())),
            without,
            names: if has_workspace {
                ProjectNames::of(repo, self.sandbox(subject).is_enforced())
            } else {
                Default::default()
            },
        };
        let others = repositories::open(&self.staging.repositories)?.into_iter();
        let withheld = |repo: &Repo| match repo.common_dir == store.repo.common_dir {
            true => project::withheld(subject, &self.task_path),
            false => project::copies(subject),
        };
        Ok(Stage {
            settings: self.staging.clone(),
            name: skill.name(),
            file: skill.file_name(),
            assets: assets.transpose()?.unwrap_or_default(),
            hidden: git_path(skill.folder(), &self.task_path).filter(|path| !path.starts_with("evals/")),
            evals: home(&self.task_path).to_owned(),
            task_path: self.task_path.clone(),
            sandbox: self.sandbox(subject).clone(),
            imports: if has_workspace { project::imports(subject, &self.task_path) } else { Default::default() },
            codebase: codebase(&store.repo, withheld(&store.repo)),
            others: others.map(|(name, repo)| (name, codebase(&repo, withheld(&repo)))).collect(),
        })
    }
}

fn warn_of_mix(evaluator: &Evaluator) {
    let served = evaluator.caller.served_by(Role::Target);
    if served.len() > 1 {
        report::warn(&format!(
            "several models answered for the target, so scores may not compare: {}",
            served.join(", ")
        ));
    }
}

pub fn warn_of_denials(evaluator: &Evaluator) {
    if let Some((sign, hint)) = evaluator.sandbox_suspicion() {
        report::warn(&sign);
        report::hint(hint);
    }
}

async fn stop_on_signal(interrupt: CancellationToken, progress: Progress) {
    stop_requested().await;
    interrupt.cancel();
    progress.say("stopping once the calls in flight have ended; press Ctrl-C again to stop at once");
    stop_requested().await;
    progress.finish();
    std::process::exit(Error::interrupted().exit_code().into());
}
