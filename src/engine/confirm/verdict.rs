//! What a confirmation found.

use std::collections::BTreeMap;

use crate::engine::table::Table;
use crate::engine::version::Version;
use crate::eval::by_repository;
use crate::record::{Evidence, Remedy};
use crate::stats::{mean, spread};
use crate::tasks::{Split, Task};

pub const NO_ROOM: &str = "the cap left no room for the confirmation";
pub const CUT_SHORT: &str = "the cap was reached during the confirmation";
pub const FAILS_CALLS: &str = "more rollouts gave no score with it";

/// Each repository has few sealed tasks, and a false alarm only leaves a result unconfirmed, so this level is lenient.
const LOSS_IN_A_REPOSITORY: f64 = 0.2;

#[derive(Default)]
pub struct Confirmation {
    pub evidence: Option<Evidence>,
    /// Why it is not promoted.
    pub doubt: Option<String>,
    pub remedy: Option<Remedy>,
}

impl Confirmation {
    pub fn unjudged(doubt: impl Into<String>) -> Self {
        Self { doubt: Some(doubt.into()), ..Self::default() }
    }

    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

/// None if the two share no task.
pub fn evidence(
    table: &Table,
    split: Split,
    sides: [&Version; 2],
    tasks: &[&Task],
    repeats: usize,
) -> Option<Evidence> {
    let spread_of_repeats = |side: &Version| {
        let mut by_repeat: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for task in tasks {
            for (repeat, score) in table.scores(side, task).into_iter().take(repeats).enumerate() {
                by_repeat.entry(repeat).or_default().extend(score);
            }
        }
        spread(&by_repeat.into_values().filter_map(mean).collect::<Vec<f64>>())
    };
    let spread = spread_of_repeats(sides[0]).zip(spread_of_repeats(sides[1])).map(Into::into);
    let repositories = by_repository(tasks.iter().copied(), |own| table.paired(sides, own), LOSS_IN_A_REPOSITORY);
    Some(Evidence { repeats, spread, repositories, ..Evidence::new(split, table.paired(sides, tasks).comparison()?) })
}
