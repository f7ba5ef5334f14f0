//! Changes that a review corrected. What had to be said shows a team's conventions.

use std::sync::LazyLock;

use regex::Regex;

use super::change::{branch_of, reverted};
use super::{CommitDiff, Lead, LeadKind};
use crate::error::Result;
use crate::git::{Id, Repo, ReviewComment};
use crate::text::{clip, one_line};

/// How far back a `fixup!` looks for its commit.
const FARTHEST_TARGET: usize = 50;
const MOST_CRITERIA: usize = 8;
const LONGEST_CORRECTION: usize = 4_000;

static FOLLOW_UP: LazyLock<Regex> = LazyLock::new(|| {
    let answers = r"\b(address|apply|applie|incorporat|respond|resolv|fix|after|per|from)\w*\b.{0,30}\b(reviews?|reviewers?|feedback|suggestions?|pr comments?|nits?)\b";
    Regex::new(&format!(r"(?i)^(fixup|squash|amend)! |^(nits?|review|pr feedback|address comments)\b|\breview (comments|feedback|fixes)\b|{answers}")).expect("a valid pattern")
});

pub struct CodeReview {
    /// The change as its author first wrote it.
    pub first_draft: String,
    /// The message and the diff of each commit that corrected it. A revert has no diff.
    pub corrections: Vec<(String, String)>,
    pub comments: Vec<ReviewComment>,
}

impl CodeReview {
    /// A rubric in the reviewers' own words.
    pub fn criteria(&self) -> Vec<String> {
        let comments = self.comments.iter().map(|it| {
            format!(
                "The diff gives no cause for this comment of a reviewer on {}: {}",
                it.path,
                one_line(&it.body, 600)
            )
        });
        let corrections = self.corrections.iter().filter_map(|(message, diff)| match diff.is_empty() {
            false => Some(format!(
                "The diff would not need this correction, which a review led to:\n{message}\n{}",
                clip(diff, LONGEST_CORRECTION)
            )),
            true => {
                let reasons: Vec<&str> =
                    message.lines().skip(1).filter(|line| !line.starts_with("This reverts commit")).collect();
                let reason = one_line(&reasons.join(" "), 600);
                (!reason.is_empty()).then(|| {
                    format!("The diff does not have the fault for which an earlier attempt was reverted: {reason}")
                })
            }
        });
        comments.chain(corrections).take(MOST_CRITERIA).collect()
    }
}

fn subject(message: &str) -> &str {
    message.lines().next().unwrap_or_default().trim()
}

/// The task that the review of a commit gives, if there was one. `earlier` are its first parents, the nearest first.
pub fn reviews_of(
    repo: &Repo,
    change: &CommitDiff,
    earlier: &[Id],
    comments: Vec<ReviewComment>,
) -> Result<Option<Lead>> {
    let message = repo.commit(change.to)?.message;
    let lead = |drafted: &CommitDiff, position, message, reference, corrections| {
        let review = CodeReview {
            first_draft: drafted.patch.clone() + &drafted.test_patch,
            corrections,
            comments: comments.clone(),
        };
        let is_usable = !drafted.is_too_large() && !review.first_draft.is_empty();
        is_usable.then_some(Lead {
            source: change.to,
            start: drafted.from,
            position,
            message,
            reference,
            kind: LeadKind::Review(review),
        })
    };
    let diff = |change: &CommitDiff| change.patch.clone() + &change.test_patch;
    if let Some(at) = target_of(repo, &message, earlier)? {
        let Some(parent) = earlier.get(at + 1) else { return Ok(None) };
        let drafted = CommitDiff::between(repo, *parent, earlier[at])?;
        let (correction, reference) = match reverted(&message) {
            Some(_) => (String::new(), String::new()),
            None => (diff(change), diff(&drafted) + &diff(change)),
        };
        return Ok(lead(
            &drafted,
            earlier.len() - at - 1,
            drafted.message(repo)?,
            reference,
            vec![(message.trim().to_owned(), correction)],
        ));
    }
    let mut corrections = Vec::new();
    let mut asked = Vec::new();
    let mut draft_end = None;
    for (at, id) in branch_of(repo, change.to)?.into_iter().enumerate() {
        let commit = repo.commit(id)?;
        if at > 0 && FOLLOW_UP.is_match(subject(&commit.message)) {
            corrections
                .push((commit.message.trim().to_owned(), diff(&CommitDiff::between(repo, commit.parents[0], id)?)));
            draft_end = draft_end.or(Some(commit.parents[0]));
        } else if corrections.is_empty() {
            asked.push(commit.message.trim().to_owned());
        }
    }
    corrections.retain(|(_, diff)| !diff.is_empty());
    if corrections.is_empty() && comments.is_empty() {
        return Ok(None);
    }
    // A follow-up's message would give its correction away, and a squash lists those in its body.
    let asked = if asked.is_empty() { subject(&message).to_owned() } else { asked.join("\n\n") };
    let mut found = lead(change, earlier.len(), asked, diff(change), corrections);
    if let (Some(Lead { kind: LeadKind::Review(review), .. }), Some(end)) = (&mut found, draft_end) {
        review.first_draft =
            diff(&CommitDiff::between(repo, repo.merge_base(change.from, end).unwrap_or(change.from), end)?);
    }
    Ok(found)
}

/// The place among `earlier` of the commit that a message corrects.
fn target_of(repo: &Repo, message: &str, earlier: &[Id]) -> Result<Option<usize>> {
    if let Some(target) = reverted(message) {
        return Ok(earlier.iter().position(|id| *id == target));
    } else if !FOLLOW_UP.is_match(subject(message)) || subject(message).starts_with("Merge ") {
        return Ok(None);
    }
    let named = subject(message).rsplit_once("! ").map(|(_, named)| named);
    for (at, id) in earlier.iter().enumerate().take(FARTHEST_TARGET) {
        let own = repo.commit(*id)?.message;
        if !FOLLOW_UP.is_match(subject(&own)) && named.is_none_or(|named| subject(&own).starts_with(named)) {
            return Ok(Some(at));
        }
    }
    Ok(None)
}

#[test]
fn follow_ups_are_told_from_work_on_a_feature_called_review() {
    let follow_ups = [
        "fixup! Add a till",
        "Address review comments",
        "Apply suggestions from code review",
        "nit: spacing",
        "PR feedback",
    ];
    assert_eq!(follow_ups.into_iter().find(|it| !FOLLOW_UP.is_match(it)), None);
    assert_eq!(
        ["Add a review page", "Fix the preview", "Parse an address", "Strip comments"]
            .into_iter()
            .find(|it| FOLLOW_UP.is_match(it)),
        None
    );
}
