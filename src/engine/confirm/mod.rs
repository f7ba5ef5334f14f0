//! Confirm: fresh rollouts of `best` and the result on the sealed tasks. Only this promotes.

mod no_worse;
mod saving;

use std::collections::{BTreeMap, HashSet};

use super::Version;
use super::gate::{Objection, broken_guard, regression};
use super::runner::Runner;
use crate::eval::{Halt, Metric};
use crate::record::{Evidence, Policy, Remedy, Scorecard, Step};
use crate::stats::{Claim, Paired, Test, TestResult, mean, spread, tasks_to_settle, threshold};
use crate::tasks::{Split, Task};

/// Thirty pairs of rollouts confirm a gain of 40 points nine times in ten, and the rest need not be paid for.
const FIRST_LOOK: usize = 30;
const FIRST_LOOK_SHARE: f64 = 0.2;
/// Pairs that are set aside if the cap is large: of distinct tasks, and in all where a few tasks are repeated.
const RESERVED_TASKS: usize = 40;
const RESERVED_PAIRS: usize = 60;
/// The most that are run when the search has left room. More would narrow the interval by only a few points.
const MOST_PAIRS: usize = 150;
const MOST_REPEATS: usize = 10;
/// Of so many new tasks, one is sealed.
const TASKS_A_SEALED_TASK: usize = 4;
pub const NO_ROOM: &str = "the cap left no room for the confirmation";
const CUT_SHORT: &str = "the cap was reached during the confirmation";

/// The sealed tasks. No other module can read them, and confirming uses them up.
pub struct Sealed<'a> {
    /// Those that must pass come first, and those that repeat a question last.
    tasks: Vec<&'a Task>,
    distinct: usize,
    threshold: f64,
    /// What the next attempt must reach, if this one fails.
    next_threshold: f64,
    repeats: usize,
}

/// One time that the results so far are tested.
struct Look<'s> {
    tasks: &'s [&'s Task],
    repeats: usize,
    test: Test,
}

#[derive(Default)]
pub struct Confirmed {
    pub evidence: Option<Evidence>,
    /// Why it is not promoted.
    pub doubt: Option<String>,
    pub remedy: Option<Remedy>,
    pub exam: Option<Scorecard>,
}

impl Confirmed {
    pub fn unjudged(doubt: impl Into<String>) -> Self {
        Self { doubt: Some(doubt.into()), ..Self::default() }
    }

    pub fn with_remedy(self, remedy: Remedy) -> Self {
        Self { remedy: Some(remedy), ..self }
    }
}

impl<'a> Sealed<'a> {
    pub fn new(sealed: &'a [Task], failed_before: f64, policy: &Policy) -> Self {
        let mut tasks: Vec<&Task> = sealed.iter().collect();
        fastrand::Rng::with_seed(policy.seed).shuffle(&mut tasks);
        let mut seen = HashSet::new();
        tasks.sort_by_cached_key(|task| (!task.must_pass, !seen.insert(task.unit())));
        let distinct = sealed.iter().map(Task::unit).collect::<HashSet<String>>().len();
        Self {
            tasks,
            distinct,
            threshold: threshold(failed_before),
            next_threshold: threshold(failed_before + 1.0),
            repeats: policy.repeats,
        }
    }

    pub fn none() -> Self {
        Self { tasks: Vec::new(), distinct: 0, threshold: threshold(0.0), next_threshold: threshold(1.0), repeats: 1 }
    }

    fn test(&self) -> Test {
        Test { claim: Claim::Better, threshold: self.threshold }
    }

    /// Says so if even a gain on every sealed task could not be confirmed.
    pub fn shortfall(&self) -> Option<String> {
        let have = self.distinct;
        let need = self.test().fewest_tasks();
        (have < need).then(|| {
            format!(
                "too few tasks to confirm a gain: {have} sealed, and it takes {need}; add about {} tasks",
                self.tasks_lacking()
            )
        })
    }

    fn tasks_lacking(&self) -> usize {
        TASKS_A_SEALED_TASK * self.test().fewest_tasks().saturating_sub(self.distinct)
    }

    /// Sealed tasks that the cap left out come before new ones.
    fn remedy(&self, runner: &Runner, paired: &Paired) -> Result<Option<Remedy>, Halt> {
        let Some(more) = tasks_to_settle(paired, self.next_threshold) else { return Ok(None) };
        let needed = paired.differences().len() + more;
        Ok(Some(match needed.checked_sub(self.distinct) {
            Some(lacking @ 1..) => Remedy::Tasks(TASKS_A_SEALED_TASK * lacking),
            _ => self.larger_cap(runner, needed)?,
        }))
    }

    /// A cap of which a third pays for so many pairs.
    fn larger_cap(&self, runner: &Runner, pairs: usize) -> Result<Remedy, Halt> {
        let calls = 3.0 * self.calls_a_pair(|task| runner.calls_on_every_target(task)) * (pairs * self.repeats) as f64;
        Ok(Remedy::Calls((calls as usize).max(2 * runner.allowance()?.total)))
    }

    fn calls_a_pair(&self, calls_for: impl Fn(&Task) -> usize) -> f64 {
        2.0 * mean(self.tasks.iter().map(|task| calls_for(task) as f64)).unwrap_or(1.0)
    }

    /// The calls to set aside, out of `total`: up to a third for one pass, and up to an eighth where tasks are repeated.
    pub fn reserve(&self, total: usize, calls_for: impl Fn(&Task) -> usize, is_steady: bool) -> usize {
        if self.shortfall().is_some() {
            return 0;
        }
        let each = self.calls_a_pair(calls_for) * self.repeats as f64;
        let affordable = (total as f64 / each) as usize;
        let once = self.tasks.len().min(RESERVED_TASKS).min(affordable / 3).max(self.test().fewest_tasks());
        let is_repeated = !is_steady && self.tasks.len() < FIRST_LOOK;
        let repeated =
            if is_repeated { RESERVED_PAIRS.min(self.tasks.len() * MOST_REPEATS).min(affordable / 8) } else { 0 };
        (each * once.max(repeated) as f64).ceil() as usize
    }

    /// The gain that it would confirm four times in five, with so many calls.
    pub fn smallest_gain(&self, calls: usize, calls_for: impl Fn(&Task) -> usize) -> Option<f64> {
        let pairs = (calls as f64 / self.calls_a_pair(calls_for)) as usize / self.repeats;
        crate::stats::smallest_gain(pairs.min(self.distinct), self.threshold)
    }

    /// They depend on the room alone, never on a result.
    fn looks(&self, runner: &Runner) -> Result<Vec<Look<'_>>, Halt> {
        let left = runner.allowance()?.left;
        let costs = self.tasks.iter().map(|task| 2 * runner.calls_on_every_target(task));
        let guards = self.tasks.iter().filter(|task| task.must_pass).count();
        let fitting =
            costs.clone().scan(left, |left, cost| left.checked_sub(cost * self.repeats).map(|rest| *left = rest));
        let tasks = fitting.count().min(MOST_PAIRS.max(guards));
        if tasks < self.test().fewest_tasks().max(guards) {
            return Ok(Vec::new());
        }
        let affordable = left / costs.take(tasks).sum::<usize>();
        let useful = if runner.ledger.is_steady() { 1 } else { MOST_REPEATS.min(MOST_PAIRS / tasks) };
        let repeats = useful.min(affordable).max(self.repeats);
        let early_tasks = tasks.min(FIRST_LOOK.max(guards));
        let early_repeats = FIRST_LOOK.div_ceil(tasks).clamp(self.repeats, repeats);
        let early = Test { threshold: self.threshold * FIRST_LOOK_SHARE, ..self.test() };
        // A first look costs the last some of its power, so it must be able to save a third of the calls.
        Ok(match 3 * early_tasks * early_repeats <= 2 * tasks * repeats && early_tasks >= early.fewest_tasks() {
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

    pub async fn confirm_gain(self, runner: &mut Runner<'_>, sides: [&Version; 2]) -> Result<Confirmed, Halt> {
        if let Some(shortfall) = self.shortfall() {
            return Ok(Confirmed::unjudged(shortfall).with_remedy(Remedy::Tasks(self.tasks_lacking())));
        }
        let more_calls = self.larger_cap(runner, self.distinct.min(FIRST_LOOK))?;
        let mut confirmed = Confirmed::unjudged(NO_ROOM).with_remedy(more_calls);
        let mut judged: &[&Task] = &[];
        for Look { tasks, repeats, test } in self.looks(runner)? {
            match look(runner, sides, tasks, repeats, test).await {
                Ok(look) => (confirmed, judged) = (look, tasks),
                Err(Halt::Cap(_)) => {
                    return Ok(Confirmed { doubt: Some(CUT_SHORT.into()), ..confirmed }.with_remedy(more_calls));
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
            confirmed.doubt = veto(runner, Step::Confirm, sides, judged).await?;
        } else if confirmed.evidence.is_some() {
            confirmed.remedy = self.remedy(runner, &runner.ledger.paired(sides, judged, runner.metric))?;
        }
        Ok(confirmed)
    }
}

/// `best` goes first. If it leaves too little to gain, the result is not run, and the threshold is not spent.
async fn look(
    runner: &mut Runner<'_>,
    sides: [&Version; 2],
    tasks: &[&Task],
    repeats: usize,
    test: Test,
) -> Result<Confirmed, Halt> {
    runner.run(Step::Confirm, runner.missing(&sides[..1], tasks, repeats)).await?;
    runner.ensure_measured(sides[0], tasks)?;
    let baseline =
        tasks.iter().filter_map(|task| mean(runner.ledger.scores(sides[0], task, runner.metric).into_iter().flatten()));
    if !test.is_within_reach(baseline) {
        return Ok(Confirmed::unjudged(format!(
            "best already does so well on the sealed tasks that no gain could show: it takes {} that best falls short on; add harder tasks",
            test.fewest_tasks()
        )));
    }
    // Second tries of failed calls may have used room that was planned for. The last tasks then go unpaired.
    let mut jobs = runner.missing(&sides[1..], tasks, repeats);
    jobs.truncate(runner.allowance()?.left.max(1));
    runner.run(Step::Confirm, jobs).await?;
    let paired = runner.ledger.paired(sides, tasks, runner.metric);
    let is_partly_better = runner.metric == Metric::Hard && runner.paired(sides, tasks).rose();
    let doubt = match test.decide(&paired) {
        TestResult::Accept => None,
        TestResult::FailsMoreCalls => Some("more rollouts gave no score with it".into()),
        TestResult::NoRise if is_partly_better => Some(
            "it passed no more sealed tasks, though it earned more partial credit, which --metric soft counts".into(),
        ),
        TestResult::NoRise => Some("it did no better on the sealed tasks".into()),
        TestResult::CouldBeChance => Some(format!("the gain could be chance: p must be at most {:.3}", test.threshold)),
    };
    let evidence = evidence(runner, Split::Test, sides, tasks, repeats);
    let evidence =
        evidence.map(|it| Evidence { p_value: Some(test.p_value(&paired)), threshold: Some(test.threshold), ..it });
    Ok(Confirmed { evidence, doubt, ..Confirmed::default() })
}

/// Why a result that has passed its test may still not be promoted.
pub async fn veto(
    runner: &mut Runner<'_>,
    step: Step,
    sides: [&Version; 2],
    tasks: &[&Task],
) -> Result<Option<String>, Halt> {
    let veto = match broken_guard(runner, step, sides, tasks).await {
        Ok(None) => regression(runner, step, sides, tasks).await?,
        Err(Halt::Cap(_)) => Some(Objection::Unchecked(CUT_SHORT.into())),
        veto => veto?,
    };
    Ok(veto.map(|veto| match veto {
        Objection::Breaks(task) => format!("it breaks the must_pass task \"{task}\""),
        Objection::Regresses(target) => format!("it regresses on {target}"),
        Objection::Unchecked(reason) => reason,
    }))
}

/// None if the two share no task.
pub fn evidence(
    runner: &Runner,
    split: Split,
    sides: [&Version; 2],
    tasks: &[&Task],
    repeats: usize,
) -> Option<Evidence> {
    let spread_of_repeats = |side: &Version| {
        let mut by_repeat: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
        for task in tasks {
            for (repeat, score) in runner.ledger.scores(side, task, runner.metric).into_iter().take(repeats).enumerate()
            {
                by_repeat.entry(repeat).or_default().extend(score);
            }
        }
        spread(&by_repeat.into_values().filter_map(mean).collect::<Vec<f64>>())
    };
    let spread = spread_of_repeats(sides[0]).zip(spread_of_repeats(sides[1])).map(Into::into);
    Some(Evidence {
        repeats,
        spread,
        ..Evidence::new(split, runner.ledger.paired(sides, tasks, runner.metric).comparison()?)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Script, graded, policy, tasks, version};

    async fn confirm(script: &Script, count: usize) -> Confirmed {
        let tasks = tasks(count);
        let [old, new] = ["old", "new"].map(version);
        Sealed::new(&tasks, 0.0, &policy()).confirm_gain(&mut script.runner(), [&old, &new]).await.unwrap()
    }

    #[tokio::test]
    async fn a_result_that_could_not_pass_is_not_run() {
        let script = Script::passing(|skill, task| {
            assert_eq!(skill, "old");
            task < 2
        });
        assert!(confirm(&script, 6).await.doubt.unwrap().contains("no gain could show"));
    }

    #[tokio::test]
    async fn a_plain_gain_ends_at_the_first_look() {
        let script = Script::passing(|skill, _| skill == "new");
        assert_eq!((confirm(&script, 100).await.doubt, script.calls()), (None, 2 * FIRST_LOOK));
    }

    /// At a true rate of 10%, this would pass about one time in a thousand.
    #[tokio::test]
    async fn a_skill_that_is_no_better_is_confirmed_at_most_one_time_in_twenty() {
        let mut confirmed = 0;
        for seed in 0..300 {
            let dice = std::cell::RefCell::new(fastrand::Rng::with_seed(seed));
            let script = Script::new(move |_, task, _| graded(f64::from(dice.borrow_mut().usize(..10) > task % 10)));
            confirmed += usize::from(confirm(&script, 30).await.doubt.is_none());
        }
        assert!(confirmed <= 15, "{confirmed}");
    }

    #[test]
    fn one_judged_task_raises_the_reserve_by_its_own_calls() {
        let tasks = tasks(30);
        let reserve = |judged: usize| {
            Sealed::new(&tasks, 0.0, &policy()).reserve(1000, |task| if task.id == "0" { judged } else { 1 }, false)
        };
        assert_eq!([reserve(1), reserve(4)], [60, 66]);
    }
}
