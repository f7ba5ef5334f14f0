//! Scores as dots. Places across are percentages, so that a chart fits any width and its labels keep their size.

use serde::Serialize;

use crate::record::Round;
use crate::report::figures::percent;
use crate::store::RunRecord;
use crate::text::count;

/// The heights of 100% and of 0%, in pixels. `parts.html` draws its lines there.
const TOP: f64 = 24.0;
const BOTTOM: f64 = 164.0;
/// In percent of the width. At 320 pixels, values that are closer would overlap.
const LABEL_WIDTH: f64 = 12.0;

#[derive(Serialize)]
pub struct Dot {
    x: f64,
    y: f64,
    class: &'static str,
    /// Empty where it has no room.
    value: String,
    description: String,
    /// Where a line to it starts.
    from: Option<[f64; 2]>,
}

impl Dot {
    /// `across` and `score` run from 0 to 1.
    pub fn new(across: f64, score: f64, class: &'static str, description: String) -> Self {
        let (x, y) = ((16.0 + 78.0 * across).round(), (BOTTOM - (BOTTOM - TOP) * score).round());
        Self { x, y, class, value: percent(score), description, from: None }
    }

    pub fn joined_to(self, earlier: Option<&Self>) -> Self {
        Self { from: earlier.map(|it| [it.x, it.y]), ..self }
    }
}

/// Drops each value that would overlap a later one.
pub fn legible(mut dots: Vec<Dot>) -> Vec<Dot> {
    let mut taken: Vec<(f64, f64)> = Vec::new();
    for dot in dots.iter_mut().rev() {
        if taken.iter().any(|(x, y)| (x - dot.x).abs() < LABEL_WIDTH && (y - dot.y).abs() < 16.0) {
            dot.value.clear();
        } else {
            taken.push((dot.x, dot.y));
        }
    }
    dots
}

/// The start, each version that raced, and the two sides of the confirmation.
pub fn of_run(record: &RunRecord, rounds: &[Round]) -> Vec<Dot> {
    let dot = |calls: u64, score: f64, tasks: usize, class, name: &str| {
        let description = format!("{name}: {} on {}, after {calls} calls", percent(score), count(tasks, "task"));
        Dot::new(calls as f64 / record.spent.calls.max(1) as f64, score, class, description)
    };
    let races = rounds.iter().flat_map(|round| round.races.iter().map(move |race| (round, race)));
    let races = Vec::from_iter(races.filter_map(|(round, race)| Some((round, race.won, race.comparison.as_ref()?))));
    let conclusion = record.conclusion.as_ref();
    let first_race = races.first().map(|(.., it)| (it.baseline, it.tasks));
    let start = conclusion.and_then(|it| it.train_score).or(first_race);
    let mut dots = Vec::from_iter(start.map(|(score, tasks)| dot(0, score, tasks, "start", "The start")));
    let mut leader = 0;
    for (round, won, it) in races {
        let (class, fate) = match won {
            true if it.candidate < it.baseline => ("fell", "took the lead with a lower score"),
            true => ("won", "took the lead"),
            false => ("lost", "lost"),
        };
        let name = format!("A version of round {}, which {fate}", round.number);
        let earlier = dots.get(leader).filter(|_| won);
        dots.push(dot(round.spent.calls, it.candidate, it.tasks, class, &name).joined_to(earlier));
        leader = if won { dots.len() - 1 } else { leader };
    }
    let evidence = conclusion.and_then(|it| it.evidence.as_ref());
    if let Some(it) = evidence.filter(|it| it.p_value.is_some() && !it.is_by_duel).map(|it| &it.comparison) {
        let before = dot(record.spent.calls, it.baseline, it.tasks, "before", "In the confirmation, what you had");
        let after = dot(record.spent.calls, it.candidate, it.tasks, "sealed", "In the confirmation, the result");
        let after = after.joined_to(Some(&before));
        dots.extend([before, after]);
    }
    legible(dots)
}
