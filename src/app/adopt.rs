//! Writing a trained version into the person's copy of a skill.

use serde::Serialize;

use super::delivery::{self, Delivery, Written};
use super::{Context, Subject, revision};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::report;
use crate::skill::Change;
use crate::store::{CHECKED, Own, TrainedEdit, UndoStep};

/// Returns the edits that a person takes, of those on offer.
pub type Chooser = fn(&[TrainedEdit]) -> Vec<TrainedEdit>;

#[derive(Default)]
pub struct AdoptRequest {
    /// None is `best`, or with `unconfirmed` the latest result.
    pub rev: Option<String>,
    pub unconfirmed: bool,
    /// None named is all.
    pub edits: Vec<String>,
    pub chooser: Option<Chooser>,
    pub commit: bool,
    /// Shared by the adoptions that one `undo` takes back.
    pub batch: Option<jiff::Timestamp>,
}

#[derive(Default, Serialize)]
pub struct Adoption {
    pub skill: String,
    #[serde(skip)]
    pub argument: String,
    pub file: String,
    /// The version that was taken.
    pub commit: Option<String>,
    pub label: String,
    pub changed: bool,
    pub merged: bool,
    pub skipped: Vec<String>,
    pub committed: Option<String>,
    #[serde(skip)]
    pub taken: Taken,
    #[serde(skip)]
    pub written: Option<Written>,
}

#[derive(Default)]
pub enum Taken {
    Whole,
    Edits(usize),
    #[default]
    NoneChosen,
    /// The branch has had it, and a commit took it out.
    Reverted,
    ThereAlready,
}

impl AdoptRequest {
    pub fn apply(&self, context: &Context, subject: &Subject) -> Result<Adoption> {
        let store = &subject.store;
        let file = context.shown(&subject.skill.file);
        Delivery::ensure_possible(subject, self.commit)?;
        let _attempt = store.begin("adopt")?;
        let subject = &subject.reread()?;
        let best = revision::best(subject)?;
        let copy = store.copy(&subject.skill)?;
        let source = self.source(subject, best)?;
        let own = Own { branch: (self.rev.is_none() && self.edits.is_empty()).then_some("HEAD"), ..Own::from(&copy) };
        let mut leave_out = store.vetoed()?;
        let mut blend = store.blend(own, source, &leave_out)?;
        let mut offered = store.edits_beyond(source, &copy.text)?;
        offered.retain(|edit| edit.change.is_in(blend.text.as_ref().unwrap_or(&blend.theirs)));
        let skipped = self.skipped(&offered)?;
        if !offered.is_empty() && skipped.len() == offered.len() {
            return Ok(Adoption {
                skill: store.name.clone(),
                argument: subject.argument.clone(),
                file,
                ..Adoption::default()
            });
        } else if !skipped.is_empty() {
            leave_out.extend(skipped.iter().map(|edit| edit.change.clone()));
            blend = store.blend(own, source, &leave_out)?;
        }
        let text = delivery::merged(subject, &blend, &file)?;
        let is_changed = text != copy.text;
        if !is_changed && source == best && !self.commit && store.offer()?.is_some() {
            return Err(unconfirmed(subject, "all that is on offer is a proposal, which", ""));
        }

        let mut step = UndoStep::new("adopt");
        let mut version = source;
        step.batch = self.batch;
        copy.ensure_writable(text)?;
        if !store.have_one_tree(source, best)? {
            // A merge would take the edits that an `undo` or `--edit` has left off `best` for ones that it had dropped.
            let is_on_offer = store.offer()?.is_some_and(|(_, proposal)| proposal == source);
            let whole = if is_on_offer { store.text(source)? } else { store.combined(source, best)? };
            // What was accepted on another branch stays on `best`.
            let accepted = store.text(best)?;
            leave_out.retain(|change| {
                !change.is_in(&accepted) || skipped.iter().all(|it| it.change.identity() != change.identity())
            });
            version = store.accept(&mut step, best, source, &Change::take_each_out(leave_out.iter().rev(), whole))?;
        }
        let base = if skipped.is_empty() { version } else { store.part(&blend)? };
        let commit = Delivery { copy: &copy, text, version, base, commits: self.commit }.write(subject, step)?;

        let is_merged = text != store.text(version)?;
        if is_changed && is_merged && delivery::label(store, version)? != CHECKED {
            report::warn("the result is not the very text that was scored, so the run's score does not hold for it");
        }
        Ok(Adoption {
            skill: store.name.clone(),
            argument: subject.argument.clone(),
            file,
            commit: Some(version.to_string()),
            label: delivery::label(store, version)?,
            changed: is_changed,
            merged: is_merged,
            skipped: skipped.iter().map(|edit| edit.commit.to_string()).collect(),
            committed: commit.map(|commit| commit.to_string()),
            taken: match is_changed {
                true if skipped.is_empty() => Taken::Whole,
                true => Taken::Edits(offered.len() - skipped.len()),
                false if blend.is_reverted => Taken::Reverted,
                false => Taken::ThereAlready,
            },
            written: (is_changed || commit.is_some()).then(|| Written::of(context, subject, commit)),
        })
    }

    fn source(&self, subject: &Subject, best: Id) -> Result<Id> {
        let store = &subject.store;
        let skill = &subject.argument;
        // Checked facts wait for no confirmation.
        let may_take = |proposal: Id| Ok::<_, Error>(self.unconfirmed || store.label_of_proposal(proposal)? == CHECKED);
        let Some(typed) = &self.rev else {
            let latest = revision::latest(subject)?;
            return Ok(if may_take(latest)? { latest } else { best });
        };
        match revision::commit(subject, typed)? {
            source if store.have_one_tree(source, best)? => Ok(best),
            source if store.is_on_best(source, best)? => {
                Err(Error::usage(format!("best has moved on from \"{typed}\"")).hint(format!(
                    "go back with `git skillopt rollback {skill} {typed} --adopt`, or take some edits with --edit"
                )))
            }
            source if may_take(source)? => Ok(source),
            _ => Err(unconfirmed(subject, "that proposal", &format!(" {typed}"))),
        }
    }

    /// The edits on offer that the person does not choose.
    fn skipped<'e>(&self, offered: &'e [TrainedEdit]) -> Result<Vec<&'e TrainedEdit>> {
        let chosen = match self.chooser {
            Some(choose) => choose(offered),
            None if self.edits.is_empty() => return Ok(Vec::new()),
            None => revision::edits(&self.edits, offered, "on offer")?,
        };
        Ok(offered.iter().filter(|edit| chosen.iter().all(|it| it.commit != edit.commit)).collect())
    }
}

fn unconfirmed(subject: &Subject, what: &str, rev: &str) -> Error {
    let named = format!("{}{rev}", subject.argument);
    Error::usage(format!("{what} is unconfirmed")).hint(format!(
        "read it with `git skillopt diff {named}`, and take it with `git skillopt adopt {named} --unconfirmed`"
    ))
}
