//! Taking `best` back, by a new commit.

use serde::Serialize;

use super::delivery::{self, Delivery, Written};
use super::{Context, Subject, revision};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::store::{Rollback, TrainedEdit, UndoStep};

pub struct RollbackRequest {
    /// With neither, it goes back one version.
    pub rev: Option<String>,
    pub edits: Vec<String>,
    pub reason: Option<String>,
    pub adopt: bool,
    pub commit: bool,
}

#[derive(Serialize)]
pub struct RolledBack {
    pub skill: String,
    pub best: String,
    pub label: String,
    pub reverted: Vec<TrainedEdit>,
    pub restored: Vec<TrainedEdit>,
    pub changed: bool,
    pub committed: Option<String>,
    #[serde(skip)]
    pub written: Option<Written>,
    /// Whether the person's copy has nothing to take from the new `best`.
    #[serde(skip)]
    pub is_copy_current: bool,
}

impl RollbackRequest {
    pub fn apply(&self, context: &Context, subject: &Subject) -> Result<RolledBack> {
        let store = &subject.store;
        let file = context.shown(&subject.skill.file);
        Delivery::ensure_possible(subject, self.commit)?;
        let _attempt = store.begin("rollback")?;
        let subject = subject.reread()?;
        let copy = store.copy(&subject.skill)?;
        let rollback = self.plan(&subject, revision::best(&subject)?, &copy.text)?;
        let version = rollback.commit;
        let mut step = UndoStep::new("rollback");
        let mut vetoed = store.vetoed()?;
        vetoed.retain(|change| !rollback.restored.iter().any(|veto| veto.covers(change)));
        vetoed.extend(rollback.reverted.iter().map(|edit| edit.change.clone()));
        let blend = store.blend((&copy).into(), version, &vetoed)?;
        let text = self.adopt.then(|| delivery::merged(&subject, &blend, &file)).transpose()?;
        text.map_or(Ok(()), |text| copy.ensure_writable(text))?;
        store.carry_out(&rollback, self.reason.as_deref().unwrap_or_default(), &mut step)?;
        let commit = match text {
            Some(text) => {
                Delivery { copy: &copy, text, version, base: version, commits: self.commit }.write(&subject, step)?
            }
            None => None,
        };

        let is_changed = text.is_some_and(|text| text != copy.text);
        Ok(RolledBack {
            skill: store.name.clone(),
            best: version.to_string(),
            label: delivery::label(store, version)?,
            reverted: rollback.reverted,
            restored: rollback.restored.into_iter().map(|veto| veto.edit).collect(),
            changed: is_changed,
            committed: commit.map(|commit| commit.to_string()),
            written: (is_changed || commit.is_some()).then(|| Written::of(context, &subject, commit)),
            is_copy_current: blend.text.as_ref() == Some(&copy.text),
        })
    }

    fn plan(&self, subject: &Subject, best: Id, copy: &str) -> Result<Rollback> {
        let store = &subject.store;
        let skill = &subject.argument;
        let hint = match store.offer()? {
            Some(_) => {
                format!("`git skillopt reject {skill} --reason WHY` turns down the proposal, which best does not have")
            }
            None => format!("`git log {}` lists its versions", store.best_branch()),
        };
        let refusal = |message: &str| Error::usage(message).hint(&hint);
        match &self.rev {
            Some(typed) => match revision::commit(subject, typed)? {
                version if store.have_one_tree(version, best)? => {
                    Err(Error::usage(format!("best is at \"{typed}\" already"))
                        .hint(format!("`git skillopt adopt {skill}` writes it into your copy")))
                }
                version if store.is_on_best(version, best)? => store.roll_back_to(best, version, typed),
                _ => Err(Error::usage(format!("best has never had \"{typed}\""))
                    .hint(format!("take it with `git skillopt adopt {skill} {typed} --unconfirmed`"))),
            },
            None if self.edits.is_empty() => match store.roll_back_proposal(best, copy)? {
                Some(rollback) => Ok(rollback),
                None => store.roll_back_once(best)?.ok_or_else(|| refusal("best has no earlier version")),
            },
            None => {
                let text = store.text(best)?;
                let mut held = store.lineage(&[best])?;
                held.retain(|edit| edit.change.is_in(&text));
                let edits = revision::edits(&self.edits, &held, "on best")?;
                store.roll_back_edits(best, &edits)?.ok_or_else(|| refusal("best has none of those edits"))
            }
        }
    }
}
