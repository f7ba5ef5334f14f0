//! Finding out whether a commit's tests fail without its fix and pass with it.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::Instant;

use super::change::words;
use super::{CommitDiff, Recipe, Skip};
use crate::error::Error;
use crate::model::Scene;
use crate::workspace::hidden::{CommitTests, Results};
use crate::workspace::{CheckOutcome, Depot, Start};

/// Runs tests in the same workspaces and sandbox as rollouts get, so that a task which passes here can be passed there.
pub struct TestRunner {
    pub depot: Rc<Depot>,
    pub recipe: Recipe,
    pub without: Vec<String>,
    /// For all the test runs of one commit. A setup is shared, and does not count.
    pub time_limit: Duration,
}

pub enum Failure {
    /// With what the command printed, where that says why.
    Skipped(Skip, String),
    /// No commit can be tried until a person acts.
    Broken(Error),
}

impl From<Skip> for Failure {
    fn from(skip: Skip) -> Self {
        Self::Skipped(skip, String::new())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

impl TestRunner {
    pub async fn try_commit(&self, change: &CommitDiff) -> Result<CommitTests, Failure> {
        let start = Start {
            commit: Some(change.from.to_string()),
            without: self.without.clone(),
            setup: self.recipe.setup.clone(),
            ..Start::default()
        };
        let scene = Scene {
            start: Some(start),
            depot: Some(self.depot.clone()),
            sandbox: self.depot.sandbox.clone(),
            ..Scene::default()
        };
        scene.prepare().await.map_err(|error| Failure::Skipped(Skip::SetupFails, error.message))?;
        let tests = CommitTests {
            command: self.recipe.test.clone(),
            from: change.to.to_string(),
            files: change.test_files.clone(),
            ..CommitTests::default()
        };
        let deadline = Instant::now() + self.time_limit;
        let run = async |is_fixed: bool| run_tests(&scene, &tests, is_fixed, deadline).await;

        let (before, _) = run(false).await?;
        if before.is_success && before.failed.is_empty() {
            return Err(Skip::PassesBefore.into());
        }
        let (after, printed) = run(true).await?;
        let first =
            name_tests(tests.clone(), change, &before, &after).map_err(|skip| Failure::Skipped(skip, printed))?;
        let (before_again, _) = run(false).await?;
        let (after_again, _) = run(true).await?;
        let tests = without_flakes(first, &after, &after_again);
        match [&before, &after, &before_again, &after_again].map(|results| tests.score(results).0) {
            [0.0, 1.0, 0.0, 1.0] => Ok(tests),
            _ => Err(Skip::Flaky.into()),
        }
    }
}

async fn run_tests(
    scene: &Scene,
    tests: &CommitTests,
    is_fixed: bool,
    deadline: Instant,
) -> Result<(Results, String), Failure> {
    match scene.test_commit(tests, is_fixed, deadline.saturating_duration_since(Instant::now())).await? {
        CheckOutcome::Ended { is_success, printed } => Ok((Results::read(&printed, is_success), printed)),
        CheckOutcome::TimedOut => Err(Skip::TooSlow.into()),
        CheckOutcome::Fault(reason) => Err(Failure::Skipped(Skip::CannotRun, format!("the test command {reason}"))),
    }
}

/// Sorts the tests by what the fix does to them.
fn name_tests(
    mut tests: CommitTests,
    change: &CommitDiff,
    before: &Results,
    after: &Results,
) -> Result<CommitTests, Skip> {
    if after.passed.is_empty() {
        tests.fail_to_pass = if before.failed_to_load() { BTreeSet::new() } else { before.failed.clone() };
        return if after.is_success { Ok(tests) } else { Err(Skip::FailsAfter) };
    }
    let is_new =
        |name: &String| words(name.rsplit("::").next().unwrap_or(name)).any(|word| change.new_words.contains(word));
    if after.failed.iter().any(|name| is_new(name) || before.passed.contains(name))
        || (!after.is_success && after.failed.is_empty())
    {
        return Err(Skip::FailsAfter);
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
        (true, false) => Err(Skip::FailsAfter),
        (false, _) => Ok(tests),
    }
}

/// A flaky test that the fix has nothing to do with need not cost a task.
fn without_flakes(mut tests: CommitTests, one: &Results, other: &Results) -> CommitTests {
    let flaky = one.passed.symmetric_difference(&other.passed).filter(|name| !tests.fail_to_pass.contains(*name));
    tests.ignored.extend(flaky.cloned().collect::<Vec<String>>());
    let steady = one.passed.iter().filter(|name| !tests.ignored.contains(*name) && !tests.fail_to_pass.contains(*name));
    CommitTests { pass_to_pass: tests.pass_to_pass.map(|_| steady.count()), ..tests.clone() }
}
