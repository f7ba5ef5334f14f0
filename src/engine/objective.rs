//! What makes one version better than another.

use super::table::Table;
use super::version::Version;
use crate::record::{Fate, Goal, Method};
use crate::stats::{LEAST_SAVING, Paired};
use crate::tasks::Task;
use crate::text::count;

/// In standard errors: a lead that two equal versions show one time in six, and one that they show one time in forty.
pub const LIKELY: f64 = 1.0;
pub const CLEAR: f64 = 2.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Objective {
    Score,
    Cost(Goal),
    /// A shorter text. Every candidate is shorter, so only the check for broken tasks decides.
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

    /// `tasks` are all that it was tried on, and `raced` those of its race.
    pub fn why_it_won(self, table: &Table, sides: [&Version; 2], tasks: &[&Task], raced: &[&Task]) -> String {
        let paired = &table.paired(sides, raced);
        let is_unopposed = raced.iter().any(|task| table.samples(sides[0], task).is_empty());
        match self {
            Self::Size => format!("none of the {} that need the skill broke", count(tasks.len(), "task")),
            Self::Wording => format!("not clearly worse than the earlier wording{}", tally(paired)),
            Self::Cost(goal) => {
                let costs = table.costs(sides, tasks, |it| goal.cost_of_pass(it));
                let saving = costs.change().map_or(0.0, |change| 100.0 * change.saving());
                format!("it saved {saving:.0}% in {} on {}, and broke none", goal.unit(), count(costs.tasks(), "task"))
            }
            Self::Score if is_unopposed => "it fixed more tasks than it failed".into(),
            Self::Score if paired.rose() => format!("it won its race{}", tally(paired)),
            Self::Score if paired.fell() => {
                format!("it fixed more tasks than it broke{}", tally(paired))
            }
            Self::Score => format!("it held level in its race{}", tally(paired)),
        }
    }

    /// A candidate that is rejected may not be proposed again. One that is set aside may.
    pub fn why_it_lost(self, is_behind: bool, has_winner: bool) -> (Fate, &'static str) {
        match self {
            Self::Wording => (Fate::Rejected, "worse than the earlier wording"),
            Self::Cost(_) => (if is_behind { Fate::Rejected } else { Fate::SetAside }, "it showed no saving"),
            _ if is_behind => (Fate::Rejected, "it lost its race"),
            _ if has_winner => (Fate::SetAside, "another candidate did better"),
            _ => (Fate::SetAside, "it did no better in its race"),
        }
    }
}

/// ": 50% -> 75% on 8 tasks (3 better, 1 worse)"
pub fn tally(paired: &Paired) -> String {
    paired.comparison().map_or_else(String::new, |it| {
        let [before, after] = [it.baseline, it.candidate].map(|score| 100.0 * score);
        format!(
            ": {before:.0}% -> {after:.0}% on {} ({} better, {} worse)",
            count(it.tasks, "task"),
            it.better,
            it.worse
        )
    })
}

/// The sum of some gains and a head start, in standard errors. The largest gain counts twice in the error, so that a
/// single task is never a likely lead.
pub fn z_score(gains: &[f64], head_start: f64) -> f64 {
    let squares = || gains.iter().map(|gain| gain * gain);
    let error = (squares().sum::<f64>() + squares().fold(0.0, f64::max)).sqrt();
    let sum = gains.iter().sum::<f64>() + head_start;
    if sum.abs() < 1e-9 { 0.0 } else { sum / error }
}
