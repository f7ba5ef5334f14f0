//! Lessons on their way between a clone's diary and the team's pool.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::json;

use super::lessons::{as_edited, commit_of_then, in_task_file};
use crate::app::{Context, Subject};
use crate::config::{self, Grant, Trust};
use crate::error::{Error, Result};
use crate::harvest::{Episode, Reception};
use crate::report;
use crate::store::{Diary, Lesson, Pool, Pooled, SharedLesson};
use crate::tasks::{Task, task_of};
use crate::text::{count, digest, json, one_line};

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

/// The trust that a teammate's lesson needs, since a night has an agent carry out its request with nobody watching.
pub fn grant(lesson: &Lesson) -> Option<Grant> {
    let row = lesson.row.as_ref().filter(|_| lesson.pooled.as_ref().is_some_and(|it| it.is_fetched))?;
    let request = [&row["preamble"], &row["prompt"]].map(|text| text.as_str().unwrap_or_default()).join(" ");
    Some(Grant::code(format!("the pooled request {}", json(&one_line(&request, usize::MAX))), &[json(row)]))
}

pub fn hold_back_untrusted(context: &Context, diary: &mut Diary) -> Result<()> {
    let trust = Trust::new(&config::data_folder()?, &context.repository()?.common_dir);
    let mut held = Vec::new();
    for lesson in &mut diary.lessons {
        let lacking = grant(lesson).filter(|grant| !trust.covers(grant));
        lesson.is_untrusted = lacking.is_some();
        held.extend(lacking.map(|grant| format!("\n  {}: {}", lesson.episode.id, grant.description)));
    }
    if !held.is_empty() {
        report::warn(&format!(
            "left out, as you have not trusted them: {} of your team's{}",
            count(held.len(), "lesson"),
            held.concat()
        ));
        report::hint(
            "read them, then run `git skillopt trust`, or drop one with `git skillopt tasks review --drop ID`",
        );
    }
    Ok(())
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
            let accepted = if own.peek().is_some() { in_task_file(self.context, subject)? } else { Vec::new() };
            for (at, lesson) in own {
                let shared = self.shared(lesson, &accepted)?;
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

    /// One that the person has taken out of their task file again stays in this clone.
    fn shared(&self, lesson: &Lesson, accepted: &[Task]) -> Result<Option<SharedLesson>> {
        let task = lesson.row.as_ref().and_then(task_of).filter(|_| lesson.episode.has_fault());
        let Some(mut task) = task.and_then(|task| as_edited(&task, accepted)) else { return Ok(None) };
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
    Lesson {
        episode,
        skill: subject.skill.file.clone(),
        row: Some(row),
        is_new: true,
        pooled: Some(pooled),
        is_untrusted: false,
    }
}
