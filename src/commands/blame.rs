use serde_json::{Value, json};

use super::output::Output;
use crate::app::Context;
use crate::app::blame::{Blame, BlamedEdit, BlamedLine, blame};
use crate::error::Result;
use crate::report::{self, figures::short};
use crate::text::{one_line, padded, within_columns};

/// With its date, a name takes as much room as a run's id.
const WIDEST_NAME: usize = 15;
const AUTHOR_COLUMN: usize = WIDEST_NAME + 11;

/// Show where each line came from, and its evidence
///
/// A line that a run wrote comes with the failures that prompted it, and what it gained.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Another of the skill's files, such as references/rules.md
    file: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let subject = context.subject(self.skill.as_deref())?;
        let Blame { lines, edits } = blame(&subject, self.file.as_deref())?;
        let rows: Vec<String> = lines.iter().map(row).chain(edits.iter().map(story)).collect();
        let edits: Vec<Value> = edits.iter().map(fields).collect();
        Ok(Output::new(&json!({"skill": subject.store.name, "lines": lines, "edits": edits}), rows.join("\n")))
    }
}

fn row(it: &BlamedLine) -> String {
    let author = match (&it.run, it.author.as_ref().zip(it.date.as_ref())) {
        (Some(run), _) => format!("run {run}"),
        (_, Some((name, date))) => format!("{} {date}", within_columns(name, WIDEST_NAME)),
        _ => "you, not committed".into(),
    };
    format!(
        "{:7} {} {:>3}  {}",
        it.commit.as_deref().map_or("", short),
        padded(&author, AUTHOR_COLUMN),
        it.line,
        it.text
    )
}

fn story(BlamedEdit { edit, record, ruling, failures }: &BlamedEdit) -> String {
    let mut text = format!("\n{} {}", short(&edit.commit.to_string()), edit.change.headline(100));
    let mut row = |label: &str, value: &str| text += &format!("\n  {label:8} {}", one_line(value, 160));
    if !edit.rationale.is_empty() {
        row("why", &edit.rationale);
    }
    for it in failures {
        let excerpt = format!(": {} -> {}", one_line(&it.prompt, 80), one_line(&it.rollout.output, 40));
        row("failure", &format!("{}{}", it.task, if it.is_withheld() { "" } else { &excerpt }));
    }
    ruling.iter().for_each(|ruling| row("gain", &report::run::worth(ruling)));
    row("run", &record.as_ref().map_or(format!("{}, which is not in this clone", edit.run), report::run::state));
    text
}

fn fields(BlamedEdit { edit, record, ruling, failures }: &BlamedEdit) -> Value {
    let mut fields = json!(edit);
    if let Some((record, ruling)) = record.as_ref().zip(ruling.as_ref()) {
        fields["failures"] = json!(failures);
        fields["probes"] = json!(ruling.probes);
        fields["gate"] = json!(report::run::result(ruling));
        fields["bundle"] = json!(ruling.bundle);
        fields["evidence"] = json!(record.conclusion.as_ref().map(|it| &it.evidence));
    }
    fields
}
