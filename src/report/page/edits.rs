//! Each round's edits, grouped by the race that they ran in.

use serde::Serialize;

use super::diff::{self, DiffLine};
use crate::error::Result;
use crate::record::{Fate, Method, Race, Round, Ruling};
use crate::report::figures::{percent, short};
use crate::report::run;
use crate::report::standing::ReportedRun;
use crate::stats::{Comparison, SIGNIFICANT, sign_flip};
use crate::store::Veto;
use crate::text::count;

#[derive(Serialize)]
pub struct RoundEntry<'a> {
    title: String,
    diagnosis: &'a str,
    groups: Vec<EditGroup>,
}

#[derive(Serialize)]
struct EditGroup {
    title: String,
    edits: Vec<EditEntry>,
}

#[derive(Serialize)]
struct EditEntry {
    fate: String,
    tone: &'static str,
    headline: String,
    /// Each with its label.
    notes: Vec<(String, String)>,
    diff: Vec<DiffLine>,
}

pub struct EditLog<'a> {
    pub run: &'a ReportedRun,
    pub rounds: &'a [Round],
    /// Gives the patch of one commit.
    pub patch_of: &'a dyn Fn(&str) -> Result<String>,
}

impl<'a> EditLog<'a> {
    pub fn entries(&self) -> Result<Vec<RoundEntry<'a>>> {
        let eventful = self.rounds.iter().filter(|round| !round.edits.is_empty() || !round.races.is_empty());
        eventful.map(|round| self.round(round)).collect()
    }

    fn round(&self, round: &'a Round) -> Result<RoundEntry<'a>> {
        let group = |title: String, rulings: Vec<&Ruling>, race: Option<&Race>| {
            Ok(EditGroup { title, edits: rulings.into_iter().map(|it| self.edit(it, race)).collect::<Result<_>>()? })
        };
        let mut groups: Vec<Result<EditGroup>> = Vec::new();
        let mut unraced = Ruling::last_of_each(&round.edits);
        for race in round.races.iter().rev() {
            let raced = Vec::from_iter(unraced.extract_if(.., |it| race.edits.contains(&it.number)));
            groups.insert(0, group(self.race_title(race), raced, Some(race)));
        }
        groups.extend((!unraced.is_empty()).then(|| group("Decided without a race".into(), unraced, None)));
        let title = match round.number > self.run.record.rounds {
            true => "At the end".into(),
            false => format!("Round {}: {}", round.number, round.summary()),
        };
        Ok(RoundEntry { title, diagnosis: &round.diagnosis, groups: groups.into_iter().collect::<Result<_>>()? })
    }

    /// Only then do a race's scores tell why it was won.
    fn seeks_a_higher_score(&self) -> bool {
        matches!(self.run.record.policy.method, Method::Run | Method::Sleep { .. })
    }

    fn race_title(&self, race: &Race) -> String {
        let numbers = Vec::from_iter(race.edits.iter().map(usize::to_string)).join(", ");
        let result = if self.seeks_a_higher_score() { self.measured(Some(race)) } else { race.reason.clone() };
        format!("The race of edit{} {numbers}: {result}", if race.edits.len() == 1 { "" } else { "s" })
    }

    fn measured(&self, race: Option<&Race>) -> String {
        let Some(it) = race.and_then(|race| race.comparison.as_ref()) else {
            return "not measured against the version before it".into();
        };
        let has_val = self.run.record.splits[1] > 0;
        format!(
            "{} → {} on {}{} ({})",
            percent(it.baseline),
            percent(it.candidate),
            count(it.tasks, "task"),
            if has_val { "" } else { " that the optimizer could read" },
            reading(it)
        )
    }

    fn edit(&self, ruling: &Ruling, race: Option<&Race>) -> Result<EditEntry> {
        let why = |it: &Ruling| format!("Why it was {}", it.fate.words());
        let reason = match ruling.fate {
            Fate::Kept if self.seeks_a_higher_score() && race.is_none_or(|it| it.comparison.is_none()) => {
                "Not measured: it was kept without a race.".into()
            }
            Fate::Kept if self.seeks_a_higher_score() => format!("Its version took the lead: {}.", self.measured(race)),
            _ => run::result(ruling),
        };
        let probes = ruling.probes.map(|it| format!("{} of {} passed with it", it.fixed, it.of));
        let mut notes = vec![
            ("Why it was proposed".to_owned(), ruling.edit.rationale.clone()),
            ("The failures that it was written for".to_owned(), probes.unwrap_or_default()),
            (why(ruling), reason),
        ];
        let mut fate = ruling.fate.words().to_owned();
        let mut tone = match ruling.fate {
            Fate::Kept => "good",
            Fate::Rejected => "bad",
            Fate::SetAside | Fate::Refused => "plain",
        };
        let last = self.rounds.iter().flat_map(|round| &round.edits).rfind(|it| it.number == ruling.number);
        if let Some(last) = last.filter(|last| last.fate != ruling.fate) {
            (fate, tone) = (format!("{} later", last.fate.words()), "plain");
            notes.push((why(last) + " later", last.reason.clone()));
        }
        let is_own = |it: &&Veto| it.edit.run == self.run.record.run && it.edit.number == ruling.number;
        if let Some(veto) = self.run.vetoes.iter().find(is_own) {
            (fate, tone) = (format!("{} by a person", veto.verdict), "bad");
            notes.push((format!("Why a person {} it", veto.verdict), veto.describe()));
        }
        notes.push(("Commit".into(), ruling.commit.as_deref().map_or("", short).into()));
        notes.retain(|(_, text)| !text.is_empty());
        Ok(EditEntry {
            tone,
            fate,
            headline: format!("{}. {}", ruling.number, ruling.edit.headline(200)),
            notes,
            diff: diff::lines(&ruling.commit.as_deref().map_or(Ok(String::new()), self.patch_of)?),
        })
    }
}

/// What a race's counts can bear.
fn reading(race: &Comparison) -> &'static str {
    let is_clear =
        |ahead: usize, behind: usize| sign_flip(&[vec![1.0; ahead], vec![-1.0; behind]].concat()) <= SIGNIFICANT;
    match race.candidate.total_cmp(&race.baseline) {
        std::cmp::Ordering::Greater if is_clear(race.better, race.worse) => "a gain",
        std::cmp::Ordering::Greater => "higher, but too few tasks to say",
        std::cmp::Ordering::Less if is_clear(race.worse, race.better) => "a loss",
        std::cmp::Ordering::Less => "lower, but too few tasks to say",
        std::cmp::Ordering::Equal => "no change",
    }
}

#[test]
fn a_fall_on_few_tasks_is_never_called_harmless() {
    let race = |baseline: &[u8], candidate: &[u8]| {
        let mut paired = crate::stats::Paired::default();
        baseline
            .iter()
            .zip(candidate)
            .for_each(|(old, new)| paired.add(&[Some((*old).into())], &[Some((*new).into())]));
        reading(&paired.comparison().unwrap())
    };
    assert_eq!(race(&[1, 1, 1, 1, 1, 1, 0], &[1, 1, 1, 0, 0, 0, 0]), "lower, but too few tasks to say");
    assert_eq!(
        [race(&[1; 7], &[0; 7]), race(&[0; 7], &[1; 7]), race(&[1, 0], &[0, 1])],
        ["a loss", "a gain", "no change"]
    );
}
