//! Two `best`s that have diverged. They join in a commit that keeps one's tree, since nobody has scored their
//! merge, and that merge is the next run's start.

use std::collections::HashSet;

use super::blend::{changes, merge_around};
use super::{Store, Veto};
use crate::error::Result;
use crate::git::{Commit, Id};

/// Names the second parent, of whose tree the commit has nothing.
const JOINS_TRAILER: &str = "Skillopt-Joins";

fn is_join(commit: &Commit) -> bool {
    commit.trailer(JOINS_TRAILER).is_some()
}

impl Store {
    /// Keeps the remote's tree, unless that is only a starting version which ours has left behind.
    pub(super) fn join(&self, ours: Id, theirs: Id) -> Result<Id> {
        let mut is_outgrown = false;
        if self.sources(theirs)?.into_iter().all(|commit| self.have_one_tree(commit, theirs).is_ok_and(|same| same)) {
            is_outgrown =
                self.sources(ours)?.into_iter().any(|commit| self.have_one_tree(commit, theirs).is_ok_and(|same| same));
        }
        let [kept, other] =
            if is_outgrown && !self.have_one_tree(ours, theirs)? { [ours, theirs] } else { [theirs, ours] };
        let story = format!("Join two histories of {}", self.name);
        self.restoration(kept, &[kept, other], &story, &format!("{JOINS_TRAILER}: {other}\n"))
    }

    /// A commit and the ancestors that its text came from, children first.
    pub(super) fn sources(&self, tip: Id) -> Result<Vec<Id>> {
        let mut sources = Vec::new();
        let mut reached = HashSet::from([tip]);
        for id in self.repo.ancestry(tip)? {
            if reached.contains(&id) {
                let commit = self.repo.commit(id)?;
                reached.extend(commit.parents.iter().take(if is_join(&commit) { 1 } else { usize::MAX }));
                sources.push(id);
            }
        }
        Ok(sources)
    }

    /// The versions that the joins at the top of `best` have set aside, and whose edits `from` lacks.
    pub fn set_aside(&self, best: Id, from: Id) -> Result<Vec<Id>> {
        let mut sides = Vec::new();
        let mut open = vec![best];
        let mut visited = HashSet::new();
        while let Some(id) = open.pop() {
            match self.repo.commit(id)? {
                _ if !visited.insert(id) => {}
                commit if is_join(&commit) => open.extend(commit.parents),
                _ => sides.push(id),
            }
        }
        if sides.len() < 2 {
            return Ok(Vec::new());
        }
        let taken = self.sources(from)?;
        let text = self.text(from)?;
        let vetoes = self.vetoes()?;
        let mut lacking = Vec::new();
        for side in sides.into_iter().filter(|side| !taken.contains(side)) {
            let edits = self.edits_beyond(side, &text)?;
            lacking.extend(edits.iter().any(|edit| !Veto::any_covers(&vetoes, &edit.change)).then_some(side));
        }
        Ok(lacking)
    }

    /// `version` with what `other` has changed since they parted. Where they clash, it takes the edits that still fit.
    pub fn combined(&self, version: Id, other: Id) -> Result<String> {
        let own = self.sources(version)?;
        let others = self.sources(other)?;
        let base = others.iter().find(|commit| own.contains(commit)).or(others.last()).copied().unwrap_or(other);
        let text = self.text(version)?;
        let edits = self.lineage(&[version, other])?;
        if let Some(merged) = merge_around(&self.text(base)?, &text, &self.text(other)?, &changes(&edits))? {
            return Ok(merged);
        }
        let missing = self.edits_beyond(other, &text)?;
        Ok(missing.iter().fold(text, |text, edit| edit.change.put_in(&text).unwrap_or(text)))
    }

    /// Merges what joins have set aside into `from`. It writes commits, and no ref.
    pub fn reunite(&self, best: Id, from: Id, now: jiff::Timestamp) -> Result<Id> {
        self.set_aside(best, from)?.into_iter().try_fold(from, |tip, side| {
            let tree = self.tree_with(tip, &self.combined(tip, side)?)?;
            self.repo.write_commit(tree, &[tip, side], "Merge the edits of another clone\n", now)
        })
    }
}
