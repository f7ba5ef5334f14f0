use serde_json::{Value, json};

use super::context::{Context, Subject};
use super::revision;
use crate::error::Result;
use crate::report::{self, figures};

/// Show where each skill stands: its best version, your copy, and the last run
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let subjects =
            match self.skill.is_none() && context.surroundings.all().is_empty() && context.skill(None).is_err() {
                true => Vec::new(),
                false => context.subjects(self.skill.as_deref())?,
            };
        let described = subjects.iter().map(|subject| describe(context, subject));
        let (fields, texts): (Vec<Value>, Vec<String>) = described.collect::<Result<_>>()?;
        let text = if texts.is_empty() {
            "there is no skill here\n\nnext: git skillopt init NAME".into()
        } else {
            texts.join("\n\n")
        };
        context.print(json!({"skills": fields}), &text);
        Ok(())
    }
}

fn describe(context: &Context, subject: &Subject) -> Result<(Value, String)> {
    let (store, skill) = (&subject.store, &subject.argument);
    let (best, file) = (store.best()?, context.shown(&subject.skill.file));
    let last = store.runs()?.next().transpose()?.map(|run| run.record);
    let mut fields = json!({
        "skill": store.name, "file": file, "best": best.map(|id| id.to_string()), "label": null, "copy": null,
        "proposal": null, "last_run": last.as_ref().map(report::run::json), "running": store.is_locked(), "resumable": false,
    });
    let mut lines = vec![format!("{} ({file})", store.name)];
    let mut next = format!("git skillopt run {skill}");
    let mut row = |label: &str, text: &str| lines.push(format!("  {label:10} {text}"));
    if let Some(best) = best {
        let (label, copy) = (store.label(best)?, store.copy(&subject.skill)?);
        row(
            "best",
            &format!("{} ({})", figures::short(&best.to_string()), label.as_deref().unwrap_or("your own version")),
        );
        let (state, meaning) = match store.merge(&copy, best)?.1 {
            _ if store.version(best)?.document.text() == copy.text => ("same", "is the same as best"),
            Some(merged) if merged == copy.text => ("ahead", "has changes of yours that no run has scored"),
            Some(_) => ("behind", "lacks edits that best has"),
            None => ("conflict", "has changes of yours that clash with best"),
        };
        row("your copy", meaning);
        (fields["label"], fields["copy"]) = (json!(label), json!(state));
        if state == "behind" {
            next = format!("git skillopt diff {skill} best, then git skillopt adopt {skill}");
        }
        if let Some((record, proposal)) = revision::offer(subject)? {
            row("proposal", &format!("{} (unconfirmed)", figures::short(&proposal.to_string())));
            fields["proposal"] = json!(proposal.to_string());
            next = report::run::next_step(&record, skill);
        }
    }
    row(
        "last run",
        &last.as_ref().map_or("none".into(), |record| format!("{} {}", record.run, report::run::state(record))),
    );
    if fields["running"] == true {
        next = "wait for the run that is going on".into();
    } else if store.has_plan() {
        fields["resumable"] = true.into();
        next = format!("git skillopt run {skill} --resume");
    }
    row("next", &next);
    Ok((fields, lines.join("\n")))
}
