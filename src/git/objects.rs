//! Blobs, trees and commits by id. Commits made here need no `user.name` and are never signed.

use git2::build::TreeUpdateBuilder;
use git2::{FileMode, ObjectType, Signature, Sort, Time, Tree};

use super::checkout::{OWN_EMAIL, OWN_NAME};
use super::{Id, Repo};
use crate::error::{Error, Result};
use crate::text::MIB;

const LARGEST_TEXT: u64 = 64 * MIB;
const DEEPEST_TREE: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Blob,
    BlobExecutable,
    Link,
    Tree,
    Commit,
}

impl Mode {
    pub fn is_file(self) -> bool {
        matches!(self, Self::Blob | Self::BlobExecutable)
    }

    fn in_git(self) -> FileMode {
        match self {
            Self::Blob => FileMode::Blob,
            Self::BlobExecutable => FileMode::BlobExecutable,
            Self::Link => FileMode::Link,
            Self::Tree => FileMode::Tree,
            Self::Commit => FileMode::Commit,
        }
    }
}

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
    /// In seconds since 1970.
    pub time: i64,
}

impl Commit {
    /// The value of a `Name: value` line in the message's last paragraph.
    pub fn trailer(&self, name: &str) -> Option<&str> {
        let trailers = self.message.trim_end().lines().rev().take_while(|line| !line.is_empty());
        trailers.filter_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).next()
    }
}

pub fn blob_id(bytes: &[u8]) -> Result<Id> {
    Ok(Id::hash_object(ObjectType::Blob, bytes)?)
}

fn signature(at: jiff::Timestamp) -> Result<Signature<'static>> {
    Ok(Signature::new(OWN_NAME, OWN_EMAIL, &Time::new(at.as_second(), 0))?)
}

fn file(path: String, entry: &git2::TreeEntry) -> File {
    let modes = [Mode::BlobExecutable, Mode::Link, Mode::Tree, Mode::Commit];
    let mode = modes.into_iter().find(|mode| i32::from(mode.in_git()) == entry.filemode()).unwrap_or(Mode::Blob);
    File { path, blob: entry.id(), mode }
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
            update.upsert(file.path.as_str(), file.blob, file.mode.in_git())?;
        }
        Ok(update.create_updated(&self.objects, &self.tree(base)?)?)
    }

    pub fn tree_without(&self, tree: Id, paths: impl IntoIterator<Item = String>) -> Result<Id> {
        let mut update = TreeUpdateBuilder::new();
        for path in paths {
            update.remove(path)?;
        }
        Ok(update.create_updated(&self.objects, &self.tree(tree)?)?)
    }

    pub(super) fn tree_has(&self, tree: Id, path: &str) -> Result<bool> {
        Ok(self.tree(tree)?.get_path(std::path::Path::new(path)).is_ok())
    }

    pub fn write_commit(&self, tree: Id, parents: &[Id], message: &str, at: jiff::Timestamp) -> Result<Id> {
        let author = signature(at)?;
        let parents = parents.iter().map(|id| self.objects.find_commit(*id)).collect::<Result<Vec<_>, _>>()?;
        let tree = self.tree(tree)?;
        let parents: Vec<_> = parents.iter().collect();
        Ok(self.objects.commit(None, &author, &author, message, &tree, &parents)?)
    }

    pub fn commit(&self, id: Id) -> Result<Commit> {
        let commit = self.objects.find_commit(id)?;
        let message = String::from_utf8_lossy(commit.message_bytes()).into_owned();
        Ok(Commit {
            tree: commit.tree_id(),
            parents: commit.parent_ids().collect(),
            message,
            time: commit.time().seconds(),
        })
    }

    pub fn write_tag(&self, name: &str, commit: Id, message: &str) -> Result<Id> {
        let target = self.objects.find_object(commit, Some(ObjectType::Commit))?;
        Ok(self.objects.tag_annotation_create(name, &target, &signature(jiff::Timestamp::now())?, message)?)
    }

    /// The commit that an annotated tag names.
    pub fn tagged(&self, tag: Id) -> Result<Id> {
        Ok(self.objects.find_tag(tag)?.target()?.peel_to_commit()?.id())
    }

    /// Does some reading in which an object that a partial clone lacks is an error, and is not fetched.
    pub fn offline<T>(&self, read: impl FnOnce() -> T) -> T {
        self.is_offline.set(true);
        let result = read();
        self.is_offline.set(false);
        result
    }

    /// In a partial clone, git fetches an object that it is asked about.
    fn obtain(&self, id: Id) -> Result<Id> {
        if !self.is_offline.get() && !self.has(id) {
            self.git().attended().attempt(&["cat-file", "-t", &id.to_string()])?.map_err(|said| {
                Error::storage(format!("this clone lacks the object {id}: {said}"))
                    .hint("check that its remote can be reached")
            })?;
        }
        Ok(id)
    }

    fn tree(&self, id: Id) -> Result<Tree<'_>> {
        Ok(self.objects.find_tree(self.obtain(id)?)?)
    }

    /// In bytes, without reading it.
    pub fn size(&self, id: Id) -> Result<u64> {
        Ok(self.objects.odb()?.read_header(self.obtain(id)?)?.0 as u64)
    }

    /// Every file below a tree. None if it has more entries than `most`, or is nested past all reason.
    pub fn files(&self, tree: Id, most: usize) -> Result<Option<Vec<File>>> {
        self.walk(tree, most, |path| Err(crate::text::path_not_utf8(path)))
    }

    /// The files of a person's project that a text could name. One whose name is not UTF-8 is passed over.
    pub fn project_files(&self, tree: Id) -> Result<Vec<File>> {
        Ok(self.walk(tree, usize::MAX, |_| Ok(()))?.unwrap_or_default())
    }

    fn walk(&self, tree: Id, most: usize, on_bad_name: fn(String) -> Result<()>) -> Result<Option<Vec<File>>> {
        let mut files = Vec::new();
        let mut folders = vec![(String::new(), tree)];
        let mut entries = 0;
        while let Some((folder, tree)) = folders.pop() {
            let tree = self.tree(tree)?;
            entries += tree.len();
            if entries > most || folder.matches('/').count() > DEEPEST_TREE {
                return Ok(None);
            }
            for entry in &tree {
                let Ok(name) = str::from_utf8(entry.name_bytes()) else {
                    on_bad_name(format!("{folder}{}", entry.name_bytes().escape_ascii()))?;
                    continue;
                };
                match file(format!("{folder}{name}"), &entry) {
                    File { mode: Mode::Tree, path, blob } => folders.push((path + "/", blob)),
                    file => files.push(file),
                }
            }
        }
        Ok(Some(files))
    }

    pub fn has(&self, id: Id) -> bool {
        self.objects.odb().is_ok_and(|database| database.exists(id))
    }

    /// The file or folder at a path in a commit.
    pub fn entry(&self, commit: Id, path: &str) -> Result<Option<File>> {
        let mut found =
            File { path: String::new(), blob: self.objects.find_commit(commit)?.tree_id(), mode: Mode::Tree };
        for name in path.split('/') {
            let folder = (found.mode == Mode::Tree).then(|| self.tree(found.blob)).transpose()?;
            let Some(entry) = folder.as_ref().and_then(|folder| folder.get_name(name)) else { return Ok(None) };
            found = file(path.to_owned(), &entry);
        }
        Ok(Some(found))
    }

    pub fn text(&self, blob: Id) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes(blob)?).into_owned())
    }

    pub fn bytes(&self, blob: Id) -> Result<Vec<u8>> {
        if self.size(blob)? > LARGEST_TEXT {
            return Err(Error::usage(format!("the object {blob} is over the limit of {} MiB", LARGEST_TEXT / MIB))
                .hint("no skill or record is that large; find out who wrote it"));
        }
        Ok(self.objects.find_blob(blob)?.content().to_vec())
    }

    pub fn read(&self, commit: Id, path: &str) -> Result<Option<String>> {
        self.entry(commit, path)?.map(|file| self.text(file.blob)).transpose()
    }

    pub fn merge_base(&self, one: Id, other: Id) -> Option<Id> {
        self.objects.merge_base(one, other).ok()
    }

    /// A commit counts as its own ancestor. One that this clone lacks is nobody's.
    pub fn is_ancestor(&self, ancestor: Id, of: Id) -> bool {
        ancestor == of || self.objects.graph_descendant_of(of, ancestor).unwrap_or(false)
    }

    /// A commit and its ancestors, children first.
    pub fn ancestry(&self, tip: Id) -> Result<Vec<Id>> {
        let mut walk = self.objects.revwalk()?;
        walk.set_sorting(Sort::TOPOLOGICAL)?;
        walk.push(tip)?;
        Ok(walk.collect::<Result<_, _>>()?)
    }
}
