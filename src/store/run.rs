//! A run's record, as it is stored and read back.

use std::collections::{BTreeMap, HashSet};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::json_file::parse;
use super::{Store, id};
use crate::error::Result;
use crate::eval::{Caps, Role, Spend};
use crate::git::Id;
use crate::record::{Conclusion, LoggedRollout, Policy, Round, Verdict};
use crate::tasks::SplitRecord;

pub(super) const RUN_FILE: &str = "run.json";
pub(super) const SPLITS_FILE: &str = "splits.json";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunRecord {
    pub format: u32,
    pub run: String,
    pub skill: String,
    pub started: jiff::Timestamp,
    pub models: BTreeMap<Role, String>,
    /// Hashes of the tasks, and of all that shapes the target's and the judge's replies.
    pub suite: String,
    pub conditions: String,
    /// A hash of the task file's bytes, which spares `status` reading its tasks while that is the same.
    pub task_file: Option<String>,
    /// The sizes of train, val and test.
    pub splits: [usize; 3],
    /// For a small suite, which has no `val`: how many of its tasks can confirm the result.
    #[serde(default, rename = "exam", skip_serializing_if = "Option::is_none")]
    pub confirming_tasks: Option<usize>,
    pub policy: Policy,
    pub caps: Caps,
    /// Whether every model has a price, so that the cost is known.
    pub is_priced: bool,
    /// `best` when the run began, and the skill that it started from.
    pub best: String,
    pub start: String,
    pub rounds: usize,
    pub spent: Spend,
    /// None until it has a verdict.
    pub conclusion: Option<Conclusion>,
    /// Whether its result met the tasks that could confirm it.
    pub unsealed: bool,
    /// The commit to which `best` moves. It is written first, as the intent.
    pub promotion: Option<String>,
}

pub struct Run {
    pub tip: Id,
    pub record: RunRecord,
}

pub(super) fn round_file(number: usize) -> String {
    format!("rounds/{number:04}.json")
}

pub(super) fn rollouts_file(number: usize) -> String {
    format!("rollouts/{number:04}.jsonl")
}

impl RunRecord {
    /// None where no price was given and no provider reported one.
    pub fn cost(&self) -> Option<f64> {
        self.spent.dollars().filter(|cost| self.is_priced || *cost > 0.0)
    }

    /// Sorts by time, and is unique across clones.
    pub fn new_id(now: jiff::Timestamp) -> String {
        format!("{}{:03x}", now.strftime("%Y%m%d-%H%M%S-%3f"), fastrand::u16(..0x1000))
    }

    pub fn has_failed_to_confirm(&self) -> bool {
        self.unsealed && self.conclusion.as_ref().is_none_or(|it| it.verdict != Verdict::Promoted)
    }

    /// The commit of its final skill, if anything won.
    pub fn proposal(&self) -> Result<Option<Id>> {
        self.conclusion.as_ref().and_then(|it| it.proposal.as_deref()).map(id).transpose()
    }
}

impl Store {
    /// The name and tip of each run, the latest first.
    pub fn run_tips(&self) -> Result<Vec<(String, Id)>> {
        Ok(self.refs_below(&self.prefix_of("runs"))?.into_iter().rev().collect())
    }

    /// None if it was pruned, or never fetched.
    pub fn run(&self, id: &str) -> Result<Option<Run>> {
        self.repo.read_ref(&self.run_ref(id))?.map(|tip| self.run_at(tip)).transpose()
    }

    /// Runs are read one by one, the latest first, so that a caller pays only for those it needs.
    pub fn runs(&self) -> Result<impl Iterator<Item = Result<Run>>> {
        Ok(self.run_tips()?.into_iter().map(|(_, tip)| self.run_at(tip)))
    }

    pub fn last_run(&self) -> Result<Option<Run>> {
        self.runs()?.next().transpose()
    }

    pub fn run_at(&self, tip: Id) -> Result<Run> {
        Ok(Run { tip, record: self.read(tip, RUN_FILE)? })
    }

    pub(super) fn read<T: DeserializeOwned>(&self, tip: Id, path: &str) -> Result<T> {
        parse(&self.repo.read(tip, path)?.unwrap_or_default(), &format!("{tip}:{path}"))
    }

    pub fn splits(&self, run: &Run) -> Result<SplitRecord> {
        self.read(run.tip, SPLITS_FILE)
    }

    /// The splits as the latest run left them.
    pub fn latest_splits(&self) -> Result<SplitRecord> {
        self.last_run()?.map_or_else(|| Ok(SplitRecord::default()), |run| self.splits(&run))
    }

    /// A run that has ended has one entry more, for what followed its last round.
    fn entries(run: &Run) -> std::ops::RangeInclusive<usize> {
        1..=run.record.rounds + usize::from(run.record.conclusion.is_some())
    }

    /// An edit that was kept and later set aside appears once, with its last fate.
    pub fn rounds(&self, run: &Run) -> Result<Vec<Round>> {
        let read = |number| self.read(run.tip, &round_file(number)).map(Round::with_bundle_sizes);
        let mut rounds: Vec<Round> = Self::entries(run).map(read).collect::<Result<_>>()?;
        let mut settled = HashSet::new();
        for round in rounds.iter_mut().rev() {
            round.edits.reverse();
            round.edits.retain(|ruling| settled.insert(ruling.number));
            round.edits.reverse();
        }
        Ok(rounds)
    }

    /// Whole where this clone made them, and otherwise as git has them.
    pub fn rollouts(&self, run: &Run) -> Result<Vec<LoggedRollout>> {
        let mut rollouts = Vec::new();
        for number in Self::entries(run) {
            let whole = super::load(&self.private_folder(&run.record.run).join(round_file(number)))?;
            rollouts.extend(whole.map_or_else(|| self.rollouts_in_git(run, number), Ok)?);
        }
        Ok(rollouts)
    }

    /// As git has them.
    pub fn recorded_rollouts(&self, run: &Run) -> Result<Vec<LoggedRollout>> {
        Ok(Self::entries(run).map(|number| self.rollouts_in_git(run, number)).collect::<Result<Vec<_>>>()?.concat())
    }

    fn rollouts_in_git(&self, run: &Run, round: usize) -> Result<Vec<LoggedRollout>> {
        let path = rollouts_file(round);
        self.repo.read(run.tip, &path)?.unwrap_or_default().lines().map(|line| parse(line, &path)).collect()
    }
}
