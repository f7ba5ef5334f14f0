//! Going through commits for those that can be tasks.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::trials::{Candidate, Trials};
use crate::error::{Error, Result};
use crate::git::{Id, Repo, Review, ReviewComment};
use crate::history::{CommitDiff, Lead, MiningLog, MiningResult, Recipe, Skip, reviews_of};
use crate::process::stop_requested;
use crate::report;
use crate::text::count;

/// Raise it when commits are judged otherwise, so that they are tried again.
pub(super) const METHOD: u32 = 3;
const MOST_FORGE_FAILURES: usize = 3;

pub struct Search<'a> {
    pub repo: &'a Repo,
    pub journal: &'a MiningLog,
    /// With none, no test is run.
    pub trials: Option<Trials<'a>>,
    pub wants_fixes: bool,
    pub wants_reviews: bool,
    /// Whether a task of this id was made before.
    pub is_known: &'a dyn Fn(&str) -> bool,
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
    /// Skipped commits whose own files suggest other commands, which are not trusted.
    pub untrusted: usize,
    /// What a command printed at one commit where it failed.
    pub complaint: Option<(Id, String)>,
}

impl Found {
    pub(super) fn skip(&mut self, commit: Id, skip: Skip, cause: &str) {
        self.skipped.entry(skip).or_default().push(commit);
        self.causes.extend((!cause.is_empty()).then(|| (commit, cause.to_owned())));
    }

    pub(super) fn unskip(&mut self, commit: Id) {
        self.skipped.values_mut().for_each(|commits| commits.retain(|it| *it != commit));
        self.skipped.retain(|_, commits| !commits.is_empty());
        self.causes.remove(&commit);
        self.complaint.take_if(|(own, _)| *own == commit);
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

impl Search<'_> {
    pub async fn run(&self, commits: &[Id]) -> Result<Found> {
        let mut found = Found::default();
        let work = async {
            let candidates = self.read(commits, &mut found).await?;
            match &self.trials {
                Some(trials) => trials.run(candidates, &mut found).await,
                None => Ok(()),
            }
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
                found.skip(*id, Skip::NoParent, "");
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
            let recipe = self.trials.as_ref().and_then(|it| Recipe::for_tests(it.recipes, &change.test_files)).cloned();
            match change.flaw(&message).map_or(recipe.ok_or(Skip::NoTestCommand), Err) {
                _ if !self.wants_fixes => {}
                _ if (self.is_known)(&Lead::id_of("fix", *id)) => found.known += 1,
                Err(skip) => found.skip(*id, skip, ""),
                Ok(recipe) => candidates.push(Candidate { change, position: earlier.len(), recipe }),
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
}
