//! What a usual run takes, and what it can confirm. The constants are means over the worlds of `cargo bench`.

use crate::app::models::Models;
use crate::engine::{CONFIRMATION_CALLS, Sealed, Sizes};
use crate::eval::METERED_REPLY_LIMIT;
use crate::forecast::{Purpose, Workload};
use crate::record::{GateRule, Method, Policy};
use crate::tasks::{Splits, Task};

const USUAL_EVOLVE_ROUND: usize = 7;
/// The first call to the target and to the optimizer.
const CONNECTION_TESTS: usize = 2;
/// Rollouts for each task after which a search has usually run dry. It takes half of them with a target at temperature 0.
const ROLLOUTS_A_TASK: usize = 10;
/// However many tasks there are, it has by then mended the faults that are common.
const ROLLOUTS_TO_CONVERGE: usize = 550;

/// The share of its likely calls that a short run takes, and that a long one does.
const SHORT_RUN: f64 = 0.25;
const LONG_RUN: f64 = 2.0;
/// Tokens by which the skill has usually grown in a run's average rollout.
const USUAL_GROWTH: f64 = 100.0;

/// What a forecast needs of a run, whether it is planned or resumed.
pub struct Outline<'a> {
    pub models: &'a Models,
    pub policy: &'a Policy,
    pub splits: &'a Splits,
    pub failed_confirmations: f64,
}

impl Outline<'_> {
    /// The rounds and the calls that it usually takes.
    pub fn length(&self) -> (usize, usize) {
        let Self { models, policy, splits, .. } = self;
        let cap = models.caps.calls as usize;
        let most_rounds = policy.rounds.unwrap_or(usize::MAX);
        match policy.method {
            Method::Evolve { .. } => {
                let for_rounds =
                    cap.checked_sub(CONFIRMATION_CALLS + USUAL_EVOLVE_ROUND).unwrap_or(cap.min(USUAL_EVOLVE_ROUND));
                let rounds = for_rounds.div_ceil(USUAL_EVOLVE_ROUND).min(most_rounds);
                (rounds, cap.min((rounds + 1) * USUAL_EVOLVE_ROUND + CONFIRMATION_CALLS))
            }
            Method::Reword => {
                let open = splits.train.iter().chain(&splits.val);
                (1, cap.min(open.map(|task| 2 * policy.repeats * models.staging.calls_for(task)).sum()))
            }
            _ => {
                let each = models.staging.calls_a_rollout(&splits.train);
                let is_greedy = models.target().settings.temperature == Some(0.0);
                let until_dry =
                    (ROLLOUTS_A_TASK * splits.all().count() / (1 + usize::from(is_greedy))).min(ROLLOUTS_TO_CONVERGE);
                let calls = cap.min((until_dry as f64 * each) as usize);
                let reserve = self.reserve(calls);
                let rollouts = (calls.saturating_sub(reserve + CONNECTION_TESTS) as f64 / each) as usize;
                // A round that may break no task takes as long again to see that it breaks none.
                let passes = 1 + usize::from(policy.method.margin().is_some());
                let round = passes * self.sizes().usual_round().min(splits.all().count());
                match rollouts / round.max(1) {
                    rounds if rounds <= most_rounds => (rounds, calls),
                    rounds => (most_rounds, reserve + (calls - reserve) * most_rounds / rounds),
                }
            }
        }
    }

    fn sizes(&self) -> Sizes {
        Sizes::new((self.models.caps.calls as f64 / self.models.staging.calls_a_rollout(&self.splits.train)) as usize)
    }

    pub fn workload(&self, skill_bytes: usize) -> Workload {
        let Self { models, policy, splits, .. } = self;
        let (rounds, calls) = self.length();
        let calls = calls as f64;
        let prompt = Task::default();
        let tasks = splits.all().chain(splits.train.is_empty().then_some(&prompt));
        let mut load = Workload::of_rollouts(&models.staging, tasks.map(|task| (task, skill_bytes)));
        if matches!(policy.method, Method::Evolve { .. }) {
            // Each pair of rollouts is judged in both orders.
            load.verdicts = load.rollouts;
        }
        // A round adds no more than one reply of the optimizer holds, at four bytes a token.
        let growth = (policy.learning_rate * policy.max_edit_bytes).min(4 * METERED_REPLY_LIMIT as usize);
        load.largest_skill = (skill_bytes + 2 * growth * rounds) as u64;
        load.skill += USUAL_GROWTH;
        load.fits_caps = true;
        // The optimizer also answers the test of the connection, and gives an account of the result.
        let load = load.asking(Purpose::Edits, (rounds + 2).min(calls as usize / 2)).grown_to(calls);
        load.between(SHORT_RUN * calls, LONG_RUN * calls).in_batches_of(self.sizes().wave)
    }

    fn sealed(&self) -> Sealed<'_> {
        Sealed::new(&self.splits.test, self.failed_confirmations, self.policy)
    }

    fn calls_for(&self) -> impl Fn(&Task) -> usize {
        |task| self.models.staging.calls_for(task)
    }

    /// The most calls that a confirmation would take, out of so many.
    fn reserve(&self, calls: usize) -> usize {
        match self.policy.gate {
            GateRule::Strict => 0,
            GateRule::Confirm => self.sealed().reserve(calls, 0.0, self.calls_for(), false),
        }
    }

    /// The smallest gain that the run would confirm four times in five.
    pub fn confirmable_gain(&self) -> Option<f64> {
        self.sealed().smallest_gain(self.reserve(self.models.caps.calls as usize), self.calls_for())
    }

    /// The smallest loss, in points, that the sealed tasks could rule out.
    pub fn narrowest_loss(&self) -> Option<usize> {
        self.sealed().narrowest_margin(self.reserve(self.models.caps.calls as usize), self.calls_for())
    }
}
