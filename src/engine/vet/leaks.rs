//! Text that would give one task away. A project's commands and identifiers are what a skill is for, and are no leak.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::tasks::{CheckOp, Splits, Task};
use crate::text::{phrase, words};

/// So many words in a row are a quotation of an answer. Code repeats itself more, so a `reference` takes a longer run.
const QUOTATION: usize = 8;
const QUOTATION_OF_A_REFERENCE: usize = 24;
/// Characters. A shorter answer turns up in honest prose.
const SHORTEST_ANSWER: usize = 4;

#[derive(Default)]
pub struct Leaks {
    /// Runs of words, as `phrase` writes them, and what each gives away.
    phrases: HashMap<String, String>,
    lengths: BTreeSet<usize>,
    /// The patterns of `regex` checks.
    patterns: BTreeSet<String>,
}

impl Leaks {
    pub fn new(splits: &Splits) -> Self {
        let mut owners: HashMap<String, HashSet<String>> = HashMap::new();
        for task in splits.all() {
            let key = task.key();
            quotations(task).into_iter().for_each(|text| _ = owners.entry(text).or_default().insert(key.clone()));
        }
        let mut leaks = Self::default();
        for task in &splits.train {
            let peculiar = quotations(task).into_iter().filter(|text| owners[text].len() == 1);
            leaks.phrases.extend(peculiar.map(|text| (text, format!("the answer of task {}", task.id))));
            // An id such as "3", "refund" or "error-handling" is also ordinary text.
            if task.id.contains(char::is_numeric) && task.id.parse::<u32>().ok().is_none_or(|number| number > 999) {
                leaks.phrases.insert(phrase(&task.id), format!("the id of task {}", task.id));
            }
            let patterns =
                task.checks.iter().filter(|check| check.op == CheckOp::Regex).map(|check| check.text().trim());
            leaks
                .patterns
                .extend(patterns.filter(|it| it.contains(['\\', '[', '*', '^', '|']) && it.len() > 1).map(Into::into));
        }
        leaks.lengths = leaks.phrases.keys().map(|text| text.split_whitespace().count()).filter(|n| *n > 0).collect();
        leaks
    }

    /// What a new text gives away that the skill does not say already.
    pub fn in_text(&self, added: &str, skill: &str) -> Option<&str> {
        let words: Vec<String> = words(added).collect();
        let runs =
            self.lengths.iter().flat_map(|length| words.windows(*length)).map(|run| format!(" {} ", run.join(" ")));
        let mut copied = runs.filter_map(|run| self.phrases.get_key_value(&run));
        let pattern = || {
            self.patterns.iter().any(|it| added.contains(it) && !skill.contains(it)).then_some("the source of a check")
        };
        copied.find(|(run, _)| !phrase(skill).contains(*run)).map(|(_, what)| what.as_str()).or_else(pattern)
    }
}

/// A whole answer if it is short, and each stretch of a long one. A short text that a reply must only contain is not one.
fn quotations(task: &Task) -> Vec<String> {
    let stretches = |text: &str, length: usize| -> Vec<String> {
        words(text).collect::<Vec<String>>().windows(length).map(|run| format!(" {} ", run.join(" "))).collect()
    };
    let equals = task.checks.iter().filter(|check| check.op == CheckOp::Equals).flat_map(|check| check.answers());
    let is_short = |answer: &&str| {
        words(answer).count() < QUOTATION && words(answer).collect::<String>().chars().count() >= SHORTEST_ANSWER
    };
    let whole = task.expect.as_deref().into_iter().chain(equals).filter(is_short).map(phrase);
    let of_reference = task.reference.iter().flat_map(|text| stretches(text, QUOTATION_OF_A_REFERENCE));
    whole.chain(task.answers().flat_map(|answer| stretches(answer, QUOTATION))).chain(of_reference).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_answer_leaks_in_any_script_and_a_project_s_own_words_do_not() {
        let checks = json!([{"op": "command", "arg": "make test"}, {"op": "contains", "arg": "Money"}]);
        let rows = [
            json!({"id": "t-7", "prompt": "Hash it with sha256.", "checks": checks}),
            json!({"id": "error-handling", "prompt": "在哪里？", "expect": "三楼东侧阅览室"}),
        ];
        let leaks =
            Leaks::new(&Splits { train: rows.iter().filter_map(crate::tasks::task_of).collect(), ..Splits::default() });
        assert_eq!(leaks.in_text("Prefer sha256, use Money, mind error handling, and run `make test`.", ""), None);
        assert_eq!(leaks.in_text("答案是三楼东侧阅览室。", ""), Some("the answer of task error-handling"));
        assert_eq!(leaks.in_text("Mind t-7.", ""), Some("the id of task t-7"));
    }
}
