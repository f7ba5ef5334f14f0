use serde_json::{Value, json};

use super::context::{Context, Subject};
use super::revision;
use crate::error::Result;
use crate::git::Id;
use crate::report::{self, figures};

const MOST_VETOES: usize = 3;

/// Show where each skill stands: its best version, your copy, reviews, and the last run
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
        let (nights, digest) = super::sleep::digest::status(context)?.unzip();
        let texts: Vec<String> = texts.into_iter().chain(digest).collect();
        let text = if texts.is_empty() {
            "there is no skill here\n\nnext: git skillopt init NAME".into()
        } else {
            texts.join("\n\n")
        };
        context.print(json!({"skills": fields, "sleep": nights}), &text);
        Ok(())
    }
}

fn describe(context: &Context, subject: &Subject) -> Result<(Value, String)> {
    let (store, skill) = (&subject.store, &subject.argument);
    let (best, file) = (store.best()?, context.shown(&subject.skill.file));
    let last = store.runs()?.next().transpose()?.map(|run| run.record);
    let fields = json!({
        "skill": store.name, "file": file, "best": best.map(|id| id.to_string()), "label": null, "copy": null, "proposal": null,
        "joined": false, "reviews": [], "rejected": [], "pins": [], "last_run": last.as_ref().map(report::run::json),
        "running": store.is_locked(), "resumable": false,
    });
    let lines = vec![format!("{} ({file})", store.name)];
    let mut status = Status { subject, fields, lines, next: format!("git skillopt run {skill}") };
    if let Some(best) = best {
        status.versions(best)?;
        status.decisions()?;
    }
    status.row(
        "last run",
        &last.as_ref().map_or("none".into(), |record| format!("{} {}", record.run, report::run::state(record))),
    );
    if status.fields["running"] == true {
        status.next = "wait for the run that is going on".into();
    } else if store.has_plan() {
        status.fields["resumable"] = true.into();
        status.next = format!("git skillopt run {skill} --resume");
    }
    status.row("next", &status.next.clone());
    Ok((status.fields, status.lines.join("\n")))
}

struct Status<'a> {
    subject: &'a Subject,
    fields: Value,
    lines: Vec<String>,
    next: String,
}

impl Status<'_> {
    fn row(&mut self, label: &str, text: &str) {
        self.lines.push(format!("  {label:10} {text}"));
    }

    fn versions(&mut self, best: Id) -> Result<()> {
        let (store, skill) = (&self.subject.store, &self.subject.argument);
        let (label, copy, offer) = (store.label(best)?, store.copy(&self.subject.skill)?, store.offer()?);
        self.row(
            "best",
            &format!("{} ({})", figures::short(&best.to_string()), label.as_deref().unwrap_or("your own version")),
        );
        let has_offer = offer
            .as_ref()
            .map(|(_, proposal)| store.edits_beyond(*proposal, &copy.text))
            .transpose()?
            .is_some_and(|it| it.is_empty());
        let blend = store.merge(&copy, best)?;
        let (state, meaning) = match &blend.text {
            Some(merged) if *merged != copy.text => ("behind", "lacks changes that best has"),
            _ if blend.theirs == copy.text => ("same", "is the same as best"),
            _ if blend.is_reverted => ("reverted", "has had best's edits, and a commit took them out"),
            Some(_) if has_offer => ("ahead", "has the edits of the proposal"),
            Some(_) => ("ahead", "has changes of yours that no run has scored"),
            None => ("conflict", "has changes of yours that clash with best"),
        };
        self.row("your copy", meaning);
        (self.fields["label"], self.fields["copy"]) = (json!(label), json!(state));
        if state == "behind" {
            self.next = format!("git skillopt diff {skill} best, then git skillopt adopt {skill}");
        }
        if let Some((record, proposal)) = &offer {
            self.row("proposal", &format!("{} (unconfirmed)", figures::short(&proposal.to_string())));
            self.fields["proposal"] = json!(proposal.to_string());
            if !has_offer {
                self.next = report::run::next_step(record, skill);
            }
        }
        if !store.set_aside(best, offer.map_or(best, |(_, proposal)| proposal))?.is_empty() {
            self.row("joined", "another clone's edits wait for the next run, which scores them with these");
            self.fields["joined"] = true.into();
        }
        Ok(())
    }

    fn decisions(&mut self) -> Result<()> {
        let store = &self.subject.store;
        let (reviews, vetoes, pins) = (store.reviews()?, store.vetoes()?, store.pins()?);
        for review in &reviews {
            let (state, target) = (
                if review.landed { "has landed on" } else { "is open, for" },
                review.target.as_deref().unwrap_or("HEAD"),
            );
            self.row("review", &format!("{} {state} {target}", review.branch));
        }
        if let Some(review) = reviews.first().filter(|_| self.next.contains("adopt")) {
            let target = review.target.as_deref().unwrap_or("HEAD");
            self.next += &if review.landed { format!("; or pull {target}") } else { "; or merge the review".into() };
        }
        for veto in vetoes.iter().rev().take(MOST_VETOES) {
            self.row(veto.verdict, &revision::listed(&veto.edit));
        }
        if vetoes.len() > MOST_VETOES {
            self.row("", &format!("and {} more, which --json lists", vetoes.len() - MOST_VETOES));
        }
        let pins: Vec<&str> = pins.iter().map(|(name, _)| name.as_str()).collect();
        if !pins.is_empty() {
            self.row("pins", &figures::listed(&pins));
        }
        let vetoes =
            vetoes.iter().map(|it| json!({"verdict": it.verdict, "reason": it.reason, "by": it.by, "edit": it.edit}));
        (self.fields["reviews"], self.fields["rejected"], self.fields["pins"]) =
            (json!(reviews), vetoes.collect(), json!(pins));
        Ok(())
    }
}
