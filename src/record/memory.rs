//! What one run passes on to the next.

use serde::{Deserialize, Serialize};

use super::{Evidence, Prompt, Round, Ruling};
use crate::skill::Edit;

/// Characters: a long paragraph.
pub const LONGEST_ADVICE: usize = 2000;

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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rewording: Option<Rewording>,
}

/// A person's change to the starting skill.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rewording {
    Passage {
        old: String,
        new: String,
    },
    /// The whole of the main file.
    Text(String),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rejection {
    pub edit: Edit,
    pub reason: String,
    /// Whether it is a person's decision, and no measurement. Its edit then covers whole lines.
    pub is_final: bool,
    /// What the optimizer may be told of it. Unlike the reason, it names no task outside `train`.
    #[serde(default)]
    pub feedback: String,
    /// Whether it was never seen to do harm by itself, so that it may still work beside another edit.
    #[serde(default)]
    pub is_harmless: bool,
    /// Whether it lost together with other edits, which is no proof against it.
    #[serde(default)]
    pub was_bundled: bool,
}

impl Rejection {
    /// Of an edit that was rejected in a round.
    pub fn measured(ruling: &Ruling, round: &Round) -> Self {
        let has_raced = round.races.iter().any(|race| race.edits.contains(&ruling.number));
        Self {
            edit: ruling.edit.clone(),
            reason: ruling.reason.clone(),
            is_final: false,
            feedback: ruling.feedback.clone(),
            is_harmless: !has_raced,
            was_bundled: ruling.bundle > 1,
        }
    }
}
