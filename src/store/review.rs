//! Review branches. Each result gets a new one, and its landing is found by content, so a squash or a rebase shows too.

use std::collections::BTreeMap;

use serde::Serialize;

use super::best::VERDICT_TRAILER;
use super::blend::{changes, merge_around};
use super::{RunRecord, Store, names};
use crate::error::{Error, Result};
use crate::git::{Id, Repo};

/// Names the commit of the skill's own history that a commit of the person's brings.
pub(super) const VERSION_TRAILER: &str = "Skillopt-Version";
const TARGET_TRAILER: &str = "Skillopt-Target";
const REMOTES: &str = "refs/remotes/";
const MOST_REVIEWS: usize = 3;

/// The branch that a review is for.
pub struct Target {
    /// None on a detached HEAD with no usual branch.
    pub branch: Option<String>,
    pub commit: Id,
    /// Whether the remote lacks some of its commits, which a pull request would then show too.
    pub is_ahead: bool,
}

#[derive(Serialize)]
pub struct Review {
    pub branch: String,
    pub target: Option<String>,
    /// The remote that has the branch, if this clone has no local one.
    pub remote: Option<String>,
    /// Whether the remote's target has it. Where no remote has the target, the local one counts.
    pub landed: bool,
    /// Whether the local target has it.
    pub merged_locally: bool,
    /// Whether it brings `best` or the proposal that is on offer, and not a version that those have left behind.
    #[serde(skip)]
    pub is_latest: bool,
}

impl Store {
    fn reviews_ref(&self) -> String {
        format!("refs/heads/skillopt/{}/review/", self.name)
    }

    /// The branch that was named, or else the remote's default, the current one or a usual one that has the skill.
    pub fn target(&self, named: Option<&str>, remote: Option<&str>) -> Result<Target> {
        if let Some(named) = named {
            let name = remote.and_then(|remote| named.strip_prefix(remote)?.strip_prefix('/')).unwrap_or(named);
            return self.branch_tip(name, remote)?.ok_or_else(|| {
                Error::usage(format!("there is no branch called \"{named}\"")).hint("`git branch --all` lists them")
            });
        }
        let default = remote.map(|remote| self.repo.default_branch(remote)).transpose()?.flatten();
        let current = self.repo.current_branch()?.filter(|name| !names::is_ours(&format!("refs/heads/{name}")));
        let mut fallback = None;
        for name in default.into_iter().chain(current).chain(["main", "master"].map(String::from)) {
            match self.branch_tip(&name, remote)? {
                Some(target) if self.text_on(target.commit)?.is_some() => return Ok(target),
                target => fallback = fallback.or(target),
            }
        }
        let head = self.repo.resolve("HEAD")?.map(|commit| Target { branch: None, commit, is_ahead: false });
        fallback
            .or(head)
            .ok_or_else(|| Error::usage("this repository has no commit yet").hint("commit the skill first"))
    }

    /// The local branch, unless it is missing or behind the remote's.
    fn branch_tip(&self, name: &str, remote: Option<&str>) -> Result<Option<Target>> {
        let local = self.repo.read_ref(&format!("refs/heads/{name}"))?;
        let shared =
            remote.map(|remote| self.repo.read_ref(&format!("refs/remotes/{remote}/{name}"))).transpose()?.flatten();
        let own = local.filter(|local| shared.is_none_or(|shared| !self.repo.is_ancestor(*local, shared)));
        Ok(own.or(shared).map(|commit| Target {
            branch: Some(name.to_owned()),
            commit,
            is_ahead: own.and(shared).is_some(),
        }))
    }

    /// The end of the message of a commit that brings `version` to a branch of the person's.
    pub fn trailers(version: Id, label: &str) -> String {
        format!("{VERSION_TRAILER}: {version}\n{VERDICT_TRAILER}: {label}\n")
    }

    /// Makes a branch with one commit on the target, and returns its name and that commit.
    pub fn open_review(&self, target: &Target, path: &str, text: &str, message: &str) -> Result<(String, Id)> {
        let tree = self.tree_with_at(target.commit, path, &self.text_on(target.commit)?.unwrap_or_default(), text)?;
        // A repeat of the command makes no second branch.
        for (name, tip) in self.repo.refs(&self.reviews_ref())?.into_iter().rev().take(1) {
            let commit = self.repo.commit(tip)?;
            if commit.tree == tree
                && commit.parents == [target.commit]
                && commit.trailer(TARGET_TRAILER) == target.branch.as_deref()
            {
                return Ok((name["refs/heads/".len()..].to_owned(), tip));
            }
        }
        let trailer = target.branch.as_ref().map_or_else(String::new, |name| format!("{TARGET_TRAILER}: {name}\n"));
        let commit = self.repo.commit_as_person(tree, target.commit, &format!("{message}{trailer}"))?;
        let name = self.reviews_ref() + &RunRecord::new_id(jiff::Timestamp::now());
        self.advance(&name, None, commit)?;
        Ok((name["refs/heads/".len()..].to_owned(), commit))
    }

    pub(super) fn reviewed_versions(&self) -> Result<Vec<Id>> {
        let mut versions = Vec::new();
        for (_, tip) in self.repo.refs(&self.reviews_ref())? {
            let version = self.repo.commit(tip)?.trailer(VERSION_TRAILER).and_then(|id| id.parse().ok());
            versions.extend(version.filter(|version| self.repo.has(*version)));
        }
        Ok(versions)
    }

    /// The names of the skills that have a review on a remote.
    pub fn under_review(repo: &Repo) -> Result<Vec<String>> {
        Ok(repo
            .refs(REMOTES)?
            .iter()
            .filter_map(|(name, _)| Some(names::review_branch(name)?.skill.to_owned()))
            .collect())
    }

    /// The latest few, here or on a remote, the latest first.
    pub fn reviews(&self) -> Result<Vec<Review>> {
        let refs = [self.repo.refs(REMOTES)?, self.repo.refs(&self.reviews_ref())?].concat();
        let own = refs
            .iter()
            .filter_map(|(name, tip)| Some((names::review_branch(name).filter(|it| it.skill == self.name)?, *tip)));
        let by_branch: BTreeMap<String, _> = own.map(|(it, tip)| (it.branch, (it.remote, tip))).collect();
        by_branch
            .into_iter()
            .rev()
            .take(MOST_REVIEWS)
            .map(|(branch, (remote, tip))| self.review(branch, remote, tip))
            .collect()
    }

    fn review(&self, branch: String, remote: Option<&str>, tip: Id) -> Result<Review> {
        // A reviewer may have added commits on top of ours.
        let own = self.repo.latest_with(tip, VERSION_TRAILER)?.map(|own| self.repo.commit(own)).transpose()?;
        let target = own.as_ref().and_then(|own| own.trailer(TARGET_TRAILER)).map(str::to_owned);
        let version = own.as_ref().and_then(|own| own.trailer(VERSION_TRAILER)?.parse().ok());
        let is_latest =
            version.is_some() && [self.best()?, self.offer()?.map(|(_, proposal)| proposal)].contains(&version);
        let mut review = Review {
            branch,
            target,
            remote: remote.map(str::to_owned),
            landed: false,
            merged_locally: false,
            is_latest,
        };
        let Some(parent) = own.as_ref().and_then(|own| own.parents.first()) else {
            return Ok(review);
        };
        let before = self.text_on(*parent)?.unwrap_or_default();
        let after = self.text_on(tip)?.unwrap_or_default();
        let lineage = self.lineage(&self.reviewed_versions()?)?;
        let edits = changes(&lineage);
        let has_it = |tips: &[String]| -> Result<bool> {
            let since = format!("^{parent}");
            let revisions: Vec<&str> =
                [&since, "--ignore-missing"].into_iter().chain(tips.iter().map(String::as_str)).collect();
            for text in self.past_texts(&revisions, &after)? {
                if merge_around(&before, &text, &after, &edits)?.as_ref() == Some(&text) {
                    return Ok(true);
                }
            }
            Ok(false)
        };
        let is_target = |name: &String| name.splitn(4, '/').nth(3) == review.target.as_deref();
        let shared: Vec<String> =
            self.repo.refs(REMOTES)?.into_iter().map(|(name, _)| name).filter(is_target).collect();
        review.merged_locally = has_it(&[review.target.as_deref().map_or("HEAD".into(), names::of_branch)])?;
        review.landed = if shared.is_empty() { review.merged_locally } else { has_it(&shared)? };
        Ok(review)
    }
}
