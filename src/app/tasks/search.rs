//! Going through commits for those that can be tasks.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::git::{Id, Repo, ReviewComment};
use crate::history::{CommitDiff, Failure, Lead, LeadKind, MiningLog, MiningResult, Skip, TestRunner, reviews_of};
use crate::process::stop_requested;
use crate::report::{self, figures};
use crate::text::{count, digest, one_line};
use crate::workspace::hidden::CommitTests;

pub struct Search<'a> {
    pub repo: &'a Repo,
    pub journal: &'a MiningLog,
    pub test_runner: Option<TestRunner>,
    pub wants_fixes: bool,
    pub wants_reviews: bool,
    /// Whether a task of this id was made before.
    pub is_known: &'a dyn Fn(&str) -> bool,
    pub jobs: usize,
    pub is_dry_run: bool,
    pub max_time: Option<Duration>,
}

#[derive(Default)]
pub struct Found {
    /// The oldest first.
    pub leads: Vec<Lead>,
    pub skipped: BTreeMap<Skip, Vec<Id>>,
    pub known: usize,
    pub untried: usize,
    /// What a command printed at one commit where it failed.
    pub complaint: Option<(Id, String)>,
}

/// A commit whose tests are worth running.
struct Candidate {
    change: CommitDiff,
    position: usize,
}

impl Search<'_> {
    pub async fn run(&self, commits: &[Id]) -> Result<Found> {
        let mut found = Found::default();
        let work = async {
            let candidates = self.read(commits, &mut found).await?;
            self.try_all(candidates, &mut found).await
        };
        // Dropping the work ends the tests that it started.
        tokio::select! {
            done = tokio::time::timeout(self.max_time.unwrap_or(Duration::MAX), work) => done.unwrap_or(Ok(()))?,
            () = stop_requested() => return Err(Error::interrupted().hint("the same command goes on from here")),
        }
        found.leads.sort_by_key(|lead| lead.position);
        Ok(found)
    }

    /// Does all that runs no test.
    async fn read(&self, commits: &[Id], found: &mut Found) -> Result<Vec<Candidate>> {
        let line = self.repo.first_parents(&commits[0].to_string())?;
        let places: HashMap<Id, usize> = line.iter().enumerate().map(|(at, id)| (*id, at)).collect();
        let mut candidates = Vec::new();
        let mut asks_forge = !self.is_dry_run;
        for (at, id) in commits.iter().enumerate() {
            // The cap on time and Ctrl-C get their turn here.
            found.untried = candidates.len() + commits.len() - at;
            tokio::task::yield_now().await;
            let earlier = places.get(id).map_or(&[][..], |at| &line[at + 1..]);
            let Some(parent) = earlier.first() else {
                found.skipped.entry(Skip::NoParent).or_default().push(*id);
                continue;
            };
            let change = CommitDiff::between(self.repo, *parent, *id)?;
            let message = self.repo.commit(*id)?.message;
            if self.wants_reviews && (self.is_known)(&Lead::id_of("review", *id)) {
                found.known += 1;
            } else if self.wants_reviews {
                let comments = self.comments(*id, &message, &mut asks_forge).await?;
                found.leads.extend(reviews_of(self.repo, &change, earlier, comments)?);
            }
            match change.flaw(&message).or(self.test_runner.is_none().then_some(Skip::NoTestCommand)) {
                _ if !self.wants_fixes => {}
                _ if (self.is_known)(&Lead::id_of("fix", *id)) => found.known += 1,
                Some(skip) => found.skipped.entry(skip).or_default().push(*id),
                None => candidates.push(Candidate { change, position: earlier.len() }),
            }
        }
        found.untried = 0;
        Ok(candidates)
    }

    async fn comments(&self, commit: Id, message: &str, asks_forge: &mut bool) -> Result<Vec<ReviewComment>> {
        let key = format!("comments on {commit}");
        if let Some(MiningResult::Comments(comments)) = self.journal.find(&key) {
            return Ok(comments.clone());
        }
        match if *asks_forge { self.repo.review_of(message).await } else { None } {
            Some(Ok(comments)) => {
                return self.journal.note(key, MiningResult::Comments(comments.clone())).map(|()| comments);
            }
            Some(Err(said)) => {
                report::warn(&format!("{said}. Reviewers' comments are left out"));
                *asks_forge = false;
            }
            None => {}
        }
        Ok(Vec::new())
    }

    async fn try_all(&self, candidates: Vec<Candidate>, found: &mut Found) -> Result<()> {
        let Some(test_runner) = &self.test_runner else { return Ok(()) };
        let key = |it: &Candidate, skip: Option<Skip>| {
            digest(&(
                it.change.to.to_string(),
                &test_runner.recipe,
                &test_runner.depot.sandbox,
                (skip == Some(Skip::TooSlow)).then_some(test_runner.time_limit),
            ))
        };
        let earlier =
            |it: &Candidate| self.journal.find(&key(it, None)).or(self.journal.find(&key(it, Some(Skip::TooSlow))));
        let mut untried = Vec::new();
        for candidate in candidates {
            match earlier(&candidate) {
                Some(MiningResult::Fix(tests)) => found.leads.push(self.lead(test_runner, candidate, tests.clone())?),
                Some(MiningResult::Skipped(skip)) => found.skipped.entry(*skip).or_default().push(candidate.change.to),
                _ => untried.push(candidate),
            }
        }
        found.untried = untried.len();
        if self.is_dry_run || untried.is_empty() {
            return Ok(());
        }
        report::note(&format!("running the tests of {}, {} at a time", count(untried.len(), "commit"), self.jobs));
        let style = ProgressStyle::with_template("{spinner:.cyan} {pos}/{len} commits, {elapsed}, about {eta} left");
        let bar = ProgressBar::new(untried.len() as u64).with_style(style.expect("a valid template"));
        bar.enable_steady_tick(Duration::from_millis(120));
        let trials = stream::iter(untried).map(async |it| (test_runner.try_commit(&it.change).await, it));
        let mut trials = std::pin::pin!(trials.buffer_unordered(self.jobs));
        // Until these commands have worked once, a failure may be the machine's, and so it settles nothing.
        let mut has_worked = false;
        let mut unsettled = Vec::new();
        while let Some((result, candidate)) = trials.next().await {
            let commit = candidate.change.to;
            has_worked |= matches!(result, Ok(_) | Err(Failure::Skipped(Skip::PassesBefore | Skip::Flaky, _)));
            let verdict = match result {
                Ok(tests) => {
                    self.journal.note(key(&candidate, None), MiningResult::Fix(tests.clone()))?;
                    found.leads.push(self.lead(test_runner, candidate, tests)?);
                    "kept"
                }
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Skipped(skip, said)) => {
                    // A setup mostly fails for want of a network.
                    if !matches!(skip, Skip::SetupFails | Skip::CannotRun) {
                        unsettled.push((key(&candidate, Some(skip)), skip));
                    }
                    found.complaint = found.complaint.take().or((!said.is_empty()).then_some((commit, said)));
                    found.skipped.entry(skip).or_default().push(commit);
                    skip.words()
                }
            };
            for (key, skip) in unsettled.extract_if(.., |_| has_worked) {
                self.journal.note(key, MiningResult::Skipped(skip))?;
            }
            found.untried -= 1;
            let subject = one_line(self.repo.commit(commit)?.message.lines().next().unwrap_or_default(), 60);
            bar.inc(1);
            bar.suspend(|| report::note(&format!("  {} {subject}: {verdict}", figures::short(&commit.to_string()))));
        }
        bar.finish_and_clear();
        Ok(())
    }

    fn lead(
        &self,
        test_runner: &TestRunner,
        Candidate { change, position }: Candidate,
        tests: CommitTests,
    ) -> Result<Lead> {
        let message = change.message(self.repo)?;
        let kind = LeadKind::Fix { tests, setup: test_runner.recipe.setup.clone(), test_patch: change.test_patch };
        Ok(Lead { source: change.to, start: change.from, position, message, reference: change.patch, kind })
    }
}
