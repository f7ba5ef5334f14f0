//! One-line JSON verdicts on commits, trees and texts. They index the runs and the decisions, which are the record.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::names::NOTES;
use super::{FORMAT, Store};
use crate::error::{Error, Result};
use crate::git::{File, Id, blob_id};
use crate::text::inert;

const MOST_NOTES: usize = 2_000_000;

pub struct Note {
    pub object: Id,
    pub line: String,
}

impl Note {
    pub fn new(object: Id, run: Option<&str>, fields: Value) -> Self {
        let mut line = fields;
        line["run"] = run.into();
        line["format"] = FORMAT.into();
        Self { object, line: inert(&line.to_string()) }
    }
}

fn is_of(line: &str, runs: &HashSet<String>) -> bool {
    !runs.is_empty()
        && serde_json::from_str(line)
            .is_ok_and(|note: Value| note["run"].as_str().is_some_and(|run| runs.contains(run)))
}

/// The verdict on a text that is no clear change, but for some tasks that now always fail.
pub const BREAKS_TASKS: &str = "breaks-tasks";
/// The verdict on a text that is no worse, but has a changed line that no task exercised.
pub const UNTESTED_LINES: &str = "untested-lines";

impl Store {
    /// Adds the lines that are not there yet. `git notes append` loses lines when it races.
    pub(super) fn annotate(&self, notes: &[Note]) -> Result<()> {
        if notes.is_empty() { Ok(()) } else { self.write_notes(notes, None) }
    }

    /// `merged` is another clone's notes, which these lines came from.
    fn write_notes(&self, notes: &[Note], merged: Option<Id>) -> Result<()> {
        let mut lines: BTreeMap<Id, Vec<&str>> = BTreeMap::new();
        notes.iter().for_each(|note| lines.entry(note.object).or_default().push(&note.line));
        let _lock = self.lock_shared()?;
        loop {
            let tip = self.repo.read_ref(NOTES)?;
            let files = lines.iter().filter_map(|(object, lines)| self.extended_note(tip, *object, lines).transpose());
            let files = files.collect::<Result<Vec<File>>>()?;
            if files.is_empty() && merged.is_none() {
                return Ok(());
            }
            let base = tip.map(|tip| self.repo.commit(tip)).transpose()?.map(|commit| commit.tree);
            let message =
                merged.map_or(format!("Note verdicts on {}\n", self.name), |_| "Merge another clone's notes\n".into());
            let tree: Id = self.repo.write_tree(base, &files)?;
            let parents: Vec<Id> = tip.into_iter().chain(merged).collect();
            if self.repo.move_ref(
                NOTES,
                tip,
                self.repo.write_commit(tree, &parents, &message, jiff::Timestamp::now())?,
            )? {
                return Ok(());
            }
        }
    }

    /// The path and text of an object's note. Git files one under 0, 1 or 2 folders, by how many there are, and reads any mix.
    fn note(&self, tip: Option<Id>, object: Id) -> Result<(String, String)> {
        let name = object.to_string();
        let fanned_out = format!("{}/{}", &name[..2], &name[2..]);
        for place in [fanned_out.clone(), format!("{}/{}/{}", &name[..2], &name[2..4], &name[4..]), name] {
            if let Some(text) = tip.map(|tip| self.repo.read(tip, &place)).transpose()?.flatten() {
                return Ok((place, text));
            }
        }
        Ok((fanned_out, String::new()))
    }

    fn extended_note(&self, tip: Option<Id>, object: Id, lines: &[&str]) -> Result<Option<File>> {
        let (path, text) = self.note(tip, object)?;
        let mut known: HashSet<&str> = text.lines().collect();
        let new: Vec<&str> = lines.iter().copied().filter(|line| known.insert(line)).collect();
        let all: String = text.lines().chain(new.iter().copied()).map(|line| format!("{line}\n")).collect();
        (!new.is_empty()).then(|| self.repo.write_file(&path, all.as_bytes())).transpose()
    }

    /// Records a measurement of a text, under the id that it has in any commit.
    pub fn note_on_text(&self, text: &str, fields: Value) -> Result<()> {
        self.annotate(&[Note::new(self.repo.write_file(&self.file, text.as_bytes())?.blob, None, fields)])
    }

    /// The latest verdict on a text: from its notes, or else from how it came onto `best`.
    pub fn verdict_on(&self, text: &str) -> Result<Option<String>> {
        let (_, note) = self.note(self.repo.read_ref(NOTES)?, blob_id(text.as_bytes())?)?;
        let verdict = |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["verdict"].as_str()?.to_owned());
        match note.lines().rev().find_map(verdict) {
            Some(verdict) => Ok(Some(verdict)),
            None => Ok(self.arrival(text)?.and_then(|(_, label)| label)),
        }
    }

    pub(super) fn note_files(&self, tip: Option<Id>) -> Result<Vec<File>> {
        let Some(tip) = tip else { return Ok(Vec::new()) };
        self.repo
            .files(self.repo.commit(tip)?.tree, MOST_NOTES)?
            .ok_or_else(|| Error::usage(format!("there are over {MOST_NOTES} notes")).hint("find out who wrote them"))
    }

    /// Takes in another clone's notes, line by line, but for those of purged runs.
    pub(super) fn merge_notes(&self, theirs: Id, new: &[File], purged: &HashSet<String>) -> Result<()> {
        let mut notes = Vec::new();
        let mut is_whole = true;
        for file in new {
            let object = file.path.replace('/', "").parse()?;
            for line in self.repo.text(file.blob)?.lines() {
                match is_of(line, purged) {
                    true => is_whole = false,
                    false => notes.push(Note { object, line: line.to_owned() }),
                }
            }
        }
        let ours = self.repo.read_ref(NOTES)?;
        if is_whole
            && ours.is_none_or(|ours| self.repo.is_ancestor(ours, theirs))
            && self.repo.move_ref(NOTES, ours, theirs)?
        {
            return Ok(());
        }
        self.write_notes(&notes, Some(theirs))
    }

    /// Replaces the notes, and their whole history, with one commit that has no line of some runs.
    pub(super) fn purge_notes(&self, runs: &HashSet<String>) -> Result<()> {
        let _lock = self.lock_shared()?;
        let Some(tip) = self.repo.read_ref(NOTES)? else { return Ok(()) };
        let mut files = Vec::new();
        for file in self.note_files(Some(tip))? {
            let text = self.repo.text(file.blob)?;
            let kept: String = text.lines().filter(|line| !is_of(line, runs)).map(|line| format!("{line}\n")).collect();
            files.extend((!kept.is_empty()).then(|| self.repo.write_file(&file.path, kept.as_bytes())).transpose()?);
        }
        let tree = self.repo.write_tree(None, &files)?;
        self.advance(NOTES, Some(tip), self.repo.write_commit(tree, &[], "Purge notes\n", jiff::Timestamp::now())?)?;
        self.repo.clear_reflog(NOTES)
    }
}
