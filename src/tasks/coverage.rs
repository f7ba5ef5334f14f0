//! What a suite leaves untested, as far as that shows without a model.

use std::collections::{HashMap, HashSet};

use super::{CheckOp, Task};
use crate::skill::Document;
use crate::text::{one_line, phrase, terms};

/// A fixed reply that passes this share of the tasks is nearly as good as a skill.
const TOO_EASY: f64 = 0.8;
const FEWEST_TO_JUDGE: usize = 4;
const MOST_REPLIES_TRIED: usize = 8;

/// The sections of a skill that no task names, or, where tasks name none, the lines that share no telling word with one.
pub fn unexercised(skill: &Document, tasks: &[Task]) -> Vec<String> {
    let pieces = skill.pieces();
    let mut parts = Vec::new();
    let mut seen = HashSet::new();
    let declared: HashSet<String> = tasks.iter().flat_map(|task| &task.sections).map(|title| phrase(title)).collect();
    let mut known = HashSet::new();
    for task in tasks.iter().filter(|task| task.sections.is_empty()) {
        let checks = task.checks.iter().map(|check| check.requirement());
        let rubric = task.rubric.iter().map(crate::text::json).chain(task.rules.iter().map(|it| it.says.clone()));
        let texts = [task.prompt.clone(), task.tags.join(" ")]
            .into_iter()
            .chain(task.answers().map(Into::into))
            .chain(task.reference.clone());
        known.extend(texts.chain(checks).chain(rubric).flat_map(|text| terms(&text)));
    }
    // A word of most lines is the skill's subject, and says nothing of one line.
    let mut lines_with: HashMap<String, usize> = HashMap::new();
    pieces
        .iter()
        .flat_map(|piece| terms(&piece.edit.anchor))
        .for_each(|term| *lines_with.entry(term).or_default() += 1);
    let is_telling = |term: &String| lines_with.get(term).is_none_or(|lines| *lines <= (pieces.len() / 2).max(1));
    let is_exercised = |at: &usize| {
        let piece = &pieces[*at];
        piece.sections.iter().any(|title| declared.contains(&phrase(title)))
            || terms(&piece.edit.anchor).iter().any(|term| is_telling(term) && known.contains(term))
    };
    let (exercised, idle): (Vec<usize>, Vec<usize>) = (0..pieces.len()).partition(is_exercised);
    let live: HashSet<&[String]> = exercised.iter().map(|at| &pieces[*at].sections[..]).collect();
    for piece in idle.into_iter().map(|at| &pieces[at]) {
        match piece.sections.last().filter(|_| !live.contains(&piece.sections[..])) {
            Some(title) => parts.extend(seen.insert(&piece.sections).then(|| format!("the section \"{title}\""))),
            None => parts.push(format!("\"{}\"", one_line(&piece.edit.anchor, 70))),
        }
    }
    parts
}

/// One reply that passes most of the tasks, whatever they ask, and how many it passes.
pub fn fixed_reply(tasks: &[Task]) -> Option<(String, usize)> {
    let mut counts: HashMap<String, usize> = HashMap::new();
    tasks.iter().for_each(|task| *counts.entry(task.answers().collect::<Vec<&str>>().join(" ")).or_default() += 1);
    let mut replies: Vec<(String, usize)> = counts.into_iter().collect();
    replies.sort_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0)));
    // Checks that only look for words are all met by a list of them.
    let commonest: Vec<String> = replies.into_iter().map(|(reply, _)| reply).take(MOST_REPLIES_TRIED).collect();
    let tried = commonest.iter().cloned().chain(["OK".to_owned(), commonest.join(" ")]);
    let scored = tried.map(|reply| (tasks.iter().filter(|task| is_passed_by(task, &reply)).count(), reply));
    let (passed, reply) = scored.rev().max_by_key(|(passed, _)| *passed)?;
    (tasks.len() >= FEWEST_TO_JUDGE && passed as f64 >= TOO_EASY * tasks.len() as f64).then_some((reply, passed))
}

/// A task that takes a judge or a program to score is taken to fail.
fn is_passed_by(task: &Task, reply: &str) -> bool {
    let passes = |check: &super::Check| {
        !matches!(check.op, CheckOp::Command | CheckOp::ToolCalled)
            && check.passes(&check.subject(reply, "", &[])) == Ok(true)
    };
    let is_plain = task.can_be_scored()
        && task.rules.is_empty()
        && task.rubric.is_none()
        && task.hidden_tests.is_none()
        && task.should_trigger.is_none();
    is_plain && task.meets_expectation(reply) != Some(false) && task.checks.iter().all(passes)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tasks::task_of;

    #[test]
    fn a_lopsided_suite_and_one_that_only_forbids_are_passed_by_a_fixed_reply() {
        let suite = |row: &dyn Fn(usize) -> serde_json::Value| {
            (0..10).map(|n| task_of(&row(n)).unwrap()).collect::<Vec<Task>>()
        };
        let labels = |spam: usize| {
            suite(&|n| json!({"prompt": format!("Mail {n}"), "expect": if n < spam { "spam" } else { "ham" }}))
        };
        assert_eq!([fixed_reply(&labels(9)), fixed_reply(&labels(5))], [Some(("spam".into(), 9)), None]);
        let forbids =
            suite(&|n| json!({"prompt": format!("Mail {n}"), "checks": [{"op": "not_contains", "arg": "sorry"}]}));
        assert_eq!(fixed_reply(&forbids).unwrap().1, 10);
    }

    #[test]
    fn an_idle_section_is_named_whole_and_an_idle_line_by_its_text() {
        let skill = Document::new("## Refunds\n\n- Refund duplicates.\n- Escalate chargebacks.\n\n## Shipping\n\n- Track parcels.\n- Insure glass.\n".into());
        let task = Task { prompt: "I was billed for duplicates".into(), ..Task::default() };
        assert_eq!(
            unexercised(&skill, std::slice::from_ref(&task)),
            ["\"- Escalate chargebacks.\"", "the section \"Shipping\""]
        );
        assert_eq!(
            unexercised(&skill, &[Task { sections: vec!["shipping".into()], ..task }]),
            ["the section \"Refunds\""]
        );
    }
}
