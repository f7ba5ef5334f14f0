//! How each task did before and after a run.

use std::collections::BTreeMap;

use crate::record::{LoggedRollout, Step};
use crate::stats::mean;
use crate::store::RunRecord;

pub struct Movement<'a> {
    pub task: &'a str,
    /// The mean before, and after.
    pub scores: [f64; 2],
    /// A rollout from each side that shows the change.
    pub samples: [&'a LoggedRollout; 2],
}

impl Movement<'_> {
    /// Whether it moved up, for a sign of 1, or down, for -1.
    pub fn went(&self, sign: f64) -> bool {
        sign * (self.scores[1] - self.scores[0]) > 1e-9
    }
}

/// Each task that ran on both sides: those of the confirmation, if there was one.
pub fn movements<'a>(record: &RunRecord, traces: &'a [LoggedRollout]) -> Vec<Movement<'a>> {
    let proposal = record.conclusion.as_ref().and_then(|it| it.proposal.as_ref());
    let is_sealed = traces.iter().any(|trace| trace.step == Step::Confirm);
    let mut by_task: BTreeMap<&str, [Vec<(f64, &LoggedRollout)>; 2]> = BTreeMap::new();
    for trace in traces.iter().filter(|trace| !is_sealed || trace.step == Step::Confirm) {
        // In a small suite's run of 0.2.0, each task met the version of its time.
        let is_after = Some(&trace.skill) == proposal || (is_sealed && trace.skill != record.best);
        if is_after || trace.skill == record.best || trace.skill == record.start {
            let scored = trace.rollout.score(record.policy.metric).map(|score| (score, trace));
            by_task.entry(&trace.task).or_default()[usize::from(is_after)].extend(scored);
        }
    }
    let movement = |(task, [before, after]): (&'a str, [Vec<(f64, &'a LoggedRollout)>; 2])| {
        let scores = [mean(before.iter().map(|it| it.0))?, mean(after.iter().map(|it| it.0))?];
        let extreme = |side: &[(f64, &'a LoggedRollout)], sign: f64| {
            side.iter().max_by(|a, b| (sign * a.0).total_cmp(&(sign * b.0))).map(|it| it.1)
        };
        let rise = scores[1] - scores[0];
        Some(Movement { task, scores, samples: [extreme(&before, -rise)?, extreme(&after, rise)?] })
    };
    by_task.into_iter().filter_map(movement).collect()
}
