use serde::Serialize;

use crate::skill::Severity;

#[derive(Serialize)]
pub struct Finding {
    pub rule: &'static str,
    pub severity: Severity,
    /// A file with its line, or a ref.
    pub place: String,
    pub message: String,
    pub hint: Option<String>,
}
