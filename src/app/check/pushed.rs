//! Which commits are being pushed, and the refs that must not move as they would.

use super::finding::Finding;
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Repo};
use crate::skill::Severity;
use crate::store::names::{self, RefKind, Shared};

/// A commit and its ancestors, but for those that are there already.
pub struct Span {
    pub tip: Id,
    /// Revisions, as `git log` takes them.
    pub known: Vec<String>,
}

impl Span {
    pub fn revisions(&self) -> Vec<String> {
        [self.tip.to_string(), "--not".into()].into_iter().chain(self.known.clone()).collect()
    }
}

#[derive(Default)]
pub struct Push {
    pub spans: Vec<Span>,
    pub findings: Vec<Finding>,
}

fn commit(repo: &Repo, typed: &str) -> Result<Id> {
    repo.resolve(if typed.is_empty() { "HEAD" } else { typed })?.ok_or_else(|| {
        Error::usage(format!("there is no commit called \"{typed}\""))
            .hint("name one, or a range such as origin/main..HEAD")
    })
}

impl Push {
    pub fn of(repo: &Repo, range: Option<&str>) -> Result<Self> {
        // The pre-commit framework reads the hook's stdin itself, and passes these on.
        let [from, to] = ["PRE_COMMIT_FROM_REF", "PRE_COMMIT_TO_REF"].map(|name| std::env::var(name).ok());
        let branch = std::env::var("PRE_COMMIT_LOCAL_BRANCH").ok();
        let passed = from.zip(to).map(|(from, to)| format!("{from}..{to}")).or(branch);
        if range.is_none() && std::env::var("PRE_COMMIT_REMOTE_BRANCH").is_ok_and(|name| Shared::parse(&name).is_some())
        {
            return Ok(Self::default());
        }
        let range = range.or(passed.as_deref()).unwrap_or("HEAD");
        let span = match range.split_once("...").or(range.split_once("..")) {
            Some((base, tip)) => Span { tip: commit(repo, tip)?, known: vec![commit(repo, base)?.to_string()] },
            None => Span { tip: commit(repo, range)?, known: vec!["--remotes".into()] },
        };
        Ok(Self { spans: vec![span], findings: Vec::new() })
    }

    pub fn from_hook(repo: &Repo, remote: &str) -> Result<Self> {
        let mut push = Self::default();
        for line in std::io::read_to_string(std::io::stdin()).reading("stdin".as_ref())?.lines() {
            // The local ref comes first, as it was typed, so it may hold a space.
            let [old, name, new, _] = line.rsplitn(4, ' ').collect::<Vec<&str>>()[..] else {
                return Err(Error::usage("stdin is not what git gives a pre-push hook").hint("leave out --pre-push"));
            };
            let [old, new] = [old, new].map(|id| id.parse::<Id>().ok().filter(|id| !id.is_zero()));
            push.add(repo, remote, name, old, new)?;
        }
        Ok(push)
    }

    fn add(&mut self, repo: &Repo, remote: &str, name: &str, old: Option<Id>, new: Option<Id>) -> Result<()> {
        let mut stop = |rule, severity, message: &str, hint: &str| {
            self.findings.push(Finding {
                rule,
                severity,
                place: name.into(),
                message: message.into(),
                hint: Some(hint.into()),
            });
        };
        match (Shared::parse(name).map(|shared| shared.kind), old, new) {
            (Some(RefKind::Pin), Some(_), _) if old != new => {
                stop(
                    "pin",
                    Severity::Error,
                    "this would move or delete a pin",
                    "a pin names one version for good; make another",
                );
            }
            (Some(RefKind::Best), Some(old), _) if !new.is_some_and(|new| repo.is_ancestor(old, new)) => stop(
                "best",
                Severity::Error,
                "this would rewrite or delete best, which only moves forward",
                "`git skillopt push` joins two that have diverged, and `git skillopt rollback` goes back",
            ),
            (None, _, Some(_)) if names::is_local(name) => {
                stop(
                    "local",
                    Severity::Warning,
                    "this ref is meant for this clone alone",
                    "`git skillopt push` sends only what is shared",
                );
            }
            (None, _, Some(new)) if !names::is_notes(name) && !names::is_lesson(name) => {
                let tip = if repo.commit(new).is_ok() { Some(new) } else { repo.resolve(&new.to_string())? };
                let known = old
                    .filter(|old| repo.has(*old))
                    .map(|old| old.to_string())
                    .into_iter()
                    .chain([format!("--remotes={remote}")]);
                self.spans.extend(tip.map(|tip| Span { tip, known: known.collect() }));
            }
            _ => {}
        }
        Ok(())
    }
}
