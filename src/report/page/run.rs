//! One run: what the optimizer found, what changed, and how each task and proposal did.

use std::collections::BTreeMap;

use askama::Template;

use super::{Section, plotted};
use crate::error::Result;
use crate::eval::Rollout;
use crate::record::{Fate, LoggedRollout, Round, Ruling};
use crate::report::figures::{self, percent, short};
use crate::report::movers::{Movement, movements};
use crate::report::{detail, run};
use crate::store::RunRecord;
use crate::text::{clip, count};

const MOST_TASKS: usize = 60;
const LONGEST_OUTPUT: usize = 4000;
const MOST_DIAGNOSES: usize = 3;

#[derive(Template)]
#[template(path = "run.html")]
struct RunSection<'a> {
    record: &'a RunRecord,
    headline: String,
    notes: Vec<String>,
    facts: Vec<(String, String)>,
    /// Those of the rounds that kept something, by round.
    diagnoses: Vec<(usize, &'a str)>,
    diff: Vec<DiffLine>,
    diff_size: String,
    example: Option<Mover>,
    points: Vec<Point>,
    /// Each with its title and the optimizer's diagnosis.
    rounds: Vec<(String, &'a str, Vec<Branch>)>,
    movers: Vec<(String, Vec<Mover>)>,
}

struct Point {
    x: f64,
    y: f64,
    /// `won`, `lost`, `start` or `sealed`.
    kind: &'static str,
    label: String,
}

/// A race with the edits that ran in it, or the edits that never got to one.
struct Branch {
    title: String,
    edits: Vec<Leaf>,
}

struct Leaf {
    verdict: String,
    headline: String,
    notes: Vec<String>,
    diff: Vec<DiffLine>,
}

struct DiffLine {
    class: &'static str,
    text: String,
}

struct Mover {
    task: String,
    scores: String,
    prompt: String,
    /// Before and after: each part of a rollout, with its title.
    sides: [Vec<(&'static str, String)>; 2],
}

/// `whole` is the patch from `best` to the result, and `diff` gives that of one commit.
pub fn section(
    record: &RunRecord,
    rounds: &[Round],
    traces: &[LoggedRollout],
    whole: &str,
    diff: &dyn Fn(&str) -> Result<String>,
) -> Result<Section> {
    let conclusion = record.conclusion.as_ref();
    let fine_print = conclusion.and_then(|it| it.evidence.as_ref()).and_then(run::fine_print);
    let doubt = conclusion.and_then(|it| it.doubt.as_ref()).map(|doubt| format!("Not promoted: {doubt}."));
    let spent = &record.spent;
    let cost = record.cost().map_or("unknown".into(), figures::dollars);
    let mut facts = Vec::from(
        [
            ("Calls", spent.calls.to_string()),
            ("Tokens", spent.tokens.to_string()),
            ("Cost", cost),
            ("Time", figures::time(spent.seconds)),
        ]
        .map(|(label, value)| (label.to_owned(), value)),
    );
    facts.extend(record.models.iter().map(|(role, model)| (role.name(), model.clone())));
    let rulings: BTreeMap<usize, &Ruling> =
        rounds.iter().flat_map(|round| &round.edits).map(|it| (it.number, it)).collect();
    let mut tree = Vec::new();
    for round in rounds.iter().filter(|round| !round.edits.is_empty() || !round.gates.is_empty()) {
        let mut branches: Vec<Branch> = Vec::new();
        let mut unraced: Vec<&Ruling> = round.edits.iter().collect();
        for race in round.gates.iter().rev() {
            let raced = unraced.extract_if(.., |it| race.edits.contains(&it.number)).map(|it| leaf(it, diff));
            let numbers: Vec<String> =
                race.edits.iter().filter(|it| rulings.contains_key(it)).map(usize::to_string).collect();
            branches.insert(
                0,
                Branch {
                    title: format!("At the gate ({}): {}", numbers.join(", "), race.reason),
                    edits: raced.collect::<Result<_>>()?,
                },
            );
        }
        let edits: Vec<Leaf> = unraced.into_iter().map(|it| leaf(it, diff)).collect::<Result<_>>()?;
        branches.extend((!edits.is_empty()).then(|| Branch { title: "Settled outside the gate".into(), edits }));
        let title = if round.number > record.rounds {
            "At the end".into()
        } else {
            format!("Round {}: {}", round.number, round.summary())
        };
        tree.push((title, round.diagnosis.as_str(), branches));
    }
    let diagnosed = || rounds.iter().filter(|round| !round.diagnosis.is_empty());
    let fruitful = diagnosed().filter(|round| round.edits.iter().any(|it| it.fate == Fate::Kept));
    let mut diagnoses: Vec<&Round> = fruitful.take(MOST_DIAGNOSES).collect();
    diagnoses.extend(diagnosed().next().filter(|_| diagnoses.is_empty()));
    let lines = diff_lines(whole);
    let [added, removed] = ["added", "removed"].map(|class| lines.iter().filter(|line| line.class == class).count());
    let moved = movements(record, traces);
    let rise = |it: &&Movement| it.scores[1] - it.scores[0];
    let example = moved.iter().filter(|it| it.went(1.0)).max_by(|a, b| rise(a).total_cmp(&rise(b)));
    Section::of(&RunSection {
        diagnoses: diagnoses.iter().map(|round| (round.number, round.diagnosis.as_str())).collect(),
        diff: lines,
        diff_size: format!("{} added and {removed} removed, against best as the run found it.", count(added, "line")),
        example: example.map(mover),
        record,
        headline: run::state(record),
        notes: fine_print
            .into_iter()
            .chain(doubt)
            .chain(conclusion.into_iter().flat_map(|it| it.warnings.clone()))
            .collect(),
        facts,
        points: points(record, rounds),
        rounds: tree,
        movers: movers(&moved),
    })
}

/// Goes by the hunks' headers, since a removed line may start with dashes of its own.
fn diff_lines(patch: &str) -> Vec<DiffLine> {
    let lines: Vec<&str> = patch.lines().collect();
    let is_header = |at: usize| matches!(lines[at..], [from, to, hunk, ..] if from.starts_with("--- ") && to.starts_with("+++ ") && hunk.starts_with("@@"));
    let line = |at: usize| {
        let (class, text) = match lines[at].chars().next() {
            _ if is_header(at) => return None,
            _ if at > 0 && is_header(at - 1) => ("file", lines[at].trim_start_matches("+++ b/")),
            Some('@') if at > 1 && is_header(at - 2) => return None,
            Some('@') => ("gap", "…"),
            Some('+') => ("added", lines[at]),
            Some('-') => ("removed", lines[at]),
            _ => ("", lines[at]),
        };
        Some(DiffLine { class, text: text.to_owned() })
    };
    (0..lines.len()).filter_map(line).collect()
}

fn leaf(ruling: &Ruling, diff: &dyn Fn(&str) -> Result<String>) -> Result<Leaf> {
    let patch = ruling.commit.as_deref().map_or(Ok(String::new()), diff)?;
    let notes = [
        ruling.edit.rationale.clone(),
        run::worth(ruling),
        ruling.commit.as_deref().map(|it| format!("commit {}", short(it))).unwrap_or_default(),
    ];
    Ok(Leaf {
        verdict: ruling.fate.to_string().replace('-', " "),
        headline: format!("{}. {}", ruling.number, ruling.edit.headline(200)),
        notes: notes.into_iter().filter(|note| !note.is_empty()).collect(),
        diff: diff_lines(&patch),
    })
}

fn points(record: &RunRecord, rounds: &[Round]) -> Vec<Point> {
    let point = |calls: u64, score: f64, kind, what: &str| {
        let (x, y) = plotted(calls as f64 / record.spent.calls.max(1) as f64, score);
        Point { x, y, kind, label: format!("{what}: {} after {calls} calls", percent(score)) }
    };
    let races = || {
        rounds
            .iter()
            .flat_map(|round| round.gates.iter().filter_map(move |race| Some((round, race, race.comparison.as_ref()?))))
    };
    let mut points = Vec::from_iter(races().next().map(|(_, _, first)| point(0, first.baseline, "start", "The start")));
    points.extend(races().map(|(round, race, it)| {
        point(
            round.spent.calls,
            it.candidate,
            if race.won { "won" } else { "lost" },
            &format!("Round {}", round.number),
        )
    }));
    let evidence = record.conclusion.as_ref().and_then(|it| it.evidence.as_ref()).filter(|it| it.p_value.is_some());
    points.extend(evidence.map(|it| point(record.spent.calls, it.comparison.candidate, "sealed", "The confirmation")));
    points
}

fn parts(rollout: &Rollout) -> Vec<(&'static str, String)> {
    let steps = detail::steps(rollout, LONGEST_OUTPUT / 4);
    let parts = [
        ("Steps", &steps),
        ("Reply", &rollout.output),
        ("Diff", &rollout.trace.diff),
        ("Checks", &detail::checks(rollout)),
    ];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| (title, clip(text, LONGEST_OUTPUT)))
        .collect()
}

fn mover(it: &Movement) -> Mover {
    Mover {
        task: it.task.to_owned(),
        scores: it.scores.map(percent).join(" → "),
        prompt: clip(&it.samples[0].prompt, LONGEST_OUTPUT),
        sides: it.samples.map(|logged| parts(&logged.rollout)),
    }
}

fn movers(all: &[Movement]) -> Vec<(String, Vec<Mover>)> {
    let titled = |(word, sign): (&str, f64)| {
        let moved = || all.iter().filter(|it| it.went(sign));
        (format!("{} did {word}", count(moved().count(), "task")), moved().take(MOST_TASKS).map(mover).collect())
    };
    [("worse", -1.0), ("better", 1.0)].into_iter().filter(|_| !all.is_empty()).map(titled).collect()
}
