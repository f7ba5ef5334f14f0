//! Which tests passed and which failed. A runner's own data is read where it writes any, and its text where it does not.

mod json;
mod printed;
mod xml;

use std::collections::{BTreeMap, BTreeSet};

use crate::text::{clip, one_line};

pub use printed::without_duration;
pub use xml::PARENT_TEST;

const LONGEST_MESSAGE: usize = 1_500;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Results {
    pub passed: BTreeSet<String>,
    pub failed: BTreeSet<String>,
    /// What a report says of each failure.
    pub messages: BTreeMap<String, String>,
    /// Whether the command exited with 0.
    pub is_success: bool,
    /// What it printed, without colours.
    pub printed: String,
}

/// How one test ended. One that was skipped has no verdict.
struct Verdict {
    name: String,
    /// With what the runner said of it.
    failure: Option<String>,
}

impl Results {
    /// From the text of a runner that wrote no report.
    pub fn of_text(printed: &str, is_success: bool) -> Self {
        let printed = plain(printed);
        match json::go_events(&printed) {
            Some((verdicts, text)) => Self::new(verdicts, text, is_success),
            None => Self::new(printed::verdicts(&printed), printed, is_success),
        }
    }

    /// From JUnit XML, .NET's TRX, and the JSON of Jest and RSpec. A report that was cut short names no test.
    pub fn of_reports(reports: &[String], printed: &str, is_success: bool) -> Self {
        let verdicts =
            reports.iter().map(|report| report.trim_start_matches('\u{feff}').trim_start()).flat_map(|report| {
                if report.starts_with('<') { xml::verdicts(&plain(report)) } else { json::verdicts(report) }
                    .unwrap_or_default()
            });
        Self::new(verdicts.collect(), plain(printed), is_success)
    }

    fn new(verdicts: Vec<Verdict>, printed: String, is_success: bool) -> Self {
        let mut results = Self { is_success, printed, ..Self::default() };
        for Verdict { name, failure } in verdicts {
            if let Some(message) = failure.as_deref().map(str::trim).filter(|it| !it.is_empty()) {
                results.messages.entry(name.clone()).or_insert_with(|| clip(&plain(message), LONGEST_MESSAGE));
            }
            if failure.is_some() { &mut results.failed } else { &mut results.passed }.insert(name);
        }
        // Two tests may have one name, and one that was retried has several verdicts.
        results.passed.retain(|name| !results.failed.contains(name));
        results
    }

    /// Whether unittest could not even import some tests, which it reports as one failure.
    pub fn failed_to_load(&self) -> bool {
        self.failed.iter().any(|name| name.contains("unittest.loader"))
    }

    /// What was printed, without the passes, since hundreds of those would crowd out a failure.
    pub fn without_passes(&self) -> String {
        let is_pass = |line: &&str| line.starts_with("=== ") && !line.ends_with('=') || printed::is_a_pass(line);
        self.printed.lines().filter(|line| !is_pass(line)).collect::<Vec<&str>>().join("\n")
    }

    /// One line on why a test failed, or with none named, on why the command did.
    pub fn cause(&self, test: Option<&String>) -> String {
        let said = test
            .and_then(|name| self.messages.get(name))
            .map_or_else(|| error_line(&self.printed), |it| error_line(it));
        test.map_or(said.clone(), |name| format!("{name}: {said}"))
    }
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string().replace("\r\n", "\n")
}

/// The line of some output that most likely says what went wrong.
pub fn error_line(output: &str) -> String {
    let output = plain(output);
    let lines = || output.lines().map(str::trim).filter(|line| line.contains(char::is_alphabetic));
    let marks = ["Error:", "error:", "error[", "Exception:", "panicked at", "ERROR", "not ok", "FAIL"];
    let marked = marks.iter().find_map(|mark| lines().find(|line| line.contains(mark)));
    one_line(marked.or(lines().next()).unwrap_or("it printed nothing"), 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each report has a test that passes, one that fails and one that is skipped.
    #[test]
    fn each_runner_s_report_names_its_tests_and_says_why_one_failed() {
        let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/test-reports");
        let mut seen = String::new();
        let mut files = Vec::from_iter(crate::folders::entries(&folder));
        files.sort();
        for file in files {
            let report = std::fs::read_to_string(&file).unwrap();
            let read = |text: &str| match file.ends_with("go.jsonl") {
                true => Results::of_text(text, false),
                false => Results::of_reports(&[text.to_owned()], "", false),
            };
            let results = read(&report);
            let saved_on_windows = read(&format!("\u{feff}\r\n{}", report.replace('\n', "\r\n")));
            assert_eq!((&results.passed, &results.failed), (&saved_on_windows.passed, &saved_on_windows.failed));
            assert!(results.messages.values().any(|message| message.contains('4')), "{file:?}");
            seen +=
                &format!("{}\n  {:?}\n  {:?}\n", file.file_name().unwrap().display(), results.passed, results.failed);
        }
        expect_test::expect_file!["../../../../fixtures/test-names.txt"].assert_eq(&seen);
    }

    #[test]
    fn node_s_namesakes_and_its_tests_with_subtests_each_count() {
        let passed = |count: usize| {
            let cases = "<testcase name='works' classname='test'><failure/></testcase><testcase name='works' classname='test'/>";
            Results::of_reports(&[format!("<testsuites>{cases}<!-- pass {count} --></testsuites>")], "", false).passed
        };
        assert_eq!(Vec::from_iter(passed(1)), ["works (2)"]);
        assert_eq!(passed(3).len(), 3);
    }

    #[test]
    fn a_report_that_is_cut_short_or_nests_without_end_names_no_test() {
        let deep = "<testsuite>".repeat(100_000) + "<testcase name='a'/>" + &"</testsuite>".repeat(100_000);
        let reports = ["<testsuite><testcase name='a'/>".into(), r#"{"testResults": ["#.into(), deep];
        assert_eq!(Results::of_reports(&reports, "ok 1 - a", true).passed.len(), 0);
    }
}
