//! The result of an eval, with the skill and without it side by side.

use serde_json::{Value, json};

use super::figures::{gain, listed, p_value, percent};
use crate::eval::{ENOUGH_TO_RETIRE, Rollout, Score, Survey};
use crate::stats::sign_flip;
use crate::tasks::Task;
use crate::text::{count, one_line};

const MOST_EXPLAINED: usize = 3;

fn ids(tasks: &[&Task]) -> String {
    listed(&tasks.iter().map(|task| task.id.as_str()).collect::<Vec<&str>>())
}

fn passing_without<'a>(survey: &Survey<'a>) -> Vec<&'a Task> {
    survey
        .rows
        .iter()
        .filter(|(_, [without, _])| without.iter().all(|it| it.passed() == Some(true)))
        .map(|row| row.0)
        .collect()
}

fn row(label: &str, score: &Score) -> String {
    let [low, high] = score.interval.map(percent);
    let mut line = format!(
        "  {label:18} {:>4}  (95% interval {low} to {high}, {}",
        percent(score.score),
        count(score.tasks, "task")
    );
    line.extend(score.spread.map(|spread| format!(", spread {:.0} points", 100.0 * spread)));
    line.extend((score.unmeasured > 0).then(|| format!(", {} unmeasured", score.unmeasured)));
    line + ")"
}

/// Why the first few tasks that did not pass with the skill did not.
fn reasons(survey: &Survey) -> Vec<String> {
    let reason = |rollout: &Rollout| match rollout.unmeasured() {
        Some(reason) => Some(reason.to_owned()),
        None => {
            let mark = rollout.marks().iter().find(|mark| !mark.passed && rollout.passed() == Some(false))?;
            let broke = mark.broke.clone().unwrap_or_default();
            Some(if broke.contains(&mark.output) { broke } else { format!("{broke}: {}", mark.output) })
        }
    };
    let explained = survey.rows.iter().filter_map(|(task, [_, with])| Some((task, with.iter().find_map(reason)?)));
    let line = |(task, reason): (&&Task, String)| format!("  {}: {}", one_line(&task.id, 40), one_line(&reason, 200));
    explained.take(MOST_EXPLAINED).map(line).collect()
}

pub fn headline(survey: &Survey) -> String {
    let [without, with] = survey.scores();
    let paired = survey.paired();
    let tally = paired.comparison().map(|it| {
        format!(
            " ({}; {} better, {} worse, {})",
            gain(&it),
            it.better,
            it.worse,
            p_value(sign_flip(&paired.differences()))
        )
    });
    format!("{} with the skill, {} without{}", percent(with.score), percent(without.score), tally.unwrap_or_default())
}

pub fn summary(survey: &Survey) -> String {
    let [without, with] = survey.scores();
    let mut lines = vec![headline(survey) + "\n", row("with the skill", &with), row("without it", &without) + "\n"];
    lines.extend(survey.repositories().iter().map(|part| format!("  In {}.", super::figures::repository(part))));
    let failing: Vec<&Task> = survey.failing().collect();
    let easy = passing_without(survey);
    let vetoes: Vec<&Task> = failing.iter().copied().filter(|task| task.must_pass).collect();
    let rows = survey.rows.iter().filter(|(_, sides)| sides.iter().flatten().any(|it| it.has_fetched_the_fix()));
    let fetched: Vec<&Task> = rows.map(|row| row.0).collect();
    for (label, tasks) in [
        ("Flagged, and failed, as the agent fetched the project from elsewhere", &fetched),
        ("Must pass, and do not", &vetoes),
        ("Do not pass with the skill", &failing),
        ("Have no score with the skill", &survey.unmeasured().collect()),
        ("Pass without it", &easy),
    ] {
        lines.extend((!tasks.is_empty()).then(|| format!("  {label}: {}.", ids(tasks))));
    }
    let reasons = reasons(survey);
    if !reasons.is_empty() {
        lines.push(format!("  What went wrong (--json has every reply and check):\n  {}", reasons.join("\n  ")));
    }
    if easy.len() == survey.rows.len() {
        let advice = if easy.len() < ENOUGH_TO_RETIRE {
            "but they are too few to show that it is not needed"
        } else {
            "so add harder ones, or retire it"
        };
        lines.push(format!("  Every task passes without the skill, {advice}."));
    }
    lines.extend(survey.effort().iter().flat_map(|it| super::effort::lines(it, true)).map(|line| format!("  {line}")));
    lines.push(match survey.repeats {
        1 => "  One sample a task; --repeats takes more.".into(),
        repeats => format!("  {repeats} samples a task."),
    });
    lines.join("\n")
}

pub fn json(survey: &Survey) -> Value {
    let [without, with] = survey.scores();
    let paired = survey.paired();
    let results =
        survey.rows.iter().map(|(task, [without, with])| json!({"task": task.id, "with": with, "without": without}));
    json!({
        "tasks": survey.rows.len(),
        "repeats": survey.repeats,
        "baseline": without.score,
        "candidate": with.score,
        "p_value": sign_flip(&paired.differences()),
        "with": with,
        "without": without,
        "comparison": paired.comparison(),
        "effort": survey.effort(),
        "repositories": survey.repositories(),
        "results": results.collect::<Vec<Value>>(),
    })
}
