//! Lessons on their way between a clone's diary and the team's pool.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::json;

use super::lessons::commit_of_then;
use crate::app::{Context, Subject};
use crate::error::{Error, Result};
use crate::harvest::{Episode, Reception};
use crate::store::{Diary, Lesson, Pool, Pooled, SharedLesson};
use crate::tasks::{TaskFile, task_of};
use crate::text::digest;

/// Half of what a diary holds, so that a team's lessons cannot push out a person's own.
const MOST_FETCHED: usize = 1000;

#[derive(Default, Serialize)]
pub struct PoolChanges {
    pub received: usize,
    pub sent: usize,
    pub withdrawn: usize,
    #[serde(skip)]
    pub refused: BTreeMap<String, Error>,
}

pub fn exchange(context: &Context, remote: &str, sends: bool) -> Result<PoolChanges> {
    let repo = context.repository()?;
    let pool = Pool::open(repo, remote)?;
    let is_concerned =
        |it: &Lesson| it.pooled.is_some() || (sends && it.row.as_ref().is_some_and(|row| row["reviewed"] == true));
    if pool.refs.is_empty() && !Diary::read(repo)?.lessons.iter().any(is_concerned) {
        return Ok(PoolChanges::default());
    }
    let _lock = Diary::lock(repo)?;
    let mut diary = Diary::read(repo)?;
    let subjects = context.present_and_awaited()?;
    let mut pooling = Pooling { context, pool, remote: digest(remote), subjects, changes: PoolChanges::default() };
    pooling.receive(&mut diary)?;
    if sends {
        pooling.send(&mut diary)?;
    }
    diary.write(repo).map(|()| pooling.changes)
}

struct Pooling<'a> {
    context: &'a Context,
    pool: Pool<'a>,
    remote: String,
    subjects: Vec<Subject>,
    changes: PoolChanges,
}

impl Pooling<'_> {
    fn receive(&mut self, diary: &mut Diary) -> Result<()> {
        let is_withdrawn =
            |it: &Pooled| it.is_fetched && it.remote == self.remote && !self.pool.refs.contains_key(&it.name);
        self.changes.withdrawn +=
            diary.lessons.extract_if(.., |it| it.pooled.as_ref().is_some_and(is_withdrawn)).count();

        let known: HashSet<&str> =
            diary.lessons.iter().filter_map(|it| Some(it.pooled.as_ref()?.name.as_str())).collect();
        let subject_of = |name: &str| self.subjects.iter().find(|it| Pool::skill_of(name) == Some(&it.store.name));
        let new = self.pool.refs.keys().filter(|name| !known.contains(name.as_str()));
        let wanted = new.filter_map(|name| Some((name.as_str(), subject_of(name)?)));
        let (names, subjects): (Vec<&str>, Vec<&Subject>) =
            wanted.take(MOST_FETCHED.saturating_sub(known.len())).unzip();
        for ((name, subject), lesson) in names.iter().zip(subjects).zip(self.pool.fetch(&names)?) {
            match lesson {
                Ok(lesson) => {
                    let pooled = Pooled { remote: self.remote.clone(), name: (*name).to_owned(), is_fetched: true };
                    diary.lessons.push(fetched(lesson, subject, pooled));
                    self.changes.received += 1;
                }
                Err(error) => _ = self.changes.refused.insert((*name).to_owned(), error),
            }
        }
        Ok(())
    }

    fn send(&mut self, diary: &mut Diary) -> Result<()> {
        let mut updates = BTreeMap::new();
        let mut places = Vec::new();
        for subject in &self.subjects {
            let own = diary.lessons.iter().enumerate().filter(|(_, it)| it.skill == subject.skill.file);
            let mut own = own.filter(|(_, it)| it.pooled.as_ref().is_none_or(|it| !it.is_fetched)).peekable();
            let accepted = if own.peek().is_some() { self.prompts_in_task_file(subject)? } else { HashSet::new() };
            for (at, lesson) in own {
                let shared = self.shared(lesson)?.filter(|it| accepted.contains(&it.prompt));
                let name = shared.as_ref().map(|it| Pool::name(&subject.store.name, it));
                // One that is dropped is withdrawn, and one that has changed is replaced.
                let earlier = lesson.pooled.as_ref().map(|it| &it.name).filter(|it| Some(*it) != name.as_ref());
                if let Some(earlier) =
                    earlier.filter(|it| self.pool.refs.contains_key(*it) && (lesson.row.is_none() || name.is_some()))
                {
                    updates.insert(earlier.clone(), None);
                }
                updates
                    .extend(name.clone().filter(|name| !self.pool.refs.contains_key(name)).map(|name| (name, shared)));
                places.extend(name.map(|name| (at, name)));
            }
        }
        let updates = Vec::from_iter(updates);
        let refused = self.pool.push(&updates)?;
        for (name, lesson) in &updates {
            match (refused.get(name), lesson) {
                (Some(reason), _) => {
                    let error =
                        Error::storage(reason).hint("check your right to push there, and the hooks on both sides");
                    self.changes.refused.insert(name.clone(), error);
                }
                (None, Some(_)) => self.changes.sent += 1,
                (None, None) => self.changes.withdrawn += 1,
            }
        }
        for (at, name) in places.into_iter().filter(|(_, name)| !refused.contains_key(name)) {
            diary.lessons[at].pooled = Some(Pooled { remote: self.remote.clone(), name, is_fetched: false });
        }
        Ok(())
    }

    /// `tasks review` puts what a person accepts there. What they have since taken out again stays in this clone.
    fn prompts_in_task_file(&self, subject: &Subject) -> Result<HashSet<String>> {
        let path = subject.task_path(&subject.usual_config()?, &self.context.surroundings.cwd);
        Ok(TaskFile::read(&path).into_iter().flat_map(|file| file.tasks).map(|task| task.prompt).collect())
    }

    fn shared(&self, lesson: &Lesson) -> Result<Option<SharedLesson>> {
        let task =
            lesson.row.as_ref().and_then(task_of).filter(|task| !task.is_unreviewed && lesson.episode.has_fault());
        let Some(mut task) = task else { return Ok(None) };
        task.checks.retain(SharedLesson::may_have);
        let commit = commit_of_then(self.context.repository()?, &lesson.episode)?.map(|commit| commit.to_string());
        Ok(Some(SharedLesson {
            id: task.id,
            prompt: task.prompt,
            preamble: task.preamble,
            checks: task.checks,
            rubric: task.rubric,
            commit,
        }))
    }
}

fn fetched(lesson: SharedLesson, subject: &Subject, pooled: Pooled) -> Lesson {
    let id = format!("p-{}", &digest(&pooled.name)[..10]);
    let row = json!({
        "id": id, "prompt": lesson.prompt, "preamble": lesson.preamble, "checks": lesson.checks, "rubric": lesson.rubric,
        "origin": "mined", "reviewed": true,
    });
    let episode = Episode {
        id,
        request: lesson.prompt,
        outcome: Reception::Fail,
        // A person has vouched for it, which counts as much as a fix that was approved.
        is_fixed: true,
        times: 1,
        used_tools: lesson.commit.is_some(),
        commit: lesson.commit,
        group: lesson.id,
        source: "pool".into(),
        project: subject.root.to_string_lossy().into_owned(),
        at: jiff::Timestamp::now(),
        ..Episode::default()
    };
    Lesson { episode, skill: subject.skill.file.clone(), row: Some(row), is_new: true, pooled: Some(pooled) }
}
