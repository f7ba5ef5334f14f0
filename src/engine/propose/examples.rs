//! Rollouts as the optimizer reads them, inside a budget of bytes.

use std::collections::BTreeMap;

use crate::engine::table::Table;
use crate::engine::tasks::Example;
use crate::engine::version::Version;
use crate::eval::Metric;
use crate::model::{Image, LARGEST_IMAGES, LONGEST_TEXT};
use crate::record::Goal;
use crate::stats::mean;
use crate::tasks::Task;
use crate::text::{clip, count, one_line, slug, tagged};

/// Limits on each text of a rollout, in characters, from which the largest that fits is taken.
const LIMITS: [usize; 7] = [LONGEST_TEXT, 32_000, 12_000, 6_000, 2_000, 800, 300];
/// A few failures read whole tell more than many in scraps, so texts are cut below this only once so few are left.
const READABLE: usize = 6_000;
const FEWEST_TO_SEE_A_PATTERN: usize = 6;
/// So many lines in a row that differ only in their numbers are a log's chatter.
const CHATTER: usize = 12;
/// An answer this short is a label, if several tasks share it.
const LONGEST_LABEL: usize = 40;
const MOST_LABELS: usize = 20;
/// Characters of each text of a rollout that is there for comparison.
pub const GLIMPSE: usize = 1_200;

/// One rollout, with each of its texts cut to `longest` characters.
pub fn describe(Example { task, rollout }: &Example, longest: usize) -> String {
    let block =
        |tag: &str, text: &str| (!text.trim().is_empty()).then(|| tagged(tag, "", &clip(&condensed(text), longest)));
    let mut parts: Vec<String> = Vec::from_iter(block("request", &task.prompt));
    parts.extend(
        (!task.images.is_empty()).then(|| format!("The request came with {}.", count(task.images.len(), "image"))),
    );
    parts.extend(block("steps", &rollout.trace.transcript(longest / 4)));
    parts.push(block("reply", &rollout.output).unwrap_or("The reply was empty.".into()));
    parts.extend(block("diff", &rollout.trace.diff));
    for mark in rollout.marks() {
        match &mark.broke {
            Some(requirement) => parts.push(format!("Failed: {}", clip(requirement, longest))),
            None if mark.passed && mark.score < 1.0 => {
                parts.push(format!("Passed with {:.0}%: {}", 100.0 * mark.score, mark.check))
            }
            None => continue,
        }
        let is_quoted = mark.broke.as_ref().is_some_and(|requirement| requirement.contains(&mark.output));
        let tag = if mark.samples.is_empty() { "check-output" } else { "judge" };
        parts.extend(block(tag, &mark.output).filter(|_| !is_quoted));
    }
    parts.extend(task.reference.as_deref().and_then(|reference| block("reference", reference)));
    if !task.sections.is_empty() {
        parts.push(format!("Edit only these sections for it: {}", task.sections.join(", ")));
    }
    parts.join("\n")
}

/// How many of some failures fit in `room` bytes, and the limit on each of their texts. There is always one.
pub fn fit(failures: &[Example], room: usize) -> (usize, usize) {
    let fitting = |longest: usize| {
        let left = failures
            .iter()
            .scan(room, |left, it| left.checked_sub(describe(it, longest).len()).map(|rest| *left = rest));
        left.count()
    };
    let wanted =
        |longest: usize| if longest > READABLE { failures.len() } else { FEWEST_TO_SEE_A_PATTERN.min(failures.len()) };
    let mut options = LIMITS.into_iter().map(|longest| (fitting(longest), longest));
    let smallest = LIMITS[LIMITS.len() - 1];
    options.find(|(count, longest)| *count >= wanted(*longest)).unwrap_or_else(|| (fitting(smallest).max(1), smallest))
}

/// The first images of some failures, as many as one request holds. Each is named for its task.
pub fn images_of(failures: &[Example], most: usize) -> Vec<Image> {
    let named = failures.iter().flat_map(|failure| {
        let task = failure.task.task();
        let name =
            move |number: usize, image: &Image| format!("images/task-{}-{number}.{}", slug(&task.id), image.format);
        task.images.iter().zip(1..).map(move |(image, number)| Image { name: name(number, image), ..image.clone() })
    });
    // Base64 makes them a third larger.
    let fitting = named.scan(LARGEST_IMAGES * 2 / 3, |left, image| {
        left.checked_sub(image.bytes).map(|rest| *left = rest).and(Some(image))
    });
    fitting.take(most).collect()
}

/// Without the middle of each long run of lines that differ only in their numbers.
fn condensed(text: &str) -> String {
    let shape = |line: &str| line.replace(|c: char| c.is_ascii_digit(), "");
    let lines: Vec<&str> = text.lines().collect();
    let shorten = |run: &[&str]| match run {
        [first, second, .., last] if run.len() >= CHATTER => {
            format!("{first}\n{second}\n[... {} more lines like these ...]\n{last}", run.len() - 3)
        }
        _ => run.join("\n"),
    };
    lines.chunk_by(|a, b| shape(a) == shape(b)).map(shorten).collect::<Vec<String>>().join("\n")
}

/// What each task took. Time is left out unless it is the goal, since it would make no two requests alike.
pub fn bills(results: &[Example], goal: Goal) -> String {
    let bill = |Example { task, rollout }: &Example| {
        let time = if goal == Goal::Time { format!("{:.2} seconds, ", rollout.seconds) } else { String::new() };
        let result = if rollout.passed() == Some(true) { "passed" } else { "failed" };
        format!(
            "\n- {}: {time}{} tokens, {}, {result}",
            task.id,
            rollout.tokens,
            count(rollout.tools.len(), "tool call")
        )
    };
    format!("What each task took, the most expensive first:{}", results.iter().map(bill).collect::<String>())
}

pub fn overview(results: &[Example]) -> Option<String> {
    let soft = mean(results.iter().filter_map(|it| it.rollout.score(Metric::Soft)))?;
    let passed = results.iter().filter(|it| it.rollout.passed() == Some(true)).count();
    Some(format!(
        "With these instructions it passes {passed} of the {} training tasks that were run, and earns {:.0}% of their checks' points. \
         Tasks that are new or failed before are run first, so its true rate may be higher.",
        results.len(),
        100.0 * soft
    ))
}

/// Where tasks share their answers: what a version replied, by the answer that was due. It is empty elsewhere.
pub fn confusions(table: &Table, version: &Version, tasks: &[&Task]) -> String {
    let label = |task: &Task| task.expect.clone().filter(|label| label.len() <= LONGEST_LABEL);
    let labels: std::collections::HashSet<String> = tasks.iter().filter_map(|task| label(task)).collect();
    let mut by_label: BTreeMap<String, BTreeMap<String, usize>> = BTreeMap::new();
    for task in tasks.iter().filter(|_| labels.len() <= MOST_LABELS.min(tasks.len() / 2)) {
        if let Some((label, rollout)) = label(task).zip(table.latest(version, task)) {
            let reply = match task.meets_expectation(&rollout.output) {
                _ if rollout.output.trim().len() > LONGEST_LABEL => "a long reply".to_owned(),
                Some(true) => "right".to_owned(),
                _ => format!("{:?}", one_line(&rollout.output, LONGEST_LABEL)),
            };
            *by_label.entry(label).or_default().entry(reply).or_default() += 1;
        }
    }
    let row = |(label, replies): (&String, &BTreeMap<String, usize>)| {
        let replies: Vec<String> = replies.iter().map(|(reply, times)| format!("{reply} {times}")).collect();
        format!("\n- {label:?}: {}", replies.join(", "))
    };
    let rows: String = by_label.iter().map(row).collect();
    if rows.is_empty() {
        rows
    } else {
        format!("\nIts replies on all the tasks that it did, unseen ones too, by the answer that was due:{rows}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::script::{Stage, failed};

    #[test]
    fn a_complaint_survives_a_log_s_chatter() {
        let chatter: String = (0..200).map(|n| format!("test {n} ... ok\n")).collect();
        let short = condensed(&format!("{chatter}error: use Money\n{chatter}"));
        assert!(short.contains("error: use Money") && short.contains("197 more lines") && short.lines().count() == 9);
    }

    #[test]
    fn failures_are_left_out_before_any_is_cut_to_scraps() {
        let mut stage = Stage::new(16);
        let example = |task| Example { task, rollout: failed(&"word ".repeat(1000)).into() };
        let failures: Vec<Example> = stage.open("").1.train().map(example).collect();
        assert_eq!(
            [200_000, 45_000, 15_000, 10].map(|room| fit(&failures, room)),
            [(16, LONGEST_TEXT), (8, 6_000), (7, 2_000), (1, 300)]
        );
    }
}
