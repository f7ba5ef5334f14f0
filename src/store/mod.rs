//! A skill's records in git. This is the only place that spells a ref name; `docs/storage.md` has the layout.

mod attempt;
mod best;
mod blend;
mod corrections;
mod decisions;
mod diary;
mod export;
mod forget;
mod inspect;
mod invocations;
mod join;
mod json_file;
mod lineage;
mod local;
mod memory;
pub mod names;
mod notes;
mod origin;
mod pins;
mod pool;
mod recorder;
mod review;
mod rollback;
mod run;
mod share;
mod snapshot;
mod step;
mod texts;
mod traces;
mod undo;
mod user_file;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::Serialize;
use serde_json::json;

pub use best::CHECKED;
pub use blend::{Blend, Own};
#[cfg(any(test, fuzzing))]
pub use decisions::Decision;
pub use decisions::{Act, Veto};
pub use diary::{Diary, Lesson, Night, Pooled, Watch, WatchedRule};
pub use invocations::{Ending, Invocation, InvocationFiles, ProgressRecord, ScoreSoFar};
pub use json_file::{FORMAT, load, save};
pub use lineage::TrainedEdit;
pub use local::{Lock, Pace, Plan};
pub use notes::{BREAKS_TASKS, UNTESTED_LINES};
pub use pool::{Pool, SharedLesson};
pub use recorder::{RUN_TRAILER, Recorder};
pub use review::Review;
pub use rollback::Rollback;
pub use run::{Run, RunRecord};
pub use share::{Sharing, Transfer};
pub use snapshot::WorkingCopy;
pub use step::UndoStep;
pub use traces::Traces;
pub use undo::Undone;
pub use user_file::{UserFile, ensure_inside};

use crate::error::{Error, Result};
use crate::git::{File, Id, Repo};
use crate::skill::{SKILL_FILE, Shape, Skill, steers_an_agent};
use crate::text::{MIB, likeness, read_text};
use names::{BRANCHES, LOCAL, RECORDS};

#[derive(Clone)]
pub struct Store {
    pub repo: Rc<Repo>,
    /// The skill's part of a ref name.
    pub name: String,
    /// The skill's file, as its tree names it.
    pub file: String,
    /// The same from the top of the checkout, as git spells it. A private repository has no checkout.
    pub path: Option<String>,
    pub shape: Rc<Shape>,
}

impl Store {
    pub fn new(repo: Rc<Repo>, skill: &Skill) -> Self {
        let name = names::ref_component(&skill.record_name(repo.root.as_deref().unwrap_or(&repo.common_dir)));
        let path = repo.root.as_ref().and_then(|root| git_path(root, &skill.file));
        let name = repo.root.as_ref().and_then(|root| Self::name_among_twins(&repo, root, skill)).unwrap_or(name);
        Self { repo, name, file: skill.file_name(), path, shape: skill.document.shape().clone().into() }
    }

    /// Nested skills of one name are filed by their places. Records that are under the name alone stay with the skill
    /// that they are most like.
    fn name_among_twins(repo: &Rc<Repo>, root: &Path, skill: &Skill) -> Option<String> {
        let own = skill.is_nested(root).then(|| names::ref_component(&skill.name_by_place(root)))?;
        if Self::named(repo, &own).best().ok()?.is_some() {
            return Some(own);
        }
        let tail = format!("/{}/{SKILL_FILE}", skill.folder_name());
        let twins = repo.known_files().iter().filter(|path| path.ends_with(&tail) && steers_an_agent(root, path));
        let twins: Vec<PathBuf> = twins.filter_map(|path| dunce::canonicalize(root.join(path)).ok()).collect();
        twins.iter().find(|twin| **twin != skill.file)?;
        let shared = Self::named(repo, &names::ref_component(&skill.folder_name()));
        let Some(trained) = shared.best().ok()?.and_then(|best| shared.text(best).ok()) else { return Some(own) };
        let likeness = |file: &&PathBuf| likeness(&trained, &read_text(file, MIB).unwrap_or_default());
        (twins.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) != Some(&skill.file)).then_some(own)
    }

    /// For a skill that need not be in this checkout.
    pub fn named(repo: &Rc<Repo>, name: &str) -> Self {
        Self { repo: repo.clone(), name: name.to_owned(), file: SKILL_FILE.into(), path: None, shape: Rc::default() }
    }

    /// The names of the skills that have a `best`.
    pub fn trained(repo: &Repo) -> Result<Vec<String>> {
        Ok(repo.refs(BRANCHES)?.iter().filter_map(|(name, _)| Some(names::Shared::parse(name)?.skill)).collect())
    }

    pub fn best_branch(&self) -> String {
        format!("skillopt/{}/best", self.name)
    }

    fn best_ref(&self) -> String {
        format!("refs/heads/{}", self.best_branch())
    }

    /// Where the skill's `runs`, `pins` or `decisions` are.
    fn prefix_of(&self, kind: &str) -> String {
        format!("{RECORDS}/{kind}/{}/", self.name)
    }

    /// The refs below a prefix, by the rest of their names.
    fn refs_below(&self, prefix: &str) -> Result<Vec<(String, Id)>> {
        Ok(self.repo.refs(prefix)?.into_iter().map(|(name, id)| (name[prefix.len()..].to_owned(), id)).collect())
    }

    pub fn run_ref(&self, run: &str) -> String {
        self.prefix_of("runs") + run
    }

    fn local_ref(&self, kind: &str) -> String {
        format!("{LOCAL}/{kind}/{}", self.name)
    }

    /// Holds all that is outside refs.
    pub fn local_folder(repo: &Repo) -> PathBuf {
        repo.common_dir.join("skillopt")
    }

    pub fn cache_folder(repo: &Repo) -> PathBuf {
        Self::local_folder(repo).join("cache")
    }

    /// A JSON file with its format's version.
    fn record_file(&self, path: &str, value: &impl Serialize) -> Result<File> {
        let mut value = json!(value);
        value["format"] = FORMAT.into();
        self.repo.write_file(path, crate::text::inert(&format!("{value:#}\n")).as_bytes())
    }

    /// Moves a ref that only the holder of the skill's lock writes.
    fn advance(&self, name: &str, old: Option<Id>, new: Id) -> Result<()> {
        match self.repo.move_ref(name, old, new)? {
            true => Ok(()),
            false => Err(Error::storage(format!("something else moved {name}")).hint("run the command again")),
        }
    }

    /// Points a local ref at a commit, or removes it.
    fn set_local(&self, kind: &str, commit: Option<Id>) -> Result<()> {
        let name = self.local_ref(kind);
        match commit {
            Some(commit) => self.advance(&name, self.repo.read_ref(&name)?, commit),
            None => self.repo.delete_ref(&name),
        }
    }
}

/// The id in one of our own records.
pub fn id(commit: &str) -> Result<Id> {
    Ok(commit.parse()?)
}

/// A path from the top of a checkout, as git spells it. None if it lies outside.
pub fn git_path(root: &Path, path: &Path) -> Option<String> {
    Some(path.strip_prefix(root).ok()?.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"))
}
