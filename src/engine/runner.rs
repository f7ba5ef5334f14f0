//! Running rollouts. Every step spends through here, inside what the confirmation needs.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;

use super::sizes::Sizes;
use super::table::Table;
use super::version::Version;
use crate::eval::{self, Allowance, Evaluator, Halt, Role, Rollout, Sampling, Spend};
use crate::record::{Goal, LoggedRollout, Policy, Round, Step};
use crate::skill::Document;
use crate::tasks::Task;

pub enum Event<'a> {
    Step {
        round: usize,
        step: Step,
    },
    Round(&'a Round),
    /// The version to beat, before each round and the confirmation.
    Leader(&'a Document),
    Warning(&'a str),
}

/// Where rollouts come from. A test scripts it.
pub trait Rollouts {
    fn run<'a>(&'a self, jobs: &'a [eval::Job<'a>]) -> LocalBoxFuture<'a, Result<Vec<Rollout>, Halt>>;
    /// Fails if the models no longer answer.
    fn test_connections<'a>(&'a self, skill: &'a Document, task: &'a Task) -> LocalBoxFuture<'a, Result<(), Halt>>;
    /// Fails if most of some rollouts have no score.
    fn ensure_measured(&self, rollouts: &[&Rollout]) -> Result<(), Halt>;
    fn allowance(&self) -> Result<Allowance, Halt>;
    fn spent(&self) -> Spend;
    fn calls_for(&self, task: &Task) -> usize;
    fn targets(&self) -> Targets;
}

#[derive(Default)]
pub struct Targets {
    /// Whether the first is at temperature 0.
    pub is_greedy: bool,
    /// The names under which its server has answered.
    pub served_by: Vec<String>,
    /// The labels of the others.
    pub peers: Vec<String>,
}

pub struct Job<'t> {
    pub version: Version,
    pub task: &'t Task,
    pub sampling: Sampling,
}

impl<'t> Job<'t> {
    pub fn new(version: &Version, task: &'t Task) -> Self {
        Self { version: version.clone(), task, sampling: Sampling::Reusable }
    }
}

pub struct Runner<'a> {
    source: &'a dyn Rollouts,
    pub observer: &'a dyn Fn(Event),
    pub table: Table,
    pub repeats: usize,
    /// Calls that may not be spent yet.
    pub reserve: usize,
    /// The number of the round in play.
    pub round: usize,
    pub warnings: Vec<String>,
    /// Whether no reply may come from the cache, as it took its time on another day.
    is_timed: bool,
    calls_a_rollout: f64,
    /// A rollout that the target has been seen to manage, so that a test of the connection puts only the server on trial.
    known_rollout: (Version, Task),
    log: Vec<LoggedRollout>,
    logged: usize,
}

impl<'a> Runner<'a> {
    pub fn new(
        source: &'a dyn Rollouts,
        observer: &'a dyn Fn(Event),
        policy: &Policy,
        train: &[Task],
        start: Version,
    ) -> Self {
        let longest = train.iter().max_by_key(|task| task.prompt.len());
        Self {
            source,
            observer,
            table: Table::new(policy.metric, source.targets().is_greedy),
            is_timed: policy.method.goal() == Goal::Time,
            repeats: policy.repeats,
            reserve: 0,
            round: 1,
            warnings: Vec::new(),
            calls_a_rollout: crate::stats::mean(train.iter().map(|task| source.calls_for(task) as f64)).unwrap_or(1.0),
            known_rollout: (start, longest.cloned().unwrap_or_default()),
            log: Vec::new(),
            logged: 0,
        }
    }

    pub fn allowance(&self) -> Result<Allowance, Halt> {
        self.source.allowance()
    }

    pub fn targets(&self) -> Targets {
        self.source.targets()
    }

    pub fn calls_on_every_target(&self, task: &Task) -> usize {
        self.source.calls_for(task) * (1 + self.targets().peers.len())
    }

    fn rollouts_in(&self, calls: usize) -> usize {
        (calls.saturating_sub(self.reserve) as f64 / self.calls_a_rollout) as usize
    }

    /// How many usual rollouts may still be run.
    pub fn room(&self) -> Result<usize, Halt> {
        Ok(self.rollouts_in(self.allowance()?.left))
    }

    pub fn sizes(&self) -> Result<Sizes, Halt> {
        Ok(Sizes::new((self.allowance()?.total as f64 / self.calls_a_rollout) as usize))
    }

    pub fn ensure_room(&self, rollouts: usize) -> Result<(), Halt> {
        let allowance = self.allowance()?;
        if self.rollouts_in(allowance.left) < rollouts { Err(Halt::Cap(allowance.cap)) } else { Ok(()) }
    }

    /// The rollouts that some skills lack to have `count` samples of each task.
    pub fn missing<'t>(&self, sides: &[&Version], tasks: &[&'t Task], count: usize) -> Vec<Job<'t>> {
        let pairs = sides.iter().flat_map(|side| tasks.iter().map(move |task| (*side, *task)));
        pairs
            .flat_map(|(side, task)| (self.table.samples(side, task).len()..count).map(move |_| Job::new(side, task)))
            .collect()
    }

    /// As `missing`, for tasks that each come with the pass over them that is due.
    pub fn missing_turns<'t>(&self, sides: &[&Version], turns: &[(&'t Task, usize)]) -> Vec<Job<'t>> {
        let is_last =
            |(task, pass): &&(&Task, usize)| turns.iter().all(|(other, later)| other.id != task.id || later <= pass);
        turns
            .iter()
            .filter(is_last)
            .flat_map(|(task, pass)| self.missing(sides, &[task], pass * self.repeats))
            .collect()
    }

    /// The first jobs that the cap has room for. One always stays, so that running them reports a cap that is used up.
    pub fn as_many_as_fit<'t>(&self, mut jobs: Vec<Job<'t>>) -> Result<Vec<Job<'t>>, Halt> {
        let room = self.allowance()?.left.saturating_sub(self.reserve);
        let fits =
            |left: &mut usize, job: &Job| left.checked_sub(self.source.calls_for(job.task)).map(|rest| *left = rest);
        jobs.truncate(jobs.iter().scan(room, fits).count().max(1));
        Ok(jobs)
    }

    /// Runs all of some jobs, or none if there is no room for them. A failed call is tried once more, as it may be chance.
    pub async fn run_if_room(&mut self, step: Step, jobs: Vec<Job<'_>>) -> Result<bool, Halt> {
        let Some(rollouts) = self.run_once(step, &jobs).await? else { return Ok(false) };
        let failed = jobs.into_iter().zip(rollouts).filter(|(_, rollout)| rollout.grade().is_none());
        let again: Vec<Job> = failed.map(|(job, _)| job).collect();
        self.run_once(step, &again).await?;
        Ok(true)
    }

    pub async fn run(&mut self, step: Step, jobs: Vec<Job<'_>>) -> Result<(), Halt> {
        if self.run_if_room(step, jobs).await? { Ok(()) } else { Err(Halt::Cap(self.allowance()?.cap)) }
    }

    /// Brings some skills up to `count` samples of each task. False if there is no room.
    pub async fn fill(&mut self, step: Step, sides: &[&Version], tasks: &[&Task], count: usize) -> Result<bool, Halt> {
        self.run_if_room(step, self.missing(sides, tasks, count)).await
    }

    /// As `run_if_room`, with no second try. The rollouts are in the jobs' order.
    pub async fn run_once(&mut self, step: Step, jobs: &[Job<'_>]) -> Result<Option<Vec<Rc<Rollout>>>, Halt> {
        if jobs.is_empty() {
            return Ok(Some(Vec::new()));
        }
        let calls: usize = jobs.iter().map(|job| self.source.calls_for(job.task)).sum();
        if self.allowance()?.left < calls + self.reserve {
            return Ok(None);
        }
        self.announce(step);
        let sampling = |job: &Job| match job.sampling {
            Sampling::Reusable if step == Step::Confirm || self.is_timed => Sampling::Fresh,
            sampling => sampling,
        };
        let batch: Vec<eval::Job> = jobs
            .iter()
            .map(|job| eval::Job { skill: &job.version.document, task: job.task, sampling: sampling(job) })
            .collect();
        let rollouts: Vec<Rc<Rollout>> = self.source.run(&batch).await?.into_iter().map(Rc::new).collect();
        let unmeasured = rollouts.iter().filter(|rollout| rollout.grade().is_none()).count();
        if unmeasured * 2 > rollouts.len() {
            // A candidate that breaks calls just loses. A server that broke must stop the run.
            self.source.test_connections(&self.known_rollout.0.document, &self.known_rollout.1).await?;
        }
        for (job, rollout) in jobs.iter().zip(&rollouts) {
            self.table.add(&job.version, job.task, rollout.clone());
            if rollout.has_fetched_the_fix() {
                self.warn(format!(
                    "on the task \"{}\" the agent fetched the project from elsewhere, which counts as a failure",
                    job.task.id
                ));
            }
            self.logged += 1;
            self.log.push(LoggedRollout {
                number: self.logged,
                step,
                task: job.task.id.clone(),
                prompt: crate::redact::redact(&job.task.prompt),
                images: job.task.images.clone(),
                skill: job.version.commit.clone(),
                rollout: (**rollout).clone(),
            });
        }
        Ok(Some(rollouts))
    }

    /// Stops the run if a skill that is not on trial has a score on too few of some tasks to compare with.
    pub fn ensure_measured(&self, version: &Version, tasks: &[&Task]) -> Result<(), Halt> {
        let sample = |task: &&Task| self.table.latest(version, task).or(self.table.samples(version, task).last());
        self.source.ensure_measured(&tasks.iter().filter_map(sample).map(Rc::as_ref).collect::<Vec<&Rollout>>())
    }

    pub fn announce(&self, step: Step) {
        (self.observer)(Event::Step { round: self.round, step });
    }

    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            (self.observer)(Event::Warning(&warning));
            self.warnings.push(warning);
        }
    }

    /// Adds the round's number, rollouts and bill to its record.
    pub fn close_round(&mut self, round: Round) -> Round {
        self.round += 1;
        Round { number: self.round - 1, rollouts: std::mem::take(&mut self.log), spent: self.source.spent(), ..round }
    }
}

impl Rollouts for Evaluator {
    fn run<'a>(&'a self, jobs: &'a [eval::Job<'a>]) -> LocalBoxFuture<'a, Result<Vec<Rollout>, Halt>> {
        Box::pin(Self::run(self, jobs))
    }

    fn test_connections<'a>(&'a self, skill: &'a Document, task: &'a Task) -> LocalBoxFuture<'a, Result<(), Halt>> {
        Box::pin(Self::test_connections(self, skill, task))
    }

    fn ensure_measured(&self, rollouts: &[&Rollout]) -> Result<(), Halt> {
        Self::ensure_measured(self, rollouts.iter().copied())
    }

    fn allowance(&self) -> Result<Allowance, Halt> {
        Ok(self.caller.allowance()?)
    }

    fn spent(&self) -> Spend {
        self.caller.spent()
    }

    fn calls_for(&self, task: &Task) -> usize {
        self.stage.settings.calls_for(task)
    }

    fn targets(&self) -> Targets {
        let caller = &self.caller;
        Targets {
            is_greedy: caller.spec(Role::Target).settings.temperature == Some(0.0),
            served_by: caller.served_by(Role::Target),
            peers: (1..=caller.peers()).map(|peer| caller.spec(Role::Peer(peer)).label.clone()).collect(),
        }
    }
}
