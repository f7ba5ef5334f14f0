//! Taking back the last command that changed something.

use serde::Serialize;

use super::Context;
use crate::error::{Error, Result};
use crate::report;
use crate::store::{Store, Undone};

pub enum Undo {
    /// An undo of this skill was killed after it had done its work.
    Finished(String),
    /// One for each skill that the command changed.
    Steps(Vec<UndoneStep>),
}

#[derive(Serialize)]
pub struct UndoneStep {
    pub skill: String,
    /// The command.
    pub undone: String,
    pub file: Option<String>,
    pub merged: bool,
    pub uncommitted: bool,
    pub best: Option<String>,
    pub pin: Option<String>,
    #[serde(skip)]
    pub had_decisions: bool,
}

pub fn undo(context: &Context, skill: Option<&str>) -> Result<Undo> {
    let stores: Vec<Store> = match context.repo.as_ref().filter(|_| skill.is_none()) {
        Some(repo) => Store::with_steps(repo)?.iter().map(|name| Store::named(repo, name)).collect(),
        None => context.subjects(skill)?.into_iter().map(|subject| subject.store).collect(),
    };
    let repo = stores.first().map(|it| &it.repo).or(context.repo.as_ref());
    if let Some(skill) = repo.map(Store::finish_killed_undo).transpose()?.flatten() {
        return Ok(Undo::Finished(skill));
    }
    let mut steps = Vec::new();
    for store in &stores {
        steps.extend(store.last_step()?.map(|(_, step)| (step, store)));
    }
    steps.sort_by_key(|(step, _)| std::cmp::Reverse(step.at));
    let (last, _) = steps.first().ok_or_else(nothing)?;
    let together = steps
        .iter()
        .enumerate()
        .filter(|(at, (step, _))| *at == 0 || (step.batch.is_some() && step.batch == last.batch));
    together.map(|(_, (_, store))| undo_last(context, store)).collect::<Result<_>>().map(Undo::Steps)
}

fn nothing() -> Error {
    Error::usage("there is nothing to undo")
        .hint("it takes back an adopt, rollback, pin, reject or change to a task file of this clone")
}

fn undo_last(context: &Context, store: &Store) -> Result<UndoneStep> {
    let _attempt = store.begin("undo")?;
    let (entry, step) = store.last_step()?.ok_or_else(nothing)?;
    let Undone { step, is_merged, is_uncommitted, best } = store.undo(entry, step)?;
    if step.head.is_some() && !is_uncommitted {
        report::note("no commit was removed, as it is pushed or is not the last; commit the file to finish");
    }
    Ok(UndoneStep {
        skill: store.name.clone(),
        undone: step.command,
        file: step.file.map(|file| context.shown(&file)),
        merged: is_merged,
        uncommitted: is_uncommitted,
        best: best.map(|best| best.to_string()),
        pin: step.pin,
        had_decisions: !step.decisions.is_empty(),
    })
}
