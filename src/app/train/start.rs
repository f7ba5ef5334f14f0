//! Where a run starts.

use crate::app::{Subject, revision};
use crate::error::Result;
use crate::git::Id;
use crate::record::{MethodName, Policy};
use crate::skill::Shape;
use crate::store::RunRecord;

pub struct Start {
    pub best: Option<Id>,
    /// The version that was asked for, or else the offer, or else `best`.
    pub from: Option<Id>,
    pub was_asked_for: bool,
    /// The run whose unconfirmed proposal it is.
    pub offer: Option<RunRecord>,
}

impl Start {
    /// It changes nothing.
    pub fn choose(subject: &Subject, policy: &Policy, typed: Option<&str>) -> Result<Self> {
        let store = &subject.store;
        // Tasks cannot confirm a description, nor queries a body, so neither may ride on the other's result. To be no
        // worse than `best` does not confirm an edit, so `shrink` and a goal of cost start without any that waits.
        let is_described = |policy: &Policy| policy.shape == Shape::Description;
        let is_inherited = |earlier: &Policy| {
            is_described(earlier) == is_described(policy)
                && earlier.method.goal() == policy.method.goal()
                && (policy.method.name() != MethodName::Shrink || earlier.method.name() == MethodName::Shrink)
        };
        let best = store.best()?;
        let offer = store.offer()?.filter(|(it, _)| is_inherited(&it.policy));
        let asked = typed.map(|typed| revision::commit(subject, typed)).transpose()?;
        let from = asked.or(offer.as_ref().map(|(_, proposal)| *proposal)).or(best);
        let offer = offer.filter(|(_, proposal)| from == Some(*proposal)).map(|(record, _)| record);
        Ok(Self { best, from, was_asked_for: asked.is_some(), offer })
    }
}
