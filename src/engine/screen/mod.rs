//! Screen: a bundle of edits meets a few of the failures that it cites, and only the edits whose failures moved go on.

mod progress;
mod replicate;

use super::candidate::{Candidate, EditSet};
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
        if failures.is_empty() || candidate.is_whole_text() || candidate.edit_sets.iter().all(EditSet::only_deletes) {
            passed.push(candidate);
        } else if let Some(version) = lineage.merge(&mut candidate.edit_sets)? {
            let probes = choose_probes(&candidate.edit_sets, failures, runner.sizes()?.wave, runner.room()?);
            let tasks: Vec<&Task> = probes.iter().map(|it| it.task.task()).collect();
            runner.fill(Step::Screen, &[&version], &tasks, 1).await?;
            let table = &runner.table;
            let moves: Vec<Move> =
                probes.iter().filter_map(|it| Move::of(table, it, table.latest(&version, &it.task)?)).collect();
            let ranked = over_the_floor(lineage, policy.floor, failures, candidate.edit_sets, &moves);
            let mut edit_sets = replicated(runner, lineage, failures, ranked, &moves).await?;
            let surplus = edit_sets.split_off(policy.top_k.min(edit_sets.len()));
            let reason = format!("--top-k lets {} go on to the race", policy.top_k);
            lineage.settle(&surplus, &Settlement::new(Fate::SetAside, reason));
            edit_sets.sort_by_key(EditSet::number);
            let mended =
                moves.iter().filter(|it| !version.quotes(&it.failure.task)).map(|it| it.gain).sum::<f64>().max(0.0);
            passed.extend((!edit_sets.is_empty()).then(|| Candidate { mended, ..Candidate::of(edit_sets) }));
        }
    }
    Ok(passed)
}

/// The failures that an edit set cites, or all of them if it cites none.
fn failures_of<'f, 'a>(edit_set: &EditSet, failures: &'f [Example<'a>]) -> Vec<&'f Example<'a>> {
    let cited: Vec<&Example> = failures.iter().filter(|it| edit_set.cites(&it.task)).collect();
    if cited.is_empty() { failures.iter().collect() } else { cited }
}

/// One failure for each edit set, and then further ones in turn until the wave is full.
fn choose_probes<'f, 'a>(
    edit_sets: &[EditSet],
    failures: &'f [Example<'a>],
    wave: usize,
    room: usize,
) -> Vec<&'f Example<'a>> {
    let cited: Vec<Vec<&Example>> = edit_sets.iter().map(|edit_set| failures_of(edit_set, failures)).collect();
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

/// What became of the failures that an edit set cites.
fn own_moves<'m, 'f, 'a>(edit_set: &EditSet, failures: &[Example], moves: &'m [Move<'f, 'a>]) -> Vec<&'m Move<'f, 'a>> {
    let cited = failures_of(edit_set, failures);
    moves.iter().filter(|it| cited.iter().any(|cited| cited.task.id == it.task())).collect()
}

/// The edit sets whose own failures moved, those that moved most first. It settles the others.
fn over_the_floor(
    lineage: &mut Lineage,
    floor: f64,
    failures: &[Example],
    edit_sets: Vec<EditSet>,
    moves: &[Move],
) -> Vec<EditSet> {
    let has_moved_any = moves.iter().any(|it| it.progress > 0.0);
    let mut ranked: Vec<(f64, EditSet)> = Vec::new();
    for mut edit_set in edit_sets {
        let own = own_moves(&edit_set, failures, moves);
        edit_set.probes = Some(Probes { fixed: own.iter().filter(|it| it.progress == 1.0).count(), of: own.len() });
        let progress = mean(own.iter().map(|it| it.progress)).unwrap_or(floor);
        if (has_moved_any && progress >= floor) || edit_set.only_deletes() {
            ranked.push((progress, edit_set));
        } else {
            // Where the bundle did something, this edit may be a part that only another task would show.
            let is_proof = !has_moved_any && own.len() >= FEWEST_TO_REJECT.min(failures.len());
            lineage.settle(&[edit_set], &no_effect(&own, is_proof));
        }
    }
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    ranked.into_iter().map(|(_, edit_set)| edit_set).collect()
}

/// The edit sets whose effect shows again. It settles the others.
async fn replicated(
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    failures: &[Example<'_>],
    edit_sets: Vec<EditSet>,
    moves: &[Move<'_, '_>],
) -> Result<Vec<EditSet>, Halt> {
    let claim = |edit_set| {
        let mut moved = own_moves(edit_set, failures, moves);
        moved.retain(|it| it.progress > 0.0);
        Claim { edit_set, moved }
    };
    let objections = replicate(runner, lineage.leader(), &edit_sets.iter().map(claim).collect::<Vec<_>>()).await?;
    let mut held = Vec::new();
    for (edit_set, objection) in edit_sets.into_iter().zip(objections) {
        match objection {
            Some(settlement) => lineage.settle(&[edit_set], &settlement),
            None => held.push(edit_set),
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
