//! The undo log: a commit for each command that changed something of the person's. It stays in this clone.
//!
//! A step is logged before each thing that it does, so a command that is killed can always be taken back.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::names::LOCAL;
use super::{Store, git_path};
use crate::error::{AtPath, Result};
use crate::git::{File, Id, Mode, Repo, Staged, blob_id};
use crate::private_files::{create_folder, reserve};
use crate::skill::bundle;
use crate::text::write_text;

const STEP_FILE: &str = "step.json";
pub(super) const SIDES: [&str; 2] = ["before", "after"];

/// What one command changed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct UndoStep {
    pub command: String,
    pub at: jiff::Timestamp,
    /// The file that it wrote. A skill's two texts are beside this record.
    pub file: Option<PathBuf>,
    pub(super) place: Option<Place>,
    /// For any other file, the names of its two copies. Those stay out of git, as a task may hold a secret.
    pub(super) copies: Option<[String; 2]>,
    /// HEAD before the commit that it made.
    pub head: Option<String>,
    /// Whether that file was not there before.
    pub is_new_file: bool,
    /// The same for the steps of one command that changed several skills.
    pub batch: Option<jiff::Timestamp>,
    pub pin: Option<String>,
    pub decisions: Vec<String>,
    /// Before and after.
    pub(super) best: Option<[String; 2]>,
    /// What had been adopted before.
    pub(super) adopted: Option<String>,
    /// A hash of the command line.
    pub(super) attempt: String,
    #[serde(skip)]
    texts: Option<[String; 2]>,
    #[serde(skip)]
    is_logged: bool,
}

/// Where a step's file lies in a checkout, and how that stood.
#[derive(Serialize, Deserialize)]
pub(super) struct Place {
    pub root: PathBuf,
    pub path: String,
    pub branch: Option<String>,
    /// The index's entries for the files that were written.
    pub staged: Vec<Staged>,
}

impl UndoStep {
    pub fn new(command: &str) -> Self {
        Self {
            command: command.to_owned(),
            at: jiff::Timestamp::now(),
            attempt: super::attempt::name(),
            ..Self::default()
        }
    }
}

impl Store {
    /// The skills that have something to undo.
    pub fn with_steps(repo: &Repo) -> Result<Vec<String>> {
        let prefix = format!("{LOCAL}/undo/");
        Ok(repo.refs(&prefix)?.into_iter().map(|(name, _)| name[prefix.len()..].to_owned()).collect())
    }

    fn place(&self, file: &Path, paths: impl Fn(&str) -> Vec<String>) -> Result<Option<Place>> {
        let Some((root, path)) = self.repo.root.clone().and_then(|root| git_path(&root, file).map(|path| (root, path)))
        else {
            return Ok(None);
        };
        Ok(Some(Place { root, branch: self.repo.current_branch()?, staged: self.repo.staged(&paths(&path))?, path }))
    }

    /// Adds to a step that the skill's files will go from one text to another.
    pub fn plan_skill(&self, step: &mut UndoStep, file: &Path, texts: [String; 2]) -> Result<()> {
        step.place = self.place(file, |main| paths_of(main, [&texts[0], &texts[1]]))?;
        step.file = Some(file.to_owned());
        step.is_new_file = !file.exists();
        step.texts = Some(texts);
        Ok(())
    }

    pub(super) fn plan_file(&self, step: &mut UndoStep, path: &Path, old: Option<&[u8]>, new: &[u8]) -> Result<()> {
        let keep = |bytes: &[u8]| {
            let name = blob_id(bytes)?.to_string();
            let copy = self.undo_copy(&name);
            copy.parent().map_or(Ok(()), create_folder).and_then(|()| reserve(&copy)).writing(&copy)?;
            write_text(&copy, bytes).map(|()| name)
        };
        step.copies = Some([keep(old.unwrap_or_default())?, keep(new)?]);
        step.place = self.place(path, |_| Vec::new())?;
        step.file = Some(path.to_owned());
        step.is_new_file = old.is_none();
        Ok(())
    }

    pub(super) fn undo_copy(&self, name: &str) -> PathBuf {
        Self::local_folder(&self.repo).join("undo").join(name)
    }

    /// Logs a step, in the place of what it had logged so far.
    pub fn log(&self, step: &mut UndoStep) -> Result<()> {
        let tip = self.repo.read_ref(&self.local_ref("undo"))?;
        let parents = match tip.filter(|_| step.is_logged) {
            Some(own) => self.repo.commit(own)?.parents,
            None => Vec::from_iter(tip),
        };
        step.adopted = self.adopted()?.map(|commit| commit.to_string());
        let mut files = vec![self.record_file(STEP_FILE, step)?];
        for (side, text) in SIDES.into_iter().zip(step.texts.iter().flatten()) {
            files.push(self.repo.write_file(side, text.as_bytes())?);
        }
        // Once a commit has replaced them in the index, nothing else keeps these from `git gc`.
        let staged = step.place.iter().flat_map(|place| &place.staged).filter(|it| self.repo.has(it.blob));
        files.extend(staged.enumerate().map(|(at, it)| File {
            path: format!("staged/{at}"),
            blob: it.blob,
            mode: Mode::Blob,
        }));
        let tree = self.repo.write_tree(None, &files)?;
        let message = format!("Log {} of {}\n", step.command, self.name);
        step.is_logged = true;
        self.set_local("undo", Some(self.repo.write_commit(tree, &parents, &message, step.at)?))
    }

    /// Logs that `best` moves, and moves it.
    pub(super) fn move_best_in(&self, step: &mut UndoStep, old: Id, new: Id) -> Result<()> {
        self.ensure_best_is_free()?;
        step.best = Some([old, new].map(|commit| commit.to_string()));
        self.log(step)?;
        self.move_best(old, new)
    }

    /// Whether a step that was logged has not been undone since.
    pub fn still_stands(&self, entry: &str) -> bool {
        let tip = self.repo.read_ref(&self.local_ref("undo")).ok().flatten();
        tip.zip(entry.parse::<Id>().ok()).is_some_and(|(tip, entry)| tip == entry || self.repo.is_ancestor(entry, tip))
    }

    pub fn last_step(&self) -> Result<Option<(Id, UndoStep)>> {
        self.repo.read_ref(&self.local_ref("undo"))?.map(|entry| Ok((entry, self.read(entry, STEP_FILE)?))).transpose()
    }
}

/// The paths of the files of some texts of a skill, whose main file is at `main`.
pub(super) fn paths_of(main: &str, texts: [&str; 2]) -> Vec<String> {
    let own = texts.into_iter().flat_map(|text| bundle::files(text).into_keys());
    Vec::from_iter(own.map(|own| bundle::place(main, own)).collect::<std::collections::BTreeSet<String>>())
}
