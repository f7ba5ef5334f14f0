//! What a task takes under two skills.

use serde::{Deserialize, Serialize};

use super::Rollout;
use crate::stats::{CostChange, Costs};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Effort {
    pub tasks: usize,
    pub tokens: CostChange,
    pub seconds: CostChange,
    pub tool_calls: CostChange,
}

impl Effort {
    /// From each task's rollouts on both sides. None if no task has a score on both.
    pub fn of<'r>(rows: impl IntoIterator<Item = [Vec<&'r Rollout>; 2]>) -> Option<Self> {
        let rows: Vec<[Vec<&Rollout>; 2]> = rows.into_iter().collect();
        let costs = |unit: fn(&Rollout) -> f64| {
            let mut costs = Costs::default();
            for row in &rows {
                costs.add(
                    row.each_ref()
                        .map(|side| side.iter().filter(|it| it.grade().is_some()).map(|it| unit(it)).collect()),
                );
            }
            costs
        };
        let tokens = costs(|it| it.tokens as f64);
        Some(Self {
            tasks: tokens.tasks(),
            tokens: tokens.change()?,
            seconds: costs(|it| it.seconds).change()?,
            tool_calls: costs(|it| it.tools.len() as f64).change()?,
        })
    }
}
