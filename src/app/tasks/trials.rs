//! Running the tests of the commits that may be fixes.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};

use super::recipe::RecipeRequest;
use super::search::{Found, METHOD};
use crate::error::Result;
use crate::history::{
    CommitDiff, Failure, Lead, LeadKind, MiningLog, MiningResult, NewNames, Recipe, Skip, Skipped, TestRunner,
};
use crate::redact::redact;
use crate::report::{self, figures};
use crate::text::{count, digest, one_line};
use crate::workspace::hidden::CommitTests;

pub struct Trials<'a> {
    pub(super) request: &'a RecipeRequest<'a>,
    /// What each commit is tried with first.
    pub(super) recipes: &'a [Recipe],
    pub(super) runner: TestRunner,
    pub(super) journal: &'a MiningLog,
    pub(super) jobs: usize,
}

/// A commit whose tests are worth running.
pub(super) struct Candidate {
    pub change: CommitDiff,
    pub position: usize,
    pub recipe: Recipe,
}

impl Trials<'_> {
    pub(super) async fn run(&self, candidates: Vec<Candidate>, found: &mut Found) -> Result<()> {
        let failed = self.try_all(candidates, found).await?;
        self.retry_with_own_commands(failed, found).await
    }

    async fn retry_with_own_commands(&self, failed: Vec<Candidate>, found: &mut Found) -> Result<()> {
        let with_own = |it: Candidate| {
            let recipe = self.request.of_commit(&it.change).filter(|own| !own.lines().eq(it.recipe.lines()))?;
            Some(Candidate { recipe, ..it })
        };
        let candidates: Vec<Candidate> = failed.into_iter().filter_map(with_own).collect();
        if candidates.is_empty() {
            return Ok(());
        }
        report::note(&format!(
            "for {} that failed, the files of the day suggest other commands:",
            count(candidates.len(), "commit")
        ));
        let recipes = BTreeSet::from_iter(candidates.iter().map(|it| &it.recipe));
        if !self.request.show_and_trust(&Vec::from_iter(recipes)).await? {
            found.untrusted = candidates.len();
            return Ok(());
        }
        candidates.iter().for_each(|it| found.unskip(it.change.to));
        self.try_all(candidates, found).await.map(drop)
    }

    /// In the journal. More time may cure a slow commit, and another toolchain one whose own fix fails.
    fn key(&self, candidate: &Candidate, skip: Option<Skip>) -> String {
        digest(&(
            candidate.change.to.to_string(),
            METHOD,
            &candidate.recipe,
            &self.runner.depot.sandbox,
            (skip == Some(Skip::TooSlow)).then_some(self.runner.time_limit),
            (skip == Some(Skip::FailsAfter)).then(|| std::env::var_os("PATH")),
        ))
    }

    /// Returns those for which other commands might work.
    async fn try_all(&self, candidates: Vec<Candidate>, found: &mut Found) -> Result<Vec<Candidate>> {
        let earlier = |it: &Candidate| {
            [None, Some(Skip::TooSlow), Some(Skip::FailsAfter)]
                .into_iter()
                .find_map(|skip| self.journal.find(&self.key(it, skip)))
        };
        let (mut untried, mut failed) = (Vec::new(), Vec::new());
        for candidate in candidates {
            match earlier(&candidate) {
                Some(MiningResult::Fix(tests)) => found.leads.push(self.lead(candidate, tests.clone())?),
                Some(MiningResult::Skipped(skip, cause)) => {
                    found.skip(candidate.change.to, *skip, cause);
                    failed.extend(skip.may_be_the_commands_fault().then_some(candidate));
                }
                _ => untried.push(candidate),
            }
        }
        found.untried += untried.len();
        if self.request.is_dry_run || untried.is_empty() {
            return Ok(failed);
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
            (self.runner.try_commit(&it.change, &it.recipe, &show_step).await, it)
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
                    self.journal.note(self.key(&candidate, None), MiningResult::Fix(tests.clone()))?;
                    let left_out = tests.unfair.first_key_value().map(|(name, reason)| {
                        format!(", without {}\n      {name}: {reason}", count(tests.unfair.len(), "test"))
                    });
                    found.leads.push(self.lead(candidate, tests)?);
                    format!("kept{}", left_out.unwrap_or_default())
                }
                Err(Failure::Broken(error)) => return Err(error),
                Err(Failure::Skipped(skipped)) => {
                    let skip = skipped.skip;
                    let [cause, said] = [&skipped.cause, &skipped.printed].map(|it| redact(it));
                    if !skipped.may_be_chance() {
                        unsettled.push((self.key(&candidate, Some(skip)), MiningResult::Skipped(skip, cause.clone())));
                    }
                    failed.extend(skip.may_be_the_commands_fault().then_some(candidate));
                    found.complaint = found.complaint.take().or((!said.is_empty()).then_some((commit, said)));
                    found.skip(commit, skip, &cause);
                    format!("{}\n      {cause}", skip.words()).trim_end().to_owned()
                }
            };
            for (key, result) in unsettled.extract_if(.., |_| has_worked) {
                self.journal.note(key, result)?;
            }
            found.untried -= 1;
            let subject = one_line(self.request.repo.commit(commit)?.message.lines().next().unwrap_or_default(), 60);
            bar.inc(1);
            bar.suspend(|| report::note(&format!("  {} {subject}: {verdict}", figures::short(&commit.to_string()))));
        }
        bar.finish_and_clear();
        Ok(failed)
    }

    fn lead(&self, Candidate { change, position, recipe }: Candidate, tests: CommitTests) -> Result<Lead> {
        let message = change.message(self.request.repo)?;
        let (setup, names) = (recipe.setup, NewNames::of(self.request.repo, &change)?);
        let kind = LeadKind::Fix { tests: Box::new(tests), setup, test_patch: change.test_patch, names };
        Ok(Lead { source: change.to, start: change.from, position, message, reference: change.patch, kind })
    }
}
