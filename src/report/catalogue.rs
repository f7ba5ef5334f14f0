//! Every skill's runs: where its score stands, and what it has cost.

use super::figures::{self, percent};
use crate::eval::Spend;
use crate::record::Verdict;
use crate::store::RunRecord;
use crate::text::count;

pub const COLUMNS: [&str; 7] = ["skill", "last result", "score", "runs", "calls", "tokens", "cost"];

pub struct SkillRuns {
    pub skill: String,
    /// The earliest first.
    pub runs: Vec<RunRecord>,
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

pub fn outcome(record: &RunRecord) -> Option<Verdict> {
    record.conclusion.as_ref().map(|it| it.verdict)
}

pub fn spent<'r>(runs: impl IntoIterator<Item = &'r RunRecord>) -> Spend {
    runs.into_iter().fold(Spend::default(), |all, run| all.plus(run.spent))
}

/// "3 skills, 7 runs, 2 promoted: 612 calls, 94k tokens, $0.21, 3m 10s"
pub fn summary(skills: &[SkillRuns]) -> String {
    let runs = || skills.iter().flat_map(|it| &it.runs);
    let promoted = runs().filter(|run| outcome(run) == Some(Verdict::Promoted)).count();
    format!(
        "{}, {}, {promoted} promoted: {}",
        count(skills.len(), "skill"),
        count(runs().count(), "run"),
        figures::bill(&spent(runs()))
    )
}

impl SkillRuns {
    pub fn row(&self) -> Vec<String> {
        let spent = spent(&self.runs);
        let result =
            self.runs.last().and_then(outcome).map_or("unfinished".into(), |it| it.to_string().replace('-', " "));
        let score = match self.runs.last().and_then(scores) {
            Some((before, Some(after))) => format!("{} → {}", percent(before), percent(after)),
            Some((score, None)) => percent(score),
            None => String::new(),
        };
        let cost = match self.runs.iter().all(|run| run.cost().is_some()) {
            true => figures::dollars(spent.cost),
            false if spent.cost > 0.0 => format!("over {}", figures::dollars(spent.cost)),
            false => "unknown".into(),
        };
        vec![
            self.skill.clone(),
            result,
            score,
            self.runs.len().to_string(),
            spent.calls.to_string(),
            spent.tokens.to_string(),
            cost,
        ]
    }
}
