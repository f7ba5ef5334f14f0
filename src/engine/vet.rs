//! Vet: refuse, at no cost, an edit that cannot be right.

use std::collections::{HashMap, HashSet};

use regex::Regex;

use super::prompts::BROKE;
use super::proposal::Proposal;
use super::vocabulary::content_words;
use super::{Engine, Fate, Policy, Rejection};
use crate::error::{Error, Result};
use crate::skill::{Change, Document, Edit, Fault, Op, Skill, bundle, lint};
use crate::tasks::{self, Splits, Task};
use crate::text::{is_hidden, phrase, words};

/// A run of so many words is a quotation.
const QUOTATION: usize = 8;
/// Shorter answers and codes turn up in honest prose.
const SHORTEST_TELLTALE: usize = 4;
/// So much may be removed from even the shortest skill.
const ALWAYS_REMOVABLE: usize = 120;
/// Two rules with this share of their telling words in common say the same.
const REWORDING: f64 = 0.55;
const FEWEST_SHARED_WORDS: usize = 3;

pub struct Vetting {
    ban: Vec<(String, Regex)>,
    max_edit_bytes: usize,
    /// Phrases that give away one train task, and what each is.
    telltales: Vec<(String, String)>,
    /// The sections that the train tasks exercise. None means all.
    exercised: Option<HashSet<String>>,
    folder_name: String,
    file_name: String,
    trains_scripts: bool,
    max_size: Option<usize>,
    /// Whether the target can open any of the skill's files.
    has_workspace: bool,
}

impl Vetting {
    pub fn new(policy: &Policy, splits: &Splits, skill: &Skill, has_workspace: bool) -> Result<Self> {
        let compile = |(name, pattern): (&String, &String)| match Regex::new(pattern) {
            Ok(pattern) => Ok((name.clone(), pattern)),
            Err(cause) => Err(Error::usage(format!("the ban pattern \"{name}\" does not compile: {cause}"))
                .hint("correct it under [ban] in the config")),
        };
        let sections = || splits.train.iter().map(|task| &task.sections);
        Ok(Self {
            ban: policy.ban.iter().map(compile).collect::<Result<_>>()?,
            max_edit_bytes: policy.max_edit_bytes,
            telltales: telltales(splits),
            exercised: (!splits.train.is_empty() && sections().all(|own| !own.is_empty()))
                .then(|| sections().flatten().map(|s| phrase(s)).collect()),
            folder_name: skill.folder_name(),
            file_name: skill.file_name(),
            trains_scripts: policy.trains_scripts,
            max_size: policy.max_size,
            has_workspace,
        })
    }

    fn check(&self, edit: &Edit, skill: &Document) -> Result<(), String> {
        let applied = edit.apply(skill).map_err(|misfit| misfit.to_string())?;
        let added = if edit.op == Op::Delete { "" } else { edit.content.as_str() };
        let (parts, part) = (skill.parts(), applied.part.as_str());
        if skill.shape().is_whole() && !part.is_empty() {
            if bundle::is_script(part) && !self.trains_scripts {
                return Err("it changes a script, which takes --scripts".into());
            } else if !self.has_workspace && !skill.attachments().iter().any(|(path, _)| *path == part) {
                return Err(format!("a chat model never reads {part}"));
            }
        }
        let size = parts.iter().find(|(name, _)| name == part).map_or(0, |(_, text)| text.len());
        let removable = self.max_edit_bytes.min((size / 2).max(ALWAYS_REMOVABLE));
        if added.len() > self.max_edit_bytes || (edit.op != Op::Add && edit.anchor.len() > removable) {
            return Err("it is too large".into());
        }
        if added.replace("\r\n", "\n").contains(is_hidden) || added.contains("[redacted") {
            return Err("it holds hidden characters or a secret".into());
        }
        if added.trim_start().strip_prefix('{').is_some_and(|rest| rest.trim_start().starts_with('"'))
            && edit.anchor.is_empty()
        {
            return Err("it is bare JSON, and no instruction".into());
        }
        if let Some((name, _)) = self.ban.iter().find(|(_, pattern)| pattern.is_match(added)) {
            return Err(format!("it matches the ban pattern \"{name}\""));
        }
        let (wording, known) =
            (phrase(added), phrase(&parts.iter().map(|(_, text)| text.as_str()).collect::<String>()));
        let is_copied = |telltale: &String| {
            let within = |words: &str, raw: &str| {
                if telltale.starts_with(' ') { words.contains(telltale) } else { raw.contains(telltale) }
            };
            within(&wording, added) && !within(&known, skill.text())
        };
        if let Some((_, what)) = self.telltales.iter().find(|(telltale, _)| is_copied(telltale)) {
            return Err(format!("it copies {what}"));
        }
        let places = || Some(&applied.part).filter(|part| !part.is_empty()).into_iter().chain(&applied.sections);
        if let (Some(exercised), Some(innermost)) = (&self.exercised, places().next_back())
            && !places().any(|title| exercised.contains(&phrase(title)))
        {
            return Err(format!("no task exercises the section \"{innermost}\""));
        }
        self.check_whole(skill, &applied.document)
    }

    /// What several edits that are each sound can still break together.
    pub(super) fn check_whole(&self, before: &Document, after: &Document) -> Result<(), String> {
        if let Some(limit) = self.max_size.filter(|limit| after.size() > *limit && after.size() >= before.size()) {
            return Err(format!("it makes {} bytes, over the limit of {limit}", after.size()));
        }
        self.new_fault(before, after).map_or(Ok(()), |fault| Err(format!("it breaks lint: {}", fault.message)))
    }

    fn new_fault(&self, before: &Document, after: &Document) -> Option<Fault> {
        let [before, after] = [before, after].map(|document| lint(document, &self.folder_name, &self.file_name));
        after.into_iter().find(|fault| !before.iter().any(|old| old.message == fault.message))
    }
}

/// Whole-word phrases start with a space. Anything else is matched as it is written.
fn telltales(splits: &Splits) -> Vec<(String, String)> {
    let is_code = |word: &String| word.len() >= SHORTEST_TELLTALE && word.contains(|c: char| c.is_ascii_digit());
    let own_phrases = |task: &Task| -> HashSet<(String, &str)> {
        let codes = words(&task.prompt).filter(is_code).map(|code| (phrase(&code), "a detail"));
        codes.chain(task.answers().flat_map(quotations).map(|quotation| (quotation, "the answer"))).collect()
    };
    let mut owners: HashMap<String, HashSet<String>> = HashMap::new();
    for task in splits.all() {
        let key = task.key();
        own_phrases(task).into_iter().for_each(|(text, _)| _ = owners.entry(text).or_default().insert(key.clone()));
    }
    let mut telltales = Vec::new();
    for task in &splits.train {
        let peculiar = own_phrases(task).into_iter().filter(|(text, _)| owners[text].len() == 1);
        telltales.extend(peculiar.map(|(text, what)| (text, format!("{what} of task {}", task.id))));
        // An id such as "3" or "refund" is also an ordinary word.
        if !task.id.chars().all(char::is_alphabetic) && task.id.parse::<u32>().ok().is_none_or(|number| number > 999) {
            telltales.push((phrase(&task.id), format!("the id of task {}", task.id)));
        }
        let is_source = |check: &&tasks::Check| match check.op {
            tasks::Op::Regex => check.text().contains(['\\', '[', '(', '*', '+', '^', '$', '|']),
            op => op == tasks::Op::Command && check.text().contains(' '),
        };
        let sources = task.checks.iter().filter(is_source).map(|check| check.text().trim().to_owned());
        telltales.extend(sources.map(|source| (source, "the source of a check".to_owned())));
    }
    telltales.retain(|(text, _)| text.trim().len() > 1);
    telltales.sort();
    telltales.dedup();
    telltales
}

/// A short answer as a whole, or each stretch of a long one.
fn quotations(answer: &str) -> Vec<String> {
    let words: Vec<String> = words(answer).collect();
    if words.concat().chars().count() < SHORTEST_TELLTALE {
        return Vec::new();
    }
    words.windows(QUOTATION.min(words.len())).map(|stretch| phrase(&stretch.join(" "))).collect()
}

/// An edit that takes up a word of the person's reason, or has other figures, answers them and repeats nothing.
fn rewords(edit: &Edit, rejection: &Rejection) -> bool {
    let new_words = |edit: &Edit| &content_words(&edit.content) - &content_words(&edit.anchor);
    let figures = |text: &str| words(text).filter(|word| word.contains(char::is_numeric)).collect::<Vec<String>>();
    let (own, unwanted) = (new_words(edit), new_words(&rejection.edit));
    let shared = own.intersection(&unwanted).count();
    shared >= FEWEST_SHARED_WORDS
        && shared as f64 >= REWORDING * own.union(&unwanted).count() as f64
        && (&own - &unwanted).is_disjoint(&content_words(&rejection.reason))
        && figures(&edit.content) == figures(&rejection.edit.content)
}

impl Engine<'_> {
    /// Adds what passes to the edits that wait for the screen.
    pub(super) fn vet(&mut self, pool: Vec<Proposal>) {
        for proposal in pool {
            let identity = proposal.edit.identity();
            let mut undecided = self.waiting.iter_mut().chain(&mut self.bench);
            if let Some(twin) = undecided.find(|other| other.edit.identity() == identity) {
                twin.second(&proposal);
                let reason = format!("it is the same as edit {}", twin.number);
                self.rule(proposal, Fate::SetAside, reason);
                continue;
            }
            if !proposal.edit.anchor.trim().is_empty() {
                let found = !proposal.edit.lacks_anchor(&self.incumbent.document);
                *if found { &mut self.found_anchors } else { &mut self.missed_anchors } += 1;
            }
            match self.objection(&proposal, &identity) {
                Some(reason) => self.rule(proposal, Fate::Refused, reason),
                None => self.waiting.push(proposal),
            }
        }
    }

    /// A person's rejection of the same change, or of the same rule in other words.
    pub(super) fn unwanted(&self, edit: &Edit) -> Option<&Rejection> {
        let mut finals = self.rejected.iter().filter(|rejection| rejection.is_final).peekable();
        let skill = &self.incumbent.document;
        let edit = Change::between(skill.text(), finals.peek().and(edit.apply(skill).ok())?.document.text()).as_edit();
        finals.find(|rejection| rejection.edit.identity() == edit.identity() || rewords(&edit, rejection))
    }

    fn objection(&self, proposal: &Proposal, identity: &str) -> Option<String> {
        if let Err(reason) = self.vetting.check(&proposal.edit, &self.incumbent.document) {
            return Some(reason);
        }
        if let Some(earlier) = self.rejected.iter().find(|rejection| rejection.edit.identity() == identity) {
            return Some(format!("it was rejected before: {}", earlier.reason));
        }
        if let Some(earlier) = self.unwanted(&proposal.edit) {
            return Some(format!("it was rejected before: {}", earlier.reason));
        }
        if proposal.edit.content.contains(BROKE) {
            return Some("it repeats the request".into());
        }
        let wording = phrase(&proposal.edit.content);
        let is_echo = |text: &str| {
            let text = phrase(text);
            text == wording || (wording.contains(&text) && 3 * text.len() > 2 * wording.len())
        };
        let mut failures = proposal.reach.iter().filter_map(|&task| self.failure(task));
        failures
            .any(|failure| is_echo(failure.output()) || is_echo(&failure.task().prompt))
            .then(|| "it only repeats a task's prompt or output".into())
    }
}
