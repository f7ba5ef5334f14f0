//! Scoring a program's work by a task's hidden tests. A failure counts only where the real fix would not have shared it.

use std::time::Duration;

use super::{LONGEST_TEXT, Layout, Scene};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::redact::redact;
use crate::skill::bundle;
use crate::text::{clip, digest, one_line};
use crate::workspace::hidden::{Applied, CommitTests, HiddenTests, TestRun, Tested, paths, restore};
use crate::workspace::{Depot, Start, Workspace};

/// One failure of the real fix may be chance. After this many, no further rollout of its task is paid for.
const MOST_FAILURES: usize = 2;

/// What is known of a task's real fix, on this machine and in this command.
#[derive(Clone)]
pub enum RealFix {
    Passes,
    Fails { times: usize, reason: String },
}

impl Scene {
    fn start_commit(&self) -> Result<(&Depot, &Start, Id)> {
        let lacking = || Error::usage("its hidden tests need a `commit`");
        let (depot, start) = self.started().ok_or_else(lacking)?;
        Ok((depot, start, start.commit.as_ref().ok_or_else(lacking)?.parse()?))
    }

    fn real_fix(&self) -> Option<RealFix> {
        self.depot.as_ref()?.real_fixes.borrow().get(&digest(&(&self.start, &self.hidden_tests))).cloned()
    }

    fn note_real_fix(&self, result: RealFix) {
        let key = digest(&(&self.start, &self.hidden_tests));
        self.depot.iter().for_each(|depot| _ = depot.real_fixes.borrow_mut().insert(key.clone(), result.clone()));
    }

    pub(super) fn ensure_passable(&self) -> Result<()> {
        match self.real_fix() {
            Some(RealFix::Fails { times: MOST_FAILURES.., reason }) => Err(Error::unmeasured(reason)),
            _ => Ok(()),
        }
    }

    /// Lays in its hidden tests and runs them. `changed` is what was done to the workspace.
    pub async fn test(
        &self,
        workspace: &Workspace,
        changed: &[String],
        limit: Duration,
    ) -> Result<Option<Tested>, String> {
        let tested = match &self.hidden_tests {
            None => return Ok(None),
            Some(HiddenTests::Harbor(verifier)) => {
                verifier.test(workspace, &self.evals, self.has_network, limit).await?
            }
            Some(HiddenTests::Commit(tests)) => self.score(tests, workspace, changed, limit).await?,
        };
        Ok(Some(Tested { output: clip(&redact(&tested.output), LONGEST_TEXT), ..tested }))
    }

    async fn score(
        &self,
        tests: &CommitTests,
        workspace: &Workspace,
        changed: &[String],
        limit: Duration,
    ) -> Result<Tested, String> {
        let laid =
            self.start_commit().and_then(|(depot, _, start)| tests.lay_in(&depot.repo, start, changed, workspace));
        laid.map_err(|error| format!("the hidden tests cannot be laid in: {error}"))?;
        let tested = match tests.run(workspace, self.has_network, limit).await {
            TestRun::Ended(results) => tests.tested(&results),
            TestRun::Fault(reason) => return Err(format!("the test command {reason}")),
            TestRun::TimedOut => {
                // An agent can write a loop that never ends. But a cold build or a busy machine is slow for the real fix too.
                let tried = self.try_real_fix(tests, limit / 2).await;
                tried.map_err(|reason| format!("the hidden tests timed out, and {reason}"))?;
                return Ok(Tested { score: 0.0, output: "The tests did not end in time.".into() });
            }
        };
        match self.real_fix() {
            _ if tested.score >= 1.0 => self.note_real_fix(RealFix::Passes),
            Some(RealFix::Passes) => {}
            _ if self.has_real_fix => self.try_real_fix(tests, limit).await?,
            _ => {}
        }
        Ok(tested)
    }

    /// The error says why this machine cannot pass the task within the limit.
    async fn try_real_fix(&self, tests: &CommitTests, limit: Duration) -> Result<(), String> {
        let results = match self.test_commit(tests, Applied::Fix, limit).await.map_err(|error| error.message)? {
            TestRun::Ended(results) => results,
            TestRun::Fault(reason) => return Err(format!("with the real fix, the test command {reason}")),
            TestRun::TimedOut => return Err("they are slow with the real fix too; raise --timeout".into()),
        };
        let tested = tests.tested(&results);
        if !self.has_real_fix || tested.score >= 1.0 {
            self.note_real_fix(RealFix::Passes);
            return Ok(());
        }
        let reason = format!(
            "the hidden tests fail here even with the real fix: {}",
            one_line(&clip(&redact(&tested.output), 400), 420)
        );
        let earlier = if let Some(RealFix::Fails { times, .. }) = self.real_fix() { times } else { 0 };
        self.note_real_fix(RealFix::Fails { times: earlier + 1, reason: reason.clone() });
        Err(reason)
    }

    /// Runs some tests in a new workspace, with so much of the rest of their commit.
    pub async fn test_commit(&self, tests: &CommitTests, applied: Applied, limit: Duration) -> Result<TestRun> {
        let (depot, start, commit) = self.start_commit()?;
        let site = self.open(&Layout::PLAIN).await?;
        // Tests may ask git about the project.
        site.baseline()?;
        let fix: Id = tests.from.parse()?;
        let touches = if applied == Applied::Nothing { Vec::new() } else { depot.repo.changes(commit, fix)? };
        let is_shown = |path: &String| !start.without.iter().any(|it| bundle::is_within(path, it));
        let is_applied = |path: &String| applied == Applied::Fix || !paths::is_manifest(path);
        let changed: Vec<String> =
            touches.into_iter().map(|touch| touch.path).filter(is_shown).filter(is_applied).collect();
        for path in &changed {
            restore(&depot.repo, fix, path, &site.workspace)?;
        }
        tests.lay_in(&depot.repo, commit, &changed, &site.workspace)?;
        Ok(tests.run(&site.workspace, self.has_network, limit).await)
    }
}
