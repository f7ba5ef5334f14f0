//! Every rollout of a run, by skill and task, so that none is paid for twice.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::Version;
use crate::eval::{Metric, Rollout};
use crate::stats::Paired;
use crate::tasks::Task;

/// Repeats that must all agree before the target counts as deterministic. One that changes its reply one time in six
/// gets that far in 5% of runs, and the first disagreement takes it back.
const STEADY_AFTER: usize = 16;
/// Outputs that must all agree across skills before the target is suspected of ignoring them.
const FLAT_AFTER: usize = 16;

pub struct Sample {
    /// The digest of the skill, and the id of the task.
    pub skill: String,
    pub task: String,
    pub rollout: Rc<Rollout>,
}

#[derive(Clone, Copy, Default)]
struct Agreement {
    same: usize,
    has_differed: bool,
}

impl Agreement {
    fn note(&mut self, is_same: bool) {
        self.same += usize::from(is_same);
        self.has_differed |= !is_same;
    }

    fn is_total(self, at_least: usize) -> bool {
        !self.has_differed && self.same >= at_least
    }
}

#[derive(Default)]
pub struct Ledger {
    /// The earliest first.
    pub log: Vec<Sample>,
    /// By task id, then by the skill's digest.
    by_task: HashMap<String, BTreeMap<String, Vec<Rc<Rollout>>>>,
    across_repeats: Agreement,
    across_skills: Agreement,
}

impl Ledger {
    /// A target at temperature 0 counts as deterministic until it is seen not to be.
    pub fn new(is_greedy: bool) -> Self {
        Self {
            across_repeats: Agreement { same: if is_greedy { STEADY_AFTER } else { 0 }, has_differed: false },
            ..Self::default()
        }
    }

    /// The one output of a target that has failed alike on several tasks and with several skills.
    pub fn sole_output(&self) -> Option<&str> {
        let is_varied = self.by_task.len() > 1 && self.by_task.values().any(|skills| skills.len() > 1);
        Rollout::sole_output(self.log.iter().map(|it| &*it.rollout)).filter(|_| is_varied)
    }

    pub fn add(&mut self, version: &Version, task: &Task, rollout: Rc<Rollout>) {
        let by_skill = self.by_task.entry(task.id.clone()).or_default();
        let skill = version.document.digest();
        let is_scored = |rollout: &&Rc<Rollout>| rollout.grade().is_some();
        if is_scored(&&rollout) {
            let is_same =
                |earlier: &Rollout| earlier.output == rollout.output && earlier.trace.diff == rollout.trace.diff;
            if let Some(repeated) = by_skill.get(skill).and_then(|samples| samples.iter().find(is_scored)) {
                // A judge or a check may vary where the target does not.
                self.across_repeats
                    .note(is_same(repeated) && repeated.score(Metric::Soft) == rollout.score(Metric::Soft));
            } else if let Some(other) = by_skill.values().flatten().find(is_scored) {
                self.across_skills.note(is_same(other));
            }
        }
        by_skill.entry(skill.to_owned()).or_default().push(rollout.clone());
        self.log.push(Sample { skill: skill.to_owned(), task: task.id.clone(), rollout });
    }

    pub fn samples(&self, version: &Version, task: &Task) -> &[Rc<Rollout>] {
        let by_skill = self.by_task.get(&task.id);
        by_skill.and_then(|by_skill| by_skill.get(version.document.digest())).map_or(&[], Vec::as_slice)
    }

    /// The latest rollout that has a score.
    pub fn latest(&self, version: &Version, task: &Task) -> Option<&Rc<Rollout>> {
        self.samples(version, task).iter().rfind(|rollout| rollout.grade().is_some())
    }

    pub fn scores(&self, version: &Version, task: &Task, metric: Metric) -> Vec<Option<f64>> {
        self.samples(version, task).iter().map(|rollout| rollout.score(metric)).collect()
    }

    /// Two skills on the tasks that both have run. Tasks with one prompt count as one.
    pub fn paired(&self, sides: [&Version; 2], tasks: &[&Task], metric: Metric) -> Paired {
        let mut by_prompt: BTreeMap<String, [Vec<Option<f64>>; 2]> = BTreeMap::new();
        for task in tasks {
            let [baseline, candidate] = sides.map(|side| self.scores(side, task, metric));
            if !baseline.is_empty() && !candidate.is_empty() {
                let scores = by_prompt.entry(task.unit()).or_default();
                scores[0].extend(baseline);
                scores[1].extend(candidate);
            }
        }
        let mut paired = Paired::default();
        by_prompt.values().for_each(|[baseline, candidate]| paired.add(baseline, candidate));
        paired
    }

    /// Whether the target repeats itself, so that a second sample tells nothing.
    pub fn is_steady(&self) -> bool {
        self.across_repeats.is_total(STEADY_AFTER)
    }

    /// Whether no change of skill has yet changed an output.
    pub fn is_flat(&self) -> bool {
        self.across_skills.is_total(FLAT_AFTER)
    }
}
