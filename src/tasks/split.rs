//! Which tasks the optimizer sees, which judge a round, and which stay sealed.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Task;
use super::wording::Wording;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Val,
    Test,
}

/// Each split's share of new tasks, in the order in which ties are filled.
const SHARES: [(Split, f64); 3] = [(Split::Train, 0.5), (Split::Val, 0.25), (Split::Test, 0.25)];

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
    /// Splits the tasks, and remembers the new ones. Exact shares matter in a small suite, so
    /// new tasks fill the split that is furthest behind instead of being hashed to one.
    pub fn assign(&mut self, mut tasks: Vec<Task>) -> Splits {
        tasks.sort_by_cached_key(|task| (task.key(), task.id.clone()));
        self.follow_rewordings(&tasks);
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
            let (key, wording) = (task.key(), Wording::of(&task.prompt));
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

    pub fn ever_sealed(&self) -> Vec<Names> {
        let keys = self.prompts.iter().filter(|(_, split)| **split == Split::Test).map(|(key, _)| key.clone());
        keys.map(|key| Names { prompts: vec![key], id: String::new() }).collect()
    }

    pub fn has_sealed(&self, task: &Names) -> bool {
        let mut splits = task.prompts.iter().map(|key| self.prompts.get(key)).chain([self.ids.get(&task.id)]);
        splits.any(|split| split == Some(&Split::Test))
    }
}

impl Splits {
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
}
