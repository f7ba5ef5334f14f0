//! One commit's tree as a repository of its own, from which no other object can be reached.
//!
//! It takes only the git program, so it can be made off the main thread.

use std::path::{Path, PathBuf};

use super::checkout::{OWN_EMAIL, OWN_NAME};
use super::program::Git;
use super::{Id, PNPM_STORE, Repo};
use crate::error::{AtPath, Result};

const EMPTY_TREE: &str = "4b825dc642cb6eb9a060e54bf8d69288fbee4904";

pub struct Snapshot {
    git_dir: PathBuf,
    pub tree: Id,
}

impl Repo {
    /// `without` are files and folders to leave out.
    pub fn snapshot(&self, commit: Id, without: &[String]) -> Result<Snapshot> {
        let mut tree = self.commit(commit)?.tree;
        // One at a time, since one may lie inside another.
        for path in without {
            if self.tree_has(tree, path)? {
                tree = self.tree_without(tree, [path.clone()])?;
            }
        }
        Ok(Snapshot { git_dir: self.common_dir.clone(), tree })
    }
}

/// Without the person's config, whose filters, templates and line endings would make each machine's workspace another.
fn plain(folder: &Path) -> Git<'_> {
    Git::in_folder(folder).with("GIT_CONFIG_GLOBAL", "/dev/null").with("GIT_CONFIG_NOSYSTEM", "1")
}

impl Snapshot {
    /// Writes its files into a folder, over any that are there, and stages them in a new repository.
    pub fn check_out(&self, folder: &Path) -> Result<()> {
        plain(folder).run(&["init", "--quiet", "--template=", "--initial-branch=main"])?;
        let borrowed = folder.join(".git/objects/info/alternates");
        let tree = self.tree.to_string();
        std::fs::write(&borrowed, self.git_dir.join("objects").to_string_lossy().as_bytes()).writing(&borrowed)?;
        if self.copy(folder).is_err() {
            // A partial clone fetches all that a diff needs in one go.
            Git::bare(&self.git_dir).attended().run(&["diff-tree", "-r", "--shortstat", EMPTY_TREE, &tree])?;
            self.copy(folder)?;
        }
        std::fs::remove_file(&borrowed).writing(&borrowed)
    }

    fn copy(&self, folder: &Path) -> Result<()> {
        let tree = self.tree.to_string();
        let pack = ["pack-objects", "--quiet", "--revs", "--window=0", "--compression=1", ".git/objects/pack/pack"];
        std::thread::scope(|scope| {
            let packed = scope.spawn(|| plain(folder).reading(&format!("{tree}\n")).run(&pack));
            plain(folder).run(&["-c", "checkout.workers=0", "read-tree", "--reset", "-u", &tree])?;
            packed.join().expect("running git does not panic").map(drop)
        })
    }
}

/// The topmost files and folders of a checked-out snapshot that it does not track.
pub fn untracked(folder: &Path) -> Result<Vec<String>> {
    let listed = plain(folder).run(&["ls-files", "-z", "--others", "--directory"])?;
    Ok(listed.split_terminator('\0').map(|path| path.trim_end_matches('/').to_owned()).collect())
}

/// Makes the one commit of a checked-out snapshot, from all that is in its folder but some `ignored` paths.
pub fn commit_all(folder: &Path, ignored: &[String], tag: Option<&str>) -> Result<()> {
    let escaped = |path: &String| path.replace('\\', "\\\\").replace('[', "\\[").replace('*', "\\*");
    let rules: String = ignored.iter().map(|path| format!("/{}\n", escaped(path))).collect();
    let rules = format!("{rules}{PNPM_STORE}/\n");
    let info = folder.join(".git/info");
    std::fs::create_dir_all(&info).and_then(|()| std::fs::write(info.join("exclude"), rules)).writing(&info)?;
    let mut git = plain(folder);
    for (name, email) in [("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"), ("GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL")] {
        git = git.with(name, OWN_NAME).with(email, OWN_EMAIL);
    }
    git.run(&["add", "--all"])?;
    let commit = git.run(&["commit-tree", "-m", "Start", git.run(&["write-tree"])?.trim()])?;
    git.run(&["-c", "core.logAllRefUpdates=false", "update-ref", "HEAD", commit.trim()])?;
    tag.map_or(Ok(()), |tag| git.run(&["tag", "--force", "--message=Start", "--", tag]).map(drop))
}
