//! Writing a skill or a log as a plain file.

use std::path::PathBuf;

use serde_json::json;

use super::{Subject, revision};
use crate::error::{AtPath, Error, Result};
use crate::record::{Fate, MethodName, Round};
use crate::report::{benchmark, evolve};
use crate::store::{RunRecord, UserFile};
use crate::text::{inert, json, one_line};

const COLUMNS: [&str; 12] = [
    "run",
    "round",
    "learning_rate",
    "failures",
    "proposed",
    "kept",
    "rejected",
    "baseline",
    "candidate",
    "calls",
    "tokens",
    "edits",
];

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "md")]
    Skill,
    Jsonl,
    Tsv,
    /// The prompts of `evolve`
    Benchmark,
    /// The rounds of `evolve`
    Results,
}

pub struct ExportRequest {
    pub rev: Option<String>,
    pub format: Option<Format>,
    pub output: Option<PathBuf>,
    pub force: bool,
}

pub enum Exported {
    ForStdout(String),
    Files(Vec<String>),
}

impl ExportRequest {
    pub fn apply(&self, subject: &Subject) -> Result<Exported> {
        let named = self.output.as_ref().and_then(|path| match path.file_name()?.to_str()? {
            benchmark::FILE => Some(Format::Benchmark),
            evolve::RESULTS_FILE => Some(Format::Results),
            _ => clap::ValueEnum::from_str(path.extension()?.to_str()?, true).ok(),
        });
        let format = self.format.or(named).unwrap_or(Format::Skill);
        let usual = |format| match format {
            Format::Skill => "best_skill.md".into(),
            Format::Benchmark => benchmark::FILE.into(),
            Format::Results => evolve::RESULTS_FILE.into(),
            Format::Jsonl | Format::Tsv => PathBuf::from("-"),
        };
        let mut files = vec![(self.output.clone().unwrap_or_else(|| usual(format)), self.text(subject, format)?)];
        if files[0].0.as_os_str() == "-" {
            return Ok(Exported::ForStdout(files.remove(0).1));
        }
        if self.format.is_none() && self.output.is_none() && !evolutions(subject)?.is_empty() {
            for format in [Format::Benchmark, Format::Results] {
                files.push((usual(format), self.text(subject, format)?));
            }
        }
        for (path, text) in files.iter().filter(|(path, _)| !self.force && path.is_file()) {
            // A log that has only grown loses nothing.
            if !text.as_bytes().starts_with(&std::fs::read(path).reading(path)?) {
                return Err(Error::usage("the file is there already, and holds something else")
                    .at(path.display())
                    .hint("pass --force to replace it, or name another with --output"));
            }
        }
        files.iter().try_for_each(|(path, text)| UserFile::read(path)?.write_result(text, &subject.store, "export"))?;
        Ok(Exported::Files(files.iter().map(|(path, _)| path.display().to_string()).collect()))
    }

    fn text(&self, subject: &Subject, format: Format) -> Result<String> {
        match format {
            Format::Skill => self.skill(subject),
            Format::Jsonl | Format::Tsv => self.log(subject, format),
            Format::Benchmark | Format::Results => match &evolutions(subject)?[..] {
                [] => Err(Error::usage("`evolve` has not run on it")
                    .hint(format!("run `git skillopt evolve {}`", subject.argument))),
                [.., (last, _)] if format == Format::Benchmark => {
                    Ok(benchmark::write(&last.skill, last.policy.method.pool()))
                }
                runs => Ok(evolve::results(runs)),
            },
        }
    }

    /// `best` may hold an edit that another clone has rejected. Only a version that is named is given as it stands.
    fn skill(&self, subject: &Subject) -> Result<String> {
        let store = &subject.store;
        let document = match &self.rev {
            Some(typed) => revision::document(subject, typed)?,
            None => store.document(store.text_without(revision::best(subject)?, &store.vetoed()?)?),
        };
        Ok(document.main().to_owned())
    }

    fn log(&self, subject: &Subject, format: Format) -> Result<String> {
        let run = revision::named_run(subject, self.rev.as_deref())?;
        let id = &run.record.run;
        let rounds = subject.store.rounds(&run)?;
        let rounds = rounds.iter().take(run.record.rounds);
        let line = |round: &Round| {
            let mut fields = json!(round);
            fields["run"] = json!(id);
            inert(&json(&fields)) + "\n"
        };
        Ok(match format {
            Format::Tsv => [COLUMNS.join("\t") + "\n"].into_iter().chain(rounds.map(|round| row(id, round))).collect(),
            _ => rounds.map(line).collect(),
        })
    }
}

/// The runs of `evolve`, the earliest first.
fn evolutions(subject: &Subject) -> Result<Vec<(RunRecord, Vec<Round>)>> {
    let store = &subject.store;
    let mut runs = Vec::new();
    for run in store.runs()? {
        let run = run?;
        if run.record.policy.method.name() == MethodName::Evolve {
            runs.insert(0, (run.record.clone(), store.rounds(&run)?));
        }
    }
    Ok(runs)
}

fn row(run: &str, round: &Round) -> String {
    let with_fate = |fate: Fate| round.edits.iter().filter(move |ruling| ruling.fate == fate);
    let gate =
        round.races.iter().rfind(|race| race.won).or(round.races.last()).and_then(|race| race.comparison.as_ref());
    let [baseline, candidate] =
        gate.map(|it| [it.baseline, it.candidate].map(|score| format!("{score:.3}"))).unwrap_or_default();
    // Each starts with its number, so that a spreadsheet cannot take a model's text for a formula.
    let edits: Vec<String> =
        with_fate(Fate::Kept).map(|ruling| format!("#{} {}", ruling.number, ruling.edit.headline(200))).collect();
    let counts = [
        round.number,
        round.learning_rate,
        round.failures,
        round.proposed,
        edits.len(),
        with_fate(Fate::Rejected).count(),
    ];
    let counts = counts.map(|count| count.to_string()).join("\t");
    let edits = one_line(&edits.join(" "), usize::MAX);
    format!("{run}\t{counts}\t{baseline}\t{candidate}\t{}\t{}\t{edits}\n", round.spent.calls, round.spent.tokens)
}
