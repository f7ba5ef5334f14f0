//! The owner's lines may serve work that no task covers, so one goes only if the text without it is clearly ahead.

use super::candidate::EditSet;
use super::harm::broken_tasks;
use super::lineage::{Lineage, Settlement};
use super::objective::Objective;
use super::runner::Runner;
use super::tasks::{Example, OpenTasks};
use super::version::Version;
use crate::eval::Halt;
use crate::record::{Fate, Step};
use crate::tasks::Task;
use crate::text::count;

/// Tasks that must reproducibly do better without a line, if there are so many failures. A small model's answer to one
/// task may turn on any change at all.
const FEWEST_MENDED: usize = 2;

/// Takes out of a candidate each edit set that removes lines of the owner's, unless putting them back breaks tasks.
pub async fn justify_removals(
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    tasks: &OpenTasks<'_>,
    failures: &[Example<'_>],
    edit_sets: &mut Vec<EditSet>,
) -> Result<(), Halt> {
    let removals: Vec<usize> =
        edit_sets.iter().filter(|edit_set| !edit_set.removed.is_empty()).map(EditSet::number).collect();
    if removals.is_empty() {
        return Ok(());
    }
    let wave = runner.sizes()?.wave;
    // The failures show a gain if there is one, and the others whether it is more than the luck of a new wording.
    let mut trial: Vec<&Task> = failures.iter().map(|it| it.task.task()).collect();
    trial.sort_by_key(|task| !edit_sets.iter().any(|edit_set| !edit_set.removed.is_empty() && edit_set.cites(task)));
    trial.truncate(wave);
    let others = tasks.race_order(&runner.table, lineage.leader()).into_iter().filter(|task| !trial.contains(task));
    trial.extend(others.take(wave).collect::<Vec<_>>());
    let needed = FEWEST_MENDED.min(failures.len()).max(1);

    // All are put back together first, which is as far as most get. Then each must prove itself alone.
    let singly = removals.chunks(1).filter(|_| removals.len() > 1);
    for numbers in [&removals[..]].into_iter().chain(singly) {
        let (put_back, rest): (Vec<EditSet>, Vec<EditSet>) =
            edit_sets.iter().cloned().partition(|it| numbers.contains(&it.number()));
        if put_back.is_empty() {
            break;
        }
        let verdict = match lineage.try_merge(edit_sets)?.zip(lineage.try_merge(&rest)?) {
            Some((without, with)) => mended(runner, [&without, &with], &trial, needed).await,
            None => Ok(0),
        };
        let settlement = match verdict {
            Ok(mended) if mended >= needed => {
                let proof = format!("{} failed again and again with it, and not without it", count(mended, "task"));
                edit_sets
                    .iter_mut()
                    .filter(|it| numbers.contains(&it.number()))
                    .for_each(|it| it.proof = Some(proof.clone()));
                continue;
            }
            Ok(_) => Settlement::new(
                Fate::Rejected,
                "it removes a line of the owner's, and no task clearly does better without that line",
            ),
            Err(Halt::Cap(_)) => Settlement::new(
                Fate::SetAside,
                "it removes a line of the owner's, and the cap left no room to test that",
            ),
            Err(error) => return Err(error),
        };
        lineage.settle(&put_back, &settlement);
        *edit_sets = rest;
    }
    Ok(())
}

/// How many tasks reproducibly do better without some lines than with them. It is 0 unless the text is ahead in all.
async fn mended(runner: &mut Runner<'_>, sides: [&Version; 2], tasks: &[&Task], needed: usize) -> Result<usize, Halt> {
    runner.run(Step::Race, runner.missing(&sides, tasks, 1)).await?;
    let gain = |task: &&Task| -Objective::Score.gains(&runner.table, sides, &[task]).iter().sum::<f64>();
    let (better, worse): (Vec<&Task>, Vec<&Task>) =
        tasks.iter().filter(|task| gain(task) != 0.0).partition(|task| gain(task) > 0.0);
    let mut mended = 0;
    for pair in better.chunks(needed).filter(|_| better.len() >= worse.len() + needed).take(FEWEST_MENDED) {
        if mended < needed {
            mended += broken_tasks(runner, sides, pair, needed).await?;
        }
    }
    Ok(mended)
}
