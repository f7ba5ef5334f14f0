//! The verdict on one candidate: the guards, a race on unseen tasks, and a watch for harm.

use super::harm::{Watch, sweep};
use super::race::race;
use super::veto::{Veto, broken_guard, regression};
use super::{Bar, Gate};
use crate::engine::Version;
use crate::engine::candidate::{Unit, proposals};
use crate::engine::lineage::{Lineage, Settlement};
use crate::engine::runner::Runner;
use crate::engine::sizes::WAVE;
use crate::engine::task_stats::{Stage, TaskStats};
use crate::eval::{Halt, Metric};
use crate::record::{Fate, GateRule, Step};
use crate::stats::{Harm, Lead, Paired};
use crate::tasks::Task;

const STANDS: &str = "the text that it takes out fixed its own tasks, and harmed no others";

pub enum Finish {
    /// Whether it won or only held, the watch says how sure it is that nothing broke.
    Won(Harm),
    /// No task of the race was helped, or there was no race.
    Held(Harm),
    /// It takes back an edit of this run.
    Retracts,
    /// It would take back an edit that has proved itself.
    Overruled,
    Tie,
    Worse,
    Harms(Harm),
    FailsCalls,
    Vetoed(Veto),
    NoRoom,
}

/// A candidate before the gate.
pub struct Entry<'e, 'a> {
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
        entry: &Entry<'_, 'a>,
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
            Finish::Won(_) | Finish::Held(_) if stats.stage == Stage::LastLesson => {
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
        let has_asked = lineage
            .passed_over
            .iter()
            .any(|(earlier, feedback)| feedback == STANDS && rule.edits().any(|edit| earlier.undoes(edit)));
        Some(if has_asked || deletion.has_effect || !rule.is_cleared { Finish::Retracts } else { Finish::Overruled })
    }

    /// Edits that have fixed their own tasks need only the watch, if it can see: it needs tasks that reliably pass, a
    /// target that can be asked twice, and a score that is a pass or a fail.
    fn needs_race(&self, runner: &Runner, stats: &TaskStats, entry: &Entry) -> bool {
        let reliable = stats.all().filter(|task| stats.is_reliable(task)).count();
        let can_watch =
            reliable >= self.sizes.short_race && !runner.ledger.is_steady() && runner.metric == Metric::Hard;
        // The first race also finds reliable tasks that no request can ever show.
        let is_first = self.sizes.is_thorough
            && stats.stage == Stage::Split
            && stats.val.iter().all(|task| stats.results(task).is_empty());
        let rollouts = stats.all().flat_map(|task| runner.ledger.samples(entry.sides[1], task));
        let may_fail_calls = rollouts.filter(|rollout| rollout.grade().is_none()).count() > 1;
        entry.bar == Bar::Rise || self.failures.is_empty() || !can_watch || is_first || may_fail_calls
    }

    /// None if it may go on to the watch.
    async fn race(&self, runner: &mut Runner<'_>, entry: &Entry<'_, 'a>) -> Result<Option<Finish>, Halt> {
        let trails =
            |paired: &Paired| paired.lead() <= Lead::Trailing && paired.differences().iter().sum::<f64>() < -1.0;
        let is_open = |paired: &Paired| match entry.bar {
            _ if paired.may_fail_more_calls() => !paired.fails_more_calls(),
            Bar::NoHarm => trails(paired) && paired.lead() > Lead::Behind,
            Bar::Rise => !matches!(paired.lead(), Lead::Ahead | Lead::Behind),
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
        entry: &Entry<'_, 'a>,
    ) -> Result<Finish, Halt> {
        let has_raced = self.needs_race(runner, stats, entry);
        if has_raced && let Some(finish) = self.race(runner, entry).await? {
            return Ok(finish);
        }
        let probes = self.undone_by(entry.units).flat_map(|unit| &unit.probes);
        let at_risk: Vec<&Task> = probes.map(|it| it.task.task()).collect();
        let only_deletes = entry.units.iter().all(Unit::only_deletes);
        let watch = Watch { sides: entry.sides, at_risk: &at_risk, only_deletes, most: self.sizes.watch };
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
            && race(runner, entry.sides, entry.field, WAVE, |paired| paired.lead() == Lead::Leading)
                .await?
                .is_some_and(|paired| paired.lead() == Lead::Ahead);
        Ok(if is_worth_it { Finish::Won(harm) } else { Finish::Harms(harm) })
    }
}

impl Finish {
    pub fn is_harmful(&self) -> bool {
        matches!(
            self,
            Self::Worse | Self::Harms(_) | Self::FailsCalls | Self::Vetoed(Veto::Breaks(_) | Veto::Regresses(_))
        )
    }

    pub fn settlement(&self, paired: &Paired, stage: Stage) -> Settlement {
        let tally =
            if stage == Stage::Split { "unseen tasks" } else { "the tasks read so far" }.to_owned() + &tally(paired);
        match self {
            Self::Won(_) => Settlement::new(Fate::Kept, format!("won on {tally}")),
            Self::Held(_) => Settlement::new(Fate::Kept, format!("no harm was seen, and no gain yet on {tally}")),
            Self::Retracts => Settlement::new(Fate::Kept, "the optimizer took back an edit of this run"),
            Self::Overruled => Settlement::new(Fate::SetAside, STANDS),
            Self::Tie => Settlement::new(Fate::Rejected, format!("no gain on {tally}")),
            Self::Worse => Settlement::new(Fate::Rejected, format!("worse on {tally}")),
            Self::Harms(harm) => Settlement::new(
                if *harm == Harm::Certain { Fate::Rejected } else { Fate::SetAside },
                "tasks that pass without it failed with it",
            ),
            // A fault may pass, so this is held against it for this run alone.
            Self::FailsCalls => Settlement::new(Fate::SetAside, "more rollouts gave no score with it"),
            Self::Vetoed(Veto::Breaks(task)) => Settlement {
                feedback: Some("it breaks a task that must pass".into()),
                ..Settlement::new(Fate::Rejected, format!("it breaks a task that must pass: {task}"))
            },
            Self::Vetoed(Veto::Regresses(target)) => {
                Settlement::new(Fate::Rejected, format!("it regresses on {target}"))
            }
            Self::Vetoed(Veto::Unchecked(reason)) => Settlement::new(Fate::SetAside, reason),
            Self::NoRoom => Settlement::new(Fate::SetAside, "the cap left no room for its race"),
        }
    }
}

/// On a few tasks that is not beyond chance, but it is no tie either.
fn has_no_score(paired: &Paired) -> bool {
    paired.differences().is_empty() && paired.unmeasured()[1] > 0
}

pub fn tally(paired: &Paired) -> String {
    paired.comparison().map_or_else(String::new, |it| {
        let [before, after] = [it.baseline, it.candidate].map(|score| 100.0 * score);
        format!(": {before:.0}% -> {after:.0}% ({} better, {} worse of {})", it.better, it.worse, it.tasks)
    })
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
    let settlement = finish.settlement(&runner.ledger.paired(sides, val, runner.metric), Stage::Split);
    Ok((settlement.fate != Fate::Kept).then_some(settlement.reason))
}
