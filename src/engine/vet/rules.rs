//! What no edit may do, however well it might score.

use std::collections::HashSet;

use regex::Regex;

use super::leaks::Leaks;
use crate::error::{Error, Result};
use crate::eval::LEFT_OUT;
use crate::record::{Policy, Rejection};
use crate::redact::holds_secret;
use crate::skill::{Applied, Change, Document, Edit, SKILL_FILE, Skill, bundle, lint};
use crate::tasks::{Rule, Splits, rules_of};
use crate::text::{is_hidden, phrase, terms, words};

/// Two rules with this share of their terms in common say the same, if that is at least so many terms.
const REWORDING: f64 = 0.5;
const FEWEST_SHARED_TERMS: usize = 3;

#[derive(Default)]
pub struct Vetting {
    ban: Vec<(String, Regex)>,
    pub max_edit_bytes: usize,
    leaks: Leaks,
    safety_rules: Vec<Rule>,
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
            leaks: Leaks::new(splits),
            safety_rules: rules_of(splits.all()).iter().filter(|rule| rule.safety).cloned().collect(),
            exercised: (!splits.train.is_empty() && sections().all(|own| !own.is_empty()))
                .then(|| sections().flatten().map(|title| phrase(title)).collect()),
            folder_name: skill.folder_name(),
            file_name: skill.file_name(),
            trains_scripts: policy.trains_scripts,
            max_size: policy.max_size,
            has_workspace,
        })
    }

    /// Only a skill with a folder of its own can have other files.
    pub fn allows_new_files(&self) -> bool {
        self.file_name == SKILL_FILE
    }

    pub(super) fn check(&self, edit: &Edit, skill: &Document, applied: &Applied) -> Result<(), String> {
        let added = edit.added();
        let part = applied.part.as_str();
        if skill.shape().is_whole() && !part.is_empty() {
            if !self.allows_new_files() {
                return Err(format!("{} has no folder of its own for other files", self.file_name));
            } else if bundle::is_script(part) && !self.trains_scripts {
                return Err("it changes a script, which takes --scripts".into());
            } else if !self.has_workspace && !applied.document.attachments().iter().any(|(path, _)| *path == part) {
                return Err(format!("a chat model never reads {part}"));
            }
        }
        let size = added.len().max(edit.removed().len());
        let limit = self.max_edit_bytes;
        if size > limit {
            return Err(format!("it is too large: {size} bytes, and --max-edit-bytes is {limit}"));
        }
        if added.contains(LEFT_OUT) {
            return Err("it quotes a task or a rollout that is not in git".into());
        }
        let adds_secret =
            added.contains("[redacted") || added.lines().any(|it| !skill.text().contains(it) && holds_secret(it));
        if added.replace("\r\n", "\n").contains(is_hidden) || adds_secret {
            return Err("it holds hidden characters or a secret".into());
        }
        if let Some((name, _)) = self.ban.iter().find(|(_, pattern)| pattern.is_match(added)) {
            return Err(format!("it matches the ban pattern \"{name}\""));
        }
        if let Some(what) = self.leaks.in_text(added, skill.text()) {
            return Err(format!("it copies {what}"));
        }
        let places = || Some(&applied.part).filter(|part| !part.is_empty()).into_iter().chain(&applied.sections);
        match (&self.exercised, places().next_back()) {
            (Some(exercised), Some(innermost)) if !places().any(|title| exercised.contains(&phrase(title))) => {
                Err(format!("no task exercises the section \"{innermost}\""))
            }
            _ => Ok(()),
        }
    }

    /// What several edits that are each sound can still break together.
    pub fn check_whole(&self, before: &Document, after: &Document) -> Result<(), String> {
        if let Some(limit) = self.max_size.filter(|limit| after.size() > *limit && after.size() >= before.size()) {
            return Err(format!("it makes {} bytes, over the limit of {limit}", after.size()));
        }
        if let Some(lost) = before.placeholders().difference(&after.placeholders()).next() {
            return Err(format!("it drops the placeholder {lost}"));
        }
        let is_cut = |rule: &&Rule| rule.lines_in(before.text()).is_some() && rule.lines_in(after.text()).is_none();
        if let Some(rule) = self.safety_rules.iter().find(is_cut) {
            return Err(format!("it removes the safety rule \"{}\"", rule.id));
        }
        let [before, after] = [before, after].map(|document| lint(document, &self.folder_name, &self.file_name));
        let new = after.into_iter().find(|fault| !before.iter().any(|old| old.message == fault.message));
        new.map_or(Ok(()), |fault| Err(format!("it breaks lint: {}", fault.message)))
    }
}

/// A person's rejection of the same change, or of the same rule in other words, alone or inside a longer edit.
pub fn vetoed<'r>(change: &Change, rejected: &'r [Rejection]) -> Option<&'r Rejection> {
    let whole = change.as_edit();
    let lines = change
        .added
        .iter()
        .filter(|line| change.wrote(line))
        .map(|line| Edit { content: line.clone(), ..Edit::default() });
    let edits: Vec<Edit> = [whole].into_iter().chain(lines).collect();
    let is_repeated =
        |it: &&Rejection| edits.iter().any(|edit| it.edit.identity() == edit.identity() || rewords(edit, it));
    rejected.iter().filter(|rejection| rejection.is_final).find(is_repeated)
}

/// An edit that takes up a word of the person's reason, or has other figures, answers them and repeats nothing.
fn rewords(edit: &Edit, rejection: &Rejection) -> bool {
    let new_terms = |edit: &Edit| &terms(&edit.content) - &terms(&edit.anchor);
    let signs = |text: &str| text.matches(['<', '>']).collect::<String>();
    let figures =
        |text: &str| (words(text).filter(|word| word.contains(char::is_numeric)).collect::<Vec<String>>(), signs(text));
    let own = new_terms(edit);
    let unwanted = new_terms(&rejection.edit);
    let shared = own.intersection(&unwanted).count();
    shared >= FEWEST_SHARED_TERMS
        && shared as f64 >= REWORDING * own.union(&unwanted).count() as f64
        && (&own - &unwanted).is_disjoint(&terms(&rejection.reason))
        && figures(&edit.content) == figures(&rejection.edit.content)
}
