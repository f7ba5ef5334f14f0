//! A team's reviewed lessons, each a commit of its own on the remote. A clone keeps those that it fetches in its diary.

use std::collections::BTreeMap;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::inspect::blame_remote;
use super::names::{LESSONS, LOCAL, is_safe};
use super::{Store, local};
use crate::error::{Error, Result};
use crate::git::{Id, Repo};
use crate::tasks::{Check, CheckOp, Rubric};
use crate::text::digest;

const LESSON_FILE: &str = "lesson.json";
/// A request is at most 16 KiB.
const LARGEST_LESSON: u64 = 128 * 1024;

/// All that leaves a clone of a lesson: the task that a person has read and accepted.
#[derive(Serialize, Deserialize)]
pub struct SharedLesson {
    pub id: String,
    pub prompt: String,
    pub preamble: String,
    pub checks: Vec<Check>,
    pub rubric: Option<Rubric>,
    /// The commit in which an agent does it again.
    pub commit: Option<String>,
}

impl SharedLesson {
    /// A night runs unattended, so a lesson may have only checks that read text.
    pub fn may_have(check: &Check) -> bool {
        matches!(
            check.op,
            CheckOp::Contains
                | CheckOp::NotContains
                | CheckOp::Section
                | CheckOp::MaxChars
                | CheckOp::MinChars
                | CheckOp::Regex
        )
    }
}

pub struct Pool<'a> {
    /// It need name no skill.
    store: Store,
    remote: &'a str,
    /// The lessons' refs on the remote.
    pub refs: BTreeMap<String, Id>,
    _lock: local::Lock,
}

impl<'a> Pool<'a> {
    pub fn open(repo: &Rc<Repo>, remote: &'a str) -> Result<Self> {
        let _lock = local::wait_for(repo, "sharing")?;
        let mut refs = repo.remote_refs(remote, &[&format!("{LESSONS}/*")])?;
        refs.retain(|name, _| Self::skill_of(name).is_some());
        Ok(Self { store: Store::named(repo, ""), remote, refs, _lock })
    }

    pub fn name(skill: &str, lesson: &SharedLesson) -> String {
        format!("{LESSONS}/{skill}/{}", digest(lesson))
    }

    pub fn skill_of(name: &str) -> Option<&str> {
        let (skill, leaf) = name.strip_prefix(LESSONS)?.strip_prefix('/')?.split_once('/')?;
        (is_safe(skill) && is_safe(leaf)).then_some(skill)
    }

    pub fn fetch(&self, names: &[&str]) -> Result<Vec<Result<SharedLesson>>> {
        let repo = &self.store.repo;
        let staging = format!("{LOCAL}/staging/");
        let pairs: Vec<(&str, String)> =
            names.iter().enumerate().map(|(at, name)| (*name, format!("{staging}{at}"))).collect();
        if pairs.is_empty() {
            return Ok(Vec::new());
        }
        repo.delete_refs(&repo.refs(&staging)?)?;
        repo.fetch(self.remote, &pairs)?;
        let lessons = pairs.iter().map(|(_, place)| self.read(place).map_err(blame_remote)).collect();
        repo.delete_refs(&repo.refs(&staging)?).map(|()| lessons)
    }

    fn read(&self, staged: &str) -> Result<SharedLesson> {
        let repo = &self.store.repo;
        let refusal = |fault: &str| Error::usage(fault).hint("ask whoever pushed it to remove it from the remote");
        let commit =
            repo.read_ref(staged)?.filter(|id| repo.commit(*id).is_ok()).ok_or_else(|| refusal("it is no commit"))?;
        let file = repo.entry(commit, LESSON_FILE)?.ok_or_else(|| refusal("it holds no lesson"))?;
        if repo.size(file.blob)? > LARGEST_LESSON {
            return Err(refusal("the lesson is over the limit of 128 KiB"));
        }
        let lesson: SharedLesson = self.store.read(commit, LESSON_FILE)?;
        if lesson.checks.iter().all(SharedLesson::may_have) {
            Ok(lesson)
        } else {
            Err(refusal("it has a check that no lesson may have"))
        }
    }

    /// Adds each lesson, or removes the ref for None. Returns those that were refused, with the reasons.
    pub fn push(&self, lessons: &[(String, Option<SharedLesson>)]) -> Result<BTreeMap<String, String>> {
        let repo = &self.store.repo;
        let commit = |lesson: &SharedLesson| {
            let tree = repo.write_tree(None, &[self.store.record_file(LESSON_FILE, lesson)?])?;
            repo.write_commit(tree, &[], "Pool a reviewed lesson\n", jiff::Timestamp::now())
        };
        let update = |(name, lesson): &(String, Option<SharedLesson>)| {
            Ok((name.clone(), lesson.as_ref().map(commit).transpose()?))
        };
        repo.push(self.remote, &lessons.iter().map(update).collect::<Result<Vec<_>>>()?)
    }
}
