//! What a run stores of itself. Other clones and later releases read these types, so they only ever gain fields.

mod memory;
mod policy;
mod rollout;
mod round;
mod verdict;

pub use memory::{ExamPlan, LONGEST_ADVICE, Memory, Rejection, Rewording};
pub use policy::{GateRule, Goal, Method, Policy, Prompt, ProposerKind, Schedule};
pub use rollout::LoggedRollout;
pub use round::*;
pub use verdict::{Conclusion, Evidence, Remedy, Saving, Scorecard, Stop, Verdict};
