//! One thing that an audit has to say of one line.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Page;
use crate::eval::{RuleResult, RuleVerdict};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// It names something that a commit took away.
    Stale,
    /// A reader found it false, doubled or at odds with another line.
    Wrong,
    #[serde(untagged)]
    Rule(RuleVerdict),
}

impl std::fmt::Display for Kind {
    fn fmt(&self, to: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Stale => to.write_str("stale"),
            Self::Wrong => to.write_str("wrong"),
            Self::Rule(verdict) => verdict.fmt(to),
        }
    }
}

/// Words that the program has found in a file of the repository.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Quotation {
    pub file: String,
    pub line: usize,
    pub quote: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finding {
    /// From the top of the repository.
    pub file: String,
    pub line: usize,
    pub kind: Kind,
    /// The line as it stands.
    pub text: String,
    /// The words that are at fault, or a rule's id.
    pub name: String,
    pub message: String,
    /// The commit that took the thing away, and what it is called now.
    pub since: Option<String>,
    pub now: Option<String>,
    pub evidence: Option<Quotation>,
    /// What the line should be. An empty one should go.
    pub correction: Option<String>,
    /// The parts of `text` that the correction replaces, each with its new words. A reader's has none.
    #[serde(skip)]
    pub replacements: Vec<(Range<usize>, String)>,
}

impl Finding {
    pub fn at(page: &Page, line: usize, kind: Kind) -> Self {
        Self {
            file: page.path.clone(),
            line,
            kind,
            text: page.line(line).to_owned(),
            name: String::new(),
            message: String::new(),
            since: None,
            now: None,
            evidence: None,
            correction: None,
            replacements: Vec::new(),
        }
    }

    /// None for a rule that no page states.
    pub fn of_rule(result: &RuleResult, pages: &[Page]) -> Option<Self> {
        let page = pages.iter().find(|page| Some(&page.path) == result.file.as_ref())?;
        let message = format!("{}: {}", result.rule.id, crate::report::rules::counts(result));
        Some(Self { name: result.rule.id.clone(), message, ..Self::at(page, result.line?, Kind::Rule(result.verdict)) })
    }

    pub fn is_fault(&self) -> bool {
        matches!(self.kind, Kind::Stale | Kind::Wrong)
    }

    /// The message, with the quotation that bears it out.
    pub fn explanation(&self) -> String {
        let quoted = self.evidence.as_ref().map(|it| format!(" ({}:{} has \"{}\")", it.file, it.line, it.quote));
        format!("{}{}", self.message, quoted.unwrap_or_default())
    }
}
