//! Who wrote each line of a skill, and why.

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
    let mut rulings = store.rounds(&run)?.into_iter().flat_map(|round| round.edits);
    let Some(ruling) = rulings.find(|ruling| ruling.commit.as_ref() == Some(&commit)) else {
        return Ok(BlamedEdit { record: Some(run.record), ..bare });
    };
    // What it was probed on is what it was for, whether or not the optimizer cited it.
    let probes: Vec<&LoggedRollout> = traces.iter().filter(|trace| trace.skill == commit).collect();
    let is_earlier = |trace: &&LoggedRollout| {
        trace.step != Step::Gate && probes.first().is_none_or(|first| trace.number < first.number)
    };
    let mut failures: Vec<LoggedRollout> = Vec::new();
    for task in ruling.edit.tasks.iter().chain(probes.iter().map(|probe| &probe.task)) {
        let failure = traces
            .iter()
            .filter(is_earlier)
            .rfind(|trace| trace.task == *task && trace.rollout.passed() == Some(false));
        failures.extend(failure.filter(|_| !failures.iter().any(|known| known.task == *task)).cloned());
    }
    failures.truncate(MOST_FAILURES);
    Ok(BlamedEdit { record: Some(run.record), ruling: Some(ruling), failures, ..bare })
}
