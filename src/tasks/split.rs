//! Which tasks the optimizer sees, which judge a round, and which stay sealed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Task;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Val,
    Test,
}

/// Each split's share of new tasks, in the order in which ties are filled.
const SHARES: [(Split, f64); 3] = [(Split::Train, 0.5), (Split::Val, 0.25), (Split::Test, 0.25)];

/// The split of every task ever seen, by prompt and by id, so that a task may change either.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitRecord {
    pub prompts: BTreeMap<String, Split>,
    pub ids: BTreeMap<String, Split>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Splits {
    pub train: Vec<Task>,
    pub val: Vec<Task>,
    pub test: Vec<Task>,
}

impl SplitRecord {
    /// Splits the tasks, and remembers the new ones. Exact shares matter in a small suite, so
    /// new tasks fill the split that is furthest behind instead of being hashed to one.
    pub fn assign(&mut self, mut tasks: Vec<Task>) -> Splits {
        tasks.sort_by_cached_key(|task| (task.key(), task.id.clone()));
        let mut known: BTreeMap<String, Split> = BTreeMap::new();
        let claims = |task: &Task| {
            // A `must_pass` task vetoes at every gate in `val`, and the optimizer cannot memorise it there.
            let guard = task.must_pass.then_some(Split::Val);
            [task.split, self.prompts.get(&task.key()).copied(), self.ids.get(&task.id).copied(), guard]
        };
        let claims: Vec<_> = tasks.iter().map(|task| (task.key(), claims(task))).collect();
        for rank in 0..4 {
            for (key, split) in claims.iter().filter_map(|(key, claims)| Some((key, claims[rank]?))) {
                known.entry(key.clone()).or_insert(split);
            }
        }
        let mut sizes = SHARES.map(|(split, _)| known.values().filter(|own| **own == split).count());
        let mut splits = Splits::default();
        for task in tasks {
            let split = *known.entry(task.key()).or_insert_with(|| {
                let fullness = |at: usize| (sizes[at] as f64 + 0.5) / SHARES[at].1;
                let at = (0..SHARES.len()).min_by(|&a, &b| fullness(a).total_cmp(&fullness(b))).unwrap_or(0);
                sizes[at] += 1;
                SHARES[at].0
            });
            self.prompts.insert(task.key(), split);
            self.ids.insert(task.id.clone(), split);
            match split {
                Split::Train => splits.train.push(task),
                Split::Val => splits.val.push(task),
                Split::Test => splits.test.push(task),
            }
        }
        splits
    }
}

impl Splits {
    pub fn all(&self) -> impl Iterator<Item = &Task> + Clone {
        self.train.iter().chain(&self.val).chain(&self.test)
    }

    /// The distinct questions that are sealed.
    pub fn sealed_keys(&self) -> BTreeSet<String> {
        self.test.iter().map(Task::key).collect()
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
}
