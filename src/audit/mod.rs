//! Which lines of an instruction file are false. `docs/audit.md` has the method.
//!
//! `mentions` finds what a file names, and each of `checks` finds those things that a commit took away. That takes no
//! model. `reader` has a model check the other claims. `changes` says which lines of an edit have evidence.

pub mod baseline;
mod changes;
mod checks;
pub mod conventions;
mod finding;
mod mentions;
mod occasions;
mod page;
mod project;
pub mod reader;
pub mod sessions;
mod silence;
mod stance;
mod tree_diagram;

pub use changes::{ChangedLine, Revision, only_instructions};
pub use checks::is_manifest;
pub use finding::{Finding, Kind, Quotation};
pub use occasions::mark_occasions;
pub use page::{Page, placed, statement};
pub use project::Project;
pub use silence::silenced_lines;

use crate::error::Result;
use crate::report::figures::short;
use crate::text::{one_line, replaced};
use checks::Gone;
use mentions::Mention;

#[derive(Default)]
pub struct Staleness {
    pub findings: Vec<Finding>,
    /// Paths that are not there, where the history is too short to say whether they ever were.
    pub unexplained: Vec<String>,
}

/// What some pages name that the project's history has taken away.
pub fn stale(project: &Project, pages: &[Page]) -> Result<Staleness> {
    let mentions: Vec<Mention> = pages.iter().flat_map(mentions::of).collect();
    let mut findings: Vec<Finding> = Vec::new();
    for check in checks::ALL {
        for gone in check(project, &mentions)?.into_iter().filter(|gone| is_stale(project, gone)) {
            let new = finding(project, gone)?;
            match findings.iter_mut().find(|it| (it.line, &it.name, &it.file) == (new.line, &new.name, &new.file)) {
                // A line may have the name in several forms, such as a link and its text.
                Some(known) if !known.replacements.is_empty() => {
                    known.replacements.extend(new.replacements);
                    known.correction = Some(replaced(&known.text, &known.replacements));
                }
                Some(_) => {}
                None => findings.push(new),
            }
        }
    }
    findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let unexplained = if project.has_whole_history || project.is_push {
        Vec::new()
    } else {
        checks::unexplained(project, &mentions)?
    };
    Ok(Staleness { findings, unexplained })
}

/// A line may name a thing that is gone on purpose, to say that it is gone.
fn is_stale(project: &Project, gone: &Gone) -> bool {
    let Mention { page, line, stance, .. } = gone.mention;
    let line = page.line(*line).trim();
    let written = project.written(page, line);
    if written.is_before(project, gone.removal) {
        return true;
    }
    let names_successor = gone.replacement.as_ref().is_some_and(|new| mentions::occurrence(line, new).is_some());
    let is_a_note = stance.is_past || names_successor || written.is_edit_in(project, gone.removal);
    !is_a_note && (gone.is_certain || project.written(page, &gone.name).is_before(project, gone.removal))
}

fn finding(project: &Project, gone: Gone) -> Result<Finding> {
    let Gone { mention, name, what, removal, now, replacement, may_be_renamed, .. } = gone;
    let commit = project.touches[removal].commit;
    let title = one_line(project.repo.commit(commit)?.message.lines().next().unwrap_or_default(), 60);
    let fate = now.as_ref().map_or("was removed".into(), |now| format!("became `{now}`"));
    let text = mention.page.line(mention.line);
    let places = mention.places_of(&name).into_iter();
    let replacements = Vec::from_iter(places.filter_map(|place| Some((place, replacement.clone()?))));
    let correction = match replacements.is_empty() {
        false => Some(replaced(text, &replacements)),
        true => (now.is_none() && !may_be_renamed && mention.is_subject_of_line).then(String::new),
    };
    Ok(Finding {
        message: format!("the {what} `{name}` {fate} in {} ({title})", short(&commit.to_string())),
        since: Some(commit.to_string()),
        now,
        name,
        replacements,
        correction,
        ..Finding::at(mention.page, mention.line, Kind::Stale)
    })
}

/// Adds a reader's findings to others. Of a line that has one already, the reader gives only the correction.
pub fn merged(mut findings: Vec<Finding>, read: Vec<Finding>) -> Vec<Finding> {
    for new in read {
        match findings.iter_mut().find(|it| (&it.file, it.line) == (&new.file, new.line)) {
            Some(known) if new.correction.is_some() => {
                (known.correction, known.replacements) = (new.correction, Vec::new())
            }
            Some(_) => {}
            None => findings.push(new),
        }
    }
    findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    findings
}

/// One line with all of its findings mended, or None if none of them has a correction. An empty one is deleted.
pub fn corrected<'f>(findings: impl Iterator<Item = &'f Finding> + Clone) -> Option<String> {
    let correctable = findings.filter(|it| it.correction.is_some());
    // A reader has seen the whole line, and what is stale in it.
    if let Some(read) = correctable.clone().find(|it| it.replacements.is_empty()) {
        return read.correction.clone();
    }
    Some(replaced(&correctable.clone().next()?.text, correctable.flat_map(|it| &it.replacements)))
}
