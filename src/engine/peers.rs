//! With several targets, the first is trained for, and a candidate may regress on none of the others.

use super::measure::Want;
use super::{Engine, Step, Version};
use crate::eval::{Halt, Role, Sampling};
use crate::tasks::Task;

const MOST_TASKS: usize = 40;

impl Engine<'_> {
    /// Why a candidate cannot be kept, if it cannot.
    pub(super) async fn regression(
        &mut self,
        step: Step,
        sides: [&Version; 2],
        tasks: &[&Task],
    ) -> Result<Option<String>, Halt> {
        let (sampling, bar) = if step == Step::Confirm { (Sampling::Fresh, -1.65) } else { (Sampling::Reusable, -1.3) };
        let peers = self.evaluator.caller.peers();
        for peer in 1..=peers {
            let label = &self.evaluator.caller.spec(Role::target(peer)).label;
            let room = self.room(step)? / 2 / usize::from(peers - peer + 1);
            let on_peer = |task: &&Task| Task { id: format!("{}@{}", task.id, peer + 1), peer, ..(*task).clone() };
            let tasks: Vec<Task> = tasks.iter().take(MOST_TASKS.min(room).max(1)).map(on_peer).collect();
            let tasks: Vec<&Task> = tasks.iter().collect();
            let wants: Vec<Want> = self.lacking(&sides, &tasks, 1, sampling);
            if self.buy(step, &wants).await?.is_none() {
                return Ok(Some(format!("the cap left no room to try it on {label}")));
            }
            self.insist_on(sides[0], &tasks)?;
            let paired = self.ledger.paired(sides, &tasks, self.policy.metric);
            // Where a model repeats itself, no loss is noise.
            if paired.z() <= bar || (paired.z() < 0.0 && self.ledger.is_steady()) || paired.candidate_breaks_more() {
                return Ok(Some(format!("it regresses on {label}")));
            }
        }
        Ok(None)
    }
}
