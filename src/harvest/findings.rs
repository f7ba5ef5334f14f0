use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::episode::Episode;
use super::skip::Skip;
use super::work::Work;

/// Only the latest are kept, which bounds the memory and what a night spends on reading.
pub(super) const MOST_EXCHANGES: usize = 400;
const MOST_WORKS: usize = 100;

/// What the transcripts held.
#[derive(Default, Serialize)]
pub struct Harvest {
    #[serde(skip)]
    pub episodes: Vec<Episode>,
    #[serde(skip)]
    pub exchanges: Vec<Exchange>,
    #[serde(skip)]
    pub complaints: Vec<Complaint>,
    /// The latest sessions, the latest first.
    #[serde(skip)]
    pub works: Vec<Work>,
    /// By agent.
    pub sessions: BTreeMap<&'static str, usize>,
    pub skipped: BTreeMap<Skip, usize>,
    /// When each skill was last loaded.
    pub loaded: BTreeMap<String, Timestamp>,
    /// The time of the earliest request that was read.
    #[serde(skip)]
    pub earliest: Option<Timestamp>,
}

/// A message that follows an answer, and so may judge it.
pub struct Exchange {
    pub key: String,
    pub asked: String,
    pub answer: String,
    pub next: String,
    pub at: Timestamp,
}

/// A correction, a follow-up or an unspoken sign, with its own time. An episode merges those of a request that recurs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Complaint {
    pub at: Timestamp,
    pub text: String,
}

impl Harvest {
    pub(super) fn note_complaints(&mut self, episode: &Episode) {
        let texts = episode.faults().into_iter().chain(episode.follow_ups.iter().cloned());
        self.complaints.extend(texts.map(|text| Complaint { at: episode.at, text }));
        if self.complaints.len() > 2 * MOST_EXCHANGES {
            self.keep_latest_complaints();
        }
    }

    /// They end up in order, the earliest first.
    pub(super) fn keep_latest_complaints(&mut self) {
        self.complaints.sort();
        self.complaints.dedup();
        self.complaints.drain(..self.complaints.len().saturating_sub(MOST_EXCHANGES));
    }

    pub(super) fn note_work(&mut self, work: Work) {
        // A resumed or archived session repeats the beginning of another.
        let at = self.works.partition_point(|it| it.began > work.began);
        match self.works.get_mut(at).filter(|it| it.began == work.began && it.commands.first() == work.commands.first())
        {
            Some(same) if same.commands.len() + same.files.len() < work.commands.len() + work.files.len() => {
                *same = work
            }
            Some(_) => {}
            None => self.works.insert(at, work),
        }
        self.works.truncate(MOST_WORKS);
    }

    pub(super) fn skip(&mut self, reason: Skip, count: usize) {
        if count > 0 {
            *self.skipped.entry(reason).or_default() += count;
        }
    }
}

pub(super) fn keep_latest(exchanges: &mut Vec<Exchange>) {
    exchanges.sort_by(|a, b| (b.at, &b.key).cmp(&(a.at, &a.key)));
    exchanges.dedup_by(|a, b| a.key == b.key);
    exchanges.truncate(MOST_EXCHANGES);
}
