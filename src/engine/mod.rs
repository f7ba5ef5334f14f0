//! The training loop, a file a step. It knows no git, HTTP or terminal.
//!
//! Given the same seed and the same replies it makes the same calls, whatever `--jobs` is.
//! That is all a resume needs: it starts again, and the journal answers until it runs out.

mod conclude;
mod confirm;
mod consult;
mod evolve;
mod gate;
mod ledger;
mod measure;
mod peers;
mod policy;
mod prompts;
mod proposal;
mod race;
mod record;
mod reflect;
mod roll_out;
mod screen;
mod shrink;
mod side_effects;
mod sleep;
mod slow_update;
mod study;
pub mod task_writer;
mod vet;
mod vocabulary;

use std::rc::Rc;

pub use confirm::Confirmation;
#[cfg(any(test, fuzzing))]
pub use consult::read_edits;
pub use evolve::pool::{self, Prompt};
pub use evolve::{CONFIRMATION_CALLS, Critique, Flaw, Outcome};
pub use policy::{GateRule, Method, Policy, Schedule};
pub use prompts::LONGEST_ADVICE;
pub use record::*;
pub use shrink::{Standing, Worth};
pub use vet::Vetting;

use crate::error::{Error, Result};
use crate::eval::{Allowance, Cap, Evaluator, Halt, Role, Sampling};
use crate::tasks::{Splits, Task};
use ledger::Ledger;
use measure::Want;
use proposal::Proposal;
use slow_update::Epoch;
use study::Study;
use vocabulary::Vocabulary;

/// With fewer rollouts left than this, a new round could not screen an edit.
const SMALLEST_ROUND: usize = 8;
/// So many tasks passing in a row say that there is nothing to learn.
const NO_HEADROOM_AFTER: usize = 48;
const FLAT_AFTER_ROUNDS: usize = 3;

/// What a run works with.
pub struct Setup<'a> {
    pub evaluator: &'a Evaluator,
    pub history: &'a mut dyn History,
    pub observer: &'a dyn Fn(Event),
    pub policy: &'a Policy,
    pub vetting: Vetting,
    pub splits: &'a Splits,
    pub memory: &'a Memory,
    pub best: Version,
    pub start: Version,
}

struct Engine<'a> {
    evaluator: &'a Evaluator,
    history: &'a mut dyn History,
    observer: &'a dyn Fn(Event),
    policy: Policy,
    vetting: Vetting,

    train: &'a [Task],
    train_order: Vec<usize>,
    val: Vec<&'a Task>,
    confirmation: Confirmation<'a>,
    vocabulary: Vocabulary,
    calls_a_rollout: usize,
    allowance: Allowance,

    incumbent: Version,
    ledger: Ledger,
    study: Study,
    epoch: Epoch,
    advice: String,
    /// Vetted edits that await the screen, and screened ones that await the gate.
    waiting: Vec<Proposal>,
    bench: Vec<Proposal>,
    kept: Vec<Proposal>,
    rejected: Vec<Rejection>,
    rejections_since_win: usize,
    /// The flaws that a critic has named, and how many prompts of the pool have had their turn.
    flaws: Vec<String>,
    duels: usize,
    shrinking: shrink::Shrinking<'a>,

    round: Round,
    proposed: usize,
    traces: usize,
    /// Whether the last roll-out left nothing to read and nothing to run.
    is_exhausted: bool,
    /// Whether the optimizer has written an edit that says when it applies.
    has_narrow_edits: bool,
    found_anchors: usize,
    missed_anchors: usize,
    was_answered: bool,
    unanswered: usize,
    warnings: Vec<String>,
}

/// Trains a skill whose models have passed the probe. Returns the verdict, and the record of what followed the last round.
pub async fn train(setup: Setup<'_>) -> Result<(Conclusion, Round)> {
    let (best, start, memory) = (setup.best.clone(), setup.start.clone(), setup.memory);
    let mut engine = Engine::new(setup);
    let stop = match engine.search().await {
        Ok(stop) => stop,
        Err(Halt::Cap(cap)) => Stop::Cap(cap),
        Err(Halt::Error(error)) => return Err(error),
    };
    match engine.conclude(stop, &best, &start, memory).await {
        Ok(conclusion) => Ok((conclusion, engine.close_round())),
        Err(Halt::Cap(cap)) => Err(Error::unmeasured(format!("{} was reached before a verdict", cap.flag()))),
        Err(Halt::Error(error)) => Err(error),
    }
}

impl<'a> Engine<'a> {
    fn new(setup: Setup<'a>) -> Self {
        let Setup { evaluator, history, observer, policy, vetting, splits, memory, start, .. } = setup;
        let mut dice = fastrand::Rng::with_seed(policy.seed);
        let (mut train_order, mut val): (Vec<usize>, Vec<&Task>) =
            ((0..splits.train.len()).collect(), splits.val.iter().collect());
        dice.shuffle(&mut train_order);
        dice.shuffle(&mut val);
        Self {
            evaluator,
            history,
            observer,
            policy: policy.clone(),
            vetting,
            train: &splits.train,
            train_order,
            val,
            confirmation: Confirmation::new(&splits.test, memory.failed_confirmations, policy),
            vocabulary: Vocabulary::new(&splits.train),
            calls_a_rollout: evaluator.stage.settings.calls_a_rollout(splits.all()),
            allowance: Allowance { left: 1, total: 1, cap: Cap::MaxCalls },
            ledger: Ledger::default(),
            study: Study::new(splits.train.len()),
            epoch: Epoch {
                incumbent: start.clone(),
                passed: vec![None; splits.train.len()],
                rulings: memory.rejected.len(),
            },
            incumbent: start,
            advice: memory.advice.clone(),
            waiting: Vec::new(),
            bench: Vec::new(),
            kept: Vec::new(),
            rejected: memory.rejected.clone(),
            rejections_since_win: 0,
            flaws: memory.flaws.clone(),
            duels: memory.next_prompt,
            shrinking: Default::default(),
            round: Round { number: 1, ..Round::default() },
            proposed: 0,
            traces: 0,
            is_exhausted: false,
            has_narrow_edits: false,
            found_anchors: 0,
            missed_anchors: 0,
            was_answered: false,
            unanswered: 0,
            warnings: Vec::new(),
        }
    }

    /// Plays rounds until there is a reason to stop.
    async fn search(&mut self) -> Result<Stop, Halt> {
        let (mut role, mut idle) = (Role::Optimizer, 0);
        loop {
            let is_starved = self.room(Step::RollOut)? < SMALLEST_ROUND;
            let has_contender = self.bench.iter().any(Proposal::wants_race);
            if is_starved && !has_contender {
                return Ok(Stop::Cap(self.allowance.cap));
            }
            self.round.learning_rate = self.policy.learning_rate_at(self.progress());
            let won = match self.policy.method {
                Method::Run => self.play_round(role).await?,
                Method::Shrink => self.shrink_round().await?,
                Method::Sleep => self.sleep_round().await?,
                Method::Evolve => self.evolve_round().await?,
            };
            let is_flat = self.policy.method == Method::Run
                && self.round.number >= FLAT_AFTER_ROUNDS
                && self.ignores_skill().await?;
            let (was_last, round) = (self.is_last_round(), self.close_round());
            self.history.record(&round)?;
            (self.observer)(Event::Round(&round));

            idle = if won { 0 } else { idle + 1 };
            let is_spent = self.is_exhausted && self.waiting.is_empty();
            let is_stuck = !won && (idle >= self.policy.stall || is_flat || is_spent);
            if self.has_no_headroom() {
                return Ok(Stop::NoHeadroom);
            } else if was_last {
                return Ok(Stop::Rounds);
            } else if !is_stuck || self.bench.iter().any(Proposal::wants_race) {
                role = if won { Role::Optimizer } else { role };
            } else if role == Role::Optimizer && self.evaluator.caller.has(Role::Oracle) {
                role = Role::Oracle;
                self.study.reopen();
            } else {
                return Ok(if is_flat { Stop::FlatSignal } else { Stop::Converged });
            }
        }
    }

    async fn play_round(&mut self, role: Role) -> Result<bool, Halt> {
        let benched = self.bench.len();

        let review = self.slow_update().await?;
        let failures = self.roll_out().await?;
        let pool = self.reflect(role, failures, review).await?;
        self.vet(pool);
        self.screen().await?;
        self.gate(self.bench.len() == benched).await
    }

    fn close_round(&mut self) -> Round {
        let next = Round { number: self.round.number + 1, ..Round::default() };
        let round = std::mem::replace(&mut self.round, next);
        let (incumbent, spent) = (self.incumbent.commit.clone(), self.evaluator.caller.spent());
        Round { incumbent, spent, pending: self.bench.len(), ..round }
    }

    fn is_last_round(&self) -> bool {
        self.policy.rounds.is_some_and(|rounds| self.round.number >= rounds)
    }

    /// How much of the run is behind it, from 0 to 1.
    fn progress(&self) -> f64 {
        match self.policy.rounds {
            Some(rounds) => (self.round.number - 1) as f64 / (rounds - 1).max(1) as f64,
            None => 1.0 - self.allowance.left as f64 / self.allowance.total.max(1) as f64,
        }
    }

    fn has_no_headroom(&self) -> bool {
        let results: Vec<bool> = (0..self.train.len()).filter_map(|task| self.study.passed(task)).collect();
        self.proposed == 0 && !results.contains(&false) && results.len() >= self.train.len().min(NO_HEADROOM_AFTER)
    }

    /// Whether the outputs are the same under every skill tried, and under none.
    async fn ignores_skill(&mut self) -> Result<bool, Halt> {
        if !self.ledger.is_flat() {
            return Ok(false);
        }
        let none = Version { commit: String::new(), document: Rc::new(self.incumbent.document.blank()) };
        let train = self.train;
        let seen = (0..train.len()).filter(|&task| self.study.has_score(task)).take(SMALLEST_ROUND);
        let wants: Vec<Want> =
            self.lacking(&[&none], &seen.map(|task| &train[task]).collect::<Vec<_>>(), 1, Sampling::Reusable);
        if self.buy(Step::RollOut, &wants).await?.is_none() || !self.ledger.is_flat() {
            return Ok(false);
        }
        self.warn(
            "the target gives the same outputs with every skill and with none; check that it reads its system message"
                .into(),
        );
        Ok(true)
    }
}
