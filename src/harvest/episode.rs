//! A request and what came of it, which stands alone once its transcript is gone.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Source;
use crate::redact::redact;
use crate::tasks::Split;
use crate::text::{digest, likeness, phrase};

/// Requests with this share of their words in common are the same, asked again.
const RECURRING: f64 = 0.7;
const MOST_CORRECTIONS: usize = 8;
/// Beyond the tasks that are wanted, so many are held in case they recur.
const SPARE: usize = 500;

/// The most instructive first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Fail,
    Success,
    /// A long exchange with no verdict.
    Mixed,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Episode {
    pub id: String,
    pub request: String,
    /// The attempt that the person judged.
    pub answer: String,
    pub corrections: Vec<String>,
    pub follow_ups: Vec<String>,
    pub outcome: Outcome,
    /// Whether the person approved once it was corrected.
    pub is_fixed: bool,
    pub skill: Option<String>,
    pub used_tools: bool,
    /// The id of the first of the requests that are like it, and how often it was asked.
    pub group: String,
    pub times: usize,
    pub source: Source,
    pub project: String,
    pub commit: Option<String>,
    pub at: jiff::Timestamp,
}

impl Episode {
    pub(super) fn new(request: String, source: Source, at: jiff::Timestamp) -> Self {
        let (id, answer, corrections, follow_ups, is_fixed, skill, used_tools, group, project, commit) =
            Default::default();
        let outcome = Outcome::Unknown;
        Self {
            id,
            request,
            answer,
            corrections,
            follow_ups,
            outcome,
            is_fixed,
            skill,
            used_tools,
            group,
            times: 1,
            source,
            project,
            commit,
            at,
        }
    }

    pub fn is_like(&self, other: &Self) -> bool {
        self.skill == other.skill && likeness(&self.request, &other.request) >= RECURRING
    }

    /// What the person's own words ask of a reply.
    pub fn rubric(&self) -> String {
        match self.outcome {
            Outcome::Fail => format!(
                "It does what was asked, and would not draw these corrections:\n{}",
                self.corrections.join("\n")
            ),
            Outcome::Success => {
                format!("It does what was asked, at least as well as this accepted reply:\n{}", self.answer)
            }
            Outcome::Mixed | Outcome::Unknown => "It does what was asked.".into(),
        }
    }

    /// As a line of a task file.
    pub fn row(&self) -> Value {
        let split =
            [Split::Train, Split::Train, Split::Val, Split::Test][usize::from(digest(&self.group).as_bytes()[0]) % 4];
        json!({
            "id": self.id, "prompt": self.request, "rubric": self.rubric(), "split": split, "origin": "mined", "reviewed": false,
            "corrections": self.corrections, "follow_ups": self.follow_ups, "answer": self.answer, "outcome": self.outcome,
            "skill": self.skill, "group": self.group, "times": self.times, "source": self.source, "project": self.project, "at": self.at,
        })
    }

    fn rank(&self) -> impl Ord + use<> {
        (self.outcome, std::cmp::Reverse((self.times, self.at)), self.id.clone())
    }

    fn redacted(mut self) -> Self {
        let texts =
            [&mut self.request, &mut self.answer].into_iter().chain(&mut self.corrections).chain(&mut self.follow_ups);
        texts.for_each(|text| *text = redact(text));
        self
    }
}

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
            let (better, other) =
                if episode.outcome < earlier.outcome { (episode, earlier) } else { (earlier, episode) };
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
        let mut best: Vec<Episode> = Vec::new();
        for episode in self.best(self.wanted).into_iter().map(Episode::redacted) {
            let group =
                best.iter().find(|other| other.is_like(&episode)).map_or(&episode.id, |other| &other.group).clone();
            best.push(Episode { group, ..episode });
        }
        (best, self.dropped)
    }
}
