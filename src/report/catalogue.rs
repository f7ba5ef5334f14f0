//! Every skill's runs: where its score stands, and what it has cost.

use super::figures::{self, percent};
use super::standing::ReportedRun;
use crate::eval::Spend;
use crate::store::RunRecord;
use crate::text::count;

pub const COLUMNS: [&str; 7] = ["skill", "last result", "score", "runs", "calls", "tokens", "cost"];

pub struct SkillRuns {
    pub skill: String,
    /// What a person would type for it.
    pub argument: String,
    /// The earliest first.
    pub runs: Vec<ReportedRun>,
}

/// The score of `best` when a run began, and that of its result if it has one. A judge's choices are no score.
pub fn scores(record: &RunRecord) -> Option<(f64, Option<f64>)> {
    let conclusion = record.conclusion.as_ref()?;
    match &conclusion.evidence {
        Some(evidence) if evidence.is_by_duel => None,
        Some(evidence) => Some((evidence.comparison.baseline, Some(evidence.comparison.candidate))),
        None => Some((conclusion.train_score?.0, None)),
    }
}

/// "46% → 78%"
pub fn score(record: &RunRecord) -> String {
    match scores(record) {
        Some((before, Some(after))) => format!("{} → {}", percent(before), percent(after)),
        Some((score, None)) => percent(score),
        None => "none".into(),
    }
}

pub fn spent<'r>(runs: impl IntoIterator<Item = &'r ReportedRun>) -> Spend {
    runs.into_iter().fold(Spend::default(), |all, run| all.plus(run.record.spent))
}

pub fn cost(runs: &[ReportedRun]) -> String {
    let dollars = spent(runs).cost;
    match runs.iter().all(|run| run.record.cost().is_some()) {
        true => figures::dollars(dollars),
        false if dollars > 0.0 => format!("over {}", figures::dollars(dollars)),
        false => "unknown".into(),
    }
}

/// "3 skills, 7 runs, 2 promoted: 612 calls, 94k tokens, $0.21, 3m 10s"
pub fn summary(skills: &[SkillRuns]) -> String {
    let runs = || skills.iter().flat_map(|it| &it.runs);
    let promoted = runs().filter(|run| run.is_promoted()).count();
    format!(
        "{}, {}, {promoted} promoted: {}",
        count(skills.len(), "skill"),
        count(runs().count(), "run"),
        figures::bill(&spent(runs()))
    )
}

impl SkillRuns {
    pub fn row(&self) -> Vec<String> {
        let (spent, last) = (spent(&self.runs), self.runs.last());
        vec![
            self.skill.clone(),
            last.map(ReportedRun::outcome).unwrap_or_default(),
            last.map(|run| score(&run.record)).unwrap_or_default(),
            self.runs.len().to_string(),
            spent.calls.to_string(),
            spent.tokens.to_string(),
            cost(&self.runs),
        ]
    }
}
