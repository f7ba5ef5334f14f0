//! Blobs, trees and commits by id. Commits made here need no `user.name` and are never signed.

pub use git2::FileMode as Mode;
use git2::build::TreeUpdateBuilder;
use git2::{ErrorCode, Signature, Sort, Time};

use super::{Id, Repo};
use crate::error::Result;

pub struct File {
    /// From the top of the tree, with `/` between its parts.
    pub path: String,
    pub blob: Id,
    pub mode: Mode,
}

pub struct Commit {
    pub tree: Id,
    pub parents: Vec<Id>,
    pub message: String,
}

impl Repo {
    pub fn write_file(&self, path: &str, bytes: &[u8]) -> Result<File> {
        Ok(File { path: path.to_owned(), blob: self.objects.blob(bytes)?, mode: Mode::Blob })
    }

    /// A tree with some files added or replaced.
    pub fn write_tree(&self, base: Option<Id>, files: &[File]) -> Result<Id> {
        let base = base.map_or_else(|| self.objects.treebuilder(None)?.write(), Ok)?;
        let mut update = TreeUpdateBuilder::new();
        for file in files {
            update.upsert(file.path.as_str(), file.blob, file.mode)?;
        }
        Ok(update.create_updated(&self.objects, &self.objects.find_tree(base)?)?)
    }

    pub fn write_commit(&self, tree: Id, parents: &[Id], message: &str, at: jiff::Timestamp) -> Result<Id> {
        let author = Signature::new("git skillopt", "skillopt@localhost", &Time::new(at.as_second(), 0))?;
        let parents = parents.iter().map(|id| self.objects.find_commit(*id)).collect::<Result<Vec<_>, _>>()?;
        let (tree, parents): (_, Vec<_>) = (self.objects.find_tree(tree)?, parents.iter().collect());
        Ok(self.objects.commit(None, &author, &author, message, &tree, &parents)?)
    }

    pub fn commit(&self, id: Id) -> Result<Commit> {
        let commit = self.objects.find_commit(id)?;
        let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
        Ok(Commit { tree: commit.tree_id(), parents: commit.parent_ids().collect(), message })
    }

    pub fn has(&self, id: Id) -> bool {
        self.objects.odb().is_ok_and(|database| database.exists(id))
    }

    /// The file or folder at a path in a commit.
    pub fn entry(&self, commit: Id, path: &str) -> Result<Option<File>> {
        match self.objects.find_commit(commit)?.tree()?.get_path(path.as_ref()) {
            Ok(entry) => {
                let is_executable = entry.filemode() == i32::from(Mode::BlobExecutable);
                let mode = if is_executable { Mode::BlobExecutable } else { Mode::Blob };
                Ok(Some(File { path: path.to_owned(), blob: entry.id(), mode }))
            }
            Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
            Err(cause) => Err(cause.into()),
        }
    }

    pub fn text(&self, blob: Id) -> Result<String> {
        Ok(String::from_utf8_lossy(self.objects.find_blob(blob)?.content()).into_owned())
    }

    pub fn read(&self, commit: Id, path: &str) -> Result<Option<String>> {
        self.entry(commit, path)?.map(|file| self.text(file.blob)).transpose()
    }

    pub fn are_related(&self, one: Id, other: Id) -> bool {
        self.objects.merge_base(one, other).is_ok()
    }

    /// A commit and its ancestors, children first.
    pub fn ancestry(&self, tip: Id) -> Result<Vec<Id>> {
        let mut walk = self.objects.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL)?;
        walk.push(tip)?;
        Ok(walk.collect::<Result<_, _>>()?)
    }
}
