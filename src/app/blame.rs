//! Who wrote each line of a skill, and why.

use std::collections::HashSet;

use serde::Serialize;

use super::Subject;
use crate::error::{Error, Result};
use crate::record::{LoggedRollout, Ruling, Step};
use crate::report;
use crate::skill::bundle;
use crate::store::{RunRecord, Store, TrainedEdit};

const MOST_FAILURES: usize = 3;

pub struct Blame {
    pub lines: Vec<BlamedLine>,
    pub edits: Vec<BlamedEdit>,
}

/// With neither an author nor a run, it is not committed.
#[derive(Serialize)]
pub struct BlamedLine {
    pub line: usize,
    pub text: String,
    pub commit: Option<String>,
    pub author: Option<String>,
    #[serde(skip)]
    pub date: Option<String>,
    pub run: Option<String>,
}

pub struct BlamedEdit {
    pub edit: TrainedEdit,
    /// None if its run was pruned or never fetched.
    pub record: Option<RunRecord>,
    /// None for a person's rewording too.
    pub ruling: Option<Ruling>,
    pub failures: Vec<LoggedRollout>,
}

/// `file` is another of the skill's files than its main one.
pub fn blame(subject: &Subject, file: Option<&str>) -> Result<Blame> {
    let store = &subject.store;
    let copy = subject.store.copy(&subject.skill)?;
    let files = bundle::files(&copy.text);
    let file = file.filter(|it| *it != store.file);
    let text = *files.get(file.unwrap_or_default()).ok_or_else(|| {
        let names: Vec<String> = files.keys().map(|path| bundle::place(&store.file, path)).collect();
        Error::usage("the skill has no such text file").hint(format!("name one of: {}", names.join(", ")))
    })?;
    let path = store.path.as_ref().map(|main| bundle::place(main, file.unwrap_or_default()));
    let people = path.map_or(Ok(Vec::new()), |path| store.repo.blame(&path))?;
    let mut edits = store.known_edits()?;
    edits.retain(|edit| edit.change.is_in(text));
    if store.repo.is_shallow() {
        report::note("this clone is shallow, so its history is partial and old lines go to its first commit");
    }
    let mut blame = Blame { lines: Vec::new(), edits: Vec::new() };
    for (at, line) in text.lines().enumerate() {
        let edit = edits.iter().find(|edit| edit.change.wrote(line));
        let person = people.get(at).filter(|it| it.commit.is_some() && edit.is_none());
        blame.lines.push(BlamedLine {
            line: at + 1,
            text: line.to_owned(),
            commit: edit.map(|it| it.commit).or(person.and_then(|it| it.commit)).map(|commit| commit.to_string()),
            author: person.map(|it| it.author.clone()),
            date: person.map(|it| it.at.strftime("%F").to_string()),
            run: edit.map(|it| it.run.clone()),
        });
        if let Some(edit) = edit.filter(|edit| blame.edits.iter().all(|known| known.edit.commit != edit.commit)) {
            blame.edits.push(background(store, edit)?);
        }
    }
    Ok(blame)
}

fn background(store: &Store, edit: &TrainedEdit) -> Result<BlamedEdit> {
    let bare = BlamedEdit { edit: edit.clone(), record: None, ruling: None, failures: Vec::new() };
    let Some(run) = store.run(&edit.run)? else { return Ok(bare) };
    let commit = edit.commit.to_string();
    let traces = store.rollouts(&run)?;
    let rounds = store.rounds(&run)?;
    let is_its = |ruling: &&Ruling| ruling.commit.as_ref() == Some(&commit);
    let Some((at, ruling)) = rounds.iter().enumerate().find_map(|(at, it)| Some((at, it.edits.iter().find(is_its)?)))
    else {
        return Ok(BlamedEdit { record: Some(run.record), ..bare });
    };
    // An edit that cites no task was written for all the failures of the leader of its day.
    let leader = rounds[..at].last().map_or(&run.record.start, |round| &round.incumbent);
    let is_cause = |trace: &&LoggedRollout| match &ruling.edit.tasks[..] {
        [] => trace.skill == *leader,
        cited => cited.contains(&trace.task),
    };
    let mut failures: Vec<LoggedRollout> = traces.iter().filter(is_cause).cloned().collect();
    failures.sort_by_key(|trace| trace.skill != *leader);
    let mut seen = HashSet::new();
    failures
        .retain(|it| it.step != Step::Confirm && it.rollout.passed() == Some(false) && seen.insert(it.task.clone()));
    failures.truncate(MOST_FAILURES);
    Ok(BlamedEdit { record: Some(run.record), ruling: Some(ruling.clone()), failures, ..bare })
}
