//! Measuring a skill: calls under a cap, rollouts, grades and statistics.

mod bisection;
mod budget;
mod cache;
mod calibration;
mod caller;
mod choice;
mod command;
mod complaint;
mod connection;
mod contrast;
mod duel;
mod effort;
mod fetching;
mod grade;
mod journal;
mod judge;
pub mod lines;
mod observer;
mod patterns;
mod profile;
mod quotations;
mod repositories;
mod role;
mod rollout;
mod rule_table;
mod rules;
mod sequential;
mod stage;
mod structured;
mod survey;
mod suspicion;
mod work;

pub use bisection::Bisection;
pub use budget::{Allowance, Budget, Cap, Caps, METERED_REPLY_LIMIT, Spend};
pub use cache::{Cache, CacheSize};
pub use calibration::{Calibration, Specimen};
pub use caller::{Caller, RetryPolicy, Sampling};
pub use choice::Triggering;
pub use contrast::{Contrast, Difference};
pub use duel::Duel;
pub use effort::Effort;
pub use fetching::{FETCHED_FIX, ProjectNames};
pub use grade::{Grade, Mark, Metric, Outcome};
pub use journal::Journal;
pub use observer::{Answered, Observer};
pub use profile::Secrets;
pub use quotations::{LEFT_OUT, Quotations};
pub use repositories::{RepositoryPart, by_repository};
pub use role::Role;
pub use rollout::{Evaluator, Job, Rollout};
pub use rule_table::{RuleResult, RuleRow, RuleVerdict, Tally, rule_table};
pub use sequential::{FIRST_LOOK, Sequence};
pub use stage::{Codebase, Stage, Staging};
pub use structured::{NoAnswer, Question, omit, read_loosely, schema_of};
pub use survey::{ENOUGH_TO_RETIRE, MeanUsage, Score, Survey, run_arm, uncached};

use crate::error::Error;

/// Why no further call may be made.
#[derive(Clone, Debug)]
pub enum Halt {
    Cap(Cap),
    Error(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Error(error) => error,
            Halt::Cap(cap) => Self::unmeasured(format!("{} was reached before a verdict", cap.flag())),
        }
    }
}

/// A value, or the reason why it could not be measured.
pub type Measured<T> = Result<T, String>;
