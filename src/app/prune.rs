//! Removing old runs, a run that holds a secret, and cached replies.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::Serialize;

use super::{Context, Subject, revision};
use crate::error::{Error, Result};
use crate::eval::{Cache, CacheSize};
use crate::store::{RunRecord, Store};
use crate::workspace;

pub struct PruneRequest {
    pub older_than: Duration,
    pub keep: usize,
    pub everywhere: bool,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct Pruned {
    pub removed: Vec<PrunedRun>,
    pub kept: Vec<PrunedRun>,
    pub dry_run: bool,
}

#[derive(Serialize)]
pub struct PrunedRun {
    pub skill: String,
    pub run: String,
    /// Why it stays.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Purged {
    pub skill: String,
    pub run: String,
    pub edits_on_best: bool,
}

#[derive(Serialize)]
pub struct CacheState {
    #[serde(flatten)]
    pub size: CacheSize,
    pub removed: Option<CacheSize>,
}

impl PruneRequest {
    pub fn apply(&self, context: &Context, skill: Option<&str>) -> Result<Pruned> {
        let stores: Vec<Store> = match context.repo.as_ref().filter(|_| skill.is_none()) {
            Some(repo) => Store::trained(repo)?.iter().map(|name| Store::named(repo, name)).collect(),
            None => context.subjects(skill)?.into_iter().map(|subject| subject.store).collect(),
        };
        let mut pruned = Pruned { removed: Vec::new(), kept: Vec::new(), dry_run: self.dry_run };
        for store in stores {
            let _lock = store.lock("prune")?;
            let mut due = Vec::new();
            for (run, reason) in store.runs_in_use()?.into_iter().skip(self.keep) {
                let age = jiff::Timestamp::now().duration_since(run.record.started);
                if Duration::try_from(age).unwrap_or_default() >= self.older_than {
                    let list = if reason.is_some() { &mut pruned.kept } else { &mut pruned.removed };
                    due.extend(reason.is_none().then(|| run.record.run.clone()));
                    list.push(PrunedRun { skill: store.name.clone(), run: run.record.run, reason });
                }
            }
            for run in if self.everywhere { self.still_on_the_remote(&store)? } else { Vec::new() } {
                due.push(run.clone());
                pruned.removed.push(PrunedRun { skill: store.name.clone(), run, reason: None });
            }
            if !due.is_empty() && !self.dry_run {
                store.prune(&due, self.everywhere)?;
            }
        }
        Ok(pruned)
    }

    /// The runs that are due, of those that were pruned from this clone alone. Their ids start with their times.
    fn still_on_the_remote(&self, store: &Store) -> Result<Vec<String>> {
        let gone = &store.dropped_runs(true)? - &store.dropped_runs(false)?;
        let all = BTreeSet::from_iter(store.run_tips()?.into_iter().map(|(run, _)| run).chain(gone.iter().cloned()));
        let latest = RunRecord::new_id(jiff::Timestamp::now().saturating_sub(self.older_than).unwrap_or_default());
        let time = |id: &str| id.rsplit_once('-').map(|(time, _)| time.to_owned());
        Ok(all
            .into_iter()
            .rev()
            .skip(self.keep)
            .filter(|run| gone.contains(run) && time(run) <= time(&latest))
            .collect())
    }
}

pub fn purge(subject: &Subject, typed: &str) -> Result<Purged> {
    let store = &subject.store;
    let _lock = subject.store.lock("purge")?;
    // By its ref alone, so that a damaged record can go too.
    let mut runs: Vec<String> = store.run_tips()?.into_iter().map(|(run, _)| run).collect();
    // One that was pruned here may still be on a remote.
    let pruned: Vec<String> =
        store.dropped_runs(true)?.into_iter().filter(|run| typed != "last" && !runs.contains(run)).collect();
    runs.extend(pruned);
    let runs = runs.into_iter().filter(|run| revision::names_run(typed, run));
    let run = match &runs.take(if typed == "last" { 1 } else { 2 }).collect::<Vec<String>>()[..] {
        [run] => run.clone(),
        found => {
            let how_many = if found.is_empty() { "no run" } else { "more than one run" };
            return Err(
                Error::usage(format!("{how_many} is called \"{}\"", typed)).hint("`git skillopt log` lists them")
            );
        }
    };
    let is_on_best =
        store.best()?.map_or(Ok(Vec::new()), |best| store.lineage(&[best]))?.iter().any(|edit| edit.run == run);
    store.purge(&run)?;
    Ok(Purged { skill: store.name.clone(), run, edits_on_best: is_on_best })
}

/// With an age, it first removes what is older.
pub fn cache(context: &Context, skill: Option<&str>, age: Option<Duration>) -> Result<CacheState> {
    let repo = match context.repo.clone().filter(|_| skill.is_none()) {
        Some(repo) => repo,
        None => context.subject(skill)?.store.repo,
    };
    let cache = Cache::new(Store::cache_folder(&repo));
    let removed = age.map(|age| cache.prune(age)).transpose()?;
    let size = cache.size();
    if age.is_some_and(|age| age.is_zero()) {
        workspace::remove_setups(&repo)?;
    }
    age.inspect(|_| workspace::remove_abandoned());
    Ok(CacheState { size, removed })
}
