//! Whether some edits save anything, and whether they do so by doing less of the job.

use std::collections::VecDeque;

use crate::engine::Version;
use crate::engine::candidate::{Candidate, Unit, halves};
use crate::engine::confirm::veto;
use crate::engine::lineage::{Lineage, Settlement};
use crate::engine::meter::Meter;
use crate::engine::runner::Runner;
use crate::engine::sizes::WAVE;
use crate::engine::task_stats::Example;
use crate::eval::Halt;
use crate::record::{Fate, Policy, Step};
use crate::stats::{Costs, LEAST_SAVING, Position};
use crate::tasks::Task;

const PROBES: usize = WAVE / 2;
const MOST_SCREEN_WAVES: usize = 3;
/// Pairs at the gate: the fewest that could show a loss, and the most.
const SHORT_RACE: usize = 2 * WAVE;
const LONG_RACE: usize = 3 * WAVE;
/// Further samples of a task that seems broken.
const SECOND_OPINIONS: usize = 3;
/// The drop in those, summed over tasks, that shows harm: two samples of three on one task.
const BROKEN: f64 = 0.5;
/// One wave at the gate.
pub const FEWEST_ROLLOUTS: usize = 2 * WAVE;

pub struct Trial<'t, 'a> {
    pub policy: &'t Policy,
    /// The round's rollouts, the dearest first.
    pub results: &'t [Example<'a>],
    pub field: Vec<&'a Task>,
    /// The tasks on which a `must_pass` task or another target can veto.
    pub judges: Vec<&'a Task>,
}

enum SavingResult {
    Saves,
    SavesNothing,
    Harms(Settlement),
    NoRoom,
}

impl<'a> Trial<'_, 'a> {
    /// The tasks that pass, those that a unit cites first. They go round again if they are few.
    fn probes(&self, unit: &Unit, wave: usize) -> Vec<&'a Task> {
        let passing = self.results.iter().filter(|it| it.rollout.passed() == Some(true)).map(|it| it.task.task());
        let mut tasks: Vec<&Task> = passing.collect();
        tasks.sort_by_key(|task| !unit.edits().any(|edit| edit.tasks.contains(&task.id)));
        tasks.iter().copied().cycle().skip(wave * PROBES).take(PROBES.min(tasks.len())).collect()
    }

    /// Keeps the units that save something alone, since any other only adds text and risk. Without room, all go on.
    pub async fn screen(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        units: Vec<Unit<'a>>,
    ) -> Result<Candidate<'a>, Halt> {
        let mut open = Vec::new();
        let mut savers = Vec::new();
        for unit in units {
            match lineage.try_merge(std::slice::from_ref(&unit))? {
                Some(version) => open.push((unit, version)),
                None => savers.push(unit),
            }
        }
        let mut meter = Meter::new(self.policy.goal, &lineage.incumbent);
        for wave in 0..MOST_SCREEN_WAVES {
            let probes: Vec<Vec<&Task>> = open.iter().map(|(unit, _)| self.probes(unit, wave)).collect();
            let trials: Vec<(&Version, &[&Task])> =
                open.iter().zip(&probes).map(|(it, own)| (&it.1, &own[..])).collect();
            let has_room = runner.room()? >= (open.len() + 2) * PROBES + FEWEST_ROLLOUTS;
            if !has_room || probes.iter().all(Vec::is_empty) || !meter.run(runner, Step::Screen, &trials).await? {
                break;
            }
            for (unit, version) in std::mem::take(&mut open) {
                let costs = meter.costs_of_passes(&version);
                let scores = meter.scores(&version, runner.metric);
                let is_last = wave + 1 == MOST_SCREEN_WAVES;
                let (fate, reason) = match costs.lead(LEAST_SAVING) {
                    _ if scores.lead() == Position::Behind => {
                        (Fate::Rejected, "tasks that passed failed with it".into())
                    }
                    Position::Behind => (Fate::Rejected, self.describe(&costs)),
                    Position::Trailing => (Fate::SetAside, self.describe(&costs)),
                    Position::Level if wave > 0 => (Fate::SetAside, self.describe(&costs)),
                    lead if is_last || (lead == Position::Ahead && !scores.fell()) => {
                        savers.push(unit);
                        continue;
                    }
                    _ => {
                        open.push((unit, version));
                        continue;
                    }
                };
                lineage.settle(&[unit], &Settlement::new(fate, reason));
            }
        }
        savers.extend(open.into_iter().map(|(unit, _)| unit));
        savers.sort_by_key(Unit::number);
        Ok(savers)
    }

    /// Races a bundle on other tasks, and halves one that does harm. Returns whether anything was kept.
    pub async fn gate(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        savers: Candidate<'a>,
    ) -> Result<bool, Halt> {
        let mut queue = VecDeque::from([savers]);
        let mut has_won = false;
        while let Some(mut candidate) = queue.pop_front() {
            let Some(version) = lineage.merge(&mut candidate)? else { continue };
            let mut meter = Meter::new(self.policy.goal, &lineage.incumbent);
            let finish = self.race(runner, &mut meter, [&lineage.incumbent, &version]).await?;
            let costs = self.describe(&meter.costs_of_passes(&version));
            let is_harmful = matches!(finish, SavingResult::Harms(_));
            let settlement = match finish {
                SavingResult::Saves => Settlement::new(Fate::Kept, costs),
                SavingResult::SavesNothing => Settlement::new(Fate::SetAside, costs),
                SavingResult::Harms(settlement) => settlement,
                SavingResult::NoRoom => Settlement::new(Fate::SetAside, "the cap left no room to measure it"),
            };
            let is_won = settlement.fate == Fate::Kept;
            let scores = meter.scores(&version, runner.metric);
            lineage.note_race(&version, &candidate, is_won, &settlement.reason, scores.comparison());
            has_won |= is_won;
            match halves(candidate.clone()).filter(|_| is_harmful) {
                Some(halves) => queue.extend(halves),
                None => lineage.settle(&candidate, &settlement),
            }
        }
        Ok(has_won)
    }

    async fn race(
        &self,
        runner: &mut Runner<'_>,
        meter: &mut Meter,
        sides: [&Version; 2],
    ) -> Result<SavingResult, Halt> {
        let [_, version] = sides;
        let mut raced = 0;
        let field = &self.field[..self.field.len().min(LONG_RACE)];
        let harm = || SavingResult::Harms(Settlement::new(Fate::Rejected, "tasks that passed failed with it"));
        for wave in field.chunks(WAVE) {
            if !meter.run(runner, Step::Gate, &[(version, wave)]).await? {
                break;
            }
            raced += wave.len();
            let scores = meter.scores(version, runner.metric);
            match meter.costs_of_passes(version).lead(LEAST_SAVING) {
                _ if scores.lead() == Position::Behind || scores.fails_more_calls() => return Ok(harm()),
                Position::Behind | Position::Trailing => return Ok(SavingResult::SavesNothing),
                Position::Ahead if raced >= SHORT_RACE && !scores.fell() => break,
                _ => {}
            }
        }
        if raced == 0 {
            return Ok(SavingResult::NoRoom);
        } else if meter.costs_of_passes(version).lead(LEAST_SAVING) < Position::Leading {
            return Ok(SavingResult::SavesNothing);
        }
        // The losses were picked for being losses, so only new samples of them say anything.
        let losses = meter.losses(version, field, runner.metric);
        let mut again = Meter::new(self.policy.goal, sides[0]);
        for _ in 0..SECOND_OPINIONS {
            again.run(runner, Step::Gate, &[(version, &losses)]).await?;
        }
        if again.scores(version, runner.metric).differences().iter().sum::<f64>() < -BROKEN {
            return Ok(harm());
        }
        Ok(veto(runner, Step::Gate, sides, &self.judges).await?.map_or(SavingResult::Saves, |reason| {
            SavingResult::Harms(Settlement {
                feedback: Some("it broke what must not break".into()),
                ..Settlement::new(Fate::Rejected, reason)
            })
        }))
    }

    /// "tokens a task: -31% on 16 tasks that passed either way"
    fn describe(&self, costs: &Costs) -> String {
        let unit = self.policy.goal.unit();
        let tasks = crate::text::count(costs.tasks(), "task");
        costs.change().map_or("no task passed both with and without it".into(), |change| {
            format!("{unit} a task: {:+.0}% on {tasks} that passed either way", -100.0 * change.saving())
        })
    }
}
