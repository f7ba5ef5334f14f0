//! Tasks from the transcripts that agents save. It reads them a line at a time, calls nothing and changes nothing.
//!
//! Each agent's own reader is in `agents`. It tells a `Session` what was said and done.

mod action;
mod basket;
mod episode;
mod feedback;
mod findings;
mod message;
mod records;
mod recurrence;
mod refusal;
mod rewinds;
mod scan;
mod search;
mod session;
mod skip;
mod work;

pub use episode::{Episode, Reception, Unspoken};
pub use feedback::Remark;
pub use findings::{Complaint, Exchange, Harvest};
pub use message::{inside, text_of};
pub use rewinds::Step;
pub use scan::Scan;
pub use search::{Search, Verdicts};
pub use session::Session;
pub use skip::Skip;
pub use work::Work;

/// A secret that is cut in two is no longer known for one, so a text is redacted before it is cut.
fn redacted_if_long(text: &str, limit: usize) -> String {
    const LONGEST_SECRET: usize = 4_000;
    if text.len() <= limit {
        text.to_owned()
    } else {
        crate::redact::redact(&crate::text::clip(text, 2 * (limit + LONGEST_SECRET)))
    }
}

fn excerpt(text: &str, limit: usize) -> String {
    crate::text::clip(&redacted_if_long(text, limit), limit)
}
