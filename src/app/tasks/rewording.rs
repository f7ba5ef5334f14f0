//! Requests for the fixes that were mined with no model, and so still have their commit's words.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value;

use crate::app::{Subject, project};
use crate::error::Result;
use crate::git::Repo;
use crate::history::{CommitDiff, Lead, LeadKind, NewNames};
use crate::store::UserFile;
use crate::tasks::{LARGEST_FILE, Task};
use crate::text::{inert, json, read_text};
use crate::workspace::hidden::HiddenTests;

/// What a model needs in order to write each one's request.
pub fn leads(repo: &Repo, known: &[Task]) -> Result<Vec<Lead>> {
    let mut leads = Vec::new();
    for task in known.iter().filter(|task| project::asks_in_its_commits_words(repo, task)) {
        let (Some(HiddenTests::Commit(tests)), Some(start)) = (&task.hidden_tests, &task.commit) else { continue };
        let change = CommitDiff::between(repo, start.parse()?, tests.from.parse()?)?;
        let names = NewNames::of(repo, &change)?;
        let CommitDiff { from, to, patch, test_patch, .. } = change;
        let kind = LeadKind::Fix { tests: Box::new(tests.clone()), setup: task.setup.clone(), test_patch, names };
        let position = task.position.unwrap_or_default();
        leads.push(Lead { source: to, start: from, position, message: task.prompt.clone(), reference: patch, kind });
    }
    leads.retain(|lead| known.iter().any(|task| task.id == lead.id()));
    Ok(leads)
}

/// Gives the file's tasks the requests of these rows, by id, and leaves all else of them. Returns how many changed.
pub fn apply(subject: &Subject, file: &Path, rows: &BTreeMap<String, Value>) -> Result<usize> {
    if rows.is_empty() {
        return Ok(0);
    }
    let read = UserFile::read(file)?;
    let mut changed = 0;
    let mut reword = |line: &str| {
        let mut row: Value = serde_json::from_str(line).ok()?;
        let new = rows.get(row["id"].as_str()?).filter(|new| new["labelled_by"].is_string())?;
        ["prompt", "labelled_by"].into_iter().for_each(|field| row[field] = new[field].clone());
        changed += 1;
        Some(inert(&json(&row)) + &line[line.trim_end().len()..])
    };
    let text: String = read_text(file, LARGEST_FILE)?
        .split_inclusive('\n')
        .map(|line| reword(line).unwrap_or(line.to_owned()))
        .collect();
    read.write(&text, &subject.store, "rewording of tasks").map(|()| changed)
}
