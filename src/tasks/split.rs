//! Which tasks the optimizer sees, which judge a round, and which stay sealed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::deal::{Deal, Shares, USUAL_SHARES, deal_by_age};
use super::twins::group_twins;
use super::wording::Wording;
use super::{Split, Task};

/// A suite that a quarter would leave with fewer sealed tasks than this is small. It has no `val`, and seals up to half.
/// Ten confirm a gain of 50 points about four times in five, and each further one is a task less to learn from.
const ENOUGH_SEALED: usize = 10;
/// Five tasks that all improve are the least that confirms a gain, and three the least that shows a pattern.
const FEWEST_SEALED: usize = 5;
const FEWEST_TO_TEACH: usize = 3;
/// A run on fewer tasks seals none, and so can confirm nothing.
pub const FEWEST_TO_CONFIRM: usize = FEWEST_SEALED + FEWEST_TO_TEACH;

/// Pairs of a new prompt and a vanished one that are compared, which takes about a second.
const MOST_COMPARISONS: usize = 2_000_000;

/// The size of a suite that seals so many tasks.
pub fn tasks_to_seal(sealed: usize) -> usize {
    if sealed <= ENOUGH_SEALED { 2 * sealed } else { 4 * sealed }
}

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
    /// Written by 0.2.0: the prompts and ids of the tasks that judged this record's run, though they were not sealed.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    judges: BTreeSet<String>,
}

/// What a run keeps tasks sealed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sealing {
    ForGain,
    /// To rule out a loss takes more tasks than to show a gain, so a small suite seals a full half.
    ForNoLoss,
    /// Every task teaches, and can never confirm again.
    None,
}

/// A suite as one run uses it.
pub struct Arrangement {
    pub splits: Splits,
    /// The ids of the tasks that their file seals, but which are not: they, or a twin, are or were open to a run.
    pub unsealed: Vec<String>,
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
    /// Splits the tasks, and remembers the new ones. Splits that the file sets, or that were recorded, stand.
    pub fn arrange(&mut self, mut tasks: Vec<Task>, sealing: Sealing) -> Arrangement {
        self.judges.clear();
        tasks.sort_by_cached_key(|task| (task.key(), task.id.clone()));
        self.follow_rewordings(&tasks);
        group_twins(&mut tasks);
        if sealing == Sealing::None {
            self.unseal(&tasks);
            tasks.iter_mut().for_each(|task| task.split = task.split.filter(|split| *split != Split::Test));
        }
        let shares = self.shares(&tasks, sealing);
        let splits = self.assign(tasks, shares);
        let open = splits.train.iter().chain(&splits.val);
        let unsealed = open.filter(|task| task.split == Some(Split::Test)).map(|task| task.id.clone()).collect();
        Arrangement { splits, unsealed }
    }

    /// Lets those of some tasks that were sealed teach from now on.
    pub fn unseal(&mut self, tasks: &[Task]) {
        for task in tasks {
            let recorded = [self.prompts.get_mut(&task.key()), self.ids.get_mut(&task.id)];
            recorded.into_iter().flatten().filter(|split| **split == Split::Test).for_each(|it| *it = Split::Train);
        }
    }

    fn shares(&self, tasks: &[Task], sealing: Sealing) -> Shares {
        let distinct = |tasks: &[Task]| tasks.iter().map(Task::group_key).collect::<BTreeSet<String>>().len();
        let sealed_with = |shares| distinct(&self.clone().assign(tasks.to_vec(), shares).test);
        let total = distinct(tasks);
        let sealing_of = |sealed: usize| {
            let share = sealed as f64 / total.max(1) as f64;
            [(Split::Train, 1.0 - share), (Split::Val, 0.0), (Split::Test, share)]
        };
        let most = match sealing {
            Sealing::None => return sealing_of(0),
            _ if tasks.iter().any(|task| task.split.is_some()) || sealed_with(USUAL_SHARES) >= ENOUGH_SEALED => {
                return USUAL_SHARES;
            }
            Sealing::ForGain => ENOUGH_SEALED,
            Sealing::ForNoLoss => total,
        };
        let small = sealing_of((total / 2).clamp(FEWEST_SEALED, most.max(FEWEST_SEALED)));
        let can_confirm = total >= FEWEST_SEALED + FEWEST_TO_TEACH && sealed_with(small) >= FEWEST_SEALED;
        if can_confirm { small } else { sealing_of(0) }
    }

    fn assign(&mut self, tasks: Vec<Task>, shares: Shares) -> Splits {
        let mut known = BTreeMap::<String, Split>::new();
        let mut deal = Deal::new(tasks.iter().map(Task::group_key).collect::<BTreeSet<String>>().len(), shares);
        let claims = |task: &Task| {
            // A `must_pass` task vetoes in every race in `val`, and the optimizer cannot memorise it there.
            let guard = task.must_pass.then_some(Split::Val).or(task.may_give_fix_away.then_some(Split::Train));
            [task.split, self.prompts.get(&task.key()).copied(), self.ids.get(&task.id).copied(), guard]
        };
        let claims: Vec<_> = tasks.iter().map(|task| (task, claims(task))).collect();
        // A task that a run has read or chosen by never confirms, and nor does its twin, or one that may tell its own answer.
        let is_open = |task: &&Task| {
            task.may_give_fix_away || [task.split, self.recorded(task)].iter().flatten().any(|it| *it != Split::Test)
        };
        let open: BTreeSet<String> = tasks.iter().filter(is_open).map(Task::group_key).collect();
        for rank in 0..4 {
            for (task, split) in claims.iter().filter_map(|(task, claims)| Some((task, claims[rank]?))) {
                if split != Split::Test || !open.contains(&task.group_key()) {
                    known.entry(task.group_key()).or_insert_with(|| {
                        deal.count(task, split);
                        split
                    });
                }
            }
        }
        deal_by_age(&tasks, &mut known, |task| deal.place(task));
        let mut splits = Splits::default();
        for task in tasks {
            let split = *known.entry(task.group_key()).or_insert_with(|| deal.place(&task));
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
    /// How many tasks can confirm a result, if the suite is too small to have a `val`.
    pub fn confirming_tasks(&self) -> Option<usize> {
        self.val.is_empty().then_some(self.test.len())
    }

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

    impl SplitRecord {
        fn split(&mut self, tasks: Vec<Task>) -> Splits {
            self.arrange(tasks, Sealing::ForGain).splits
        }
    }

    fn sizes(splits: &Splits) -> [usize; 3] {
        [splits.train.len(), splits.val.len(), splits.test.len()]
    }

    #[test]
    fn shares_are_exact_and_do_not_depend_on_order() {
        for (count, expected) in
            [(7, [7, 0, 0]), (8, [3, 0, 5]), (16, [8, 0, 8]), (30, [20, 0, 10]), (48, [24, 12, 12])]
        {
            let splits = SplitRecord::default().split(suite(0..count));
            assert_eq!(sizes(&splits), expected);
            assert_eq!(SplitRecord::default().split(suite((0..count).rev())).test, splits.test);
        }
    }

    #[test]
    fn each_tag_is_spread_over_the_splits() {
        let mut tasks = suite(0..48);
        tasks.iter_mut().enumerate().for_each(|(n, task)| task.tags = vec![format!("topic {}", n % 8)]);
        let splits = SplitRecord::default().split(tasks);
        for split in [&splits.train, &splits.val, &splits.test] {
            assert_eq!(split.iter().map(|task| &task.tags).collect::<BTreeSet<_>>().len(), 8);
        }
        assert_eq!(splits.test.len(), 12);
    }

    #[test]
    fn a_group_stays_in_one_split() {
        let mut tasks = suite(0..36);
        tasks.iter_mut().enumerate().for_each(|(n, task)| task.group = Some(format!("g{}", n / 3)));
        let splits = SplitRecord::default().split(tasks);
        assert_eq!(
            (splits.test.len(), splits.test.iter().map(Task::group_key).collect::<BTreeSet<_>>().len()),
            (18, 6)
        );
    }

    #[test]
    fn a_task_that_was_open_is_never_sealed_and_nor_is_its_copy() {
        let mut record = SplitRecord::default();
        assert_eq!(sizes(&record.arrange(suite(0..20), Sealing::None).splits), [20, 0, 0]);
        assert_eq!(sizes(&record.clone().split(suite(0..24))), [24, 0, 0]);
        let grown = record.clone().split(suite(0..26));
        assert!(grown.test.len() == 6 && suite(20..26).iter().all(|task| grown.test.contains(task)));

        let sealed = |task: Task| Task { split: Some(Split::Test), ..task };
        let mut tasks = suite(0..20);
        tasks[0] = sealed(tasks[0].clone());
        tasks.push(sealed(Task { id: "copy".into(), prompt: "q 1 please".into(), ..Task::default() }));
        let Arrangement { splits, mut unsealed } = record.arrange(tasks, Sealing::ForGain);
        unsealed.sort();
        assert_eq!((splits.test.len(), unsealed), (0, vec!["copy".to_owned(), "t0".to_owned()]));
    }

    #[test]
    fn tasks_keep_their_splits_when_all_are_reworded_and_renamed_at_once() {
        let mut record = SplitRecord::default();
        let before = record.split(suite(0..40));
        let then = record.clone();
        let thanked = |task: &Task| Task {
            id: format!("new-{}", task.id),
            prompt: format!("{} Thanks.", task.prompt),
            ..task.clone()
        };
        let after = record.split(before.all().map(thanked).collect());
        assert!(before.test.iter().all(|task| after.test.contains(&thanked(task))) && after.test.len() == 10);
        assert!(record.names(&after.test).iter().all(|task| then.has_sealed(task)));
    }

    #[test]
    fn a_task_keeps_its_split_when_the_file_grows_or_it_is_reworded_or_renamed() {
        let mut record = SplitRecord::default();
        let before = record.split(suite(0..20));
        let mut grown = before.test.clone();
        grown[0].prompt.push_str(" please");
        grown[1].id = "renamed".into();
        let sealed = grown.clone();
        let added = suite(20..40).into_iter().map(|task| Task { prompt: format!("other {}", task.id), ..task });
        grown.extend(before.train.iter().cloned().chain(added));
        let after = record.split(grown);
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
            let splits = record.split(positions.clone().map(task).collect());
            assert!(splits.test.iter().all(|it| it.position >= Some(first_sealed)));
            assert_eq!(splits.test.len(), positions.end - first_sealed);
        }
    }
}
