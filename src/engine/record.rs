//! What a run reports of itself. These types are stored in git, so they only ever gain fields.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Critique, Prompt, Worth};
use crate::error::Result;
use crate::eval::stats::Comparison;
use crate::eval::{Cap, Outcome, Rollout, Spend};
use crate::skill::{Document, Edit};
use crate::tasks::Split;
use crate::text::{count, json, one_line};

/// A text of the skill, and the commit that holds it.
#[derive(Clone, Debug)]
pub struct Version {
    pub commit: String,
    pub document: Rc<Document>,
}

/// Where a run keeps its work. A resumed run makes the same calls again and must get the same ids.
pub trait History {
    /// Commits one edit alone.
    fn propose(&mut self, parent: &Version, document: Document, number: usize, edit: &Edit) -> Result<Version>;
    /// Commits the merge of some proposals into the run's line.
    fn merge(&mut self, line: &Version, document: Document, parts: &[(&Version, &Edit)]) -> Result<Version>;
    fn record(&mut self, round: &Round) -> Result<()>;
}

pub enum Event<'a> {
    Step { round: usize, step: Step },
    Round(&'a Round),
    Warning(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Probe,
    RollOut,
    Reflect,
    Screen,
    Gate,
    SlowUpdate,
    Confirm,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Round {
    pub number: usize,
    /// The run's line when the round ended.
    pub incumbent: String,
    pub learning_rate: usize,
    /// How many failures the optimizer read, and how many edits it wrote.
    pub failures: usize,
    pub proposed: usize,
    /// The edits whose fate was settled in this round.
    pub edits: Vec<Ruling>,
    pub gates: Vec<Race>,
    /// Edits that have passed the screen, and wait for a later gate.
    pub pending: usize,
    /// The meta skill, if this round rewrote it.
    pub advice: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub critique: Option<Critique>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worths: Vec<Worth>,
    pub spent: Spend,
    #[serde(skip)]
    pub rollouts: Vec<Trace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Source {
    Reflection,
    SlowUpdate,
    Oracle,
    Critic,
    Shrink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Fate {
    /// By vetting, at no cost.
    Refused,
    /// Never judged, so it may be proposed again.
    SetAside,
    /// By measurement, in the screen or at the gate.
    Rejected,
    Kept,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub number: usize,
    pub edit: Edit,
    pub source: Source,
    pub commit: Option<String>,
    pub verdict: Fate,
    pub reason: String,
    pub probes: Option<Probes>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Probes {
    pub fixed: usize,
    pub of: usize,
}

/// A merged candidate against the incumbent on `val`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Race {
    pub commit: String,
    pub edits: Vec<usize>,
    pub won: bool,
    pub reason: String,
    pub comparison: Option<Comparison>,
}

/// One rollout as it is stored.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Trace {
    pub number: usize,
    pub step: Step,
    pub task: String,
    pub prompt: String,
    /// The commit of the skill, or nothing for a rollout without one.
    pub skill: String,
    #[serde(flatten)]
    pub rollout: Rollout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Promoted,
    Unconfirmed,
    NoGain,
    NoHeadroom,
    NothingProposed,
    Unmeasured,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stop {
    Rounds,
    Converged,
    NoHeadroom,
    FlatSignal,
    Interrupted,
    Error,
    #[serde(untagged)]
    Cap(Cap),
}

/// The final skill against `best`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Evidence {
    pub split: Split,
    #[serde(flatten)]
    pub comparison: Comparison,
    pub p_value: Option<f64>,
    /// What `p_value` had to reach.
    pub threshold: Option<f64>,
    pub repeats: usize,
    /// The standard deviation of each side's score from one repeat to the next.
    pub spread: Option<[f64; 2]>,
    /// Whether the scores are shares of a judge's choices between the two.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_by_duel: bool,
    /// The loss against which `p_value` speaks, where no gain was sought.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub margin: Option<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Conclusion {
    pub outcome: Verdict,
    pub stop: Stop,
    pub proposal: Option<String>,
    pub evidence: Option<Evidence>,
    /// Why a proposal is not promoted.
    pub doubt: Option<String>,
    /// The starting skill's score on the train tasks that it ran, and how many those were.
    pub train_score: Option<(f64, usize)>,
    pub warnings: Vec<String>,
}

/// What earlier runs on the skill pass on.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    pub rejected: Vec<Rejection>,
    pub advice: String,
    /// Earlier failed confirmations, each weighted by the share of today's sealed tasks that it used.
    pub failed_confirmations: f64,
    /// Whether the starting skill is an earlier run's unconfirmed winner.
    pub inherits_winner: bool,
    /// The evidence on that winner, if these same sealed tasks have judged it.
    pub inherited_evidence: Option<Evidence>,
    /// What `evolve` has used: its prompts, the place of the next, and the flaws that were named.
    pub pool: Vec<Prompt>,
    pub next_prompt: usize,
    pub flaws: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rejection {
    pub edit: Edit,
    pub reason: String,
    /// Whether it is a person's decision, and no measurement. Its edit then covers whole lines.
    pub is_final: bool,
}

impl Trace {
    /// With its scores, and none of its text.
    pub fn withheld(&self) -> Self {
        let (mut trace, withheld) = (self.clone(), || "[kept out of git]".to_owned());
        (trace.prompt, trace.rollout.output, trace.rollout.tools) = (withheld(), withheld(), Vec::new());
        match &mut trace.rollout.outcome {
            Outcome::Scored(grade) => grade.checks.iter_mut().for_each(|mark| mark.broke = None),
            Outcome::Unmeasured(reason) => *reason = withheld(),
        }
        trace
    }
}

impl Round {
    pub fn summary(&self) -> String {
        if let Some(Critique { flaw, verdict, .. }) = &self.critique {
            let verdict = json(verdict).replace('"', "");
            return format!("{verdict} ({}, severity {}): {}", flaw.category, flaw.severity, one_line(&flaw.flaw, 100));
        }
        if let Some(race) = self.gates.last().filter(|race| race.comparison.is_none() && self.failures == 0) {
            return format!("without {}, {}", count(race.edits.len(), "line"), race.reason);
        }
        let mut parts = vec![
            format!("{} read", count(self.failures, "failure")),
            format!("{} proposed", count(self.proposed, "edit")),
        ];
        for (fate, word) in [(Fate::Refused, "refused"), (Fate::Rejected, "rejected"), (Fate::Kept, "kept")] {
            let edits = self.edits.iter().filter(|ruling| ruling.verdict == fate).count();
            parts.extend((edits > 0).then(|| format!("{edits} {word}")));
        }
        parts.extend((self.pending > 0).then(|| format!("{} waiting for the gate", self.pending)));
        parts.join(", ")
    }
}
