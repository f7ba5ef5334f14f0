//! Gate: merge screened edits, race them against the incumbent, and keep a winner.

use std::collections::{HashMap, VecDeque};

use super::proposal::{Proposal, Scope};
use super::race::Finish;
use super::{Engine, Fate, Race, Version};
use crate::eval::Halt;
use crate::tasks::Task;

/// With fewer `val` tasks about them, narrow edits are better judged in company.
const ENOUGH_WITNESSES: usize = 12;
/// Fewer contained edits than this gain too little to show on `val`.
const ENOUGH_CONTAINED: usize = 3;
const FEWEST_TO_COLLAPSE: usize = 8;

/// Ties after which an edit is rejected.
fn most_races(scope: &Scope) -> usize {
    match scope {
        Scope::Contained => 3,
        Scope::Narrow(_) | Scope::Deletion => 2,
        Scope::Requirement | Scope::General | Scope::Suspect { .. } => 1,
    }
}

impl Engine<'_> {
    /// Returns whether anything won. At most the learning rate's number of edits is merged.
    pub(super) async fn gate(&mut self, is_dry: bool) -> Result<bool, Halt> {
        let queue = self.bundles(is_dry || self.is_last_round());
        self.race_all(queue).await
    }

    pub(super) async fn race_all(&mut self, mut queue: VecDeque<Vec<Proposal>>) -> Result<bool, Halt> {
        let (mut places, mut held) = (self.round.learning_rate, Vec::new());
        while let Some(mut bundle) = queue.pop_front() {
            self.bench.extend(bundle.split_off(places.min(bundle.len())));
            let Some(candidate) = self.merge(&mut bundle)? else { continue };
            let (finish, comparison) = self.race(&candidate, &bundle).await?;
            let reason = finish.describe(comparison.as_ref());
            let (commit, edits) = (candidate.commit.clone(), bundle.iter().map(|proposal| proposal.number).collect());
            self.round.gates.push(Race {
                commit,
                edits,
                won: finish == Finish::Won,
                reason: reason.clone(),
                comparison,
            });
            bundle.iter_mut().for_each(|proposal| proposal.races += 1);
            match finish {
                Finish::Won => {
                    places -= bundle.len();
                    self.crown(candidate, bundle, &reason, &mut queue);
                }
                Finish::Unfinished => bundle.into_iter().for_each(|edit| self.rule(edit, Fate::SetAside, &reason)),
                Finish::Tie => held.extend(bundle.into_iter().map(|proposal| (proposal, reason.clone()))),
                // One bad edit should not take its companions with it.
                _ if bundle.len() > 1 => {
                    queue.push_front(bundle.split_off(bundle.len() / 2));
                    queue.push_front(bundle);
                }
                _ => bundle.into_iter().for_each(|edit| self.rule(edit, Fate::Rejected, &reason)),
            }
        }
        for (proposal, reason) in held {
            match proposal.races < most_races(&proposal.scope) {
                true => self.bench.push(proposal),
                false => self.rule(proposal, Fate::Rejected, reason),
            }
        }
        Ok(places < self.round.learning_rate)
    }

    /// Takes what is due from the bench. Edits of one scope go together, and rivals never do.
    fn bundles(&mut self, is_urgent: bool) -> VecDeque<Vec<Proposal>> {
        let mut bench = std::mem::take(&mut self.bench);
        bench.sort_by_key(|proposal| (!proposal.is_targeted(), proposal.scope == Scope::Deletion, proposal.races > 0));
        let mut bundles: Vec<Vec<Proposal>> = Vec::new();
        for proposal in bench {
            let fits = |bundle: &&mut Vec<Proposal>| {
                bundle.len() < self.round.learning_rate
                    && std::mem::discriminant(&bundle[0].scope) == std::mem::discriminant(&proposal.scope)
                    && !proposal.is_long_shot()
                    && !bundle.iter().any(|other| other.rivals(&proposal))
            };
            match bundles.iter_mut().find(fits) {
                Some(bundle) => bundle.push(proposal),
                None => bundles.push(vec![proposal]),
            }
        }
        let is_ready = |bundle: &Vec<Proposal>| bundle.iter().any(Proposal::wants_race);
        let is_spare =
            self.is_last_round() || !bundles.iter().any(|bundle| bundle[0].is_targeted() && is_ready(bundle));
        let is_due = |bundle: &Vec<Proposal>| {
            let is_pressing = is_urgent || bundle.len() >= self.round.learning_rate;
            is_ready(bundle)
                && match bundle[0].scope {
                    Scope::Narrow(_) => is_pressing || self.witnesses(bundle).0.len() >= ENOUGH_WITNESSES,
                    Scope::Contained => is_pressing || bundle.len() >= ENOUGH_CONTAINED,
                    Scope::Requirement => true,
                    // With no task that passes there is no harm to look for, and no reason to wait.
                    Scope::General if bundle.iter().any(Proposal::cures) => true,
                    // These take long races, which are worth their calls only when there is nothing better.
                    Scope::General | Scope::Suspect { .. } | Scope::Deletion => is_urgent && is_spare,
                }
        };
        let (due, early): (Vec<_>, Vec<_>) = bundles.into_iter().partition(is_due);
        self.bench = early.into_iter().flatten().collect();
        due.into()
    }

    /// Applies a bundle to the incumbent. An edit that clashes with another goes back to the bench.
    pub(super) fn merge(&mut self, bundle: &mut Vec<Proposal>) -> Result<Option<Version>, Halt> {
        let mut document = (*self.incumbent.document).clone();
        for proposal in std::mem::take(bundle) {
            let applied = proposal
                .edit
                .apply(&document)
                .map_err(|misfit| misfit.to_string())
                .and_then(|applied| self.vetting.check_whole(&document, &applied.document).map(|()| applied));
            match applied {
                Ok(applied) => {
                    document = applied.document;
                    bundle.push(proposal);
                }
                Err(_) if !bundle.is_empty() => self.bench.push(proposal),
                Err(reason) => self.rule(proposal, Fate::SetAside, format!("after other edits, {reason}")),
            }
        }
        let parts: Vec<_> = bundle.iter().filter_map(|it| Some((it.version.as_ref()?, &it.edit))).collect();
        Ok(if parts.is_empty() { None } else { Some(self.history.merge(&self.incumbent, document, &parts)?) })
    }

    /// Makes a candidate the incumbent, and drops the edits that it leaves nothing to do.
    fn crown(&mut self, candidate: Version, bundle: Vec<Proposal>, reason: &str, queue: &mut VecDeque<Vec<Proposal>>) {
        if self.alike_share(&candidate) >= 0.8 && self.alike_share(&self.incumbent) < 0.5 {
            self.warn("a kept edit makes the outputs of different tasks alike; read it before you adopt it".into());
        }
        self.incumbent = candidate;
        for winner in bundle {
            winner.claims().iter().for_each(|&task| self.study.cover(task, winner.cures()));
            let mut outdone = Vec::new();
            for others in queue.iter_mut().chain([&mut self.bench]) {
                outdone.extend(others.extract_if(.., |other| other.rivals(&winner)));
            }
            for other in outdone {
                self.rule(other, Fate::SetAside, format!("edit {} won for the same tasks", winner.number));
            }
            self.rule(winner, Fate::Kept, reason);
        }
    }

    /// The share of a skill's `val` outputs that are the most common one.
    fn alike_share(&self, version: &Version) -> f64 {
        let output = |task: &&Task| Some(self.ledger.samples(version, task).first()?.rollout.output.trim());
        let mut counts: HashMap<&str, usize> = HashMap::new();
        self.val.iter().filter_map(output).for_each(|output| *counts.entry(output).or_default() += 1);
        let all: usize = counts.values().sum();
        counts.values().max().map_or(0.0, |most| *most as f64 / all.max(FEWEST_TO_COLLAPSE) as f64)
    }
}
