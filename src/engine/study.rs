//! What the run knows of each train task: whether it fails, how surely, and how often that was tried.

use crate::eval::{Metric, Rollout};

/// A task that no edit can fix must not take the whole budget.
const MOST_ATTEMPTS: usize = 5;

#[derive(Clone, Default)]
struct Standing {
    passes: u32,
    failures: u32,
    /// Failures since the last pass.
    streak: u32,
    /// Passes and failures under edits that were found to be harmless.
    witnessed: [u32; 2],
    /// How often the optimizer has read it.
    attempts: usize,
    /// The incumbent's latest result, or an earlier incumbent's.
    latest: Option<Rollout>,
    /// The latest failure that no kept edit is about.
    open_failure: Option<Rollout>,
}

#[derive(Clone)]
pub struct Study {
    standings: Vec<Standing>,
}

impl Study {
    pub fn new(tasks: usize) -> Self {
        Self { standings: vec![Standing::default(); tasks] }
    }

    pub fn observe(&mut self, task: usize, rollout: &Rollout) {
        let standing = &mut self.standings[task];
        match rollout.passed() {
            Some(true) => (standing.passes, standing.streak) = (standing.passes + 1, 0),
            Some(false) => (standing.failures, standing.streak) = (standing.failures + 1, standing.streak + 1),
            None => return standing.attempts += 1,
        }
        standing.latest = Some(rollout.clone());
        if standing.streak > 0 {
            standing.open_failure = Some(rollout.clone());
        }
    }

    /// Starts a task afresh under an edit that is about it, with the benefit of the doubt if the edit `cures`.
    pub fn cover(&mut self, task: usize, cures: bool) {
        let standing = &mut self.standings[task];
        (standing.failures, standing.streak, standing.open_failure) = (0, 0, None);
        standing.passes = if cures { 2 } else { standing.passes.min(1) };
    }

    /// One failure of a task that also passes may be luck, and an edit that "fixes" it would be too.
    pub fn is_failing(&self, task: usize) -> bool {
        let Standing { passes, streak, .. } = self.standings[task];
        streak > passes.min(1)
    }

    pub fn chance_of_failing(&self, task: usize) -> f64 {
        match self.standings[task] {
            _ if self.is_failing(task) => 0.9,
            Standing { streak: 1.., .. } => 0.45,
            Standing { passes: 0, .. } => 0.5,
            Standing { passes, failures, .. } => (f64::from(failures) + 0.3) / f64::from(passes + failures + 2),
        }
    }

    /// Whether all that is known of it is one failure.
    pub fn is_unverified(&self, task: usize) -> bool {
        self.is_failing(task) && self.standings[task].streak == 1
    }

    pub fn witness(&mut self, task: usize, passed: bool) {
        self.standings[task].witnessed[usize::from(!passed)] += 1;
    }

    /// The chance that it passes under an edit that does it no harm.
    pub fn reliability(&self, task: usize) -> f64 {
        let Standing { passes, failures, witnessed, .. } = self.standings[task];
        let (passes, failures) = (f64::from(passes + witnessed[0]), f64::from(failures + witnessed[1]));
        (passes + 1.4) / (passes + failures + 2.0)
    }

    pub fn passed(&self, task: usize) -> Option<bool> {
        self.standings[task].latest.as_ref()?.passed()
    }

    pub fn has_score(&self, task: usize) -> bool {
        self.passed(task).is_some()
    }

    /// What it scored when it last failed, if it has.
    pub fn failing_score(&self, task: usize, metric: Metric) -> Option<f64> {
        self.standings[task].open_failure.as_ref()?.score(metric)
    }

    pub fn attempts(&self, task: usize) -> usize {
        self.standings[task].attempts
    }

    pub fn is_given_up(&self, task: usize) -> bool {
        self.attempts(task) >= MOST_ATTEMPTS
    }

    pub fn attempt(&mut self, task: usize) {
        self.standings[task].attempts += 1;
    }

    /// Gives another model one attempt at each task.
    pub fn reopen(&mut self) {
        self.standings.iter_mut().for_each(|standing| standing.attempts = standing.attempts.min(MOST_ATTEMPTS - 1));
    }
}
