//! What rollouts with a file and without it say of each rule.

use serde::{Deserialize, Serialize};

use super::Rollout;
use crate::stats::{ExactTest, SIGNIFICANT, significant};
use crate::tasks::Rule;

/// A rule is ignored if it is broken at least so often with the file, and in this share of the times that it applied.
const BREACHES: usize = 2;
const SHARE_BROKEN: f64 = 0.25;
/// It is followed anyway if it is obeyed at least so often without the file, and in this share of the times.
const UNTOLD: usize = 5;
const SHARE_OBEYED: f64 = 0.9;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum RuleVerdict {
    Ignored,
    Needed,
    FollowedAnyway,
    Untested,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    pub obeyed: usize,
    pub broken: usize,
    pub applied: usize,
    /// All that have a score, whether or not the rule applied.
    pub rollouts: usize,
}

impl Tally {
    pub fn of<'r>(rule: &str, rollouts: impl IntoIterator<Item = &'r Rollout>) -> Self {
        rollouts.into_iter().filter(|it| it.grade().is_some()).map(|it| it.obeyed(rule)).collect()
    }

    /// "3 of 16"
    pub fn words(self) -> String {
        format!("{} of {}", self.obeyed, self.applied)
    }
}

/// From whether each rollout obeyed, or None where the rule did not apply.
impl FromIterator<Option<bool>> for Tally {
    fn from_iter<I: IntoIterator<Item = Option<bool>>>(results: I) -> Self {
        results.into_iter().fold(Self::default(), |sum, result| Self {
            obeyed: sum.obeyed + usize::from(result == Some(true)),
            broken: sum.broken + usize::from(result == Some(false)),
            applied: sum.applied + usize::from(result.is_some()),
            rollouts: sum.rollouts + 1,
        })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RuleResult {
    #[serde(flatten)]
    pub rule: Rule,
    pub verdict: RuleVerdict,
    pub with: Tally,
    pub without: Tally,
    /// The person's own sessions, which had the file.
    pub sessions: Tally,
    /// For `compare`, whose `with` is the new text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<Tally>,
    /// The chance of so much more obedience with the file if it had no effect, before any allowance for the other rules.
    pub p_value: f64,
    /// One rollout that broke it: with the file if there is such a one, or else without.
    pub breach: Option<Breach>,
    /// Where it is stated, and the tokens of those lines. None for a rule that the file lacks.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub tokens: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Breach {
    pub task: String,
    pub had_file: bool,
    pub evidence: String,
}

/// A task's id, with its rollouts without the file and with it.
pub type RuleRow<'a> = (&'a str, [Vec<&'a Rollout>; 2]);

/// `sessions` gives what the person's own sessions did about a rule.
pub fn rule_table(rules: &[Rule], rows: &[RuleRow], sessions: impl Fn(&Rule) -> Tally) -> Vec<RuleResult> {
    let test = |rule: &Rule| {
        // Repeats of one task are not independent, so each side of a task counts once.
        let [without, with] = [0, 1].map(|side| {
            let tally: Tally =
                rows.iter().map(|(_, sides)| sides[side].iter().find_map(|it| it.obeyed(&rule.id))).collect();
            [tally.obeyed, tally.broken]
        });
        ExactTest::of_rise(without, with)
    };
    let tests: Vec<ExactTest> = rules.iter().map(test).collect();
    let result = |((rule, test), is_significant): ((&Rule, &ExactTest), bool)| {
        let [without, with] =
            [0, 1].map(|side| Tally::of(&rule.id, rows.iter().flat_map(|(_, sides)| sides[side].clone())));
        let sessions = sessions(rule);
        let broken = with.broken + sessions.broken;
        let verdict = if broken >= BREACHES && broken as f64 >= SHARE_BROKEN * (with.applied + sessions.applied) as f64
        {
            RuleVerdict::Ignored
        } else if is_significant {
            RuleVerdict::Needed
        } else if without.obeyed >= UNTOLD && without.obeyed as f64 >= SHARE_OBEYED * without.applied as f64 - 1e-9 {
            RuleVerdict::FollowedAnyway
        } else {
            RuleVerdict::Untested
        };
        let breach = [1, 0].into_iter().find_map(|side| breach(rule, rows, side));
        let (old, file, line, tokens) = Default::default();
        RuleResult {
            rule: rule.clone(),
            verdict,
            with,
            without,
            sessions,
            p_value: test.p_value,
            breach,
            old,
            file,
            line,
            tokens,
        }
    };
    rules.iter().zip(&tests).zip(significant(&tests, SIGNIFICANT)).map(result).collect()
}

fn breach(rule: &Rule, rows: &[RuleRow], side: usize) -> Option<Breach> {
    rows.iter().find_map(|(task, sides)| {
        let mark = sides[side].iter().flat_map(|it| it.marks()).find(|it| it.rule() == Some(&rule.id) && !it.passed)?;
        Some(Breach {
            task: (*task).to_owned(),
            had_file: side == 1,
            evidence: crate::text::one_line(&mark.output, 600),
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::eval::Mark;

    /// A letter for each task: the rule was obeyed, broken, or did not apply.
    fn verdict(without: &str, with: &str, repeats: usize) -> RuleVerdict {
        let rollout = |letter: char| {
            let marks = Vec::from_iter(
                (letter != '-').then(|| Mark::new(Mark::name_for_rule("r"), letter == 'o', String::new)),
            );
            serde_json::from_value(serde_json::json!({"output": "", "outcome": {"scored": {"checks": marks}}})).unwrap()
        };
        let pairs: Vec<[Rollout; 2]> = without.chars().zip(with.chars()).map(|it| [it.0, it.1].map(rollout)).collect();
        let rows: Vec<RuleRow> = pairs.iter().map(|pair| ("t", pair.each_ref().map(|it| vec![it; repeats]))).collect();
        rule_table(&[Rule { id: "r".into(), ..Rule::default() }], &rows, |_| Tally::default())[0].verdict
    }

    #[test]
    fn the_first_verdict_that_fits_is_given() {
        assert_eq!(verdict("bbbbbbbb", "oooooobb", 1), RuleVerdict::Ignored);
        assert_eq!(verdict("bbbbbbbbb", "ooooooobb", 1), RuleVerdict::Needed);
        assert_eq!(verdict("ooooo", "oooob", 1), RuleVerdict::FollowedAnyway);
        assert_eq!(verdict("oooo-", "ooooo", 1), RuleVerdict::Untested);
        assert_eq!(verdict("ooooooob", "oooooooo", 1), RuleVerdict::Untested);
    }

    #[test]
    fn repeats_of_one_task_do_not_make_a_rule_needed() {
        assert_eq!(verdict("b", "o", 20), RuleVerdict::Untested);
    }
}
