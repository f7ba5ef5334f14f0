//! Recognising a task whose prompt was reworded, from hashes of its words and without keeping its text.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::text::words;

/// A longer prompt keeps its smallest hashes, which are a fair sample of its words.
const MOST_HASHES: usize = 64;
/// Two prompts with this share of their words in common may be one task. To mistake a new task for an old one only
/// keeps it from being sealed, so the bar is low.
const SAME_TASK: f64 = 0.3;

/// Sixteen bits of each word's hash: enough to compare, and too few to read the word back.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Wording(BTreeSet<[u8; 2]>);

impl Wording {
    pub fn of(prompt: &str) -> Self {
        let hashes: BTreeSet<[u8; 2]> = words(prompt).map(Sha256::digest).map(|hash| [hash[0], hash[1]]).collect();
        Self(hashes.into_iter().take(MOST_HASHES).collect())
    }

    /// The share of words that both have, if that is enough for them to be one task.
    pub fn resemblance(&self, other: &Self) -> Option<f64> {
        let shared = self.0.intersection(&other.0).count();
        Some(shared as f64 / (self.0.len() + other.0.len() - shared).max(1) as f64).filter(|share| *share >= SAME_TASK)
    }
}

impl From<Wording> for String {
    fn from(wording: Wording) -> Self {
        wording.0.iter().map(hex::encode).collect()
    }
}

impl TryFrom<String> for Wording {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Ok(Self(hex::decode(text)?.as_chunks().0.iter().copied().take(MOST_HASHES).collect()))
    }
}
