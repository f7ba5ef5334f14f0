//! What a run stores of itself. Other clones and later releases read these types, so they only ever gain fields.

mod memory;
mod method;
mod policy;
mod rollout;
mod round;
mod verdict;

pub use memory::{LONGEST_ADVICE, Memory, Rejection, Rewording};
pub use method::{Goal, Method, MethodName, Prompt};
pub use policy::{GateRule, Policy, ProposerKind, Schedule};
pub use rollout::LoggedRollout;
pub use round::*;
pub use verdict::{Account, Changes, Conclusion, Evidence, Remedy, Removal, RuleChange, Saving, Stop, Verdict};
