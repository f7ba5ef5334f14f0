use serde_json::{Value, json};

use super::context::{Context, Subject};
use super::inventory::{self, Entry};
use super::revision;
use crate::config::{Measuring, Training};
use crate::error::Result;
use crate::eval::Role;
use crate::git::Id;
use crate::record::Method;
use crate::report::{self, figures};
use crate::skill::Shape;
use crate::store::{Review, Store};
use crate::tasks::{TaskFile, suite_digest};
use crate::text::file_digest;

const MOST_VETOES: usize = 3;
/// With more skills than this, one that was never trained gets a single line.
const MOST_IN_FULL: usize = 3;
const RUNS_SEARCHED: usize = 20;

/// Show where each skill stands: its best version, your copy, reviews, and the last run
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder or a file [default: every skill]
    skill: Option<String>,
    /// The model for which evidence must hold [default: the config's]
    #[arg(long, visible_alias = "target", value_name = "M")]
    model: Option<String>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let is_empty = self.skill.is_none() && context.surroundings.all().is_empty() && context.skill(None).is_err();
        let entries =
            inventory::entries(context, if is_empty { Vec::new() } else { context.skills(self.skill.as_deref())? });
        // Asking git takes a process, which is too slow for each of hundreds of skills that have no records.
        let known = context.repo.as_deref().filter(|_| entries.len() > MOST_IN_FULL).map(Store::trained).transpose()?;
        let (mut fields, mut texts, mut untrained) = (Vec::new(), Vec::new(), Vec::new());
        for entry in &entries {
            let subject = context.subject_of(entry.skill.clone())?;
            let is_blank = known.as_ref().is_some_and(|known| !known.contains(&subject.store.name));
            let (own, text) = self.describe(context, &subject, entry, is_blank)?;
            fields.push(own);
            texts.push(text + if is_blank { "" } else { "\n" });
            untrained.extend(
                (is_blank && !crate::skill::is_left_alone(&subject.skill.file))
                    .then_some((entry.tasks.is_none(), subject)),
            );
        }
        // One that has tasks goes first.
        let first = untrained.iter().min_by_key(|(lacks_tasks, _)| *lacks_tasks);
        texts.extend(
            first.map(|(_, subject)| format!("\nnext: {}, or the same for any other\n", subject.training_command())),
        );
        let totals = if self.skill.is_none() && !is_empty { inventory::totals(context)? } else { Vec::new() };
        let (totals, sums) = inventory::describe(&totals);

        let (nights, digest) = super::sleep::digest::status(context)?.unzip();
        let has_slept = |skill: &Value| {
            nights.iter().flat_map(|it| it["runs"].as_array()).flatten().any(|run| run["skill"] == skill["skill"])
        };
        let digest = digest.filter(|_| self.skill.is_none() || fields.iter().any(has_slept));
        let texts: Vec<String> =
            (!sums.is_empty()).then(|| sums + "\n").into_iter().chain(texts).chain(digest).collect();
        let text = if texts.is_empty() {
            "there is no skill here\n\nnext: git skillopt init NAME".into()
        } else {
            texts.join("\n")
        };
        context.print(json!({"skills": fields, "totals": totals, "sleep": nights}), &text);
        Ok(())
    }

    /// Why the last evidence may not hold today: another model, or other tasks.
    fn staleness(&self, context: &Context, subject: &Subject) -> Result<Vec<String>> {
        let mut runs = subject.store.runs()?.take(RUNS_SEARCHED).flatten().map(|run| run.record).peekable();
        let latest_target = runs.peek().and_then(|last| last.models.get(&Role::Target).cloned());
        let Some(record) = runs.find(|it| it.conclusion.as_ref().is_some_and(|it| it.evidence.is_some())) else {
            return Ok(Vec::new());
        };
        let flags = Measuring { model: self.model.clone(), ..Measuring::default() };
        let Ok(config) = subject.config(&flags, &Training::default()) else { return Ok(Vec::new()) };
        let (then, now) = (record.models.get(&Role::Target), config.measuring.target.clone().or(latest_target));
        let mut reasons = Vec::from_iter(
            then.zip(now)
                .filter(|(then, now)| *then != now)
                .map(|(then, now)| format!("it is from {then}, and the model is now {now}")),
        );
        let used_task_file =
            matches!(record.policy.method, Method::Run | Method::Shrink) && record.policy.shape != Shape::Description;
        let path = subject.task_path(&config, &context.surroundings.cwd);
        let may_differ = used_task_file && (record.task_file.is_none() || record.task_file != file_digest(&path));
        if let Some(Ok(file)) = may_differ.then(|| TaskFile::read(&path)) {
            let mut tasks = file.into_usable();
            if suite_digest(&tasks) != record.suite {
                // A chat model's run left these out.
                tasks.retain(|task| !task.needs_program() && !task.needs_agent());
                reasons.extend(
                    (suite_digest(&tasks) != record.suite).then(|| "it is from other tasks than today's".into()),
                );
            }
        }
        Ok(reasons)
    }

    fn describe(&self, context: &Context, subject: &Subject, entry: &Entry, is_blank: bool) -> Result<(Value, String)> {
        let (store, skill, file) = (&subject.store, &subject.argument, &entry.file);
        let (best, last) = if is_blank {
            (None, None)
        } else {
            (store.best()?, store.runs()?.next().transpose()?.map(|run| run.record))
        };
        let mut fields = json!({
            "skill": store.name, "file": file, "best": best.map(|id| id.to_string()), "label": null, "copy": null, "proposal": null,
            "joined": false, "reviews": [], "rejected": [], "pins": [], "last_run": last.as_ref().map(report::run::json),
            "running": store.is_locked(), "resumable": false, "stale": [],
        });
        json!(entry).as_object().into_iter().flatten().for_each(|(key, value)| fields[key] = value.clone());
        let lines = vec![format!("{} ({file}): {}", store.name, entry.summary())];
        if is_blank {
            return Ok((fields, format!("{}, never trained", lines[0])));
        }
        let mut status = Status { subject, fields, lines, next: subject.training_command() };
        if let Some(best) = best {
            status.versions(best)?;
            status.decisions()?;
            let stale = self.staleness(context, subject)?;
            stale.iter().for_each(|reason| status.row("stale", &format!("the evidence may not hold: {reason}")));
            status.fields["stale"] = json!(stale);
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
        let is_current = |review: &&Review| self.next.contains("adopt") && review.is_latest;
        if let Some(review) = reviews.first().filter(is_current) {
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
