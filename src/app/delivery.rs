//! Bringing a version to the person: what `adopt`, `rollback --adopt` and `review` share.

use super::{Context, Subject};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::report::{self, message::Message};
use crate::skill::bundle;
use crate::store::{Blend, RUN_TRAILER, Store, UndoStep, WorkingCopy};

/// The merged text, or else the refusal. `place` is where the person's changes are.
pub fn merged<'b>(subject: &Subject, blend: &'b Blend, place: &str) -> Result<&'b str> {
    blend.text.as_deref().ok_or_else(|| {
        let skill = &subject.argument;
        Error::usage("your changes clash with the trained version, so nothing was written")
            .at(place)
            .hint(format!("see both with `git skillopt diff {skill}` and merge by hand, or train again from your copy"))
    })
}

/// A proposal's label is that of the same text on `best`, if it ever got there.
pub fn label(store: &Store, version: Id) -> Result<String> {
    Ok(match (store.label(version)?, store.arrival(&store.text(version)?)?) {
        (Some(label), _) | (_, Some((_, Some(label)))) => label,
        (_, Some((_, None))) => "chosen".into(),
        (None, None) => store.label_of_proposal(version)?.into(),
    })
}

/// The message of a commit that turns `before` into `after` on the strength of `version`. It tells of the runs that
/// wrote the edits, and of the one that last measured them, which `run` may name.
pub fn message(store: &Store, version: Id, before: &str, after: &str, run: Option<&str>) -> Result<Message> {
    let lineage = store.lineage(&[version])?;
    let vetoes = store.vetoes()?;
    let is_new = |change: &crate::skill::Change| change.is_in(after) && !change.is_in(before);
    let gained: Vec<_> = lineage.iter().rev().filter(|edit| is_new(&edit.change)).cloned().collect();
    let mut names: Vec<String> = gained.iter().map(|edit| edit.run.clone()).collect();
    names.extend(store.repo.commit(version)?.trailer(RUN_TRAILER).map(str::to_owned));
    let offering = store.offer()?.filter(|(_, proposal)| *proposal == version).map(|(record, _)| record.run);
    names.extend(run.map(str::to_owned).or(offering));
    names.sort();
    names.dedup();
    let mut runs = Vec::new();
    for run in names.iter().rev().filter_map(|name| store.run(name).transpose()) {
        let run = run?;
        let scored = run.record.proposal()?.map(|proposal| store.text(proposal)).transpose()?;
        runs.push(report::message::SourceRun {
            is_exact: scored.as_deref() == Some(after),
            rounds: store.rounds(&run)?,
            rollouts: store.rollouts(&run)?,
            record: run.record,
        });
    }
    let lost =
        vetoes.into_iter().filter(|veto| veto.edit.change.is_in(before) && !veto.edit.change.is_in(after)).collect();
    let label = label(store, version)?;
    let story = report::message::Story { skill: &store.name, label: &label, gained, lost, runs };
    Ok(story.message(Store::trailers(version, &label)))
}

pub struct Delivery<'a> {
    pub copy: &'a WorkingCopy<'a>,
    pub text: &'a str,
    /// What the evidence is about.
    pub version: Id,
    /// What a later merge takes as its base.
    pub base: Id,
    pub commits: bool,
}

impl Delivery<'_> {
    pub fn ensure_possible(subject: &Subject, commits: bool) -> Result<()> {
        match commits && subject.store.path.is_none() {
            true => {
                Err(Error::usage("the skill is in no repository, so it cannot be committed").hint("leave out --commit"))
            }
            false => Ok(()),
        }
    }

    /// Writes the file, and returns the commit that it made, if it made one.
    pub fn write(&self, subject: &Subject, mut step: UndoStep) -> Result<Option<Id>> {
        let store = &subject.store;
        let is_changed = self.text != self.copy.text;
        let head = if self.commits { store.repo.resolve("HEAD")? } else { None };
        let committed = head.map(|head| store.text_on(head)).transpose()?.flatten().unwrap_or_default();
        let path = store.path.as_ref().filter(|_| self.commits && committed != self.text);
        step.head = head.filter(|_| path.is_some()).map(|head| head.to_string());
        if is_changed || path.is_some() {
            store.plan_skill(
                &mut step,
                &subject.skill.file,
                [&self.copy.text, self.text].map(|text| self.copy.on_disk(text)),
            )?;
            store.log(&mut step)?;
        }
        if is_changed {
            self.copy.write(self.text)?;
        }
        store.mark_adopted(self.base)?;
        let Some(path) = path else { return Ok(None) };
        // Another file with changes of the person's alone is theirs to commit.
        let trained = store.trained_files(self.version)?;
        let mut files = bundle::changed(&committed, self.text);
        let kept = bundle::files(self.text);
        let removed = bundle::files(&self.copy.text).into_iter().filter(|(file, _)| !kept.contains_key(file));
        files.retain(|(file, _)| committed.is_empty() || file.is_empty() || trained.contains(*file));
        files.extend(removed.filter(|(file, _)| bundle::files(&committed).contains_key(file)));
        let paths: Vec<String> = files.iter().map(|(file, _)| bundle::place(path, file)).collect();
        if paths.is_empty() {
            return Ok(None);
        }
        store.repo.commit_files(&paths, &message(store, self.version, &committed, self.text, None)?.whole()).map_err(
            |error| {
                error.hint(format!(
                    "the file is written; commit it yourself, or run `git skillopt undo {}`",
                    subject.argument
                ))
            },
        )?;
        store.repo.resolve("HEAD")
    }
}

/// Where a file that was just written stands in git.
pub enum Written {
    Committed(Id),
    /// With the path to give `git add`.
    Uncommitted(String),
    /// It is as `HEAD` has it, or in no repository.
    Settled,
}

impl Written {
    pub fn of(context: &Context, subject: &Subject, commit: Option<Id>) -> Self {
        let skill = &subject.skill;
        let store = &subject.store;
        let has_others = store.copy(skill).is_ok_and(|copy| bundle::parts(&copy.text).len() > 1);
        let is_committed = || {
            let at_head = store.repo.resolve("HEAD").ok().flatten().and_then(|head| store.text_on(head).ok()?);
            let now = context.subject_at(&skill.file).and_then(|now| Ok(now.store.copy(&now.skill)?.text));
            at_head.is_some() && at_head == now.ok()
        };
        match commit {
            Some(commit) => Self::Committed(commit),
            None if store.path.is_none() || is_committed() => Self::Settled,
            None => Self::Uncommitted(context.shown(if has_others { skill.folder() } else { &skill.file })),
        }
    }
}
