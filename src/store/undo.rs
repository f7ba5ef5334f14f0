//! The undo log: a commit for each adopt, rollback, pin and reject, which stays in this clone.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::blend::{changes, merge_around};
use super::names::LOCAL;
use super::review::VERSION_TRAILER;
use super::snapshot::{beside, rewrite};
use super::{Act, Store, id};
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Repo};
use crate::skill::bundle;
use crate::text::{MIB, not_utf8, read_bytes};

const STEP_FILE: &str = "step.json";
const SIDES: [&str; 2] = ["before", "after"];

/// What one command changed.
#[derive(Serialize, Deserialize)]
pub struct Step {
    pub command: String,
    pub at: jiff::Timestamp,
    /// The file that it wrote. Both of its texts are beside this record.
    pub file: Option<PathBuf>,
    /// HEAD before the commit that it made.
    pub head: Option<String>,
    /// Whether that file was not there before.
    #[serde(default)]
    pub is_new_file: bool,
    /// The same for the steps of one command that changed several skills.
    pub batch: Option<jiff::Timestamp>,
    pub pin: Option<String>,
    pub decisions: Vec<String>,
    /// Before and after.
    best: Option<[String; 2]>,
    /// What had been adopted before.
    adopted: Option<String>,
}

pub struct Undone {
    pub step: Step,
    /// Whether changes made since had to be merged.
    pub is_merged: bool,
    pub is_uncommitted: bool,
    /// The commit that took `best` back.
    pub best: Option<Id>,
}

/// The files that a step wrote: as they are, and as they would be without it.
struct Unwritten {
    now: String,
    text: String,
    is_merged: bool,
}

impl Step {
    pub fn new(command: &str) -> Self {
        let (command, at) = (command.to_owned(), jiff::Timestamp::now());
        let (file, head, is_new_file, batch, pin, decisions, best, adopted) = Default::default();
        Self { command, at, file, head, is_new_file, batch, pin, decisions, best, adopted }
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none() && self.best.is_none() && self.pin.is_none() && self.decisions.is_empty()
    }

    pub fn moved_best(&mut self, before: Id, after: Id) {
        self.best = Some([before, after].map(|commit| commit.to_string()));
    }
}

impl Store {
    /// The skills that have something to undo.
    pub fn with_steps(repo: &Repo) -> Result<Vec<String>> {
        let prefix = format!("{LOCAL}/undo/");
        Ok(repo.refs(&prefix)?.into_iter().map(|(name, _)| name[prefix.len()..].to_owned()).collect())
    }

    /// `texts` are the file's, before and after. Call it before the file is written.
    pub fn log(&self, step: &Step, texts: Option<[&str; 2]>) -> Result<()> {
        let mut fields = serde_json::json!(step);
        fields["adopted"] = self.adopted()?.map(|commit| commit.to_string()).into();
        let mut files = vec![self.record_file(STEP_FILE, &fields)?];
        for (side, text) in SIDES.into_iter().zip(texts.into_iter().flatten()) {
            files.push(self.repo.write_file(side, text.as_bytes())?);
        }
        let (tree, earlier) = (self.repo.write_tree(None, &files)?, self.repo.read_ref(&self.local_ref("undo"))?);
        let message = format!("Log {} of {}\n", step.command, self.name);
        self.set_local("undo", Some(self.repo.write_commit(tree, earlier.as_slice(), &message, step.at)?))
    }

    pub fn last_step(&self) -> Result<Option<(Id, Step)>> {
        self.repo.read_ref(&self.local_ref("undo"))?.map(|entry| Ok((entry, self.read(entry, STEP_FILE)?))).transpose()
    }

    /// Finds every reason to refuse before it changes anything.
    pub fn undo(&self, entry: Id, step: Step) -> Result<Undone> {
        let file = step.file.as_ref().map(|file| Ok::<_, Error>((file, self.unwritten(entry, file)?))).transpose()?;
        let best = step.best.as_ref().map(|moved| self.unmoved(&step, moved)).transpose()?;
        let mut is_uncommitted = false;
        if let Some((file, Unwritten { now, text, .. })) = &file {
            is_uncommitted = self.uncommit(&step, file, [now, text])?;
            match step.is_new_file && text.is_empty() {
                true => std::fs::remove_file(file).writing(file)?,
                false => rewrite(file, now, text)?,
            }
        }
        if let Some((old, new)) = best {
            self.move_best(old, new)?;
        }
        if !step.decisions.is_empty() {
            self.decide(Act::Cancel { of: step.decisions.clone() })?;
        }
        if let Some(name) = &step.pin {
            self.repo.delete_ref(&(self.shelf("pins") + name))?;
        }
        self.set_local("adopted", step.adopted.as_deref().map(id).transpose()?.filter(|it| self.repo.has(*it)))?;
        self.set_local("undo", self.repo.commit(entry)?.parents.first().copied())?;
        let is_merged = file.is_some_and(|(_, unwritten)| unwritten.is_merged);
        Ok(Undone { step, is_merged, is_uncommitted, best: best.map(|(_, new)| new) })
    }

    fn unwritten(&self, entry: Id, file: &Path) -> Result<Unwritten> {
        let [before, after] = SIDES.map(|side| self.repo.read(entry, side).map(Option::unwrap_or_default));
        let (before, after) = (before?, after?);
        let mut on_disk = BTreeMap::new();
        for (path, _) in bundle::changed(&before, &after) {
            let file = beside(file, path);
            on_disk.insert(path, String::from_utf8(read_bytes(&file, 2 * MIB)?).map_err(|_| not_utf8(&file))?);
        }
        let now = bundle::map(&after, |path, text| on_disk.remove(path).unwrap_or(text.to_owned()));
        if now == after || now == before {
            return Ok(Unwritten { now, text: before, is_merged: false });
        }
        let text = merge_around(&after, &now, &before, &changes(&self.known_edits()?))?.ok_or_else(|| {
            Error::usage("your later changes clash with what would be taken back, so nothing was changed")
                .at(file.display())
                .hint(format!("`git show {entry}:before` prints the file as it was"))
        })?;
        Ok(Unwritten { now, text, is_merged: true })
    }

    /// `best`, and a commit after it with its earlier tree: it may have been shared, so it only moves forward.
    fn unmoved(&self, step: &Step, [before, after]: &[String; 2]) -> Result<(Id, Id)> {
        self.ensure_best_is_free()?;
        match self.best()? {
            Some(best) if self.have_one_tree(best, id(after)?)? => {
                let story = format!("Undo {} of {}", step.command, self.name);
                Ok((best, self.restoration(id(before)?, &[best], &story, "")?))
            }
            _ => Err(Error::usage(format!("best has moved on since that {}, so nothing was changed", step.command))
                .hint(format!("`git skillopt rollback {} {before}` goes back to the version before it", self.name))),
        }
    }

    /// Takes back the step's commit, if it is still HEAD of that checkout and no remote has it.
    fn uncommit(&self, step: &Step, file: &Path, texts: [&str; 2]) -> Result<bool> {
        let (Some(parent), Some(folder)) = (step.head.as_deref().map(id).transpose()?, file.parent()) else {
            return Ok(false);
        };
        let Some(repo) = Repo::discover(folder)? else { return Ok(false) };
        let path = repo.root.as_ref().and_then(|root| super::git_path(root, file));
        let (Some(path), Some(head)) = (path, repo.resolve("HEAD")?) else { return Ok(false) };
        let commit = repo.commit(head)?;
        let is_own = commit.parents == [parent] && commit.message.contains(VERSION_TRAILER);
        let own: Vec<String> = texts
            .into_iter()
            .flat_map(|text| bundle::files(text).into_keys())
            .map(|own| bundle::place(&path, own))
            .collect();
        let paths: Vec<String> = repo.touched(&["-1", &head.to_string()])?.into_iter().map(|it| it.path).collect();
        if !is_own || !paths.iter().all(|path| own.contains(path)) || repo.is_published(head)? {
            return Ok(false);
        }
        repo.uncommit_files(&paths, head, parent).map(|()| true)
    }
}
