use serde_json::json;

use super::context::{Context, Subject};
use super::revision;
use crate::error::{Error, Result};
use crate::record::{LoggedRollout, Round};
use crate::report::{self, detail};
use crate::store::{RUN_TRAILER, Run};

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
    pub fn run(self, context: &Context) -> Result<()> {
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
            match revision::run(subject, name)? {
                Some(run) if rollout.is_some() || self.rollouts => {
                    return show_rollouts(context, subject, &run, rollout);
                }
                Some(run) => return show_run(context, subject, &run),
                None if show_proposal(context, subject, what)? => return Ok(()),
                None => {}
            }
        }
        Err(match &subjects[..] {
            [subject] if what == "last" => revision::untrained(subject),
            _ => Error::usage(format!("there is no skill, run or proposal called \"{what}\""))
                .hint("`git skillopt log` lists the runs"),
        })
    }
}

fn show_run(context: &Context, subject: &Subject, run: &Run) -> Result<()> {
    let (record, rounds) = (&run.record, subject.store.rounds(run)?);
    let mut fields = report::run::json_with_edits(record, &rounds);
    fields["log"] = json!(rounds);
    let (summary, log) = (report::run::summary(record, &rounds), detail::rounds(record, &rounds));
    let show = format!("git skillopt show {}", subject.argument);
    context.print(fields, &format!("{summary}\n\n{log}\n\nnext: {show} COMMIT, or {show} {} --rollouts", record.run));
    Ok(())
}

fn show_rollouts(context: &Context, subject: &Subject, run: &Run, number: Option<usize>) -> Result<()> {
    let (id, traces) = (&run.record.run, subject.store.rollouts(run)?);
    let Some(number) = number else {
        let next = format!("next: git skillopt show {} {id}/1", subject.argument);
        context
            .print(json!({"run": id, "rollouts": traces}), &format!("{}\n{next}", detail::rollout_list(id, &traces)));
        return Ok(());
    };
    let trace = traces.iter().find(|trace| trace.number == number).ok_or_else(|| {
        Error::usage(format!("run {id} has no rollout {number}")).hint(format!("they run from 1 to {}", traces.len()))
    })?;
    context.print(json!(trace), &detail::rollout(id, trace));
    Ok(())
}

/// False if the word names no commit of the skill.
fn show_proposal(context: &Context, subject: &Subject, typed: &str) -> Result<bool> {
    let (store, Ok(id)) = (&subject.store, revision::commit(subject, typed)) else { return Ok(false) };
    let (commit, name) = (store.repo.commit(id)?, id.to_string());
    let run = commit.trailer(RUN_TRAILER).map(|run| store.run(run)).transpose()?.flatten();
    let (rounds, mut traces): (Vec<Round>, Vec<LoggedRollout>) = match &run {
        Some(run) => (store.rounds(run)?, store.rollouts(run)?),
        None => Default::default(),
    };
    traces.retain(|trace| trace.skill == name);
    let ruling = rounds.iter().flat_map(|round| &round.edits).find(|ruling| ruling.commit.as_ref() == Some(&name));
    let race = rounds.iter().flat_map(|round| &round.gates).rfind(|race| race.commit == name);
    let before = commit.parents.first().map(|parent| store.version(*parent)).transpose()?;
    let patch = report::patch(
        &store.file,
        before.as_ref().map_or("", |it| it.document.text()),
        store.version(id)?.document.text(),
    );
    let run = run.map(|run| run.record.run).unwrap_or_default();
    let verdict = ruling
        .map(|it| format!("{}: {}", report::figures::name(&it.verdict), report::run::result(it)))
        .or(race.map(|it| it.reason.clone()));
    let verdict = verdict.map_or_else(String::new, |verdict| format!("verdict {verdict}\n"));
    let fields = json!({"commit": name, "run": run, "message": commit.message, "edit": ruling, "gate": race, "diff": patch, "rollouts": traces});
    context.print(
        fields,
        &format!("commit {name}\n{verdict}\n{}\n{patch}\n{}", commit.message, detail::rollout_list(&run, &traces)),
    );
    Ok(true)
}
