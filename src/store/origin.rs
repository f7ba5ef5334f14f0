//! Where a run starts, and what adopting a version gives, when the person's copy has moved too.

use std::path::Path;

use similar::{ChangeTag, TextDiff};

use super::recorder::EDIT_TRAILER;
use super::{Copy, Store};
use crate::error::Result;
use crate::git::{Id, merge_texts};

/// How many recorded versions are compared with a copy that equals none of them.
const MOST_COMPARED: usize = 64;

pub struct Origin {
    pub best: Id,
    pub start: Id,
    /// Whether the copy's changes clash with the recorded ones, so that the run starts from the copy alone.
    pub has_conflict: bool,
}

impl Store {
    /// Writes the commits that a run starts from, and moves no ref. `from` is `best` if it is None.
    pub fn origin(&self, copy: &Copy, task_file: &Path, from: Option<Id>, now: jiff::Timestamp) -> Result<Origin> {
        let own_tree = self.snapshot(copy, task_file)?;
        let commit =
            |tree, parents: &[Id], subject: &str| self.repo.write_commit(tree, parents, &format!("{subject}\n"), now);
        let Some(best) = self.best()? else {
            let root = commit(own_tree, &[], &format!("Start {} from your version", self.name))?;
            return Ok(Origin { best: root, start: from.unwrap_or(root), has_conflict: false });
        };
        let tip = from.unwrap_or(best);
        let (base, merged) = self.merge(copy, tip)?;
        let own = match self.repo.commit(base)?.tree == own_tree {
            true => base,
            false => commit(own_tree, &[base], &format!("Take your changes to {}", self.name))?,
        };
        let start = match &merged {
            _ if own == base => tip,
            Some(text) if base != tip => commit(self.tree_with(own, text)?, &[tip, own], "Merge your changes")?,
            _ => own,
        };
        Ok(Origin { best, start, has_conflict: merged.is_none() })
    }

    /// The version that a copy was made from, and the copy with all changes from there to `tip`. None is a conflict.
    pub fn merge(&self, copy: &Copy, tip: Id) -> Result<(Id, Option<String>)> {
        let base = self.base_of(copy, tip)?;
        let [base_text, tip_text] = [base, tip].map(|commit| self.version(commit));
        Ok((base, merge_texts(base_text?.document.text(), &copy.text, tip_text?.document.text())?))
    }

    /// The person's branch shares no history with ours, so the base is found by content.
    fn base_of(&self, copy: &Copy, tip: Id) -> Result<Id> {
        let mut versions = Vec::new();
        for commit in self.repo.ancestry(tip)? {
            let is_lone_edit = commit != tip && self.repo.commit(commit)?.message.contains(EDIT_TRAILER);
            let Some(text) = self.repo.read(commit, &self.file)?.filter(|_| !is_lone_edit) else { continue };
            if text == copy.text {
                return Ok(commit);
            }
            versions.extend((versions.len() < MOST_COMPARED).then_some((commit, text)));
        }
        // What a person took out of a version that they adopted must not come back.
        let adopted = self.repo.read_ref(&self.adopted_ref())?;
        if let Some(at) = versions.iter().position(|(commit, _)| Some(*commit) == adopted) {
            versions.truncate(at + 1);
        }
        let distance = |text: &str| {
            let diff = TextDiff::from_words(text, &copy.text);
            diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal).count()
        };
        Ok(versions.iter().min_by_key(|(_, text)| distance(text)).map_or(tip, |(commit, _)| *commit))
    }

    pub fn mark_adopted(&self, commit: Id) -> Result<()> {
        self.advance(&self.adopted_ref(), self.repo.read_ref(&self.adopted_ref())?, commit)
    }
}
