//! A run, or the whole catalogue, as a document.

use std::path::Path;

use super::{Context, Subject, delivery, revision};
use crate::error::{Error, Result};
use crate::report::catalogue::{self, SkillRuns};
use crate::report::page::{self, MARK, Section};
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
    let only = only.map(|subject| revision::named_run(&subject, run).map(|run| (subject, run))).transpose()?;
    let text = match (&only, format) {
        (Some((subject, run)), DocumentFormat::Markdown) => run_as_markdown(subject, run)?,
        (Some((subject, run)), DocumentFormat::Html) => {
            let mut sections = vec![run_as_section(subject, run)?];
            if skill.is_none() {
                sections.push(page::catalogue::section(&all_runs(context)?)?);
            }
            page::render(&format!("{}: run {}", run.record.skill, run.record.run), sections)?
        }
        (None, DocumentFormat::Markdown) => {
            let skills = all_runs(context)?;
            let table = markdown::table(&catalogue::COLUMNS, &skills.iter().map(SkillRuns::row).collect::<Vec<_>>());
            format!("{MARK}\n### All skills\n\n{}.\n\n{table}", catalogue::summary(&skills))
        }
        (None, DocumentFormat::Html) => {
            page::render("All skills", vec![page::catalogue::section(&all_runs(context)?)?])?
        }
    };
    let (subject, run) = only.map(|(subject, run)| (subject, run.record.run)).unzip();
    Ok(Rendered { run, text, subject })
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
    for Subject { store, .. } in context.trained(None)? {
        let mut runs = store.runs()?.map(|run| Ok(run?.record)).collect::<Result<Vec<_>>>()?;
        runs.reverse();
        skills.extend((!runs.is_empty()).then_some(SkillRuns { skill: store.name, runs }));
    }
    match skills.is_empty() {
        true => Err(Error::usage("nothing has been trained here yet").hint("`git skillopt` says how to start")),
        false => Ok(skills),
    }
}

fn run_as_section(Subject { store, .. }: &Subject, run: &Run) -> Result<Section> {
    let patch = |from: Option<_>, to| {
        Ok(report::patch(&store.file, &from.map_or(Ok(String::new()), |it| store.text(it))?, &store.text(to)?))
    };
    let of_commit =
        |commit: &str| patch(store.repo.commit(store::id(commit)?)?.parents.first().copied(), store::id(commit)?);
    let best = store::id(&run.record.best)?;
    let whole = run.record.proposal()?.map_or(Ok(String::new()), |proposal| patch(Some(best), proposal))?;
    page::run::section(&run.record, &store.rounds(run)?, &store.rollouts(run)?, &whole, &of_commit)
}

fn run_as_markdown(Subject { store, .. }: &Subject, Run { record, .. }: &Run) -> Result<String> {
    let Some(proposal) = record.proposal()? else {
        let title = markdown::escaped(&format!("{}: {}", record.skill, report::run::state(record)));
        return Ok(format!("{MARK}\n### {title}\n\n{}.\n", report::figures::bill(&record.spent)));
    };
    let before = store.text(store::id(&record.best)?)?;
    let message = delivery::message(store, proposal, &before, &store.text(proposal)?, Some(&record.run))?;
    Ok(format!("{MARK}\n### {}\n\n{}\n", message.title, message.body))
}
