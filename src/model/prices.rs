//! The list prices of known models. They come from LiteLLM's table (MIT licence), by way of `.ci/prices.jq`.

use std::collections::HashMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Price;

/// The day of the LiteLLM release that the table is from.
pub const PRICES_DATE: &str = "2026-12-25";
const TABLE: &str = include_str!("prices.csv");
/// A model that is reached through a gateway or an agent is priced as its maker prices it.
const MAKERS: [&str; 6] = ["anthropic", "openai", "google", "xai", "mistral", "deepseek"];

/// The rest of each row, by its provider and model.
static ROWS: LazyLock<HashMap<(&str, &str), &str>> = LazyLock::new(|| {
    let entry = |row: &'static str| {
        let (provider, rest) = row.split_once(',')?;
        rest.split_once(',').map(|(model, rest)| ((provider, model), rest))
    };
    TABLE.lines().filter_map(entry).collect()
});

/// Prices are dollars for a million tokens.
#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Listing {
    input: f64,
    output: f64,
    cached_input: Option<f64>,
    /// A request with more tokens than this has the `long_` prices.
    long_from: Option<u64>,
    long_input: Option<f64>,
    long_output: Option<f64>,
    long_cached_input: Option<f64>,
    pub longest_reply: Option<u64>,
    pub takes_images: bool,
}

impl Listing {
    /// The provider's own entry, or else the maker's. Gateways and agents write `anthropic/claude-sonnet-4.5`.
    pub fn find(provider: Option<&str>, name: &str) -> Option<Self> {
        let bare = name.rsplit('/').next().unwrap_or(name).to_lowercase();
        let spellings = [bare.replace('.', "-"), bare];
        let of_makers = MAKERS.iter().flat_map(|maker| spellings.iter().map(move |name| (*maker, name.as_str())));
        let row = provider
            .map(|provider| (provider, name))
            .into_iter()
            .chain(of_makers)
            .find_map(|key| ROWS.get(&key).copied())?;
        csv::StringRecord::from_iter(row.split(',')).deserialize(None).ok()
    }

    /// For one request with so many tokens in its prompt.
    pub fn price(&self, prompt_tokens: u64) -> Price {
        let is_long = self.long_from.is_some_and(|from| prompt_tokens > from);
        match self.long_input.zip(self.long_output).filter(|_| is_long) {
            Some((input, output)) => Price { input, output, cached_input: self.long_cached_input },
            None => Price { input: self.input, output: self.output, cached_input: self.cached_input },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_of_the_table_can_be_found_and_is_not_free() {
        for row in TABLE.lines().skip(1) {
            let [provider, name] = [0, 1].map(|at| row.split(',').nth(at).unwrap());
            assert!(Listing::find(Some(provider), name).is_some_and(|it| it.input > 0.0), "{row}");
        }
    }

    #[test]
    fn a_name_is_found_as_gateways_spell_it_and_never_by_its_start() {
        let input = |name: &str| Listing::find(Some("openrouter"), name).map(|it| it.price(0).input);
        assert_eq!(
            ["anthropic/claude-sonnet-4.5", "GPT-4o", "gpt-4o-of-mine"].map(input),
            [Some(3.0), Some(2.5), None]
        );
    }

    #[test]
    fn a_long_prompt_has_the_higher_price() {
        let listing = Listing::find(Some("google"), "gemini-2.5-pro").unwrap();
        assert_eq!([200_000, 200_001].map(|tokens| listing.price(tokens).output), [10.0, 15.0]);
    }
}
