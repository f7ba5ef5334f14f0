//! What every kind of training shares: rounds inside the cap, each recorded, and then a verdict.

use super::confirm::{Confirmation, Sealed};
use super::lineage::Lineage;
use super::runner::{Event, Runner};
use super::sizes::SMALLEST_WAVE;
use super::version::Version;
use crate::eval::Halt;
use crate::record::{Policy, Stop};

/// With fewer rollouts left than this, a round could not both find a failure and test an edit.
pub const SMALLEST_ROUND: usize = 2 * SMALLEST_WAVE;

/// The search, which has scores to go by, or `evolve`, which has only a judge's preference.
pub trait Trainer {
    /// The calls to keep for the confirmation.
    fn reserve(&self, runner: &Runner, lineage: &Lineage, sealed: &Sealed) -> Result<usize, Halt>;

    /// Returns the reason to stop, if there is one.
    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt>;

    /// Tests the leader against `best`.
    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        sealed: Sealed<'_>,
        best: &Version,
    ) -> Result<Confirmation, Halt>;
}

/// Plays rounds until there is a reason to stop.
pub async fn play_rounds(
    trainer: &mut impl Trainer,
    runner: &mut Runner<'_>,
    lineage: &mut Lineage<'_>,
    sealed: &Sealed<'_>,
    policy: &Policy,
) -> Result<Stop, Halt> {
    loop {
        (runner.observer)(Event::Leader(&lineage.leader().document));
        let allowance = runner.allowance()?;
        let number = runner.round;
        // One call more is for the optimizer's summary of the changes.
        runner.reserve = trainer.reserve(runner, lineage, sealed)? + 1;
        if policy.rounds.is_some_and(|rounds| number > rounds) {
            return Ok(Stop::Rounds);
        }
        runner.ensure_room(SMALLEST_ROUND)?;
        lineage.round.learning_rate = policy.learning_rate_at(match policy.rounds {
            Some(rounds) => (number - 1) as f64 / (rounds - 1).max(1) as f64,
            None => 1.0 - allowance.left as f64 / allowance.total.max(1) as f64,
        });
        let stop = trainer.round(runner, lineage).await?;
        if let Some(stop) = stop.filter(|_| lineage.round.is_idle()) {
            // Finding that there is nothing to do is no round. Its rollouts go into the closing record.
            return Ok(stop);
        }
        let round = runner.close_round(lineage.close_round());
        lineage.history.record(&round)?;
        (runner.observer)(Event::Round(&round));
        match stop {
            Some(stop) if stop == Stop::NoHeadroom || policy.rounds != Some(number) => return Ok(stop),
            _ => {}
        }
    }
}
