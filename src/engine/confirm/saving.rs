//! Confirming that a result is cheaper than `best`, and no worse. Both must hold, so each may use the whole threshold.

use super::no_worse::MOST_TASKS;
use super::{CUT_SHORT, Confirmed, MOST_REPEATS, NO_ROOM, Sealed, veto};
use crate::engine::Version;
use crate::engine::meter::Meter;
use crate::engine::runner::Runner;
use crate::eval::Halt;
use crate::record::{Evidence, Policy, Remedy, Saving, Step};
use crate::stats::{Claim, LEAST_SAVING, Test, margin_to_settle, tasks_to_settle};
use crate::tasks::Split;

/// The share of the threshold that the look after one pass takes. The rest is for the look after the last.
const FIRST_LOOK_SHARE: f64 = 0.1;

impl Sealed<'_> {
    pub async fn confirm_saving(
        self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        policy: &Policy,
    ) -> Result<Confirmed, Halt> {
        let margin = policy.margin;
        let result = sides[1];
        let pairs =
            (runner.allowance()?.left as f64 / self.calls_a_pair(|task| runner.calls_on_every_target(task))) as usize;
        let tasks = &self.tasks[..self.distinct.min(MOST_TASKS).min(pairs)];
        let more_calls = self.larger_cap(runner, self.needed_for(margin).min(self.distinct))?;
        // With too few tasks the pass is only for an estimate, and spends no threshold.
        let is_test = tasks.len() >= self.needed_for(margin);
        // A target that slips once in fifty looks steady, and a few slips are enough to hide that there is no loss.
        let is_steady = runner.targets().is_greedy && runner.ledger.is_steady();
        let passes = match is_test && !is_steady {
            true => MOST_REPEATS.max(self.repeats).min(pairs / tasks.len()),
            false => 1,
        };
        let mut meter = Meter::new(policy.goal, sides[0]);
        let mut confirmed = Confirmed::unjudged(NO_ROOM).with_remedy(more_calls);
        for pass in (1..=passes).filter(|_| !tasks.is_empty()) {
            match meter.run(runner, Step::Confirm, &[(result, tasks)]).await {
                Ok(true) => runner.ensure_measured(sides[0], tasks)?,
                Ok(false) | Err(Halt::Cap(_)) => {
                    return Ok(Confirmed { doubt: Some(CUT_SHORT.into()), ..confirmed }.with_remedy(more_calls));
                }
                Err(error) => return Err(error),
            }
            let share = match (pass == self.repeats.min(passes), pass == passes) {
                (true, true) => 1.0,
                (true, false) => FIRST_LOOK_SHARE,
                (false, true) => 1.0 - FIRST_LOOK_SHARE,
                (false, false) => continue,
            };
            let test = Test { claim: Claim::NoWorse { margin }, threshold: share * self.threshold };
            let scores = meter.scores(result, runner.metric);
            let costs = meter.costs_of_passes(result);
            let saving = costs.change().map(|change| Saving {
                goal: policy.goal,
                tasks: costs.tasks(),
                change,
                p_value: costs.p_value(),
            });
            // The failures count here, or it could pay for its savings with them.
            let saves_in_all = meter.costs(result).change().is_some_and(|change| change.saving() > 0.0);
            let looks_cheaper = saves_in_all && saving.is_some_and(|it| it.change.saving() > LEAST_SAVING);
            let next = (1.0 - FIRST_LOOK_SHARE) * if is_test { self.next_threshold } else { self.threshold };
            (confirmed.doubt, confirmed.remedy) = match self.doubt_about_loss(&scores, test, margin, tasks.len()) {
                _ if !looks_cheaper => (Some(not_cheaper()), None),
                Some(doubt) if tasks.len() < self.distinct.min(self.needed_for(margin)) => {
                    (Some(doubt), Some(more_calls))
                }
                Some(doubt) => (Some(doubt), margin_to_settle(&scores, next).map(Remedy::Margin)),
                None if costs.p_value() > test.threshold => (
                    Some(not_cheaper()),
                    tasks_to_settle(&costs.shares(LEAST_SAVING), next)
                        .map(|more| Remedy::Tasks(super::TASKS_A_SEALED_TASK * more)),
                ),
                None => (None, None),
            };
            confirmed.evidence = scores.comparison().map(|comparison| Evidence {
                p_value: is_test.then(|| test.p_value(&scores)),
                threshold: is_test.then_some(test.threshold),
                repeats: pass,
                margin: Some(margin),
                saving,
                ..Evidence::new(Split::Test, comparison)
            });
            if confirmed.doubt.is_none() {
                confirmed.doubt = veto(runner, Step::Confirm, sides, tasks).await?;
                break;
            } else if !looks_cheaper {
                break;
            }
        }
        Ok(confirmed)
    }
}

fn not_cheaper() -> String {
    format!("it is not clearly cheaper: it must save over {:.0}% on the tasks that it passes", 100.0 * LEAST_SAVING)
}
