//! One round of a run: its edits, and what became of each.

use serde::{Deserialize, Serialize};

use super::LoggedRollout;
use crate::eval::Spend;
use crate::skill::Edit;
use crate::stats::Comparison;
use crate::text::{count, one_line};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Step {
    Probe,
    RollOut,
    Reflect,
    Screen,
    #[serde(rename = "gate")]
    Race,
    SlowUpdate,
    Confirm,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Round {
    pub number: usize,
    /// The leader when the round ended.
    pub incumbent: String,
    /// The most edits that a candidate may make. The term is SkillOpt's.
    pub learning_rate: usize,
    /// How many failures the optimizer read, and how many edits it wrote.
    pub failures: usize,
    pub proposed: usize,
    /// How many rollouts it read for what they cost.
    #[serde(default, rename = "dearest")]
    pub expensive: usize,
    /// The edits whose fate was settled in this round.
    pub edits: Vec<Ruling>,
    #[serde(rename = "gates")]
    pub races: Vec<Race>,
    /// Edits that earlier releases left undecided at the end of a round. It is now always 0.
    pub pending: usize,
    /// The optimizer's account of the failures.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub diagnosis: String,
    /// The meta skill, if this round rewrote it.
    pub advice: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub critique: Option<Critique>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub worths: Vec<Worth>,
    pub spent: Spend,
    #[serde(skip)]
    pub rollouts: Vec<LoggedRollout>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fate {
    /// By vetting, at no cost.
    Refused,
    /// Never judged, so it may be proposed again.
    SetAside,
    /// By measurement, in the screen or a race.
    Rejected,
    Kept,
}

impl Fate {
    pub fn words(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::SetAside => "set aside",
            Self::Rejected => "rejected",
            Self::Kept => "kept",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Ruling {
    pub number: usize,
    pub edit: Edit,
    pub source: Source,
    pub commit: Option<String>,
    #[serde(rename = "verdict")]
    pub fate: Fate,
    pub reason: String,
    /// How many of the failures that it cites passed in the screen.
    pub probes: Option<Probes>,
    /// How many edits its reason is about. A bundle's result is no single edit's.
    #[serde(default)]
    pub bundle: usize,
    /// What the optimizer is told of its fate.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub feedback: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Probes {
    pub fixed: usize,
    pub of: usize,
}

/// A candidate against the leader.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Race {
    pub commit: String,
    pub edits: Vec<usize>,
    pub won: bool,
    pub reason: String,
    pub comparison: Option<Comparison>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Flaw {
    pub flaw: String,
    pub category: String,
    /// From 1, which is not worth an edit, to 5.
    pub severity: u64,
    pub fix: String,
    /// The language that the critic says it wrote in, unless that is English.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub language: Option<String>,
}

/// A round of `evolve`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Critique {
    #[serde(flatten)]
    pub flaw: Flaw,
    /// The place in the pool of the prompt that judged it.
    pub benchmark: Option<usize>,
    pub verdict: CritiqueVerdict,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CritiqueVerdict {
    Kept,
    Reverted,
    Skipped,
    /// A call failed, so the edit was never judged.
    Unmeasured,
}

/// What a round found one line, or one section, to be worth.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Worth {
    pub text: String,
    pub verdict: Standing,
    /// The tasks that broke without it, and at least how much of the score they are.
    pub broken: usize,
    pub share: f64,
    /// For a line that stays because of a rule that it states: that rule, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Cut,
    Needed,
    /// A section that no task exercises.
    Untested,
}

impl Ruling {
    /// An edit that was kept is ruled on again if an earlier version gets the lead back.
    pub fn last_of_each<'r>(rulings: impl IntoIterator<Item = &'r Self>) -> Vec<&'r Self> {
        let mut all = Vec::from_iter(rulings);
        let mut seen = std::collections::HashSet::new();
        all.reverse();
        all.retain(|ruling| seen.insert(ruling.number));
        all.reverse();
        all
    }

    /// The final ruling on each edit of a run.
    pub fn final_ones(rounds: &[Round]) -> Vec<&Self> {
        Self::last_of_each(rounds.iter().flat_map(|round| &round.edits))
    }
}

impl Round {
    /// Whether nobody was asked anything, and no edit was written or judged.
    pub fn is_idle(&self) -> bool {
        self.failures + self.expensive + self.proposed == 0 && self.edits.is_empty() && self.critique.is_none()
    }

    /// Fills in the bundle of each edit that ran in a race, for records that lack it.
    pub fn with_bundle_sizes(mut self) -> Self {
        for ruling in self.edits.iter_mut().filter(|ruling| ruling.bundle == 0) {
            ruling.bundle =
                self.races.iter().rfind(|race| race.edits.contains(&ruling.number)).map_or(1, |race| race.edits.len());
        }
        self
    }

    pub fn summary(&self) -> String {
        if let Some(Critique { flaw, verdict, .. }) = &self.critique {
            return format!("{verdict} ({}, severity {}): {}", flaw.category, flaw.severity, one_line(&flaw.flaw, 100));
        }
        if !self.worths.is_empty() {
            let lines = |standing| self.worths.iter().filter(|it| it.verdict == standing).count();
            return format!("{} cut, {} needed", count(lines(Standing::Cut), "line"), lines(Standing::Needed));
        }
        let read = match self.expensive {
            0 => count(self.failures, "failure"),
            rollouts => count(rollouts, "expensive rollout"),
        };
        let rulings = Ruling::last_of_each(&self.edits);
        let fates = [Fate::Kept, Fate::Rejected, Fate::SetAside, Fate::Refused];
        let counts = fates.map(|fate| (rulings.iter().filter(|it| it.fate == fate).count(), fate.words()));
        let undecided = (self.proposed.saturating_sub(rulings.len()), "left for later");
        let counts = counts.into_iter().chain([undecided]).filter(|(edits, _)| *edits > 0);
        let counts = Vec::from_iter(counts.map(|(edits, fate)| format!("{edits} {fate}"))).join(", ");
        let earlier = match rulings.len().saturating_sub(self.proposed) {
            0 => String::new(),
            edits => format!(" and {} looked at again", count(edits, "earlier one")),
        };
        let counts = if counts.is_empty() { counts } else { format!(": {counts}") };
        format!("{read} read, {} proposed{earlier}{counts}", count(self.proposed, "edit"))
    }
}

#[test]
fn a_rounds_counts_add_up() {
    let summary = |proposed: usize, fates: &[(usize, &str)]| {
        let ruling = |(number, fate): &(usize, &str)| {
            let edit = serde_json::json!({"op": "add", "content": "A."});
            let fields = serde_json::json!({"number": number, "edit": edit, "source": "reflection", "verdict": fate, "reason": ""});
            serde_json::from_value(fields).unwrap()
        };
        Round { failures: 2, proposed, edits: fates.iter().map(ruling).collect(), ..Round::default() }.summary()
    };
    assert_eq!(
        summary(3, &[(1, "kept"), (2, "set-aside")]),
        "2 failures read, 3 edits proposed: 1 kept, 1 set aside, 1 left for later"
    );
    assert_eq!(
        summary(1, &[(2, "kept"), (1, "set-aside"), (2, "set-aside")]),
        "2 failures read, 1 edit proposed and 1 earlier one looked at again: 2 set aside"
    );
}
