//! The findings that a team has accepted for now, so that only new ones fail its CI.

use std::collections::BTreeSet;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::{Finding, Kind};
use crate::error::{Error, Result};
use crate::text::{MIB, inert, read_text};

pub const FILE: &str = ".skillopt-baseline.json";

/// It has no line number, so that it outlives edits elsewhere in the file.
#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Entry {
    file: String,
    kind: String,
    /// The stale name, or the whole of a wrong line, of which another reader may quote another part.
    text: String,
}

impl Entry {
    fn of(finding: &Finding) -> Self {
        let text = if finding.kind == Kind::Stale { &finding.name } else { finding.text.trim() };
        Self { file: finding.file.clone(), kind: finding.kind.to_string(), text: text.into() }
    }
}

#[derive(Default)]
pub struct Baseline(BTreeSet<Entry>);

impl Baseline {
    pub fn read(root: &Path) -> Result<Self> {
        let path = root.join(FILE);
        let text = if path.exists() { read_text(&path, 16 * MIB)? } else { "[]".into() };
        serde_json::from_str(&text).map(Self).map_err(|cause| {
            Error::usage(format!("the baseline cannot be read: {cause}"))
                .at(format!("{FILE}:{}", cause.line()))
                .hint("mend it, or delete it and write it anew with `git skillopt audit --update-baseline`")
        })
    }

    pub fn has(&self, finding: &Finding) -> bool {
        self.0.contains(&Entry::of(finding))
    }

    /// Its text with some findings in the place of those that `was_sought`, given a file and a kind.
    pub fn updated(mut self, findings: &[Finding], was_sought: impl Fn(&str, &str) -> bool) -> String {
        self.0.retain(|entry| !was_sought(&entry.file, &entry.kind));
        self.0.extend(findings.iter().filter(|it| it.is_fault()).map(Entry::of));
        inert(&format!("{:#}\n", serde_json::json!(self.0)))
    }
}
