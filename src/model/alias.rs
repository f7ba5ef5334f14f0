//! A model's settings, as a config gives them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Usage;

/// Anthropic's surcharge for writing a prefix to its cache.
const CACHE_WRITE_FACTOR: f64 = 1.25;
/// And for keeping it there for an hour.
const LONG_CACHE_WRITE_FACTOR: f64 = 2.0;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    pub cached_input: Option<f64>,
}

impl Price {
    pub fn of(&self, usage: &Usage) -> f64 {
        let uncached = usage.input.saturating_sub(usage.cache_read + usage.cache_write) as f64;
        let written = usage.cache_write as f64 * CACHE_WRITE_FACTOR
            + usage.long_cache_write as f64 * (LONG_CACHE_WRITE_FACTOR - CACHE_WRITE_FACTOR);
        let input =
            (uncached + written) * self.input + usage.cache_read as f64 * self.cached_input.unwrap_or(self.input);
        (input + usage.output as f64 * self.output) / 1e6
    }

    /// The most that so many tokens can cost.
    pub fn at_most(&self, input: u64, output: u64) -> f64 {
        self.of(&Usage { input, output, cache_write: input, ..Usage::default() })
    }
}

/// A `[models.NAME]` table of the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Alias {
    pub model: String,
    pub url: Option<String>,
    pub key_env: Option<String>,
    /// A command that prints the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key_command: Option<String>,
    /// Whether the key is a bearer token, whatever the provider's habit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bearer: bool,
    /// Headers by their values, and by the variables that hold those.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub headers_env: BTreeMap<String, String>,
    pub price: Option<Price>,
    pub temperature: Option<f64>,
    pub max_tokens: Option<u64>,
    /// The tokens that the model can read in one request.
    pub window: Option<u64>,
    /// Whether it takes images, where the table of known models is silent or wrong.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub images: Option<bool>,
    /// How many times Claude Code may call its model in one rollout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_turns: Option<u32>,
    /// Whether it is asked through OpenAI's Responses API.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub responses: bool,
    pub max_tokens_field: Option<LimitField>,
    #[serde(default)]
    pub reasoning_as_answer: bool,
    #[serde(default)]
    pub extra: Map<String, Value>,
}

/// None if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LimitField {
    MaxTokens,
    MaxCompletionTokens,
}
