//! From a word that a person typed to a version of the skill, or to one of its edits.

use super::subject::Subject;
use crate::error::{Error, Result};
use crate::git::Id;
use crate::report::figures::short;
use crate::skill::{Document, bundle};
use crate::store::{self, Run, TrainedEdit};
use crate::text::{MIB, read_text};

/// Git takes nothing shorter for a commit, so a shorter number is an edit's.
const SHORTEST_ID: usize = 4;
const MOST_EDITS_LISTED: usize = 12;

/// Whether a word is `last`, which the first run to be tried answers to, or the start or end of a run's id.
pub fn names_run(typed: &str, id: &str) -> bool {
    typed == "last" || (typed.len() >= SHORTEST_ID && (id.starts_with(typed) || id.ends_with(typed)))
}

pub fn run(subject: &Subject, typed: &str) -> Result<Option<Run>> {
    let found = subject.store.run_tips()?.into_iter().find(|(id, _)| names_run(typed, id));
    found.map(|(_, tip)| subject.store.run_at(tip)).transpose()
}

/// The last run, if none is named.
pub fn named_run(subject: &Subject, typed: Option<&str>) -> Result<Run> {
    run(subject, typed.unwrap_or("last"))?.ok_or_else(|| match typed {
        Some(typed) => {
            Error::usage(format!("there is no run called \"{typed}\"")).hint("`git skillopt log` lists them")
        }
        None => untrained(subject),
    })
}

pub fn untrained(subject: &Subject) -> Error {
    Error::usage(format!("{} has not been trained yet, and has no proposal", subject.argument))
        .hint(format!("run `{}`, or `git skillopt fetch` if another clone has", subject.training_command()))
}

pub fn best(subject: &Subject) -> Result<Id> {
    subject.store.best()?.ok_or_else(|| untrained(subject))
}

/// The unconfirmed proposal, or else `best`.
pub fn latest(subject: &Subject) -> Result<Id> {
    subject.store.offer()?.map_or_else(|| best(subject), |(_, proposal)| Ok(proposal))
}

pub fn any_commit(subject: &Subject, typed: &str) -> Result<Id> {
    let store = &subject.store;
    let found = match (typed, store.pinned(typed)?, run(subject, typed)?) {
        ("best", ..) => Some(best(subject)?),
        ("proposal", ..) => store.offer()?.map(|(_, proposal)| proposal),
        (_, Some(pinned), _) => Some(pinned),
        (.., Some(Run { record, .. })) => Some(match &record.promotion {
            Some(promotion) => store::id(promotion)?,
            None => record.proposal()?.map_or_else(|| store::id(&record.start), Ok)?,
        }),
        _ => match typed.strip_prefix("best").filter(|steps| steps.starts_with(['~', '^'])) {
            Some(steps) => store.repo.resolve(&format!("{}{steps}", best(subject)?))?,
            None => store.repo.resolve(typed)?,
        },
    };
    found.ok_or_else(|| {
        Error::usage(format!("{} has no version called \"{typed}\"", store.name))
            .hint(format!("name `best`, a pin, a run from `git skillopt log {}`, or a commit", subject.argument))
    })
}

/// A commit of the skill's own history.
pub fn commit(subject: &Subject, typed: &str) -> Result<Id> {
    let commit = any_commit(subject, typed)?;
    if !subject.store.is_own(commit)? {
        return Err(Error::usage(format!("\"{typed}\" is not in the history of {}", subject.store.best_branch()))
            .hint(
                "name `best`, a pin, a run or a proposal; to start from another text, put it in your copy of the skill",
            ));
    }
    Ok(commit)
}

/// The skill as `copy` has it, in its own history, at its usual path in any other commit, or in a file.
pub fn document(subject: &Subject, typed: &str) -> Result<Document> {
    let store = &subject.store;
    let file = std::path::Path::new(typed);
    let commit = match any_commit(subject, typed) {
        _ if typed == "copy" => return Ok(store.document(store.copy(&subject.skill)?.text)),
        Err(_) if file.is_file() => {
            return Ok(store.document(bundle::updated(&store.copy(&subject.skill)?.text, &read_text(file, MIB)?)));
        }
        commit => commit?,
    };
    let text = if store.is_own(commit)? { Some(store.text(commit)?) } else { store.text_on(commit)? };
    text.map(|text| store.document(text)).ok_or_else(|| {
        Error::usage(format!("there is no {} in \"{typed}\"", subject.path_in_repository()))
            .hint("name a commit that has the skill")
    })
}

/// Edits among some choices, by their commits or by their numbers in the latest run that has one.
pub fn edits(typed: &[String], choices: &[TrainedEdit], among: &str) -> Result<Vec<TrainedEdit>> {
    let find = |typed: &String| {
        let is_meant = |edit: &&TrainedEdit| match typed.len() {
            ..SHORTEST_ID => typed.parse() == Ok(edit.number),
            _ => edit.commit.to_string().starts_with(typed),
        };
        choices.iter().filter(is_meant).max_by_key(|edit| &edit.run).cloned().ok_or_else(|| {
            let error = Error::usage(format!("there is no edit \"{typed}\" {among}"));
            match choices.iter().take(MOST_EDITS_LISTED).map(|edit| format!("\n  {}", listed(edit))).collect::<String>()
            {
                list if list.is_empty() => error.hint("there are none; `git skillopt show` lists the edits of a run"),
                list => error.hint(format!("name one by its commit or its number:{list}")),
            }
        })
    };
    typed.iter().map(find).collect()
}

/// "3fa9c1e  12  + For refund tickets, ..."
pub fn listed(edit: &TrainedEdit) -> String {
    format!("{} {:>3}  {}", short(&edit.commit.to_string()), edit.number, edit.change.headline(90))
}
