//! All skills: a table of where they stand, and each one's runs.

use minijinja::{Value, context};

use super::chart::{self, Dot};
use super::{Section, anchor};
use crate::error::Result;
use crate::report::catalogue::{self, COLUMNS, SkillRuns};
use crate::report::figures::{self, percent};
use crate::report::standing::ReportedRun;

/// A skill links to its last run if the page has that, and otherwise to the list of its runs.
pub fn overview(skills: &[SkillRuns], run_shown: Option<&str>) -> Result<Section> {
    let row = |skill: &SkillRuns| {
        let link = run_shown.map_or_else(|| anchor("runs", &skill.skill), |run| anchor("run", run));
        context! { link, cells => skill.row() }
    };
    let rows = Vec::from_iter(skills.iter().map(row));
    Section::of("overview.html", &context! { summary => catalogue::summary(skills), columns => COLUMNS, rows })
}

pub fn history(skills: &[SkillRuns]) -> Result<Section> {
    Section::of("history.html", &context! { skills => Vec::from_iter(skills.iter().map(of_skill)) })
}

fn of_skill(skill: &SkillRuns) -> Value {
    let row = |(at, run): (usize, &ReportedRun)| {
        let cells = [
            figures::date(run.record.started),
            run.outcome(),
            catalogue::score(&run.record),
            run.record.spent.calls.to_string(),
            catalogue::cost(std::slice::from_ref(run)),
            catalogue::cost(&skill.runs[..=at]),
        ];
        context! { cells, command => format!("git skillopt report {} {}", skill.argument, run.record.run) }
    };
    context! {
        anchor => anchor("runs", &skill.skill),
        name => skill.skill,
        bill => figures::bill(&catalogue::spent(&skill.runs)),
        dots => dots(skill),
        rows => Vec::from_iter(skill.runs.iter().enumerate().rev().map(row)),
    }
}

/// Runs come in bursts, which a time axis would draw on top of each other. So they are evenly spaced.
fn dots(skill: &SkillRuns) -> Vec<Dot> {
    let scored = Vec::from_iter(skill.runs.iter().filter_map(|run| Some((run, catalogue::scores(&run.record)?))));
    let mut dots = Vec::new();
    for (at, (run, (before, after))) in scored.iter().enumerate() {
        let (across, date) = ((at as f64 + 0.5) / scored.len() as f64, figures::date(run.record.started));
        let start = Dot::new(across, *before, "before", format!("{date}: {} before the run", percent(*before)));
        let result =
            after.map(|after| Dot::new(across, after, run.advice().tone, format!("{date}: {}", run.headline())));
        let result = result.map(|it| it.joined_to(Some(&start)));
        dots.extend([start].into_iter().chain(result));
    }
    chart::legible(dots)
}
