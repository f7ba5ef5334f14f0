//! Tests that are laid into a workspace only after the agent has ended.

pub mod declarations;
mod harbor;
pub mod imports;
pub mod inline;
pub mod paths;
mod reports;
mod results;
mod spoilers;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use harbor::{Verifier, paths_below};
pub use results::{PARENT_TEST, Results, error_line};
pub use spoilers::Spoilers;

use super::outcome::machine_fault;
use super::{CheckOutcome, Workspace};
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Mode, Repo};
use crate::sandbox::Needs;
use crate::text::{MIB, quoted, read_text};
use imports::Imports;
use reports::Reports;

const MOST_NAMED: usize = 12;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum HiddenTests {
    Commit(CommitTests),
    Harbor(Verifier),
}

/// The tests of a later commit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommitTests {
    /// `{tests}` stands for the files to run, `{classes}` for their bare names, and `{reports}` for a folder for results.
    pub command: String,
    pub from: String,
    pub files: Vec<String>,
    /// Those of `files` that the runner is given. With none named, it gets each that is a program and no fixture.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<Vec<String>>,
    /// The tests that the work must make pass. With none named, the command's exit code decides.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fail_to_pass: BTreeSet<String>,
    /// How many others pass after the real fix. None for a runner that names only failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_to_pass: Option<usize>,
    /// Those that do not pass reliably even then.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored: BTreeSet<String>,
    /// Those that a correct solution could fail, each with the reason.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub unfair: BTreeMap<String, String>,
}

/// How much of a commit is applied beside its tests.
#[derive(Clone, Copy, PartialEq)]
pub enum Applied {
    Nothing,
    /// All but its manifests.
    Code,
    Fix,
}

/// How a run of them ended.
pub enum TestRun {
    Ended(Results),
    TimedOut,
    /// The machine failed, and the reason completes "the command ...".
    Fault(String),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tested {
    pub score: f64,
    pub output: String,
}

impl HiddenTests {
    /// What a person is asked to trust.
    pub fn command(&self) -> String {
        match self {
            Self::Commit(tests) => tests.command.clone(),
            Self::Harbor(verifier) => format!("bash test.sh, in \"$SKILLOPT_EVALS/{}\"", verifier.harbor),
        }
    }
}

/// Gives a path in a workspace what a commit has there, which may be nothing.
pub fn restore(repo: &Repo, commit: Id, path: &str, workspace: &Workspace) -> Result<()> {
    let place = workspace.folder.join(path);
    let file = repo.entry(commit, path)?;
    if file.as_ref().is_some_and(|file| !file.mode.is_file() && file.mode != Mode::Link) {
        return Ok(());
    }
    workspace.make_room(&place).writing(&place)?;
    let Some(file) = file else { return Ok(()) };
    if file.mode == Mode::Link {
        return crate::folders::link(repo.text(file.blob)?.as_ref(), &place).writing(&place);
    }
    std::fs::write(&place, repo.bytes(file.blob)?).writing(&place)?;
    #[cfg(unix)]
    if file.mode == Mode::BlobExecutable {
        std::fs::set_permissions(&place, std::os::unix::fs::PermissionsExt::from_mode(0o755)).writing(&place)?;
    }
    Ok(())
}

impl CommitTests {
    /// Puts these tests in, and undoes what was `changed` of any other test, or of how tests are run.
    pub fn lay_in(&self, repo: &Repo, start: Id, changed: &[String], workspace: &Workspace) -> Result<()> {
        let from: Id = self.from.parse()?;
        let named = shlex::split(&self.command).unwrap_or_default();
        let blob = |commit: Id, path: &str| repo.entry(commit, path).map(|file| file.map(|file| file.blob));
        let read = |path: &str| {
            // We are outside the sandbox, and the agent may have made it a link to any file.
            let real = dunce::canonicalize(workspace.folder.join(path)).ok();
            std::fs::read_to_string(real.filter(|it| it.starts_with(&workspace.folder) && it.is_file())?).ok()
        };
        let write = |path: &str, text: &str| {
            let place = workspace.folder.join(path);
            workspace.make_room(&place).and_then(|()| std::fs::write(&place, text)).writing(&place)
        };
        let is_imported = |path: &str| {
            let imports = Imports::of(path, &read(path).unwrap_or_default());
            Ok::<_, Error>(imports.are_in_any(changed, read) || imports.are_in_product(repo, start)?)
        };
        for path in changed.iter().filter(|path| !path.ends_with('/')).chain(&self.files).collect::<BTreeSet<&String>>()
        {
            let runs_tests =
                paths::is_runner_setting(path) || named.iter().any(|word| word.trim_start_matches("./") == path);
            if path.ends_with(".rs") && !paths::is_test(path) {
                if let Some(code) = read(path).or(self.files.contains(path).then(String::new)) {
                    write(path, &inline::with_tests_of(&code, &repo.read(from, path)?.unwrap_or_default()))?;
                }
            } else if self.files.contains(path) {
                restore(repo, from, path, workspace)?;
            } else if blob(start, path)? != blob(from, path)? {
                // What the real fix changed, and is not among the tests, is the product's, whatever its name.
            } else if path.ends_with(".rs") && blob(from, path)?.is_none() {
                // The agent may have named its own test in `Cargo.toml` or in a `mod` line, so a file that compiles must stay.
                write(path, "#[allow(dead_code)]\nfn main() {}\n")?;
            } else if runs_tests || (paths::is_test(path) && !is_imported(path)?) {
                restore(repo, from, path, workspace)?;
            }
        }
        Ok(())
    }

    /// The command with its files, which must have been laid in.
    pub fn line(&self, exists: impl Fn(&str) -> bool, reports: &str) -> String {
        let usual = || self.files.iter().filter(|path| paths::is_runnable(path)).cloned().collect();
        let mut files: Vec<String> = self.run.clone().unwrap_or_else(usual);
        files.retain(|path| exists(path));
        let word = |path: &String| quoted(&if path.starts_with('-') { format!("./{path}") } else { path.clone() });
        let classes: Vec<&str> = files.iter().filter_map(|path| path.rsplit('/').next()?.split('.').next()).collect();
        // The files go in last, so that nothing in their names is taken for a placeholder.
        let filled = |part: &str| {
            let part = part.replace(reports::PLACEHOLDER, &quoted(reports));
            part.replace("{classes}", &quoted(&classes.join(",")))
        };
        let parts: Vec<String> = self.command.split("{tests}").map(filled).collect();
        parts.join(&files.iter().map(word).collect::<Vec<String>>().join(" "))
    }

    pub async fn run(&self, workspace: &Workspace, has_network: bool, limit: Duration) -> TestRun {
        let reports = match Reports::cleared(workspace, &self.command) {
            Ok(reports) => reports,
            Err(cause) => return TestRun::Fault(format!("has no folder for its reports: {cause}")),
        };
        let line = self.line(|path| workspace.folder.join(path).exists(), &reports.folder.to_string_lossy());
        let mut command = workspace.shell(&line);
        // Unasked, these two name only the tests that fail.
        for (name, flag) in [("PYTEST_ADDOPTS", "-rfEp"), ("GOFLAGS", "-v")] {
            command.env(name, format!("{} {flag}", std::env::var(name).unwrap_or_default()).trim());
        }
        let needs = Needs { has_network, ..Needs::default() };
        let tests = self.files.iter().filter(|path| paths::is_test(path));
        let texts: Vec<String> = tests.flat_map(|path| read_text(&workspace.folder.join(path), MIB)).collect();
        let is_tested = |shortage: &regex::Regex| texts.iter().any(|text| shortage.is_match(text));
        match CheckOutcome::of(workspace, workspace.run_check(&command, &needs, ""), limit, is_tested).await {
            CheckOutcome::Ended { is_success, printed } => {
                let results = match reports.read() {
                    Some(reports) => Results::of_reports(&reports, &printed, is_success),
                    None => Results::of_text(&printed, is_success),
                };
                // A runner that writes a report may say only there that a test was killed.
                let fault = results.messages.values().find_map(|message| machine_fault(message, is_tested));
                fault.map_or(TestRun::Ended(results), TestRun::Fault)
            }
            CheckOutcome::TimedOut => TestRun::TimedOut,
            CheckOutcome::Fault(reason) => TestRun::Fault(reason),
        }
    }

    /// The share of `fail_to_pass` that passes, less one for each other test that broke, and the same in words.
    pub fn score(&self, results: &Results) -> (f64, String) {
        let wanted: Vec<(&String, Vec<&String>)> =
            self.fail_to_pass.iter().map(|name| (name, meant_by(name, results))).collect();
        let accounted: BTreeSet<&String> = self
            .fail_to_pass
            .iter()
            .chain(&self.ignored)
            .flat_map(|name| meant_by(name, results))
            .chain(self.unfair.keys())
            .collect();
        let is_other = |name: &&String| !accounted.contains(name);
        let broken: Vec<&String> = results.failed.iter().filter(is_other).collect();
        let names_its_failures = !results.failed.is_empty() && !results.failed_to_load();
        let passes = |tests: &[&String]| match self.pass_to_pass {
            Some(_) => !tests.is_empty() && tests.iter().all(|it| results.passed.contains(*it)),
            None => results.is_success || (names_its_failures && !tests.iter().any(|it| results.failed.contains(*it))),
        };
        let failing: Vec<&String> = wanted.iter().filter(|(_, tests)| !passes(tests)).map(|(name, _)| *name).collect();
        let missing =
            self.pass_to_pass.unwrap_or_default().saturating_sub(results.passed.iter().filter(is_other).count());
        // With the real fix the command succeeds, unless a test that is left out fails. So something failed that has no name.
        let is_excused = !self.ignored.is_empty() || !results.failed.is_empty() || !failing.is_empty();
        let fails_unnamed = self.pass_to_pass.is_some() && !results.is_success && !is_excused;
        let lost = broken.len().max(missing).max(usize::from(fails_unnamed));
        let score = match wanted.len() {
            0 => f64::from(results.is_success),
            all => (all - failing.len()).saturating_sub(lost) as f64 / all as f64,
        };
        let list = |label: &str, names: &[&String]| {
            let entry = |name: &&String| {
                let message = results.messages.get(*name).map(|it| textwrap::indent(it, "    ") + "\n");
                format!("{label}: {name}\n{}", message.unwrap_or_default())
            };
            names.iter().take(MOST_NAMED).map(entry).collect::<String>()
        };
        (score, list("Does not pass", &failing) + &list("Passed before, and now fails", &broken))
    }

    pub fn tested(&self, results: &Results) -> Tested {
        let (score, summary) = self.score(results);
        Tested { score, output: summary + &results.without_passes() }
    }
}

/// The reported tests that a stored name stands for. A task that 0.2.0 mined may have a name that ends at a " - " in
/// pytest's brackets, or that still ends in a duration.
fn meant_by<'r>(stored: &str, results: &'r Results) -> Vec<&'r String> {
    let find = |name: &str| results.passed.get(name).or(results.failed.get(name));
    let is_cut =
        |name: &&String| name.strip_prefix(stored).is_some_and(|rest| rest.starts_with(" - ") && rest.ends_with(']'));
    match find(stored).or_else(|| find(results::without_duration(stored))) {
        Some(name) => vec![name],
        None => results.passed.iter().chain(&results.failed).filter(is_cut).collect(),
    }
}

#[test]
fn the_score_is_the_share_fixed_less_what_broke_or_vanished() {
    let names = |text: &str| text.split_whitespace().map(str::to_owned).collect::<BTreeSet<String>>();
    let tests = CommitTests {
        fail_to_pass: names("a b c d"),
        pass_to_pass: Some(2),
        ignored: names("z"),
        ..CommitTests::default()
    };
    let score = |tests: &CommitTests, passed, failed| {
        tests.score(&Results { passed: names(passed), failed: names(failed), ..Results::default() }).0
    };
    let cases = [("a b c d x y", "z"), ("a b x y z", "c d"), ("a b c d x", "y"), ("a b c d", ""), ("x y", "a b c d")];
    assert_eq!(cases.map(|(passed, failed)| score(&tests, passed, failed)), [1.0, 0.5, 0.75, 0.5, 0.0]);
    let quiet = CommitTests { pass_to_pass: None, ..tests };
    assert_eq!(["a", "", "unittest.loader"].map(|failed| score(&quiet, "", failed)), [0.75, 0.0, 0.0]);
}

#[test]
fn names_that_0_2_0_cut_still_count_and_a_failing_command_is_no_pass() {
    let fail_to_pass = ["t.py::e[1", "ends in 9 ms"].map(str::to_owned).into();
    let tests = CommitTests { fail_to_pass, pass_to_pass: Some(0), ..CommitTests::default() };
    let score = |last, is_success| {
        let printed = format!("✓ ends in 9 ms\nPASSED t.py::e[1 - 1]\n{last} t.py::e[1 - 2]");
        tests.score(&Results::of_text(&printed, is_success)).0
    };
    assert_eq!([score("PASSED", true), score("FAILED", false), score("PASSED", false)], [1.0, 0.5, 0.5]);
}
