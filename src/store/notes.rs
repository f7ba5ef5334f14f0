//! One-line JSON verdicts on commits and trees. They index the runs, which are the record.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{FORMAT, NOTES_REF, Store};
use crate::error::Result;
use crate::git::{File, Id};

pub struct Note {
    pub object: Id,
    pub line: String,
}

impl Note {
    pub fn new(object: Id, run: &str, fields: Value) -> Self {
        let mut line = fields;
        (line["run"], line["format"]) = (run.into(), FORMAT.into());
        Self { object, line: line.to_string() }
    }
}

impl Store {
    /// Adds the lines that are not there yet. `git notes append` loses lines when it races.
    pub(super) fn annotate(&self, notes: &[Note]) -> Result<()> {
        let mut lines: BTreeMap<Id, Vec<&str>> = BTreeMap::new();
        notes.iter().for_each(|note| lines.entry(note.object).or_default().push(&note.line));
        if lines.is_empty() {
            return Ok(());
        }
        let _lock = self.lock_shared()?;
        loop {
            let tip = self.repo.read_ref(NOTES_REF)?;
            let files = lines.iter().filter_map(|(object, lines)| self.extended_note(tip, *object, lines).transpose());
            let files = files.collect::<Result<Vec<File>>>()?;
            if files.is_empty() {
                return Ok(());
            }
            let base = tip.map(|tip| self.repo.commit(tip)).transpose()?.map(|commit| commit.tree);
            let (tree, message) = (self.repo.write_tree(base, &files)?, format!("Note verdicts on {}\n", self.name));
            let commit = self.repo.write_commit(tree, tip.as_slice(), &message, jiff::Timestamp::now())?;
            if self.repo.move_ref(NOTES_REF, tip, commit)? {
                return Ok(());
            }
        }
    }

    fn extended_note(&self, tip: Option<Id>, object: Id, lines: &[&str]) -> Result<Option<File>> {
        // Git files a note under 0, 1 or 2 folders, by how many there are, and reads any mix.
        let name = object.to_string();
        let fanned_out = format!("{}/{}", &name[..2], &name[2..]);
        let (mut path, mut text) = (fanned_out.clone(), String::new());
        for place in [fanned_out, format!("{}/{}/{}", &name[..2], &name[2..4], &name[4..]), name] {
            if let Some(found) = tip.map(|tip| self.repo.read(tip, &place)).transpose()?.flatten() {
                (path, text) = (place, found);
            }
        }
        let mut all: Vec<&str> = text.lines().collect();
        let new: Vec<&str> = lines.iter().copied().filter(|line| !all.contains(line)).collect();
        all.extend(&new);
        (!new.is_empty()).then(|| self.repo.write_file(&path, (all.join("\n") + "\n").as_bytes())).transpose()
    }
}
