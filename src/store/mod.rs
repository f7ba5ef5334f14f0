//! A skill's records in git. This is the only place that spells a ref name; `docs/storage.md` has the layout.

mod best;
mod local;
mod memory;
mod notes;
mod origin;
mod recorder;
mod run;
mod snapshot;

use std::path::PathBuf;
use std::rc::Rc;

pub use local::{Pace, Plan};
pub use recorder::{Recorder, run_of};
pub use run::{FORMAT, Run, RunRecord};
pub use snapshot::Copy;

use crate::engine::Version;
use crate::error::{Error, Result};
use crate::git::{Id, Repo};
use crate::skill::{Document, Skill};
use crate::text::digest;

const NOTES_REF: &str = "refs/notes/skillopt";
const RUNS: &str = "refs/skillopt/runs";
const LONGEST_NAME: usize = 64;

pub struct Store {
    pub repo: Rc<Repo>,
    /// The skill's part of a ref name.
    pub name: String,
    /// The skill's file, as its tree names it.
    pub file: String,
}

impl Store {
    pub fn new(repo: Rc<Repo>, skill: &Skill) -> Self {
        let name = ref_component(&skill.record_name(repo.root.as_deref().unwrap_or(&repo.common_dir)));
        Self { repo, name, file: skill.file_name() }
    }

    pub fn best_branch(&self) -> String {
        format!("skillopt/{}/best", self.name)
    }

    fn best_ref(&self) -> String {
        format!("refs/heads/{}", self.best_branch())
    }

    pub fn run_ref(&self, run: &str) -> String {
        format!("{RUNS}/{}/{run}", self.name)
    }

    fn adopted_ref(&self) -> String {
        format!("refs/skillopt-local/adopted/{}", self.name)
    }

    pub fn cache_folder(repo: &Repo) -> PathBuf {
        repo.common_dir.join("skillopt").join("cache")
    }

    /// The skill in a commit of its own history.
    pub fn version(&self, commit: Id) -> Result<Version> {
        let text = self.repo.read(commit, &self.file)?.ok_or_else(|| {
            Error::usage(format!("commit {commit} holds no {}", self.file)).hint("name a proposal, a run or `best`")
        })?;
        Ok(Version { commit: commit.to_string(), document: Rc::new(Document::new(text)) })
    }

    /// Moves a ref that only the holder of the skill's lock writes.
    fn advance(&self, name: &str, old: Option<Id>, new: Id) -> Result<()> {
        match self.repo.move_ref(name, old, new)? {
            true => Ok(()),
            false => Err(Error::storage(format!("something else moved {name}")).hint("run the command again")),
        }
    }
}

/// The id in one of our own records.
pub fn id(commit: &str) -> Result<Id> {
    Ok(commit.parse()?)
}

/// A name that is safe in a ref and as a folder. One that had to change gets a hash, to stay distinct.
fn ref_component(name: &str) -> String {
    let safe = |c: char| if c.is_alphanumeric() || "._-".contains(c) { c } else { '-' };
    let cleaned: String = name.chars().map(safe).take(LONGEST_NAME).collect();
    let cleaned = cleaned.replace("..", "-").replace(".lock", "-lock");
    match cleaned.trim_matches(['.', '-']) {
        same if same == name && !name.is_empty() => same.to_owned(),
        "" => digest(name)[..6].to_owned(),
        changed => format!("{changed}-{}", &digest(name)[..6]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_makes_a_valid_and_distinct_ref() {
        let names = ["triage", "CLAUDE.md", "a b", "a-b", "..", "", "-x", "x.lock", "a...b", "@{1}", "../up", "résumé"];
        let components: std::collections::HashSet<String> = names.map(ref_component).into();
        assert_eq!(components.len(), names.len());
        assert!(components.iter().all(|it| git2::Reference::is_valid_name(&format!("refs/heads/{it}/best"))));
        assert!(["triage", "CLAUDE.md", "résumé"].iter().all(|name| components.contains(*name)));
    }
}
