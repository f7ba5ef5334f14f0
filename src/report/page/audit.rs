//! The file itself, with each line's verdict and evidence beside it.

use serde::Serialize;

use super::{Section, anchor};
use crate::audit::{Finding, Page};
use crate::error::Result;
use crate::eval::RuleResult;
use crate::redact::redact;
use crate::report::{markdown, rules};
use crate::text::{count, one_line};

/// All that is known of one skill's lines.
pub struct AuditedFile {
    pub pages: Vec<Page>,
    /// Those that are stale or wrong.
    pub findings: Vec<Finding>,
    pub rules: Vec<RuleResult>,
    /// What was and was not measured.
    pub notes: Vec<String>,
}

#[derive(Serialize)]
struct AuditSection<'a> {
    title: &'a str,
    headline: String,
    notes: &'a [String],
    /// Those that ask for action, to link to.
    urgent: Vec<Remark>,
    files: Vec<(&'a str, Vec<Block>)>,
    unstated: Vec<Remark>,
}

/// Lines that follow each other, of which only the first may have remarks.
#[derive(Serialize)]
struct Block {
    /// The verdict that colours it, if there is one.
    class: String,
    lines: Vec<(usize, String)>,
    remarks: Vec<Remark>,
}

#[derive(Clone, Serialize)]
struct Remark {
    anchor: String,
    place: String,
    verdict: String,
    is_urgent: bool,
    summary: String,
    details: Vec<String>,
}

impl AuditedFile {
    fn headline(&self) -> String {
        let mut faulty: Vec<_> = self.findings.iter().map(|it| (&it.file, it.line)).collect();
        faulty.dedup();
        let faults = if faulty.is_empty() {
            "No line found stale or wrong.".into()
        } else {
            format!("{} stale or wrong.", count(faulty.len(), "line"))
        };
        if self.rules.is_empty() { faults } else { format!("{faults} {}.", rules::tally(&self.rules)) }
    }

    fn remarks(&self, place: Option<(&str, usize)>) -> Vec<Remark> {
        let remark = |verdict: String, summary: String, details: Vec<String>| Remark {
            anchor: anchor("line", &place),
            is_urgent: ["stale", "wrong", "ignored"].contains(&verdict.as_str()),
            place: place
                .map(
                    |(file, line)| if self.pages.len() > 1 { format!("{file}:{line}") } else { format!("Line {line}") },
                )
                .unwrap_or_default(),
            verdict,
            summary: redact(&summary),
            details: details.iter().map(|it| redact(it)).collect(),
        };
        let faults = self.findings.iter().filter(|it| Some((it.file.as_str(), it.line)) == place).map(|it| {
            let evidence = it.evidence.iter().map(|it| format!("{}:{} has: {}", it.file, it.line, it.quote));
            let correction = it
                .correction
                .iter()
                .map(|new| if new.is_empty() { "It can be deleted.".into() } else { format!("It should read: {new}") });
            remark(it.kind.to_string(), it.message.clone(), evidence.chain(correction).collect())
        });
        let rules = self.rules.iter().filter(|it| it.file.as_deref().zip(it.line) == place).map(|it| {
            let cost = it.tokens.map(|tokens| format!(". About {}", count(tokens, "token"))).unwrap_or_default();
            let breach = it.breach.iter().map(|it| {
                format!(
                    "Broken {} the file in {}: {}",
                    if it.had_file { "with" } else { "without" },
                    it.task,
                    it.evidence
                )
            });
            let safety = it.rule.safety.then(|| "It is a safety rule, so keep it whatever the verdict.".to_owned());
            let details = [it.rule.says.clone()].into_iter().chain(it.rule.why.clone()).chain(breach).chain(safety);
            remark(it.verdict.to_string(), format!("{}: {}{cost}", it.rule.id, rules::counts(it)), details.collect())
        });
        faults.chain(rules).collect()
    }

    fn blocks(&self, page: &Page) -> Vec<Block> {
        let mut blocks: Vec<Block> = Vec::new();
        for (text, number) in redact(&page.text).lines().zip(1..) {
            let remarks = self.remarks(Some((&page.path, number)));
            // A wrapped line goes on with the one above.
            let goes_on = |last: &Block| last.remarks.is_empty() || text.trim_start().starts_with(char::is_alphabetic);
            match blocks.last_mut().filter(|last| remarks.is_empty() && goes_on(last)) {
                Some(last) => last.lines.push((number, text.into())),
                None => {
                    let class = remarks.iter().find(|it| it.is_urgent).or(remarks.first()).map(|it| it.verdict.clone());
                    blocks.push(Block {
                        class: class.unwrap_or_default(),
                        lines: vec![(number, text.into())],
                        remarks,
                    });
                }
            }
        }
        blocks
    }

    pub fn section(&self) -> Result<Section> {
        let files: Vec<(&str, Vec<Block>)> =
            self.pages.iter().map(|page| (page.path.as_str(), self.blocks(page))).collect();
        let remarks = files.iter().flat_map(|(_, blocks)| blocks).flat_map(|block| &block.remarks);
        let urgent = remarks.filter(|it| it.is_urgent).cloned().collect();
        let title = self.pages.first().map_or("", |page| &page.path);
        Section::of(
            "audit.html",
            &AuditSection {
                title,
                headline: self.headline(),
                notes: &self.notes,
                urgent,
                files,
                unstated: self.remarks(None),
            },
        )
    }

    pub fn markdown(&self) -> String {
        let title = markdown::escaped(self.pages.first().map_or("", |page| &page.path));
        let faults = self
            .findings
            .iter()
            .map(|it| format!("{}:{}: {}: {}\n", it.file, it.line, it.kind, one_line(&it.explanation(), 600)));
        let lines: String = faults.chain(self.notes.iter().map(|note| format!("{note}\n"))).collect();
        let table = rules::markdown(&self.rules).map(|it| format!("\n{it}")).unwrap_or_default();
        format!("### {title}\n\n{}\n\n{}{table}", self.headline(), markdown::verbatim(&redact(&lines)))
    }
}
