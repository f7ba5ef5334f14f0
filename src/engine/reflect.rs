//! Reflect: the optimizer reads groups of like failures and returns a pool of edits.

use super::consult::Query;
use super::prompts::{Form, MOST_REJECTIONS_SHOWN, Reflection};
use super::proposal::{Brief, Proposal};
use super::roll_out::Failure;
use super::{Engine, Rejection, Source};
use crate::eval::{Halt, Role};

const GROUPS: usize = 4;
/// Rejections in a row after which the optimizer is asked for half as much, until something wins.
const DISCOURAGING: usize = 16;
/// Edits with an anchor that is not there, after which the optimizer is asked only to append.
const CLUMSY_AFTER: usize = 3;

impl<'a> Engine<'a> {
    /// The slow update's `review` is asked in the same breath.
    pub(super) async fn reflect(
        &mut self,
        role: Role,
        failures: Vec<Failure<'a>>,
        review: Vec<Query>,
    ) -> Result<Vec<Proposal>, Halt> {
        let source = if role == Role::Oracle { Source::Oracle } else { Source::Reflection };
        let groups = self.group(failures);
        let mut queries = Vec::new();
        for (place, group) in groups.iter().enumerate() {
            // A rule that contradicts the skill needs a free hand, so some group always gets one.
            let has_turn = self.round.number > 1 && place == self.round.number % GROUPS;
            // A bare rule has no place to go in a skill of several parts, or in one that is full.
            let is_cramped = self.incumbent.document.parts().len() > 1 || self.policy.max_size.is_some();
            let free_hand = !self.is_clumsy(role) && (has_turn || (place == 0 && is_cramped));
            let requirement = shared_requirement(group).filter(|_| !free_hand);
            let breaks_it = |failure: &&Failure| failure.broken().any(|broken| Some(broken) == requirement);
            let same_requirement =
                requirement.map(|_| groups.iter().flatten().filter(breaks_it).map(Failure::index).collect());
            let wording = if place == 1 { Form::Quotation } else { Form::Requirement };
            let form = requirement.map_or_else(|| self.open_form(role), wording);
            let shown = group.iter().map(Failure::index).collect();
            // A small model copies whatever it reads, so most requests for a single rule hold nothing else.
            let reflection = match self.reflection(role, form, group) {
                bare if place > 0 && !matches!(form, Form::Edits) => bare,
                bare => self.with_history(bare),
            };
            queries.push(Query::Edits(reflection.question(), Brief { source, shown, same_requirement }));
        }
        if role == Role::Optimizer && self.rejections_since_win >= DISCOURAGING {
            queries.truncate(GROUPS / 2);
        }
        queries.extend(review);
        self.consult(queries).await
    }

    fn is_clumsy(&self, role: Role) -> bool {
        role == Role::Optimizer && self.missed_anchors >= CLUMSY_AFTER && self.missed_anchors > self.found_anchors
    }

    pub(super) fn open_form(&self, role: Role) -> Form<'static> {
        if self.is_clumsy(role) { Form::Rule } else { Form::Edits }
    }

    /// Deals failures into groups of equal size, each around the failure that was read least.
    fn group(&self, mut failures: Vec<Failure<'a>>) -> Vec<Vec<Failure<'a>>> {
        let size = failures.len().div_ceil(GROUPS);
        let mut groups = Vec::new();
        while !failures.is_empty() {
            let first = failures.remove(0);
            let likeness = |other: &Failure| {
                let same_faults = first.broken().filter(|own| other.broken().any(|broken| broken == *own)).count();
                self.vocabulary.likeness(first.index(), other.index()) + 2.0 * same_faults as f64
            };
            failures.sort_by(|a, b| likeness(b).total_cmp(&likeness(a)));
            let others: Vec<Failure> = failures.drain(..failures.len().min(size - 1)).collect();
            groups.push([first].into_iter().chain(others).collect());
        }
        groups
    }

    pub(super) fn reflection<'r>(&'r self, role: Role, form: Form<'r>, failures: &'r [Failure]) -> Reflection<'r> {
        let skill = &self.incumbent.document;
        let (trains_scripts, max_size) = (self.policy.trains_scripts, self.policy.max_size);
        Reflection {
            role,
            form,
            skill,
            trains_scripts,
            max_size,
            failures,
            advice: "",
            preface: "",
            success: None,
            rejected: Vec::new(),
        }
    }

    /// Adds the optimizer's advice, the rejected edits that bear on the failures, and the most similar success.
    pub(super) fn with_history<'r>(&'r self, reflection: Reflection<'r>) -> Reflection<'r> {
        let failures = reflection.failures;
        let shown: Vec<usize> = failures.iter().map(Failure::index).collect();
        let mut rejected: Vec<&Rejection> = self.rejected.iter().rev().collect();
        rejected.sort_by_cached_key(|rejection| {
            let cites = failures.iter().any(|failure| rejection.edit.tasks.contains(&failure.task().id));
            (self.vocabulary.cues(&rejection.edit.content, &shown).is_empty(), !cites)
        });
        let of_kind =
            |is_final| rejected.iter().copied().filter(move |it| it.is_final == is_final).take(MOST_REJECTIONS_SHOWN);
        let rejected = of_kind(true).chain(of_kind(false)).collect();
        let successes = (0..self.train.len()).filter_map(|task| {
            let samples = self.ledger.samples(&self.incumbent, &self.train[task]);
            let passed = samples.last().filter(|sample| sample.rollout.passed() == Some(true))?;
            Some((self.vocabulary.likeness(shown[0], task), (&self.train[task], passed.rollout.output.as_str())))
        });
        let success = successes.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, success)| success);
        Reflection { advice: &self.advice, success, rejected, ..reflection }
    }
}

/// A requirement that all of some failures broke, and that can be stated without giving away an answer.
fn shared_requirement<'f>(group: &'f [Failure]) -> Option<&'f str> {
    let is_stated = |requirement: &&str| {
        let states_it = |failure: &Failure| {
            let task = failure.task();
            task.sections.is_empty()
                && failure.broken().any(|broken| broken == *requirement)
                && task.checks.iter().any(|check| check.why.as_deref() == Some(requirement))
        };
        group.iter().all(states_it)
    };
    group.first()?.broken().find(is_stated)
}
