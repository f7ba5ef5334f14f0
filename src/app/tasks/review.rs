//! A person's verdict on each task that a model wrote or mined.

use std::collections::HashSet;
use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::adding::{append, destination};
use crate::app::{Context, Subject};
use crate::error::Result;
use crate::store::{Diary, Store, UserFile};
use crate::tasks::{LARGEST_FILE, task_of};
use crate::text::{json, read_text};

pub enum Choice {
    /// With the row as the person left it.
    Accept(Value),
    Drop,
    Later(Value),
}

pub struct TaskReview<'a> {
    pub choose: &'a mut dyn FnMut(&str, Value) -> Choice,
    /// Lessons to drop though they were accepted before.
    pub withdrawn: &'a [String],
    pub tally: Tally,
    /// The ids of the drafts and lessons that it has come across.
    pub seen: HashSet<String>,
}

#[derive(Default, Serialize)]
pub struct Tally {
    pub accepted: usize,
    pub dropped: usize,
    pub waiting: usize,
}

fn is_unreviewed(row: &Value) -> bool {
    task_of(row).is_some_and(|task| task.is_unreviewed)
}

impl TaskReview<'_> {
    /// The drafts in a skill's task file, and then its lessons in the diary.
    pub fn of_skill(&mut self, context: &Context, subject: &Subject) -> Result<()> {
        let file = subject.task_path(&subject.usual_config()?, &context.surroundings.cwd);
        let is_jsonl = file.is_file() && file.extension().is_some_and(|extension| extension == "jsonl");
        if is_jsonl {
            self.of_file(&file, || Ok(subject.store.clone()))?;
        }
        let Some(repo) = &context.repo else { return Ok(()) };
        let _lock = Diary::lock(repo)?;
        let mut diary = Diary::read(repo)?;
        let (mut accepted, mut withdrawn) = (Vec::new(), Vec::new());
        for lesson in diary.lessons.iter_mut().filter(|it| it.skill == subject.skill.file) {
            self.seen.insert(lesson.episode.id.clone());
            if let Some(row) = lesson.row.take_if(|row| is_unreviewed(row)) {
                lesson.row = self.decide(row);
                let task = |row: &Value| json!({"id": row["id"], "prompt": row["prompt"], "preamble": row["preamble"], "checks": row["checks"], "rubric": row["rubric"], "origin": "mined"});
                accepted.extend(lesson.row.iter().filter(|row| !is_unreviewed(row)).map(task));
            } else if lesson.row.take_if(|_| self.withdrawn.contains(&lesson.episode.id)).is_some() {
                self.tally.dropped += 1;
                withdrawn.push(lesson.episode.id.clone());
            }
        }
        if !withdrawn.is_empty() && is_jsonl {
            let is_kept = |line: &&str| {
                serde_json::from_str::<Value>(line).map_or(true, |row| withdrawn.iter().all(|id| row["id"] != *id))
            };
            let kept: String = read_text(&file, LARGEST_FILE)?.split_inclusive('\n').filter(is_kept).collect();
            UserFile::read(&file)?.write(&kept, &subject.store, "review of tasks")?;
        }
        if !accepted.is_empty() {
            append(subject, &destination(subject, None, None)?, accepted, "review of tasks")?;
        }
        diary.write(repo)
    }

    /// `store` is where the change can be undone from.
    pub fn of_file(&mut self, file: &Path, store: impl FnOnce() -> Result<Store>) -> Result<()> {
        let read = UserFile::read(file)?;
        let mut new = String::new();
        for line in read_text(file, LARGEST_FILE)?.split_inclusive('\n') {
            match serde_json::from_str(line).ok().filter(is_unreviewed) {
                Some(row) => new.extend(self.decide(row).map(|row| json(&row) + &line[line.trim_end().len()..])),
                None => new += line,
            }
        }
        if self.tally.accepted + self.tally.dropped > 0 {
            read.write(&new, &store()?, "review of tasks")?;
        }
        Ok(())
    }

    /// The row as it is to be kept, or None if it is dropped.
    fn decide(&mut self, row: Value) -> Option<Value> {
        let id = row["id"]
            .as_str()
            .map_or_else(|| format!("t-{}", &task_of(&row).unwrap_or_default().key()[..10]), str::to_owned);
        self.seen.insert(id.clone());
        match (self.choose)(&id, row) {
            Choice::Accept(mut row) => {
                self.tally.accepted += 1;
                row["reviewed"] = true.into();
                Some(row)
            }
            Choice::Drop => {
                self.tally.dropped += 1;
                None
            }
            Choice::Later(row) => {
                self.tally.waiting += 1;
                Some(row)
            }
        }
    }
}
