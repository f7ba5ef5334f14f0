//! Habits that the history shows: what nearly always changes along with a folder.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::json;

use super::{Page, Project};
use crate::skill::steers_an_agent;
use crate::tasks::Rule;
use crate::text::slug;

/// The latest commits of a folder that are counted, and the fewest that make a habit.
const LATEST: usize = 50;
const FEWEST: usize = 10;
/// The share of them that must keep it.
const NEARLY_ALWAYS: f64 = 0.85;
/// A larger commit touches everything, and shows nothing.
const MOST_FILES: usize = 40;
const MOST_COMMITS: usize = 1_000;

#[derive(Clone, Serialize)]
pub struct Convention {
    /// A folder at the top, with its slash.
    pub with: String,
    /// A file or a folder at the top.
    pub also: String,
    pub kept: usize,
    pub of: usize,
}

impl Convention {
    pub fn sentence(&self) -> String {
        format!("{} of {} commits that touch `{}` also touch `{}`", self.kept, self.of, self.with, self.also)
    }

    pub fn rule(&self) -> Option<Rule> {
        let changes = |place: &str| json!({"op": "regex", "arg": format!("(?m)^{}", regex::escape(place)), "on": "changed_files"});
        Rule::of(json!({
            "id": slug(&format!("{} with {}", self.also, self.with)),
            "says": format!("A change under {} comes with a change to {}.", self.with, self.also),
            "when": changes(&self.with), "check": changes(&self.also), "why": self.sentence(),
        }))
        .ok()
    }
}

/// Those that no page speaks of.
pub fn unstated(project: &Project, pages: &[Page]) -> Vec<Convention> {
    let top = |path: &'_ str| path[..path.find('/').map_or(path.len(), |at| at + 1)].to_owned();
    // No rollout can be held to what a tool writes, or to the files that are being measured.
    let counts =
        |path: &&String| !steers_an_agent("".as_ref(), path) && !path.starts_with("evals/") && !path.contains("lock");
    let commits =
        project.touches.chunk_by(|a, b| a.commit == b.commit).filter(|it| it.len() <= MOST_FILES).take(MOST_COMMITS);
    let commits: Vec<BTreeSet<String>> =
        commits.map(|it| it.iter().map(|it| &it.path).filter(counts).map(|it| top(it)).collect()).collect();
    let folders: BTreeSet<&String> = commits.iter().flatten().filter(|place| place.ends_with('/')).collect();
    let mut found = Vec::new();
    let times_changed = |place: &String| commits.iter().filter(|places| places.contains(place)).count();
    // A habit of a folder that seldom changes is seldom put to the test, and "tests change with the source" has a converse.
    let busiest = folders.iter().map(|it| times_changed(it)).max().unwrap_or(0);
    for with in folders.into_iter().filter(|it| 2 * times_changed(it) >= busiest && !it.starts_with("test")) {
        let own: Vec<&BTreeSet<String>> = commits.iter().filter(|places| places.contains(with)).take(LATEST).collect();
        let mut companions = BTreeMap::<&String, usize>::new();
        own.iter()
            .copied()
            .flatten()
            .filter(|place| *place != with)
            .for_each(|place| *companions.entry(place).or_default() += 1);
        for (also, kept) in companions {
            let is_stated = pages.iter().any(|page| {
                page.text
                    .to_lowercase()
                    .contains(also.to_lowercase().split('.').find(|it| !it.is_empty()).unwrap_or(also))
            });
            let is_habit = own.len() >= FEWEST && kept as f64 >= NEARLY_ALWAYS * own.len() as f64;
            if is_habit && !is_stated && project.has(also.trim_end_matches('/')) {
                found.push(Convention { with: with.clone(), also: also.clone(), kept, of: own.len() });
            }
        }
    }
    found
}
