//! What models have said of a file, kept in this clone so that `report` and `audit --fix` need not ask again.

use serde::{Deserialize, Serialize};

use crate::app::Subject;
use crate::audit::{self, Finding, Page, Project};
use crate::error::Result;
use crate::eval::RuleResult;
use crate::git::Repo;
use crate::skill::Document;
use crate::store::{self, Store};
use crate::text::lines_with;

/// The last measurement of a skill by `audit` or `eval`.
#[derive(Serialize, Deserialize)]
pub struct Assessment {
    /// What was run, and how it went.
    pub summary: String,
    /// The digest of the text that was measured.
    pub text: String,
    pub rules: Vec<RuleResult>,
}

impl Assessment {
    pub fn save(subject: &Subject, version: &Document, summary: String, rules: &[RuleResult]) -> Result<()> {
        store::save(
            &subject.store.assessment_path(),
            &Self { summary, text: version.digest().into(), rules: rules.to_vec() },
        )
    }

    /// It is only a copy of a result, so one that cannot be read is as good as none.
    pub fn load(subject: &Subject) -> Option<Self> {
        store::load(&subject.store.assessment_path()).ok().flatten()
    }
}

fn all_readings(repo: &Repo) -> Vec<Finding> {
    store::load(&Store::readings_path(repo)).ok().flatten().unwrap_or_default()
}

/// Replaces what was known of some pages.
pub fn save_reading(repo: &Repo, pages: &[&Page], findings: &[Finding]) -> Result<()> {
    let is_of_these = |finding: &&Finding| pages.iter().any(|page| page.path == finding.file);
    let earlier = all_readings(repo);
    let all = earlier.iter().filter(|it| !is_of_these(it)).chain(findings.iter().filter(is_of_these));
    store::save(&Store::readings_path(repo), &Vec::from_iter(all))
}

/// Adds to what is stale those findings of an earlier reader whose line and evidence still stand.
pub fn with_earlier_reading(stale: Vec<Finding>, project: &Project, pages: &[Page]) -> Vec<Finding> {
    let renewed = |finding: Finding| {
        let page = pages.iter().find(|page| page.path == finding.file)?;
        let same = page.text.lines().zip(1..).filter(|(line, _)| *line == finding.text);
        let (_, line) = same.min_by_key(|(_, line): &(_, usize)| line.abs_diff(finding.line))?;
        let stands =
            |it: &audit::Quotation| lines_with(&project.read(&it.file)?, it.quote.trim_end_matches("..."), it.line);
        let is_sound = finding.evidence.as_ref().is_none_or(|it| stands(it).is_some());
        (is_sound && !audit::silenced_lines(&page.text).contains(&line)).then_some(Finding { line, ..finding })
    };
    audit::merged(stale, all_readings(project.repo).into_iter().filter_map(renewed).collect())
}
