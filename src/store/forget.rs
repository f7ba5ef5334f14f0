//! Removing records: old runs, or a run that holds a secret.

use std::collections::HashSet;
use std::time::Duration;

use super::{Act, Run, Store};
use crate::error::{AtPath, Result};
use crate::eval::Cache;
use crate::git::Id;

impl Store {
    fn pruned_here(&self) -> String {
        self.local_ref("pruned") + "/"
    }

    /// The runs that were removed for everyone, or also those that were removed from this clone alone.
    pub fn dropped_runs(&self, with_local: bool) -> Result<HashSet<String>> {
        let mut dropped = HashSet::new();
        for prefix in [self.prefix_of("decisions")].into_iter().chain(with_local.then(|| self.pruned_here())) {
            for decision in self.decisions_under(&prefix)? {
                if let Act::Prune { runs } | Act::Purge { runs } = decision.act {
                    dropped.extend(runs);
                }
            }
        }
        Ok(dropped)
    }

    /// Each run, the latest first, with the reason why it must stay, if there is one.
    pub fn runs_in_use(&self) -> Result<Vec<(Run, Option<&'static str>)>> {
        let held = self.best()?.map_or(Ok(Vec::new()), |best| self.lineage(&[best]))?;
        let offer = self.offer()?.map(|(record, _)| record.run);
        let unfinished = self.unfinished_run()?.map(|run| run.record.run);
        let sealed = self.latest_splits()?.all_names();
        let mut runs = Vec::new();
        let mut overlaps = Default::default();
        for run in self.runs()? {
            let run = run?;
            let id = Some(&run.record.run);
            let need = if runs.is_empty() {
                Some("it is the latest, and holds the splits")
            } else if id == offer.as_ref() {
                Some("its proposal is on offer")
            } else if id == unfinished.as_ref() {
                Some("it can be resumed")
            } else if held.iter().any(|edit| Some(&edit.run) == id) {
                Some("it is the evidence for edits on best")
            } else if run.record.has_failed_to_confirm() && self.overlap(&run, &sealed, &mut overlaps)? > 0.0 {
                Some("its failed confirmation still tightens the next one")
            } else {
                None
            };
            runs.push((run, need));
        }
        Ok(runs)
    }

    /// The decision keeps `fetch` from bringing them back. A shared one removes them wherever it arrives.
    pub fn prune(&self, runs: &[String], is_shared: bool) -> Result<()> {
        let prefix = if is_shared { self.prefix_of("decisions") } else { self.pruned_here() };
        self.decide_under(&prefix, Act::Prune { runs: runs.to_vec() })?;
        self.remove_runs(runs, false).map(drop)
    }

    pub fn purge(&self, run: &str) -> Result<()> {
        let runs = vec![run.to_owned()];
        self.decide(Act::Purge { runs: runs.clone() })?;
        // The run itself may be gone from this clone already.
        self.remove_copies(&runs.iter().cloned().collect())?;
        self.remove_runs(&runs, false).map(drop)
    }

    /// Removes what else may hold a secret of some runs.
    fn remove_copies(&self, runs: &HashSet<String>) -> Result<()> {
        self.purge_notes(runs)?;
        self.remove_worktree()?;
        Cache::new(Self::cache_folder(&self.repo)).prune(Duration::ZERO).map(drop)
    }

    /// Returns the refs that were there. A secret may also be in the notes, the cache and the journal.
    pub(super) fn remove_runs(&self, runs: &[String], hold_secret: bool) -> Result<Vec<String>> {
        let runs: HashSet<String> = runs.iter().cloned().collect();
        if self.unfinished_run()?.is_some_and(|run| runs.contains(&run.record.run)) {
            self.discard_plan()?;
        }
        let mut present = self.run_tips()?;
        present.retain(|(run, _)| runs.contains(run));
        for folder in present.iter().map(|(run, _)| self.private_folder(run)).filter(|folder| folder.exists()) {
            std::fs::remove_dir_all(&folder).writing(&folder)?;
        }
        let refs: Vec<(String, Id)> = present.iter().map(|(run, tip)| (self.run_ref(run), *tip)).collect();
        // The refs go last, so that a repeat after a kill still finds them.
        if hold_secret && (!refs.is_empty() || !self.dropped_runs(true)?.is_disjoint(&runs)) {
            self.remove_copies(&runs)?;
        }
        self.repo.delete_refs(&refs)?;
        Ok(refs.into_iter().map(|(name, _)| name).collect())
    }
}
