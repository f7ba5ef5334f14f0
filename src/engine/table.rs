//! Every rollout of a run, by version and task. All that the search decides, it decides from here.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use super::version::Version;
use crate::eval::{Metric, Rollout};
use crate::stats::{Costs, Paired, mean};
use crate::tasks::Task;

/// Outputs that must all agree before the target is taken to repeat itself, or to ignore the skill. One that changes its
/// reply one time in six gets that far in 5% of runs, and the first disagreement takes it back.
pub const AGREEING_OUTPUTS: usize = 16;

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

    fn is_total(self) -> bool {
        !self.has_differed && self.same >= AGREEING_OUTPUTS
    }
}

pub struct Table {
    /// By task id, then by the text's digest.
    cells: BTreeMap<String, BTreeMap<String, Vec<Rc<Rollout>>>>,
    /// What the run is to raise.
    pub metric: Metric,
    across_repeats: Agreement,
    across_versions: Agreement,
}

impl Table {
    /// A target at temperature 0 is taken to repeat itself until it is seen not to.
    pub fn new(metric: Metric, is_greedy: bool) -> Self {
        let across_repeats = Agreement { same: if is_greedy { AGREEING_OUTPUTS } else { 0 }, has_differed: false };
        Self { cells: BTreeMap::new(), metric, across_repeats, across_versions: Agreement::default() }
    }

    pub fn add(&mut self, version: &Version, task: &Task, rollout: Rc<Rollout>) {
        let column = self.cells.entry(task.id.clone()).or_default();
        let text = version.document.digest();
        let is_scored = |rollout: &&Rc<Rollout>| rollout.grade().is_some();
        if is_scored(&&rollout) {
            let is_same =
                |earlier: &Rollout| earlier.output == rollout.output && earlier.trace.diff == rollout.trace.diff;
            if let Some(repeated) = column.get(text).and_then(|samples| samples.iter().find(is_scored)) {
                // A judge or a check may vary where the target does not.
                self.across_repeats
                    .note(is_same(repeated) && repeated.score(Metric::Soft) == rollout.score(Metric::Soft));
            } else if let Some(other) = column.values().flatten().find(is_scored) {
                self.across_versions.note(is_same(other));
            }
        }
        column.entry(text.to_owned()).or_default().push(rollout);
    }

    pub fn samples(&self, version: &Version, task: &Task) -> &[Rc<Rollout>] {
        let cell = self.cells.get(&task.id).and_then(|column| column.get(version.document.digest()));
        cell.map_or(&[], Vec::as_slice)
    }

    /// How many rollouts a task has, under any version.
    pub fn times_run(&self, task: &Task) -> usize {
        self.cells.get(&task.id).map_or(0, |column| column.values().map(Vec::len).sum())
    }

    /// The latest rollout that has a score.
    pub fn latest(&self, version: &Version, task: &Task) -> Option<&Rc<Rollout>> {
        self.samples(version, task).iter().rfind(|rollout| rollout.grade().is_some())
    }

    pub fn scores(&self, version: &Version, task: &Task) -> Vec<Option<f64>> {
        self.samples(version, task).iter().map(|rollout| rollout.score(self.metric)).collect()
    }

    /// A version's mean on each of some tasks that it has a score on.
    pub fn means<'t>(&self, version: &Version, tasks: impl IntoIterator<Item = &'t Task>) -> Vec<f64> {
        tasks.into_iter().filter_map(|task| mean(self.scores(version, task).into_iter().flatten())).collect()
    }

    /// A version's score on some tasks, by Laplace's rule: with one more pass and one more failure, so that a short run of
    /// passes is not taken for perfection.
    pub fn estimate(&self, version: &Version, tasks: &[&Task]) -> f64 {
        let means = self.means(version, tasks.iter().copied());
        (means.iter().sum::<f64>() + 1.0) / (means.len() + 2) as f64
    }

    /// A score as the search goes by it: partial credit shows progress that a pass or a fail would hide.
    pub fn credit(&self, rollout: &Rollout) -> Option<f64> {
        rollout.score(if self.metric == Metric::Hard { Metric::Mixed } else { self.metric })
    }

    /// Whether it failed, or passed with less than the full score that the run is after.
    pub fn falls_short(&self, rollout: &Rollout) -> bool {
        rollout.passed() == Some(false) || rollout.score(self.metric).is_some_and(|score| score < 1.0)
    }

    /// Both versions' rollouts of each task that both have run. Tasks that count as one are one row.
    fn rows(&self, sides: [&Version; 2], tasks: &[&Task]) -> impl Iterator<Item = [Vec<&Rollout>; 2]> {
        let mut rows: BTreeMap<String, [Vec<&Rollout>; 2]> = BTreeMap::new();
        for task in tasks {
            let cells = sides.map(|side| self.samples(side, task));
            if cells.iter().all(|cell| !cell.is_empty()) {
                let row = rows.entry(task.group_key()).or_default();
                row.iter_mut().zip(cells).for_each(|(side, cell)| side.extend(cell.iter().map(Rc::as_ref)));
            }
        }
        rows.into_values()
    }

    pub fn paired_by(&self, sides: [&Version; 2], tasks: &[&Task], score: impl Fn(&Rollout) -> Option<f64>) -> Paired {
        let mut paired = Paired::default();
        for row in self.rows(sides, tasks) {
            let [before, after]: [Vec<Option<f64>>; 2] = row.map(|side| side.into_iter().map(&score).collect());
            paired.add(&before, &after);
        }
        paired
    }

    pub fn paired(&self, sides: [&Version; 2], tasks: &[&Task]) -> Paired {
        self.paired_by(sides, tasks, |rollout| rollout.score(self.metric))
    }

    /// What each task costs under two versions, going by the rollouts for which `cost` gives one.
    pub fn costs(&self, sides: [&Version; 2], tasks: &[&Task], cost: impl Fn(&Rollout) -> Option<f64>) -> Costs {
        let mut costs = Costs::default();
        self.rows(sides, tasks).for_each(|row| costs.add(row.map(|side| side.into_iter().filter_map(&cost).collect())));
        costs
    }

    /// The share of a version's outputs on some tasks that are its commonest one.
    pub fn sameness(&self, version: &Version, tasks: &[&Task]) -> f64 {
        let outputs = tasks.iter().filter_map(|task| self.latest(version, task));
        commonest_share(outputs.map(|it| (it.output.trim(), &it.trace.diff)))
    }

    /// Whether the target repeats itself, so that a second sample tells nothing.
    pub fn is_steady(&self) -> bool {
        self.across_repeats.is_total()
    }

    /// Whether no change of text has yet changed an output.
    pub fn is_flat(&self) -> bool {
        self.across_versions.is_total()
    }

    /// The one output of a target that has failed alike on several tasks and with several texts.
    pub fn sole_output(&self) -> Option<&str> {
        let is_varied = self.cells.len() > 1 && self.cells.values().any(|column| column.len() > 1);
        let all = self.cells.values().flat_map(BTreeMap::values).flatten();
        Rollout::sole_output(all.map(Rc::as_ref)).filter(|_| is_varied)
    }
}

pub fn commonest_share<T: Eq + std::hash::Hash>(values: impl Iterator<Item = T>) -> f64 {
    let mut counts: HashMap<T, usize> = HashMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.values().max().map_or(0.0, |most| *most as f64 / counts.values().sum::<usize>() as f64)
}
