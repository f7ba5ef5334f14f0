//! A scripted target and history, for testing one step of the loop.

use std::cell::Cell;
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;

use super::lineage::{History, Lineage};
use super::runner::{Rollouts, Runner, Targets};
use super::tasks::OpenTasks;
use super::version::Version;
use super::vet::Vetting;
use crate::error::Result;
use crate::eval::{Allowance, Cap, Grade, Halt, Job, Mark, Outcome, Rollout, Spend};
use crate::record::{Policy, Round};
use crate::skill::{Document, Edit};
use crate::tasks::{Splits, Task};

const CAP: usize = 1000;

/// From the skill's text, the task's number and the call's number.
type Target = Box<dyn Fn(&str, usize, usize) -> Rollout>;

pub struct Script {
    target: Target,
    calls: Cell<usize>,
}

impl Script {
    pub fn new(target: impl Fn(&str, usize, usize) -> Rollout + 'static) -> Self {
        Self { target: Box::new(target), calls: Cell::new(0) }
    }

    pub fn passing(passes: impl Fn(&str, usize) -> bool + 'static) -> Self {
        Self::new(move |skill, task, _| if passes(skill, task) { passed() } else { failed("") })
    }

    pub fn calls(&self) -> usize {
        self.calls.get()
    }

    pub fn runner(&self) -> Runner<'_> {
        Runner::new(self, &|_| (), &policy(), &[], version(""))
    }
}

impl Rollouts for Script {
    fn run<'a>(&'a self, jobs: &'a [Job<'a>]) -> LocalBoxFuture<'a, Result<Vec<Rollout>, Halt>> {
        let run = |job: &Job| {
            let call = self.calls.replace(self.calls() + 1);
            // No two replies are the same, as with a real model.
            Rollout { output: call.to_string(), ..(self.target)(job.skill.text(), job.task.id.parse().unwrap(), call) }
        };
        Box::pin(std::future::ready(Ok(jobs.iter().map(run).collect())))
    }

    fn test_connections<'a>(&'a self, _: &'a Document, _: &'a Task) -> LocalBoxFuture<'a, Result<(), Halt>> {
        Box::pin(std::future::ready(Ok(())))
    }

    fn ensure_measured(&self, _: &[&Rollout]) -> Result<(), Halt> {
        Ok(())
    }

    fn allowance(&self) -> Result<Allowance, Halt> {
        Ok(Allowance { left: CAP - self.calls(), total: CAP, cap: Cap::MaxCalls })
    }

    fn spent(&self) -> Spend {
        Spend::default()
    }

    fn calls_for(&self, task: &Task) -> usize {
        1 + usize::from(task.rubric.is_some())
    }

    fn targets(&self) -> Targets {
        Targets::default()
    }
}

/// Names each commit by its text.
struct InMemory;

impl History for InMemory {
    fn propose(&mut self, _: &Version, document: Rc<Document>, _: usize, _: &Edit) -> Result<Version> {
        Ok(version(document.text()))
    }

    fn merge(&mut self, _: &Version, document: Document, _: &[(&Version, &Edit)]) -> Result<Version> {
        Ok(version(document.text()))
    }

    fn protect(&mut self) -> Result<()> {
        Ok(())
    }

    fn record(&mut self, _: &Round) -> Result<()> {
        Ok(())
    }
}

pub fn policy() -> Policy {
    Policy { repeats: 1, learning_rate: 8, max_edit_bytes: 1000, ..Policy::default() }
}

pub fn version(text: &str) -> Version {
    Version { commit: text.into(), document: Rc::new(Document::new(text.into())) }
}

pub fn tasks(count: usize) -> Vec<Task> {
    (0..count).map(|n| Task { id: n.to_string(), prompt: format!("Question {n}"), ..Task::default() }).collect()
}

/// What a lineage and its tasks borrow.
pub struct Stage {
    history: InMemory,
    vetting: Vetting,
    splits: Splits,
}

impl Stage {
    pub fn new(train: usize) -> Self {
        Self {
            history: InMemory,
            vetting: Vetting::default(),
            splits: Splits { train: tasks(train), ..Splits::default() },
        }
    }

    pub fn open(&mut self, start: &str) -> (Lineage<'_>, OpenTasks<'_>) {
        (Lineage::new(&mut self.history, &self.vetting, version(start), Vec::new()), OpenTasks::new(&self.splits, 0))
    }
}

pub fn marked(mark: Mark) -> Rollout {
    let outcome = Outcome::Scored(Grade { checks: vec![mark], threshold: None });
    Rollout { output: String::new(), outcome, tools: Vec::new(), trace: Default::default(), tokens: 0, seconds: 0.0 }
}

pub fn passed() -> Rollout {
    marked(Mark::new("command", true, String::new))
}

pub fn failed(complaint: &str) -> Rollout {
    marked(Mark { output: complaint.into(), ..Mark::new("command", false, || "it must pass".into()) })
}

/// By a judge, who never gives the same reason twice.
pub fn graded(score: f64) -> Rollout {
    let output = fastrand::u64(..).to_string();
    marked(Mark { score, samples: vec![score], output, ..Mark::new("rubric", score >= 0.7, String::new) })
}
