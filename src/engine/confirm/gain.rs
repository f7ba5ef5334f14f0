//! Confirming that a result is better than `best`, by the sign-flip test.

use super::focus::Focus;
use super::sealed::{MOST_REPEATS, Sealed, USUAL_REPEATS};
use super::verdict::{CUT_SHORT, Confirmation, FAILS_CALLS, NO_ROOM, evidence};
use crate::engine::harm::veto;
use crate::engine::runner::Runner;
use crate::engine::version::Version;
use crate::eval::{Halt, Metric};
use crate::record::{Evidence, Remedy, Step};
use crate::stats::{Paired, Test, TestResult, pairs_to_confirm, tasks_to_settle};
use crate::tasks::{Split, Task};

/// The first look takes this share of the threshold, and the pairs that would confirm the gain seen with this chance.
const FIRST_LOOK_SHARE: f64 = 0.2;
const FIRST_LOOK_POWER: f64 = 0.8;
/// The most pairs of the first look. Thirty confirm a gain of 40 points nine times in ten.
const LARGEST_FIRST_LOOK: usize = 30;
/// The most tasks that are run when the search has left room. More would narrow the interval by only a few points.
const MOST_TASKS: usize = 150;
/// A few tasks are repeated more than usual, up to so many pairs.
const ENOUGH_PAIRS: usize = 100;

/// One time that the results so far are tested.
struct Look<'s> {
    tasks: &'s [&'s Task],
    repeats: usize,
    test: Test,
}

impl Sealed<'_> {
    pub(super) async fn confirm_gain(
        self,
        runner: &mut Runner<'_>,
        sides: [&Version; 2],
        focus: &Focus,
        gain: f64,
    ) -> Result<Confirmation, Halt> {
        if let Some(shortfall) = self.shortfall() {
            let lacking = self.new_tasks_for(self.test().fewest_tasks());
            return Ok(Confirmation::unjudged(shortfall).with_remedy(Remedy::Tasks(lacking)));
        }
        let more_calls = self.larger_cap(runner, self.distinct.min(LARGEST_FIRST_LOOK))?;
        let mut confirmed = Confirmation::unjudged(NO_ROOM).with_remedy(more_calls);
        let mut judged: &[&Task] = &[];
        for Look { tasks, repeats, test } in self.looks(runner, gain)? {
            match look(runner, sides, focus, tasks, repeats, test).await {
                Ok(look) => (confirmed, judged) = (look, tasks),
                Err(Halt::Cap(_)) => {
                    return Ok(Confirmation { doubt: Some(CUT_SHORT.into()), ..confirmed }.with_remedy(more_calls));
                }
                Err(error) => return Err(error),
            }
            if let Some(hopeless) =
                confirmed.evidence.as_mut().filter(|it| it.comparison.candidate <= it.comparison.baseline)
            {
                // It has spent the later look's share too.
                hopeless.threshold = Some(self.threshold);
                break;
            } else if confirmed.doubt.is_none() {
                break;
            }
        }
        if confirmed.doubt.is_none() {
            confirmed.doubt = match focus.loss(&runner.table, sides, judged) {
                None => veto(runner, Step::Confirm, sides, judged).await?.map(|it| it.reason()),
                loss => loss,
            };
        } else if confirmed.evidence.is_some() {
            confirmed.remedy = self.remedy(runner, &focus.paired(&runner.table, sides, judged))?;
        }
        Ok(confirmed)
    }

    /// They depend on the room and on the search, and never on a sealed task's result.
    fn looks(&self, runner: &Runner, gain: f64) -> Result<Vec<Look<'_>>, Halt> {
        let left = runner.allowance()?.left;
        let costs = self.tasks.iter().map(|task| 2 * runner.calls_on_every_target(task));
        let must_pass = self.tasks.iter().filter(|task| task.must_pass).count();
        let fitting =
            costs.clone().scan(left, |left, cost| left.checked_sub(cost * self.repeats).map(|rest| *left = rest));
        let tasks = fitting.count().min(MOST_TASKS.max(must_pass));
        if tasks < self.test().fewest_tasks().max(must_pass) {
            return Ok(Vec::new());
        }
        let affordable = left / costs.take(tasks).sum::<usize>();
        let useful =
            if runner.table.is_steady() { 1 } else { (ENOUGH_PAIRS / tasks).clamp(USUAL_REPEATS, MOST_REPEATS) };
        let repeats = useful.min(affordable).max(self.repeats);

        let early = Test { threshold: self.threshold * FIRST_LOOK_SHARE, ..self.test() };
        let pairs =
            pairs_to_confirm(gain, early.threshold, FIRST_LOOK_POWER).unwrap_or(usize::MAX).min(LARGEST_FIRST_LOOK);
        let early_tasks = tasks.min(pairs.max(must_pass).max(early.fewest_tasks()));
        let early_repeats = pairs.div_ceil(tasks).clamp(self.repeats, repeats);
        // A first look costs the last some of its power, so it must be able to save a third of the calls.
        let saves = 3 * early_tasks * early_repeats <= 2 * tasks * repeats && early_tasks >= early.fewest_tasks();
        // Whatever is gained in some repositories, the tasks that a first look leaves out could show a loss in another.
        let is_one_repository = self.tasks.iter().all(|task| task.repo == self.tasks[0].repo);
        Ok(match saves && is_one_repository {
            true => {
                let last = Test { threshold: self.threshold - early.threshold, ..early };
                vec![
                    Look { tasks: &self.tasks[..early_tasks], repeats: early_repeats, test: early },
                    Look { tasks: &self.tasks[..tasks], repeats, test: last },
                ]
            }
            false => vec![Look { tasks: &self.tasks[..tasks], repeats, test: self.test() }],
        })
    }

    /// Sealed tasks that the cap left out come before new ones.
    fn remedy(&self, runner: &Runner, paired: &Paired) -> Result<Option<Remedy>, Halt> {
        let Some(more) = tasks_to_settle(paired, self.next_threshold) else { return Ok(None) };
        let needed = paired.differences().len() + more;
        Ok(Some(if needed > self.distinct {
            Remedy::Tasks(self.new_tasks_for(needed))
        } else {
            self.larger_cap(runner, needed)?
        }))
    }
}

/// `best` goes first. If it leaves too little to gain, the result is not run, and the threshold is not spent.
async fn look(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    focus: &Focus,
    tasks: &[&Task],
    repeats: usize,
    test: Test,
) -> Result<Confirmation, Halt> {
    runner.run(Step::Confirm, runner.missing(&sides[..1], tasks, repeats)).await?;
    runner.ensure_measured(sides[0], tasks)?;
    if !test.is_within_reach(focus.paired(&runner.table, [sides[0]; 2], tasks).baseline()) {
        return Ok(Confirmation::unjudged(format!(
            "best already does so well on the sealed tasks that no gain could show: best would have to fail at least {} of them; add harder tasks",
            test.fewest_tasks()
        )));
    }
    // Second tries of failed calls may have used room that was planned for. The last tasks then go unpaired.
    let jobs = runner.as_many_as_fit(runner.missing(&sides[1..], tasks, repeats))?;
    runner.run(Step::Confirm, jobs).await?;
    let table = &runner.table;
    let paired = focus.paired(table, sides, tasks);
    let is_partly_better = focus.is_whole_score()
        && table.metric == Metric::Hard
        && table.paired_by(sides, tasks, |it| table.credit(it)).rose();
    let doubt = match test.decide(&paired) {
        TestResult::Accept => None,
        TestResult::FailsMoreCalls => Some(FAILS_CALLS.into()),
        TestResult::NoRise if is_partly_better => Some(
            "it passed no more sealed tasks, though it earned more partial credit, which --metric soft counts".into(),
        ),
        TestResult::NoRise => Some("it did no better on the sealed tasks".into()),
        TestResult::CouldBeChance => Some(format!("the gain could be chance: p must be at most {:.3}", test.threshold)),
    };
    let evidence = evidence(table, Split::Test, sides, tasks, repeats).zip(paired.comparison());
    let evidence = evidence.map(|(whole, comparison)| Evidence {
        comparison,
        p_value: Some(test.p_value(&paired)),
        threshold: Some(test.threshold),
        spread: whole.spread.filter(|_| focus.is_whole_score()),
        rules: focus.changes(table, sides, tasks),
        ..whole
    });
    Ok(Confirmation { evidence, doubt, ..Confirmation::default() })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, graded, policy, tasks, version};

    async fn confirm(script: &Script, count: usize, gain: f64) -> Confirmation {
        let tasks = tasks(count);
        let [old, new] = ["old", "new"].map(version);
        Sealed::new(&tasks, 0.0, &policy())
            .confirm_gain(&mut script.runner(), [&old, &new], &Focus::default(), gain)
            .await
            .unwrap()
    }

    #[tokio::test]
    async fn a_result_that_could_not_pass_is_not_run() {
        let script = Script::passing(|skill, task| {
            assert_eq!(skill, "old");
            task < 2
        });
        assert!(confirm(&script, 6, 0.0).await.doubt.unwrap().contains("no gain could show"));
    }

    #[test]
    fn jobs_are_cut_to_the_room_with_their_judges_calls() {
        let judged = Task { rubric: Some(serde_json::from_str("\"It is apt\"").unwrap()), ..Task::default() };
        let script = Script::passing(|_, _| true);
        let runner = script.runner();
        assert_eq!(runner.as_many_as_fit(runner.missing(&[&version("new")], &[&judged], 600)).unwrap().len(), 500);
    }

    #[tokio::test]
    async fn a_plain_gain_ends_at_a_first_look_that_is_sized_by_the_gain_seen() {
        for (gain, pairs) in [(0.0, LARGEST_FIRST_LOOK), (0.7, 14)] {
            let script = Script::passing(|skill, _| skill == "new");
            assert_eq!((confirm(&script, 100, gain).await.doubt, script.calls()), (None, 2 * pairs));
        }
    }

    /// At a true rate of 10%, this would pass about one time in a thousand.
    #[tokio::test]
    async fn a_skill_that_is_no_better_is_confirmed_at_most_one_time_in_twenty() {
        let mut confirmed = 0;
        for seed in 0..300 {
            let dice = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
            let script = Script::new(move |_, task, _| graded(f64::from(dice.borrow_mut().usize(..10) > task % 10)));
            confirmed += usize::from(confirm(&script, 30, 0.5).await.doubt.is_none());
        }
        assert!(confirmed <= 15, "{confirmed}");
    }
}
