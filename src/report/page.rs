//! A run as one HTML page. It has no script, and its template escapes every value.

use std::collections::BTreeMap;

use askama::Template;

use super::figures::{self, percent, short};
use super::movers::{Movement, movements};
use crate::error::{Error, Result};
use crate::eval::Rollout;
use crate::record::{Fate, LoggedRollout, Round, Ruling};
use crate::store::RunRecord;
use crate::text::{clip, count, printable};

/// Tells our file from another, which is not to be replaced.
pub const MARK: &str = "<!-- written by git skillopt report -->";
const MOST_TASKS: usize = 60;
const LONGEST_OUTPUT: usize = 4000;
/// The plot's left, right, top and bottom edges.
const FRAME: [f64; 4] = [44.0, 580.0, 14.0, 174.0];

#[derive(Template)]
#[template(path = "page.html")]
struct Page<'a> {
    mark: &'a str,
    record: &'a RunRecord,
    headline: String,
    notes: Vec<String>,
    facts: Vec<(String, String)>,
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
    is_kept: bool,
    headline: String,
    notes: Vec<String>,
    /// Each line with its class.
    diff: Vec<(&'static str, String)>,
}

struct Mover {
    task: String,
    scores: String,
    prompt: String,
    /// Before and after: each part of a rollout, with its title.
    sides: [Vec<(&'static str, String)>; 2],
}

pub fn render(
    record: &RunRecord,
    rounds: &[Round],
    traces: &[LoggedRollout],
    diff: &dyn Fn(&str) -> Result<String>,
) -> Result<String> {
    let conclusion = record.conclusion.as_ref();
    let fine_print = conclusion.and_then(|it| it.evidence.as_ref()).and_then(super::run::fine_print);
    let doubt = conclusion.and_then(|it| it.doubt.as_ref()).map(|doubt| format!("Not promoted: {doubt}."));
    let spent = &record.spent;
    let cost = if record.is_priced || spent.cost > 0.0 { figures::dollars(spent.cost) } else { "unknown".into() };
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
        let (mut branches, mut unraced): (Vec<Branch>, Vec<&Ruling>) = (Vec::new(), round.edits.iter().collect());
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
    let page = Page {
        mark: MARK,
        record,
        headline: super::run::state(record),
        notes: fine_print
            .into_iter()
            .chain(doubt)
            .chain(conclusion.into_iter().flat_map(|it| it.warnings.clone()))
            .collect(),
        facts,
        points: points(record, rounds),
        rounds: tree,
        movers: movers(record, traces),
    };
    page.render()
        .map(|html| printable(&html))
        .map_err(|cause| Error::storage(format!("cannot write the page: {cause}")))
}

fn leaf(ruling: &Ruling, diff: &dyn Fn(&str) -> Result<String>) -> Result<Leaf> {
    let class = |line: &str| {
        (
            ["added", "removed"]
                .into_iter()
                .zip(['+', '-'])
                .find(|(_, sign)| line.starts_with(*sign))
                .map_or("", |it| it.0),
            line.to_owned(),
        )
    };
    let patch = ruling.commit.as_deref().map_or(Ok(String::new()), diff)?;
    let notes = [
        ruling.edit.rationale.clone(),
        super::run::worth(ruling),
        ruling.commit.as_deref().map(|it| format!("commit {}", short(it))).unwrap_or_default(),
    ];
    Ok(Leaf {
        verdict: figures::name(&ruling.verdict).replace('-', " "),
        is_kept: ruling.verdict == Fate::Kept,
        headline: format!("{}. {}", ruling.number, ruling.edit.headline(200)),
        notes: notes.into_iter().filter(|note| !note.is_empty()).collect(),
        diff: patch.lines().skip(2).filter(|line| !line.starts_with("@@")).map(class).collect(),
    })
}

fn points(record: &RunRecord, rounds: &[Round]) -> Vec<Point> {
    let [left, right, top, bottom] = FRAME;
    let point = |calls: u64, score: f64, kind, what: &str| Point {
        x: (left + (right - left) * calls as f64 / record.spent.calls.max(1) as f64).round(),
        y: (bottom - (bottom - top) * score).round(),
        kind,
        label: format!("{what}: {} after {calls} calls", percent(score)),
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
    points.extend(evidence.map(|it| point(record.spent.calls, it.comparison.candidate, "sealed", "Sealed tasks")));
    points
}

fn parts(rollout: &Rollout) -> Vec<(&'static str, String)> {
    let steps = super::detail::steps(rollout, LONGEST_OUTPUT / 4);
    let parts = [
        ("Steps", &steps),
        ("Reply", &rollout.output),
        ("Diff", &rollout.trace.diff),
        ("Checks", &super::detail::checks(rollout)),
    ];
    parts
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .map(|(title, text)| (title, clip(text, LONGEST_OUTPUT)))
        .collect()
}

fn movers(record: &RunRecord, traces: &[LoggedRollout]) -> Vec<(String, Vec<Mover>)> {
    let all = movements(record, traces);
    let mover = |it: &Movement| Mover {
        task: it.task.to_owned(),
        scores: it.scores.map(percent).join(" → "),
        prompt: clip(&it.samples[0].prompt, LONGEST_OUTPUT),
        sides: it.samples.map(|logged| parts(&logged.rollout)),
    };
    let titled = |(word, sign): (&str, f64)| {
        let moved = || all.iter().filter(|it| it.went(sign));
        (format!("{} did {word}", count(moved().count(), "task")), moved().take(MOST_TASKS).map(mover).collect())
    };
    [("worse", -1.0), ("better", 1.0)].into_iter().filter(|_| !all.is_empty()).map(titled).collect()
}
