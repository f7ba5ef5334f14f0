//! Tasks from the transcripts that agents save. It reads them a line at a time, calls nothing and changes nothing.
//!
//! Each agent's own reader is in `agents`. It tells a `Session` what was said and done.

mod action;
mod basket;
mod episode;
mod feedback;
mod findings;
mod message;
mod recurrence;
mod scan;
mod search;
mod session;
mod skip;
mod work;

pub use episode::{Episode, Reception, Unspoken};
pub use feedback::Remark;
pub use findings::{Complaint, Exchange, Harvest};
pub use message::{inside, text_of};
pub use scan::Scan;
pub use search::{Search, Verdicts};
pub use session::Session;
pub use skip::Skip;
pub use work::Work;
