//! One run: whether to take its result, what changed, and how each task and edit did.

use minijinja::context;

use super::edits::EditLog;
use super::tasks::{ROOM_FOR_IMAGES, TaskEntry};
use super::{Section, anchor, chart, diff};
use crate::error::Result;
use crate::record::{Fate, LoggedRollout, Round};
use crate::report::movers::{Movement, movements};
use crate::report::standing::ReportedRun;
use crate::report::{changes, effort, figures, run};
use crate::store::RunRecord;
use crate::text::count;

const MOST_TASKS: usize = 60;
const MOST_DIAGNOSES: usize = 3;

pub struct RunPage<'a> {
    pub run: &'a ReportedRun,
    pub rounds: &'a [Round],
    pub rollouts: &'a [LoggedRollout],
    /// The skill before the run, and its result if there is one.
    pub texts: (&'a str, Option<&'a str>),
    pub main_file: &'a str,
    pub next_step: String,
    /// Gives the patch of one commit.
    pub patch_of: &'a dyn Fn(&str) -> Result<String>,
}

impl RunPage<'_> {
    pub fn section(&self) -> Result<Section> {
        let Self { run, rounds, patch_of, .. } = *self;
        let record = &run.record;
        let moved = movements(record, self.rollouts);
        let mut room = ROOM_FOR_IMAGES;
        let mut entries = |tasks: Vec<&Movement>| {
            Vec::from_iter(tasks.into_iter().take(MOST_TASKS).map(|it| TaskEntry::of(it, &mut room)))
        };
        let [worse, better] = [-1.0, 1.0].map(|sign| Vec::from_iter(moved.iter().filter(|it| it.went(sign))));
        let titles = [(&worse, "worse"), (&better, "better")];
        // The verdict's own counts are then of the named rules alone.
        let is_on_rules = record.conclusion.iter().flat_map(|it| &it.evidence).any(|it| !it.rules.is_empty());
        let scope = if is_on_rules { ", counting every check and rule" } else { "" };
        let [worse_title, better_title] =
            titles.map(|(tasks, word)| format!("{} did {word}{scope}", count(tasks.len(), "task")));
        let rise = |it: &Movement| it.scores[1] - it.scores[0];
        let example = better.iter().copied().max_by(|a, b| rise(a).total_cmp(&rise(b)));
        let (before, after) = self.texts;
        let patch = after.map(|after| crate::report::patch(self.main_file, before, after));
        let changed = record.conclusion.as_ref().and_then(|it| it.changes.as_ref());
        let values = context! {
            anchor => anchor("run", &record.run),
            skill => record.skill,
            id => record.run,
            date => figures::date(record.started),
            advice => run.advice(),
            headline => run.headline(),
            notes => self.notes(),
            next_step => self.next_step,
            facts => facts(record),
            account => changed.and_then(|it| it.account.as_ref()).map(|it| &it.summary),
            removals => changed.filter(|it| !it.removed.is_empty()).map(|it| changes::lines(it).join("\n")),
            diagnoses => diagnoses(rounds),
            diff => diff::lines(&patch.unwrap_or_default()),
            worse_title,
            better_title,
            worse => entries(worse),
            example => entries(Vec::from_iter(example)).pop(),
            better => entries(better),
            dots => chart::of_run(record, rounds),
            calls => count(record.spent.calls as usize, "call"),
            rounds => EditLog { run, rounds, patch_of }.entries()?,
        };
        Section::of("run.html", &values)
    }

    fn notes(&self) -> Vec<String> {
        let Some(conclusion) = &self.run.record.conclusion else { return Vec::new() };
        let mut notes = Vec::from_iter(conclusion.doubt.as_ref().map(|doubt| format!("Not promoted: {doubt}.")));
        notes.extend(conclusion.evidence.as_ref().and_then(run::fine_print));
        if let (before, Some(after)) = self.texts {
            let tokens = count(after.len().abs_diff(before.len()).div_ceil(4), "token");
            let way = if after.len() < before.len() { "shorter" } else { "longer" };
            notes.push(format!("The text is about {tokens} {way}, for every task that reads it."));
        }
        notes.extend(conclusion.effort.iter().flat_map(|it| effort::lines(it, conclusion.proposal.is_some())));
        notes.extend(conclusion.warnings.iter().cloned());
        notes
    }
}

fn facts(record: &RunRecord) -> Vec<(String, String)> {
    let spent = &record.spent;
    let bill = [
        ("Calls", spent.calls.to_string()),
        ("Tokens", spent.tokens.to_string()),
        ("Cost", record.cost().map_or("unknown, as a model has no price".into(), figures::dollars)),
        ("Time", figures::time(spent.seconds)),
    ];
    let models = record.models.iter().map(|(role, model)| (role.name(), model.clone()));
    bill.into_iter().map(|(label, value)| (label.to_owned(), value)).chain(models).collect()
}

/// Those of the first rounds that kept something, or else the very first. Each comes with its round's number.
fn diagnoses(rounds: &[Round]) -> Vec<(usize, &str)> {
    let diagnosed = || rounds.iter().filter(|round| !round.diagnosis.is_empty());
    let fruitful = diagnosed().filter(|round| round.edits.iter().any(|it| it.fate == Fate::Kept));
    let mut shown: Vec<&Round> = fruitful.take(MOST_DIAGNOSES).collect();
    shown.extend(diagnosed().next().filter(|_| shown.is_empty()));
    shown.into_iter().map(|round| (round.number, round.diagnosis.as_str())).collect()
}
