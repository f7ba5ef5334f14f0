//! A field of a loose row: its name, and its value as text.

use serde_json::Value;

/// "Must Pass" and "must-pass" are both `must_pass`.
pub fn field_name(written: &str) -> String {
    written.trim().trim_matches('"').to_lowercase().replace([' ', '-'], "_")
}

pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
