//! What stops a winner: a task that it breaks, or a loss on another target.

use std::rc::Rc;

use super::objective::{CLEAR, z_score};
use super::runner::Runner;
use super::version::Version;
use crate::eval::Halt;
use crate::record::Step;
use crate::skill::bundle;
use crate::stats::{MUST_PASS_SAMPLES, Tristate, is_must_pass_broken, separation};
use crate::tasks::Task;

/// Enough to show a loss of about ten points.
const MOST_TASKS_A_PEER: usize = 40;
/// More than the one point in ten by which a judge's scores of one reply differ.
const DROP: f64 = 0.15;
/// Times in a row that a task must do worse before it is suspected, and the fresh samples of each side that then decide.
/// A task that passes half of the time either way gets through both about twice in a thousand.
const IN_A_ROW: usize = 3;
const DECIDING_SAMPLES: usize = 4;

pub enum Objection {
    /// The id of the task.
    BreaksMustPass(String),
    /// How many tasks.
    Breaks(usize),
    /// The label of the target.
    Regresses(String),
    /// Why it could not be checked.
    Unchecked(String),
}

impl Objection {
    pub fn reason(&self) -> String {
        match self {
            Self::BreaksMustPass(task) => format!("it breaks a task that must pass: {task}"),
            Self::Breaks(tasks) => format!("it breaks {}", crate::text::count(*tasks, "task")),
            Self::Regresses(target) => format!("it regresses on {target}"),
            Self::Unchecked(reason) => reason.clone(),
        }
    }
}

/// How many tasks reproducibly do worse under the second version than under the first. Once `proofs` of them have been borne
/// out by fresh samples, the other suspects count without.
pub async fn broken_tasks(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    tasks: &[&Task],
    proofs: usize,
) -> Result<usize, Halt> {
    let usual = sample(runner, sides[0], tasks, 0).await?;
    let mut suspects: Vec<(&Task, f64)> = tasks.iter().zip(usual).filter_map(|(task, it)| Some((*task, it?))).collect();
    suspects.retain(|(_, usual)| *usual > DROP);
    for nth in 0..IN_A_ROW {
        let tasks: Vec<&Task> = suspects.iter().map(|(task, _)| *task).collect();
        let mut scores = sample(runner, sides[1], &tasks, nth).await?.into_iter();
        suspects.retain(|(_, usual)| scores.next().flatten().is_none_or(|score| score + DROP < *usual));
    }
    let mut broken = 0;
    for (task, _) in suspects {
        broken += usize::from(broken >= proofs || is_borne_out(runner, sides, task).await?);
    }
    Ok(broken)
}

/// A suspect was picked for failing, so only later samples count.
async fn is_borne_out(runner: &mut Runner<'_>, sides: [&Version; 2], task: &Task) -> Result<bool, Halt> {
    let mut scores = [Vec::new(), Vec::new()];
    for nth in IN_A_ROW..IN_A_ROW + DECIDING_SAMPLES {
        for (own, version) in scores.iter_mut().zip(sides) {
            own.extend(sample(runner, version, &[task], nth).await?.into_iter().flatten());
        }
    }
    Ok(separation(&scores[1], &scores[0]) >= CLEAR)
}

/// The `nth` sample of each task. A model at temperature 0 would only repeat its luck, so each sample after the first has
/// a comment with its number at the end of the text.
async fn sample(
    runner: &mut Runner<'_>,
    version: &Version,
    tasks: &[&Task],
    nth: usize,
) -> Result<Vec<Option<f64>>, Halt> {
    let is_marked = nth > 0 && version.document.shape().is_whole();
    let mark = |path: &str, text: &str| match path {
        "" if is_marked => format!("{text}\n<!-- {nth} -->\n"),
        _ => text.to_owned(),
    };
    let document = Rc::new(version.document.with_text(bundle::map(version.document.text(), mark)));
    let version = if is_marked { Version { document, ..version.clone() } } else { version.clone() };
    let nth = if is_marked { 0 } else { nth };
    runner.run(Step::Race, runner.missing(&[&version], tasks, nth + 1)).await?;
    let score = |task: &&Task| runner.table.credit(&runner.table.samples(&version, task)[nth]);
    Ok(tasks.iter().map(score).collect())
}

/// Why the second version may not take the first one's place, however well it scores.
pub async fn veto(
    runner: &mut Runner<'_>,
    step: Step,
    sides: [&Version; 2],
    tasks: &[&Task],
) -> Result<Option<Objection>, Halt> {
    let objection = match broken_must_pass(runner, step, sides, tasks).await {
        Ok(None) => regression(runner, step, sides, tasks).await,
        other => other,
    };
    match objection {
        Err(Halt::Cap(_)) => Ok(Some(Objection::Unchecked("the cap was reached before it was fully checked".into()))),
        objection => objection,
    }
}

/// Runs the `must_pass` tasks with this exact version. One that seems broken is run again on both sides before it counts.
async fn broken_must_pass(
    runner: &mut Runner<'_>,
    step: Step,
    sides: [&Version; 2],
    tasks: &[&Task],
) -> Result<Option<Objection>, Halt> {
    let mut must_pass: Vec<&Task> = tasks.iter().copied().filter(|task| task.must_pass).collect();
    for samples in [runner.repeats, runner.repeats + MUST_PASS_SAMPLES] {
        if !runner.fill(step, &sides, &must_pass, samples).await? {
            return Ok(Some(Objection::Unchecked("the cap left no room to run the must_pass tasks".into())));
        }
        for task in std::mem::take(&mut must_pass) {
            let [before, after]: [Vec<Option<bool>>; 2] =
                sides.map(|side| runner.table.samples(side, task).iter().map(|it| it.passed()).collect());
            match is_must_pass_broken([&before, &after], runner.table.is_steady()) {
                Tristate::Yes => return Ok(Some(Objection::BreaksMustPass(task.id.clone()))),
                Tristate::Unclear => must_pass.push(task),
                Tristate::No if after.contains(&Some(true)) => {}
                Tristate::No => {
                    runner.warn(format!("the must_pass task \"{}\" fails both with and without some edits", task.id))
                }
            }
        }
    }
    let is_unscored = |task: &&&Task| runner.table.latest(sides[1], task).is_none();
    Ok(must_pass
        .iter()
        .find(is_unscored)
        .map(|_| Objection::Unchecked("a must_pass task gave no score with it".into())))
}

/// With several targets the first is trained for, and a candidate may regress on none of the others.
async fn regression(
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
        if !runner.fill(step, &sides, &tasks, 1).await? {
            return Ok(Some(Objection::Unchecked(format!("the cap left no room to try it on {label}"))));
        }
        let paired = runner.table.paired(sides, &tasks);
        if paired.differences().is_empty() && !paired.fails_more_calls() {
            return Ok(Some(Objection::Unchecked(format!("no task had a score on {label}"))));
        }
        // Where a model repeats itself, no loss is noise.
        let is_behind = z_score(&paired.differences(), 0.0) <= -CLEAR || (paired.fell() && runner.table.is_steady());
        if is_behind || paired.fails_more_calls() {
            return Ok(Some(Objection::Regresses(label.clone())));
        }
    }
    Ok(None)
}
