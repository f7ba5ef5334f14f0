//! Confirm: fresh rollouts of `best` and the result on the sealed tasks. Nothing else promotes, but for `--gate strict`.

mod focus;
mod gain;
mod no_worse;
mod repositories;
mod sealed;
mod verdict;

pub use repositories::look_closer_at_losses;
pub use sealed::Sealed;
pub use verdict::{Confirmation, evidence};

use super::runner::Runner;
use super::version::Version;
use crate::eval::Halt;
use crate::record::Step;
use crate::tasks::Task;
use focus::Focus;

impl Sealed<'_> {
    /// `sides` are `best` and the result. `gain` is what the search has seen on the `open` tasks, which sizes the first look.
    pub async fn confirm(
        self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        open: &[&Task],
        gain: f64,
    ) -> Result<Confirmation, Halt> {
        match self.method.margin() {
            Some(margin) => self.confirm_no_worse(runner, sides, margin).await,
            None => {
                let focus = Focus::choose(runner, sides, open).await?;
                let gain = focus.gain(&runner.table, sides, open).unwrap_or(gain);
                self.confirm_gain(runner, sides, &focus, gain).await
            }
        }
    }
}

/// Why a result does not beat `best` by the published SkillOpt rule, if it does not: any rise in the mean on all of `val`.
pub async fn strict_doubt(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    val: &[&Task],
) -> Result<Option<String>, Halt> {
    runner.run(Step::Race, runner.missing(&sides, val, runner.repeats)).await?;
    let paired = runner.table.paired(sides, val);
    Ok((!paired.rose() || paired.fails_more_calls()).then(|| "it does not beat best on the val tasks".into()))
}
