//! An audit's corrections, as one proposal for each file.

use serde::Serialize;

use super::{Audit, Scope, assessment};
use crate::app::{Context, Subject};
use crate::audit::baseline::Baseline;
use crate::audit::{Finding, Project, corrected};
use crate::error::Result;
use crate::record::Method;
use crate::report;
use crate::skill::{Change, Document, bundle};
use crate::store::Veto;
use crate::text::newline;

#[derive(Default, Serialize)]
pub struct Fixes {
    pub proposals: Vec<Proposal>,
    /// The places of the lines that take a person's decision.
    pub left: Vec<String>,
    /// How many corrections are left out because a person has rejected or reverted them.
    pub rejected: usize,
}

#[derive(Serialize)]
pub struct Proposal {
    pub skill: String,
    #[serde(skip)]
    pub argument: String,
    pub run: String,
    pub proposal: Option<String>,
    pub lines: usize,
}

/// It changes no checkout.
pub fn propose(context: &Context, scope: &Scope, audit: &Audit, ignores_baseline: bool) -> Result<Fixes> {
    let main = scope.main();
    let project = Project::of_checkout(&main.store.repo)?;
    let known = Baseline::read(&main.root)?;
    let faults = audit.findings.iter().filter(|it| it.is_fault()).cloned().collect();
    let mut findings = assessment::with_earlier_reading(faults, &project, &scope.pages(&project));
    findings.retain(|it| ignores_baseline || !known.has(it));
    findings.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    let mut lines: Vec<&[Finding]> = findings.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)).collect();
    let mut fixes = Fixes::default();
    let mut subjects = scope.0.clone().into_iter();
    while let Some(first) = lines.first() {
        // What is left after the skills is in files that they import, each of which has records of its own.
        let subject = subjects.next().map_or_else(|| context.subject_at(&main.root.join(&first[0].file)), Ok)?;
        let is_last_resort = subjects.len() == 0 && scope.0.iter().all(|it| it.skill.file != subject.skill.file);
        let file = first[0].file.clone();
        let path = subject.page().path;
        let folder = &path[..path.len() - subject.store.file.len()];
        let is_own = |it: &mut &[Finding]| {
            it[0].file == path
                || (subject.skill.is_folder() && it[0].file.starts_with(folder))
                || (is_last_resort && it[0].file == file)
        };
        let own: Vec<&[Finding]> = lines.extract_if(.., is_own).collect();
        if !own.is_empty() {
            propose_for(&subject, &own, &mut fixes)?;
        }
    }
    Ok(fixes)
}

fn propose_for(subject: &Subject, lines: &[&[Finding]], fixes: &mut Fixes) -> Result<()> {
    let store = &subject.store;
    let main = &subject.page().path;
    let copy = store.copy(&subject.skill)?;
    let vetoes = store.vetoes()?;
    let mut corrections = Vec::new();
    for same in lines {
        let finding = &same[0];
        let correct = corrected(same.iter()).map(|new| move |text: &str| with_line(text, main, finding, &new));
        match correct.and_then(|correct| Some((Change::between(&copy.text, &correct(&copy.text)?), correct))) {
            Some((change, _)) if Veto::any_covers(&vetoes, &change) => fixes.rejected += 1,
            Some((_, correct)) => {
                corrections.push((correct, Vec::from_iter(same.iter().map(Finding::explanation)).join("; ")))
            }
            None => fixes.left.push(format!("{}:{}", finding.file, finding.line)),
        }
    }
    let trained = store.offer()?.map(|(record, _)| record).filter(|it| it.policy.method != Method::Correct);
    if let Some(record) = trained.filter(|_| !corrections.is_empty()) {
        report::note(&format!(
            "the corrections take the place of an unconfirmed proposal; `git skillopt adopt {} {} --unconfirmed` still takes that",
            subject.argument, record.run
        ));
    }
    if let Some(run) =
        store.propose_corrections(&copy, corrections)?.map(|record| store.run(&record.run)).transpose()?.flatten()
    {
        fixes.proposals.push(Proposal {
            skill: store.name.clone(),
            argument: subject.argument.clone(),
            lines: store.rounds(&run)?.iter().map(|round| round.edits.len()).sum(),
            proposal: run.record.proposal()?.map(|it| it.to_string()),
            run: run.record.run,
        });
    }
    Ok(())
}

/// A skill's text with a finding's line replaced, or deleted if `new` is empty. None if the line is gone, or is frozen.
fn with_line(skill: &str, main: &str, finding: &Finding, new: &str) -> Option<String> {
    let (own, text) = bundle::files(skill).into_iter().find(|(own, _)| bundle::place(main, own) == finding.file)?;
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    let same = (0..lines.len()).filter(|at| lines[*at].trim_end_matches(['\r', '\n']) == finding.text);
    let at = same.min_by_key(|at| (at + 1).abs_diff(finding.line))?;
    let offset = lines[..at].iter().map(|line| line.len()).sum();
    let document = Document::new(text.to_owned());
    let is_open = document.frozen().iter().all(|region| !region.contains(&offset));
    let ending = if new.is_empty() || !lines[at].ends_with('\n') { "" } else { newline(text) };
    let replacement = format!("{new}{ending}");
    lines[at] = &replacement;
    is_open.then(|| bundle::with_file(skill, own, &lines.concat()))
}
