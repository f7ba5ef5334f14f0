//! Confirming that a result is within a margin of `best`, and for a goal of cost that it is cheaper too.
//! Both must hold, so each may use the whole threshold.

use super::sealed::{MOST_REPEATS, Sealed};
use super::verdict::{CUT_SHORT, Confirmation, FAILS_CALLS, NO_ROOM, evidence};
use crate::engine::harm::veto;
use crate::engine::runner::{Job, Runner};
use crate::engine::table::Table;
use crate::engine::version::Version;
use crate::eval::{Halt, Sampling};
use crate::record::{Evidence, Goal, Remedy, Saving, Step};
use crate::stats::{LEAST_SAVING, TestResult, margin_to_settle, tasks_to_settle};
use crate::tasks::{Split, Task};

/// Enough to rule out a loss of two points.
const MOST_TASKS: usize = 200;

impl Sealed<'_> {
    pub(super) async fn confirm_no_worse(
        self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        margin: f64,
    ) -> Result<Confirmation, Halt> {
        let test = self.test();
        let pairs =
            (runner.allowance()?.left as f64 / self.calls_a_pair(|it| runner.calls_on_every_target(it))) as usize;
        let tasks = &self.tasks[..self.distinct.min(MOST_TASKS).min(pairs)];
        let more_calls = self.larger_cap(runner, test.fewest_tasks().min(self.distinct))?;
        if tasks.is_empty() {
            return Ok(self
                .shortfall()
                .map_or(Confirmation::unjudged(NO_ROOM).with_remedy(more_calls), Confirmation::unjudged));
        }
        // With too few tasks the pass is only for an estimate, and spends no threshold.
        let is_test = tasks.len() >= test.fewest_tasks();
        let useful = if is_test && !runner.table.is_steady() { MOST_REPEATS } else { 1 };
        let passes = useful.max(self.repeats).min(pairs / tasks.len());
        let mut dice = fastrand::Rng::with_seed(0);
        for _ in 0..passes {
            if runner.run_once(Step::Confirm, &in_turn(sides, tasks, &mut dice)).await?.is_none() {
                return Ok(Confirmation::unjudged(CUT_SHORT).with_remedy(more_calls));
            }
            runner.ensure_measured(sides[0], tasks)?;
        }
        let scores = runner.table.paired(sides, tasks);
        let next_threshold = if is_test { self.next_threshold } else { self.threshold };
        let (saving, doubt_about_saving) = self.saving(&runner.table, sides, tasks, next_threshold);
        let mut confirmed = match (test.decide(&scores), doubt_about_saving) {
            (TestResult::FailsMoreCalls, _) => Confirmation::unjudged(FAILS_CALLS),
            (_, Some(doubt)) if doubt.remedy.is_none() => doubt,
            _ if tasks.len() < self.distinct.min(test.fewest_tasks()) => {
                Confirmation::unjudged(NO_ROOM).with_remedy(more_calls)
            }
            (TestResult::Accept, Some(doubt)) if is_test => doubt,
            (TestResult::Accept, None) if is_test => {
                let doubt = veto(runner, Step::Confirm, sides, tasks).await?.map(|it| it.reason());
                Confirmation { doubt, ..Confirmation::default() }
            }
            _ => Confirmation {
                remedy: margin_to_settle(&scores, next_threshold).map(Remedy::Margin),
                ..Confirmation::unjudged(
                    self.shortfall().unwrap_or(format!("a loss of {:.0} points is not ruled out", 100.0 * margin)),
                )
            },
        };
        confirmed.evidence = evidence(&runner.table, Split::Test, sides, tasks, passes).map(|evidence| Evidence {
            p_value: is_test.then(|| test.p_value(&scores)),
            threshold: is_test.then_some(test.threshold),
            margin: Some(margin),
            saving,
            ..evidence
        });
        Ok(confirmed)
    }

    /// For a goal of cost: what the result saves, and the verdict if that is not enough.
    fn saving(
        &self,
        table: &Table,
        sides: [&Version; 2],
        tasks: &[&Task],
        next_threshold: f64,
    ) -> (Option<Saving>, Option<Confirmation>) {
        let goal = self.method.goal();
        if goal == Goal::Score {
            return (None, None);
        }
        let costs = table.costs(sides, tasks, |it| goal.cost_of_pass(it));
        let saving =
            costs.change().map(|change| Saving { goal, tasks: costs.tasks(), change, p_value: costs.p_value() });
        // The failures count here, or it could pay for its savings with them.
        let saves_in_all = table
            .costs(sides, tasks, |it| it.grade().map(|_| goal.cost(it)))
            .change()
            .is_some_and(|it| it.saving() > 0.0);
        let looks_cheaper = saves_in_all && saving.is_some_and(|it| it.change.saving() > LEAST_SAVING);
        let more_tasks = tasks_to_settle(&costs.shares(LEAST_SAVING), next_threshold).filter(|_| looks_cheaper);
        let doubt = Confirmation {
            remedy: more_tasks.map(|more| Remedy::Tasks(self.new_tasks_for(self.distinct + more))),
            ..Confirmation::unjudged(format!(
                "it is not clearly cheaper: it must save over {:.0}% on the tasks that it passes",
                100.0 * LEAST_SAVING
            ))
        };
        (saving, (!looks_cheaper || costs.p_value() > self.threshold).then_some(doubt))
    }
}

/// Both versions on each task, one right after the other. The second may find a server's cache warm, so a coin decides.
fn in_turn<'t>(sides: [&Version; 2], tasks: &[&'t Task], dice: &mut fastrand::Rng) -> Vec<Job<'t>> {
    let pair = |task: &&'t Task| {
        let first = dice.usize(..2);
        [first, 1 - first].map(|side| Job { sampling: Sampling::InTurn, ..Job::new(sides[side], task) })
    };
    tasks.iter().flat_map(pair).collect()
}
