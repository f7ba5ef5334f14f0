//! Reflect: the optimizer reads groups of like failures and returns a pool of edits.

use serde_json::Value;

use super::prompts::{Form, Reflection};
use super::proposal::{Brief, Proposal};
use super::roll_out::Failure;
use super::{Engine, Rejection, Source, Step};
use crate::eval::{Halt, Question, Role, Sampling};
use crate::redact::redact;
use crate::skill::Edit;

const GROUPS: usize = 4;
const MOST_REJECTIONS_SHOWN: usize = 6;
/// A server that enforces no schema may send any number.
const MOST_EDITS_READ: usize = 16;
/// Edits with an anchor that is not there, after which the optimizer is asked only to append.
const CLUMSY_AFTER: usize = 3;

impl<'a> Engine<'a> {
    pub(super) async fn reflect(&mut self, role: Role, failures: Vec<Failure<'a>>) -> Result<Vec<Proposal>, Halt> {
        let source = if role == Role::Oracle { Source::Oracle } else { Source::Reflection };
        let groups = self.group(failures);
        let mut asks = Vec::new();
        for (place, group) in groups.iter().enumerate() {
            // A rule that contradicts the skill needs a free hand, so some group always gets one.
            let free_hand = !self.is_clumsy(role) && (self.round.number > 1 && place == self.round.number % GROUPS);
            let requirement = shared_requirement(group).filter(|_| !free_hand);
            let breaks_it = |failure: &&Failure| failure.broken().any(|broken| Some(broken) == requirement);
            let same_requirement =
                requirement.map(|_| groups.iter().flatten().filter(breaks_it).map(Failure::index).collect());
            let form = requirement.map_or_else(|| self.open_form(role), Form::Requirement);
            let shown = group.iter().map(Failure::index).collect();
            // A small model copies whatever it reads, so most requests for a single rule hold nothing else.
            let reflection = match self.reflection(role, form, group) {
                bare if place > 0 && !matches!(form, Form::Edits) => bare,
                bare => self.with_history(bare),
            };
            asks.push((reflection.question(), Brief { source, shown, same_requirement }));
        }
        self.ask(Step::Reflect, asks).await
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
        Reflection { role, form, skill, failures, advice: "", preface: "", success: None, rejected: Vec::new() }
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
        rejected.truncate(MOST_REJECTIONS_SHOWN);
        let successes = (0..self.train.len()).filter_map(|task| {
            let samples = self.ledger.samples(&self.incumbent, &self.train[task]);
            let passed = samples.last().filter(|sample| sample.rollout.passed() == Some(true))?;
            Some((self.vocabulary.likeness(shown[0], task), (&self.train[task], passed.rollout.output.as_str())))
        });
        let success = successes.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, success)| success);
        Reflection { advice: &self.advice, success, rejected, ..reflection }
    }

    /// Asks for edits, as far as there is room to screen them too.
    pub(super) async fn ask(&mut self, step: Step, mut asks: Vec<(Question, Brief)>) -> Result<Vec<Proposal>, Halt> {
        asks.truncate(self.room(step)?.div_ceil(GROUPS));
        let (questions, briefs): (Vec<Question>, Vec<Brief>) = asks.into_iter().unzip();
        let Some(role) = questions.first().map(|question| question.role) else { return Ok(Vec::new()) };
        self.announce(step);
        let caller = &self.evaluator.caller;
        let asking = questions.into_iter().map(|question| caller.ask(question, Sampling::Fresh, read_edits));
        let answers = self.evaluator.together(asking).await?;
        if let Some(Err(reason)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            self.unanswered += answers.len();
            if !self.was_answered || self.unanswered >= GROUPS {
                return Err(caller
                    .give_up(role, reason, "check the server, or use a model that can write JSON")
                    .into());
            }
        }
        let mut pool = Vec::new();
        for (answer, brief) in answers.into_iter().zip(&briefs) {
            brief.shown.iter().for_each(|&task| self.study.attempt(task));
            self.round.failures += brief.shown.len();
            match answer {
                Ok(edits) => {
                    (self.was_answered, self.unanswered) = (true, 0);
                    pool.extend(edits.into_iter().map(|edit| self.new_proposal(edit, brief)));
                }
                Err(_) => self.warn(format!("some replies of the {} were unusable, and were left out", role.name())),
            }
        }
        Ok(pool)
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

/// The well-formed edits of an answer. One that has only malformed ones is unreadable.
fn read_edits(answer: Value) -> Option<Vec<Edit>> {
    let items = answer["edits"].as_array()?;
    let read = |item: &Value| {
        let mut fields = item.as_object()?.clone();
        fields.retain(|_, value| !value.is_null());
        let mut edit: Edit = serde_json::from_value(fields.into()).ok()?;
        edit.rationale = redact(&edit.rationale);
        Some(edit)
    };
    let edits: Vec<Edit> = items.iter().filter_map(read).take(MOST_EDITS_READ).collect();
    (items.is_empty() || !edits.is_empty()).then_some(edits)
}
