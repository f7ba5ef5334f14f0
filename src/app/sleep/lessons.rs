//! From the day's episodes to each skill's tasks for the night.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::app::{Context, Subject};
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Role};
use crate::git::{Id, Repo};
use crate::harvest::{Episode, Exchange, Reception};
use crate::store::{Diary, Lesson};
use crate::tasks::writer;
use crate::tasks::{Task, TaskFile, task_of};
use crate::text::likeness;

/// Older tasks that are replayed beside the new ones, and approved replies that watch for harm.
const MOST_OLD: usize = 24;
const MOST_APPROVED: usize = 3;

/// Whether an episode could teach or guard anything, and the diary lacks some of it.
pub fn is_news(diary: &Diary, episode: &Episode) -> bool {
    let is_known = |it: &Lesson| it.episode.id == episode.id && !episode.adds_to(&it.episode);
    (episode.has_fault() || episode.outcome == Reception::Success) && !diary.lessons.iter().any(is_known)
}

/// Notes a verdict on each exchange, and saves it at once: the next night's batches may be others, which the cache lacks.
pub async fn read(evaluator: &Evaluator, exchanges: &[&Exchange], diary: &mut Diary, repo: &Repo) -> Result<(), Halt> {
    // An exchange may take 700 tokens.
    let fitting = (evaluator.caller.spec(Role::Optimizer).window() as usize / 1000).clamp(1, writer::EXCHANGES_A_CALL);
    let diary = std::cell::RefCell::new(diary);
    let read = async |batch: &[&Exchange]| {
        let verdicts = writer::verdicts(evaluator, batch).await?;
        let mut diary = diary.borrow_mut();
        diary.verdicts.extend(batch.iter().map(|it| it.key.clone()).zip(verdicts));
        Ok(diary.write(repo)?)
    };
    evaluator.together(exchanges.chunks(fitting).map(read)).await.map(drop)
}

/// Writes a lesson for each episode, also where a halt cuts the rest short.
pub async fn mine(evaluator: Option<&Evaluator>, news: Vec<(Episode, PathBuf)>, diary: &mut Diary) -> Result<(), Halt> {
    let lessons = std::cell::RefCell::new(Vec::new());
    let learn = async |(mut episode, skill): (Episode, PathBuf)| {
        let row = match evaluator.filter(|_| episode.has_fault()) {
            Some(evaluator) => writer::mine(evaluator, &episode).await?.map_err(|reason| {
                evaluator.caller.give_up(
                    Role::Optimizer,
                    &reason,
                    "check the model, and run `git skillopt sleep` again",
                )
            })?,
            None => Some(episode.row()),
        };
        if let Some(earlier) = diary.lessons.iter().find(|it| it.episode.is_like(&episode)) {
            episode.group = earlier.episode.group.clone();
        }
        lessons.borrow_mut().push(Lesson {
            is_new: episode.has_fault(),
            episode,
            skill,
            row,
            pooled: None,
            is_untrusted: false,
        });
        Ok(())
    };
    let mined = match evaluator {
        Some(evaluator) => evaluator.together(news.into_iter().map(learn)).await,
        None => futures_util::future::try_join_all(news.into_iter().map(learn)).await,
    };
    for mut lesson in lessons.into_inner() {
        let earlier = diary.lessons.iter_mut().find(|it| it.episode.id == lesson.episode.id);
        lesson.pooled = earlier.and_then(|it| it.pooled.take());
        diary.lessons.retain(|it| it.episode.id != lesson.episode.id);
        diary.lessons.push(lesson);
    }
    mined.map(drop)
}

/// The skills with a new correction that has recurred, or whose fix the person approved. One remark may be a fluke.
pub fn due(diary: &Diary) -> Vec<PathBuf> {
    let mut by_skill: BTreeMap<&Path, Vec<&Lesson>> = BTreeMap::new();
    for lesson in diary.lessons.iter().filter(|it| it.row.is_some() && !it.is_untrusted && it.episode.has_fault()) {
        by_skill.entry(&lesson.skill).or_default().push(lesson);
    }
    let weight = |it: &&Lesson| it.episode.weight();
    by_skill.retain(|_, lessons| lessons.iter().any(|it| it.is_new) && lessons.iter().map(weight).sum::<usize>() >= 2);
    by_skill.into_keys().map(Path::to_owned).collect()
}

/// The new tasks of a skill, and the older ones that are most like them.
pub fn tasks(context: &Context, subject: &Subject, diary: &Diary, has_workspace: bool) -> Result<Vec<Task>> {
    let own = diary.lessons.iter().filter(|it| it.skill == subject.skill.file && it.row.is_some() && !it.is_untrusted);
    let (mut chosen, mut old): (Vec<&Lesson>, Vec<&Lesson>) = own.partition(|it| it.is_new);
    let nearness =
        |it: &Lesson| chosen.iter().map(|new| likeness(&new.episode.request, &it.episode.request)).fold(0.0, f64::max);
    old.sort_by(|a, b| nearness(b).total_cmp(&nearness(a)));
    for (has_fault, most) in [(true, MOST_OLD), (false, MOST_APPROVED)] {
        chosen.extend(old.iter().filter(|it| it.episode.has_fault() == has_fault).take(most));
    }
    let mut tasks = Vec::new();
    let accepted = in_task_file(context, subject)?;
    for Lesson { episode, row, .. } in chosen {
        let Some(task) = row.as_ref().and_then(task_of) else { continue };
        let mut task = as_edited(&task, &accepted).unwrap_or(task);
        if has_workspace {
            task.commit = commit_of_then(context.repository()?, episode)?.map(|commit| commit.to_string());
        }
        if task.commit.is_none() {
            // With no project to work in there is no work to check, and the rubric judges what it says it would do.
            task.checks.retain(|check| check.on.is_none());
        }
        tasks.push(Task { group: Some(episode.group.clone()), split: None, ..task });
    }
    Ok(tasks)
}

pub fn in_task_file(context: &Context, subject: &Subject) -> Result<Vec<Task>> {
    let path = subject.task_path(&subject.usual_config()?, &context.surroundings.cwd);
    Ok(TaskFile::read(&path).map(|file| file.tasks).unwrap_or_default())
}

/// A lesson as the person has it in their task file, where `tasks review` puts what they accept. None if it is not there.
pub fn as_edited(lesson: &Task, accepted: &[Task]) -> Option<Task> {
    let same =
        accepted.iter().find(|it| it.id == lesson.id).or_else(|| accepted.iter().find(|it| it.prompt == lesson.prompt));
    let Task { prompt, preamble, checks, rubric, .. } = same.filter(|_| !lesson.is_unreviewed)?.clone();
    Some(Task { prompt, preamble, checks, rubric, ..lesson.clone() })
}

/// The commit at which an agent worked on this repository's files, if it did.
pub fn commit_of_then(repo: &Repo, episode: &Episode) -> Result<Option<Id>> {
    if !episode.used_tools || !repo.root.as_ref().is_some_and(|root| Path::new(&episode.project).starts_with(root)) {
        return Ok(None);
    }
    let named = episode.commit.as_ref().and_then(|id| id.parse().ok()).filter(|id| repo.commit(*id).is_ok());
    named.map_or_else(|| repo.head_at(episode.at), |id| Ok(Some(id)))
}
