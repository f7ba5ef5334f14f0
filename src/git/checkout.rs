//! The person's own branches. Commits made here follow their config: their name, their signature, their hooks.

use std::path::{Path, PathBuf};

use super::program::Git;
use super::{Id, Repo};
use crate::error::{AtPath, Error, Result};

pub(super) const OWN_NAME: &str = "git skillopt";
pub(super) const OWN_EMAIL: &str = "skillopt@localhost";

/// An entry of the index.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct Staged {
    pub path: String,
    mode: String,
    #[serde(with = "super::hex_id")]
    pub blob: Id,
    stage: String,
}

fn not_committed(said: String) -> Error {
    Error::storage(format!("git could not make the commit: {said}"))
        .hint("check your commit hooks and your signing key")
}

fn literal(paths: &[String]) -> Vec<String> {
    paths.iter().map(|path| format!(":(literal){path}")).collect()
}

impl Repo {
    pub fn setting(&self, key: &str) -> Result<Option<String>> {
        self.git().ask(&["config", "--get", key])
    }

    /// None on a detached HEAD.
    pub fn current_branch(&self) -> Result<Option<String>> {
        self.git().ask(&["branch", "--show-current"])
    }

    /// The branch that a remote's HEAD names, as far as this clone knows.
    pub fn default_branch(&self, remote: &str) -> Result<Option<String>> {
        let tracking = format!("refs/remotes/{remote}/");
        let head = self.git().ask(&["symbolic-ref", "--quiet", &format!("{tracking}HEAD")])?;
        Ok(head.and_then(|name| name.strip_prefix(&tracking).map(str::to_owned)))
    }

    /// Honours `core.hooksPath`.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let folder = self.git().attended().run(&["rev-parse", "--git-path", "hooks"])?;
        Ok(self.root.as_ref().unwrap_or(&self.common_dir).join(folder.trim_end()))
    }

    /// Git with the person's name, or with ours where it knows of none.
    fn author(&self) -> Result<Git<'_>> {
        let git = self.git().attended();
        Ok(match git.ask(&["var", "GIT_AUTHOR_IDENT"])?.and(git.ask(&["var", "GIT_COMMITTER_IDENT"])?) {
            Some(_) => git,
            None => {
                let named = git.with("GIT_AUTHOR_NAME", OWN_NAME).with("GIT_COMMITTER_NAME", OWN_NAME);
                named.with("GIT_AUTHOR_EMAIL", OWN_EMAIL).with("GIT_COMMITTER_EMAIL", OWN_EMAIL)
            }
        })
    }

    /// A commit of the person's that moves no ref and needs no checkout.
    pub fn commit_as_person(&self, tree: Id, parent: Id, message: &str) -> Result<Id> {
        let signs = self.git().ask(&["config", "--type=bool", "commit.gpgSign"])?.as_deref() == Some("true");
        let tree = tree.to_string();
        let parent = parent.to_string();
        let args = ["commit-tree", if signs { "-S" } else { "--no-gpg-sign" }, "-p", &parent, &tree];
        Ok(self.author()?.reading(message).attempt(&args)?.map_err(not_committed)?.trim().parse()?)
    }

    /// Commits some files as they stand, and leaves whatever else is staged.
    pub fn commit_files(&self, paths: &[String], message: &str) -> Result<()> {
        let paths = literal(paths);
        let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let add = [&["add", "--intent-to-add", "--"], &paths[..]].concat();
        self.git().attended().attempt(&add)?.map_err(not_committed)?;
        let commit = [&["commit", "--quiet", "--only", "--cleanup=whitespace", "--file=-", "--"], &paths[..]].concat();
        self.author()?.reading(message).attempt(&commit)?.map(drop).map_err(not_committed)
    }

    /// It leaves the index and the checkout's files alone.
    pub fn move_head(&self, from: Id, to: Id) -> Result<()> {
        self.git()
            .attended()
            .run(&["update-ref", "-m", "skillopt undo", "HEAD", &to.to_string(), &from.to_string()])
            .map(drop)
    }

    pub fn staged(&self, paths: &[String]) -> Result<Vec<Staged>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let args: Vec<&str> =
            ["ls-files", "--stage", "-z", "--"].into_iter().chain(paths.iter().map(String::as_str)).collect();
        let entry = |line: &str| {
            let (facts, path) = line.split_once('\t')?;
            let [mode, blob, stage] = facts.split(' ').collect::<Vec<&str>>()[..] else { return None };
            Some(Staged { path: path.into(), mode: mode.into(), blob: blob.parse().ok()?, stage: stage.into() })
        };
        Ok(self.git().run(&args)?.split_terminator('\0').filter_map(entry).collect())
    }

    /// Gives some paths their entries among `earlier`, or with none known, those of HEAD.
    pub fn restage(&self, paths: &[String], earlier: Option<&[Staged]>) -> Result<()> {
        match earlier {
            _ if paths.is_empty() => Ok(()),
            None => {
                let reset = ["reset", "--quiet", "--"].into_iter().chain(paths.iter().map(String::as_str));
                self.git().run(&reset.collect::<Vec<&str>>()).map(drop)
            }
            Some(earlier) => {
                let removals = paths.iter().map(|path| format!("0 {}\t{path}\0", Id::ZERO_SHA1));
                let entries = earlier.iter().filter(|it| paths.contains(&it.path));
                let orders: String = removals
                    .chain(entries.map(|it| format!("{} {} {}\t{}\0", it.mode, it.blob, it.stage, it.path)))
                    .collect();
                self.git().reading(&orders).run(&["update-index", "-z", "--index-info"]).map(drop)
            }
        }
    }

    pub fn is_published(&self, commit: Id) -> Result<bool> {
        Ok(self.git().ask(&["for-each-ref", "--count=1", "--contains", &commit.to_string(), "refs/remotes"])?.is_some())
    }

    /// Writes a commit's file or folder below another folder, and does nothing if the commit lacks it.
    pub fn extract(&self, commit: Id, path: &str, into: &Path) -> Result<()> {
        let is_there = match path {
            "" => !self.git().run(&["ls-tree", &commit.to_string()])?.is_empty(),
            _ => self.entry(commit, path)?.is_some(),
        };
        if !is_there {
            return Ok(());
        }
        let index = tempfile::tempdir().writing(&std::env::temp_dir())?;
        let git = self.git().with("GIT_INDEX_FILE", index.path().join("index")).with("GIT_WORK_TREE", into);
        git.run(&["restore", &format!("--source={commit}"), "--", if path.is_empty() { "." } else { path }]).map(drop)
    }

    /// Whether a file, or all of a folder, is just as the last commit has it.
    pub fn is_committed(&self, path: &str) -> Result<bool> {
        let status = ["--no-optional-locks", "status", "--porcelain", "--ignored", "--untracked-files=all", "--", path];
        let is_there = self.git().ask(&["ls-tree", "HEAD", "--", path])?.is_some();
        Ok(is_there && self.git().attempt(&status)?.is_ok_and(|changes| changes.is_empty()))
    }
}
