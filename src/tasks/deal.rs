//! Dealing new tasks to the splits. Exact shares matter in a small suite, so a task fills the split that is furthest
//! behind instead of being hashed to one.

use std::collections::{BTreeMap, HashMap};

use super::{Split, Task};

/// Each split's share, in the order in which ties are filled.
pub type Shares = [(Split, f64); 3];

pub const USUAL_SHARES: Shares = [(Split::Train, 0.5), (Split::Val, 0.25), (Split::Test, 0.25)];

pub struct Deal {
    /// How many tasks each split has: in all, under None, and with each tag and repository.
    counts: HashMap<(Option<String>, Split), usize>,
    total: usize,
    shares: Shares,
}

impl Deal {
    pub fn new(total: usize, shares: Shares) -> Self {
        Self { counts: HashMap::new(), total, shares }
    }

    pub fn count(&mut self, task: &Task, split: Split) {
        for tag in kinds(task) {
            *self.counts.entry((tag, split)).or_default() += 1;
        }
    }

    /// Of the splits that lack their share, the one that is furthest behind, in all and in the task's tags.
    pub fn place(&mut self, task: &Task) -> Split {
        let count = |tag, split| self.counts.get(&(tag, split)).copied().unwrap_or(0) as f64;
        let fullness = |(split, share)| -> f64 { kinds(task).map(|tag| (count(tag, split) + 0.5) / share).sum() };
        let lacks = |(split, share): &(Split, f64)| count(None, *split) + 1e-9 < share * self.total as f64;
        let open = self.shares.into_iter().filter(lacks);
        let emptiest = open.min_by(|a, b| fullness(*a).total_cmp(&fullness(*b)));
        let split = emptiest.map_or(Split::Train, |(split, _)| split);
        self.count(task, split);
        split
    }
}

/// Places the new tasks that come from history. Today's instructions may describe an old fix, so the older ones teach,
/// and the newer ones judge. None teaches from after one that is sealed.
pub fn deal_by_age(tasks: &[Task], known: &mut BTreeMap<String, Split>, mut place: impl FnMut(&Task) -> Split) {
    let mut histories: BTreeMap<&Option<String>, BTreeMap<usize, &Task>> = BTreeMap::new();
    for (position, task) in tasks.iter().filter_map(|task| Some((task.position?, task))) {
        histories.entry(&task.repo).or_default().insert(position, task);
    }
    histories.values().for_each(|dated| deal_history(dated, known, &mut place));
}

/// Positions compare only within one repository.
fn deal_history(
    dated: &BTreeMap<usize, &Task>,
    known: &mut BTreeMap<String, Split>,
    place: impl FnMut(&Task) -> Split,
) {
    let first_sealed =
        dated.iter().find(|(_, task)| known.get(&task.group_key()) == Some(&Split::Test)).map(|(at, _)| *at);
    let new: Vec<&Task> = dated.values().copied().filter(|task| !known.contains_key(&task.group_key())).collect();
    let mut splits: Vec<Split> = new.iter().copied().map(place).collect();
    splits.sort();
    for (task, split) in new.into_iter().zip(splits) {
        let split = match first_sealed {
            Some(first) if task.position > Some(first) => Split::Test,
            Some(_) => split.min(Split::Val),
            None => split,
        };
        known.insert(task.group_key(), split);
    }
}

fn kinds(task: &Task) -> impl Iterator<Item = Option<String>> {
    let repo = task.repo.iter().map(|name| format!("repo {name}"));
    [None].into_iter().chain(task.tags.iter().cloned().chain(repo).map(Some))
}
