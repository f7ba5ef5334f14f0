//! What the run knows of each task: how it has gone under the skills that were kept.

use std::collections::HashMap;
use std::ops::Deref;
use std::rc::Rc;

use super::Version;
use super::ledger::Ledger;
use crate::eval::{Metric, Rollout};
use crate::stats::Tally;
use crate::tasks::Task;

/// Requests that may show a task before it is given up, so that one which no edit can fix does not take the budget.
const MOST_READS: usize = 16;
/// Results that count towards a task's rate. Older ones were under a rather different skill.
const RECENT: usize = 48;
/// Results that are kept when a rule is taken back: enough to tell which tasks to run next.
const KEPT_AFTER_RETRACTION: usize = 2;

/// A task that the optimizer may read. Only `TaskStats` makes one, and only from the train split.
#[derive(Clone, Copy)]
pub struct TrainTask<'a>(&'a Task);

impl<'a> TrainTask<'a> {
    pub fn task(self) -> &'a Task {
        self.0
    }
}

impl Deref for TrainTask<'_> {
    type Target = Task;

    fn deref(&self) -> &Task {
        self.0
    }
}

/// One rollout of a train task.
#[derive(Clone)]
pub struct Example<'a> {
    pub task: TrainTask<'a>,
    pub rollout: Rc<Rollout>,
}

#[derive(Default)]
struct TaskHistory {
    /// Those that have a score, the earliest first.
    results: Vec<Rc<Rollout>>,
    /// How many of them were under earlier skills.
    earlier: usize,
    /// How many of the latest speak for the incumbent. Rollouts with no score count too.
    current: usize,
    has_current_score: bool,
    reads: usize,
}

/// Where a run stands with its tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The optimizer may read all of `train`, and `val` judges its edits.
    Split,
    /// Edits are judged on the tasks that have been read, and then by the exam of those that have not.
    Lesson,
    /// No exam follows, so the tasks that have been read have the last word.
    LastLesson,
}

pub struct TaskStats<'a> {
    train: Vec<&'a Task>,
    pub val: Vec<&'a Task>,
    pub stage: Phase,
    metric: Metric,
    records: HashMap<String, TaskHistory>,
    /// How much of the ledger has been read.
    seen: usize,
}

impl<'a> TaskStats<'a> {
    pub fn new(train: Vec<&'a Task>, val: Vec<&'a Task>, metric: Metric) -> Self {
        let stage = if val.is_empty() { Phase::Lesson } else { Phase::Split };
        Self { train, val, stage, metric, records: HashMap::new(), seen: 0 }
    }

    /// Takes tasks out of `train`, so that nothing can show them until they are released.
    pub fn withhold(&mut self, ids: &[String]) -> Vec<&'a Task> {
        self.stage = Phase::Lesson;
        self.train.extract_if(.., |task| ids.contains(&task.id)).collect()
    }

    pub fn release(&mut self, tasks: impl IntoIterator<Item = &'a Task>) {
        self.train.extend(tasks);
    }

    pub fn train(&self) -> impl Iterator<Item = TrainTask<'a>> + Clone + use<'_, 'a> {
        self.train.iter().copied().map(TrainTask)
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Task> + use<'_, 'a> {
        self.val.iter().chain(&self.train).copied()
    }

    /// The tasks that judge an edit on other targets.
    pub fn judges(&self) -> Vec<&'a Task> {
        if self.stage == Phase::Split { self.val.clone() } else { self.all().collect() }
    }

    /// Takes in the incumbent's new rollouts.
    pub fn update(&mut self, ledger: &Ledger, incumbent: &Version) {
        for sample in ledger.log[self.seen..].iter().filter(|it| it.skill == incumbent.document.digest()) {
            self.observe(&sample.task, &sample.rollout);
        }
        self.seen = ledger.log.len();
    }

    /// Takes in a new incumbent. The latest results of `unaffected` tasks still speak for it, and so do the `probes`.
    pub fn succeed(&mut self, ledger: &Ledger, winner: &Version, unaffected: &[&Task], probes: &[Example]) {
        for (id, record) in &mut self.records {
            record.earlier = record.results.len();
            if unaffected.iter().all(|task| task.id != *id) {
                record.current = 0;
                record.has_current_score = false;
            }
        }
        for probe in probes.iter().filter(|probe| ledger.samples(winner, &probe.task).is_empty()) {
            self.observe(&probe.task.id, &probe.rollout);
        }
        self.seen = 0;
        self.update(ledger, winner);
    }

    /// When a rule is taken back, the passes that it earned would count as harm done by the edits that follow.
    pub fn forget_old_results(&mut self) {
        for record in self.records.values_mut() {
            let old = record.results.len().saturating_sub(KEPT_AFTER_RETRACTION);
            record.results.drain(..old);
            record.earlier = record.earlier.saturating_sub(old);
        }
    }

    fn observe(&mut self, task: &str, rollout: &Rc<Rollout>) {
        let record = self.records.entry(task.to_owned()).or_default();
        record.current += 1;
        if rollout.grade().is_some() {
            record.has_current_score = true;
            record.results.push(rollout.clone());
        }
    }

    pub fn results(&self, task: &Task) -> &[Rc<Rollout>] {
        self.records.get(&task.id).map_or(&[], |record| &record.results)
    }

    /// How many rollouts of it speak for the incumbent.
    pub fn samples_now(&self, task: &Task) -> usize {
        self.records.get(&task.id).map_or(0, |record| record.current)
    }

    /// Its latest result, if that speaks for the incumbent.
    pub fn current(&self, task: TrainTask<'a>) -> Option<Example<'a>> {
        let record = self.records.get(&task.id).filter(|record| record.has_current_score)?;
        Some(Example { task, rollout: record.results.last()?.clone() })
    }

    /// Whether it failed, or passed with less than the full score that the run is after.
    pub fn falls_short(&self, rollout: &Rollout) -> bool {
        rollout.passed() == Some(false) || rollout.score(self.metric).is_some_and(|score| score < 1.0)
    }

    /// Its results, apart from the failures that it began with under earlier skills: a kept edit may have cured those.
    pub fn history(&self, task: &Task) -> &[Rc<Rollout>] {
        let Some(TaskHistory { results, earlier, .. }) = self.records.get(&task.id) else { return &[] };
        let outdated = results[..*earlier].iter().take_while(|result| result.passed() == Some(false)).count();
        &results[outdated.max(results.len().saturating_sub(RECENT))..]
    }

    pub fn pass_tally(&self, task: &Task) -> Tally {
        self.history(task).iter().filter_map(|result| result.passed()).collect()
    }

    /// Whether it falls short now, and at least half of the time: one failure among passes may be luck.
    pub fn is_failing(&self, task: &Task) -> bool {
        let tally: Tally = self.history(task).iter().map(|result| !self.falls_short(result)).collect();
        self.results(task).last().is_some_and(|last| self.falls_short(last)) && tally.failures >= tally.successes
    }

    /// Whether it passes clearly more often than not, so that harm could show on it.
    pub fn is_reliable(&self, task: &Task) -> bool {
        self.pass_tally(task).rate() > 0.6
    }

    pub fn passes(&self, task: &Task) -> bool {
        self.results(task).last().is_some_and(|last| last.passed() == Some(true))
    }

    pub fn reads(&self, task: &Task) -> usize {
        self.records.get(&task.id).map_or(0, |record| record.reads)
    }

    pub fn note_read(&mut self, task: &Task) {
        self.records.entry(task.id.clone()).or_default().reads += 1;
    }

    pub fn is_given_up(&self, task: &Task) -> bool {
        self.reads(task) >= MOST_READS
    }

    /// Gives another model one attempt at each task.
    pub fn reopen(&mut self) {
        self.records.values_mut().for_each(|record| record.reads = record.reads.min(MOST_READS - 1));
    }

    /// The tasks of a race. Where the suite is split, no request has shown them and no result has picked them: `val`
    /// alternates with train tasks that have not been run, since a rollout of those is also the next round's evidence.
    pub fn field(&self) -> Vec<&'a Task> {
        if self.stage != Phase::Split {
            let mut tasks: Vec<&Task> = self.all().collect();
            tasks.sort_by_key(|task| self.reads(task));
            return tasks;
        }
        let fresh: Vec<&Task> =
            self.train.iter().copied().filter(|task| !self.records.contains_key(&task.id)).collect();
        let turn = |at: usize| fresh.get(at).into_iter().chain(self.val.get(at));
        (0..self.val.len().max(fresh.len())).flat_map(turn).copied().collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::engine::script::{Script, stats_of, tasks, version};
    use crate::record::Step;

    #[tokio::test]
    async fn passes_under_a_rule_that_was_taken_back_stop_counting() {
        let script = Script::passing(|skill, _| skill == "with");
        let tasks = tasks(1);
        let [with, without] = ["with", "without"].map(version);
        let mut runner = script.runner();
        let mut stats = stats_of(&tasks, &[]);
        runner.fill(Step::RollOut, &[&with], &[&tasks[0]], 8).await.unwrap();
        stats.update(&runner.ledger, &with);
        stats.forget_old_results();
        runner.fill(Step::RollOut, &[&without], &[&tasks[0]], 2).await.unwrap();
        stats.succeed(&runner.ledger, &without, &[], &[]);
        assert!(stats.is_failing(&tasks[0]) && !stats.is_reliable(&tasks[0]));
    }
}
