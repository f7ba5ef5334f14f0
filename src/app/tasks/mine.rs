//! Tasks from a repository's commits.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::time::Duration;

use serde_json::Value;

use super::adding::{append, destination};
use super::recipe::RecipeRequest;
use super::search::{Found, Search};
use crate::app::models::{self, Models};
use crate::app::{Subject, project};
use crate::config::{Config, Measuring};
use crate::error::{Error, Result};
use crate::eval::{Evaluator, Spend};
use crate::git::Id;
use crate::history::{Lead, LeadKind, MiningLog, MiningResult, Recipe, TestRunner, writer};
use crate::report;
use crate::store::Store;
use crate::tasks::{Task, TaskFile, task_of};
use crate::text::{count, digest};

pub const USUAL_COMMITS: usize = 300;
const USUAL_TIME_LIMIT: Duration = Duration::from_mins(10);
const MOST_USUAL_JOBS: usize = 4;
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
    /// The commits to read, such as v1.0..main [default: HEAD and its first parents]
    #[arg(long, value_name = "A..B")]
    pub range: Option<String>,
    /// How many to look at, the newest first [default: 300]
    #[arg(long, value_name = "N")]
    pub max_commits: Option<usize>,
    /// The shell command that runs tests; {tests} stands for a commit's test files [default: as before, or by the project's files]
    #[arg(long, value_name = "CMD")]
    pub test: Option<String>,
    /// The shell command that installs what the tests need. It runs once for each state of the lock files
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// How long the test runs of one commit may take [default: --timeout, or else 10m]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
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
    pub file: PathBuf,
    pub commits: usize,
    pub recipe: Option<Recipe>,
    pub found: Found,
    pub tasks: Vec<Task>,
    /// How many the file had from history already.
    pub earlier: usize,
    pub spent: Spend,
}

impl MineRequest {
    pub async fn mine(&self, subject: &Subject) -> Result<Mined> {
        let repo = &subject.store.repo;
        let mut config = subject.measuring_config(&self.measuring)?;
        config.measuring.target = config.measuring.optimizer.clone().or(config.measuring.target);
        let file = destination(subject, self.output.clone().or(self.measuring.tasks.clone()), None)?;
        let known: Vec<Task> = if file.exists() { TaskFile::read(&file)?.tasks } else { Vec::new() };
        let commits = self.commits(subject)?;
        let recipe = if self.only == Some(Only::Reviews) {
            None
        } else {
            self.recipe_request().choose(subject, &config, &known, &file)?
        };
        let specs = config.models(true, false).map(|models| config.specs(&models)).transpose()?;
        let models = Models::new(&config, specs.unwrap_or_default(), file.clone())?;
        if !self.dry_run {
            models.ensure_trusted(subject, &config, [])?;
            project::warn_of_gaps(repo, commits[0])?;
        }
        let journal = MiningLog::open(Store::local_folder(repo).join("mined.jsonl"));
        let ids: HashSet<&str> = known.iter().map(|task| task.id.as_str()).collect();
        let settled = |id: &str| digest(&(id, &file));
        let search = Search {
            repo,
            journal: &journal,
            test_runner: recipe.clone().map(|recipe| self.test_runner(subject, &config, &models, recipe)),
            wants_fixes: self.only != Some(Only::Reviews),
            wants_reviews: self.only != Some(Only::Fixes),
            is_known: &|id| ids.contains(id) || (file.exists() && journal.find(&settled(id)).is_some()),
            jobs: config
                .measuring
                .jobs
                .unwrap_or(std::thread::available_parallelism().map_or(1, |it| it.get().min(MOST_USUAL_JOBS))),
            is_dry_run: self.dry_run,
            max_time: models.caps.seconds.map(Duration::from_secs_f64),
        };
        let found = search.run(&commits).await?;
        let earlier = known.iter().filter(|task| task.position.is_some()).count();
        let mut mined = Mined {
            file: file.clone(),
            commits: commits.len(),
            recipe,
            found,
            tasks: Vec::new(),
            earlier,
            spent: Spend::default(),
        };
        if self.dry_run {
            return Ok(mined);
        }
        let leads = std::mem::take(&mut mined.found.leads);
        let (rows, failure) = word(subject, &models, &leads, &mut mined.spent).await?;
        mined.tasks = rows.values().flatten().filter_map(task_of).collect();
        append(subject, &file, leads.iter().filter_map(|lead| rows.get(&lead.id())?.clone()).collect(), "mine")?;
        rows.keys().try_for_each(|id| journal.note(settled(id), MiningResult::Settled))?;
        match failure {
            Some(error) => Err(error.hint(format!(
                "{} had been added; the same command goes on from here",
                count(mined.tasks.len(), "task")
            ))),
            None => Ok(mined),
        }
    }

    fn commits(&self, subject: &Subject) -> Result<Vec<Id>> {
        let repo = &subject.store.repo;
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

    fn test_runner(&self, subject: &Subject, config: &Config, models: &Models, recipe: Recipe) -> TestRunner {
        let timeout = config.measuring.timeout.as_ref().map(|_| models.pace.retry.timeout);
        TestRunner {
            depot: project::depot(subject, &models.task_path, &models.staging.wrap),
            recipe,
            without: project::withheld(subject, &models.task_path),
            wrap: models.staging.wrap.clone(),
            time_limit: self.time_limit.or(timeout).unwrap_or(USUAL_TIME_LIMIT),
        }
    }

    fn recipe_request(&self) -> RecipeRequest<'_> {
        RecipeRequest { test: self.test.as_deref(), setup: self.setup.as_deref(), is_dry_run: self.dry_run }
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
                evaluator.probe_role(crate::eval::Role::Optimizer, &subject.skill.document, &Task::default()).await?;
                report::warn(&format!("{} keeps its commit's words, as {reason}", lead.id()));
                lead.row().filter(|_| matches!(lead.kind, LeadKind::Fix { .. }))
            }
        };
        rows.borrow_mut().insert(lead.id(), row);
        Ok(())
    };
    let all = async |evaluator: &Evaluator| evaluator.together(leads.iter().map(|lead| write(evaluator, lead))).await;
    let (written, own) = models.work(subject, format!("writing {}", count(leads.len(), "request")), all).await?;
    *spent = own;
    Ok((rows.take(), written.err().map(models::unfinished)))
}
