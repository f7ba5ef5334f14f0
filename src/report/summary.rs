//! A whole run as a command prints it, in the way of its method.

use super::effort;
use super::figures::{self};
use super::run::{self, fine_print, result, state, why_it_stopped};
use crate::record::{Fate, Goal, Method, Round, Ruling};
use crate::store::RunRecord;
use crate::text::{columns, count, padded, within_columns};
use serde_json::{Value, json};

const WIDEST_EDIT: usize = 88;

pub fn text(record: &RunRecord, rounds: &[Round]) -> String {
    match record.policy.method {
        Method::Evolve => return super::evolve::summary(record, rounds),
        Method::Shrink => return super::shrink::summary(record, rounds),
        Method::Run if record.policy.is_rewording => return of_rewording(record, rounds),
        Method::Run | Method::Sleep => {}
    }
    let kept = lasting(rounds);
    let others: Vec<&Ruling> = rulings(rounds).filter(|ruling| ruling.fate != Fate::Kept).collect();
    let mut lines = vec![format!("{}: {}", record.skill, state(record)), String::new()];
    let shown = |ruling: &Ruling| within_columns(&ruling.edit.headline(WIDEST_EDIT), WIDEST_EDIT);
    let width = kept.iter().map(|ruling| columns(&shown(ruling))).max().unwrap_or_default();
    for ruling in &kept {
        let probes = match (ruling.probes, ruling.bundle) {
            (Some(it), _) => format!("fixed {} of {} probes", it.fixed, it.of),
            _ if record.policy.goal != Goal::Score => result(ruling),
            (None, ..=1) if ruling.edit.added().trim().is_empty() => "no task was seen to need it".into(),
            (None, ..=1) => "measured alone".into(),
            (None, edits) => format!("in a bundle of {edits}"),
        };
        lines.push(format!("  {}  {probes}", padded(&shown(ruling), width)));
    }
    lines.extend((!kept.is_empty()).then(String::new));
    let dropped = match (others.len(), if kept.is_empty() { "edit" } else { "other edit" }) {
        (0, _) => String::new(),
        (edits, noun) => {
            format!("{} {} rejected or set aside. ", count(edits, noun), if edits == 1 { "was" } else { "were" })
        }
    };
    lines.push(format!("  {dropped}{}.", figures::bill(&record.spent)));
    if let Some(conclusion) = &record.conclusion {
        lines.extend(conclusion.evidence.as_ref().and_then(fine_print).map(|text| format!("  {text}")));
        let effort = conclusion.effort.iter().flat_map(|it| effort::lines(it, conclusion.proposal.is_some()));
        lines.extend(effort.map(|line| format!("  {line}")));
        lines.extend(conclusion.doubt.as_ref().map(|doubt| format!("  Not promoted: {doubt}.")));
        lines.push(format!("  Stopped after {}: {}.", count(record.rounds, "round"), why_it_stopped(conclusion.stop)));
    }
    lines.join("\n")
}

fn of_rewording(record: &RunRecord, rounds: &[Round]) -> String {
    let mut lines = vec![format!("{}: {}\n", record.skill, state(record))];
    lines.extend(rulings(rounds).map(|it| format!("  {}", it.edit.headline(WIDEST_EDIT))));
    let mut fates: Vec<String> =
        rulings(rounds).map(|it| format!("\n  Your wording is {}: {}.", it.fate, it.reason)).collect();
    fates.dedup();
    lines.extend(fates);
    lines.extend(record.conclusion.as_ref().and_then(|it| Some(format!("  Not promoted: {}.", it.doubt.as_ref()?))));
    lines.push(format!("  {}.", figures::bill(&record.spent)));
    lines.join("\n")
}

/// Its fields, with the edits that were kept.
pub fn json(record: &RunRecord, rounds: &[Round]) -> Value {
    let mut fields = run::json(record);
    fields["kept"] = json!(rulings(rounds).filter(|ruling| ruling.fate == Fate::Kept).collect::<Vec<_>>());
    match record.policy.method {
        Method::Evolve => fields["evolve"] = super::evolve::json(record, rounds),
        Method::Shrink => fields["shrink"] = super::shrink::json(record, rounds),
        Method::Run | Method::Sleep => {}
    }
    fields
}

/// The edits that were kept, and that no later one took out again.
fn lasting(rounds: &[Round]) -> Vec<&Ruling> {
    let kept: Vec<&Ruling> = rulings(rounds).filter(|ruling| ruling.fate == Fate::Kept).collect();
    let is_gone = |at: usize| {
        let written = kept[at].edit.added().trim();
        !written.is_empty()
            && kept[at + 1..]
                .iter()
                .any(|later| later.edit.removed().contains(written) && !later.edit.added().contains(written))
    };
    (0..kept.len()).filter(|at| !is_gone(*at)).map(|at| kept[at]).collect()
}

fn rulings(rounds: &[Round]) -> impl Iterator<Item = &Ruling> {
    rounds.iter().flat_map(|round| &round.edits)
}
