use crate::engine::contest::Heat;
use crate::engine::tasks::Example;

/// One round's candidates.
#[derive(Default)]
pub struct Offer<'a> {
    pub heats: Vec<Heat>,
    /// The failures that they were written for, if any. The screen runs those.
    pub failures: Vec<Example<'a>>,
}

impl Offer<'_> {
    pub fn of(heats: Vec<Heat>) -> Self {
        Self { heats, failures: Vec::new() }
    }
}
