//! How much an optimizer can be shown.

use crate::model::Spec;
use crate::record::{Policy, ProposerKind};

/// With no more tokens than this, the method and a few whole failures leave no room for an answer.
const SMALL_WINDOW: u64 = 8_192;
/// A token is three or four bytes, so this leaves about half of the window for thinking and the answer.
const BYTES_A_TOKEN: f64 = 1.5;

/// The bytes that one request to an optimizer may hold.
pub fn evidence_bytes(policy: &Policy, optimizer: &Spec) -> usize {
    (policy.window.unwrap_or(optimizer.window()) as f64 * BYTES_A_TOKEN) as usize
}

/// Whether it is asked for one rule at a time from the start.
pub fn has_small_window(policy: &Policy, optimizer: &Spec) -> bool {
    match policy.proposer {
        ProposerKind::Auto => policy.window.unwrap_or(optimizer.window()) <= SMALL_WINDOW,
        kind => kind == ProposerKind::Simple,
    }
}
