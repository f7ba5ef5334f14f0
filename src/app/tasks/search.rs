//! Going through commits for those that can be tasks.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

use crate::error::{Error, Result};
use crate::git::{Id, Repo, Review, ReviewComment};
use crate::history::{
    CommitDiff, Failure, Lead, LeadKind, MiningLog, MiningResult, NewNames, Skip, Skipped, TestRunner, reviews_of,
};
use crate::process::stop_requested;
use crate::redact::redact;
use crate::report::{self, figures};
use crate::text::{count, digest, one_line};
use crate::workspace::hidden::CommitTests;

/// Raise it when commits are judged otherwise, so that they are tried again.
const METHOD: u32 = 2;
const MOST_FORGE_FAILURES: usize = 3;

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
    /// The test and the error for which a commit was skipped.
    pub causes: HashMap<Id, String>,
    pub known: usize,
    pub untried: usize,
    /// What a command printed at one commit where it failed.
    pub complaint: Option<(Id, String)>,
}

impl Found {
    fn skip(&mut self, commit: Id, skip: Skip, cause: &str) {
        self.skipped.entry(skip).or_default().push(commit);
        self.causes.extend((!cause.is_empty()).then(|| (commit, cause.to_owned())));
    }
}

/// How the questions about pull requests have gone.
#[derive(Default)]
struct Forge {
    has_answered: bool,
    failures_in_a_row: usize,
    /// Their keys in the journal. They are settled only once the forge has shown that it can see the repository.
    not_found: Vec<String>,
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
        let mut forge = Forge::default();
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
                let comments = self.comments(*id, &message, &mut forge).await?;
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
        if forge.has_answered {
            forge
                .not_found
                .into_iter()
                .try_for_each(|key| self.journal.note(key, MiningResult::Comments(Vec::new())))?;
        } else if !forge.not_found.is_empty() {
            let asked = count(forge.not_found.len(), "pull request");
            report::warn(&format!(
                "the forge found none of {asked}, so reviewers' comments are left out; check `gh auth status`"
            ));
        }
        Ok(candidates)
    }

    async fn comments(&self, commit: Id, message: &str, forge: &mut Forge) -> Result<Vec<ReviewComment>> {
        let key = format!("comments on {commit}, by method {METHOD}");
        if let Some(MiningResult::Comments(comments)) = self.journal.find(&key) {
            forge.has_answered = true;
            return Ok(comments.clone());
        }
        let asks = !self.is_dry_run && forge.failures_in_a_row < MOST_FORGE_FAILURES;
        match if asks { self.repo.review_of(message).await } else { None } {
            Some(Review::Comments(comments)) => {
                (forge.has_answered, forge.failures_in_a_row) = (true, 0);
                return self.journal.note(key, MiningResult::Comments(comments.clone())).map(|()| comments);
            }
            Some(Review::NotFound) => forge.not_found.push(key),
            Some(Review::Failed(said)) => {
                report::warn_once(&format!("{said}. Reviewers' comments are left out"));
                forge.failures_in_a_row += 1;
            }
            None => {}
        }
        Ok(Vec::new())
    }

    async fn try_all(&self, candidates: Vec<Candidate>, found: &mut Found) -> Result<()> {
        let Some(test_runner) = &self.test_runner else { return Ok(()) };
        // More time may cure a slow commit, and another toolchain one whose own fix fails.
        let key = |it: &Candidate, skip: Option<Skip>| {
            digest(&(
                it.change.to.to_string(),
                METHOD,
                test_runner.recipe_for(&it.change),
                &test_runner.depot.sandbox,
                (skip == Some(Skip::TooSlow)).then_some(test_runner.time_limit),
                (skip == Some(Skip::FailsAfter)).then(|| std::env::var_os("PATH")),
            ))
        };
        let earlier = |it: &Candidate| {
            [None, Some(Skip::TooSlow), Some(Skip::FailsAfter)]
                .into_iter()
                .find_map(|skip| self.journal.find(&key(it, skip)))
        };
        let mut untried = Vec::new();
        for candidate in candidates {
            match earlier(&candidate) {
                Some(MiningResult::Fix(tests)) => found.leads.push(self.lead(test_runner, candidate, tests.clone())?),
                Some(MiningResult::Skipped(skip, cause)) => found.skip(candidate.change.to, *skip, cause),
                _ => untried.push(candidate),
            }
        }
        found.untried = untried.len();
        if self.is_dry_run || untried.is_empty() {
            return Ok(());
        }
        report::note(&format!("running the tests of {}, {} at a time", count(untried.len(), "commit"), self.jobs));
        let style = ProgressStyle::with_template(
            "{spinner:.cyan} {pos}/{len} commits, {elapsed}, about {eta} left; {wide_msg}",
        );
        let bar = ProgressBar::new(untried.len() as u64).with_style(style.expect("a valid template"));
        bar.enable_steady_tick(Duration::from_millis(120));
        let trials = stream::iter(untried).map(async |it| {
            let show_step =
                |step: &str| bar.set_message(format!("{}: {step}", figures::short(&it.change.to.to_string())));
            (test_runner.try_commit(&it.change, &show_step).await, it)
        });
        let mut trials = std::pin::pin!(trials.buffer_unordered(self.jobs));
        // Until these commands have worked once, a failure may be the machine's, and so it settles nothing.
        let mut has_worked = false;
        let mut unsettled = Vec::new();
        while let Some((result, candidate)) = trials.next().await {
            let commit = candidate.change.to;
            has_worked |= matches!(
                result,
                Ok(_) | Err(Failure::Skipped(Skipped { skip: Skip::PassesBefore | Skip::Flaky | Skip::Unfair, .. }))
            );
            let verdict = match result {
                Ok(tests) => {
                    self.journal.note(key(&candidate, None), MiningResult::Fix(tests.clone()))?;
                    let left_out = tests.unfair.first_key_value().map(|(name, reason)| {
                        format!(", without {}\n      {name}: {reason}", count(tests.unfair.len(), "test"))
                    });
                    found.leads.push(self.lead(test_runner, candidate, tests)?);
                    format!("kept{}", left_out.unwrap_or_default())
                }
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Skipped(Skipped { skip, cause, printed })) => {
                    let [cause, said] = [cause, printed].map(|it| redact(&it));
                    // A setup mostly fails for want of a network.
                    if !matches!(skip, Skip::SetupFails | Skip::CannotRun) {
                        unsettled.push((key(&candidate, Some(skip)), MiningResult::Skipped(skip, cause.clone())));
                    }
                    found.complaint = found.complaint.take().or((!said.is_empty()).then_some((commit, said)));
                    found.skip(commit, skip, &cause);
                    format!("{}\n      {cause}", skip.words()).trim_end().to_owned()
                }
            };
            for (key, result) in unsettled.extract_if(.., |_| has_worked) {
                self.journal.note(key, result)?;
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
        let (setup, names) = (test_runner.recipe_for(&change).setup.clone(), NewNames::of(self.repo, &change)?);
        let kind = LeadKind::Fix { tests: Box::new(tests), setup, test_patch: change.test_patch, names };
        Ok(Lead { source: change.to, start: change.from, position, message, reference: change.patch, kind })
    }
}
