//! A run that was cut short has been paid for, so nothing discards it.

use super::request::TrainRequest;
use crate::engine;
use crate::error::{Error, Result};
use crate::eval::{Journal, Spend};
use crate::record::{Method, MethodName};
use crate::report;
use crate::store::{self, Plan, Recorder, RunRecord, Store};
use crate::text::{count, json};

/// The plan of a run that reached its models and has no verdict.
pub fn paid_for(store: &Store) -> Result<Option<Plan>> {
    let is_open = store.unfinished_run()?.is_some_and(|run| run.record.conclusion.is_none());
    if is_open { store.plan() } else { Ok(None) }
}

/// Whether a new plan asks for just what an unfinished one is doing.
pub fn is_same_request(store: &Store, [old, new]: [&Plan; 2]) -> Result<bool> {
    let request = |plan: &Plan| {
        let RunRecord { models, suite, conditions, policy, caps, start, .. } = &plan.record;
        store
            .text(store::id(start)?)
            .map(|text| json(&(models, suite, conditions, policy, caps, &plan.memory.rewording, text)))
    };
    Ok(request(old)? == request(new)?)
}

pub fn refusal(request: &TrainRequest, plan: &Plan) -> Error {
    let RunRecord { run, policy, .. } = &plan.record;
    let skill = &request.subject.argument;
    let calls = count(Journal::open(request.subject.store.journal_path()).spent.calls as usize, "call");
    let command = if policy.method.name() == MethodName::Sleep { MethodName::Run } else { policy.method.name() };
    Error::usage(format!("run {run} is unfinished after {calls}, and has other settings, tasks or text than this one"))
        .hint(format!("to go on with it, run `git skillopt {command} {skill} --resume`"))
        .hint(format!("to close it and begin anew from what it has found, run `git skillopt run {skill} --restart`"))
}

/// A night must get on without a person, so it closes an earlier night that it cannot go on with.
pub fn may_close(request: &TrainRequest, plan: &Plan) -> bool {
    request.flags.restart || (request.input.is_night() && matches!(plan.record.policy.method, Method::Sleep { .. }))
}

/// Gives a run its verdict as it stands. Its last version is then on offer, and its rollouts are in the cache.
pub fn close(store: &Store, plan: &Plan) -> Result<RunRecord> {
    let store = &Store { shape: plan.record.policy.shape.clone().into(), ..store.clone() };
    let spent = Journal::open(store.journal_path()).spent;
    let record = Recorder::begin(store, plan)?.close(spent, report::run::headline)?;
    report::note(&format!("closed run {}: {}", record.run, report::run::state(&record)));
    Ok(record)
}

/// Closes a run whose calls cannot be replayed, and plans another from its last version, with what is left of its caps.
pub fn start_over_from_last_version(store: &Store, plan: &mut Plan) -> Result<()> {
    if let Some(closed) = paid_for(store)?.map(|plan| close(store, &plan)).transpose()? {
        let started = jiff::Timestamp::now();
        let last = closed.conclusion.as_ref().and_then(|it| it.proposal.clone());
        plan.memory.inherits_winner |= last.is_some();
        plan.memory.inherited_evidence = None;
        plan.record = RunRecord {
            run: RunRecord::new_id(started),
            started,
            start: last.unwrap_or(closed.start.clone()),
            caps: closed.caps.share(closed.spent, 1),
            confirming_tasks: plan.tasks.confirming_tasks(),
            rounds: 0,
            spent: Spend::default(),
            conclusion: None,
            unsealed: false,
            ..closed
        };
        report::note("its calls cannot be replayed, so a new run starts from its last version, with the cache");
    }
    plan.engine = engine::VERSION;
    store.save_plan(plan)
}
