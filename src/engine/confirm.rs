//! Confirm: fresh rollouts of `best` and the result on the sealed tasks. Only this promotes.

use std::collections::{BTreeMap, HashSet};

use super::ledger::Ledger;
use super::measure::Want;
use super::{Engine, Evidence, Policy, Step, Version};
use crate::eval::stats::{fewest_tasks, mean, sign_flip, spread};
use crate::eval::{Halt, Sampling};
use crate::tasks::{Split, Task};

pub(super) const FALSE_PROMOTIONS: f64 = 0.05;
/// A large gain shows in this many pairs of rollouts, and the rest need not be paid for.
const FIRST_LOOK: usize = 30;
const FIRST_LOOK_SHARE: f64 = 0.2;
/// Pairs of rollouts that are set aside, and the most that are bought if the cap has room.
const RESERVED_PAIRS: usize = 60;
const MOST_PAIRS: usize = 150;
const MOST_REPEATS: usize = 10;

/// Holds the sealed tasks, which no other module can reach.
pub struct Confirmation<'a> {
    sealed: Vec<&'a Task>,
    distinct: usize,
    threshold: f64,
    repeats: usize,
}

pub struct Confirmed {
    pub evidence: Option<Evidence>,
    /// Why it is not promoted.
    pub doubt: Option<String>,
}

impl<'a> Confirmation<'a> {
    /// Each failed confirmation tightens the threshold, so that any number of them spend 10% in all.
    pub fn new(sealed: &'a [Task], failed_before: f64, policy: &Policy) -> Self {
        let mut sealed: Vec<&Task> = sealed.iter().collect();
        fastrand::Rng::with_seed(policy.seed).shuffle(&mut sealed);
        let mut seen = HashSet::new();
        sealed.sort_by_cached_key(|task| (!task.must_pass, !seen.insert(task.key())));
        let attempt = 1.0 + failed_before;
        let threshold = FALSE_PROMOTIONS * 2.0 / (attempt * (attempt + 1.0));
        let distinct = sealed.iter().map(|task| task.key()).collect::<HashSet<_>>().len();
        Self { sealed, distinct, threshold, repeats: policy.repeats }
    }

    /// Says so if even a gain on every sealed task could not be confirmed.
    pub fn shortfall(&self) -> Option<String> {
        let (have, need) = (self.distinct, fewest_tasks(self.threshold));
        (have < need).then(|| {
            format!(
                "too few tasks to confirm a gain: {have} sealed, and it takes {need}; add about {} tasks",
                4 * (need - have)
            )
        })
    }

    /// The rollouts to set aside, out of `total`.
    pub fn reserve(&self, total: usize) -> usize {
        if self.shortfall().is_some() {
            return 0;
        }
        let pairs = RESERVED_PAIRS.min(self.sealed.len() * MOST_REPEATS).min(total / 8 / self.repeats);
        let least = fewest_tasks(self.threshold).max(self.sealed.len().min(total / 6 / self.repeats).min(FIRST_LOOK));
        2 * self.repeats * pairs.max(least)
    }

    /// The sealed tasks that it takes to rule out a loss of `margin`. With fewer, it could well lie on others.
    pub(super) fn needed_for(&self, margin: f64) -> usize {
        (self.threshold.ln() / (1.0 - margin).ln()).ceil() as usize
    }

    /// Showing that nothing is lost takes many more repeats than showing a large gain.
    pub(super) fn reserve_to_shrink(&self, total: usize, margin: f64) -> usize {
        (total * 3 / 10)
            .min(2 * self.sealed.len() * if self.sealed.len() < self.needed_for(margin) { 1 } else { MOST_REPEATS })
    }

    /// Each sealed question once, and the threshold, for the confirmation of `shrink`.
    pub(super) fn unseal(&self) -> (Vec<&'a Task>, f64) {
        (self.sealed[..self.distinct].to_vec(), self.threshold)
    }

    /// The tasks and repeats of the last look. They depend on the room alone, never on a result.
    fn size(&self, room: usize, is_steady: bool) -> (usize, usize) {
        let guards = self.sealed.iter().filter(|task| task.must_pass).count();
        let tasks = self.sealed.len().min(MOST_PAIRS.max(guards)).min(room / 2 / self.repeats);
        let useful = if is_steady { 1 } else { MOST_REPEATS.min(MOST_PAIRS.min(room / 2) / tasks.max(1)) };
        (if tasks < guards { 0 } else { tasks }, useful.max(self.repeats))
    }
}

impl<'a> Engine<'a> {
    pub(super) async fn confirm(&mut self, best: &Version) -> Result<Confirmed, Halt> {
        let unjudged = |doubt: &str| Ok(Confirmed { evidence: None, doubt: Some(doubt.into()) });
        if let Some(shortfall) = self.confirmation.shortfall() {
            return unjudged(&shortfall);
        }
        let room = self.room(Step::Confirm)? / (1 + usize::from(self.evaluator.caller.peers()));
        let (tasks, repeats) = self.confirmation.size(room, self.ledger.is_steady());
        let threshold = self.confirmation.threshold;
        if tasks < fewest_tasks(threshold) {
            return unjudged("the cap left no room for the confirmation");
        }
        let guards = self.confirmation.sealed.iter().filter(|task| task.must_pass).count();
        let first_repeats = FIRST_LOOK.div_ceil(tasks).clamp(self.policy.repeats, repeats);
        let early = (tasks.min(FIRST_LOOK.max(guards)), first_repeats, threshold * FIRST_LOOK_SHARE);
        let looks = match (early.0, early.1) != (tasks, repeats) && early.0 >= fewest_tasks(early.2) {
            true => vec![early, (tasks, repeats, threshold - early.2)],
            false => vec![(tasks, repeats, threshold)],
        };
        let mut confirmed = Confirmed { evidence: None, doubt: None };
        for (tasks, repeats, threshold) in looks {
            let tasks = self.confirmation.sealed[..tasks].to_vec();
            match self.look(best, &tasks, repeats, threshold).await {
                Ok(Some(look)) => confirmed = look,
                Ok(None) | Err(Halt::Cap(_)) => {
                    confirmed.doubt = Some("the cap was reached during the confirmation".into());
                    break;
                }
                Err(halt) => return Err(halt),
            }
            let is_hopeless =
                confirmed.evidence.as_ref().is_none_or(|it| it.comparison.candidate <= it.comparison.baseline);
            if confirmed.doubt.is_none() || is_hopeless {
                break;
            }
        }
        if confirmed.doubt.is_none() {
            let sealed = self.confirmation.sealed.clone();
            confirmed.doubt = self.regression(Step::Confirm, [best, &self.incumbent.clone()], &sealed).await?;
        }
        Ok(confirmed)
    }

    async fn look(
        &mut self,
        best: &Version,
        tasks: &[&'a Task],
        repeats: usize,
        threshold: f64,
    ) -> Result<Option<Confirmed>, Halt> {
        let result = self.incumbent.clone();
        let sides = [best, &result];
        let wants: Vec<Want> = self.lacking(&sides, tasks, repeats, Sampling::Fresh);
        if self.buy(Step::Confirm, &wants).await?.is_none() {
            return Ok(None);
        }
        self.insist_on(best, tasks)?;
        let paired = self.ledger.paired(sides, tasks, self.policy.metric);
        let p_value = sign_flip(&paired.differences());
        let doubt = match self.broken_guard(sides, tasks) {
            Some(task) => Some(format!("it breaks the must_pass task \"{}\"", task.id)),
            None if paired.candidate_breaks_more() => Some("more rollouts gave no score with it".into()),
            None if !paired.rose() => Some("it did no better on the sealed tasks".into()),
            None => {
                (p_value > threshold).then(|| format!("the gain could be chance: p must be at most {threshold:.3}"))
            }
        };
        let evidence = self.evidence(Split::Test, sides, tasks, repeats);
        let evidence = evidence.map(|it| Evidence { p_value: Some(p_value), threshold: Some(threshold), ..it });
        Ok(Some(Confirmed { evidence, doubt }))
    }

    pub(super) fn evidence(
        &self,
        split: Split,
        sides: [&Version; 2],
        tasks: &[&Task],
        repeats: usize,
    ) -> Option<Evidence> {
        let comparison = self.ledger.paired(sides, tasks, self.policy.metric).comparison()?;
        let [before, after] = sides.map(|side| spread_of_repeats(&self.ledger, side, tasks, repeats, &self.policy));
        Some(Evidence {
            split,
            comparison,
            p_value: None,
            threshold: None,
            repeats,
            spread: before.zip(after).map(Into::into),
            is_by_duel: false,
            margin: None,
        })
    }
}

fn spread_of_repeats(
    ledger: &Ledger,
    version: &Version,
    tasks: &[&Task],
    repeats: usize,
    policy: &Policy,
) -> Option<f64> {
    let mut by_repeat: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for task in tasks {
        for (repeat, score) in ledger.scores(version, task, policy.metric).into_iter().take(repeats).enumerate() {
            by_repeat.entry(repeat).or_default().extend(score);
        }
    }
    spread(&by_repeat.into_values().filter_map(mean).collect::<Vec<f64>>())
}
