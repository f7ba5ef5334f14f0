//! A branch that brings a trained version to the team, and its pull request.

use serde::Serialize;

use super::{Subject, delivery, revision};
use crate::error::{Error, Result};
use crate::git::{Id, Opening, PullRequest, Repo};
use crate::report;
use crate::store::{Own, git_path, names};
use crate::text::quoted;

pub struct ReviewRequest {
    /// None is the latest result.
    pub proposal: Option<String>,
    pub base: Option<String>,
    /// Whether to push it and open a pull request.
    pub pr: bool,
    pub remote: Option<String>,
}

#[derive(Default, Serialize)]
pub struct ReviewBranch {
    pub skill: String,
    /// None if the base has nothing to gain.
    pub branch: Option<String>,
    pub commit: Option<String>,
    pub base: String,
    pub version: String,
    pub label: String,
    pub title: String,
    pub body: String,
    /// Of the pull request, or of the page on which to open one.
    pub url: Option<String>,
    pub opened: bool,
    /// Whether the base has had the version, and taken it out.
    #[serde(skip)]
    pub is_reverted: bool,
}

impl ReviewRequest {
    pub fn apply(&self, subject: &Subject) -> Result<ReviewBranch> {
        let store = &subject.store;
        let skill = &subject.argument;
        let path = store.path.as_ref().ok_or_else(|| {
            Error::usage("the skill is in no repository, so there is no branch to review it on")
                .hint(format!("take the result with `git skillopt adopt {skill}`"))
        })?;
        let version = self
            .proposal
            .as_deref()
            .map_or_else(|| revision::latest(subject), |typed| revision::commit(subject, typed))?;
        let remote = store.repo.remote(self.remote.as_deref());
        let remote = if self.pr { Some(remote?) } else { remote.ok() };
        let target = store.target(self.base.as_deref(), remote.as_deref())?;
        let base = target.branch.as_deref().unwrap_or("HEAD");
        if self.pr && target.branch.is_none() {
            return Err(Error::usage("no branch is checked out, so the pull request has no target")
                .hint("name one with --base"));
        }

        let before = store.text_on(target.commit)?;
        let tip = target.commit.to_string();
        let own = before.clone().map_or_else(|| store.text(version), Ok)?;
        let branch = self.proposal.is_none().then_some(tip.as_str());
        let blend = store.blend(Own { text: &own, branch, is_copy: false }, version, &store.vetoed()?)?;
        let text = delivery::merged(subject, &blend, &format!("{base}:{path}"))?;
        let mut review = ReviewBranch {
            skill: store.name.clone(),
            base: base.to_owned(),
            version: version.to_string(),
            label: delivery::label(store, version)?,
            is_reverted: blend.is_reverted,
            ..ReviewBranch::default()
        };
        if before.as_deref() == Some(text) {
            return Ok(review);
        }
        let tasks = store.repo.root.as_ref().and_then(|root| git_path(root, &subject.skill.task_file()));
        if let Some(tasks) = tasks.filter(|_| subject.skill.task_file().exists())
            && store.repo.entry(target.commit, &tasks)?.is_none()
        {
            report::warn(&format!("{base} lacks {tasks}, so reviewers cannot measure this; commit it too"));
        }
        let message = delivery::message(store, version, &before.unwrap_or_default(), text, None)?;
        let (branch, commit) = store.open_review(&target, path, text, &message.whole())?;
        review = ReviewBranch { commit: Some(commit.to_string()), title: message.title, body: message.body, ..review };
        if let Some(remote) = remote.filter(|_| self.pr) {
            if target.is_ahead {
                report::warn(&format!("{base} has commits that {remote} lacks, and the pull request shows them too"));
            }
            review.open_pull_request(&store.repo, &remote, &branch, commit)?;
        }
        Ok(ReviewBranch { branch: Some(branch), ..review })
    }
}

impl ReviewBranch {
    fn open_pull_request(&mut self, repo: &Repo, remote: &str, branch: &str, commit: Id) -> Result<()> {
        if let Some(reason) = repo.push(remote, &[(names::of_branch(branch), Some(commit))])?.into_values().next() {
            return Err(Error::storage(format!("the branch is made, and could not be pushed: {reason}"))
                .hint(format!("try again with `git push {} {branch}`", quoted(remote))));
        }
        let request = PullRequest { remote, base: &self.base, head: branch, title: &self.title, body: &self.body };
        match repo.open_pull_request(&request)? {
            Opening::Opened(url) => {
                self.url = Some(url);
                self.opened = true;
            }
            Opening::ByHand { page, complaint } => {
                report::warn(&complaint.unwrap_or("neither gh nor glab is there to open the pull request".into()));
                self.url = page;
            }
        }
        Ok(())
    }
}
