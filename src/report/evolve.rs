//! The result of `evolve`: each round's flaw and verdict, and how much of the pool was used.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{figures, language};
use crate::record::{Critique, CritiqueVerdict, Fate, Round, Verdict};
use crate::store::RunRecord;
use crate::text::one_line;

pub const RESULTS_FILE: &str = "evolve-results.tsv";
const OUTCOMES: [CritiqueVerdict; 4] =
    [CritiqueVerdict::Kept, CritiqueVerdict::Reverted, CritiqueVerdict::Skipped, CritiqueVerdict::Unmeasured];

fn critiques(rounds: &[Round]) -> impl Iterator<Item = (&Round, &Critique)> {
    rounds.iter().filter_map(|round| Some((round, round.critique.as_ref()?)))
}

fn tally(rounds: &[Round]) -> [usize; 4] {
    OUTCOMES.map(|outcome| critiques(rounds).filter(|(_, it)| it.verdict == outcome).count())
}

fn used(rounds: &[Round]) -> usize {
    critiques(rounds).filter_map(|(_, it)| it.benchmark).collect::<BTreeSet<usize>>().len()
}

/// The one that the person asked for, or else the critic's.
fn language_of<'a>(record: &'a RunRecord, rounds: &'a [Round]) -> Option<&'a str> {
    record.policy.method.language().or_else(|| critiques(rounds).find_map(|(_, it)| it.flaw.language.as_deref()))
}

pub fn summary(record: &RunRecord, rounds: &[Round]) -> String {
    let words = language::words(language_of(record, rounds));
    let conclusion = record.conclusion.as_ref();
    let mut heading = match conclusion.map(|it| it.verdict) {
        Some(Verdict::Promoted) => words.outcomes[0].to_owned(),
        Some(Verdict::Unconfirmed) => words.outcomes[1].to_owned(),
        Some(_) if language_of(record, rounds).is_some() => words.outcomes[2].to_owned(),
        _ => super::run::state(record),
    };
    if let Some(evidence) = conclusion.and_then(|it| it.evidence.as_ref()) {
        let it = &evidence.comparison;
        let p_value = figures::p_value(evidence.p_value.unwrap_or(1.0));
        let tied = it.tasks.saturating_sub(it.better.saturating_add(it.worse));
        heading += &format!(", {} {}-{}-{tied} ({p_value})", words.fresh_prompts, it.better, it.worse);
    }
    let mut lines = vec![format!("{}: {heading}\n", record.skill)];
    for (round, Critique { flaw, verdict, reason, .. }) in critiques(rounds) {
        let verdict = words.verdicts[*verdict as usize];
        let severity = words.severity;
        lines.push(format!(
            "  {} {}: {verdict} ({}, {severity} {})",
            words.round, round.number, flaw.category, flaw.severity
        ));
        lines.push(format!("    {}", flaw.flaw));
        lines.extend(
            round.edits.iter().filter(|it| it.fate != Fate::Refused).map(|it| format!("    {}", it.edit.headline(110))),
        );
        lines.push(format!("    {reason}"));
    }
    let counts = words.verdicts.iter().zip(tally(rounds)).enumerate().filter(|(at, (_, count))| *at < 3 || *count > 0);
    let counts: Vec<String> = counts.map(|(_, (word, count))| format!("{word} {count}")).collect();
    lines.push(format!(
        "\n  {}; {} {}/{}",
        counts.join(", "),
        words.coverage,
        used(rounds),
        record.policy.method.pool().len()
    ));
    lines.push(format!("  {}.", figures::bill(&record.spent)));
    lines.extend(conclusion.and_then(|it| it.doubt.as_ref()).map(|doubt| format!("  Not promoted: {doubt}.")));
    lines.join("\n")
}

pub fn json(record: &RunRecord, rounds: &[Round]) -> Value {
    let [kept, reverted, skipped, unmeasured] = tally(rounds);
    json!({
        "kept": kept, "reverted": reverted, "skipped": skipped, "unmeasured": unmeasured, "pool": record.policy.method.pool(),
        "prompts_used": used(rounds), "language": language_of(record, rounds),
        "rounds": critiques(rounds).map(|(_, critique)| critique).collect::<Vec<&Critique>>(),
    })
}

/// The rounds of some runs, the earliest first, numbered through.
pub fn results(runs: &[(RunRecord, Vec<Round>)]) -> String {
    // A spreadsheet would take a model's text for a formula.
    let cell = |text: &str| {
        let text = one_line(text, usize::MAX).replace('"', "'");
        if text.starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
    };
    let all = runs.iter().flat_map(|(record, rounds)| critiques(rounds).map(move |(_, critique)| (record, critique)));
    let row = |(at, (record, it)): (usize, (&RunRecord, &Critique))| {
        let prompt =
            it.benchmark.and_then(|at| record.policy.method.pool().get(at)).map(|it| one_line(&it.prompt, 200));
        let number = (at + 1).to_string();
        let severity = it.flaw.severity.to_string();
        let verdict = it.verdict.to_string();
        let cells = [
            &number,
            &record.skill,
            &prompt.unwrap_or_default(),
            &it.flaw.flaw,
            &it.flaw.category,
            &severity,
            &verdict,
            &it.reason,
        ];
        cells.map(|text| cell(text)).join("\t") + "\n"
    };
    "round\tskill\tbenchmark\tflaw\tcategory\tseverity\tverdict\treason\n".to_owned()
        + &all.enumerate().map(row).collect::<String>()
}
