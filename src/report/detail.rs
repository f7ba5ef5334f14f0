//! The inside of a run: its rounds, edits and rollouts.

use super::figures::short;
use crate::eval::{Mark, Rollout};
use crate::model::{LONGEST_TEXT, ToolCall};
use crate::record::{LoggedRollout, Round};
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
        lines.extend(
            (!round.diagnosis.is_empty()).then(|| format!("  diagnosis: {}", round.diagnosis.replace('\n', "\n    "))),
        );
        for ruling in &round.edits {
            let commit = ruling.commit.as_deref().map_or("", short);
            let verdict = ruling.fate.words();
            lines.push(format!(
                "  {:>3} {commit:7} {}\n{:14}{verdict}: {}",
                ruling.number,
                ruling.edit.headline(90),
                "",
                super::run::result(ruling)
            ));
        }
        for race in &round.races {
            let edits: Vec<String> = race.edits.iter().map(usize::to_string).collect();
            lines.push(format!("  candidate {} (edits: {}): {}", short(&race.commit), edits.join(", "), race.reason));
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

fn result(trace: &LoggedRollout) -> &'static str {
    match trace.rollout.passed() {
        Some(true) => "pass",
        Some(false) => "fail",
        None => "unmeasured",
    }
}

pub fn rollout_list(run: &str, traces: &[LoggedRollout]) -> String {
    let line = |trace: &LoggedRollout| {
        let step = trace.step.to_string();
        let task = one_line(&trace.task, 24);
        let output = one_line(&trace.rollout.output, 48);
        format!("{run}/{:<4} {step:8} {:7} {} {task}: {output}\n", trace.number, short(&trace.skill), result(trace))
    };
    traces.iter().map(line).collect()
}

/// Each check's result, with what it printed.
pub fn checks(rollout: &Rollout) -> String {
    let line = |mark: &Mark| {
        let broke = mark.broke.as_ref().map_or_else(String::new, |broke| format!(": {broke}"));
        let samples: Vec<String> = mark.samples.iter().map(|score| format!("{score:.2}")).collect();
        let deviation = mark
            .deviation
            .map_or_else(String::new, |it| format!(" (samples {}; deviation {it:.2})", samples.join(", ")));
        let output = if broke.contains(&mark.output) { String::new() } else { indented(&mark.output) };
        format!("{} {}{deviation}{broke}\n{output}", if mark.passed { "pass" } else { "fail" }, mark.check)
    };
    rollout
        .unmeasured()
        .map_or_else(|| rollout.marks().iter().map(line).collect(), |reason| format!("unmeasured: {reason}"))
}

/// What it did: each step where this clone has them, and otherwise the tool calls that git has.
pub fn steps(rollout: &Rollout, longest: usize) -> String {
    let call = |it: &ToolCall| format!("{} {}{}\n", it.name, it.input, if it.ran { "" } else { " (did not run)" });
    if rollout.trace.steps.is_empty() {
        rollout.tools.iter().map(call).collect()
    } else {
        rollout.trace.transcript(longest)
    }
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

pub fn rollout(run: &str, logged: &LoggedRollout) -> String {
    let LoggedRollout { number, step, task, prompt, images, skill, rollout } = logged;
    let skill = if skill.is_empty() { "no skill" } else { short(skill) };
    let heading =
        format!("rollout {run}/{number}: {}, task {task} with {skill}, in the step {}\n", result(logged), step);
    let parts = [
        ("prompt", prompt),
        ("images", &images.iter().map(|it| format!("{}\n", it.path.display())).collect()),
        ("steps", &steps(rollout, LONGEST_TEXT)),
        ("output", &rollout.output),
        ("diff", &rollout.trace.diff),
        ("checks", &checks(rollout)),
    ];
    let shown = parts.iter().filter(|(title, text)| !text.is_empty() || matches!(*title, "output" | "checks"));
    shown.fold(heading, |all, (title, text)| format!("{all}\n{title}\n{}", indented(text)))
}
