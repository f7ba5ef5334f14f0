//! The verdict on one candidate: the guards, a race on unseen tasks, and a watch for harm.

use super::finish::Finish;
use super::harm::{HarmCheck, sweep};
use super::race::race;
use super::veto::{broken_guard, regression};
use super::{Bar, Gate};
use crate::engine::Version;
use crate::engine::candidate::{Unit, proposals};
use crate::engine::lineage::Lineage;
use crate::engine::runner::Runner;
use crate::engine::sizes::WAVE;
use crate::engine::task_stats::{Phase, TaskStats};
use crate::eval::{Halt, Metric};
use crate::record::{Fate, GateRule, Step};
use crate::stats::{Harm, Paired, Position};
use crate::tasks::Task;

/// A candidate before the gate.
pub struct Contender<'e, 'a> {
    pub units: &'e [Unit<'a>],
    /// The incumbent, and the incumbent with the units.
    pub sides: [&'e Version; 2],
    /// The tasks of a race.
    pub field: &'e [&'a Task],
    pub bar: Bar,
}

impl<'a> Gate<'_, 'a> {
    pub(super) async fn judge(
        &self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        stats: &mut TaskStats<'a>,
        entry: &Contender<'_, 'a>,
    ) -> Result<Finish, Halt> {
        if let Some(veto) = broken_guard(runner, Step::Gate, entry.sides, &stats.all().collect::<Vec<_>>()).await? {
            return Ok(Finish::Vetoed(veto));
        }
        let finish = match (self.rule, self.retraction(lineage, entry.units)) {
            (GateRule::Strict, _) => strict_race(runner, entry.sides, &stats.val).await?,
            (GateRule::Confirm, Some(_)) if runner.room()? < self.sizes.gate => Finish::NoRoom,
            (GateRule::Confirm, Some(finish)) => finish,
            (GateRule::Confirm, None) => self.race_and_watch(runner, stats, entry).await?,
        };
        let finish = match finish {
            Finish::Won(_) | Finish::Held(_) if stats.stage == Phase::LastLesson => {
                sweep(runner, stats, entry.sides).await?.unwrap_or(finish)
            }
            _ => finish,
        };
        Ok(match finish {
            Finish::Won(_) | Finish::Held(_) | Finish::Retracts => {
                regression(runner, Step::Gate, entry.sides, &stats.judges()).await?.map_or(finish, Finish::Vetoed)
            }
            _ => finish,
        })
    }

    /// The units kept so far whose text a candidate takes out.
    pub(super) fn undone_by<'u>(&'u self, candidate: &'u [Unit]) -> impl Iterator<Item = &'u Unit<'a>> {
        let is_undone =
            |unit: &&Unit| proposals(candidate).any(|new| unit.edits().any(|old| new.patch.edit.undoes(old)));
        self.earlier.iter().filter(is_undone)
    }

    /// The optimizer may take back a rule of this run that it now blames for other failures. To measure so slight a harm
    /// costs more than to learn a better rule, so its word is taken: at once if harm was never ruled out or those failures
    /// moved, and otherwise when it has heard the evidence and asks again.
    fn retraction(&self, lineage: &Lineage, candidate: &[Unit]) -> Option<Finish> {
        let [deletion] = candidate else { return None };
        let is_on_its_word = deletion.only_deletes() && !self.failures.is_empty();
        let rule = self.undone_by(candidate).find(|rule| is_on_its_word && rule.has_effect && !rule.is_rewrite)?;
        let has_asked = lineage.overruled.iter().any(|earlier| rule.edits().any(|edit| earlier.undoes(edit)));
        Some(if has_asked || deletion.has_effect || !rule.is_cleared { Finish::Retracts } else { Finish::Overruled })
    }

    /// Edits that have fixed their own tasks need only the watch, if it can see: it needs tasks that reliably pass, a
    /// target that can be asked twice, and a score that is a pass or a fail.
    fn needs_race(&self, runner: &Runner, stats: &TaskStats, entry: &Contender) -> bool {
        let reliable = stats.all().filter(|task| stats.is_reliable(task)).count();
        let can_watch =
            reliable >= self.sizes.short_race && !runner.ledger.is_steady() && runner.metric == Metric::Hard;
        // The first race also finds reliable tasks that no request can ever show.
        let is_first = self.sizes.is_thorough
            && stats.stage == Phase::Split
            && stats.val.iter().all(|task| stats.results(task).is_empty());
        let rollouts = stats.all().flat_map(|task| runner.ledger.samples(entry.sides[1], task));
        let may_fail_calls = rollouts.filter(|rollout| rollout.grade().is_none()).count() > 1;
        entry.bar == Bar::Rise || self.failures.is_empty() || !can_watch || is_first || may_fail_calls
    }

    /// None if it may go on to the watch.
    async fn race(&self, runner: &mut Runner<'_>, entry: &Contender<'_, 'a>) -> Result<Option<Finish>, Halt> {
        let trails =
            |paired: &Paired| paired.lead() <= Position::Trailing && paired.differences().iter().sum::<f64>() < -1.0;
        let is_open = |paired: &Paired| match entry.bar {
            _ if paired.may_fail_more_calls() => !paired.fails_more_calls(),
            Bar::NoHarm => trails(paired) && paired.lead() > Position::Behind,
            Bar::Rise => !matches!(paired.lead(), Position::Ahead | Position::Behind),
        };
        let Some(paired) = race(runner, entry.sides, entry.field, self.sizes.short_race, is_open).await? else {
            return Ok(Some(Finish::NoRoom));
        };
        let has_fixed_its_own = entry.units.iter().any(|unit| unit.has_effect);
        Ok(match entry.bar {
            _ if paired.fails_more_calls() || has_no_score(&paired) => Some(Finish::FailsCalls),
            _ if trails(&paired) => Some(Finish::Worse),
            Bar::Rise if paired.rose() => Some(Finish::Won(Harm::Unclear)),
            Bar::Rise if paired.fell() || !has_fixed_its_own => Some(Finish::Tie),
            _ => None,
        })
    }

    async fn race_and_watch(
        &self,
        runner: &mut Runner<'_>,
        stats: &mut TaskStats<'a>,
        entry: &Contender<'_, 'a>,
    ) -> Result<Finish, Halt> {
        let has_raced = self.needs_race(runner, stats, entry);
        if has_raced && let Some(finish) = self.race(runner, entry).await? {
            return Ok(finish);
        }
        let probes = self.undone_by(entry.units).flat_map(|unit| &unit.probes);
        let at_risk: Vec<&Task> = probes.map(|it| it.task.task()).collect();
        let only_deletes = entry.units.iter().all(Unit::only_deletes);
        let watch = HarmCheck { sides: entry.sides, at_risk: &at_risk, only_deletes, most: self.sizes.watch };
        let harm = watch.run(runner, stats).await?;
        if !has_raced
            && self.needs_race(runner, stats, entry)
            && let Some(finish) = self.race(runner, entry).await?
        {
            return Ok(finish);
        }
        if harm < Harm::Likely {
            let rose = runner.paired(entry.sides, entry.field).rose();
            return Ok(if rose { Finish::Won(harm) } else { Finish::Held(harm) });
        }
        // Harm is forgiven for a clear gain, which takes an edit that is for most of the failures.
        let is_for_most = |unit: &Unit| {
            unit.has_effect && unit.edits().any(|it| it.tasks.is_empty() || 2 * it.tasks.len() > self.failures.len())
        };
        let is_worth_it = matches!(entry.units, [unit] if is_for_most(unit))
            && race(runner, entry.sides, entry.field, WAVE, |paired| paired.lead() == Position::Leading)
                .await?
                .is_some_and(|paired| paired.lead() == Position::Ahead);
        Ok(if is_worth_it { Finish::Won(harm) } else { Finish::Harms(harm) })
    }
}

/// On a few tasks that is not beyond chance, but it is no tie either.
fn has_no_score(paired: &Paired) -> bool {
    paired.differences().is_empty() && paired.unmeasured()[1] > 0
}

/// The published SkillOpt rule: any rise in the mean on all of `val`.
async fn strict_race(runner: &mut Runner<'_>, sides: [&Version; 2], val: &[&Task]) -> Result<Finish, Halt> {
    if race(runner, sides, val, val.len(), |_| false).await?.is_none() {
        return Ok(Finish::NoRoom);
    }
    Ok(match runner.ledger.paired(sides, val, runner.metric) {
        paired if paired.fails_more_calls() || has_no_score(&paired) => Finish::FailsCalls,
        paired if paired.rose() => Finish::Won(Harm::Unclear),
        paired if paired.fell() => Finish::Worse,
        _ => Finish::Tie,
    })
}

/// Why a result does not beat `best` by the strict rule, if it does not.
pub async fn strict_doubt(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    val: &[&Task],
) -> Result<Option<String>, Halt> {
    let finish = strict_race(runner, sides, val).await?;
    let settlement = finish.settlement(&runner.ledger.paired(sides, val, runner.metric), Phase::Split);
    Ok((settlement.fate != Fate::Kept).then_some(settlement.reason))
}
