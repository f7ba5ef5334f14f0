//! What a failure's checks say, in a form in which the same fault reads the same.

use std::sync::LazyLock;

use regex::Regex;

use super::Rollout;
use crate::text::digest;

/// What differs between two runs of a check that found the same fault: dates, times of day, durations,
/// temporary paths, addresses, and places in a file.
static INCIDENTAL: LazyLock<Regex> = LazyLock::new(|| {
    let patterns = [
        r"\d{4}-\d\d-\d\d",
        r"(?::\d+)+(?:[.,]\d+)?|\b\d{1,2}:\d\d(?::\d\d)?(?:[.,]\d+)?|T\d\d",
        r"\b\d+(?:[.,]\d+)?\s?(?:[nµum]?s|secs?|seconds?|milliseconds?|m|min)\b",
        r#"(?:[\w:~.-]*[/\\])*\.?(?:tmp|temp|var/folders)[\w.-]*[/\\][^\s:'"]*"#,
        r"\b0x[0-9a-f]{6,}|\bline \d+",
    ];
    Regex::new(&format!("(?i){}", patterns.join("|"))).expect("valid")
});

impl Rollout {
    /// A hash of which checks failed and what they printed. A judge words its reasons anew each time, so those are left out.
    pub fn complaint(&self) -> String {
        let lines = |output: &str| {
            // Tests that run in parallel end in any order.
            let mut lines: Vec<String> =
                INCIDENTAL.replace_all(output, "").lines().map(|line| line.trim().to_owned()).collect();
            lines.sort();
            lines
        };
        let failed = self.marks().iter().enumerate().filter(|(_, mark)| !mark.passed);
        let said =
            failed.map(|(at, mark)| (at, if mark.samples.is_empty() { lines(&mark.output) } else { Vec::new() }));
        digest(&said.collect::<Vec<_>>())
    }
}

#[test]
fn another_time_path_or_line_is_the_same_complaint() {
    let complaint = |output: &str| {
        let mark = super::Mark { output: output.into(), ..super::Mark::new("command", false, String::new) };
        let rollout = serde_json::json!({"output": "", "outcome": {"scored": {"checks": [mark]}}});
        serde_json::from_value::<Rollout>(rollout).unwrap().complaint()
    };
    let first = complaint("2026-01-02T10:11:12.5 /tmp/a1/x.py: app.py:12:3: E501 too long\nRan 3 tests in 0.12s");
    assert_eq!(first, complaint("2026-01-03T09:00:01.25 /tmp/b2/x.py: app.py:9:1: E501 too long\nRan 3 tests in 4 ms"));
    assert_ne!(
        first,
        complaint("2026-01-02T10:11:12.5 /tmp/a1/x.py: app.py:12:3: E502 too long\nRan 3 tests in 0.12s")
    );
}
