//! `fetch` and `push`. Fetched refs wait in staging until they are inspected, and nothing is ever forced.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;
use std::time::Duration;

use super::inspect;
use super::names::{self, BRANCHES, LOCAL, NOTES, RECORDS, RefKind, Shared};
use super::{Act, Store, local};
use crate::error::{Error, Result};
use crate::git::{Id, Repo};

/// Each race has a winner, so this many clones can push at once.
const MOST_TRIES: u32 = 64;

type Refs = BTreeMap<String, Id>;

/// What a fetch or a push did.
#[derive(Default)]
pub struct Transfer {
    pub received: BTreeSet<Shared>,
    pub sent: BTreeSet<Shared>,
    /// Runs that were pruned or purged for everyone.
    pub removed: BTreeSet<Shared>,
    /// The skills whose `best` had diverged.
    pub joined: BTreeSet<String>,
    /// The review branches that are new here.
    pub reviews: Vec<String>,
    /// By ref. Everything else went through.
    pub refused: BTreeMap<String, Error>,
}

pub struct Sharing<'a> {
    repo: &'a Rc<Repo>,
    remote: &'a str,
    transfer: Transfer,
    _lock: local::Lock,
}

impl<'a> Sharing<'a> {
    pub fn new(repo: &'a Rc<Repo>, remote: &'a str) -> Result<Self> {
        Ok(Self { repo, remote, transfer: Transfer::default(), _lock: local::wait_for(repo, "sharing")? })
    }

    pub fn fetch(mut self) -> Result<Transfer> {
        self.take_in()?;
        self.track_reviews().map(|()| self.transfer)
    }

    /// Brings the review branches up to date as `git fetch --prune` would, which a clone of one branch never does.
    fn track_reviews(&mut self) -> Result<()> {
        if self.repo.setting(&format!("remote.{}.url", self.remote))?.is_none() {
            return Ok(());
        }
        let prefix = format!("refs/remotes/{}/", self.remote);
        let there = self.repo.remote_refs(self.remote, &[&format!("{BRANCHES}/*/review/*")])?;
        let tracking = |name: &str| Some(format!("{prefix}{}", names::review_branch(name)?.branch));
        let mut stale = self.repo.refs(&format!("{prefix}skillopt/"))?;
        let mut wanted = Vec::new();
        for (name, tip) in &there {
            let Some(place) = tracking(name) else { continue };
            if stale.extract_if(.., |(own, id)| *own == place && id == tip).count() == 0 {
                self.transfer.reviews.push(place[prefix.len()..].to_owned());
                wanted.push((name.as_str(), place));
            }
        }
        stale.retain(|(name, _)| names::review_branch(name).is_some());
        self.repo.delete_refs(&stale)?;
        if wanted.is_empty() { Ok(()) } else { self.repo.fetch(self.remote, &wanted) }
    }

    /// Fetches first, and again whenever another clone's push gets in between.
    pub fn push(mut self) -> Result<Transfer> {
        let mut there = self.take_in()?;
        for attempt in 1..=MOST_TRIES {
            let refused = self.send(&there)?;
            if refused.is_empty() {
                break;
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(20..100 * u64::from(attempt.min(10)))));
            let before = std::mem::replace(&mut there, self.take_in()?);
            // The first refusal may come from a lock that another push holds.
            if attempt == MOST_TRIES || (attempt > 1 && before == there) {
                for (name, reason) in refused {
                    let error =
                        Error::storage(reason).hint("check your right to push there, and the hooks on both sides");
                    self.transfer.refused.insert(name, error);
                }
                break;
            }
        }
        Ok(self.transfer)
    }

    fn store(&self, shared: &Shared) -> Store {
        Store::named(self.repo, &shared.skill)
    }

    fn here(&self) -> Result<Refs> {
        let lists = [RECORDS, BRANCHES, NOTES].map(|prefix| self.repo.refs(prefix));
        Ok(lists.into_iter().collect::<Result<Vec<_>>>()?.concat().into_iter().collect())
    }

    /// The runs among some refs that were pruned or purged: for everyone, or also for this clone alone.
    fn dropped(&self, refs: &Refs, with_local: bool) -> Result<BTreeSet<Shared>> {
        let mut dropped = BTreeSet::new();
        let mut by_skill = HashMap::new();
        for run in refs.keys().filter_map(|name| Shared::parse(name)).filter(|shared| shared.kind == RefKind::Run) {
            if !by_skill.contains_key(&run.skill) {
                by_skill.insert(run.skill.clone(), self.store(&run).dropped_runs(with_local)?);
            }
            dropped.extend(by_skill[&run.skill].contains(&run.leaf).then_some(run));
        }
        Ok(dropped)
    }

    /// Returns the remote's refs, as they were taken in.
    fn take_in(&mut self) -> Result<Refs> {
        let mut there =
            self.repo.remote_refs(self.remote, &[&format!("{RECORDS}/*"), &format!("{BRANCHES}/*/best"), NOTES])?;
        for name in
            there.keys().filter(|name| name.starts_with(&format!("{RECORDS}/")) && Shared::parse(name).is_none())
        {
            let error = Error::usage("this release knows no such record")
                .hint("upgrade git skillopt, or remove it from the remote");
            self.transfer.refused.insert(name.clone(), error);
        }
        // Decisions come alone, since they say which runs must not even be downloaded.
        for are_decisions in [true, false] {
            let here = self.here()?;
            let dropped = self.dropped(&there, true)?;
            let differing = there.iter().filter(|(name, id)| here.get(*name) != Some(id));
            let mut wanted: BTreeSet<Shared> = differing.filter_map(|(name, _)| Shared::parse(name)).collect();
            wanted.retain(|it| (it.kind == RefKind::Decision) == are_decisions && !dropped.contains(it));
            wanted.retain(|it| !self.transfer.refused.contains_key(&it.name));
            there.extend(self.receive(&wanted, &here)?);
        }
        Ok(there)
    }

    fn receive(&mut self, wanted: &BTreeSet<Shared>, here: &Refs) -> Result<Refs> {
        let staging = format!("{LOCAL}/staging/");
        let clear = |repo: &Repo| repo.delete_refs(&repo.refs(&staging)?);
        let pairs: Vec<(&str, String)> =
            wanted.iter().enumerate().map(|(at, it)| (it.name.as_str(), format!("{staging}{at}"))).collect();
        if pairs.is_empty() {
            return Ok(Refs::new());
        }
        clear(self.repo).and_then(|()| self.repo.fetch(self.remote, &pairs))?;
        let staged: Refs = self.repo.refs(&staging)?.into_iter().collect();
        let mut fetched: Refs = Refs::new();
        for (shared, (_, place)) in wanted.iter().zip(&pairs) {
            let Some(&theirs) = staged.get(place) else { continue };
            fetched.insert(shared.name.clone(), theirs);
            match self.admit(shared, here.get(&shared.name).copied(), theirs) {
                Ok(true) => _ = self.transfer.received.insert(shared.clone()),
                Ok(false) => {}
                Err(error) => _ = self.transfer.refused.insert(shared.name.clone(), inspect::blame_remote(error)),
            }
        }
        clear(self.repo).map(|()| fetched)
    }

    /// Whether it brought anything new.
    fn admit(&mut self, shared: &Shared, ours: Option<Id>, theirs: Id) -> Result<bool> {
        let store = self.store(shared);
        let is_behind = ours.is_none_or(|ours| self.repo.is_ancestor(ours, theirs));
        match (shared.kind, ours) {
            (RefKind::Pin, Some(ours)) => {
                store.inspect_pin(theirs)?;
                return match store.have_one_tree(self.repo.tagged(ours)?, self.repo.tagged(theirs)?)? {
                    true => Ok(false),
                    false => Err(Error::usage("this pin names another version there, and a pin never moves")
                        .hint(format!("pin yours under another name, then run `git update-ref -d {}`", shared.name))),
                };
            }
            (_, Some(ours)) if self.repo.is_ancestor(theirs, ours) => return Ok(false),
            (RefKind::Decision, Some(_)) => return Err(rewritten()),
            (RefKind::Run, _) if !is_behind => return Err(rewritten()),
            (RefKind::Pin, None) => store.inspect_pin(theirs)?,
            (RefKind::Run, _) => store.inspect_run(shared, theirs)?,
            (RefKind::Decision, None) => return self.admit_decision(shared, theirs).map(|()| true),
            (RefKind::Notes, _) => {
                return store.merge_notes(theirs, &store.inspect_notes(theirs)?, &self.purged()?).map(|()| true);
            }
            (RefKind::Best, _) => return self.admit_best(&store, theirs).map(|()| true),
        }
        store.advance(&shared.name, ours, theirs).map(|()| true)
    }

    fn admit_decision(&mut self, shared: &Shared, commit: Id) -> Result<()> {
        let store = self.store(shared);
        store.inspect_decision(shared, commit)?;
        let act = store.decision_at(commit)?.act;
        if let Act::Prune { runs } | Act::Purge { runs } = &act {
            let _lock = store.lock("fetch")?;
            let removed = store.remove_runs(runs, matches!(act, Act::Purge { .. }))?;
            self.transfer.removed.extend(removed.iter().filter_map(|name| Shared::parse(name)));
        }
        store.advance(&shared.name, None, commit)
    }

    fn admit_best(&mut self, store: &Store, theirs: Id) -> Result<()> {
        store.inspect_version(theirs)?;
        let _lock = store.lock("fetch")?;
        store.settle()?;
        match store.best()? {
            None => store.advance(&store.best_ref(), None, theirs),
            Some(ours) if self.repo.is_ancestor(ours, theirs) => store.move_best(ours, theirs),
            Some(ours) => {
                store.move_best(ours, store.join(ours, theirs)?)?;
                self.transfer.joined.insert(store.name.clone());
                Ok(())
            }
        }
    }

    fn purged(&self) -> Result<HashSet<String>> {
        let decisions = Store::named(self.repo, "").decisions_under(&format!("{RECORDS}/decisions/"))?;
        Ok(decisions
            .into_iter()
            .flat_map(|it| if let Act::Purge { runs } = it.act { runs } else { Vec::new() })
            .collect())
    }

    /// Sends the evidence, then each `best` whose evidence has landed. Returns what was refused, and why.
    fn send(&mut self, there: &Refs) -> Result<BTreeMap<String, String>> {
        let mut due: BTreeMap<Shared, Option<Id>> =
            self.dropped(there, false)?.into_iter().map(|run| (run, None)).collect();
        for (name, ours) in self.here()? {
            let is_ahead =
                there.get(&name).is_none_or(|theirs| *theirs != ours && self.repo.is_ancestor(*theirs, ours));
            let shared = Shared::parse(&name).filter(|_| is_ahead && !self.transfer.refused.contains_key(&name));
            due.extend(shared.map(|shared| (shared, Some(ours))));
        }
        let mut refused = BTreeMap::new();
        let mut unproven = HashSet::new();
        for are_best in [false, true] {
            let is_next = |it: &Shared| (it.kind == RefKind::Best) == are_best && !unproven.contains(&it.skill);
            let next: Vec<(&Shared, &Option<Id>)> = due.iter().filter(|(shared, _)| is_next(shared)).collect();
            let updates: Vec<(String, Option<Id>)> =
                next.iter().map(|(shared, id)| (shared.name.clone(), **id)).collect();
            refused.extend(self.repo.push(self.remote, &updates)?);
            for (shared, id) in next {
                match (refused.contains_key(&shared.name), id) {
                    (true, _) => unproven
                        .extend(matches!(shared.kind, RefKind::Run | RefKind::Decision).then(|| shared.skill.clone())),
                    (false, Some(_)) => _ = self.transfer.sent.insert(shared.clone()),
                    (false, None) => _ = self.transfer.removed.insert(shared.clone()),
                }
            }
        }
        Ok(refused)
    }
}

fn rewritten() -> Error {
    Error::usage("this record was rewritten on the remote, so yours is kept")
        .hint("ask whoever forced it to put it back")
}
