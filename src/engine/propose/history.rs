//! The part of a request that tells what was tried before, and what came of it.

use super::briefing::{Loss, ProposalContext, UNWANTED};
use super::examples::{GLIMPSE, describe};
use crate::record::Rejection;
use crate::text::one_line;

/// Edits of each kind that are listed, and the characters of each.
const MOST_LISTED: usize = 16;
pub const LONGEST_LISTED: usize = 240;

pub fn history(ProposalContext { briefing, rejected, passed_over, .. }: &ProposalContext) -> String {
    let list = |heading: &str, entries: Vec<(String, &str)>| {
        let latest = &entries[entries.len().saturating_sub(MOST_LISTED)..];
        let lines: String =
            latest.iter().map(|(edit, why)| format!("\n{edit} ({})", one_line(why, 2 * LONGEST_LISTED))).collect();
        (!lines.is_empty()).then(|| format!("{heading}:{lines}"))
    };
    let (unwanted, useless): (Vec<&Rejection>, Vec<&Rejection>) = rejected.iter().partition(|it| it.is_final);
    // A candidate that lost is shown whole below, so its edits need no list.
    let is_listed = |feedback: &str| briefing.losses.iter().all(|loss| loss.feedback != feedback);
    let useless = useless.iter().filter(|it| !it.was_bundled && is_listed(&it.feedback));
    let useless = useless
        .map(|it| (it.edit.headline(LONGEST_LISTED), if it.feedback.is_empty() { "no gain" } else { &it.feedback }));
    let passed_over = passed_over.iter().filter(|(_, feedback)| is_listed(feedback));
    let lists = [
        Some(briefing.earlier.join("\n"))
            .filter(|it| !it.is_empty())
            .map(|it| format!("Earlier versions, on the same tasks:\n{it}")),
        list(UNWANTED, unwanted.iter().map(|it| (it.edit.headline(LONGEST_LISTED), it.reason.as_str())).collect()),
        list("These edits were tried and did not help", useless.collect()),
        list(
            "These were not kept, and may be mended or tried again",
            passed_over.map(|(edit, why)| (edit.headline(LONGEST_LISTED), why.as_str())).collect(),
        ),
    ];
    let loss = |Loss { text, feedback, confusions, broken }: &Loss| {
        let broken: String =
            broken.iter().map(|it| format!("\nIt broke this one:\n{}", describe(it, GLIMPSE))).collect();
        format!("This candidate was not kept: {feedback}\n{text}{confusions}{broken}")
    };
    let parts: Vec<String> = lists.into_iter().flatten().chain(briefing.losses.iter().rev().map(loss)).collect();
    match parts.is_empty() {
        true => String::new(),
        false => format!(
            "## Earlier attempts\n\nA candidate races the instructions of its day on a few tasks, most of which you are not shown. \
             In \"50% -> 75%\" the second score is the candidate's. A lead of a task or two may be chance. \
             A diff is against the present instructions.\n\n{}",
            parts.join("\n\n")
        ),
    }
}
