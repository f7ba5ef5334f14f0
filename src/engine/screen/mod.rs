//! Screen: a bundle of edits meets a few of the failures that it cites, and only the edits whose failures moved go on.

mod progress;
mod replicate;

use super::candidate::{Candidate, Unit};
use super::lineage::{Lineage, Settlement};
use super::runner::Runner;
use super::tasks::Example;
use crate::eval::Halt;
use crate::record::{Fate, Policy, Probes, Step};
use crate::stats::mean;
use crate::tasks::Task;
use crate::text::count;
use progress::Move;
use replicate::{Claim, FEWEST_TO_REJECT, replicate};

/// The candidates that go on to a race. A whole text needs no screen, and nor does one that only takes text out.
pub async fn screen(
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    policy: &Policy,
    failures: &[Example<'_>],
    candidates: Vec<Candidate>,
) -> Result<Vec<Candidate>, Halt> {
    let mut passed = Vec::new();
    for mut candidate in candidates {
        if failures.is_empty() || candidate.is_whole_text() || candidate.units.iter().all(Unit::only_deletes) {
            passed.push(candidate);
        } else if let Some(version) = lineage.merge(&mut candidate.units)? {
            let probes = choose_probes(&candidate.units, failures, runner.sizes()?.wave, runner.room()?);
            let tasks: Vec<&Task> = probes.iter().map(|it| it.task.task()).collect();
            runner.fill(Step::Screen, &[&version], &tasks, 1).await?;
            let table = &runner.table;
            let moves: Vec<Move> =
                probes.iter().filter_map(|it| Move::of(table, it, table.latest(&version, &it.task)?)).collect();
            let ranked = over_the_floor(lineage, policy.floor, failures, candidate.units, &moves);
            let mut units = replicated(runner, lineage, failures, ranked, &moves).await?;
            let surplus = units.split_off(policy.top_k.min(units.len()));
            let reason = format!("--top-k lets {} go on to the race", policy.top_k);
            lineage.settle(&surplus, &Settlement::new(Fate::SetAside, reason));
            units.sort_by_key(Unit::number);
            let mended =
                moves.iter().filter(|it| !version.quotes(&it.failure.task)).map(|it| it.gain).sum::<f64>().max(0.0);
            passed.extend((!units.is_empty()).then(|| Candidate { mended, ..Candidate::of(units) }));
        }
    }
    Ok(passed)
}

/// The failures that a unit cites, or all of them if it cites none.
fn failures_of<'f, 'a>(unit: &Unit, failures: &'f [Example<'a>]) -> Vec<&'f Example<'a>> {
    let cited: Vec<&Example> = failures.iter().filter(|it| unit.cites(&it.task)).collect();
    if cited.is_empty() { failures.iter().collect() } else { cited }
}

/// One failure for each unit, and then further ones in turn until the wave is full.
fn choose_probes<'f, 'a>(
    units: &[Unit],
    failures: &'f [Example<'a>],
    wave: usize,
    room: usize,
) -> Vec<&'f Example<'a>> {
    let cited: Vec<Vec<&Example>> = units.iter().map(|unit| failures_of(unit, failures)).collect();
    let mut probes: Vec<&Example> = Vec::new();
    let mut needed = 0;
    for turn in 0..failures.len() {
        for failure in cited.iter().filter_map(|own| own.get(turn)) {
            if probes.iter().all(|it| it.task.id != failure.task.id) {
                probes.push(failure);
            }
        }
        needed = if turn == 0 { probes.len() } else { needed };
    }
    probes.truncate(needed.next_multiple_of(wave).min(room));
    probes
}

/// What became of the failures that a unit cites.
fn own_moves<'m, 'f, 'a>(unit: &Unit, failures: &[Example], moves: &'m [Move<'f, 'a>]) -> Vec<&'m Move<'f, 'a>> {
    let cited = failures_of(unit, failures);
    moves.iter().filter(|it| cited.iter().any(|cited| cited.task.id == it.task())).collect()
}

/// The units whose own failures moved, those that moved most first. It settles the others.
fn over_the_floor(
    lineage: &mut Lineage,
    floor: f64,
    failures: &[Example],
    units: Vec<Unit>,
    moves: &[Move],
) -> Vec<Unit> {
    let has_moved_any = moves.iter().any(|it| it.progress > 0.0);
    let mut ranked: Vec<(f64, Unit)> = Vec::new();
    for mut unit in units {
        let own = own_moves(&unit, failures, moves);
        unit.probes = Some(Probes { fixed: own.iter().filter(|it| it.progress == 1.0).count(), of: own.len() });
        let progress = mean(own.iter().map(|it| it.progress)).unwrap_or(floor);
        if (has_moved_any && progress >= floor) || unit.only_deletes() {
            ranked.push((progress, unit));
        } else {
            // Where the bundle did something, this edit may be a part that only another task would show.
            let is_proof = !has_moved_any && own.len() >= FEWEST_TO_REJECT.min(failures.len());
            lineage.settle(&[unit], &no_effect(&own, is_proof));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, unit)| unit).collect()
}

/// The units whose effect shows again. It settles the others.
async fn replicated(
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    failures: &[Example<'_>],
    units: Vec<Unit>,
    moves: &[Move<'_, '_>],
) -> Result<Vec<Unit>, Halt> {
    let claim = |unit| {
        let mut moved = own_moves(unit, failures, moves);
        moved.retain(|it| it.progress > 0.0);
        Claim { unit, moved }
    };
    let objections = replicate(runner, lineage.leader(), &units.iter().map(claim).collect::<Vec<_>>()).await?;
    let mut held = Vec::new();
    for (unit, objection) in units.into_iter().zip(objections) {
        match objection {
            Some(settlement) => lineage.settle(&[unit], &settlement),
            None => held.push(unit),
        }
    }
    Ok(held)
}

fn no_effect(moves: &[&Move], is_proof: bool) -> Settlement {
    if moves.is_empty() {
        return Settlement::new(Fate::SetAside, "its probes gave no score, or the cap left no room for them");
    }
    let unmoved: Vec<&str> = moves.iter().filter(|it| it.progress == 0.0).map(|it| it.task()).collect();
    Settlement {
        fate: if is_proof { Fate::Rejected } else { Fate::SetAside },
        reason: format!(
            "{} of the {} that it was tried on failed as before",
            unmoved.len(),
            count(moves.len(), "task")
        ),
        feedback: Some(format!("with it, {} failed as before", unmoved.join(", "))).filter(|_| !unmoved.is_empty()),
    }
}
