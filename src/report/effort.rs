//! Tokens, time and tool calls a task, before and after.

use super::figures;
use crate::eval::Effort;
use crate::record::{Goal, Saving};
use crate::stats::CostChange;
use crate::text::count;

/// "-31%, 95% interval -36% to -26%"
fn relative(change: CostChange) -> Option<String> {
    let share = |amount: f64| format!("{:+}%", (100.0 * amount / change.before).round() as i64);
    let interval = change.interval.map(|ends| format!(", 95% interval {}", ends.map(share).join(" to ")));
    (change.before > 0.0).then(|| share(change.after - change.before) + &interval.unwrap_or_default())
}

/// "1200 -> 830 tokens (-31%, 95% interval -36% to -26%)"
fn moved(change: CostChange, decimals: usize, unit: &str) -> String {
    let detail = relative(change).map(|it| format!(" ({it})")).unwrap_or_default();
    format!("{:.decimals$} -> {:.decimals$} {unit}{detail}", change.before, change.after)
}

/// A line for each measure. Time and tool calls are left out where they would show as zero.
pub fn lines(effort: &Effort, is_comparison: bool) -> Vec<String> {
    let measures = [(effort.tokens, 0, "tokens"), (effort.seconds, 2, "seconds"), (effort.tool_calls, 1, "tool calls")];
    let measures =
        measures.into_iter().filter(|(change, _, unit)| *unit == "tokens" || change.before.max(change.after) >= 0.05);
    if is_comparison {
        return measures
            .map(|(change, decimals, unit)| format!("Per task: {}.", moved(change, decimals, unit)))
            .collect();
    }
    let amounts: Vec<String> =
        measures.map(|(change, decimals, unit)| format!("{:.decimals$} {unit}", change.before)).collect();
    vec![format!("Per task: {}.", amounts.join(", "))]
}

pub fn saving(saving: &Saving) -> String {
    let (decimals, unit) = if saving.goal == Goal::Time { (2, "seconds a task") } else { (0, "tokens a task") };
    let tasks = count(saving.tasks, "task");
    let p_value = figures::p_value(saving.p_value);
    format!("{} on {tasks} that both pass, {p_value}", moved(saving.change, decimals, unit))
}
