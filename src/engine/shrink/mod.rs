//! Making a skill smaller and no worse. A round tries to do without one group of lines; a group that is needed is halved.

mod trial;

use std::collections::{HashSet, VecDeque};

use serde::{Deserialize, Serialize};

use super::consult::read_edits;
use super::proposal::{Brief, Proposal};
use super::vocabulary::Words;
use super::{Engine, Fate, Race, Source, Step, prompts};
use crate::eval::{Halt, Sampling};
use crate::skill::{Edit, Op};
use crate::text::{count, likeness, phrase};
use trial::Witness;

const REPEATED: f64 = 0.8;

/// What a round found one line, or one section, to be worth.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worth {
    pub text: String,
    pub verdict: Standing,
    /// The tasks that broke without it, and at least how much of the score they are.
    pub broken: usize,
    pub share: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Standing {
    Cut,
    Needed,
    /// A section that no task exercises.
    Untested,
}

struct Group {
    edits: Vec<Proposal>,
    /// The title, if these are all of a section that nothing has yet shown a task to exercise.
    section: Option<String>,
}

#[derive(Default)]
pub struct Shrinking<'a> {
    queue: VecDeque<Group>,
    witnesses: Vec<Witness<'a>>,
    /// The tasks that a cut has broken.
    victims: HashSet<String>,
    watched: usize,
    untested: Vec<Edit>,
    has_merged: bool,
}

impl Engine<'_> {
    pub(super) async fn shrink_round(&mut self) -> Result<bool, Halt> {
        if self.round.number == 1 {
            (self.shrinking.witnesses, self.shrinking.watched) = self.find_witnesses().await?;
            self.queue_sections();
        }
        if self.shrinking.queue.is_empty() && !std::mem::replace(&mut self.shrinking.has_merged, true) {
            self.queue_merges().await?;
        }
        let group = self.shrinking.queue.pop_front();
        self.is_exhausted = group.is_none();
        match group {
            Some(group) => self.try_without(group).await,
            None => Ok(false),
        }
    }

    fn cut(&mut self, edit: Edit) -> Proposal {
        self.new_proposal(edit, &Brief { source: Source::Shrink, shown: Vec::new(), same_requirement: None })
    }

    /// A line that repeats an earlier one is tried whatever its section.
    fn queue_sections(&mut self) {
        let (pieces, mut repeats) = (self.incumbent.document.pieces(), Vec::new());
        let mut sections: Vec<(Vec<String>, Vec<Proposal>)> = Vec::new();
        for (at, piece) in pieces.iter().enumerate() {
            let proposal = self.cut(piece.edit.clone());
            match sections.last_mut() {
                _ if pieces[..at].iter().any(|it| likeness(&it.edit.anchor, &piece.edit.anchor) >= REPEATED) => {
                    repeats.push(proposal)
                }
                Some((titles, edits)) if *titles == piece.sections => edits.push(proposal),
                _ => sections.push((piece.sections.clone(), vec![proposal])),
            }
        }
        self.shrinking.queue.extend((!repeats.is_empty()).then_some(Group { edits: repeats, section: None }));
        let all = || self.train.iter().chain(self.val.iter().copied());
        let declared: Option<HashSet<String>> = all()
            .all(|it| !it.sections.is_empty())
            .then(|| all().flat_map(|it| &it.sections).map(|it| phrase(it)).collect());
        for (titles, edits) in sections {
            let title = titles.last().cloned().unwrap_or("the top".into());
            match declared.as_ref().map(|declared| titles.iter().any(|title| declared.contains(&phrase(title)))) {
                Some(false) if !self.policy.cuts_untested => self.leave_untested(title, edits),
                is_exercised => {
                    let section = (is_exercised.is_none() && !self.policy.cuts_untested).then_some(title);
                    self.shrinking.queue.push_back(Group { edits, section });
                }
            }
        }
    }

    /// The optimizer may say in fewer words what is left. That is a help, so a run that gets none goes on.
    async fn queue_merges(&mut self) -> Result<(), Halt> {
        self.announce(Step::Reflect);
        let question = prompts::condense(&self.incumbent.document);
        for edit in self.evaluator.caller.ask(question, Sampling::Fresh, read_edits).await?.unwrap_or_default() {
            let is_untested = |it: &Edit| edit.anchor.contains(&it.anchor) || it.anchor.contains(edit.anchor.trim());
            if edit.op == Op::Replace
                && edit.content.len() < edit.anchor.len()
                && !self.shrinking.untested.iter().any(is_untested)
            {
                let proposal = self.cut(edit);
                self.vet(vec![proposal]);
            }
        }
        self.shrinking.queue.extend(self.waiting.drain(..).map(|it| Group { edits: vec![it], section: None }));
        Ok(())
    }

    fn leave_untested(&mut self, text: String, edits: Vec<Proposal>) {
        self.round.worths.push(Worth { text, verdict: Standing::Untested, broken: 0, share: 0.0 });
        for proposal in edits {
            self.shrinking.untested.push(proposal.edit.clone());
            self.rule(proposal, Fate::SetAside, "no task exercises its section");
        }
    }

    async fn try_without(&mut self, Group { edits, section }: Group) -> Result<bool, Halt> {
        let mut bundle = Vec::new();
        for proposal in edits {
            match self.unwanted(&proposal.edit).map(|it| it.reason.clone()) {
                Some(reason) => self.rule(proposal, Fate::Refused, reason),
                None => bundle.extend(if proposal.version.is_some() { Some(proposal) } else { self.commit(proposal)? }),
            }
        }
        let candidate = self.merge(&mut bundle)?;
        std::mem::take(&mut self.bench)
            .into_iter()
            .for_each(|it| self.rule(it, Fate::SetAside, "it cannot go with the others"));
        let Some(candidate) = candidate else { return Ok(false) };
        let everything: Vec<usize> = (0..self.train.len()).collect();
        let cues = |it: &Proposal| self.vocabulary.cues(&it.edit.anchor, &everything);
        let (are_cued, words): (Vec<bool>, Words) =
            (bundle.iter().map(|it| !cues(it).is_empty()).collect(), bundle.iter().flat_map(cues).collect());
        let first = if bundle.len() == 1 { words.clone() } else { Words::default() };
        let broken = match self.broken_by(&candidate, &first).await?.len() {
            0 => self.weakened_by(&candidate, &words).await?,
            some => some,
        };

        let (won, watched) = (broken == 0 && section.is_none(), self.shrinking.witnesses.len());
        let reason = format!("{} of the {watched} that need the skill broke", count(broken, "task"));
        let edits = bundle.iter().map(|proposal| proposal.number).collect();
        self.round.gates.push(Race {
            commit: candidate.commit.clone(),
            edits,
            won,
            reason: reason.clone(),
            comparison: None,
        });
        match section {
            Some(title) if broken == 0 => self.leave_untested(title, bundle),
            _ if broken > 0 && bundle.len() > 1 => self.halve(bundle, &are_cued),
            _ => {
                let (verdict, fate) =
                    if won { (Standing::Cut, Fate::Kept) } else { (Standing::Needed, Fate::Rejected) };
                for proposal in bundle {
                    let (text, share) = (proposal.edit.anchor.clone(), broken as f64 / self.shrinking.watched as f64);
                    self.round.worths.push(Worth { text, verdict, broken, share });
                    self.rule(proposal, fate, &reason);
                }
            }
        }
        if won {
            self.incumbent = candidate;
        }
        Ok(won)
    }

    /// Lines that name what some tasks are about are the likeliest to be needed, so they go apart, and singly.
    fn halve(&mut self, bundle: Vec<Proposal>, are_cued: &[bool]) {
        let (mut groups, mut plain) = (Vec::new(), Vec::new());
        for (proposal, is_cued) in bundle.into_iter().zip(are_cued) {
            if *is_cued { groups.push(vec![proposal]) } else { plain.push(proposal) }
        }
        let second_half = plain.split_off(if groups.is_empty() { plain.len() / 2 } else { plain.len() });
        for edits in groups.into_iter().chain([second_half, plain]).filter(|edits| !edits.is_empty()) {
            self.shrinking.queue.push_front(Group { edits, section: None });
        }
    }
}
