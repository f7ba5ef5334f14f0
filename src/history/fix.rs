//! Finding out whether a commit's tests fail without its fix and pass with it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;
use tokio::time::Instant;

use super::fairness::unfair_tests;
use super::{CommitDiff, Recipe, Skip};
use crate::error::Error;
use crate::model::Scene;
use crate::text::code_words;
use crate::workspace::hidden::{Applied, CommitTests, PARENT_TEST, Results, TestRun, error_line, paths};
use crate::workspace::{Depot, Start};

/// How many files are tried one by one, when the runner cannot load them together.
const MOST_TRIED_ALONE: usize = 4;

/// Runs tests in the same workspaces and sandbox as rollouts get, so that a task which passes here can be passed there.
pub struct TestRunner {
    pub depot: Rc<Depot>,
    pub without: Vec<String>,
    /// For all the test runs of one commit. A setup is shared, and does not count.
    pub time_limit: Duration,
}

pub struct Skipped {
    pub skip: Skip,
    /// The test and its error, on one line.
    pub cause: String,
    /// What the command printed, where that may show a fault of the set-up.
    pub printed: String,
}

impl Skipped {
    /// Whether another try could end otherwise. A setup mostly fails for want of a network, and a test's own time-out
    /// mostly comes of a busy machine.
    pub fn may_be_chance(&self) -> bool {
        static TIME_OUT: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i): .*(timed out|exceeded timeout|timeout of \d+ ?ms exceeded|Failed: Timeout)")
                .expect("a valid pattern")
        });
        matches!(self.skip, Skip::SetupFails | Skip::CannotRun) || TIME_OUT.is_match(&self.cause)
    }
}

pub enum Failure {
    Skipped(Skipped),
    /// No commit can be tried until a person acts.
    Broken(Error),
}

fn skipped(skip: Skip, cause: String, printed: String) -> Failure {
    Failure::Skipped(Skipped { skip, cause, printed })
}

impl From<Skip> for Failure {
    fn from(skip: Skip) -> Self {
        skipped(skip, String::new(), String::new())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

/// The workspaces and the time of one commit.
struct Trial<'a> {
    scene: Scene,
    deadline: Instant,
    show_step: &'a dyn Fn(&str),
}

impl TestRunner {
    pub async fn try_commit(
        &self,
        change: &CommitDiff,
        recipe: &Recipe,
        show_step: &dyn Fn(&str),
    ) -> Result<CommitTests, Failure> {
        let start = Start {
            commit: Some(change.from.to_string()),
            without: self.without.clone(),
            setup: recipe.setup.clone(),
            ..Start::default()
        };
        let scene = Scene {
            start: Some(start),
            depot: Some(self.depot.clone()),
            sandbox: self.depot.sandbox.clone(),
            ..Scene::default()
        };
        show_step("setting up");
        scene.prepare().await.map_err(|it| skipped(Skip::SetupFails, error_line(&it.message), it.message))?;
        let trial = Trial { scene, deadline: Instant::now() + self.time_limit, show_step };
        let takes_files = ["{tests}", "{classes}"].iter().any(|it| recipe.test.contains(it));
        let mut tests = CommitTests {
            command: recipe.test.clone(),
            from: change.to.to_string(),
            files: change.test_files.clone(),
            run: takes_files.then(|| files_to_run(change, recipe)),
            ..CommitTests::default()
        };

        let mut before = trial.run_without_fix(&tests).await?;
        let mut after = trial.run(&tests, Applied::Fix).await?;
        if let Some(files) =
            tests.run.clone().filter(|it| !it.is_empty() && after.passed.is_empty() && !after.is_success)
            && let Some((other, results)) = trial.files_that_load(&tests, files).await?
        {
            (before, after) = (trial.run_without_fix(&other).await?, results);
            tests = other;
        }
        let tests = name_tests(tests, change, &before, &after)
            .map_err(|test| skipped(Skip::FailsAfter, after.cause(test), after.without_passes()))?;
        let tests = self.without_unfair(tests, change, &after)?;
        let again = [trial.run(&tests, Applied::Nothing).await?, trial.run(&tests, Applied::Fix).await?];
        let tests = without_flakes(tests, &after, &again[1]);
        match [&before, &after, &again[0], &again[1]].map(|results| tests.score(results).0) {
            [0.0, 1.0, 0.0, 1.0] => trial.ensure_code_suffices(change, &tests).await.map(|()| tests),
            _ => {
                let unsteady = [(&before, &again[0]), (&after, &again[1])].into_iter().find_map(|(one, other)| {
                    let test = one.passed.symmetric_difference(&other.passed).next()?;
                    Some(if one.passed.contains(test) { other } else { one }.cause(Some(test)))
                });
                Err(skipped(Skip::Flaky, unsteady.unwrap_or_else(|| again[1].cause(None)), String::new()))
            }
        }
    }

    fn without_unfair(
        &self,
        mut tests: CommitTests,
        change: &CommitDiff,
        after: &Results,
    ) -> Result<CommitTests, Failure> {
        let refused = |cause| skipped(Skip::Unfair, cause, String::new());
        tests.unfair = unfair_tests(&self.depot.repo, change, &after.passed)?.map_err(refused)?;
        if !tests.unfair.is_empty() {
            // One fails with any of its subtests, and nothing says which it has.
            tests.ignored.extend(after.passed.iter().filter(|name| name.starts_with(PARENT_TEST)).cloned());
        }
        let named = tests.fail_to_pass.iter().find_map(|name| tests.unfair.get_key_value(name));
        let cause = named.or(tests.unfair.first_key_value()).map(|(name, reason)| format!("{name}: {reason}"));
        let had_any = !tests.fail_to_pass.is_empty();
        tests.fail_to_pass.retain(|name| !tests.unfair.contains_key(name) && !tests.ignored.contains(name));
        match cause.filter(|_| had_any && tests.fail_to_pass.is_empty()) {
            Some(cause) => Err(refused(cause)),
            None => Ok(tests),
        }
    }
}

/// Those that are named like tests, or failing that, any program among them. With none, the whole suite runs.
fn files_to_run(change: &CommitDiff, recipe: &Recipe) -> Vec<String> {
    let all = change.test_files.iter().chain(&change.readers).filter(|it| paths::is_runnable(it) && recipe.runs(it));
    let (named, others): (Vec<String>, Vec<String>) = all.cloned().partition(|it| paths::is_named_as_a_test(it));
    if named.is_empty() { others } else { named }
}

impl Trial<'_> {
    async fn run(&self, tests: &CommitTests, applied: Applied) -> Result<Results, Failure> {
        (self.show_step)(if applied == Applied::Nothing { "testing without the fix" } else { "testing with the fix" });
        match self.scene.test_commit(tests, applied, self.deadline.saturating_duration_since(Instant::now())).await? {
            TestRun::Ended(results) => Ok(results),
            TestRun::TimedOut => Err(Skip::TooSlow.into()),
            TestRun::Fault(reason) => {
                let said = format!("the test command {reason}");
                Err(skipped(Skip::CannotRun, error_line(&said), said))
            }
        }
    }

    async fn run_without_fix(&self, tests: &CommitTests) -> Result<Results, Failure> {
        let results = self.run(tests, Applied::Nothing).await?;
        if results.is_success && results.failed.is_empty() { Err(Skip::PassesBefore.into()) } else { Ok(results) }
    }

    /// A commit may also declare a marker, a test target or a package for its tests. No request would ask for that.
    async fn ensure_code_suffices(&self, change: &CommitDiff, tests: &CommitTests) -> Result<(), Failure> {
        let fix = || change.paths.iter().filter(|path| !paths::is_test(path));
        let code = || fix().filter(|path| paths::is_program(path) && !paths::is_manifest(path));
        // Another solution would list its own source files.
        let lists_code = |manifest: &str| {
            let mut stems = code().filter_map(|path| path.rsplit('/').next()?.split_once('.')).map(|(stem, _)| stem);
            stems.any(|stem| change.added_to(manifest).any(|line| line.contains(&format!("{stem}."))))
        };
        let manifest = fix().find(|path| paths::is_manifest(path) && !tests.files.contains(path) && !lists_code(path));
        match manifest.filter(|_| code().next().is_some()) {
            Some(path) if tests.score(&self.run(tests, Applied::Code).await?).0 < 1.0 => {
                Err(skipped(Skip::Unfair, format!("they need its change to {path}"), String::new()))
            }
            _ => Ok(()),
        }
    }

    /// A sample that lies among the tests can stop a runner. This finds the files in which it finds tests, or else tries
    /// the whole suite, and gives their results with the fix.
    async fn files_that_load(
        &self,
        tests: &CommitTests,
        files: Vec<String>,
    ) -> Result<Option<(CommitTests, Results)>, Failure> {
        let with = |files: Vec<String>| CommitTests { run: Some(files), ..tests.clone() };
        let mut loading = Vec::new();
        for file in files.iter().filter(|_| (2..=MOST_TRIED_ALONE).contains(&files.len())) {
            loading.extend(
                (!self.run(&with(vec![file.clone()]), Applied::Fix).await?.passed.is_empty()).then(|| file.clone()),
            );
        }
        if loading.is_empty() && files.iter().any(|it| paths::is_named_as_a_test(it)) {
            return Ok(None);
        }
        let other = with(loading);
        let results = self.run(&other, Applied::Fix).await?;
        Ok((!results.passed.is_empty()).then_some((other, results)))
    }
}

/// Sorts the tests by what the fix does to them. The error has a test that fails with it, if any is named.
fn name_tests<'r>(
    mut tests: CommitTests,
    change: &CommitDiff,
    before: &Results,
    after: &'r Results,
) -> Result<CommitTests, Option<&'r String>> {
    if after.passed.is_empty() {
        tests.fail_to_pass = if before.failed_to_load() { BTreeSet::new() } else { before.failed.clone() };
        return if after.is_success { Ok(tests) } else { Err(after.failed.first()) };
    }
    let is_new = |name: &String| {
        code_words(name.rsplit("::").next().unwrap_or(name)).any(|word| change.new_words.contains(word))
    };
    let broken = after.failed.iter().find(|name| is_new(name) || before.passed.contains(*name));
    if broken.is_some() || (!after.is_success && after.failed.is_empty()) {
        return Err(broken);
    }
    let turned: Vec<&String> = after.passed.difference(&before.passed).collect();
    // Where the new tests did not even compile, all the old ones turn too, and are no part of the task.
    let own: Vec<&String> =
        turned.iter().copied().filter(|name| before.failed.contains(*name) || is_new(name)).collect();
    tests.fail_to_pass = if own.is_empty() { turned } else { own }.into_iter().cloned().collect();
    tests.ignored = after.failed.clone();
    tests.pass_to_pass = Some(after.passed.len() - tests.fail_to_pass.len());
    match (tests.fail_to_pass.is_empty(), after.is_success) {
        // What failed is something that names no tests, such as a type check.
        (true, true) => Ok(CommitTests { pass_to_pass: None, ..tests }),
        (true, false) => Err(after.failed.first()),
        (false, _) => Ok(tests),
    }
}

/// A flaky test that the fix has nothing to do with need not cost a task.
fn without_flakes(mut tests: CommitTests, one: &Results, other: &Results) -> CommitTests {
    let flaky = one.passed.symmetric_difference(&other.passed).filter(|name| !tests.fail_to_pass.contains(*name));
    tests.ignored.extend(flaky.cloned().collect::<Vec<String>>());
    let steady = one.passed.iter().filter(|name| !tests.ignored.contains(*name) && !tests.fail_to_pass.contains(*name));
    let steady = steady.filter(|name| !tests.unfair.contains_key(*name));
    CommitTests { pass_to_pass: tests.pass_to_pass.map(|_| steady.count()), ..tests.clone() }
}
