//! Tasks that give each other away: near-copies, and those made from one commit. They share a split, and count as one.

use std::collections::{HashMap, HashSet};

use super::Task;
use crate::text::{overlap, vocabulary};

/// The share of a prompt's weight in words that its copy must have. A word weighs by its rarity in the suite, so two
/// prompts from one template, which differ in just the words that matter, are no copies.
const COPIED: f64 = 0.9;
/// The share of their words that both must have, so that a short prompt is no copy of a long one that holds its words.
const ALIKE: f64 = 0.6;
/// For each of a prompt's rarest words. It bounds the work on a large suite.
const MOST_COMPARED: usize = 100;

/// The places of each two tasks that ask nearly the same, the earlier first.
pub fn near_copies(tasks: &[Task]) -> Vec<[usize; 2]> {
    let vocabularies: Vec<HashSet<String>> = tasks.iter().map(|task| vocabulary(&task.prompt)).collect();
    let mut holders: HashMap<&String, Vec<usize>> = HashMap::new();
    for (at, words) in vocabularies.iter().enumerate() {
        words.iter().for_each(|word| holders.entry(word).or_default().push(at));
    }
    let weight = |word: &String| ((tasks.len() + 1) as f64 / holders[word].len() as f64).ln();
    let mut pairs = Vec::new();
    for (at, own) in vocabularies.iter().enumerate() {
        let mut words: Vec<&String> = own.iter().collect();
        words.sort_by_key(|word| (holders[word].len(), *word));
        let spare = (1.0 - COPIED) * words.iter().map(|word| weight(word)).sum::<f64>();
        let is_copy = |other: &usize| {
            let lacking = words.iter().filter(|word| !vocabularies[*other].contains(**word));
            *other != at
                && lacking.map(|word| weight(word)).sum::<f64>() <= spare
                && overlap(own, &vocabularies[*other]) >= ALIKE
        };
        // A copy can lack only so much, so it has one of the rarest few words.
        let rarest = words
            .iter()
            .scan(0.0, |passed, word| (std::mem::replace(passed, *passed + weight(word)) <= spare).then_some(word));
        let twins = rarest.flat_map(|word| holders[word].iter().copied().take(MOST_COMPARED)).filter(is_copy);
        pairs.extend(twins.map(|twin| [at.min(twin), at.max(twin)]));
    }
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

/// Two prompts that differ in a word and in their answers, such as "cancel" and "do not cancel", give nothing away.
fn want_the_same(one: &Task, other: &Task) -> bool {
    one.answers().eq(other.answers())
        && one.images_digest() == other.images_digest()
        && (one.setting(), &one.commit, one.should_trigger) == (other.setting(), &other.commit, other.should_trigger)
}

/// Gives all tasks that are linked, directly or through others, one `group`.
pub fn group_twins(tasks: &mut [Task]) {
    let mut first_from: HashMap<&String, usize> = HashMap::new();
    let from_one_commit = tasks
        .iter()
        .enumerate()
        .filter_map(|(at, task)| Some([*first_from.entry(task.source.as_ref()?).or_insert(at), at]));
    let copies = near_copies(tasks).into_iter().filter(|[one, other]| want_the_same(&tasks[*one], &tasks[*other]));
    let links: Vec<[usize; 2]> = from_one_commit.chain(copies).collect();
    let groups: Vec<String> = tasks.iter().map(Task::group_key).collect();
    let mut parents: HashMap<&String, &String> = HashMap::new();
    fn root<'u>(parents: &HashMap<&String, &'u String>, unit: &'u String) -> &'u String {
        std::iter::successors(Some(unit), |unit| parents.get(unit).copied()).last().unwrap_or(unit)
    }
    for link in links {
        let [one, other] = link.map(|at| root(&parents, &groups[at]));
        if one != other {
            parents.insert(one.max(other), one.min(other));
        }
    }
    for (task, unit) in tasks.iter_mut().zip(&groups).filter(|(_, unit)| parents.contains_key(unit)) {
        task.group = Some(root(&parents, unit).clone());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(mut tasks: Vec<Task>) -> usize {
        group_twins(&mut tasks);
        tasks.iter().map(Task::group_key).collect::<HashSet<String>>().len()
    }

    fn asking(prompts: impl Iterator<Item = String>) -> Vec<Task> {
        prompts.map(|prompt| Task { prompt, ..Task::default() }).collect()
    }

    #[test]
    fn copies_with_a_few_more_words_are_one_and_prompts_from_one_template_are_not() {
        let ticket = |n: usize| format!("Ticket {n}: a customer writes about a problem. Which code applies?");
        assert_eq!(groups(asking((0..40).map(ticket))), 40);
        let endings = ["", " Thanks!", " Please hurry.", " 谢谢"];
        assert_eq!(groups(asking((0..40).map(|n| ticket(n / 4) + endings[n % 4]))), 10);
    }

    #[test]
    fn a_review_is_one_with_the_fix_that_its_reference_holds() {
        let mined = |position: usize, source: &str| Task {
            prompt: format!("{position}{source}"),
            position: Some(position),
            source: Some(source.into()),
            ..Task::default()
        };
        // The review starts from the commit that it corrects, and is made from the follow-up.
        assert_eq!(groups(vec![mined(1, "first"), mined(1, "follow-up"), mined(5, "follow-up"), mined(7, "other")]), 2);
    }
}
