use serde_json::json;

use super::background;
use super::output::Output;
use crate::app::catalogue::{self, ProposalRecord};
use crate::app::{Context, Subject, revision};
use crate::error::{Error, Result};
use crate::report::{self, detail};
use crate::store::Run;

/// Show a run, a proposal, or one rollout with its output and checks
#[derive(clap::Args)]
#[command(override_usage = "git skillopt show [SKILL] [RUN | COMMIT | RUN/ROLLOUT] [OPTIONS]")]
pub struct Args {
    /// A skill, then a run, a proposal's commit or a rollout. Either may be left out [default: the last run]
    #[arg(value_name = "WHAT", num_args = 0..=2)]
    words: Vec<String>,
    /// List the run's rollouts
    #[arg(long)]
    rollouts: bool,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        let (subjects, what) = match &self.words[..] {
            [skill, what] => (vec![context.subject(Some(skill))?], what.as_str()),
            [skill] if context.surroundings.has(skill) => (vec![context.subject(Some(skill))?], "last"),
            [what] => (context.trained(None)?, what.as_str()),
            _ => (vec![context.subject(None)?], "last"),
        };
        let (name, rollout) = what
            .rsplit_once('/')
            .and_then(|(run, number)| Some((run, Some(number.parse().ok()?))))
            .unwrap_or((what, None));
        for subject in &subjects {
            // A run has no record until its models have answered the test of the connection.
            let is_meant =
                |run: &str| (what == "last" || what == run) && subject.store.run(run).is_ok_and(|it| it.is_none());
            if let Some(starting) = subject.store.invocation().filter(|it| it.run().is_some_and(is_meant)) {
                let progress = json!({"progress": starting.progress.as_ref().map(report::progress::json)});
                return Ok(Output::new(&background::fields(&starting), background::state(&starting)).and(&progress));
            }
            if let Some(run) = revision::run(subject, name)? {
                let wants_rollouts = rollout.is_some() || self.rollouts;
                return if wants_rollouts { show_rollouts(subject, &run, rollout) } else { show_run(subject, &run) };
            } else if let Some(proposal) = catalogue::proposal(subject, what)? {
                return Ok(show_proposal(&proposal));
            }
        }
        Err(match &subjects[..] {
            [subject] if what == "last" => revision::untrained(subject),
            _ => Error::usage(format!("there is no skill, run or proposal called \"{what}\""))
                .hint("`git skillopt log` lists the runs"),
        })
    }
}

fn show_run(subject: &Subject, run: &Run) -> Result<Output> {
    let reported = catalogue::reported_with_advice(subject, run.record.clone())?;
    let record = &reported.record;
    let rounds = subject.store.rounds(run)?;
    let mut fields = report::summary::json(record, &rounds);
    fields["log"] = json!(rounds);
    let running = subject.store.invocation().filter(|it| it.run() == Some(&record.run));
    fields["progress"] = json!(running.as_ref().and_then(|it| it.progress.as_ref()).map(report::progress::json));
    let now = running.map(|it| format!("\n  {}.", background::state(&it))).unwrap_or_default();
    let objection = reported.objection().map(|it| format!("{it}\n\n")).unwrap_or_default();
    let summary = objection + &report::summary::text(record, &rounds) + &now;
    let log = detail::rounds(record, &rounds);
    let show = format!("git skillopt show {}", subject.argument);
    Ok(Output::new(&fields, format!("{summary}\n\n{log}\n\nnext: {show} COMMIT, or {show} {} --rollouts", record.run)))
}

fn show_rollouts(subject: &Subject, run: &Run, number: Option<usize>) -> Result<Output> {
    let id = &run.record.run;
    let traces = subject.store.rollouts(run)?;
    let Some(number) = number else {
        let next = format!("next: git skillopt show {} {id}/1", subject.argument);
        let text = format!("{}\n{next}", detail::rollout_list(id, &traces));
        return Ok(Output::new(&json!({"run": id, "rollouts": traces}), text));
    };
    let trace = traces.iter().find(|trace| trace.number == number).ok_or_else(|| {
        Error::usage(format!("run {id} has no rollout {number}")).hint(format!("they run from 1 to {}", traces.len()))
    })?;
    Ok(Output::new(trace, detail::rollout(id, trace)))
}

fn show_proposal(proposal: &ProposalRecord) -> Output {
    let ProposalRecord { commit, run, message, edit, gate, diff, rollouts } = proposal;
    let ruled = edit.as_ref().map(|it| format!("{}: {}", it.fate, report::run::result(it)));
    let verdict = ruled.or(gate.as_ref().map(|it| it.reason.clone()));
    let verdict = verdict.map_or_else(String::new, |verdict| format!("verdict {verdict}\n"));
    Output::new(
        proposal,
        format!("commit {commit}\n{verdict}\n{message}\n{diff}\n{}", detail::rollout_list(run, rollouts)),
    )
}
