use serde_json::{Value, json};

use std::time::Duration;

use super::output::Output;
use super::{background, nights};
use crate::app::background::{Selection, follow};
use crate::app::status::{self, CopyState, Next, SkillStatus, Status};
use crate::app::{Context, revision};
use crate::error::Result;
use crate::report::figures::{self, short};
use crate::report::{progress, run};
use crate::store::{Ending, Invocation, Review, Veto};
use crate::text::quoted;

const MOST_VETOES: usize = 3;

/// Show where each skill stands, and what to do next
///
/// It has the best version, your copy, reviews, what is running, the last run, and what the nights have learned.
#[derive(Default, clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Watch the command that is running until it ends, and print its result
    #[arg(long, short)]
    follow: bool,
    /// The same, for at most so many seconds
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u64>,
    /// The model for which evidence must hold [default: the config's]
    #[arg(long, visible_alias = "target", value_name = "M")]
    model: Option<String>,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let found = self.selection.find(context)?;
        let is_followed = self.follow || self.wait.is_some();
        let chosen = found.iter().find(|it| it.is_running).or(found.first());
        let ended = match chosen.filter(|it| self.selection.id.is_some() || (is_followed && it.is_running)) {
            Some(it) if is_followed || !it.is_running => follow(it, self.wait.map(Duration::from_secs)).await,
            _ => None,
        };
        // The record of one in the foreground is gone once it has ended.
        let output = self.describe(context, &self.selection.find(context).unwrap_or_default())?;
        Ok(match ended.and_then(|it| it.ending) {
            Some(ending) => Output::of_ending(&Ending { json: output.ending().json, ..ending }),
            None => output,
        })
    }

    fn describe(&self, context: &Context, invocations: &[Invocation]) -> Result<Output> {
        let skill = self.selection.skill.as_deref();
        let Status { skills, totals, nights, next } = status::status(context, skill, self.model.as_deref())?;
        let sums: String = totals.iter().filter(|it| it.size > 0).map(|it| format!("  {}\n", it.line())).collect();
        let mut texts = Vec::from_iter((!sums.is_empty()).then(|| format!("What agents load on every turn:\n{sums}")));
        texts.extend(skills.iter().map(text));
        texts.extend(next.map(|command| format!("\nnext: {command}, or the same for any other\n")));
        let has_slept =
            |it: &SkillStatus| nights.iter().flat_map(|it| &it.parts).any(|part| part.record.skill == it.skill);
        texts.extend(
            nights.as_ref().filter(|_| skill.is_none() || skills.iter().any(has_slept)).map(nights::digest_text),
        );
        let is_news = |(at, it): &(usize, &Invocation)| {
            it.is_background && (it.is_running || (*at == 0 && !invocations.iter().any(|it| it.is_running)))
        };
        let in_background = Vec::from_iter(invocations.iter().enumerate().filter(is_news).map(|(_, it)| it));
        // A skill's own rows say how one stands that is at work on it, or that ended well.
        let is_untold = |it: &&&Invocation| {
            if it.is_running { it.progress.is_none() } else { it.ending.as_ref().is_some_and(|it| it.code != 0) }
        };
        texts.extend(in_background.iter().filter(is_untold).map(|it| background::state(it)));
        let text = if texts.is_empty() {
            "there is no skill here\n\nnext: git skillopt init NAME".into()
        } else {
            texts.join("\n")
        };
        let skills: Value = skills.iter().map(fields).collect();
        Ok(Output::new(
            &json!({"skills": skills, "totals": totals, "sleep": nights.as_ref().map(nights::digest_fields),
                "background": in_background.into_iter().map(background::fields).collect::<Value>()}),
            text,
        ))
    }
}

fn fields(status: &SkillStatus) -> Value {
    let veto = |it: &Veto| json!({"verdict": it.verdict, "reason": it.reason, "by": it.by, "edit": it.edit});
    let mut fields = json!(status);
    fields["rejected"] = status.records.vetoes.iter().map(veto).collect();
    fields["progress"] =
        json!(status.records.invocation.as_ref().and_then(|it| it.progress.as_ref()).map(progress::json));
    fields["last_run"] = json!(status.records.last_run.as_ref().map(|it| run::json(&it.record)));
    fields
}

fn text(status: &SkillStatus) -> String {
    let SkillStatus { argument, entry, records, .. } = status;
    let place = if *argument == entry.file { String::new() } else { format!(" ({})", entry.file) };
    let heading = format!("{argument}{place}: {}", entry.summary());
    let Some(next) = &status.next else { return format!("{heading}, never trained") };
    let mut text = heading + "\n";
    let mut row = |label: &str, words: &str| text += &format!("  {label:10} {words}\n");
    if let Some((best, copy)) = records.best.as_ref().zip(records.copy) {
        row("best", &format!("{} ({})", short(best), records.label.as_deref().unwrap_or("your own version")));
        row("your copy", meaning(copy));
    }
    if let Some((proposal, label)) = records.proposal.as_ref().zip(records.proposal_label) {
        row("proposal", &format!("{} ({label})", short(proposal)));
    }
    if records.joined {
        row("joined", "another clone's edits wait for the next run, which scores them with these");
    }
    records.reviews.iter().for_each(|it| row("review", &review(it)));
    records.vetoes.iter().rev().take(MOST_VETOES).for_each(|veto| row(veto.verdict, &revision::listed(&veto.edit)));
    if records.vetoes.len() > MOST_VETOES {
        row("", &format!("and {} more, which --json lists", records.vetoes.len() - MOST_VETOES));
    }
    if !records.pins.is_empty() {
        row("pins", &figures::listed(&records.pins));
    }
    records.stale.iter().for_each(|reason| row("stale", &format!("the evidence may not hold: {reason}")));
    records.invocation.iter().for_each(|it| row("now", &background::state(it)));
    row(
        "last run",
        &records.last_run.as_ref().map_or("none".into(), |it| format!("{} {}", it.record.run, it.headline())),
    );
    row("next", &next_step(next, &status.argument, records.reviews.first()));
    text
}

fn meaning(copy: CopyState) -> &'static str {
    match copy {
        CopyState::Behind => "is behind best",
        CopyState::Same => "is the same as best",
        CopyState::Reverted => "has had best's edits, and a commit took them out",
        CopyState::HasProposal => "has the edits of the proposal",
        CopyState::Ahead => "has changes of yours that no run has scored",
        CopyState::Conflict => "has changes of yours that clash with best",
    }
}

fn target(review: &Review) -> &str {
    review.target.as_deref().unwrap_or("HEAD")
}

fn branch(review: &Review) -> String {
    review.remote.as_ref().map_or(review.branch.clone(), |remote| format!("{remote}/{}", review.branch))
}

fn review(review: &Review) -> String {
    let state = match (review.landed, review.merged_locally) {
        (true, _) => "has landed on",
        (false, true) => "is merged here and not yet pushed, on",
        (false, false) => "is open, for",
    };
    format!("{} {state} {}", branch(review), target(review))
}

fn next_step(next: &Next, skill: &str, review: Option<&Review>) -> String {
    let or_review = match review.filter(|it| it.is_latest) {
        Some(review) if review.landed => format!("; or pull {}", target(review)),
        Some(_) => "; or merge the review".into(),
        None => String::new(),
    };
    match next {
        Next::Train(command) => command.clone(),
        Next::AdoptBest => format!("git skillopt diff {skill} best, then git skillopt adopt {skill}{or_review}"),
        Next::AdoptProposal { needs_flag } => {
            let flag = if *needs_flag { " --unconfirmed" } else { "" };
            format!("git skillopt diff {skill}, then git skillopt adopt {skill}{flag}{or_review}")
        }
        Next::ReadReview => format!(
            "read the review and its evidence with git show {}",
            quoted(&review.map(branch).unwrap_or_default())
        ),
        Next::Wait(advice) => advice.clone(),
        Next::Follow => format!("git skillopt status {skill} --follow, or git skillopt stop {skill}"),
        Next::Resume => format!("git skillopt run {skill} --resume"),
    }
}
