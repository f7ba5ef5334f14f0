//! The tasks that the search may run, and what the optimizer has seen of them.

use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::rc::Rc;

use super::table::Table;
use super::version::Version;
use crate::eval::Rollout;
use crate::tasks::{Splits, Task};

/// Requests that may show one failure. Each tells how the last attempt at it went. With fewer, small suites gain less.
const MOST_SHOWINGS: usize = 4;

/// A task that the optimizer may read. Only `OpenTasks` makes one, and only from the train split.
#[derive(Clone, Copy)]
pub struct TrainTask<'a>(&'a Task);

impl<'a> TrainTask<'a> {
    pub fn task(self) -> &'a Task {
        self.0
    }
}

impl Deref for TrainTask<'_> {
    type Target = Task;

    fn deref(&self) -> &Task {
        self.0
    }
}

/// One rollout of a train task.
#[derive(Clone)]
pub struct Example<'a> {
    pub task: TrainTask<'a>,
    pub rollout: Rc<Rollout>,
}

/// All tasks but the sealed ones, in an order that the seed sets.
pub struct OpenTasks<'a> {
    train: Vec<&'a Task>,
    pub val: Vec<&'a Task>,
    /// How often each failure was shown, by its task's id and then by what its checks said.
    showings: HashMap<&'a str, HashMap<String, usize>>,
    /// The tasks whose results a request was chosen from, whether or not it showed them.
    seen: HashSet<&'a str>,
}

impl<'a> OpenTasks<'a> {
    pub fn new(splits: &'a Splits, seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let [train, val] = [&splits.train, &splits.val].map(|tasks| {
            let mut tasks: Vec<&Task> = tasks.iter().collect();
            dice.shuffle(&mut tasks);
            tasks
        });
        Self { train, val, showings: HashMap::new(), seen: HashSet::new() }
    }

    pub fn train(&self) -> impl Iterator<Item = TrainTask<'a>> + Clone + use<'_, 'a> {
        self.train.iter().copied().map(TrainTask)
    }

    pub fn all(&self) -> Vec<&'a Task> {
        [&self.train[..], &self.val].concat()
    }

    pub fn retain(&mut self, keep: impl Fn(&Task) -> bool) {
        self.train.retain(|task| keep(task));
        self.val.retain(|task| keep(task));
    }

    /// A version's latest result on each train task that it has done.
    pub fn results(&self, table: &Table, version: &Version) -> Vec<Example<'a>> {
        self.train().filter_map(|task| Some(Example { rollout: table.latest(version, &task)?.clone(), task })).collect()
    }

    /// Notes a request that showed some failures, out of all of a version's results.
    pub fn note_request(&mut self, shown: &[Example<'a>], results: &[Example<'a>]) {
        self.seen.extend(results.iter().map(|it| it.task.task().id.as_str()));
        for Example { task, rollout } in shown {
            *self.showings.entry(&task.task().id).or_default().entry(rollout.complaint()).or_default() += 1;
        }
    }

    pub fn showings(&self, Example { task, rollout }: &Example) -> usize {
        self.showings.get(task.id.as_str()).and_then(|all| all.get(&rollout.complaint())).copied().unwrap_or(0)
    }

    pub fn is_given_up(&self, failure: &Example) -> bool {
        self.showings(failure) >= MOST_SHOWINGS
    }

    /// Gives another model one attempt at each failure.
    pub fn reopen(&mut self) {
        self.showings.values_mut().flat_map(HashMap::values_mut).for_each(|it| *it = (*it).min(MOST_SHOWINGS - 1));
    }

    /// The order of a race. A candidate may be fitted to the tasks behind its request, so the others come first. Next
    /// come those that the leader has done, whose side is then free, and last those that have been run most.
    pub fn race_order(&self, table: &Table, leader: &Version) -> Vec<&'a Task> {
        let mut tasks = self.all();
        tasks.sort_by_cached_key(|task| {
            (self.seen.contains(task.id.as_str()), table.latest(leader, task).is_none(), table.times_run(task))
        });
        tasks
    }
}
