//! A file with its audit, a run, or the whole catalogue, as a document.

use std::path::Path;

use super::audit::Scope;
use super::audit::assessment::{self, Assessment};
use super::catalogue::{reported, reported_with_advice};
use super::{Context, Subject, delivery, revision};
use crate::audit::baseline::Baseline;
use crate::audit::{self, Project};
use crate::error::{Error, Result};
use crate::report::catalogue::{self, SkillRuns};
use crate::report::page::audit::AuditedFile;
use crate::report::page::run::RunPage;
use crate::report::page::{self, MARK, Section};
use crate::report::standing::ReportedRun;
use crate::report::{self, markdown};
use crate::store::{self, Run, UserFile};
use crate::text::printable;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum DocumentFormat {
    Html,
    #[value(alias = "md")]
    Markdown,
}

pub struct Rendered {
    /// The run that it tells of, if it tells of one.
    pub run: Option<String>,
    pub text: String,
    subject: Option<Subject>,
}

pub fn write(context: &Context, skill: Option<&str>, run: Option<&str>, format: DocumentFormat) -> Result<Rendered> {
    let only = if skill.is_some() { Some(context.subject(skill)?) } else { context.subject(None).ok() };
    let record = match &only {
        Some(subject) if run.is_none() => subject.store.last_run()?,
        Some(subject) => Some(revision::named_run(subject, run)?),
        None => None,
    };
    // The file is as it is today, which says nothing of a run that is asked for by name.
    let scope = if run.is_none() { Some(Scope::new(context, skill)?) } else { None };
    let audited = scope.map_or(Ok(Vec::new()), |scope| audited_files(&scope))?;
    let all = if skill.is_none() { all_runs(context)? } else { Vec::new() };
    let one = only.as_ref().zip(record.as_ref());
    let text = match (format, one) {
        (DocumentFormat::Markdown, Some((subject, run))) => run_as_markdown(subject, run)?,
        (DocumentFormat::Markdown, None) => {
            let table = markdown::table(&catalogue::COLUMNS, &all.iter().map(SkillRuns::row).collect::<Vec<_>>());
            let skills =
                (!all.is_empty()).then(|| format!("### All skills\n\n{}.\n\n{table}", catalogue::summary(&all)));
            format!(
                "{MARK}\n{}",
                Vec::from_iter(skills.into_iter().chain(audited.iter().map(AuditedFile::markdown))).join("\n")
            )
        }
        (DocumentFormat::Html, _) => {
            let shown = one.map(|(_, run)| run.record.run.as_str()).filter(|_| all.len() == 1);
            let overview = (!all.is_empty()).then(|| page::catalogue::overview(&all, shown));
            let history = (!all.is_empty()).then(|| page::catalogue::history(&all));
            let sections = overview.into_iter().chain(one.map(|(subject, run)| run_as_section(subject, run)));
            let sections = sections.chain(history).chain(audited.iter().map(AuditedFile::section));
            let title = match (one, &only) {
                (Some((_, run)), _) => format!("{}: run {}", run.record.skill, run.record.run),
                (None, Some(subject)) => subject.store.name.clone(),
                (None, None) => "All skills".into(),
            };
            page::render(&title, sections.collect::<Result<_>>()?)?
        }
    };
    Ok(Rendered { run: record.map(|run| run.record.run), text, subject: only })
}

/// The main file of a scope, and each other of which something is known.
fn audited_files(scope: &Scope) -> Result<Vec<AuditedFile>> {
    let project = Project::of_checkout(&scope.main().store.repo)?;
    let all = scope.pages(&project);
    let known = Baseline::read(&scope.main().root)?;
    let mut findings = assessment::with_earlier_reading(audit::stale(&project, &all)?.findings, &project, &all);
    findings.retain(|it| !known.has(it));
    let mut files = Vec::new();
    for subject in &scope.0 {
        let pages = subject.page().with_companions(&project);
        let findings: Vec<_> = findings.extract_if(.., |it| pages.iter().any(|page| page.path == it.file)).collect();
        let mut notes = Vec::from_iter(
            (!project.has_whole_history)
                .then(|| "This clone lacks part of the history, so more may be stale.".to_owned()),
        );
        let rules = match Assessment::load(subject) {
            Some(Assessment { summary, text, rules }) => {
                let is_current = revision::document(subject, "copy")?.digest() == text;
                notes.push(format!(
                    "Measured{}: {summary}.",
                    if is_current { "" } else { " on another version of this text" }
                ));
                audit::placed(rules, &pages)
            }
            None if findings.is_empty() && !files.is_empty() => continue,
            None => {
                notes.push(format!(
                    "`git skillopt audit {}{} --measure` gives each rule a verdict.",
                    subject.argument,
                    subject.model_flag()
                ));
                Vec::new()
            }
        };
        files.push(AuditedFile { pages, findings, rules, notes });
    }
    Ok(files)
}

impl Rendered {
    pub fn save(&self, context: &Context, file: &Path, force: bool) -> Result<()> {
        if !force && file.is_file() && !std::fs::read_to_string(file).is_ok_and(|old| old.contains(MARK)) {
            return Err(Error::usage("the file is there already, and is no report")
                .at(file.display())
                .hint("pass --force, or name another"));
        }
        let store = self.subject.as_ref().map_or_else(|| context.store_for(file), |it| Ok(it.store.clone()))?;
        UserFile::read(file)?.write_result(&printable(&self.text), &store, "report")
    }
}

/// The skills that have runs.
fn all_runs(context: &Context) -> Result<Vec<SkillRuns>> {
    let mut skills = Vec::new();
    for Subject { store, argument, .. } in context.trained(None)? {
        let vetoes = store.vetoes()?;
        let mut runs = store.runs()?.map(|run| reported(&store, run?.record, &vetoes)).collect::<Result<Vec<_>>>()?;
        runs.reverse();
        skills.extend((!runs.is_empty()).then_some(SkillRuns { skill: store.name, argument, runs }));
    }
    Ok(skills)
}

fn run_as_section(subject: &Subject, run: &Run) -> Result<Section> {
    let store = &subject.store;
    let patch_of = |commit: &str| {
        let commit = store::id(commit)?;
        let parent = store.repo.commit(commit)?.parents.first().map_or(Ok(String::new()), |it| store.text(*it))?;
        Ok(report::patch(&store.file, &parent, &store.text(commit)?))
    };
    let reported = reported_with_advice(subject, run.record.clone())?;
    let before = store.text(store::id(&run.record.best)?)?;
    let after = run.record.proposal()?.map(|proposal| store.text(proposal)).transpose()?;
    let page = RunPage {
        run: &reported,
        rounds: &store.rounds(run)?,
        rollouts: &store.rollouts(run)?,
        texts: (&before, after.as_deref()),
        main_file: &store.file,
        next_step: next_step(subject, &reported, after.as_deref())?,
        patch_of: &patch_of,
    };
    page.section()
}

/// What the run itself suggested holds only until something else has happened.
fn next_step(subject: &Subject, run: &ReportedRun, result: Option<&str>) -> Result<String> {
    let Subject { store, argument, skill, .. } = subject;
    let is_last = store.last_run()?.is_some_and(|last| last.record.run == run.record.run);
    Ok(if !is_last || run.objection().is_some() || result == Some(skill.document.text()) {
        format!("git skillopt status {argument}")
    } else if store.invocation().is_some() {
        format!("git skillopt status {argument} --follow")
    } else if run.advice().tone == "bad" {
        format!("git skillopt run {argument}{} --from best", subject.model_flag())
    } else {
        report::run::next_step(&run.record, argument, &subject.model_flag())
    })
}

fn run_as_markdown(subject: &Subject, run: &Run) -> Result<String> {
    let store = &subject.store;
    let run = reported_with_advice(subject, run.record.clone())?;
    let (record, advice) = (&run.record, markdown::escaped(&run.advice().sentence));
    let Some(proposal) = record.proposal()?.filter(|_| !run.is_turned_down()) else {
        let title = markdown::escaped(&format!("{}: {}", record.skill, run.headline()));
        return Ok(format!("{MARK}\n### {title}\n\n{advice}\n\n{}.\n", report::figures::bill(&record.spent)));
    };
    let before = store.text(store::id(&record.best)?)?;
    let message = delivery::message(store, proposal, &before, &store.text(proposal)?, Some(&record.run))?;
    Ok(format!("{MARK}\n### {}\n\n{advice}\n\n{}\n", message.title, message.body))
}
