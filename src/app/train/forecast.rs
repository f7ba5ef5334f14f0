//! What a usual run takes, and what it can confirm. The constants are means over the worlds of `cargo bench`.

use std::collections::HashSet;

use super::prepare::Preparation;
use crate::engine::{BATCH, CONFIRMATION_CALLS, CONFIRMATION_SHARE, SMALLEST_SAVING_ROUND, Sealed, Sizes};
use crate::record::{GateRule, Goal, Method};
use crate::stats::{narrowest_margin, smallest_gain, threshold};
use crate::tasks::Task;

const USUAL_EVOLVE_ROUND: usize = 7;
/// The first call to the target and to the optimizer.
const PROBES: usize = 2;
const USUAL_SAVING_ROUND: usize = 80;
/// Rollouts for each task after which a search has usually run dry. It takes half of them with a target at temperature 0.
const ROLLOUTS_A_TASK: usize = 16;
/// Rollouts of a round between exams, with those of the exam.
const USUAL_LESSON_ROUND: usize = 20;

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
        if policy.method == Method::Evolve {
            let for_rounds =
                cap.checked_sub(CONFIRMATION_CALLS + USUAL_EVOLVE_ROUND).unwrap_or(cap.min(USUAL_EVOLVE_ROUND));
            let rounds = for_rounds.div_ceil(USUAL_EVOLVE_ROUND).min(most_rounds);
            return Self { rounds, calls: cap.min((rounds + 1) * USUAL_EVOLVE_ROUND + CONFIRMATION_CALLS) };
        }
        if policy.is_rewording {
            let open = prepared.splits.train.iter().chain(&prepared.splits.val);
            let calls: usize = open.map(|task| 2 * policy.repeats * staging.calls_for(task)).sum();
            return Self { rounds: 1, calls: cap.min(calls) };
        }
        let each = staging.calls_a_rollout(&prepared.splits.train);
        let is_greedy = prepared.models.target().settings.temperature == Some(0.0);
        let until_dry = ROLLOUTS_A_TASK * prepared.splits.all().count() / (1 + usize::from(is_greedy));
        let calls = cap.min((until_dry as f64 * each) as usize);
        let reserve = reserve(prepared, calls);
        let rollouts = (calls.saturating_sub(reserve) as f64 / each) as usize;
        let round = match prepared.memory.exam {
            _ if policy.goal != Goal::Score => rollouts.clamp(SMALLEST_SAVING_ROUND + PROBES, USUAL_SAVING_ROUND),
            Some(_) => USUAL_LESSON_ROUND,
            None => {
                Sizes::new(rollouts, prepared.splits.val.len(), policy).usual_round().min(prepared.splits.all().count())
            }
        };
        match rollouts / round.max(1) {
            rounds if rounds <= most_rounds => Self { rounds, calls },
            rounds => Self { rounds: most_rounds, calls: reserve + (calls - reserve) * most_rounds / rounds },
        }
    }
}

fn sealed(prepared: &Preparation) -> Sealed<'_> {
    Sealed::new(&prepared.splits.test, prepared.memory.failed_confirmations, &prepared.policy)
}

/// The calls that a confirmation would take, out of so many.
fn reserve(prepared: &Preparation, calls: usize) -> usize {
    let calls_for = |task: &Task| prepared.models.staging.calls_for(task);
    match prepared.policy.goal {
        _ if prepared.policy.gate == GateRule::Strict => 0,
        Goal::Score => sealed(prepared).reserve(calls, calls_for, false),
        _ => sealed(prepared).reserve_for_no_worse(
            (CONFIRMATION_SHARE * calls as f64) as usize,
            calls_for,
            prepared.policy.margin,
        ),
    }
}

/// The smallest gain that the run would confirm four times in five.
pub fn confirmable_gain(prepared: &Preparation) -> Option<f64> {
    let cap = prepared.models.caps.calls as usize;
    let staging = &prepared.models.staging;
    let Some(exam) = &prepared.memory.exam else {
        return sealed(prepared).smallest_gain(reserve(prepared, cap), |task| staging.calls_for(task));
    };
    let unread = prepared.splits.train.iter().filter(|task| exam.unread.contains(&task.id));
    let examiners = unread.map(Task::unit).collect::<HashSet<String>>().len().saturating_sub(BATCH);
    let affordable = (cap as f64 / staging.calls_a_rollout(&prepared.splits.train)) as usize / 4;
    // Early tasks meet a skill that has learned little, so on average they see three quarters of the gain.
    let seen = smallest_gain(examiners.min(affordable) + exam.scorecard.bets.0.len(), exam.scorecard.threshold())?;
    Some((seen * 4.0 / 3.0 * 20.0).round() / 20.0).filter(|gain| *gain <= 1.0)
}

/// The smallest loss, in points, that the sealed tasks could rule out.
pub fn narrowest_loss(prepared: &Preparation) -> Option<usize> {
    let calls = CONFIRMATION_SHARE * prepared.models.caps.calls as f64;
    let pairs = (calls / prepared.models.staging.calls_a_rollout(&prepared.splits.test)) as usize / 2;
    narrowest_margin(prepared.splits.test.len().min(pairs), threshold(prepared.memory.failed_confirmations))
}
