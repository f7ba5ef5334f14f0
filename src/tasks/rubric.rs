//! A rubric: one text, or criteria with weights.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::cell::{field_name, scalar};
use crate::redact::redact;

const MOST_CRITERIA: usize = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Rubric {
    Text(String),
    Weighted(Vec<Criterion>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub criterion: String,
    pub weight: f64,
}

impl Rubric {
    /// None for an empty one. The error completes the sentence "task X has ...".
    pub(super) fn read(value: &Value) -> Result<Option<Self>, String> {
        let criteria: Option<Vec<Criterion>> = match value {
            // A spreadsheet's cell holds the criteria as JSON.
            Value::String(text) if text.trim_start().starts_with("[{") || text.trim_start().starts_with("{\"") => {
                return Self::read(
                    &serde_json::from_str(text).map_err(|it| format!("a `rubric` that is not JSON: {it}"))?,
                );
            }
            Value::Object(fields) if fields.contains_key("criteria") => return Self::read(&fields["criteria"]),
            Value::Object(fields) => fields.iter().map(|(text, weight)| weighted(text, weight)).collect(),
            Value::Array(items) => items.iter().map(criterion).collect(),
            _ => return Ok(scalar(value).filter(|text| !text.trim().is_empty()).map(|text| Self::Text(redact(&text)))),
        };
        match criteria {
            Some(criteria) if criteria.len() <= MOST_CRITERIA => {
                Ok((!criteria.is_empty()).then_some(Self::Weighted(criteria)))
            }
            _ => Err(format!(
                "a `rubric` that is neither text nor a list of up to {MOST_CRITERIA} of {{\"criterion\": TEXT, \"weight\": N}} with N above 0"
            )),
        }
    }

    pub fn criteria(&self) -> Vec<(&str, f64)> {
        match self {
            Self::Text(text) => vec![(text, 1.0)],
            Self::Weighted(criteria) => criteria.iter().map(|it| (it.criterion.as_str(), it.weight)).collect(),
        }
    }
}

fn weighted(text: &str, weight: &Value) -> Option<Criterion> {
    let weight: f64 = scalar(weight)?.trim().trim_end_matches('%').parse().ok()?;
    (weight > 0.0 && weight < 1e9 && !text.trim().is_empty()).then(|| Criterion { criterion: redact(text), weight })
}

fn criterion(item: &Value) -> Option<Criterion> {
    let Value::Object(fields) = item else { return weighted(&scalar(item)?, &1.into()) };
    let field = |name: &str| fields.iter().find(|(key, _)| field_name(key) == name).map(|(_, value)| value);
    let texts = ["name", "criterion", "description", "text"].into_iter().filter_map(|name| scalar(field(name)?));
    weighted(&texts.collect::<Vec<String>>().join(": "), field("weight").unwrap_or(&1.into()))
}
