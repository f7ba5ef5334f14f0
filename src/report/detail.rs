//! The inside of a run: its rounds, edits and rollouts.

use super::figures::{self, short};
use crate::engine::{Round, Trace};
use crate::eval::Outcome;
use crate::model::ToolCall;
use crate::store::{RunRecord, TrainedEdit};
use crate::text::one_line;

pub fn rounds(record: &RunRecord, rounds: &[Round]) -> String {
    let models: Vec<String> = record.models.iter().map(|(role, model)| format!("{} {model}", role.name())).collect();
    let mut lines = vec![format!("run {}: {}", record.run, models.join(", "))];
    for round in rounds {
        if round.number <= record.rounds {
            lines.push(format!("\nround {}: {}", round.number, round.summary()));
        } else if !round.edits.is_empty() {
            lines.push("\nat the end".into());
        }
        for ruling in &round.edits {
            let (commit, verdict) =
                (ruling.commit.as_deref().map_or("", short), figures::name(&ruling.verdict).replace('-', " "));
            lines.push(format!(
                "  {:>3} {commit:7} {}\n{:14}{verdict}: {}",
                ruling.number,
                ruling.edit.headline(90),
                "",
                ruling.reason
            ));
        }
        for race in &round.gates {
            let edits: Vec<String> = race.edits.iter().map(usize::to_string).collect();
            lines.push(format!(" gate {} edits {}: {}", short(&race.commit), edits.join(", "), race.reason));
        }
        lines.extend(round.advice.as_ref().map(|advice| format!("  the optimizer's advice to itself: {advice}")));
    }
    lines.join("\n")
}

/// An edit as a small patch.
pub fn edit(edit: &TrainedEdit) -> String {
    let change = &edit.change;
    let signed = [(' ', &change.context), ('-', &change.removed), ('+', &change.added)];
    let lines: String =
        signed.iter().flat_map(|(sign, lines)| lines.iter().map(move |line| format!("\n{sign}{line}"))).collect();
    let why = if edit.rationale.is_empty() { String::new() } else { format!(": {}", edit.rationale) };
    format!("edit {} ({}){why}{lines}", edit.number, short(&edit.commit.to_string()))
}

fn result(trace: &Trace) -> &'static str {
    match trace.rollout.passed() {
        Some(true) => "pass",
        Some(false) => "fail",
        None => "unmeasured",
    }
}

pub fn rollout_list(run: &str, traces: &[Trace]) -> String {
    let line = |trace: &Trace| {
        let (step, task, output) =
            (figures::name(&trace.step), one_line(&trace.task, 24), one_line(&trace.rollout.output, 48));
        format!("{run}/{:<4} {step:8} {:7} {} {task}: {output}\n", trace.number, short(&trace.skill), result(trace))
    };
    traces.iter().map(line).collect()
}

pub fn rollout(run: &str, trace: &Trace) -> String {
    let indented = |text: &str| text.lines().map(|line| format!("  {line}\n")).collect::<String>();
    let checks = match &trace.rollout.outcome {
        Outcome::Unmeasured(reason) => format!("unmeasured: {reason}"),
        Outcome::Scored(grade) => {
            let lines = grade.checks.iter().map(|mark| {
                let broke = mark.broke.as_ref().map_or_else(String::new, |broke| format!(": {broke}"));
                let samples: Vec<String> = mark.samples.iter().map(|score| format!("{score:.2}")).collect();
                let deviation =
                    mark.deviation.map(|it| format!(" (samples {}; deviation {it:.2})", samples.join(", ")));
                format!(
                    "{} {}{}{broke}\n",
                    if mark.passed { "pass" } else { "fail" },
                    mark.check,
                    deviation.unwrap_or_default()
                )
            });
            lines.collect()
        }
    };
    let call = |it: &ToolCall| format!("  {} {}{}\n", it.name, it.input, if it.ran { "" } else { " (did not run)" });
    let tools: String = trace.rollout.tools.iter().map(call).collect();
    let tools = if tools.is_empty() { tools } else { format!("tools\n{tools}\n") };
    let skill = if trace.skill.is_empty() { "no skill" } else { short(&trace.skill) };
    format!(
        "rollout {run}/{}: {}, task {} with {skill}, in the step {}\n\nprompt\n{}\n{tools}output\n{}\nchecks\n{}",
        trace.number,
        result(trace),
        trace.task,
        figures::name(&trace.step),
        indented(&trace.prompt),
        indented(&trace.rollout.output),
        indented(&checks),
    )
}
