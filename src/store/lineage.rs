//! The edits that went into a version. They are read from its commits, so they outlive the runs' records.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Store;
use super::best::OFFER_LASTS;
use super::recorder::{EDIT_TRAILER, RUN_TRAILER};
use crate::error::Result;
use crate::git::Id;
use crate::record::Fate;
use crate::skill::{Change, bundle};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TrainedEdit {
    /// The proposal that holds it alone.
    #[serde(with = "crate::git::hex_id")]
    pub commit: Id,
    pub run: String,
    /// Within its run.
    pub number: usize,
    #[serde(flatten)]
    pub change: Change,
    /// The optimizer's.
    pub rationale: String,
}

/// The edits of a lineage that one text has and another lacks, the earliest first.
pub(super) fn only_in(lineage: Vec<TrainedEdit>, text: &str, other: &str) -> Vec<TrainedEdit> {
    lineage.into_iter().rev().filter(|edit| edit.change.is_in(text) && !edit.change.is_in(other)).collect()
}

impl Store {
    /// None for any commit but one edit's proposal, and for one whose parent a shallow clone lacks.
    pub fn edit_at(&self, id: Id) -> Result<Option<TrainedEdit>> {
        let commit = self.repo.commit(id)?;
        let number = commit.trailer(EDIT_TRAILER).and_then(|number| number.parse().ok());
        let (Some(number), Some(run), [parent]) = (number, commit.trailer(RUN_TRAILER), &commit.parents[..]) else {
            return Ok(None);
        };
        let change = Change::between(&self.text(*parent)?, &self.text(id)?);
        let rationale = match commit.message.split("\n\n").collect::<Vec<&str>>()[..] {
            [_, rationale, _] => rationale.to_owned(),
            _ => String::new(),
        };
        Ok(Some(TrainedEdit { commit: id, run: run.to_owned(), number, change, rationale }))
    }

    /// Each distinct edit in the history of some commits, the latest first. A version's text may lack some.
    pub fn lineage(&self, tips: &[Id]) -> Result<Vec<TrainedEdit>> {
        let mut edits = Vec::new();
        let mut visited = HashSet::new();
        let mut taken: HashSet<Id> = tips.iter().copied().collect();
        for tip in tips {
            for commit in self.repo.ancestry(*tip)?.into_iter().filter(|commit| visited.insert(*commit)) {
                match self.edit_at(commit)? {
                    Some(edit) => edits.push(edit),
                    None => taken.extend(self.repo.commit(commit)?.parents.iter().copied()),
                }
            }
        }
        // A part of a rewrite may be committed on top of parts that then lose.
        let beneath = edits.iter().filter(|edit| !taken.contains(&edit.commit));
        let kept = self.kept_commits(beneath.map(|edit| edit.run.as_str()).collect())?;
        edits.retain(|edit| {
            taken.contains(&edit.commit) || kept.get(&edit.run).is_none_or(|it| it.contains(&edit.commit.to_string()))
        });
        edits.sort_by(|a, b| (&b.run, b.number).cmp(&(&a.run, a.number)));
        let mut seen = HashSet::new();
        edits.retain(|edit| seen.insert(edit.change.identity()));
        Ok(edits)
    }

    /// The edits that each of some runs kept, if this clone has its record.
    fn kept_commits(&self, runs: HashSet<&str>) -> Result<HashMap<String, HashSet<String>>> {
        let mut kept = HashMap::new();
        for name in runs {
            let Some(run) = self.run(name)? else { continue };
            let rulings = self.rounds(&run)?.into_iter().flat_map(|round| round.edits);
            kept.insert(
                name.to_owned(),
                rulings.filter(|it| it.fate == Fate::Kept).filter_map(|it| it.commit).collect(),
            );
        }
        Ok(kept)
    }

    /// The files beside the main one that any edit in a version's history changed.
    pub fn trained_files(&self, version: Id) -> Result<HashSet<String>> {
        let mut files = HashSet::new();
        for edit in self.lineage(&[version])? {
            let [before, after] = [self.repo.commit(edit.commit)?.parents[0], edit.commit].map(|it| self.text(it));
            files.extend(bundle::changed(&before?, &after?).into_iter().map(|(path, _)| path.to_owned()));
        }
        Ok(files)
    }

    /// The edits that a version has and another text lacks, the earliest first.
    pub fn edits_beyond(&self, version: Id, other: &str) -> Result<Vec<TrainedEdit>> {
        let text = self.text(version)?;
        Ok(only_in(self.lineage(&[version])?, &text, other))
    }

    /// Every edit that a person may have taken: those of `best`, of recent winners and of reviews.
    pub fn known_edits(&self) -> Result<Vec<TrainedEdit>> {
        let mut tips: Vec<Id> = self.best()?.into_iter().chain(self.reviewed_versions()?).collect();
        for run in self.runs()?.take(OFFER_LASTS) {
            tips.extend(run?.record.proposal()?);
        }
        self.lineage(&tips)
    }
}
