//! Gitleaks' rules for the keys of particular services.
//!
//! `gitleaks/gitleaks.toml` is that project's `config/gitleaks.toml` at commit b58d3f1, unchanged and under the licence
//! beside it. To update the rules, replace the file and run the tests.

use std::collections::{BTreeSet, HashMap};
use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::Secret;

/// It takes much ordinary code for a secret, so `assignments` does its job.
const GENERIC_RULE: &str = "generic-api-key";
/// Some rules repeat a class a thousand times, which the default limit has no room for.
const LARGEST_PATTERN: usize = 64 << 20;

#[derive(Deserialize)]
struct RuleFile {
    rules: Vec<Rule>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    id: String,
    regex: String,
    /// The rule is tried only on a text that has one of these, in any case.
    keywords: Vec<String>,
    /// The bits a character that a secret must have more than.
    entropy: f64,
    secret_group: Option<usize>,
    /// Set for a rule about files of some names, which we have no use for.
    path: Option<String>,
    allowlists: Vec<Allowlist>,
    #[serde(skip)]
    compiled: OnceLock<Option<Compiled>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Allowlist {
    regexes: Vec<String>,
}

struct Compiled {
    pattern: Regex,
    allowed: Vec<Regex>,
}

struct RuleSet {
    rules: Vec<Rule>,
    keywords: AhoCorasick,
    /// The place of each keyword's rule.
    owners: Vec<usize>,
}

static RULE_SET: LazyLock<RuleSet> = LazyLock::new(|| {
    let RuleFile { mut rules } = toml::from_str(include_str!("gitleaks/gitleaks.toml")).expect("valid TOML");
    rules.retain(|rule| rule.path.is_none() && rule.id != GENERIC_RULE);
    let pairs = rules.iter().enumerate().flat_map(|(at, rule)| rule.keywords.iter().map(move |word| (word, at)));
    let (words, owners): (Vec<&String>, Vec<usize>) = pairs.unzip();
    let keywords = AhoCorasick::builder().ascii_case_insensitive(true).build(words).expect("few keywords");
    RuleSet { rules, keywords, owners }
});

/// The patterns are Go's, whose classes are ASCII, and in which a brace that opens no count is a plain character.
fn compile(pattern: &str) -> Option<Regex> {
    let pattern = pattern.replace(r"\${", r"\$\{").replace("{{", r"\{\{");
    RegexBuilder::new(&pattern).unicode(false).size_limit(LARGEST_PATTERN).build().ok()
}

fn entropy(text: &[u8]) -> f64 {
    let mut counts = HashMap::<u8, f64>::new();
    text.iter().for_each(|byte| *counts.entry(*byte).or_default() += 1.0);
    counts.values().map(|count| count / text.len() as f64).map(|share| -share * share.log2()).sum()
}

impl Rule {
    fn compiled(&self) -> Option<&Compiled> {
        let compile_all = || {
            let allowed = self.allowlists.iter().flat_map(|list| &list.regexes).map(|pattern| compile(pattern));
            Some(Compiled { pattern: compile(&self.regex)?, allowed: allowed.collect::<Option<_>>()? })
        };
        self.compiled.get_or_init(compile_all).as_ref()
    }

    fn secrets(&self, text: &str) -> Vec<Secret> {
        // A rule that cannot be applied has cleared none of the text.
        let Some(Compiled { pattern, allowed }) = self.compiled() else {
            return vec![Secret { span: 0..text.len(), is_key: false }];
        };
        let values = pattern.captures_iter(text.as_bytes()).filter_map(|found| match self.secret_group {
            Some(group) => found.get(group),
            None => found.iter().skip(1).flatten().find(|group| !group.is_empty()).or(found.get(0)),
        });
        let is_secret = |value: &[u8]| entropy(value) > self.entropy && !allowed.iter().any(|it| it.is_match(value));
        let secret = |value: regex::bytes::Match| {
            let span = text.floor_char_boundary(value.start())..text.ceil_char_boundary(value.end());
            // A value that holds its service's mark is a key wherever it stands. Others are known by a name beside them.
            let lower = text[span.clone()].to_lowercase();
            Secret { span, is_key: self.keywords.iter().any(|word| lower.contains(word)) }
        };
        values.filter(|value| is_secret(value.as_bytes())).map(secret).collect()
    }
}

pub fn secrets(text: &str) -> Vec<Secret> {
    let RuleSet { rules, keywords, owners } = &*RULE_SET;
    let due: BTreeSet<usize> = keywords.find_overlapping_iter(text).map(|it| owners[it.pattern().as_usize()]).collect();
    due.into_iter().flat_map(|at| rules[at].secrets(text)).collect()
}

#[test]
fn every_rule_compiles() {
    let broken = RULE_SET.rules.iter().filter(|rule| rule.compiled().is_none() || rule.keywords.is_empty());
    assert_eq!(broken.map(|rule| &rule.id).collect::<Vec<_>>(), [""; 0]);
    assert!(RULE_SET.rules.len() > 200);
}

#[test]
fn a_rule_that_cannot_be_applied_hides_the_whole_text() {
    let rule = Rule { regex: "(".into(), ..Rule::default() };
    assert_eq!(rule.secrets("any text")[0].span, 0..8);
}
