//! An edit on its way from the optimizer to a verdict.

use std::collections::HashSet;

use super::vocabulary::{WIDESPREAD, Words, content_words};
use super::{Engine, Fate, Probes, Rejection, Ruling, Source, Version};
use crate::skill::{Edit, Op};
use crate::text::phrase;

/// How far an edit's effect is likely to reach, which decides how it is tested.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// It names these words, which set its failures apart from most other tasks.
    Narrow(Words),
    /// It states a requirement that many failures broke.
    Requirement,
    /// It could touch any task.
    General,
    /// A general edit that plainly fixed its failures, and left tasks that pass alone.
    Contained,
    /// One that seemed to break some of those, when it had been proposed so often.
    Suspect { votes: usize },
    /// It helps a little everywhere or not at all, so probes cannot tell.
    Deletion,
}

/// What the optimizer was asked, kept with each edit of its answer.
#[derive(Clone)]
pub struct Brief {
    pub source: Source,
    /// The train tasks that it read.
    pub shown: Vec<usize>,
    /// All of the round's failures that broke the one requirement it was asked to state.
    pub same_requirement: Option<Vec<usize>>,
}

#[derive(Clone)]
pub struct Proposal {
    pub number: usize,
    pub edit: Edit,
    pub source: Source,
    pub born: usize,
    /// How often it was proposed.
    pub votes: usize,
    pub scope: Scope,
    /// The train tasks that it is about, the best probes first.
    pub reach: Vec<usize>,
    /// Its own commit, once it has one.
    pub version: Option<Version>,
    pub probes: Option<Probes>,
    /// Its gain in the screen.
    pub merit: f64,
    /// How often it has been at the gate.
    pub races: usize,
}

impl Proposal {
    pub fn is_narrow(&self) -> bool {
        matches!(self.scope, Scope::Narrow(_))
    }

    /// Takes in the same edit, proposed again for other failures. Those that it names are the ones that it is for.
    pub fn second(&mut self, twin: &Self) {
        self.votes += 1;
        if twin.is_narrow() && self.scope == Scope::General && self.version.is_none() {
            (self.scope, self.reach, self.edit) = (twin.scope.clone(), twin.reach.clone(), twin.edit.clone());
        } else if twin.is_narrow() || !self.is_narrow() {
            let known: HashSet<usize> = self.reach.iter().copied().collect();
            self.reach.extend(twin.reach.iter().filter(|task| !known.contains(task)));
        }
    }

    /// After a tie it races again only in new company or, for a deletion, once it is proposed again.
    pub fn wants_race(&self) -> bool {
        self.races == 0 || (self.scope == Scope::Deletion && self.votes > self.races)
    }

    /// The tasks that need no other edit while this one may still win.
    pub fn claims(&self) -> &[usize] {
        if self.is_long_shot() { &[] } else { &self.reach }
    }

    /// Whether the screen has shown where it acts, so that the gate need only see a rise.
    pub fn is_targeted(&self) -> bool {
        self.is_narrow() || self.scope == Scope::Contained
    }

    /// Whether it is too doubtful to share a race, or to keep other edits from its tasks.
    pub fn is_long_shot(&self) -> bool {
        matches!(self.scope, Scope::Deletion | Scope::Suspect { .. })
    }

    /// Whether two edits say much the same, or are for mostly the same tasks, so that one of them is enough.
    pub fn rivals(&self, other: &Self) -> bool {
        self.paraphrases(other) || self.shares_tasks(other)
    }

    /// Narrow edits are told apart by their tasks, and wordings of a requirement are meant to compete.
    pub fn paraphrases(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|it| content_words(&it.edit.content));
        let are_general = [self, other]
            .iter()
            .all(|it| matches!(it.scope, Scope::General | Scope::Contained | Scope::Suspect { .. }));
        are_general && 2 * own.intersection(&others).count() > own.union(&others).count()
    }

    fn shares_tasks(&self, other: &Self) -> bool {
        let (few, many) = match (self.claims(), other.claims()) {
            (own, others) if own.len() <= others.len() => (own, others),
            (own, others) => (others, own),
        };
        let many: HashSet<&usize> = many.iter().collect();
        2 * few.iter().filter(|task| many.contains(task)).count() > few.len()
    }

    /// Whether it passed nearly all of its probes, so that its tasks need no further work.
    /// Any rewording can flip a single task, so one probe says too little of an edit that does not name it.
    pub fn cures(&self) -> bool {
        self.probes.is_some_and(|probes| 4 * probes.fixed >= 3 * probes.of && (probes.of > 1 || self.is_narrow()))
    }
}

impl Engine<'_> {
    pub(super) fn new_proposal(&mut self, edit: Edit, brief: &Brief) -> Proposal {
        let is_cited = |task: &usize| edit.tasks.contains(&self.train[*task].id);
        let cited: Vec<usize> = brief.shown.iter().copied().filter(is_cited).collect();
        let mut cues = self.vocabulary.cues(&edit.content, &brief.shown);
        // What a replacement keeps from the old text says nothing about the change.
        let kept = phrase(if edit.op == Op::Replace { &edit.anchor } else { "" });
        cues.retain(|cue| !kept.contains(&format!(" {cue}")));
        let mut related = self.vocabulary.tasks_with(&cues);
        let (scope, reach) = match &brief.same_requirement {
            _ if edit.op == Op::Delete => (Scope::Deletion, Vec::new()),
            Some(failures) => (Scope::Requirement, failures.clone()),
            None if !related.is_empty() && related.len() as f64 <= WIDESPREAD * self.train.len() as f64 => {
                related.sort_by_key(|task| (!cited.contains(task), !brief.shown.contains(task)));
                (Scope::Narrow(cues), related)
            }
            None if cited.is_empty() => (Scope::General, brief.shown.clone()),
            None => (Scope::General, cited),
        };
        self.proposed += 1;
        self.round.proposed += 1;
        let (number, source, born) = (self.proposed, brief.source, self.round.number);
        Proposal {
            number,
            edit,
            source,
            born,
            votes: 1,
            scope,
            reach,
            version: None,
            probes: None,
            merit: 0.0,
            races: 0,
        }
    }

    /// Settles an edit's fate.
    pub(super) fn rule(&mut self, proposal: Proposal, verdict: Fate, reason: impl Into<String>) {
        let reason = reason.into();
        match verdict {
            Fate::Rejected => {
                self.rejected.push(Rejection { edit: proposal.edit.clone(), reason: reason.clone(), is_final: false });
                self.rejections_since_win += 1;
            }
            Fate::Kept => {
                self.kept.push(proposal.clone());
                self.rejections_since_win = 0;
            }
            Fate::Refused | Fate::SetAside => {}
        }
        let Proposal { number, edit, source, version, probes, .. } = proposal;
        let commit = version.map(|version| version.commit);
        self.round.edits.push(Ruling { number, edit, source, commit, verdict, reason, probes });
    }

    /// Commits an edit alone on the incumbent. One that no longer fits is set aside.
    pub(super) fn commit(&mut self, mut proposal: Proposal) -> crate::error::Result<Option<Proposal>> {
        match proposal.edit.apply(&self.incumbent.document) {
            Ok(applied) => {
                let version =
                    self.history.propose(&self.incumbent, applied.document, proposal.number, &proposal.edit)?;
                proposal.version = Some(version);
                Ok(Some(proposal))
            }
            Err(misfit) => {
                self.rule(proposal, Fate::SetAside, format!("after other edits, {misfit}"));
                Ok(None)
            }
        }
    }
}
