//! A run's result: the verdict and its evidence first, and the next command last.

use serde_json::{Value, json};

use super::effort;
use super::figures::{self, percent};
use crate::record::{Conclusion, Evidence, Goal, Method, MethodName, Remedy, RuleChange, Ruling, Stop, Verdict};
use crate::skill::Shape;
use crate::stats::interval;
use crate::store::RunRecord;
use crate::tasks::Split;
use crate::text::count;

/// "46% -> 78% on 60 sealed tasks (+32 points, 95% interval +18 to +46; 22 better, 3 worse, p < 0.001)"
pub fn evidence(evidence: &Evidence) -> String {
    let it = &evidence.comparison;
    let kind = match evidence.split {
        _ if evidence.is_by_exam => "unread task",
        Split::Test => "sealed task",
        _ => "val task",
    };
    let against = evidence.margin.map_or_else(String::new, |it| format!(" against a loss of {:.0} points", 100.0 * it));
    let p_value = evidence.p_value.map_or_else(String::new, |p| format!(", {}{against}", figures::p_value(p)));
    if evidence.is_by_duel {
        return format!("a judge chose it on {} of {} fresh prompts ({} lost{p_value})", it.better, it.tasks, it.worse);
    }
    if !evidence.rules.is_empty() {
        let change = |it: &RuleChange| format!("{}: {} -> {}", it.id, it.before.words(), it.after.words());
        let rules = evidence.rules.iter().map(change).collect::<Vec<String>>().join(", ");
        return format!("{rules}, on {} ({} better, {} worse{p_value})", count(it.tasks, kind), it.better, it.worse);
    }
    format!(
        "{}{} -> {} on {} ({}; {} better, {} worse{p_value})",
        evidence.saving.as_ref().map_or_else(String::new, |it| effort::saving(it) + ", and "),
        percent(it.baseline),
        percent(it.candidate),
        count(it.tasks, kind),
        figures::gain(it),
        it.better,
        it.worse
    )
}

pub fn headline(conclusion: &Conclusion) -> String {
    let outcome = conclusion.verdict.to_string().replace('-', " ");
    match (&conclusion.evidence, conclusion.train_score) {
        (Some(it), _) => format!("{outcome}, {}", evidence(it)),
        (None, Some((score, tasks))) if conclusion.proposal.is_none() => {
            let interval = interval(score, tasks).map(percent).join(" to ");
            let tasks = count(tasks, "train task");
            format!("{outcome}, the skill scores {} on {tasks} (95% interval {interval})", percent(score))
        }
        _ => outcome,
    }
}

pub fn state(record: &RunRecord) -> String {
    if record.policy.method == Method::Correct {
        return "facts checked against the repository; effect not measured".into();
    }
    record.conclusion.as_ref().map_or_else(|| format!("unfinished after {}", count(record.rounds, "round")), headline)
}

pub fn why_it_stopped(stop: Stop) -> String {
    match stop {
        Stop::Rounds => "it had played its --rounds".into(),
        Stop::Converged => "it found nothing more that helps, or little was left to gain".into(),
        Stop::NoHeadroom => "every train task that it ran passes".into(),
        Stop::FlatSignal => "the target ignores the skill".into(),
        Stop::Interrupted | Stop::Error => "it was cut short".into(),
        Stop::Cap(cap) => format!("{} had no room for another round", cap.flag()),
    }
}

/// What the headline's figures rest on.
pub fn fine_print(evidence: &Evidence) -> Option<String> {
    let mut parts = Vec::new();
    parts.extend(evidence.is_by_exam.then(|| {
        "Each task tested the skill as it stood at the time, before any edit was written from that task.".into()
    }));
    parts.extend((!evidence.rules.is_empty()).then(|| {
        "The counts are of the rollouts that obeyed, where the rule applied. The rules were named before the sealed tasks ran.".into()
    }));
    parts.extend(evidence.repositories.iter().map(|part| format!("In {}.", figures::repository(part))));
    if let Some([before, after]) = evidence.spread {
        parts.push(format!(
            "Spread over {} repeats: {:.0} points before, {:.0} after.",
            evidence.repeats,
            100.0 * before,
            100.0 * after
        ));
    }
    let unmeasured: usize = evidence.comparison.unmeasured.iter().sum();
    parts.extend((unmeasured > 0).then(|| format!("{} gave no score and are left out.", count(unmeasured, "rollout"))));
    (!parts.is_empty()).then(|| parts.join(if evidence.repositories.is_empty() { " " } else { "\n" }))
}

/// "fixed 5 of the 6 failures that it was tried on; it won its race: 46% -> 60% (...)". A bundle's result is said to be the bundle's.
pub fn worth(ruling: &Ruling) -> String {
    let alone = ruling
        .probes
        .map_or_else(String::new, |it| format!("fixed {} of the {} failures that it was tried on; ", it.fixed, it.of));
    alone + &result(ruling)
}

/// Its reason, and what that is about.
pub fn result(ruling: &Ruling) -> String {
    match ruling.bundle {
        ..=1 => ruling.reason.clone(),
        edits => format!("tested as one of {edits} edits together: {}", ruling.reason),
    }
}

/// What would settle a result that is not confirmed, with the command.
pub fn remedy(record: &RunRecord, skill: &str, model_flag: &str) -> Option<String> {
    let conclusion = record
        .conclusion
        .as_ref()
        .filter(|it| it.verdict == Verdict::Unconfirmed && !record.policy.method.is_rehearsal())?;
    if matches!(record.policy.method, Method::Reword | Method::Correct) && conclusion.remedy.is_none() {
        return None;
    }
    let again = match (record.policy.method.name(), record.policy.method.goal()) {
        _ if record.policy.shape == Shape::Description => format!("git skillopt triggers {skill}"),
        (method, Goal::Score) => format!("git skillopt {} {skill}", method),
        (_, goal) => format!("git skillopt run {skill} --goal {}", goal),
    } + model_flag;
    Some(match (conclusion.remedy, record.policy.method.name()) {
        (Some(Remedy::Tasks(more)), MethodName::Sleep) => {
            format!("a later night can, if it has about {}: {again}", count(more, "new task"))
        }
        (Some(Remedy::Tasks(more)), _) => format!("add about {}, then {again}", count(more, "new task")),
        (Some(Remedy::Calls(calls)), _) => format!("{again} --max-calls {calls}"),
        (Some(Remedy::Margin(points)), _) => {
            format!("add tasks, or accept a loss of up to {points} points with {again} --margin {points}")
        }
        (None, MethodName::Evolve) => {
            format!("measure it on tasks of yours with git skillopt compare {skill} best proposal{model_flag}")
        }
        (None, _) => format!("more of the same would not confirm this; start again with {again} --from best"),
    })
}

/// Whether its result is unconfirmed, and did worse than what the person has.
pub fn scored_lower(record: &RunRecord) -> bool {
    let unconfirmed = record.conclusion.as_ref().filter(|it| it.verdict == Verdict::Unconfirmed);
    unconfirmed.and_then(|it| it.evidence.as_ref()).is_some_and(|it| it.comparison.candidate < it.comparison.baseline)
}

/// `skill` is what a person would type for it.
pub fn next_step(record: &RunRecord, skill: &str, model_flag: &str) -> String {
    let Some(conclusion) = &record.conclusion else { return format!("git skillopt run {skill} --resume") };
    match (conclusion.verdict, conclusion.stop) {
        (verdict, _) if verdict == Verdict::Promoted || record.policy.method == Method::Correct => {
            format!("git skillopt diff {skill}, then git skillopt adopt {skill}")
        }
        _ if scored_lower(record) => format!("git skillopt report {skill}, to see which tasks did worse"),
        (Verdict::Unconfirmed, _) => {
            format!("git skillopt diff {skill}, then git skillopt adopt {skill} --unconfirmed")
        }
        (Verdict::NoHeadroom, _) => format!(
            "add harder tasks, make these cheaper with git skillopt run {skill}{model_flag} --goal tokens, or see whether the skill is needed with git skillopt eval {skill}{model_flag}"
        ),
        (_, Stop::Cap(cap)) => format!("raise {} and run again, or read git skillopt show {}", cap.flag(), record.run),
        _ => format!("git skillopt show {}", record.run),
    }
}

/// The fields that every command gives for a run.
pub fn json(record: &RunRecord) -> Value {
    let conclusion = record.conclusion.as_ref();
    let evidence = conclusion.and_then(|it| it.evidence.as_ref());
    let [train, val, test] = record.splits;
    json!({
        "outcome": conclusion.map(|it| it.verdict),
        "stop": conclusion.map(|it| it.stop),
        "run": record.run,
        "skill": record.skill,
        "method": record.policy.method.name(),
        "proposal": conclusion.and_then(|it| it.proposal.as_ref()),
        "baseline": evidence.map(|it| it.comparison.baseline).or_else(|| Some(conclusion?.train_score?.0)),
        "candidate": evidence.map(|it| it.comparison.candidate),
        "p_value": evidence.and_then(|it| it.p_value),
        "calls": record.spent.calls,
        "tokens": record.spent.tokens,
        "cost": record.cost(),
        "seconds": record.spent.seconds,
        "rounds": record.rounds,
        "started": record.started,
        "models": record.models,
        "splits": {"train": train, "val": val, "test": test},
        "start": record.start,
        "best": record.promotion.as_ref().unwrap_or(&record.best),
        "evidence": evidence,
        "doubt": conclusion.and_then(|it| it.doubt.as_ref()),
        "remedy": conclusion.and_then(|it| it.remedy),
        "goal": record.policy.method.goal(),
        "examiners": record.confirming_tasks,
        "effort": conclusion.and_then(|it| it.effort),
        "changes": conclusion.and_then(|it| it.changes.as_ref()),
        "warnings": conclusion.map_or(&[][..], |it| &it.warnings),
    })
}
