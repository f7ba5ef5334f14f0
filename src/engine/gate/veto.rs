//! What stops a candidate however well it scores: a broken `must_pass` task, or a loss on another target.

use crate::engine::Version;
use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::Step;
use crate::stats::{GUARD_SAMPLES, Position, Tristate, is_guard_broken};
use crate::tasks::Task;

/// Enough to show a loss of about ten points.
const MOST_TASKS_A_PEER: usize = 40;

pub enum Objection {
    /// The id of the task.
    Breaks(String),
    /// The label of the target.
    Regresses(String),
    /// Why it could not be checked.
    Unchecked(String),
}

/// A task that seems broken is run again on both sides before it counts.
pub async fn broken_guard(
    runner: &mut Runner<'_>,
    step: Step,
    sides: [&Version; 2],
    tasks: &[&Task],
) -> Result<Option<Objection>, Halt> {
    let mut guards: Vec<&Task> = tasks.iter().copied().filter(|task| task.must_pass).collect();
    for samples in [runner.repeats, runner.repeats + GUARD_SAMPLES] {
        if !runner.fill(step, &sides, &guards, samples).await? {
            return Ok(Some(Objection::Unchecked("the cap left no room to run the must_pass tasks".into())));
        }
        for task in std::mem::take(&mut guards) {
            let [before, after]: [Vec<Option<bool>>; 2] =
                sides.map(|side| runner.ledger.samples(side, task).iter().map(|it| it.passed()).collect());
            match is_guard_broken([&before, &after], runner.ledger.is_steady()) {
                Tristate::Yes => return Ok(Some(Objection::Breaks(task.id.clone()))),
                Tristate::Unclear => guards.push(task),
                Tristate::No if after.contains(&Some(true)) => {}
                Tristate::No => {
                    runner.warn(format!("the must_pass task \"{}\" fails both with and without some edits", task.id))
                }
            }
        }
    }
    let is_unscored = |task: &&&Task| runner.ledger.latest(sides[1], task).is_none();
    Ok(guards.iter().find(is_unscored).map(|_| Objection::Unchecked("a must_pass task gave no score with it".into())))
}

/// With several targets the first is trained for, and a candidate may regress on none of the others.
pub async fn regression(
    runner: &mut Runner<'_>,
    step: Step,
    sides: [&Version; 2],
    tasks: &[&Task],
) -> Result<Option<Objection>, Halt> {
    let peers = runner.targets().peers;
    for (label, peer) in peers.iter().zip(1u8..) {
        let room = runner.room()? / 2 / (peers.len() + 1 - usize::from(peer));
        let on_peer = |task: &&Task| Task { id: format!("{}@{}", task.id, peer + 1), peer, ..(*task).clone() };
        let tasks: Vec<Task> = tasks.iter().take(MOST_TASKS_A_PEER.min(room).max(1)).map(on_peer).collect();
        let tasks: Vec<&Task> = tasks.iter().collect();
        match runner.fill(step, &sides, &tasks, 1).await {
            Ok(true) => {}
            Ok(false) | Err(Halt::Cap(_)) => {
                return Ok(Some(Objection::Unchecked(format!("the cap left no room to try it on {label}"))));
            }
            Err(error) => return Err(error),
        }
        let paired = runner.ledger.paired(sides, &tasks, runner.metric);
        if paired.differences().is_empty() && !paired.fails_more_calls() {
            return Ok(Some(Objection::Unchecked(format!("no task had a score on {label}"))));
        }
        // Where a model repeats itself, no loss is noise.
        if paired.lead() == Position::Behind
            || (paired.fell() && runner.ledger.is_steady())
            || paired.fails_more_calls()
        {
            return Ok(Some(Objection::Regresses(label.clone())));
        }
    }
    Ok(None)
}
