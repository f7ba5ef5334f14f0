use serde_json::{Value, json};

use super::context::Context;
use crate::error::{Error, Result};
use crate::git::Authorship;
use crate::record::{LoggedRollout, Ruling, Step};
use crate::report::{self, figures::short};
use crate::skill::bundle;
use crate::store::{RunRecord, Store, TrainedEdit};
use crate::text::one_line;

const MOST_FAILURES: usize = 3;
const WIDEST_AUTHOR: usize = 22;

/// Show who wrote each line of a skill: a person, or a run, with the failures that prompted it and what it gained
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: the only skill]
    skill: Option<String>,
    /// Another of the skill's files, such as references/rules.md
    file: Option<String>,
}

/// What a run's record says of one edit.
struct Background {
    record: RunRecord,
    ruling: Ruling,
    failures: Vec<LoggedRollout>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subject = context.subject(self.skill.as_deref())?;
        let (store, copy) = (&subject.store, subject.store.copy(&subject.skill)?);
        let (files, file) = (bundle::files(&copy.text), self.file.as_deref().filter(|it| *it != store.file));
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
        let (mut rows, mut lines, mut used): (Vec<String>, Vec<Value>, Vec<&TrainedEdit>) = Default::default();
        for (at, line) in text.lines().enumerate() {
            let (edit, person) =
                (edits.iter().find(|edit| edit.change.wrote(line)), people.get(at).filter(|it| it.commit.is_some()));
            let (commit, author) = match (edit, person) {
                (Some(edit), _) => (Some(edit.commit), format!("run {}", edit.run)),
                (_, Some(Authorship { commit, author, at })) => {
                    (*commit, format!("{} {}", one_line(author, WIDEST_AUTHOR - 7), at.strftime("%F")))
                }
                _ => (None, "you, not committed".into()),
            };
            let commit = commit.map(|commit| commit.to_string());
            rows.push(format!(
                "{:7} {author:width$} {:>3}  {line}",
                commit.as_deref().map_or("", short),
                at + 1,
                width = WIDEST_AUTHOR + 4
            ));
            let person = person.filter(|_| edit.is_none()).map(|it| &it.author);
            lines.push(json!({"line": at + 1, "text": line, "commit": commit, "author": person, "run": edit.map(|it| &it.run)}));
            used.extend(edit.filter(|edit| !used.iter().any(|other| other.commit == edit.commit)));
        }
        let mut described = Vec::new();
        for edit in used {
            let (fields, text) = describe(edit, background(store, edit)?);
            described.push(fields);
            rows.push(text);
        }
        context.print(json!({"skill": store.name, "lines": lines, "edits": described}), &rows.join("\n"));
        Ok(())
    }
}

/// None if its run was pruned or never fetched.
fn background(store: &Store, edit: &TrainedEdit) -> Result<Option<Background>> {
    let Some(run) = store.run(&edit.run)? else { return Ok(None) };
    let (commit, traces) = (edit.commit.to_string(), store.rollouts(&run)?);
    let mut rulings = store.rounds(&run)?.into_iter().flat_map(|round| round.edits);
    let Some(ruling) = rulings.find(|ruling| ruling.commit.as_ref() == Some(&commit)) else { return Ok(None) };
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
    Ok(Some(Background { record: run.record, ruling, failures }))
}

fn describe(edit: &TrainedEdit, background: Option<Background>) -> (Value, String) {
    let (mut fields, mut text) =
        (json!(edit), format!("\n{} {}", short(&edit.commit.to_string()), edit.change.headline(100)));
    let mut row = |label: &str, value: &str| text += &format!("\n  {label:8} {}", one_line(value, 160));
    if !edit.rationale.is_empty() {
        row("why", &edit.rationale);
    }
    match background {
        None => row("run", &format!("{}, which is not in this clone", edit.run)),
        Some(Background { record, ruling, failures }) => {
            for it in &failures {
                row(
                    "failure",
                    &format!("{}: {} -> {}", it.task, one_line(&it.prompt, 80), one_line(&it.rollout.output, 40)),
                );
            }
            row("gain", &report::run::worth(&ruling));
            row("run", &report::run::state(&record));
            (fields["failures"], fields["probes"], fields["gate"]) =
                (json!(failures), json!(ruling.probes), json!(report::run::result(&ruling)));
            fields["bundle"] = json!(ruling.bundle);
            fields["evidence"] = report::run::json(&record)["evidence"].take();
        }
    }
    (fields, text)
}
