//! An audit's findings for a code host to show beside the lines.

use serde_json::{Value, json};

use crate::audit::{Finding, Kind};
use crate::eval::RuleVerdict;
use crate::redact::redact;
use crate::text::{digest, printable};

const KINDS: [(Kind, &str); 3] = [
    (Kind::Stale, "The line names something that a commit has renamed or removed."),
    (Kind::Wrong, "The repository, or another line, contradicts or repeats the line."),
    (Kind::Rule(RuleVerdict::Ignored), "The agent often breaks this rule, although the file states it."),
];

/// The other verdicts are no fault of a line.
fn shown(findings: &[Finding]) -> impl Iterator<Item = &Finding> {
    findings.iter().filter(|it| KINDS.iter().any(|(kind, _)| *kind == it.kind))
}

/// SARIF 2.1.0.
pub fn sarif(findings: &[Finding]) -> Value {
    let rules = KINDS.map(|(kind, meaning)| json!({"id": kind, "shortDescription": {"text": meaning}}));
    let result = |it: &Finding| {
        let uri: Vec<String> =
            it.file.split('/').map(|part| url::form_urlencoded::byte_serialize(part.as_bytes()).collect()).collect();
        let file = json!({"uri": uri.join("/").replace('+', "%20"), "uriBaseId": "%SRCROOT%"});
        json!({
            "ruleId": it.kind, "level": if it.is_fault() { "error" } else { "warning" }, "message": {"text": redact(&it.explanation())},
            "locations": [{"physicalLocation": {"artifactLocation": file, "region": {"startLine": it.line}}}],
            "partialFingerprints": {"skillopt/v1": digest(&(&it.file, it.text.trim(), &it.name))},
        })
    };
    let driver = json!({"name": "git-skillopt", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": shown(findings).map(result).collect::<Vec<Value>>()}],
    })
}

/// The workflow commands of GitHub Actions. A line break in a text would start a command of its own.
pub fn github(findings: &[Finding]) -> String {
    let data = |text: &str| printable(&redact(text)).replace('%', "%25").replace('\n', "%0A");
    let property = |text: &str| data(text).replace(':', "%3A").replace(',', "%2C");
    let line = |it: &Finding| {
        format!(
            "::warning file={},line={},title={}::{}\n",
            property(&it.file),
            it.line,
            it.kind,
            data(&it.explanation())
        )
    };
    shown(findings).map(line).collect()
}
