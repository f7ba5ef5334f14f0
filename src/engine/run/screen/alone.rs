//! Which edits of a bundle have an effect: each is tried alone, and one that does nothing alone is then left out.

use super::trial::{Trial, run_trials, tally};
use super::{FIRST_PROBES, Screen};
use crate::engine::Version;
use crate::engine::candidate::Unit;
use crate::engine::lineage::Lineage;
use crate::engine::runner::Runner;
use crate::engine::task_stats::{Example, TaskStats};
use crate::eval::Halt;
use crate::stats::Tristate;

impl<'a> Screen<'_, 'a> {
    /// Settles which units have an effect, and joins those that have one only together.
    pub(super) async fn try_alone(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        stats: &mut TaskStats<'a>,
        bundle: &Version,
        units: &mut Vec<Unit<'a>>,
    ) -> Result<(), Halt> {
        // A rewrite has to win its race, which asks more of it than a trial would.
        let tried: Vec<usize> = (0..units.len()).filter(|&at| units[at].has_effect && !units[at].is_rewrite).collect();
        let trial = |unit: &Unit<'a>| {
            let alone = &unit.proposals[unit.proposals.len() - 1].version;
            let cited = self.cites(unit);
            let is_located = cited.is_some();
            let failures = cited.unwrap_or_else(|| self.moved(unit));
            Trial::new(runner, stats, [&lineage.incumbent, alone], failures, is_located)
        };
        let mut alone: Vec<Trial> = tried.iter().map(|&at| trial(&units[at])).collect();
        run_trials(runner, &mut alone, self.floor, self.sizes.gate).await?;
        stats.update(&runner.ledger, &lineage.incumbent);
        for (&at, trial) in tried.iter().zip(&alone) {
            let unit = &mut units[at];
            unit.has_effect = match trial.finding {
                // The cap cut its trial short.
                Tristate::Unclear => self.moved(unit).len() >= FIRST_PROBES.max(unit.probes.len()),
                finding => finding == Tristate::Yes,
            };
            unit.alone = Some(tally(&trial.probes)).filter(|tally| tally.of > 0).or(unit.alone);
        }

        let is_explained = |failure: &Example| {
            stats.pass_tally(&failure.task).successes > 0 || alone.iter().any(|trial| trial.fixed(&failure.task))
        };
        let mut doubtful = Vec::new();
        for (&at, trial) in tried.iter().zip(&alone) {
            let does_nothing = trial.finding == Tristate::No && trial.progress < self.floor.max(f64::EPSILON);
            let has_partner = tried.iter().any(|&other| other != at && self.overlap(&units[other], &units[at]));
            let unexplained: Vec<Example> = self.moved(&units[at]).into_iter().filter(|it| !is_explained(it)).collect();
            if does_nothing && has_partner && !unexplained.is_empty() {
                doubtful.push((at, unexplained));
            }
        }
        // Edits that work only together must not be parted when a bundle is halved.
        for at in self.try_without(runner, lineage, stats, bundle, units, doubtful).await? {
            let unit = Unit { has_effect: true, alone: None, ..std::mem::take(&mut units[at]) };
            match units.iter_mut().find(|other| other.has_effect && self.overlap(other, &unit)) {
                Some(partner) => partner.absorb(unit),
                None => units[at] = unit,
            }
        }
        units.retain(|unit| !unit.proposals.is_empty());
        Ok(())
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
        let mut places = Vec::new();
        let mut trials = Vec::new();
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
            .filter(|(_, trial)| trial.finding == Tristate::Yes)
            .map(|(at, _)| at)
            .collect())
    }
}
