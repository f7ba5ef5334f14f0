//! Fetched records are untrusted. Each is read whole here before any ref of ours names it.

use std::collections::HashSet;

use super::decisions::DECISION_FILE;
use super::json_file::parse;
use super::names::{NOTES, Shared, is_safe};
use super::run::RUN_FILE;
use super::snapshot::{MOST_BYTES, MOST_FILES};
use super::{Store, id};
use crate::error::{Error, Result};
use crate::git::{File, Id, Mode};
use crate::text::MIB;

const MOST_ROUNDS: usize = 10_000;
const LARGEST_RUN: u64 = 1024 * MIB;
/// For `run.json`, a decision and a note.
const LARGEST_ENTRY: u64 = 4 * MIB;
/// A run adds a little to a skill of at most 1 MiB.
const LARGEST_SKILL: u64 = 2 * MIB;

fn refusal(fault: impl std::fmt::Display) -> Error {
    Error::usage(fault).hint("ask whoever pushed it to remove it from the remote")
}

/// A damaged record that never got in is bad input, and no fault of this clone.
pub(super) fn blame_remote(error: Error) -> Error {
    if error.is_damage { refusal(error.message) } else { error }
}

fn ensure(is_sound: bool, fault: &str) -> Result<()> {
    if is_sound { Ok(()) } else { Err(refusal(fault)) }
}

impl Store {
    fn ensure_within<'f>(&self, files: impl IntoIterator<Item = &'f File>, limit: u64, what: &str) -> Result<()> {
        let size = files.into_iter().map(|file| self.repo.size(file.blob)).sum::<Result<u64>>()?;
        ensure(size <= limit, &format!("{what} is over the limit of {} MiB", limit / MIB))
    }

    fn listed(&self, commit: Id, most: usize) -> Result<Vec<File>> {
        let commit = self.repo.commit(commit).map_err(|_| refusal("it names a commit that is not there"))?;
        let files = self.repo.files(commit.tree, most)?.ok_or_else(|| refusal("it holds too many files"))?;
        let is_odd = |part: &str| {
            matches!(part, "" | "." | "..") || part.to_lowercase().starts_with(".git") || part.contains('\\')
        };
        match files.iter().find(|file| file.mode == Mode::Commit || file.path.split('/').any(is_odd)) {
            Some(file) => Err(refusal(format!("it holds \"{}\", which no record may", file.path))),
            None => Ok(files),
        }
    }

    pub(super) fn inspect_version(&self, commit: Id) -> Result<()> {
        let files = self.listed(commit, 4 * MOST_FILES)?;
        let main = files.iter().find(|file| file.path == self.file).or(files.first().filter(|_| files.len() == 1));
        let main = main.filter(|file| file.mode != Mode::Link).ok_or_else(|| refusal("it holds no skill"))?;
        self.ensure_within([main], LARGEST_SKILL, "the skill")?;
        self.ensure_within(&files, MOST_BYTES + LARGEST_SKILL, "the skill's folder")
    }

    pub(super) fn inspect_pin(&self, tag: Id) -> Result<()> {
        self.inspect_version(self.repo.tagged(tag).map_err(|_| refusal("it is no annotated tag"))?)
    }

    pub(super) fn inspect_decision(&self, shared: &Shared, commit: Id) -> Result<()> {
        self.ensure_within(&self.listed(commit, 1)?, LARGEST_ENTRY, DECISION_FILE)?;
        ensure(self.decision_at(commit)?.id == shared.leaf, "its id is not its ref's")
    }

    pub(super) fn inspect_run(&self, shared: &Shared, tip: Id) -> Result<()> {
        let files = self.listed(tip, 2 * MOST_ROUNDS + 8)?;
        self.ensure_within(files.iter().filter(|file| file.path == RUN_FILE), LARGEST_ENTRY, RUN_FILE)?;
        self.ensure_within(&files, LARGEST_RUN, "the run")?;
        let run = self.run_at(tip)?;
        let record = &run.record;
        ensure(
            record.run == shared.leaf && record.skill == shared.skill && is_safe(&record.run),
            "its id is not its ref's",
        )?;
        ensure(record.rounds < MOST_ROUNDS, "it has too many rounds")?;
        let proposal = record.conclusion.as_ref().and_then(|it| it.proposal.as_ref());
        for commit in [&record.best, &record.start].into_iter().chain(proposal).chain(&record.promotion) {
            let own = id(commit).ok().filter(|own| self.repo.is_ancestor(*own, tip));
            self.inspect_version(own.ok_or_else(|| refusal("it names a commit that is not its own"))?)?;
        }
        self.splits(&run).and(self.rounds(&run)).and(self.recorded_rollouts(&run)).map(drop)
    }

    /// Returns the notes that differ from ours.
    pub(super) fn inspect_notes(&self, tip: Id) -> Result<Vec<File>> {
        let ours = self.note_files(self.repo.read_ref(NOTES)?)?;
        let ours: HashSet<(&str, Id)> = ours.iter().map(|file| (file.path.as_str(), file.blob)).collect();
        self.repo.commit(tip).map_err(|_| refusal("it is no commit"))?;
        let mut new = self.note_files(Some(tip))?;
        new.retain(|file| !ours.contains(&(file.path.as_str(), file.blob)));
        for file in &new {
            let name = file.path.replace('/', "");
            ensure(
                file.mode == Mode::Blob && name.len() == 40 && id(&name).is_ok(),
                "it holds a file that is no note",
            )?;
            self.ensure_within([file], LARGEST_ENTRY, "a note")?;
            // A person may write a note by hand, so only one that claims a format must be ours.
            for line in
                self.repo.text(file.blob)?.lines().filter(|line| line.starts_with('{') && line.contains("\"format\""))
            {
                parse::<serde::de::IgnoredAny>(line, &file.path)?;
            }
        }
        self.ensure_within(&new, LARGEST_RUN, "what is new in the notes").map(|()| new)
    }
}
