//! What a model writes goes into git. So it may not quote a rollout, or a task that is not in git itself.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Rollout;
use crate::tasks::Task;
use crate::text::word_spans;
use crate::workspace::texts_of;

/// Stands where a quotation was. Vetting refuses an edit that has it.
pub const LEFT_OUT: &str = "[quotation left out]";

/// A word weighs 2, and a character of a script without spaces 1. Eight words in a row are a quotation, as for vetting's
/// leaks. So is a whole text of four or more.
const QUOTATION: usize = 16;
const SHORTEST_TEXT: usize = 8;
/// Of each text of a rollout. The optimizer is shown no more of one, unless it opens the file.
const MOST_WORDS: usize = 20_000;

/// An email address, a long number, or a code of letters and digits, which names someone or something in a single word.
static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\w.+-]+@[\w-]+\.[\w.-]*\w|[0-9A-Za-z][0-9A-Za-z_-]{4,}[0-9A-Za-z]").expect("a valid pattern")
});

#[derive(Default)]
pub struct Quotations {
    has_private_tasks: bool,
    watches_rollouts: bool,
    /// Hashes of runs of words. Those that git has may be quoted anywhere.
    public: HashSet<u64>,
    /// Those of private requests and of rollouts' own work, which nothing may quote.
    requests: HashSet<u64>,
    work: HashSet<u64>,
    /// Those that only an edit may quote. A requirement, or what a check printed, is often just what a rule should say.
    requirements: HashSet<u64>,
    /// Those that no remark may quote: all of the private ones, and short texts too.
    private: HashSet<u64>,
    /// The one task that has each, or None if several do, or git does. What recurs is a fact of the project.
    identifiers: HashMap<String, Option<String>>,
}

/// Each run of words that starts at a word and could be a quotation, with its hash and its weight.
fn runs(text: &str) -> Vec<(Range<usize>, u64, usize)> {
    let words: Vec<(Range<usize>, String)> =
        word_spans(text).take(MOST_WORDS).map(|span| (span.clone(), text[span].to_lowercase())).collect();
    let mut runs = Vec::new();
    for (at, (first, _)) in words.iter().enumerate() {
        let mut hasher = DefaultHasher::new();
        let mut weight = 0;
        for (span, word) in &words[at..] {
            word.hash(&mut hasher);
            weight += if word.chars().count() == 1 && !word.is_ascii() { 1 } else { 2 };
            runs.extend((weight >= SHORTEST_TEXT).then(|| (first.start..span.end, hasher.finish(), weight)));
            if weight >= QUOTATION {
                break;
            }
        }
    }
    runs
}

/// The hashes by which a quotation of a text is known.
fn fingerprints(text: &str) -> Vec<u64> {
    let runs = runs(text);
    let whole = runs.iter().max_by_key(|(.., weight)| *weight).map(|(_, hash, _)| *hash);
    runs.iter().filter(|(.., weight)| *weight >= QUOTATION).map(|(_, hash, _)| *hash).chain(whole).collect()
}

fn identifiers(text: &str) -> impl Iterator<Item = regex::Match<'_>> {
    IDENTIFIER.find_iter(text).filter(|found| {
        let digits = found.as_str().matches(char::is_numeric).count();
        found.as_str().contains('@') || digits >= 5 || (digits >= 2 && found.len() >= 10)
    })
}

fn request_of(task: &Task) -> Vec<String> {
    let files = texts_of(&task.files).into_iter().map(|(_, text)| text);
    [&task.prompt, &task.preamble].into_iter().chain(&task.turns).cloned().chain(files).collect()
}

fn requirements_of(task: &Task) -> Vec<String> {
    let criteria = task.rubric.iter().flat_map(|rubric| rubric.criteria()).map(|(text, _)| text);
    let whys = task.checks.iter().filter_map(|check| check.why.as_deref());
    task.answers().chain(task.reference.as_deref()).chain(criteria).chain(whys).map(str::to_owned).collect()
}

impl Quotations {
    /// `tasks` are those that the optimizer may read, each with whether git has it. `public` is what else git has.
    pub fn new<'t>(tasks: impl Iterator<Item = (&'t Task, bool)>, public: &str, watches_rollouts: bool) -> Self {
        let mut quotations = Self { watches_rollouts, ..Self::default() };
        quotations.note_public(public);
        let mut tasks = tasks.peekable();
        // A rule is what an edit is meant to say.
        let rules = tasks.peek().map_or(&[][..], |(task, _)| &task.rules);
        rules.iter().for_each(|rule| quotations.note_public(&rule.says));
        for (task, is_in_git) in tasks {
            if is_in_git {
                quotations.note_public(&[&task.prompt, &task.preamble].map(String::as_str).join("\n"));
                requirements_of(task).iter().for_each(|text| quotations.note_public(text));
            } else {
                quotations.has_private_tasks = true;
                for text in request_of(task) {
                    let own = quotations.note_private(&text, task);
                    quotations.requests.extend(own);
                }
                for text in requirements_of(task) {
                    let own = quotations.note_private(&text, task);
                    quotations.requirements.extend(own);
                }
            }
        }
        quotations
    }

    pub fn has_private_tasks(&self) -> bool {
        self.has_private_tasks
    }

    fn note_public(&mut self, text: &str) {
        self.public.extend(runs(text).into_iter().map(|(_, hash, _)| hash));
        self.identifiers.extend(identifiers(text).map(|found| (found.as_str().to_owned(), None)));
    }

    /// Returns its fingerprints.
    fn note_private(&mut self, text: &str, task: &Task) -> Vec<u64> {
        for found in identifiers(text) {
            let owner = self.identifiers.entry(found.as_str().to_owned()).or_insert(Some(task.id.clone()));
            owner.take_if(|owner| *owner != task.id);
        }
        let own = fingerprints(text);
        self.private.extend(&own);
        own
    }

    pub(super) fn note_rollout(&mut self, task: &Task, rollout: &Rollout) {
        if self.watches_rollouts {
            let steps = rollout.trace.transcript(usize::MAX);
            let texts = [&rollout.output, &steps, &rollout.trace.diff].into_iter().map(String::as_str);
            let work: HashSet<u64> =
                texts.chain(rollout.unmeasured()).flat_map(|it| self.note_private(it, task)).collect();
            for mark in rollout.marks() {
                // A check may repeat the work, and that is no requirement.
                let printed = self.note_private(&mark.output, task);
                self.requirements.extend(printed.into_iter().filter(|hash| !work.contains(hash)));
            }
            self.work.extend(work);
        }
    }

    /// A remark, such as a diagnosis, without its quotations.
    pub fn scrub(&self, remark: &str) -> String {
        self.without_quotations(remark, false)
    }

    fn without_quotations(&self, text: &str, is_edit: bool) -> String {
        let is_private = |(span, hash, weight): &(Range<usize>, u64, usize)| {
            // A short reply, such as "I cannot help with that", gives nothing away. A command with its flags and paths has
            // many words, and the one that worked is just what an edit should say.
            let is_telling = *weight >= QUOTATION && ![" -", "/"].iter().any(|it| text[span.clone()].contains(it));
            let is_work = is_telling && self.work.contains(hash) && !self.requirements.contains(hash);
            !self.public.contains(hash)
                && if is_edit { is_work || self.requests.contains(hash) } else { self.private.contains(hash) }
        };
        let quoted = runs(text).into_iter().filter(is_private);
        // A long number in a rule is as often a limit or a port that one task's check has asked for.
        let is_named = |found: &regex::Match| self.identifiers.get(found.as_str()).is_some_and(Option::is_some);
        let named = identifiers(text).filter(|found| {
            is_named(found) && !(is_edit && found.as_str().parse::<u32>().is_ok_and(|it| it < 1_000_000))
        });
        let mut spans: Vec<Range<usize>> = quoted.map(|(span, ..)| span).chain(named.map(|it| it.range())).collect();
        spans.sort_by_key(|span| span.start);
        let mut scrubbed = String::new();
        let mut end = 0;
        for span in spans {
            if span.start >= end {
                scrubbed += &format!("{}{LEFT_OUT}", &text[end..span.start]);
            }
            end = end.max(span.end);
        }
        scrubbed + &text[end..]
    }

    /// Takes the quotations out of an optimizer's answer. Its remarks may repeat what its edits say.
    pub(super) fn scrub_answer(&mut self, answer: &mut Value) {
        if self.watches_rollouts || self.has_private_tasks {
            let is_edit = |key: &str| matches!(key, "content" | "skill");
            each_text(answer, "", &mut |key, text| {
                if is_edit(key) {
                    *text = self.without_quotations(text, true);
                    self.note_public(text);
                }
            });
            each_text(answer, "", &mut |key, text| {
                if !is_edit(key) && !matches!(key, "anchor" | "tasks" | "file") {
                    *text = self.scrub(text);
                }
            });
        }
    }
}

/// Visits each string of some JSON, with the nearest key above it.
fn each_text(value: &mut Value, key: &str, visit: &mut impl FnMut(&str, &mut String)) {
    match value {
        Value::String(text) => visit(key, text),
        Value::Array(items) => items.iter_mut().for_each(|item| each_text(item, key, visit)),
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| each_text(field, key, visit)),
        _ => {}
    }
}

#[test]
fn only_what_git_lacks_is_left_out_in_any_script() {
    let task = |id: &str, prompt: &str| Task { id: id.into(), prompt: prompt.into(), ..Task::default() };
    let tasks = [
        (task("a", "Please refund the blue teapot that I sent back last week, order AB-55120 on port 54320."), false),
        (task("b", "先週返品した青い急須の代金を払い戻してください"), false),
        (task("c", "where is my parcel"), false),
        (task("d", "how do I pay by card"), true),
    ];
    let quotations = Quotations::new(tasks.iter().map(|(task, is_in_git)| (task, *is_in_git)), "", true);
    for (text, left) in [
        ("It said: REFUND the blue teapot that I sent back, twice.", "It said: …, twice."),
        ("See AB-55120.", "See …."),
        ("例:「先週返品した青い急須の代金を払い戻して」", "例:「…」"),
        ("Where is my parcel? -> delivery", "…? -> delivery"),
        (
            "How do I pay by card? Refund the blue teapot on port 54320.",
            "How do I pay by card? Refund the blue teapot on port 54320.",
        ),
    ] {
        assert_eq!(quotations.without_quotations(text, true).replace(LEFT_OUT, "…"), left);
    }
}
