//! Buying rollouts: every step spends through here, inside what later steps need to finish.

use super::ledger::Sample;
use super::{CONFIRMATION_CALLS, Engine, Event, GateRule, Method, SMALLEST_ROUND, Step, Trace, Version};
use crate::eval::{Halt, Job, Rollout, Sampling};
use crate::tasks::Task;
use crate::text::clip;

/// Rollouts that a race usually needs, for each repeat.
const USUAL_RACE: usize = 32;
const LONGEST_STORED_OUTPUT: usize = 16_000;
const LONGEST_STORED_PROMPT: usize = 2_000;

pub struct Want<'a> {
    pub version: Version,
    pub task: &'a Task,
    pub sampling: Sampling,
}

impl<'a> Want<'a> {
    pub fn new(version: &Version, task: &'a Task, sampling: Sampling) -> Self {
        Self { version: version.clone(), task, sampling }
    }
}

impl<'a> Engine<'a> {
    /// How many rollouts a step may still buy.
    pub(super) fn room(&mut self, step: Step) -> Result<usize, Halt> {
        let allowance = self.evaluator.caller.allowance()?;
        self.allowance = allowance;
        let (left, total) = (allowance.left / self.calls_a_rollout, allowance.total / self.calls_a_rollout);
        let (confirmation, race) = match self.policy.gate {
            GateRule::Confirm if self.policy.method == Method::Evolve => {
                (if total >= CONFIRMATION_CALLS + 2 * SMALLEST_ROUND { CONFIRMATION_CALLS } else { 0 }, 0)
            }
            GateRule::Confirm if self.policy.method == Method::Shrink => {
                (self.confirmation.reserve_to_shrink(total, self.policy.margin), 0)
            }
            GateRule::Confirm => (
                self.confirmation.reserve(total) * (1 + usize::from(self.evaluator.caller.peers())),
                USUAL_RACE.min(2 * self.val.len()),
            ),
            GateRule::Strict => (0, 2 * self.val.len()),
        };
        Ok(left.saturating_sub(match step {
            Step::Probe | Step::Confirm => 0,
            Step::Gate => confirmation,
            _ => confirmation + race * self.policy.repeats,
        }))
    }

    /// The rollouts that some skills lack to have `count` samples of each task.
    pub(super) fn lacking<'t>(
        &self,
        sides: &[&Version],
        tasks: &[&'t Task],
        count: usize,
        sampling: Sampling,
    ) -> Vec<Want<'t>> {
        let mut wants = Vec::new();
        for (side, task) in sides.iter().flat_map(|side| tasks.iter().map(move |task| (side, task))) {
            wants.extend((self.ledger.samples(side, task).len()..count).map(|_| Want::new(side, task, sampling)));
        }
        wants
    }

    /// Buys all of some rollouts, or none if the step has no room for them.
    pub(super) async fn buy(&mut self, step: Step, wants: &[Want<'_>]) -> Result<Option<Vec<Rollout>>, Halt> {
        if wants.is_empty() {
            return Ok(Some(Vec::new()));
        }
        if self.room(step)? < wants.len() {
            return Ok(None);
        }
        self.announce(step);
        let jobs: Vec<Job> =
            wants.iter().map(|it| Job { skill: &it.version.document, task: it.task, sampling: it.sampling }).collect();
        let rollouts = self.evaluator.run(&jobs).await?;
        let unmeasured = rollouts.iter().filter(|rollout| rollout.grade().is_none()).count();
        if unmeasured * 2 > rollouts.len() || (step == Step::Confirm && unmeasured > 0) {
            // A candidate that breaks calls just loses. A server that broke must stop the run.
            self.probe().await?;
        }
        for (want, rollout) in wants.iter().zip(&rollouts) {
            self.ledger.add(&want.version, want.task, Sample { rollout: rollout.clone(), sampling: want.sampling });
            self.traces += 1;
            self.round.rollouts.push(Trace {
                number: self.traces,
                step,
                task: want.task.id.clone(),
                prompt: clip(&want.task.prompt, LONGEST_STORED_PROMPT),
                skill: want.version.commit.clone(),
                rollout: Rollout { output: clip(&rollout.output, LONGEST_STORED_OUTPUT), ..rollout.clone() },
            });
        }
        Ok(Some(rollouts))
    }

    pub(super) async fn probe(&self) -> Result<(), Halt> {
        // A prompt that the target has answered before, if there is one, so that only the server is on trial.
        let answered = self.train.iter().enumerate().find(|(task, _)| self.study.has_score(*task));
        let task = answered.map_or(&self.train[0], |(_, task)| task);
        self.evaluator.probe(&self.incumbent.document, task).await
    }

    pub(super) fn announce(&self, step: Step) {
        (self.observer)(Event::Step { round: self.round.number, step });
    }

    pub(super) fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            (self.observer)(Event::Warning(&warning));
            self.warnings.push(warning);
        }
    }
}
