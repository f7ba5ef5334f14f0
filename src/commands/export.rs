use std::path::PathBuf;

use serde_json::json;

use super::context::{Context, Subject};
use super::revision;
use crate::engine::{Fate, Round};
use crate::error::{AtPath, Error, Result};
use crate::report;
use crate::text::{json, one_line};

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

/// Write the best skill as best_skill.md, or a run's round log as JSONL or TSV
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// A pin, a run or a commit to write [default: best, or the last run's log]
    rev: Option<String>,
    /// What to write [default: by the output's extension, or else skill]
    #[arg(long)]
    format: Option<Format>,
    /// Where to write it; - is stdout [default: best_skill.md for the skill, stdout for a log]
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace a file that holds something else
    #[arg(long)]
    force: bool,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    #[value(alias = "md")]
    Skill,
    Jsonl,
    Tsv,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let format = self.format.or_else(|| clap::ValueEnum::from_str(extension?, true).ok()).unwrap_or(Format::Skill);
        let text = match format {
            Format::Skill => revision::document(&subject, self.rev.as_deref().unwrap_or("best"))?.text().to_owned(),
            _ => self.log(&subject, format)?,
        };
        let path = self.output.or((format == Format::Skill).then(|| "best_skill.md".into()));
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else {
            if context.json {
                report::print_json(&json!({"content": text}))
            } else {
                report::print_raw(&text)
            }
            return Ok(());
        };
        if !self.force && path.is_file() && std::fs::read(&path).reading(&path)? != text.as_bytes() {
            return Err(Error::usage("the file is there already, and holds something else")
                .at(path.display())
                .hint("pass --force to replace it, or name another with --output"));
        }
        std::fs::write(&path, text).writing(&path)?;
        context.print(json!({"file": path.to_string_lossy()}), &format!("wrote {}", path.display()));
        Ok(())
    }

    fn log(&self, subject: &Subject, format: Format) -> Result<String> {
        let run = revision::run(subject, self.rev.as_deref().unwrap_or("last"))?.ok_or_else(|| match &self.rev {
            Some(typed) => {
                Error::usage(format!("there is no run called \"{typed}\"")).hint("`git skillopt log` lists them")
            }
            None => revision::untrained(subject),
        })?;
        let (id, rounds) = (&run.record.run, subject.store.rounds(&run)?);
        let rounds = rounds.iter().take(run.record.rounds);
        let line = |round: &Round| {
            let mut fields = json!(round);
            fields["run"] = json!(id);
            json(&fields) + "\n"
        };
        Ok(match format {
            Format::Tsv => [COLUMNS.join("\t") + "\n"].into_iter().chain(rounds.map(|round| row(id, round))).collect(),
            _ => rounds.map(line).collect(),
        })
    }
}

fn row(run: &str, round: &Round) -> String {
    let with_fate = |fate: Fate| round.edits.iter().filter(move |ruling| ruling.verdict == fate);
    let gate =
        round.gates.iter().rfind(|race| race.won).or(round.gates.last()).and_then(|race| race.comparison.as_ref());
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
    let (counts, edits) = (counts.map(|count| count.to_string()).join("\t"), one_line(&edits.join(" "), usize::MAX));
    format!("{run}\t{counts}\t{baseline}\t{candidate}\t{}\t{}\t{edits}\n", round.spent.calls, round.spent.tokens)
}
