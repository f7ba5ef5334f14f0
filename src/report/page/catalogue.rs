//! All skills: a table, each one's scores over time, and the spending.

use askama::Template;
use jiff::Timestamp;

use super::{Section, plotted};
use crate::error::Result;
use crate::record::Verdict;
use crate::report::catalogue::{self, COLUMNS, SkillRuns};
use crate::report::run;
use crate::store::RunRecord;

#[derive(Template)]
#[template(path = "catalogue.html")]
struct CatalogueSection<'a> {
    summary: String,
    columns: &'a [&'a str],
    rows: Vec<Vec<String>>,
    scores: Vec<ScorePlot<'a>>,
    /// The corners of a line that steps up at each run.
    spending: Vec<(f64, f64)>,
    calls: u64,
    /// The height and the label of each line across the plot of calls.
    ticks: [(u32, u64); 3],
    first: String,
    last: String,
}

struct ScorePlot<'a> {
    skill: &'a str,
    rises: Vec<Rise>,
    first: String,
    last: String,
}

/// A run, from the score of `best` to that of its result.
struct Rise {
    x: f64,
    before: f64,
    after: f64,
    class: &'static str,
    label: String,
}

pub fn section(skills: &[SkillRuns]) -> Result<Section> {
    let mut runs: Vec<&RunRecord> = skills.iter().flat_map(|it| &it.runs).collect();
    runs.sort_by_key(|run| run.started);
    let [first, last] = [runs.first(), runs.last()].map(|run| run.map(|run| run.started).unwrap_or_default());
    let across = |at: Timestamp| match last.duration_since(first).as_secs_f64() {
        0.0 => 0.5,
        span => 0.03 + 0.94 * at.duration_since(first).as_secs_f64() / span,
    };

    let calls = catalogue::spent(runs.iter().copied()).calls;
    let mut spending = vec![plotted(0.0, 0.0)];
    let mut share = 0.0;
    for run in &runs {
        spending.push(plotted(across(run.started), share));
        share += run.spent.calls as f64 / calls.max(1) as f64;
        spending.push(plotted(across(run.started), share));
    }
    spending.push(plotted(1.0, share));
    Section::of(&CatalogueSection {
        summary: catalogue::summary(skills),
        columns: &COLUMNS,
        rows: skills.iter().map(SkillRuns::row).collect(),
        scores: skills.iter().filter_map(score_plot).collect(),
        spending,
        calls,
        ticks: [(14, calls), (94, calls / 2), (174, 0)],
        first: date(first),
        last: date(last),
    })
}

/// Runs come in bursts, which a time axis would draw on top of each other. So they are evenly spaced.
fn score_plot(skill: &SkillRuns) -> Option<ScorePlot<'_>> {
    let mut scored: Vec<_> = skill.runs.iter().filter_map(|run| Some((run, catalogue::scores(run)?))).collect();
    scored.sort_by_key(|(run, _)| run.started);
    let rise = |(at, &(run, (before, after))): (usize, &(&RunRecord, (f64, Option<f64>)))| {
        let (x, y) = plotted((at as f64 + 0.5) / scored.len() as f64, before);
        let class = match catalogue::outcome(run) {
            Some(Verdict::Promoted) => "promoted",
            Some(Verdict::Unconfirmed) => "unconfirmed",
            _ => "flat",
        };
        let label = format!("{}: {}", date(run.started), run::state(run));
        Rise { x, before: y, after: plotted(0.0, after.unwrap_or(before)).1, class, label }
    };
    Some(ScorePlot {
        skill: &skill.skill,
        rises: scored.iter().enumerate().map(rise).collect(),
        first: date(scored.first()?.0.started),
        last: date(scored.last()?.0.started),
    })
}

fn date(at: Timestamp) -> String {
    at.strftime("%F %H:%M").to_string()
}
