//! What a run would do and the most that it could spend, said before it spends anything.

use serde_json::{Value, json};

use super::super::context::Subject;
use super::prepare::Draft;
use crate::engine::{CONFIRMATION_CALLS, Sealed, Sizes, evidence_bytes};
use crate::eval::{METERED_REPLY_LIMIT, Role};
use crate::record::{GateRule, Method};
use crate::report::figures;
use crate::text::count;

const USUAL_EVOLVE_ROUND: usize = 7;

/// How many rounds the cap on calls buys.
fn likely_rounds(draft: &Draft) -> usize {
    let (calls, staging) = (draft.rig.caps.calls as usize, &draft.rig.staging);
    if draft.policy.method == Method::Evolve {
        let for_rounds =
            calls.checked_sub(CONFIRMATION_CALLS + USUAL_EVOLVE_ROUND).unwrap_or(calls.min(USUAL_EVOLVE_ROUND));
        return for_rounds.div_ceil(USUAL_EVOLVE_ROUND).min(draft.policy.rounds.unwrap_or(usize::MAX));
    }
    let reserve =
        Sealed::new(&draft.splits.test, 0.0, &draft.policy).reserve(calls, |task| staging.calls_for(task), false);
    let reserve = if draft.policy.gate == GateRule::Confirm { reserve } else { 0 };
    let rollouts = (calls.saturating_sub(reserve) as f64 / staging.calls_a_rollout(&draft.splits.train)) as usize;
    let round = Sizes::new(rollouts, draft.splits.val.len(), &draft.policy).usual_round();
    (rollouts / round.min(3 * (draft.splits.train.len() + draft.splits.val.len())))
        .min(draft.policy.rounds.unwrap_or(usize::MAX))
}

fn sizes(subject: &Subject, draft: &Draft) -> String {
    let (splits, name) = (&draft.splits, &subject.store.name);
    match draft.policy.pool.len() {
        _ if draft.policy.method != Method::Evolve => {}
        0 => return format!("{name}: no prompts yet, so the optimizer writes them"),
        prompts => return format!("{name}: a pool of {}", count(prompts, "prompt")),
    }
    format!(
        "{}: {} train, {} val and {} sealed tasks",
        subject.store.name,
        splits.train.len(),
        splits.val.len(),
        splits.test.len()
    )
}

fn allowance(draft: &Draft) -> String {
    let rounds = match likely_rounds(draft) {
        _ if draft.policy.method == Method::Shrink => {
            format!("and a full search takes about {}", 12 * draft.splits.all().count())
        }
        0 => "too few for a whole round".into(),
        rounds => format!("enough for about {}", count(rounds, "round")),
    };
    format!("at most {}, {rounds}", count(draft.rig.caps.calls as usize, "call"))
}

pub fn opening(subject: &Subject, draft: &Draft) -> String {
    format!("{}; {}", sizes(subject, draft), allowance(draft))
}

/// Every call at the dearest role's price, with the longest prompt and reply, and a token for each byte.
fn most_cost(subject: &Subject, draft: &Draft) -> Option<f64> {
    // A round adds no more than one reply of the optimizer holds, at four bytes a token.
    let growth = (draft.policy.learning_rate * draft.policy.max_edit_bytes).min(4 * METERED_REPLY_LIMIT as usize);
    let skill = subject.skill.document.text().len() + growth * likely_rounds(draft);
    let longest_prompt = draft.splits.all().map(|task| task.prompt.len()).max().unwrap_or_default();
    let mut dearest: f64 = 0.0;
    for (role, spec) in &draft.rig.specs {
        let (input, limit) = match role {
            Role::Target => (skill + longest_prompt, draft.rig.staging.reply_limit),
            _ => (skill + longest_prompt + evidence_bytes(&draft.policy, spec), None),
        };
        let output = limit.or(spec.settings.max_tokens).unwrap_or(METERED_REPLY_LIMIT);
        // Nothing bounds what a program reads and writes in one call.
        match spec.price().filter(|_| !spec.is_program()) {
            Some(price) => dearest = dearest.max(price.at_most(input as u64, output)),
            None => return draft.rig.caps.cost,
        }
    }
    Some((dearest * draft.rig.caps.calls as f64).min(draft.rig.caps.cost.unwrap_or(f64::MAX)))
}

pub fn describe(subject: &Subject, draft: &Draft) -> (Value, String) {
    let cost = most_cost(subject, draft);
    let mut lines = vec![sizes(subject, draft), String::new()];
    let mut models = serde_json::Map::new();
    for (role, spec) in &draft.rig.specs {
        let unpaid = spec.missing_key().map_or("nobody: no key is sent".into(), |key| {
            format!("nobody: {key} is not set, and a hosted model needs it")
        });
        let payer = spec.payer().unwrap_or(unpaid);
        lines.push(format!("  {:10} {}, paid by {payer}", role.name(), spec.label));
        models.insert(role.name(), json!({"model": spec.label, "payer": payer}));
    }
    lines.push(format!("  {:10} {}", "calls", allowance(draft)));
    lines.extend(draft.rig.caps.tokens.map(|tokens| format!("  {:10} at most {tokens}", "tokens")));
    lines.extend(draft.rig.caps.seconds.map(|seconds| format!("  {:10} at most {}", "time", figures::time(seconds))));
    lines.push(match cost {
        Some(0.0) => format!("  {:10} nothing", "cost"),
        Some(cost) if draft.rig.caps.cost.is_some() => format!("  {:10} at most {}", "cost", figures::dollars(cost)),
        Some(cost) => format!(
            "  {:10} at most {}, if every call were as large as can be; --max-cost sets a cap",
            "cost",
            figures::dollars(cost)
        ),
        None if draft.rig.specs.values().any(|spec| spec.is_program()) => {
            format!("  {:10} unknown, as a program decides what one call uses", "cost")
        }
        None => format!("  {:10} unknown: give each model a `price` in the config", "cost"),
    });
    lines.push("\nNothing was called or changed. Leave out --dry-run to train.".into());
    let splits = &draft.splits;
    let fields = json!({
        "skill": subject.store.name,
        "splits": {"train": splits.train.len(), "val": splits.val.len(), "test": splits.test.len()},
        "models": models,
        "max_calls": draft.rig.caps.calls,
        "max_tokens": draft.rig.caps.tokens,
        "max_cost": cost,
        "max_seconds": draft.rig.caps.seconds,
        "likely_rounds": likely_rounds(draft),
        "can_confirm": draft.shortfall.is_none(),
    });
    (fields, lines.join("\n"))
}
