//! Where a run's result stands today, and whether to take it.

use serde::Serialize;

use super::run;
use crate::record::{GateRule, Method, Verdict};
use crate::store::{RunRecord, Veto};
use crate::text::count;

/// A run, with what people have decided since.
pub struct ReportedRun {
    pub record: RunRecord,
    /// On the edits of its result.
    pub vetoes: Vec<Veto>,
    /// How many edits of its result nobody has turned down. It is counted only where there are vetoes.
    pub edits_left: usize,
    /// Whether the person's branch had its result and took it out. It is looked up only where advice is given.
    pub is_taken_out: bool,
}

#[derive(Serialize)]
pub struct Advice {
    /// `good`, `bad`, `open` or `plain`.
    pub tone: &'static str,
    pub sentence: String,
}

impl ReportedRun {
    pub fn is_turned_down(&self) -> bool {
        !self.vetoes.is_empty() && self.edits_left == 0
    }

    pub fn is_promoted(&self) -> bool {
        !self.is_turned_down() && self.record.conclusion.as_ref().is_some_and(|it| it.verdict == Verdict::Promoted)
    }

    /// A word or two.
    pub fn outcome(&self) -> String {
        match (self.vetoes.first(), &self.record.conclusion) {
            (Some(veto), _) if self.edits_left == 0 => veto.verdict.into(),
            (Some(veto), _) => format!("partly {}", veto.verdict),
            (None, Some(_)) if self.record.policy.method == Method::Correct => "checked".into(),
            (None, Some(conclusion)) => conclusion.verdict.to_string().replace('-', " "),
            (None, None) => "unfinished".into(),
        }
    }

    /// The outcome with its evidence.
    pub fn headline(&self) -> String {
        match self.record.conclusion.as_ref().and_then(|it| it.evidence.as_ref()) {
            _ if self.vetoes.is_empty() => run::state(&self.record),
            Some(evidence) => format!("{}; the run had measured {}", self.outcome(), run::evidence(evidence)),
            None => self.outcome(),
        }
    }

    /// What a person decided, and why.
    pub fn objection(&self) -> Option<String> {
        let Some(veto) = self.vetoes.first().map(Veto::describe) else {
            let sentence = "Your branch had this change and took it out, so it is not offered again.";
            return self.is_taken_out.then(|| sentence.into());
        };
        let veto = veto.trim_end_matches('.');
        Some(match self.edits_left {
            0 => format!("Do not take this change. It was {veto}."),
            left => format!(
                "Only {} of this change can be taken, and the scores are not of that part. The rest was {veto}.",
                count(left, "edit")
            ),
        })
    }

    pub fn advice(&self) -> Advice {
        if let Some(sentence) = self.objection() {
            return Advice { tone: "bad", sentence };
        }
        let (tone, sentence) = advice_on(&self.record);
        Advice { tone, sentence: sentence.into() }
    }
}

fn advice_on(record: &RunRecord) -> (&'static str, &'static str) {
    let Some(conclusion) = record.conclusion.as_ref().filter(|it| it.verdict != Verdict::Unmeasured) else {
        return ("plain", "This run has not finished, so there is nothing to take yet.");
    };
    match (conclusion.verdict, &record.policy.method) {
        (_, Method::Correct) => (
            "open",
            "Take these corrections if they read well. Their facts were checked, and their effect was not measured.",
        ),
        (Verdict::Promoted, Method::Evolve { .. }) => (
            "good",
            "Read this change before you take it. A judge preferred it on new prompts, and no task has scored it.",
        ),
        (Verdict::Promoted, _) if record.policy.gate == GateRule::Strict => (
            "open",
            "Read this change before you take it. It scored higher on the tasks that chose it, which can be luck.",
        ),
        (Verdict::Promoted, Method::Shrink { .. }) => {
            ("good", "Take this change. It is shorter, and a test on sealed tasks ruled out a real loss.")
        }
        (Verdict::Promoted, Method::Economize { .. }) => {
            ("good", "Take this change. It is cheaper, and a test on sealed tasks ruled out a real loss.")
        }
        (Verdict::Promoted, _) => (
            "good",
            "Take this change, if you agree with what it says. It did better on tasks that it was not written for, by more than luck explains.",
        ),
        (Verdict::Unconfirmed, _) if run::scored_lower(record) => {
            ("bad", "Do not take this change on this evidence. It scored lower than what you have.")
        }
        (Verdict::Unconfirmed, _) => {
            ("open", "This change is not proved to help. Take it only if you know that what it says is right.")
        }
        (Verdict::NoHeadroom, _) => {
            ("plain", "This run changed nothing. The best version so far already passes every task that it tried.")
        }
        _ => ("plain", "There is nothing to take. The run found no edit that helps."),
    }
}
