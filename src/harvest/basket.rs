use std::collections::HashMap;

use super::episode::Episode;
use super::recurrence;
use crate::text::{digest, phrase};

const MOST_CORRECTIONS: usize = 8;
/// Beyond the tasks that are wanted, so many are held in case they recur.
const SPARE: usize = 500;

/// Holds the best episodes so far, in bounded memory.
pub(super) struct Basket {
    episodes: HashMap<String, Episode>,
    wanted: usize,
    dropped: usize,
}

impl Basket {
    pub fn new(wanted: usize) -> Self {
        Self { episodes: HashMap::new(), wanted, dropped: 0 }
    }

    pub fn add(&mut self, mut episode: Episode) {
        episode.id = format!("m-{}", &digest(&(phrase(&episode.request), &episode.skill))[..10]);
        if let Some(earlier) = self.episodes.remove(&episode.id) {
            // A resumed or archived session repeats its messages with their times.
            let times = earlier.times + usize::from(earlier.at != episode.at);
            let order = |it: &Episode| (!it.has_fault(), it.outcome);
            let (better, other) =
                if order(&episode) < order(&earlier) { (episode, earlier) } else { (earlier, episode) };
            episode =
                Episode { times, at: better.at.max(other.at), is_fixed: better.is_fixed || other.is_fixed, ..better };
            let new: Vec<String> =
                other.corrections.into_iter().filter(|it| !episode.corrections.contains(it)).collect();
            episode.corrections.extend(new);
            episode.corrections.truncate(MOST_CORRECTIONS);
        }
        self.episodes.insert(episode.id.clone(), episode);
        if self.episodes.len() > self.wanted.saturating_add(2 * SPARE) {
            self.episodes = self.best(self.wanted + SPARE).into_iter().map(|it| (it.id.clone(), it)).collect();
        }
    }

    fn best(&mut self, count: usize) -> Vec<Episode> {
        let mut all: Vec<Episode> = self.episodes.drain().map(|(_, episode)| episode).collect();
        all.sort_by_cached_key(Episode::rank);
        self.dropped += all.len().saturating_sub(count);
        all.truncate(count);
        all
    }

    /// The tasks, redacted and grouped, and how many were left out.
    pub fn into_best(mut self) -> (Vec<Episode>, usize) {
        let mut held = self.best(self.wanted + SPARE);
        recurrence::mark(&mut held);
        self.episodes = held.into_iter().map(|it| (it.id.clone(), it)).collect();
        let mut best: Vec<Episode> = Vec::new();
        for episode in self.best(self.wanted).into_iter().map(Episode::redacted) {
            let group =
                best.iter().find(|other| other.is_like(&episode)).map_or(&episode.id, |other| &other.group).clone();
            best.push(Episode { group, ..episode });
        }
        (best, self.dropped)
    }
}
