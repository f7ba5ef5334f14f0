//! What a usual run takes, and what it can confirm. The constants are means over the worlds of `cargo bench`.

use super::prepare::Preparation;
use crate::engine::{CONFIRMATION_CALLS, Sealed, Sizes};
use crate::record::{GateRule, Method};
use crate::tasks::Task;

const USUAL_EVOLVE_ROUND: usize = 7;
/// The first call to the target and to the optimizer.
const PROBES: usize = 2;
/// Rollouts for each task after which a search has usually run dry. It takes half of them with a target at temperature 0.
const ROLLOUTS_A_TASK: usize = 10;

pub struct Forecast {
    pub rounds: usize,
    pub calls: usize,
}

impl Forecast {
    pub fn of(prepared: &Preparation) -> Self {
        let cap = prepared.models.caps.calls as usize;
        let policy = &prepared.policy;
        let staging = &prepared.models.staging;
        let most_rounds = policy.rounds.unwrap_or(usize::MAX);
        match policy.method {
            Method::Evolve { .. } => {
                let for_rounds =
                    cap.checked_sub(CONFIRMATION_CALLS + USUAL_EVOLVE_ROUND).unwrap_or(cap.min(USUAL_EVOLVE_ROUND));
                let rounds = for_rounds.div_ceil(USUAL_EVOLVE_ROUND).min(most_rounds);
                Self { rounds, calls: cap.min((rounds + 1) * USUAL_EVOLVE_ROUND + CONFIRMATION_CALLS) }
            }
            Method::Reword => {
                let open = prepared.splits.train.iter().chain(&prepared.splits.val);
                let calls: usize = open.map(|task| 2 * policy.repeats * staging.calls_for(task)).sum();
                Self { rounds: 1, calls: cap.min(calls) }
            }
            _ => {
                let each = staging.calls_a_rollout(&prepared.splits.train);
                let is_greedy = prepared.models.target().settings.temperature == Some(0.0);
                let until_dry = ROLLOUTS_A_TASK * prepared.splits.all().count() / (1 + usize::from(is_greedy));
                let calls = cap.min((until_dry as f64 * each) as usize);
                let reserve = reserve(prepared, calls);
                let rollouts = (calls.saturating_sub(reserve + PROBES) as f64 / each) as usize;
                // A round that may break no task takes as long again to see that it breaks none.
                let passes = 1 + usize::from(policy.method.margin().is_some());
                let round =
                    passes * Sizes::new((cap as f64 / each) as usize).usual_round().min(prepared.splits.all().count());
                match rollouts / round.max(1) {
                    rounds if rounds <= most_rounds => Self { rounds, calls },
                    rounds => Self { rounds: most_rounds, calls: reserve + (calls - reserve) * most_rounds / rounds },
                }
            }
        }
    }
}

fn sealed(prepared: &Preparation) -> Sealed<'_> {
    Sealed::new(&prepared.splits.test, prepared.memory.failed_confirmations, &prepared.policy)
}

fn calls_for(prepared: &Preparation) -> impl Fn(&Task) -> usize {
    |task| prepared.models.staging.calls_for(task)
}

/// The most calls that a confirmation would take, out of so many.
fn reserve(prepared: &Preparation, calls: usize) -> usize {
    match prepared.policy.gate {
        GateRule::Strict => 0,
        GateRule::Confirm => sealed(prepared).reserve(calls, 0.0, calls_for(prepared), false),
    }
}

/// The smallest gain that the run would confirm four times in five.
pub fn confirmable_gain(prepared: &Preparation) -> Option<f64> {
    sealed(prepared).smallest_gain(reserve(prepared, prepared.models.caps.calls as usize), calls_for(prepared))
}

/// The smallest loss, in points, that the sealed tasks could rule out.
pub fn narrowest_loss(prepared: &Preparation) -> Option<usize> {
    sealed(prepared).narrowest_margin(reserve(prepared, prepared.models.caps.calls as usize), calls_for(prepared))
}
