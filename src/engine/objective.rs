//! What makes one version better than another.

use super::table::Table;
use super::version::Version;
use crate::record::{Goal, Method};
use crate::stats::LEAST_SAVING;
use crate::tasks::Task;

/// In standard errors: a lead that two equal versions show one time in six, and one that they show one time in forty.
pub const LIKELY: f64 = 1.0;
pub const CLEAR: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Objective {
    Score,
    Cost(Goal),
    /// A shorter text. Every candidate is one, so all tie, and it remains to see that they break nothing.
    Size,
    /// A person's own words, whose score only must not be clearly lower.
    Wording,
}

impl Objective {
    pub fn of(method: &Method) -> Self {
        match method {
            Method::Economize { goal, .. } => Self::Cost(*goal),
            Method::Shrink { .. } => Self::Size,
            Method::Reword | Method::Correct => Self::Wording,
            Method::Run | Method::Sleep { .. } | Method::Evolve { .. } => Self::Score,
        }
    }

    /// What the second version gains over the first, on each task that both have done.
    pub fn gains(self, table: &Table, sides: [&Version; 2], tasks: &[&Task]) -> Vec<f64> {
        let scores = table.paired_by(sides, tasks, |rollout| table.credit(rollout)).differences();
        match self {
            Self::Score | Self::Wording => scores,
            Self::Size => vec![0.0; scores.len()],
            Self::Cost(goal) => {
                // A task that is lost outweighs several savings.
                let costs = table.costs(sides, tasks, |it| goal.cost_of_pass(it));
                scores.into_iter().chain(costs.shares(LEAST_SAVING).differences()).collect()
            }
        }
    }

    /// The lead that a candidate needs to take over. One that saves nothing would only add text and risk, and the
    /// owner's lines go only for a clear saving.
    pub fn bar(self, removes_owners_lines: bool) -> f64 {
        match self {
            Self::Score | Self::Size => 0.0,
            Self::Cost(_) if removes_owners_lines => CLEAR,
            Self::Cost(_) => LIKELY,
            Self::Wording => -CLEAR,
        }
    }

    /// Whether a winner may break no task at all. A higher score may break a few, if it mends more.
    pub fn forbids_harm(self) -> bool {
        matches!(self, Self::Cost(_) | Self::Size)
    }
}

/// The sum of some gains and a head start, in standard errors. The largest gain counts twice in the error, so that a
/// single task is never a likely lead.
pub fn lead(gains: &[f64], head_start: f64) -> f64 {
    let squares = || gains.iter().map(|gain| gain * gain);
    let error = (squares().sum::<f64>() + squares().fold(0.0, f64::max)).sqrt();
    let sum = gains.iter().sum::<f64>() + head_start;
    if sum.abs() < 1e-9 { 0.0 } else { sum / error }
}
