//! Which tasks the optimizer sees, which judge a round, and which stay sealed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::deal::{Deal, deal_by_age};
use super::wording::Wording;
use super::{Split, Task};

/// With fewer distinct tasks than this, or fewer that could be sealed, holding some out leaves too few to confirm a gain
/// and too few to learn from.
const FEWEST_TO_SPLIT: usize = 40;
const FEWEST_TO_SEAL: usize = 10;

/// Pairs of a new prompt and a vanished one that are compared, which takes about a second.
const MOST_COMPARISONS: usize = 2_000_000;

/// The split of every task ever seen, by prompt and by id, so that a task may change either.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitRecord {
    pub prompts: BTreeMap<String, Split>,
    pub ids: BTreeMap<String, Split>,
    /// By prompt, for a task whose prompt and id change at once, as they do when the id is made from the prompt.
    #[serde(default)]
    wordings: BTreeMap<String, Wording>,
    /// The earlier prompts of each task that was reworded.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    earlier: BTreeMap<String, Vec<String>>,
    /// How a small suite is split for the runs that cannot use an exam. Others may have read any of its tasks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    aside: Option<Box<SplitRecord>>,
    /// The prompts and ids of the tasks that judge this record's run, though they are not sealed for good.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    judges: BTreeSet<String>,
}

/// What a run wants of a suite that is too small to split well.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Exam,
    Splits,
    /// To rule out a loss takes many tasks, so those of `val` are sealed too.
    ManySealed,
}

/// A suite as one run uses it.
pub struct Arrangement {
    pub splits: Splits,
    /// For an exam, the ids of the train tasks that no run has had.
    pub new: Option<Vec<String>>,
}

/// All that one task has gone by.
pub struct Names {
    prompts: Vec<String>,
    id: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Splits {
    pub train: Vec<Task>,
    pub val: Vec<Task>,
    pub test: Vec<Task>,
}

impl SplitRecord {
    /// A small suite is not split if the run can use an exam. Splits that its file sets, or that were recorded, stand.
    pub fn arrange(&mut self, mut tasks: Vec<Task>, need: Need) -> Arrangement {
        self.judges.clear();
        tasks.sort_by_cached_key(|task| (task.key(), task.id.clone()));
        self.follow_rewordings(&tasks);
        if !self.is_small(&tasks) {
            return Arrangement { splits: self.assign(tasks), new: None };
        }
        let old: BTreeSet<String> = tasks.iter().filter(|task| self.recorded(task).is_some()).map(Task::unit).collect();
        let whole = self.assign_by(tasks.clone(), |_, _| Split::Train);
        if need == Need::Exam {
            let new = whole.train.iter().filter(|task| !old.contains(&task.unit())).map(|task| task.id.clone());
            return Arrangement { new: Some(new.collect()), splits: whole };
        }
        let mut splits = self.aside.get_or_insert_default().assign(tasks);
        if need == Need::ManySealed {
            splits.test.append(&mut splits.val);
        }
        self.note_judges(&splits.test);
        Arrangement { splits, new: None }
    }

    fn is_small(&self, tasks: &[Task]) -> bool {
        let distinct = |tasks: &[Task]| tasks.iter().map(Task::unit).collect::<BTreeSet<String>>().len();
        tasks.iter().all(|task| task.split.is_none() && self.recorded(task) != Some(Split::Test))
            && (distinct(tasks) < FEWEST_TO_SPLIT
                || distinct(&self.clone().assign(tasks.to_vec()).test) < FEWEST_TO_SEAL)
    }

    pub fn note_judges(&mut self, tasks: &[Task]) {
        self.judges = tasks.iter().flat_map(|task| [task.key(), task.id.clone()]).collect();
    }

    /// Splits the tasks, and remembers the new ones.
    pub fn assign(&mut self, tasks: Vec<Task>) -> Splits {
        self.assign_by(tasks, Deal::place)
    }

    fn assign_by(&mut self, mut tasks: Vec<Task>, place: fn(&mut Deal, &Task) -> Split) -> Splits {
        tasks.sort_by_cached_key(|task| (task.key(), task.id.clone()));
        self.follow_rewordings(&tasks);
        let mut known = BTreeMap::<String, Split>::new();
        let mut deal = Deal::new(tasks.iter().map(Task::unit).collect::<BTreeSet<String>>().len());
        let claims = |task: &Task| {
            // A `must_pass` task vetoes at every gate in `val`, and the optimizer cannot memorise it there.
            let guard = task.must_pass.then_some(Split::Val);
            [task.split, self.prompts.get(&task.key()).copied(), self.ids.get(&task.id).copied(), guard]
        };
        let claims: Vec<_> = tasks.iter().map(|task| (task, claims(task))).collect();
        for rank in 0..4 {
            for (task, split) in claims.iter().filter_map(|(task, claims)| Some((task, claims[rank]?))) {
                known.entry(task.unit()).or_insert_with(|| {
                    deal.count(task, split);
                    split
                });
            }
        }
        deal_by_age(&tasks, &mut known, |task| place(&mut deal, task));
        let mut splits = Splits::default();
        for task in tasks {
            let split = *known.entry(task.unit()).or_insert_with(|| place(&mut deal, &task));
            self.prompts.insert(task.key(), split);
            self.ids.insert(task.id.clone(), split);
            if !task.is_private() {
                self.note_wording(&task.key(), &task.prompt);
            }
            match split {
                Split::Train => splits.train.push(task),
                Split::Val => splits.val.push(task),
                Split::Test => splits.test.push(task),
            }
        }
        splits
    }

    /// Whether it has prompts that a release before this one recorded without their wording.
    pub fn lacks_wordings(&self, tasks: &[Task]) -> bool {
        self.wordings.len() < self.prompts.len() && tasks.iter().any(|task| self.recorded(task).is_none())
    }

    pub fn note_wording(&mut self, key: &str, prompt: &str) {
        if self.prompts.contains_key(key) && !self.wordings.contains_key(key) {
            self.wordings.insert(key.to_owned(), Wording::of(prompt));
        }
    }

    fn recorded(&self, task: &Task) -> Option<Split> {
        self.prompts.get(&task.key()).or(self.ids.get(&task.id)).copied()
    }

    /// The tasks that their file seals, though an earlier run learned from them or chose by them.
    pub fn sealed_too_late<'t>(&self, tasks: &'t [Task]) -> Vec<&'t str> {
        let was_open = |task: &&Task| self.recorded(task).is_some_and(|split| split != Split::Test);
        tasks
            .iter()
            .filter(|task| task.split == Some(Split::Test))
            .filter(was_open)
            .map(|task| task.id.as_str())
            .collect()
    }

    /// Gives each unknown task the split of the vanished prompt that it is most like, the closest pairs first.
    fn follow_rewordings(&mut self, tasks: &[Task]) {
        let present: BTreeSet<String> = tasks.iter().map(Task::key).collect();
        let vanished: Vec<(&String, &Wording)> =
            self.wordings.iter().filter(|(key, _)| !present.contains(*key)).collect();
        let unknown = tasks.iter().filter(|task| !vanished.is_empty() && self.recorded(task).is_none());
        let mut pairs: Vec<(f64, String, String)> = Vec::new();
        for task in unknown.take(MOST_COMPARISONS / vanished.len().max(1)) {
            let key = task.key();
            let wording = Wording::of(&task.prompt);
            let alike = vanished.iter().filter_map(|(old, other)| Some((wording.resemblance(other)?, *old)));
            pairs.extend(alike.map(|(share, old)| (share, key.clone(), old.clone())));
        }
        pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, new, old) in pairs {
            if let Some(&split) = self.prompts.get(&old).filter(|_| !self.prompts.contains_key(&new))
                && self.wordings.remove(&old).is_some()
            {
                let mut earlier = self.earlier.remove(&old).unwrap_or_default();
                earlier.push(old);
                self.earlier.insert(new.clone(), earlier);
                self.prompts.insert(new, split);
            }
        }
    }

    /// Each distinct question among some tasks.
    pub fn names(&self, tasks: &[Task]) -> Vec<Names> {
        let ids: BTreeMap<String, &String> = tasks.iter().map(|task| (task.key(), &task.id)).collect();
        let names = |(key, id): (String, &String)| {
            let earlier = self.earlier.get(&key).cloned().unwrap_or_default();
            Names { prompts: earlier.into_iter().chain([key]).collect(), id: id.clone() }
        };
        ids.into_iter().map(names).collect()
    }

    /// Every question that it knows.
    pub fn all_names(&self) -> Vec<Names> {
        self.prompts.keys().map(|key| Names { prompts: vec![key.clone()], id: String::new() }).collect()
    }

    /// Whether a task judged this record's run.
    pub fn has_sealed(&self, task: &Names) -> bool {
        let mut splits = task.prompts.iter().map(|key| self.prompts.get(key)).chain([self.ids.get(&task.id)]);
        splits.any(|split| split == Some(&Split::Test))
            || task.prompts.iter().chain([&task.id]).any(|name| self.judges.contains(name))
    }
}

#[derive(Clone, Copy, Serialize)]
pub struct SplitSizes {
    pub train: usize,
    pub val: usize,
    pub test: usize,
}

impl Splits {
    pub fn sizes(&self) -> SplitSizes {
        SplitSizes { train: self.train.len(), val: self.val.len(), test: self.test.len() }
    }

    pub fn all(&self) -> impl Iterator<Item = &Task> + Clone {
        self.train.iter().chain(&self.val).chain(&self.test)
    }

    /// Every task, with its split written into it.
    pub fn into_labelled(self) -> Vec<Task> {
        let parts = [(self.train, Split::Train), (self.val, Split::Val), (self.test, Split::Test)];
        parts
            .into_iter()
            .flat_map(|(tasks, split)| tasks.into_iter().map(move |task| Task { split: Some(split), ..task }))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn suite(numbers: impl Iterator<Item = usize>) -> Vec<Task> {
        numbers.map(|n| Task { id: format!("t{n}"), prompt: format!("q {n}"), ..Task::default() }).collect()
    }

    #[test]
    fn shares_are_exact_and_do_not_depend_on_order() {
        let splits = SplitRecord::default().assign(suite(0..24));
        assert_eq!((splits.train.len(), splits.val.len(), splits.test.len()), (12, 6, 6));
        assert_eq!(SplitRecord::default().assign(suite((0..24).rev())).test, splits.test);
    }

    #[test]
    fn each_tag_is_spread_over_the_splits() {
        let mut tasks = suite(0..48);
        tasks.iter_mut().enumerate().for_each(|(n, task)| task.tags = vec![format!("topic {}", n % 8)]);
        let splits = SplitRecord::default().assign(tasks);
        for split in [&splits.train, &splits.val, &splits.test] {
            assert_eq!(split.iter().map(|task| &task.tags).collect::<BTreeSet<_>>().len(), 8);
        }
        assert_eq!(splits.test.len(), 12);
    }

    #[test]
    fn a_group_stays_in_one_split() {
        let mut tasks = suite(0..36);
        tasks.iter_mut().enumerate().for_each(|(n, task)| task.group = Some(format!("g{}", n / 3)));
        let splits = SplitRecord::default().assign(tasks);
        assert_eq!((splits.test.len(), splits.test.iter().map(Task::unit).collect::<BTreeSet<_>>().len()), (9, 3));
    }

    #[test]
    fn a_small_suite_that_grows_seals_only_tasks_that_no_run_has_had() {
        let mut record = SplitRecord::default();
        let mut new = |count| record.arrange(suite(0..count), Need::Exam).new.map(|ids| ids.len());
        assert_eq!([new(24), new(24), new(30), new(42)], [Some(24), Some(0), Some(6), Some(12)]);
        let Arrangement { splits, new } = record.arrange(suite(0..70), Need::Exam);
        assert!(new.is_none() && splits.test.len() >= 10);
        assert!(suite(0..42).iter().all(|task| splits.train.contains(task)));
    }

    #[test]
    fn recorded_splits_stand_in_a_small_suite_and_a_split_on_the_side_does_not() {
        let mut released = SplitRecord::default();
        let mut shrunk = SplitRecord::default();
        let sealed = released.assign(suite(0..24)).test;
        assert_eq!(released.arrange(suite(0..24), Need::Exam).splits.test, sealed);
        assert_eq!(shrunk.arrange(suite(0..24), Need::Splits).splits.test, sealed);
        assert_eq!(shrunk.arrange(suite(0..24), Need::Exam).splits.train.len(), 24);
    }

    #[test]
    fn tasks_keep_their_splits_when_all_are_reworded_and_renamed_at_once() {
        let mut record = SplitRecord::default();
        let before = record.assign(suite(0..40));
        let then = record.clone();
        let thanked = |task: &Task| Task {
            id: format!("new-{}", task.id),
            prompt: format!("{} Thanks.", task.prompt),
            ..task.clone()
        };
        let after = record.assign(before.all().map(thanked).collect());
        assert!(before.test.iter().all(|task| after.test.contains(&thanked(task))) && after.test.len() == 10);
        assert!(record.names(&after.test).iter().all(|task| then.has_sealed(task)));
    }

    #[test]
    fn a_task_keeps_its_split_when_the_file_grows_or_it_is_reworded_or_renamed() {
        let mut record = SplitRecord::default();
        let before = record.assign(suite(0..20));
        let mut grown = before.test.clone();
        grown[0].prompt.push_str(" please");
        grown[1].id = "renamed".into();
        let sealed = grown.clone();
        grown.extend(before.train.iter().chain(&before.val).cloned().chain(suite(20..40)));
        let after = record.assign(grown);
        assert!(sealed.iter().all(|task| after.test.contains(task)));
        assert!(before.train.iter().all(|task| after.train.contains(task)));
        assert_eq!(after.test.len(), 10);
    }

    #[test]
    fn older_commits_teach_and_newer_ones_are_sealed() {
        let task =
            |n: usize| Task { id: n.to_string(), prompt: format!("Fix {n}"), position: Some(n), ..Task::default() };
        let mut record = SplitRecord::default();
        for (positions, first_sealed) in [(20..60, 50), (0..70, 50)] {
            let splits = record.assign(positions.clone().map(task).collect());
            assert!(splits.test.iter().all(|it| it.position >= Some(first_sealed)));
            assert_eq!(splits.test.len(), positions.end - first_sealed);
        }
    }
}
