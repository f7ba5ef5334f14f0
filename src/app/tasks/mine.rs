//! Tasks from a repository's commits.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::adding::{append, destination};
use super::recipe::RecipeRequest;
use super::rewording;
use super::search::{Found, Search};
use super::trials::Trials;
use crate::app::models::{self, Models};
use crate::app::{Subject, project, repositories, trust};
use crate::config::{Config, Grant, Measuring};
use crate::error::{Error, Result};
use crate::eval::{Caps, Evaluator, Spend};
use crate::forecast::{Purpose, Workload};
use crate::git::{Id, Repo};
use crate::history::{Lead, LeadKind, MiningLog, MiningResult, Recipe, TestRunner, writer};
use crate::report;
use crate::store::{Lock, Store};
use crate::tasks::{Task, TaskFile, task_of};
use crate::text::{count, digest};

pub const USUAL_COMMITS: usize = 300;
/// Bytes of a commit that a model reads to write its request.
const USUAL_LEAD: usize = 8_000;
const USUAL_TIME_LIMIT: Duration = Duration::from_mins(10);
const MOST_USUAL_JOBS: usize = 4;
/// The share of a cap on time that is kept for a model to write the requests.
const TIME_FOR_WORDING: f64 = 0.2;
/// With fewer, a run seldom confirms anything.
pub const ENOUGH_TASKS: usize = 15;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Only {
    /// Commits whose tests fail before and pass after
    Fixes,
    /// Changes that a follow-up commit or a reviewer's comment corrected. They need no tests
    Reviews,
}

#[derive(Default, clap::Args)]
pub struct MineRequest {
    /// Mine these repositories, by their names in your config, and not the skill's own
    #[arg(long = "repo", value_name = "NAME", value_delimiter = ',')]
    pub repos: Vec<String>,
    /// The commits to read, such as v1.0..main [default: HEAD and its first parents]
    #[arg(long, value_name = "A..B")]
    pub range: Option<String>,
    /// How many to look at, the newest first [default: 300]
    #[arg(long, value_name = "N")]
    pub max_commits: Option<usize>,
    /// The shell command that runs tests; {tests} stands for a commit's test files, and {reports} for a folder for JUnit XML [default: as before, or by the project's files]
    #[arg(long, value_name = "CMD")]
    pub test: Option<String>,
    /// The shell command that installs what the tests need. It runs once for each state of the lock files
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// How long the test runs of one commit may take [default: --timeout, or else 10m]
    #[arg(long, value_name = "TIME", value_parser = crate::text::parse_duration)]
    pub time_limit: Option<Duration>,
    /// Make tasks of one kind
    #[arg(long)]
    pub only: Option<Only>,
    /// The JSONL file to add them to [default: evals/tasks.jsonl beside the skill]
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Count the commits that it would try, and run, call and write nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub measuring: Measuring,
}

/// What one call did.
pub struct Mined {
    pub repo: Option<String>,
    pub file: PathBuf,
    pub commits: usize,
    pub recipes: Vec<Recipe>,
    pub found: Found,
    pub tasks: Vec<Task>,
    /// How many the file had from history already.
    pub earlier: usize,
    /// How many of those have got a model's request in the place of their commit's message.
    pub reworded: usize,
    pub is_sandboxed: bool,
    pub took: Duration,
    pub spent: Spend,
}

impl MineRequest {
    /// Each repository in turn, under one set of caps. It stops at the first that fails, and keeps what those before it gave.
    pub async fn mine_all(&self, subject: &Subject) -> Result<Vec<Mined>> {
        let config = subject.measuring_config(&self.measuring)?;
        self.repos.iter().try_for_each(|name| repositories::open_one(&config, name).map(drop))?;
        let names =
            if self.repos.is_empty() { vec![None] } else { self.repos.iter().map(|it| Some(it.as_str())).collect() };
        let (caps, began) = (config.caps(&BTreeMap::new())?, Instant::now());
        let mut all: Vec<Mined> = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let spent = all.iter().fold(Spend::default(), |sum, it| sum.plus(it.spent));
            let share = caps.share(Spend { seconds: began.elapsed().as_secs_f64(), ..spent }, names.len() - at);
            name.iter().for_each(|name| report::note(&format!("mining {name}")));
            all.push(self.mine(subject, *name, share).await?);
        }
        Ok(all)
    }

    /// `name` is None for the skill's own repository.
    pub async fn mine(&self, subject: &Subject, name: Option<&str>, caps: Caps) -> Result<Mined> {
        let began = Instant::now();
        let mut config = subject.measuring_config(&self.measuring)?;
        config.measuring.target = config.measuring.optimizer.clone().or(config.measuring.target);
        let file = destination(subject, self.output.clone().or(self.measuring.tasks.clone()), None)?;
        let repo = &name.map_or(Ok(subject.store.repo.clone()), |name| repositories::open_one(&config, name))?;
        let seconds_left = || caps.seconds.map(|cap| (cap - began.elapsed().as_secs_f64()).max(0.0));
        let _lock = if self.dry_run { None } else { Some(wait_for_turn(&subject.store, seconds_left).await?) };
        let mut known: Vec<Task> = if file.exists() { TaskFile::read(&file)?.tasks } else { Vec::new() };
        let earlier = known.iter().filter(|task| task.position.is_some()).count();
        known.retain(|task| task.repo.as_deref() == name);
        let commits = self.commits(repo)?;
        let request = RecipeRequest {
            test: self.test.as_deref(),
            setup: self.setup.as_deref(),
            is_dry_run: self.dry_run,
            repo,
            name,
            subject,
            config: &config,
            file: &file,
        };
        let recipes = if self.only == Some(Only::Reviews) { Vec::new() } else { request.choose(&known).await? };
        let specs = config.models(true, false).map(|models| config.specs(&models)).transpose()?;
        let mut models = Models::new(&config, specs.unwrap_or_default(), file.clone())?;
        models.staging.repositories = name.map(String::from).into_iter().zip(repo.root.clone()).collect();
        if !self.dry_run {
            // The person has named it themselves.
            models
                .staging
                .repositories
                .iter()
                .try_for_each(|(name, clone)| trust::of(subject)?.grant(&Grant::repository(name, clone)))?;
            models.ensure_safe(subject, &config, [])?;
            recipes.iter().try_for_each(|_| models.ensure_sandbox(subject))?;
            project::warn_of_gaps(repo, commits[0])?;
        }
        let journal = MiningLog::open(Store::local_folder(repo).join("mined.jsonl"));
        let ids: HashSet<&str> = known.iter().map(|task| task.id.as_str()).collect();
        let settled = |id: &str| digest(&(id, &file));
        let is_settled = |id: &str| match journal.find(&settled(id)) {
            Some(MiningResult::Added(entry)) => subject.store.still_stands(entry),
            finding => finding.is_some(),
        };
        let share_of_search = if models.specs.is_empty() { 1.0 } else { 1.0 - TIME_FOR_WORDING };
        let search = Search {
            repo,
            journal: &journal,
            trials: (!recipes.is_empty()).then(|| Trials {
                request: &request,
                recipes: &recipes,
                runner: self.test_runner(subject, repo, &config, &models),
                journal: &journal,
                jobs: config
                    .measuring
                    .jobs
                    .unwrap_or(std::thread::available_parallelism().map_or(1, |it| it.get().min(MOST_USUAL_JOBS))),
            }),
            wants_fixes: self.only != Some(Only::Reviews),
            wants_reviews: self.only != Some(Only::Fixes),
            is_known: &|id| ids.contains(id) || (file.exists() && is_settled(id)),
            is_dry_run: self.dry_run,
            max_time: seconds_left().map(|left| Duration::from_secs_f64(share_of_search * left)),
        };
        let found = search.run(&commits).await?;
        let mut mined = Mined {
            repo: name.map(String::from),
            file: file.clone(),
            commits: commits.len(),
            recipes,
            found,
            tasks: Vec::new(),
            earlier,
            reworded: 0,
            is_sandboxed: !self.dry_run && models.sandbox(subject).is_enforced(),
            took: began.elapsed(),
            spent: Spend::default(),
        };
        if self.dry_run {
            return Ok(mined);
        }
        let mut leads = std::mem::take(&mut mined.found.leads);
        let new = leads.len();
        if !models.specs.is_empty() {
            leads.extend(rewording::leads(repo, &known)?);
        }
        models.caps = Caps { seconds: seconds_left(), ..caps };
        let (mut rows, failure) = word(subject, &models, &leads, &mut mined.spent).await?;
        let reworded = leads.drain(new..).filter_map(|lead| Some((lead.id(), rows.remove(&lead.id())??))).collect();
        mined.reworded = rewording::apply(subject, &file, &reworded)?;
        name.iter().for_each(|name| rows.values_mut().flatten().for_each(|row| row["repo"] = (*name).into()));
        mined.tasks = rows.values().flatten().filter_map(task_of).collect();
        append(subject, &file, leads.iter().filter_map(|lead| rows.get(&lead.id())?.clone()).collect(), "mine")?;
        let entry = subject.store.last_step()?.map(|(entry, _)| entry.to_string());
        for (id, row) in &rows {
            journal.note(
                settled(id),
                row.as_ref().and(entry.clone()).map_or(MiningResult::Settled, MiningResult::Added),
            )?;
        }
        match failure {
            Some(error) => {
                let hint =
                    format!("{} had been added; the same command goes on from here", count(mined.tasks.len(), "task"));
                Err(Error { bill: Some(mined.spent.bill().into()), ..error.hint(hint) })
            }
            None => Ok(Mined { took: began.elapsed(), ..mined }),
        }
    }

    fn commits(&self, repo: &Repo) -> Result<Vec<Id>> {
        if repo.root.is_none() || repo.resolve("HEAD")?.is_none() {
            return Err(Error::usage("there is no history here to make tasks from")
                .hint("`git skillopt tasks draft` has a model write some"));
        }
        let mut commits = repo.first_parents(self.range.as_deref().unwrap_or("HEAD"))?;
        let wanted = self.max_commits.unwrap_or(USUAL_COMMITS);
        if repo.is_shallow() && commits.len() <= wanted {
            let message = format!("this is a shallow clone, with {}", count(commits.len(), "commit"));
            let hint = "run `git fetch --unshallow` first";
            if commits.len() <= 1 {
                return Err(Error::usage(message).hint(hint));
            }
            report::warn(&format!("{message}; for more, {hint}"));
        }
        commits.truncate(wanted);
        if commits.is_empty() {
            return Err(Error::usage("the range has no commit")
                .hint("write it as OLDER..NEWER, with --max-commits of 1 or more"));
        }
        Ok(commits)
    }

    fn test_runner(&self, subject: &Subject, repo: &Rc<Repo>, config: &Config, models: &Models) -> TestRunner {
        let timeout = config.measuring.timeout.as_ref().map(|_| models.pace.retry.timeout);
        TestRunner {
            depot: project::depot(repo, &models.task_path, models.sandbox(subject).clone()),
            without: if repo.common_dir == subject.store.repo.common_dir {
                project::withheld(subject, &models.task_path)
            } else {
                project::copies(subject)
            },
            time_limit: self.time_limit.or(timeout).unwrap_or(USUAL_TIME_LIMIT),
        }
    }
}

/// Two at once would each try every commit, pay for its request and add its task.
async fn wait_for_turn(store: &Store, seconds_left: impl Fn() -> Option<f64>) -> Result<Lock> {
    loop {
        match store.try_lock_mining()? {
            Some(lock) => return Ok(lock),
            None if seconds_left() == Some(0.0) => {
                return Err(
                    Error::usage("another command is still mining this clone").hint("run this again when it has ended")
                );
            }
            None => report::note_once("waiting for another command that is mining this clone"),
        }
        tokio::select! {
            () = tokio::time::sleep(Duration::from_millis(100)) => {}
            () = crate::process::stop_requested() => return Err(Error::interrupted()),
        }
    }
}

/// Each lead's row by its id, or None if a model found nothing in it, and why any lead is missing.
async fn word(
    subject: &Subject,
    models: &Models,
    leads: &[Lead],
    spent: &mut Spend,
) -> Result<(BTreeMap<String, Option<Value>>, Option<Error>)> {
    if models.specs.is_empty() || leads.is_empty() {
        return Ok((leads.iter().filter_map(|lead| Some((lead.id(), Some(lead.row()?)))).collect(), None));
    }
    let rows = std::cell::RefCell::new(BTreeMap::new());
    let write = async |evaluator: &Evaluator, lead: &Lead| {
        let row = match writer::write(evaluator, lead).await? {
            Ok(row) => row,
            Err(reason) => {
                // If the model is down, no task should be settled without it.
                evaluator
                    .test_connection(crate::eval::Role::Optimizer, &subject.skill.document, &Task::default())
                    .await?;
                report::warn(&format!("{} keeps its commit's words, as {reason}", lead.id()));
                lead.row().filter(|_| matches!(lead.kind, LeadKind::Fix { .. }))
            }
        };
        rows.borrow_mut().insert(lead.id(), row);
        Ok(())
    };
    let all = async |evaluator: &Evaluator| evaluator.together(leads.iter().map(|lead| write(evaluator, lead))).await;
    let load = Workload::of_questions(Purpose::Tasks, leads.len(), USUAL_LEAD).in_batches_of(leads.len());
    let (written, own) = models
        .work(subject, models::Work::new(format!("writing {}", count(leads.len(), "request")), load), all)
        .await?;
    *spent = own;
    Ok((rows.take(), written.err()))
}
