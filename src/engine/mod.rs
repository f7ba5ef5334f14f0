//! The training loop. It knows no git, HTTP or terminal.
//!
//! Given the same seed and the same replies it makes the same calls, whatever `--jobs` is.
//! That is all a resume needs: it starts again, and the journal answers until it runs out.

mod candidate;
mod conclude;
mod confirm;
mod economize;
mod evolve;
mod exam;
mod gate;
mod ledger;
mod lineage;
mod meter;
mod propose;
mod resample;
mod reword;
mod run;
mod runner;
#[cfg(test)]
mod script;
mod shrink;
mod sizes;
mod sleep;
mod task_stats;
pub mod task_writer;
mod version;
mod vet;

use serde::{Deserialize, Serialize};

pub use confirm::Sealed;
pub use economize::{CONFIRMATION_SHARE, SMALLEST_SAVING_ROUND};
pub use evolve::{CONFIRMATION_CALLS, pool};
pub use exam::BATCH;
pub use lineage::History;
pub use propose::evidence_bytes;
#[cfg(any(test, fuzzing))]
pub use propose::read_answer;
pub use sizes::Sizes;
pub use version::Version;
pub use vet::Vetting;

use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, Role};
use crate::record::{self, Conclusion, Goal, Memory, Policy, Round, Step, Stop};
use crate::tasks::{Splits, Task};
use crate::text::one_line;
use crate::workspace::Files;
use confirm::Confirmed;
use lineage::Lineage;
use propose::Proposer;
use runner::Runner;

/// Raise it with any change to which calls a run makes. A run that another version began cannot be replayed, and is
/// carried on from its last recorded round.
pub const VERSION: u32 = 4;
/// With fewer rollouts left than this, a round could not both find a failure and test an edit.
const SMALLEST_ROUND: usize = 8;

/// What a run works with.
pub struct Setup<'a> {
    pub evaluator: &'a Evaluator,
    pub history: &'a mut dyn History,
    pub observer: &'a dyn Fn(Event),
    pub policy: &'a Policy,
    pub vetting: &'a Vetting,
    pub splits: &'a Splits,
    pub memory: &'a Memory,
    /// The repository, for an agent as optimizer to read.
    pub export: Files,
    pub best: Version,
    pub start: Version,
    pub recorded: Counts,
}

/// What a run's record holds already, so that one which is carried on numbers from there.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counts {
    pub rounds: usize,
    pub edits: usize,
    pub rollouts: usize,
}

pub enum Event<'a> {
    Step { round: usize, step: Step },
    Round(&'a Round),
    Warning(&'a str),
}

/// One way to train. It owns its state, spends through the `Runner`, and commits through the `Lineage`.
trait Method {
    /// The calls to keep for the confirmation, out of `total`.
    fn reserve(&self, runner: &Runner, sealed: &Sealed, total: usize) -> usize {
        sealed.reserve(total, |task| runner.calls_on_every_target(task), runner.ledger.is_steady())
    }

    /// Returns the reason to stop, if there is one.
    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt>;

    /// The last word on the result, before it is confirmed.
    async fn finish(&mut self, _runner: &mut Runner<'_>, _lineage: &mut Lineage<'_>) -> Result<(), Halt> {
        Ok(())
    }

    /// Whether the starting skill's score on `train` says anything of this kind of run.
    fn reports_train_score(&self) -> bool {
        true
    }

    /// `sides` are `best` and the result.
    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        sealed: Sealed<'_>,
        sides: [&Version; 2],
    ) -> Result<Confirmed, Halt> {
        sealed.confirm_gain(runner, sides).await
    }
}

/// Trains a skill whose models have passed the probe. Returns the verdict, and the record of what followed the last round.
pub async fn train(setup: Setup<'_>) -> Result<(Conclusion, Round)> {
    let Setup { evaluator, policy, splits, memory, .. } = setup;
    let proposer = Proposer::new(evaluator, policy, setup.vetting, setup.export.clone());
    let mut dice = fastrand::Rng::with_seed(policy.seed);
    let [train, val] = [&splits.train, &splits.val].map(|tasks| {
        let mut tasks: Vec<&Task> = tasks.iter().collect();
        dice.shuffle(&mut tasks);
        tasks
    });
    let stats = task_stats::TaskStats::new(train, val, policy.metric);
    let trained = match policy.method {
        _ if let Some(rewording) = &memory.rewording => {
            let can_confirm = memory.inherits_winner && !splits.test.is_empty();
            let tasks = stats.all().collect();
            play(reword::Reword { rewording, tasks, repeats: policy.repeats, can_confirm, is_kept: false }, setup).await
        }
        record::Method::Run if policy.goal != Goal::Score => {
            play(economize::Economize::new(policy, proposer, stats), setup).await
        }
        record::Method::Run => learn(run::Run::new(policy, proposer, stats, memory), setup).await,
        record::Method::Sleep => learn(sleep::Sleep::new(policy, proposer, stats, memory), setup).await,
        record::Method::Evolve => {
            play(evolve::Evolve::new(evaluator, policy, proposer, &splits.train, memory), setup).await
        }
        record::Method::Shrink => {
            play(shrink::Shrink::new(policy, proposer, stats.all().collect(), memory), setup).await
        }
    };
    trained.map_err(|halt| match halt {
        Halt::Cap(cap) => Error::unmeasured(format!("{} was reached before a verdict", cap.flag())),
        Halt::Error(error) => error,
    })
}

async fn learn<'a>(learner: impl exam::Learner<'a>, setup: Setup<'a>) -> Result<(Conclusion, Round), Halt> {
    match &setup.memory.exam {
        Some(plan) => play(exam::Exam::new(learner, plan, setup.policy, setup.best.clone()), setup).await,
        None => play(learner, setup).await,
    }
}

async fn play(mut method: impl Method, setup: Setup<'_>) -> Result<(Conclusion, Round), Halt> {
    let Setup { evaluator, history, observer, policy, vetting, splits, memory, best, start, recorded, .. } = setup;
    let mut runner = Runner::new(evaluator, observer, policy, &splits.train, start.clone(), recorded);
    let mut lineage = Lineage::new(history, vetting, start.clone(), memory.rejected.clone(), recorded);
    let sealed = Sealed::new(&splits.test, memory.failed_confirmations, policy);

    let stop = match search(&mut method, &mut runner, &mut lineage, &sealed, policy).await {
        Ok(stop) => stop,
        Err(Halt::Cap(cap)) => Stop::Cap(cap),
        Err(error) => return Err(error),
    };
    if let Some(output) = runner.ledger.sole_output().filter(|_| evaluator.caller.spec(Role::Target).is_program()) {
        let message = format!("it did the same for every task and every skill, and said: {}", one_line(output, 300));
        return Err(evaluator
            .caller
            .give_up(Role::Target, &message, "run the program by hand, and check its login")
            .into());
    }
    if let Err(Halt::Error(error)) = method.finish(&mut runner, &mut lineage).await {
        return Err(error.into());
    }
    lineage.set_aside_the_rest();
    runner.reserve = 0;
    let ending = conclude::Ending { stop, best: &best, start: &start, policy, splits, memory };
    let conclusion = ending.conclude(&mut method, &mut runner, &lineage, sealed).await?;
    Ok((conclusion, runner.close_round(lineage.close_round())))
}

/// Plays rounds until there is a reason to stop.
async fn search(
    method: &mut impl Method,
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    sealed: &Sealed<'_>,
    policy: &Policy,
) -> Result<Stop, Halt> {
    loop {
        let allowance = runner.allowance()?;
        let number = runner.round;
        runner.reserve = method.reserve(runner, sealed, allowance.total);
        if policy.rounds.is_some_and(|rounds| number > rounds) {
            return Ok(Stop::Rounds);
        }
        runner.ensure_room(SMALLEST_ROUND)?;
        lineage.round.learning_rate = policy.learning_rate_at(match policy.rounds {
            Some(rounds) => (number - 1) as f64 / (rounds - 1).max(1) as f64,
            None => 1.0 - allowance.left as f64 / allowance.total.max(1) as f64,
        });
        let stop = method.round(runner, lineage).await?;
        let round = runner.close_round(lineage.close_round());
        lineage.history.record(&round)?;
        (runner.observer)(Event::Round(&round));
        match stop {
            Some(Stop::NoHeadroom) => return Ok(Stop::NoHeadroom),
            Some(stop) if policy.rounds != Some(number) => return Ok(stop),
            _ => {}
        }
    }
}
