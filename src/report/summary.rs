//! A whole run as a command prints it, in the way of its method.

use serde_json::{Value, json};

use super::run::{self, fine_print, state, why_it_stopped};
use super::{changes, effort, figures};
use crate::record::{Evidence, Fate, Method, Round, Ruling};
use crate::store::RunRecord;
use crate::tasks::Split;
use crate::text::{count, within_columns};

const WIDEST_EDIT: usize = 88;
/// With more edits than this, or with edits of several lines, the account of them stands alone.
const MOST_LISTED: usize = 8;

pub fn text(record: &RunRecord, rounds: &[Round]) -> String {
    match record.policy.method {
        Method::Evolve { .. } => return super::evolve::summary(record, rounds),
        Method::Shrink { .. } => return super::shrink::summary(record, rounds),
        Method::Reword => return of_rewording(record, rounds),
        Method::Correct => {
            let edits = rulings(rounds).map(|it| format!("\n  {}", it.edit.headline(WIDEST_EDIT)));
            return format!("{}: {}\n{}", record.skill, state(record), edits.collect::<String>());
        }
        Method::Run | Method::Economize { .. } | Method::Sleep { .. } => {}
    }
    let conclusion = record.conclusion.as_ref();
    let changed = conclusion.and_then(|it| it.changes.as_ref());
    let account = changed.and_then(|it| it.account.as_ref());
    let mut story = Vec::from_iter(account.map(|it| textwrap::fill(&it.summary, WIDEST_EDIT)));
    let kept = lasting(rounds);
    let is_brief = kept.len() <= MOST_LISTED && kept.iter().all(|it| it.edit.added().trim().lines().count() <= 1);
    if account.is_none() || is_brief {
        let shown = kept.iter().take(MOST_LISTED).map(|it| within_columns(&it.edit.headline(WIDEST_EDIT), WIDEST_EDIT));
        let more = kept.len().checked_sub(MOST_LISTED + 1).map(|more| format!("and {}", count(more + 1, "more edit")));
        story.push(shown.chain(more).collect::<Vec<String>>().join("\n"));
    }
    story.extend(changed.map(|it| changes::lines(it).join("\n")));

    let mut evidence = Vec::new();
    let dropped = rulings(rounds).filter(|ruling| ruling.fate != Fate::Kept).count();
    let search = match changed {
        Some(it) => format!("It was the best of {}. ", count(it.versions, "version")),
        None if dropped == 0 => String::new(),
        None => {
            format!("{} {} rejected or set aside. ", count(dropped, "edit"), if dropped == 1 { "was" } else { "were" })
        }
    };
    evidence.push(format!("{search}{}.", figures::bill(&record.spent)));
    if let Some(conclusion) = conclusion {
        evidence.extend(conclusion.evidence.as_ref().and_then(fine_print));
        evidence.extend(conclusion.evidence.as_ref().and_then(|it| early_end(it, record)));
        evidence.extend(conclusion.effort.iter().flat_map(|it| effort::lines(it, conclusion.proposal.is_some())));
        evidence.extend(conclusion.doubt.as_ref().map(|doubt| format!("Not promoted: {doubt}.")));
        let when = match record.rounds {
            0 => "in its first round".into(),
            rounds => format!("after {}", count(rounds, "round")),
        };
        evidence.push(format!("Stopped {when}: {}.", why_it_stopped(conclusion.stop)));
    }
    story.retain(|paragraph| !paragraph.is_empty());
    story.push(evidence.join("\n"));
    format!("{}: {}\n\n{}", record.skill, state(record), textwrap::indent(&story.join("\n\n"), "  "))
}

/// Says why a confirmation has fewer tasks than the run announced.
fn early_end(evidence: &Evidence, record: &RunRecord) -> Option<String> {
    let [.., sealed] = record.splits;
    let tried = evidence.comparison.tasks;
    let is_whole_suite = evidence.rules.is_empty() && evidence.comparison.unmeasured == [0, 0];
    (evidence.split == Split::Test && is_whole_suite && tried < sealed).then(|| {
        format!(
            "The confirmation took {tried} of the {sealed} sealed tasks: it ends once the result is clear, or at a cap."
        )
    })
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
        Method::Evolve { .. } => fields["evolve"] = super::evolve::json(record, rounds),
        Method::Shrink { .. } => fields["shrink"] = super::shrink::json(record, rounds),
        _ => {}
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
    Ruling::final_ones(rounds).into_iter()
}
