//! Every rollout of a run, by skill and task, so that none is bought twice.

use std::collections::{BTreeMap, HashMap};

use super::Version;
use crate::eval::stats::Paired;
use crate::eval::{Metric, Rollout, Sampling};
use crate::tasks::Task;

/// Repeats that must all agree before the target counts as deterministic.
const STEADY_AFTER: usize = 8;
/// Outputs that must all agree across skills before the target is suspected of ignoring them.
const FLAT_AFTER: usize = 24;

pub struct Sample {
    pub rollout: Rollout,
    pub sampling: Sampling,
}

#[derive(Clone, Copy, Default)]
struct Agreement {
    same: usize,
    different: usize,
}

impl Agreement {
    fn note(&mut self, same: bool) {
        *if same { &mut self.same } else { &mut self.different } += 1;
    }

    fn is_total(self, at_least: usize) -> bool {
        self.different == 0 && self.same >= at_least
    }
}

#[derive(Default)]
pub struct Ledger {
    /// By task id, then by the skill's digest.
    samples: HashMap<String, BTreeMap<String, Vec<Sample>>>,
    across_repeats: Agreement,
    across_skills: Agreement,
}

impl Ledger {
    pub fn add(&mut self, version: &Version, task: &Task, sample: Sample) {
        let (by_skill, skill) = (self.samples.entry(task.id.clone()).or_default(), version.document.digest());
        let measured = |sample: &&Sample| sample.rollout.grade().is_some();
        if measured(&&sample) {
            let same = |earlier: &Sample| earlier.rollout.output == sample.rollout.output;
            if let Some(repeated) = by_skill.get(skill).and_then(|samples| samples.iter().find(measured)) {
                self.across_repeats.note(same(repeated));
            } else if let Some(other) = by_skill.values().flatten().find(measured) {
                self.across_skills.note(same(other));
            }
        }
        by_skill.entry(skill.to_owned()).or_default().push(sample);
    }

    pub fn samples(&self, version: &Version, task: &Task) -> &[Sample] {
        let by_skill = self.samples.get(&task.id);
        by_skill.and_then(|by_skill| by_skill.get(version.document.digest())).map_or(&[], Vec::as_slice)
    }

    pub fn scores(&self, version: &Version, task: &Task, metric: Metric) -> Vec<Option<f64>> {
        self.samples(version, task).iter().map(|sample| sample.rollout.score(metric)).collect()
    }

    /// Two skills on the tasks that both have run. Tasks with one prompt count as one.
    pub fn paired(&self, sides: [&Version; 2], tasks: &[&Task], metric: Metric) -> Paired {
        let mut by_prompt: BTreeMap<String, [Vec<Option<f64>>; 2]> = BTreeMap::new();
        for task in tasks {
            let [baseline, candidate] = sides.map(|side| self.scores(side, task, metric));
            if !baseline.is_empty() && !candidate.is_empty() {
                let scores = by_prompt.entry(task.key()).or_default();
                scores[0].extend(baseline);
                scores[1].extend(candidate);
            }
        }
        let mut paired = Paired::default();
        by_prompt.values().for_each(|[baseline, candidate]| paired.add(baseline, candidate));
        paired
    }

    /// Whether the target repeats itself, so that a second sample buys nothing.
    pub fn is_steady(&self) -> bool {
        self.across_repeats.is_total(STEADY_AFTER)
    }

    /// Whether no change of skill has yet changed an output.
    pub fn is_flat(&self) -> bool {
        self.across_skills.is_total(FLAT_AFTER)
    }
}
