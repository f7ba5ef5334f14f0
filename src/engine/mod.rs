//! The training loop. It knows no git, HTTP or terminal. `search.rs` has the round.
//!
//! Given the same seed and the same replies it makes the same calls, whatever `--jobs` is.
//! That is all a resume needs: it starts again, and the journal answers until it runs out.

mod candidate;
mod conclude;
mod confirm;
mod contest;
mod evolve;
mod harm;
mod lineage;
mod objective;
mod propose;
mod race;
mod removal;
mod roll_out;
mod rounds;
mod runner;
mod screen;
#[cfg(test)]
mod script;
mod search;
mod sizes;
mod source;
mod table;
mod tasks;
mod version;
mod vet;

pub use confirm::Sealed;
pub use evolve::{CONFIRMATION_CALLS, pool};
pub use lineage::History;
#[cfg(any(test, fuzzing))]
pub use propose::read_answer;
pub use runner::Event;
pub use sizes::Sizes;
pub use version::Version;
pub use vet::Vetting;

use crate::error::{Error, Result};
use crate::eval::{Evaluator, Halt, Role};
use crate::record::{Conclusion, Memory, Method, Policy, Round, Stop};
use crate::tasks::Splits;
use crate::text::one_line;
use crate::workspace::Files;
use conclude::Ending;
use lineage::Lineage;
use objective::Objective;
use propose::Proposer;
use rounds::{Trainer, play_rounds};
use runner::Runner;
use search::Search;
use source::{CandidateSource, Cuts, Reflection};
use tasks::OpenTasks;

/// Raise it with any change to which calls a run makes. A run that another version began cannot be replayed.
pub const VERSION: u32 = 9;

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
    /// The version that the result must beat in the confirmation.
    pub best: Version,
    /// The first leader. It is `best`, or an earlier run's unconfirmed proposal, with any changes of the owner's.
    pub start: Version,
}

/// Trains a skill whose models have answered a first call. Returns the verdict, and the record of what followed the last round.
pub async fn train(setup: Setup<'_>) -> Result<(Conclusion, Round)> {
    let Setup { evaluator, policy, splits, memory, .. } = setup;
    let proposer = Proposer::new(evaluator, policy, setup.vetting, setup.export.clone());
    let search = |source| Search {
        policy,
        objective: Objective::of(&policy.method),
        source,
        tasks: OpenTasks::new(splits, policy.seed),
        starts_unconfirmed: memory.inherits_winner,
    };
    let trained = match (&policy.method, &memory.rewording) {
        (Method::Evolve { .. }, _) => {
            play(evolve::Evolve::new(evaluator, policy, proposer, &splits.train, memory), setup).await
        }
        (Method::Shrink { cuts_untested, .. }, _) => {
            play(search(CandidateSource::Cuts(Cuts::new(proposer, *cuts_untested))), setup).await
        }
        (_, Some(rewording)) => play(search(CandidateSource::Wording(rewording)), setup).await,
        (_, None) => play(search(CandidateSource::Reflection(Reflection::new(policy, proposer, memory))), setup).await,
    };
    trained.map_err(Error::from)
}

async fn play(mut trainer: impl Trainer, setup: Setup<'_>) -> Result<(Conclusion, Round), Halt> {
    let Setup { evaluator, history, observer, policy, vetting, splits, memory, best, start, .. } = setup;
    let mut runner = Runner::new(evaluator, observer, policy, &splits.train, start.clone());
    let mut lineage = Lineage::new(history, vetting, start, memory.rejected.clone());
    let sealed = Sealed::new(&splits.test, memory.failed_confirmations, policy);

    let stop = match play_rounds(&mut trainer, &mut runner, &mut lineage, &sealed, policy).await {
        Ok(stop) => stop,
        Err(Halt::Cap(cap)) => Stop::Cap(cap),
        Err(error) => return Err(error),
    };
    if let Some(output) = runner.table.sole_output().filter(|_| evaluator.caller.spec(Role::Target).is_program()) {
        let message = format!("it did the same for every task and every skill, and said: {}", one_line(output, 300));
        let hint = "run the program by hand, and check its login";
        return Err(evaluator.caller.give_up(Role::Target, &message, hint).into());
    }
    lineage.set_aside_the_rest();
    runner.reserve = 0;
    observer(Event::Leader(&lineage.leader().document));
    let ending = Ending { evaluator, stop, best: &best, policy, splits, memory };
    let conclusion = ending.conclude(&mut trainer, &mut runner, &lineage, sealed).await?;
    Ok((conclusion, runner.close_round(lineage.close_round())))
}
