//! Screen: did the failures that an edit cites move?
//!
//! A candidate is first run whole. Where the budget allows, each edit whose failures moved is then tried alone against
//! the incumbent, and one that does nothing alone is kept if the bundle does worse without it.

mod alone;
mod probe;
mod progress;
#[cfg(test)]
mod tests;
mod trial;

use crate::engine::candidate::{Candidate, Unit};
use crate::engine::lineage::{Lineage, Settlement};
use crate::engine::runner::Runner;
use crate::engine::sizes::Sizes;
use crate::engine::task_stats::{Example, TaskStats};
use crate::eval::Halt;
use crate::record::Fate;
use crate::text::count;
use progress::{complaint, progress};

/// Failures that an edit is first probed on. One could stay as it is by chance.
const FIRST_PROBES: usize = 2;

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
        stats: &mut TaskStats<'a>,
        candidates: Vec<Candidate<'a>>,
    ) -> Result<Screened<'a>, Halt> {
        let mut bundles = Vec::new();
        for mut candidate in candidates {
            bundles.extend(lineage.merge(&mut candidate)?.map(|version| (version, candidate)));
        }
        self.probe(runner, &mut bundles).await?;
        let mut screened = Screened::default();
        let has_rivals = bundles.len() > 1;
        for (version, mut units) in bundles {
            if self.sizes.is_thorough {
                self.try_alone(runner, lineage, stats, &version, &mut units).await?;
            } else if !has_rivals {
                self.spot_check(runner, &lineage.incumbent, &mut units).await?;
            }
            self.sort_out(lineage, units, &mut screened);
        }
        Ok(screened)
    }

    /// Passes on the units of one bundle that have earned a place at the gate, and settles the others.
    fn sort_out(&self, lineage: &mut Lineage, units: Vec<Unit<'a>>, screened: &mut Screened<'a>) {
        let (mut working, idle): (Vec<Unit>, Vec<Unit>) = units.into_iter().partition(|unit| unit.has_effect);
        for unit in idle {
            // An edit that takes out the old rule goes with the one that states the new.
            let removes = unit.edits().any(|edit| !edit.removed().is_empty());
            let has_companion = self.cites(&unit).is_some() && working.iter().any(|other| self.overlap(other, &unit));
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
        working.sort_by_key(Unit::number);
        screened.candidates.extend(Some(working).filter(|it| !it.is_empty()));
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

    /// The failures that moved under a unit's bundle.
    fn moved(&self, unit: &Unit) -> Vec<Example<'a>> {
        let has_moved = |failure: &&Example| {
            unit.probes.iter().any(|it| it.task.id == failure.task.id && self.progress_of(it) > 0.0)
        };
        self.failures.iter().filter(has_moved).cloned().collect()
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
                is_overruled: false,
            },
        }
    }
}
