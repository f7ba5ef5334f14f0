//! Screen: did the failures that an edit cites move?
//!
//! A candidate is first run whole. Where the budget allows, each edit whose failures moved is then tried alone against
//! the incumbent, and one that does nothing alone is kept if the bundle does worse without it.

use std::collections::HashSet;

use super::progress::{complaint, progress};
use super::trial::{Trial, run_trials, tally};
use crate::engine::Version;
use crate::engine::candidate::{Candidate, Unit};
use crate::engine::lineage::{Lineage, Settlement};
use crate::engine::runner::{Job, Runner};
use crate::engine::sizes::{Sizes, WAVE};
use crate::engine::task_stats::{Example, TaskStats};
use crate::eval::{Halt, Sampling};
use crate::record::{Fate, Step};
use crate::stats::{Finding, mean};
use crate::tasks::Task;
use crate::text::count;

/// Failures that an edit is first probed on. One could stay as it is by chance.
const FIRST_PROBES: usize = 2;
/// Failures that are run again without any edit, where there is no budget for a trial of each.
const SPOT_CHECKS: usize = 3;

pub struct Screen<'s, 'a> {
    pub failures: &'s [Example<'a>],
    pub sizes: Sizes,
    pub floor: f64,
    pub top_k: usize,
}

#[derive(Default)]
pub struct Screened<'a> {
    /// Each is a rival of the others.
    pub candidates: Vec<Candidate<'a>>,
    /// Deletions with a reason. Harmful text costs every task a little, which a few probes cannot show.
    pub deletions: Vec<Unit<'a>>,
}

impl<'a> Screen<'_, 'a> {
    pub async fn run(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        stats: &TaskStats<'a>,
        candidates: Vec<Candidate<'a>>,
    ) -> Result<Screened<'a>, Halt> {
        let mut bundles = Vec::new();
        for mut candidate in candidates {
            bundles.extend(lineage.merge(&mut candidate)?.map(|version| (version, candidate)));
        }
        self.probe(runner, &mut bundles).await?;
        let (mut screened, has_rivals) = (Screened::default(), bundles.len() > 1);
        for (version, mut units) in bundles {
            if !self.sizes.is_thorough && !has_rivals {
                self.spot_check(runner, &lineage.incumbent, &mut units).await?;
            }
            let mut twins = Vec::new();
            if self.sizes.is_thorough {
                twins = self.try_alone(runner, lineage, stats, &version, &mut units).await?;
            }
            let (mut working, idle): (Vec<Unit>, Vec<Unit>) = units.into_iter().partition(|unit| unit.has_effect);
            for unit in idle {
                // An edit that takes out the old rule goes with the one that states the new.
                let removes = unit.edits().any(|edit| !edit.removed().is_empty());
                let has_companion =
                    self.cites(&unit).is_some() && working.iter().any(|other| self.overlap(other, &unit));
                if removes && has_companion {
                    working.push(unit);
                } else if unit.only_deletes()
                    && !unit.is_rewrite
                    && unit.edits().all(|edit| !edit.rationale.trim().is_empty())
                {
                    screened.deletions.push(Unit { probes: Vec::new(), ..unit });
                } else {
                    lineage.settle(std::slice::from_ref(&unit), &self.no_effect(&unit));
                }
            }
            let surplus = working.split_off(self.top_k.min(working.len()));
            lineage.settle(
                &surplus,
                &Settlement::new(Fate::SetAside, format!("--top-k lets {} through to the gate", self.top_k)),
            );
            // Which of two cures has fewer side effects is for the gate to say.
            let is_replaced = |unit: &&Unit| twins.iter().any(|(first, _)| *first == unit.number());
            let mut rival: Candidate = working.iter().filter(|unit| !is_replaced(unit)).cloned().collect();
            let has_twins = !twins.is_empty();
            rival.extend(twins.into_iter().map(|(_, twin)| twin));
            for mut candidate in [working].into_iter().chain(has_twins.then_some(rival)).filter(|it| !it.is_empty()) {
                candidate.sort_by_key(Unit::number);
                screened.candidates.push(candidate);
            }
        }
        Ok(screened)
    }

    /// The failures that a unit names, if it names any that were shown.
    fn cites(&self, unit: &Unit) -> Option<Vec<Example<'a>>> {
        let is_cited =
            |failure: &&Example| !unit.is_rewrite && unit.edits().any(|edit| edit.tasks.contains(&failure.task.id));
        Some(self.failures.iter().filter(is_cited).cloned().collect::<Vec<Example>>()).filter(|cited| !cited.is_empty())
    }

    fn failures_of(&self, unit: &Unit) -> Vec<Example<'a>> {
        self.cites(unit).unwrap_or_else(|| self.failures.to_vec())
    }

    fn overlap(&self, one: &Unit, other: &Unit) -> bool {
        let others = self.failures_of(other);
        self.failures_of(one).iter().any(|own| others.iter().any(|it| it.task.id == own.task.id))
    }

    fn progress_of(&self, probe: &Example) -> f64 {
        let failure = self.failures.iter().find(|failure| failure.task.id == probe.task.id);
        failure.and_then(|failure| progress(&failure.rollout, &probe.rollout)).unwrap_or_default()
    }

    /// Whether commands fail every task with the same words. That hides progress until a task's last fault is mended.
    fn is_silent(&self) -> bool {
        let is_alike = |it: &Example| {
            it.task.commands().next().is_some() && complaint(&it.rollout) == complaint(&self.failures[0].rollout)
        };
        self.failures.len() > 1 && self.failures.iter().all(is_alike)
    }

    /// Runs each bundle on some of the failures that its edits are for. Each edit's first comes before any second.
    async fn probe(&self, runner: &mut Runner<'_>, bundles: &mut [(Version, Candidate<'a>)]) -> Result<(), Halt> {
        let uncited = if bundles.len() > 1 { WAVE / 2 } else { WAVE };
        let mut wanted: Vec<(usize, Job)> = Vec::new();
        for (version, units) in bundles.iter() {
            for unit in units {
                let probes = if self.cites(unit).is_some() { FIRST_PROBES } else { uncited };
                let tasks: Vec<&Task> = self.failures_of(unit).iter().take(probes).map(|it| it.task.task()).collect();
                wanted.extend(runner.missing(&[version], &tasks, 1).into_iter().enumerate());
            }
        }
        wanted.sort_by_key(|(rank, _)| *rank);
        let mut seen = HashSet::new();
        wanted.retain(|(_, job)| seen.insert((job.version.document.digest().to_owned(), job.task.id.clone())));
        wanted.truncate(runner.room()?.saturating_sub(self.sizes.gate));
        runner.run_if_room(Step::Screen, wanted.into_iter().map(|(_, job)| job).collect()).await?;
        for (version, units) in bundles {
            let is_alone = units.len() == 1;
            for unit in units {
                let probe =
                    |it: Example<'a>| Some(Example { rollout: runner.ledger.latest(version, &it.task)?.clone(), ..it });
                unit.probes = self.failures_of(unit).into_iter().filter_map(probe).collect();
                let gains: Vec<f64> = unit.probes.iter().map(|probe| self.progress_of(probe)).collect();
                // A trial holds an edit to the floor where there is one.
                let floor = if self.sizes.is_thorough && !unit.is_rewrite { 0.0 } else { self.floor };
                unit.has_effect = mean(gains).is_some_and(|gain| gain > 0.0 && gain >= floor);
                // What a bundle fixed is not one edit's to claim. What it left unfixed, each edit left too.
                let tally = tally(&unit.probes);
                unit.alone = Some(tally).filter(|it| it.of > 0 && (is_alone || it.fixed == 0));
            }
        }
        Ok(())
    }

    /// Runs a few of the failures that moved without the bundle, those that an edit rests on alone first. An edit loses
    /// its claim to any that moves anyway, and all do if every one moves.
    async fn spot_check(
        &self,
        runner: &mut Runner<'_>,
        incumbent: &Version,
        units: &mut [Unit<'a>],
    ) -> Result<(), Halt> {
        let moved = |unit: &Unit<'a>| {
            unit.probes.iter().filter(|it| self.progress_of(it) > 0.0).cloned().collect::<Vec<Example>>()
        };
        let mut claims: Vec<Vec<Example>> = units.iter().filter(|unit| unit.has_effect).map(moved).collect();
        claims.sort_by_key(Vec::len);
        let mut seen = HashSet::new();
        let room = if runner.ledger.is_steady() { 0 } else { runner.room()?.saturating_sub(self.sizes.gate) };
        let checked: Vec<Example> = claims
            .concat()
            .into_iter()
            .filter(|it| seen.insert(it.task.id.clone()))
            .take(SPOT_CHECKS.min(room))
            .collect();
        let jobs: Vec<Job> =
            checked.iter().map(|it| Job { sampling: Sampling::Fresh, ..Job::new(incumbent, it.task.task()) }).collect();
        let controls = runner.run_once(Step::Screen, &jobs).await?.unwrap_or_default();
        let moves_anyway = |(probe, control): &(&Example, _)| {
            self.progress_of(&Example { task: probe.task, rollout: Clone::clone(control) }) >= self.progress_of(probe)
        };
        let flaky: Vec<&str> =
            checked.iter().zip(controls).filter(moves_anyway).map(|(probe, _)| probe.task.id.as_str()).collect();
        for unit in units {
            unit.has_effect &=
                flaky.len() < SPOT_CHECKS && moved(unit).iter().any(|it| !flaky.contains(&it.task.id.as_str()));
        }
        Ok(())
    }

    /// The failures that moved under a unit's bundle.
    fn moved(&self, unit: &Unit) -> Vec<Example<'a>> {
        let has_moved = |failure: &&Example| {
            unit.probes.iter().any(|it| it.task.id == failure.task.id && self.progress_of(it) > 0.0)
        };
        self.failures.iter().filter(has_moved).cloned().collect()
    }

    /// Settles which units have an effect. Returns those that only fix what an earlier one does, each with that one's number.
    async fn try_alone(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        stats: &TaskStats<'a>,
        bundle: &Version,
        units: &mut Vec<Unit<'a>>,
    ) -> Result<Vec<(usize, Unit<'a>)>, Halt> {
        // A rewrite has to win its race, which asks more of it than a trial would.
        let tried: Vec<usize> = (0..units.len()).filter(|&at| units[at].has_effect && !units[at].is_rewrite).collect();
        let trial = |unit: &Unit<'a>| {
            let (alone, cited) = (&unit.proposals[unit.proposals.len() - 1].version, self.cites(unit));
            let is_located = cited.is_some();
            Trial::new(
                runner,
                stats,
                [&lineage.incumbent, alone],
                cited.unwrap_or_else(|| self.moved(unit)),
                is_located,
            )
        };
        let mut alone: Vec<Trial> = tried.iter().map(|&at| trial(&units[at])).collect();
        run_trials(runner, &mut alone, self.floor, self.sizes.gate).await?;
        for (&at, trial) in tried.iter().zip(&alone) {
            let unit = &mut units[at];
            unit.has_effect = match trial.finding {
                // The cap cut its trial short.
                Finding::Unclear => self.moved(unit).len() >= FIRST_PROBES.max(unit.probes.len()),
                finding => finding == Finding::Yes,
            };
            unit.alone = Some(tally(&trial.probes)).filter(|tally| tally.of > 0).or(unit.alone);
        }

        let cures = |trial: &Trial, tasks: &[&str]| {
            let shared = tasks.iter().filter(|task| trial.tasks().contains(task)).count();
            trial.finding == Finding::Yes
                && 2 * tally(&trial.probes).fixed > trial.probes.len()
                && 2 * shared > tasks.len()
        };
        let (mut twins, mut doubtful) = (Vec::new(), Vec::new());
        for (place, (&at, trial)) in tried.iter().zip(&alone).enumerate() {
            let (unit, moved) = (&units[at], self.moved(&units[at]));
            if unit.has_effect {
                let first = alone[..place].iter().position(|other| cures(other, &trial.tasks()));
                twins.extend(
                    first
                        .filter(|_| unit.edits().all(|edit| edit.removed().is_empty()))
                        .map(|first| (units[tried[first]].number(), at)),
                );
            } else if trial.finding == Finding::No && trial.progress < self.floor.max(f64::EPSILON) {
                let is_explained = |failure: &Example| alone.iter().any(|other| cures(other, &[&failure.task.id]));
                let is_flaky = |failure: &Example| stats.pass_tally(&failure.task).successes > 0;
                let unexplained: Vec<Example> =
                    moved.into_iter().filter(|it| !is_explained(it) && !is_flaky(it)).collect();
                let has_partner = tried.iter().any(|&other| other != at && self.overlap(&units[other], unit));
                doubtful.extend((has_partner && !unexplained.is_empty()).then_some((at, unexplained)));
            }
        }
        let needed = self.try_without(runner, lineage, stats, bundle, units, doubtful).await?;

        let twins: Vec<(usize, Unit)> =
            twins.into_iter().map(|(first, at)| (first, std::mem::take(&mut units[at]))).collect();
        // Edits that work only together must not be parted when a bundle is halved.
        for at in needed {
            let unit = Unit { has_effect: true, alone: None, ..std::mem::take(&mut units[at]) };
            match units.iter_mut().find(|other| other.has_effect && self.overlap(other, &unit)) {
                Some(partner) => partner.absorb(unit),
                None => units[at] = unit,
            }
        }
        units.retain(|unit| !unit.proposals.is_empty());
        Ok(twins)
    }

    /// The places of those `doubtful` units without which the bundle does worse on some failures.
    async fn try_without(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        stats: &TaskStats<'a>,
        bundle: &Version,
        units: &[Unit<'a>],
        doubtful: Vec<(usize, Vec<Example<'a>>)>,
    ) -> Result<Vec<usize>, Halt> {
        let (mut places, mut trials) = (Vec::new(), Vec::new());
        for (at, failures) in doubtful {
            if let Some(rest) = lineage.try_merge(&[&units[..at], &units[at + 1..]].concat())? {
                places.push(at);
                trials.push(Trial::new(runner, stats, [&rest, bundle], failures, false));
            }
        }
        run_trials(runner, &mut trials, self.floor, self.sizes.gate).await?;
        Ok(places
            .into_iter()
            .zip(trials)
            .filter(|(_, trial)| trial.finding == Finding::Yes)
            .map(|(at, _)| at)
            .collect())
    }

    /// One probe is too little to hold against an edit, and a task that moves by itself says nothing of it.
    fn no_effect(&self, unit: &Unit) -> Settlement {
        let unmoved: Vec<&str> =
            unit.probes.iter().filter(|it| self.progress_of(it) == 0.0).map(|it| it.task.id.as_str()).collect();
        let probes = unit.alone.map_or(unit.probes.len(), |alone| alone.of);
        let has_failed_alone =
            self.sizes.is_thorough && unit.alone.is_some_and(|it| it.fixed == 0 && it.of >= FIRST_PROBES);
        let is_proof =
            !self.is_silent() && (has_failed_alone || unmoved.len() >= FIRST_PROBES.min(self.failures.len()));
        let still = if unmoved.is_empty() {
            "its tasks do as well without it".into()
        } else {
            format!("{} failed as before", unmoved.join(", "))
        };
        match probes {
            0 => Settlement::new(Fate::SetAside, "its probes gave no score, or the cap left no room for them"),
            _ => Settlement {
                fate: if is_proof { Fate::Rejected } else { Fate::SetAside },
                reason: format!("no better than without it, in {}", count(probes, "probe")),
                feedback: Some(still),
            },
        }
    }
}

#[cfg(test)]
#[path = "screen_tests.rs"]
mod tests;
