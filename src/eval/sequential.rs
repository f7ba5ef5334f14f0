//! Running two skills on more and more tasks, until it is plain which is better.
//!
//! This is the Haybittle-Peto rule: a look before the end stops only at a far lower p-value than the last one needs, so each
//! look adds at most that much to the rate of false verdicts.

use super::survey::extend_arms;
use super::{Evaluator, Halt, Metric, Sampling, Survey};
use crate::skill::Document;
use crate::tasks::Task;

const SETTLED: f64 = 0.001;
/// Tasks before the first look. Ten that all move one way reach `SETTLED`. Each later look has twice as many.
pub const FIRST_LOOK: usize = 12;

#[derive(Clone, Copy)]
pub struct Sequence {
    pub repeats: usize,
    pub metric: Metric,
    /// Sets the order of the tasks. That of the file could put one kind of task first.
    pub seed: u64,
    pub runs_all: bool,
}

impl<'a> Survey<'a> {
    pub fn is_settled(&self) -> bool {
        let [gain, loss] = self.paired().p_values();
        // Whatever is gained in some repositories, the next could show a loss.
        loss <= SETTLED || (gain <= SETTLED && self.rows.iter().all(|(task, _)| task.repo.is_none()))
    }

    /// Every `must_pass` task is among its rows, which are in the order of `tasks`.
    pub async fn take_until_settled(
        evaluator: &Evaluator,
        sides: [&Document; 2],
        tasks: &'a [Task],
        Sequence { repeats, metric, seed, runs_all }: Sequence,
    ) -> Result<Self, Halt> {
        let mut order: Vec<usize> = (0..tasks.len()).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        order.sort_by_key(|at| !tasks[*at].must_pass);
        let mut look = FIRST_LOOK.max(tasks.iter().filter(|task| task.must_pass).count());
        let mut arms = [Vec::new(), Vec::new()];
        loop {
            // A look that could save less than a third of the tasks is not worth its share of the error.
            let end = if runs_all || 3 * look > 2 * tasks.len() { tasks.len() } else { look };
            let wave = &mut order[arms[0].len()..end];
            wave.sort_unstable();
            let wave = Vec::from_iter(wave.iter().map(|at| &tasks[*at]));
            extend_arms(evaluator, sides, &wave, repeats, Sampling::Reusable, &mut arms).await?;
            let mut survey = Self::of(order.iter().map(|at| &tasks[*at]), arms.clone(), repeats, metric);
            if end == tasks.len() || survey.is_settled() {
                let mut rows = Vec::from_iter(order.iter().zip(survey.rows));
                rows.sort_by_key(|(at, _)| **at);
                survey.rows = rows.into_iter().map(|(_, row)| row).collect();
                return Ok(survey);
            }
            look *= 2;
        }
    }
}
