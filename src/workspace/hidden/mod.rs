//! Tests that are laid into a workspace only after the agent has ended.

mod harbor;
pub mod inline;
pub mod paths;
mod results;

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use harbor::Verifier;
pub use results::Results;

use super::{CheckOutcome, Workspace};
use crate::error::{AtPath, Result};
use crate::git::{Id, Repo};
use crate::sandbox::Needs;
use crate::text::{MIB, quoted, read_text};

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
    /// `{tests}` stands for those of `files` that a runner can be given.
    pub command: String,
    pub from: String,
    pub files: Vec<String>,
    /// The tests that the work must make pass. With none named, the command's exit code decides.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub fail_to_pass: BTreeSet<String>,
    /// How many others pass after the real fix. None for a runner that names only failures.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pass_to_pass: Option<usize>,
    /// Those that do not pass reliably even then.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub ignored: BTreeSet<String>,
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
    if file.as_ref().is_some_and(|file| !file.mode.is_file()) {
        return Ok(());
    }
    workspace.make_room(&place).writing(&place)?;
    let Some(file) = file else { return Ok(()) };
    std::fs::write(&place, repo.bytes(file.blob)?).writing(&place)?;
    #[cfg(unix)]
    if file.mode == crate::git::Mode::BlobExecutable {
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
        for path in changed.iter().filter(|path| !path.ends_with('/')).chain(&self.files).collect::<BTreeSet<&String>>()
        {
            let place = workspace.folder.join(path);
            let runs_tests =
                paths::is_runner_setting(path) || named.iter().any(|word| word.trim_start_matches("./") == path);
            if path.ends_with(".rs") && !paths::is_test(path) {
                // We are outside the sandbox, and the agent may have made it a link to any file.
                let is_inside = dunce::canonicalize(&place).is_ok_and(|real| real.starts_with(&workspace.folder));
                let code = std::fs::read_to_string(&place).ok().filter(|_| is_inside);
                let theirs = repo.read(from, path)?.unwrap_or_default();
                if code.is_some() || self.files.contains(path) {
                    let text = inline::with_tests_of(&code.unwrap_or_default(), &theirs);
                    workspace.make_room(&place).and_then(|()| std::fs::write(&place, text)).writing(&place)?;
                }
            } else if paths::is_test(path)
                || self.files.contains(path)
                || (runs_tests && blob(start, path)? == blob(from, path)?)
            {
                restore(repo, from, path, workspace)?;
            }
        }
        Ok(())
    }

    /// The command with its files, which must have been laid in.
    pub fn line(&self, exists: impl Fn(&str) -> bool) -> String {
        let runnable = self.files.iter().filter(|path| paths::is_runnable(path) && exists(path));
        let word = |path: &String| quoted(&if path.starts_with('-') { format!("./{path}") } else { path.clone() });
        self.command.replace("{tests}", &runnable.map(word).collect::<Vec<String>>().join(" "))
    }

    pub async fn run(&self, workspace: &Workspace, has_network: bool, limit: Duration) -> CheckOutcome {
        let mut command = workspace.shell(&self.line(|path| workspace.folder.join(path).exists()));
        // Unasked, these two name only the tests that fail.
        for (name, flag) in [("PYTEST_ADDOPTS", "-rfEp"), ("GOFLAGS", "-v")] {
            command.env(name, format!("{} {flag}", std::env::var(name).unwrap_or_default()).trim());
        }
        let needs = Needs { has_network, ..Needs::default() };
        let texts = self
            .files
            .iter()
            .filter(|path| paths::is_test(path))
            .flat_map(|path| read_text(&workspace.folder.join(path), MIB));
        let texts: Vec<String> = texts.collect();
        let is_tested = |shortage: &regex::Regex| texts.iter().any(|text| shortage.is_match(text));
        CheckOutcome::of(workspace, workspace.run_check(&command, &needs, ""), limit, is_tested).await
    }

    /// The share of `fail_to_pass` that passes, less one for each other test that broke, and the same in words.
    pub fn score(&self, results: &Results) -> (f64, String) {
        let is_other = |name: &&String| !self.fail_to_pass.contains(*name) && !self.ignored.contains(*name);
        let broken: Vec<&String> = results.failed.iter().filter(is_other).collect();
        let names_its_failures = !results.failed.is_empty() && !results.failed_to_load();
        let passes = |name: &&String| match self.pass_to_pass {
            Some(_) => results.passed.contains(*name),
            None => results.is_success || (names_its_failures && !results.failed.contains(*name)),
        };
        let (fixed, failing): (Vec<&String>, Vec<&String>) = self.fail_to_pass.iter().partition(passes);
        let missing =
            self.pass_to_pass.unwrap_or_default().saturating_sub(results.passed.iter().filter(is_other).count());
        let score = match self.fail_to_pass.len() {
            0 => f64::from(results.is_success),
            wanted => fixed.len().saturating_sub(broken.len().max(missing)) as f64 / wanted as f64,
        };
        let list = |label: &str, names: &[&String]| {
            names.iter().take(MOST_NAMED).map(|name| format!("{label}: {name}\n")).collect::<String>()
        };
        (score, list("Does not pass", &failing) + &list("Passed before, and now fails", &broken))
    }

    pub fn tested(&self, is_success: bool, printed: &str) -> Tested {
        let (score, summary) = self.score(&Results::read(printed, is_success));
        // Hundreds of passes would crowd out the failure.
        let is_pass = |line: &&str| line.starts_with("=== RUN") || !Results::read(line, true).passed.is_empty();
        Tested {
            score,
            output: summary + &printed.lines().filter(|line| !is_pass(line)).collect::<Vec<&str>>().join("\n"),
        }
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
        tests.score(&Results { passed: names(passed), failed: names(failed), is_success: false }).0
    };
    let cases = [("a b c d x y", "z"), ("a b x y z", "c d"), ("a b c d x", "y"), ("a b c d", ""), ("x y", "a b c d")];
    assert_eq!(cases.map(|(passed, failed)| score(&tests, passed, failed)), [1.0, 0.5, 0.75, 0.5, 0.0]);
    let quiet = CommitTests { pass_to_pass: None, ..tests };
    assert_eq!(["a", "", "unittest.loader"].map(|failed| score(&quiet, "", failed)), [0.75, 0.0, 0.0]);
}
