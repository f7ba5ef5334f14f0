//! The result of `shrink`: what was saved, and what each line is worth.

use serde_json::{Value, json};

use super::figures;
use crate::record::{Fate, Round, Standing, Worth};
use crate::store::RunRecord;
use crate::text::{count, one_line};

fn worths(rounds: &[Round]) -> impl Iterator<Item = &Worth> {
    rounds.iter().flat_map(|round| &round.worths)
}

fn bytes_saved(rounds: &[Round]) -> usize {
    let kept = crate::record::Ruling::final_ones(rounds).into_iter().filter(|ruling| ruling.fate == Fate::Kept);
    kept.map(|ruling| (ruling.edit.anchor.len() + 1).saturating_sub(ruling.edit.content.len())).sum()
}

pub fn summary(record: &RunRecord, rounds: &[Round]) -> String {
    let conclusion = record.conclusion.as_ref();
    let cut = worths(rounds).filter(|it| it.verdict == Standing::Cut).count();
    let mut lines = vec![match conclusion.is_some_and(|it| it.proposal.is_none()) {
        true => format!("{}: nothing could be cut\n", record.skill),
        false => format!("{}: {}\n", record.skill, super::run::state(record)),
    }];
    for standing in [Standing::Cut, Standing::Needed, Standing::Untested] {
        for it in worths(rounds).filter(|it| it.verdict == standing) {
            let worth = match standing {
                _ if it.rule.is_some() => it.rule.clone().unwrap_or_default(),
                Standing::Cut => "no task broke".into(),
                Standing::Needed => format!("{:.0}+ points, {}", 100.0 * it.share, count(it.broken, "task")),
                Standing::Untested => "the whole section".into(),
            };
            lines.push(format!("  {:8} {worth:22} {}", standing.to_string(), one_line(&it.text, 76)));
        }
    }
    let saved = bytes_saved(rounds);
    let bill = figures::bill(&record.spent);
    lines.push(format!("\n  Cut {}: {saved} bytes, or about {} tokens a call. {bill}.", count(cut, "line"), saved / 4));
    lines.extend(worths(rounds).any(|it| it.verdict == Standing::Untested).then(|| {
        "  No task needs an untested section, which is no sign that nobody does. --cut-untested cuts those too.".into()
    }));
    lines.extend(
        conclusion.and_then(|it| it.evidence.as_ref()).and_then(super::run::fine_print).map(|it| format!("  {it}")),
    );
    let effort = conclusion.filter(|it| it.proposal.is_some()).and_then(|it| it.effort);
    lines.extend(effort.iter().flat_map(|it| super::effort::lines(it, true)).map(|line| format!("  {line}")));
    lines.extend(conclusion.and_then(|it| it.doubt.as_ref()).map(|doubt| format!("  Not promoted: {doubt}.")));
    lines.extend(conclusion.map(|it| format!("  Stopped: {}.", super::run::why_it_stopped(it.stop))));
    lines.join("\n")
}

pub fn json(record: &RunRecord, rounds: &[Round]) -> Value {
    let (untested, lines): (Vec<&Worth>, Vec<&Worth>) = worths(rounds).partition(|it| it.verdict == Standing::Untested);
    json!({
        "margin": record.policy.method.margin(), "bytes_saved": bytes_saved(rounds), "tokens_saved": bytes_saved(rounds) / 4,
        "lines": lines, "untested": untested.iter().map(|it| &it.text).collect::<Vec<_>>(),
    })
}
