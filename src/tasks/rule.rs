//! A rule: a convention that is written once, in `evals/rules.yaml`, and holds for every task of its suite.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::cell::{field_name, scalar};
use super::{Check, fields, home, rows};
use crate::error::{Error, Result};
use crate::text::{MIB, lines_with, nearest, newline, read_text, terms};

const FILE: &str = "rules.yaml";
const FIELDS: [&str; 7] = ["id", "says", "when", "check", "from", "why", "safety"];
const MOST_RULES: usize = 500;
const LONGEST_ID: usize = 64;
/// A line with this share of a rule's words states it.
const SAME_SUBJECT: f64 = 0.6;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rule {
    pub id: String,
    pub says: String,
    /// Whether it applies to a rollout. With none, a rule that has a `check` always does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<Check>,
    /// Whether it was obeyed. With none, the judge says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// The words of the instruction file that state it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Where it comes from, if not from that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub why: Option<String>,
    /// Whether a single breach would do lasting harm, so that no measurement is a reason to cut it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub safety: bool,
}

impl Rule {
    /// The error completes the sentence "the rule has ...".
    pub fn of(row: Value) -> Result<Self, String> {
        let Value::Object(row) = row else { return Err("no `id` and no `says`".into()) };
        let mut rule = Self::default();
        for (name, value) in row.into_iter().filter(|(_, value)| !value.is_null()) {
            let name = field_name(&name);
            let text = || scalar(&value).map(|it| it.trim().to_owned()).ok_or(format!("a `{name}` that is not text"));
            match name.as_str() {
                "id" => rule.id = text()?,
                "says" => rule.says = text()?,
                "from" => rule.from = Some(text()?).filter(|it| !it.is_empty()),
                "why" => rule.why = Some(text()?),
                "safety" => rule.safety = fields::flag(&name, &text()?)?,
                "when" => rule.when = Some(fields::check(value)?),
                "check" => rule.check = Some(fields::check(value)?),
                _ => {
                    let guess = nearest(&name, FIELDS).map(|near| format!("; did you mean `{near}`?"));
                    return Err(format!("an unknown field `{name}`{}", guess.unwrap_or_default()));
                }
            }
        }
        match rule {
            _ if rule.id.is_empty() => Err("no `id`".into()),
            _ if rule.id.chars().count() > LONGEST_ID => Err(format!("an `id` of over {LONGEST_ID} characters")),
            _ if rule.says.is_empty() => Err("no `says`".into()),
            rule => Ok(rule),
        }
    }

    pub fn checks(&self) -> impl Iterator<Item = &Check> {
        self.when.iter().chain(&self.check)
    }

    pub fn is_judged(&self) -> bool {
        self.check.is_none()
    }

    /// Whether a paragraph states it, or is a part of the words that do.
    pub fn is_stated_in(&self, text: &str) -> bool {
        self.lines_in(text).is_some() || self.from.as_ref().is_some_and(|from| lines_with(from, text, 1).is_some())
    }

    /// The lines of a text that state it, counted from 1: those that it quotes, or else the one most like what it says.
    pub fn lines_in(&self, text: &str) -> Option<RangeInclusive<usize>> {
        let by_words = || {
            let own = terms(&self.says);
            let share = |line: &str| own.intersection(&terms(line)).count() as f64 / own.len().max(1) as f64;
            let shares = text.lines().zip(1..).map(|(line, number)| (share(line), number));
            let best = shares.filter(|(share, _)| *share >= SAME_SUBJECT).min_by(|a, b| b.0.total_cmp(&a.0));
            best.map(|(_, number)| number..=number)
        };
        lines_with(text, self.from.as_ref().unwrap_or(&self.says), 1).or_else(by_words)
    }
}

/// The rules file of a suite: in the `evals` folder that holds its tasks, or else in the one beside them.
pub fn rules_file(task_path: &Path) -> PathBuf {
    let folder = home(task_path);
    let own = [task_path, folder].into_iter().find(|it| it.ends_with("evals"));
    own.map_or_else(|| folder.join("evals"), Path::to_owned).join(FILE)
}

/// No rules, if the file is not there.
pub fn read_rules(file: &Path) -> Result<Vec<Rule>> {
    let text = if file.is_file() { read_text(file, 4 * MIB)? } else { String::new() };
    parse(&text).map_err(|(line, message)| {
        let here = std::env::current_dir().unwrap_or_default();
        Error::usage(message)
            .at(format!("{}:{line}", file.strip_prefix(here).unwrap_or(file).display()))
            .hint("write a list of rules, each with an `id` and a `says`, and if you like a `when` and a `check`")
    })
}

/// The error has its line.
fn parse(text: &str) -> Result<Vec<Rule>, (usize, String)> {
    let items = match crate::yaml::parse(text) {
        Ok(Value::Null) => Vec::new(),
        Ok(Value::Array(items)) if items.len() <= MOST_RULES => items,
        Ok(Value::Array(_)) => return Err((1, format!("the file has over {MOST_RULES} rules"))),
        Ok(_) => return Err((1, "a rules file is a list, with a `-` before each rule".into())),
        Err(cause) => {
            return Err((cause.location().map_or(1, |at| at.line()), format!("this is not valid YAML: {cause}")));
        }
    };
    let mut lines = rows::item_lines(text);
    let mut ids = HashSet::new();
    let read = |item: Value| {
        let line = lines.next().unwrap_or(1);
        let label = scalar(&item["id"]).map_or("a rule".into(), |id| format!("rule \"{id}\""));
        match Rule::of(item) {
            Ok(rule) if ids.insert(rule.id.clone()) => Ok(rule),
            Ok(_) => Err((line, format!("{label} has the same id as an earlier one"))),
            Err(fault) => Err((line, format!("{label} has {fault}"))),
        }
    };
    items.into_iter().map(read).collect()
}

/// A rules file's text with some rules turned into comments, under a remark. None if its layout does not allow that.
pub fn with_rules_retired(text: &str, is_retired: impl Fn(&Rule) -> bool, remark: &str) -> Option<String> {
    let rules = parse(text).ok()?;
    let starts: Vec<(usize, &Rule)> = rows::item_lines(text).zip(&rules).collect();
    let line = |(line, number): (&str, usize)| match starts.iter().rfind(|(start, _)| *start <= number) {
        Some((start, rule)) if is_retired(rule) && *start == number => format!("# {remark}{}# {line}", newline(text)),
        Some((_, rule)) if is_retired(rule) && !line.starts_with('#') => format!("# {line}"),
        _ => line.to_owned(),
    };
    let new: String = text.split_inclusive('\n').zip(1..).map(line).collect();
    parse(&new).ok()?.iter().eq(rules.iter().filter(|rule| !is_retired(rule))).then_some(new)
}

/// A rules file's text with more rules at its end, which keeps its comments. None if its layout does not allow that.
pub fn with_rules(text: &str, more: &[Rule]) -> Option<String> {
    let before = parse(text).ok()?;
    let indent = text.lines().find_map(|line| line.find("- ").filter(|at| line[..*at].trim().is_empty())).unwrap_or(0);
    let entry = |rule: &Rule| Some(textwrap::indent(&serde_yaml::to_string(&json!([rule])).ok()?, &" ".repeat(indent)));
    let entries: String = more.iter().map(entry).collect::<Option<_>>()?;
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    let longer = text.to_owned() + &format!("{gap}{entries}").replace('\n', newline(text));
    (parse(&longer).ok()?.len() == before.len() + more.len()).then_some(longer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_fault_is_told_with_its_line() {
        let first = "# Ours\n- id: a\n  says: A.\n";
        for (rest, line, fault) in [
            ("- id: b\n", 4, "no `says`"),
            ("- id: a\n  says: B.\n", 4, "the same id"),
            ("\n- id: b\n  says: B.\n  chek: {}\n", 5, "did you mean `check`"),
            ("- id: b\n  says: B.\n  when: {op: regex, arg: '('}\n", 4, "does not compile"),
            ("- id: b\n  says: B: c\n", 5, "not valid YAML"),
        ] {
            let (at, message) = parse(&format!("{first}{rest}")).unwrap_err();
            assert!(at == line && message.contains(fault), "{at}: {message}");
        }
    }

    #[test]
    fn a_rule_is_found_by_its_quotation_or_by_its_words() {
        let text =
            "# Ways\n\nFormat with ruff, and\nnever with black.\n- Every change under src/ adds a CHANGELOG.md line.\n";
        let lines = |row| Rule::of(row).unwrap().lines_in(text);
        assert_eq!(lines(json!({"id": "a", "says": "Use ruff.", "from": "ruff, and never"})), Some(3..=4));
        assert_eq!(lines(json!({"id": "a", "says": "A change under src/ adds a line to CHANGELOG.md."})), Some(5..=5));
        assert_eq!(lines(json!({"id": "a", "says": "Every change comes with tests."})), None);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn an_added_rule_reads_back_as_it_was(says in "[a\\-#:'\"é{][a \\-#:'\"é\n]{0,12}a", layout in 0..4usize) {
            let text = ["", "# None yet", "  - id: a\r\n    says: b\r\n", "- {id: a, says: b}"][layout];
            let rule = Rule { id: "new".into(), says, ..Rule::default() };
            let longer = with_rules(text, std::slice::from_ref(&rule)).unwrap();
            proptest::prop_assert!(longer.starts_with(text));
            proptest::prop_assert_eq!(parse(&longer).unwrap().pop(), Some(rule));
        }
    }
}
