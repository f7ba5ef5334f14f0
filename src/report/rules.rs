//! The table of rules, as `audit`, `eval` and `compare` print it.

use super::markdown;
use crate::eval::{RuleResult, RuleVerdict, Tally};
use crate::text::{count, one_line};

const VERDICTS: [RuleVerdict; 4] =
    [RuleVerdict::Ignored, RuleVerdict::Needed, RuleVerdict::FollowedAnyway, RuleVerdict::Untested];
const MOST_BREACHES: usize = 5;

/// "2 ignored, 5 needed, 3 followed anyway and 4 untested"
pub fn tally(rules: &[RuleResult]) -> String {
    let counts = VERDICTS.map(|verdict| (rules.iter().filter(|it| it.verdict == verdict).count(), verdict));
    let present = counts.iter().filter(|(rules, _)| *rules > 0).map(|(rules, verdict)| format!("{rules} {verdict}"));
    format!("{}: {}", count(rules.len(), "rule"), present.collect::<Vec<String>>().join(", "))
}

/// "obeyed 3 of 16 times with the file, and 2 of 15 without"
pub fn counts(it: &RuleResult) -> String {
    let measured = (it.with.rollouts + it.without.rollouts > 0)
        .then(|| format!("{} times with the file, and {} without", it.with.words(), it.without.words()));
    let sessions = (it.sessions.applied > 0).then(|| format!("{} times in your sessions", it.sessions.words()));
    match measured.into_iter().chain(sessions).collect::<Vec<String>>() {
        _ if it.with.applied + it.without.applied + it.sessions.applied == 0 => "it never applied".into(),
        parts => format!("obeyed {}", parts.join(", and ")),
    }
}

fn cells(rules: &[RuleResult]) -> (Vec<&'static str>, Vec<Vec<String>>) {
    let has_old = rules.iter().any(|it| it.old.is_some());
    let has_sessions = rules.iter().any(|it| it.sessions.applied > 0);
    let has_rollouts = rules.iter().any(|it| it.with.rollouts + it.without.rollouts > 0);
    let shown = [true, true, has_rollouts, has_old, has_rollouts, has_sessions, true, true];
    let columns =
        ["rule", "verdict", if has_old { "new" } else { "with" }, "old", "without", "sessions", "tokens", "line"];
    let is_one_file =
        rules.iter().filter_map(|it| it.file.as_ref()).collect::<std::collections::HashSet<_>>().len() <= 1;
    let row = |it: &RuleResult| {
        let counts = |tally: Tally| if tally.applied == 0 { "-".into() } else { tally.words() };
        let line = it
            .file
            .as_ref()
            .zip(it.line)
            .map(|(file, line)| if is_one_file { line.to_string() } else { format!("{file}:{line}") });
        let cells = [
            one_line(&it.rule.id, 40) + if it.rule.safety { " (safety)" } else { "" },
            it.verdict.to_string(),
            counts(it.with),
            counts(it.old.unwrap_or_default()),
            counts(it.without),
            counts(it.sessions),
            it.tokens.map_or("-".into(), |tokens| tokens.to_string()),
            line.unwrap_or("not in the file".into()),
        ];
        cells.into_iter().zip(shown).filter_map(|(cell, is_shown)| is_shown.then_some(cell)).collect()
    };
    let sorted = VERDICTS.iter().flat_map(|verdict| rules.iter().filter(|it| it.verdict == *verdict));
    (
        columns.into_iter().zip(shown).filter_map(|(name, is_shown)| is_shown.then_some(name)).collect(),
        sorted.map(row).collect(),
    )
}

fn remarks(rules: &[RuleResult]) -> Vec<String> {
    let most = rules.iter().map(|it| it.with.rollouts.max(it.without.rollouts)).max().filter(|most| *most > 0);
    let of = most.map(|most| format!(", out of {} on each side", count(most, "rollout"))).unwrap_or_default();
    let mut lines = vec![format!("\"3 of 4\" is obeyed 3 times where the rule applied 4 times{of}.")];
    for it in rules.iter().filter(|it| it.verdict == RuleVerdict::Ignored).take(MOST_BREACHES) {
        lines.push(format!("{}: {}", it.rule.id, one_line(&it.rule.says, 300)));
        let breach = it.breach.as_ref().filter(|breach| breach.had_file && !breach.evidence.is_empty());
        lines.extend(
            breach.map(|it| format!("  broken in {}: {}", one_line(&it.task, 40), one_line(&it.evidence, 300))),
        );
    }
    lines
}

/// Nothing for a suite with no rules.
pub fn text(rules: &[RuleResult]) -> Option<String> {
    let (columns, rows) = cells(rules);
    let body = format!("{}\n{}", super::table(&columns, &rows), remarks(rules).join("\n"));
    (!rules.is_empty()).then(|| format!("{}\n\n{}", tally(rules), textwrap::indent(&body, "  ")))
}

pub fn markdown(rules: &[RuleResult]) -> Option<String> {
    let (columns, rows) = cells(rules);
    let remarks = markdown::verbatim(&remarks(rules).join("\n"));
    (!rules.is_empty()).then(|| format!("{}.\n\n{}\n{remarks}", tally(rules), markdown::table(&columns, &rows)))
}
