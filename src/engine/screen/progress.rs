//! How far a later rollout of a task has come from a failure.

use crate::engine::table::Table;
use crate::engine::tasks::Example;
use crate::eval::Rollout;

/// The progress of a failure that earns more credit, or whose checks now complain of something else. That saves an edit
/// which mended the first of several faults from being dropped, and earns it no head start.
const PART_WAY: f64 = 0.5;

pub struct Move<'f, 'a> {
    pub failure: &'f Example<'a>,
    /// From 0, for the same failure, to 1, for a pass.
    pub progress: f64,
    /// The change in its score.
    pub gain: f64,
}

impl<'f, 'a> Move<'f, 'a> {
    /// None if the rollout has no score, or says nothing about the failure.
    pub fn of(table: &Table, failure: &'f Example<'a>, rollout: &Rollout) -> Option<Self> {
        if avoids_the_broken_rules(&failure.rollout, rollout) {
            return None;
        }
        let gain = table.credit(rollout)? - table.credit(&failure.rollout)?;
        let has_moved = gain > 0.0 || (gain == 0.0 && rollout.complaint() != failure.rollout.complaint());
        let progress = if !table.falls_short(rollout) { 1.0 } else { PART_WAY * f64::from(has_moved) };
        Some(Self { failure, progress, gain })
    }

    pub fn task(&self) -> &'f str {
        &self.failure.task.id
    }
}

/// Whether a failure broke only rules, and none of them applied to a later rollout. That one has mended nothing, though it may pass.
fn avoids_the_broken_rules(failure: &Rollout, later: &Rollout) -> bool {
    let mut broken = failure.marks().iter().filter(|mark| !mark.passed).peekable();
    broken.peek().is_some() && broken.all(|mark| mark.rule().is_some_and(|id| later.obeyed(id).is_none()))
}

#[test]
fn a_rule_that_did_not_apply_was_not_mended() {
    use crate::engine::script::{failed, marked, passed};
    let [broke, obeyed] = [false, true].map(|it| marked(crate::eval::Mark::new("rule:log", it, String::new)));
    assert!(avoids_the_broken_rules(&broke, &passed()));
    assert!(!avoids_the_broken_rules(&broke, &obeyed) && !avoids_the_broken_rules(&failed("no"), &obeyed));
}
