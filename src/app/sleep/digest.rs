//! What the nights have come to.

use jiff::Timestamp;

use super::watch::{AdoptedRule, adopted_rules};
use crate::app::transcripts::never_loaded;
use crate::app::{Context, Subject};
use crate::error::Result;
use crate::record::{Fate, LoggedRollout, Round, Ruling};
use crate::store::{Diary, Night, RunRecord};

/// One skill's part of a night.
pub struct Part {
    pub subject: Subject,
    pub record: RunRecord,
    pub rollouts: Vec<LoggedRollout>,
    rounds: Vec<Round>,
}

/// Leaves out a skill that is gone, and a run that was pruned.
pub fn parts(context: &Context, night: &Night) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    for (file, run) in &night.runs {
        let Ok(subject) = context.subject_at(file) else { continue };
        if let Some(run) = subject.store.run(run)? {
            parts.push(Part {
                rounds: subject.store.rounds(&run)?,
                rollouts: subject.store.rollouts(&run)?,
                subject,
                record: run.record,
            });
        }
    }
    Ok(parts)
}

impl Part {
    pub fn rulings(&self, are_kept: bool) -> impl Iterator<Item = &Ruling> {
        Ruling::final_ones(&self.rounds).into_iter().filter(move |it| (it.fate == Fate::Kept) == are_kept)
    }

    pub fn is_staged(&self) -> bool {
        !self.record.policy.method.is_rehearsal() && self.record.proposal().is_ok_and(|it| it.is_some())
    }
}

pub struct Digest {
    pub diary: Diary,
    /// Those of the latest night that trained anything.
    pub parts: Vec<Part>,
    pub rules: Vec<AdoptedRule>,
    /// The skills that no session has loaded, since the earliest that a night has read.
    pub never_loaded: Vec<String>,
    pub watched_since: Option<Timestamp>,
}

impl Digest {
    /// None before the first night.
    pub fn read(context: &Context) -> Result<Option<Self>> {
        let diary = context.repo.as_deref().map(Diary::read).transpose()?.unwrap_or_default();
        if diary.nights.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            parts: diary.latest().map_or(Ok(Vec::new()), |night| parts(context, night))?,
            rules: adopted_rules(context, &diary)?,
            never_loaded: diary
                .watch
                .since
                .map(|_| never_loaded(context, diary.watch.loaded.keys()))
                .unwrap_or_default(),
            watched_since: diary.watch.since,
            diary,
        }))
    }
}
