//! The only place that uses git2 or runs git.
//!
//! git2 reads and writes objects. Everything else goes through the git program, since libgit2
//! skips filters, cannot read sparse indexes, and sees a reftable's refs as empty.

mod baseline;
mod checkout;
mod forge;
mod history;
mod merge;
mod objects;
mod program;
mod refs;
mod remote;
mod snapshot;
mod worktree;

use std::cell::Cell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub use baseline::{Baseline, PNPM_STORE};
pub use checkout::Staged;
pub use forge::{Opening, PullRequest, Review, ReviewComment};
pub use git2::Oid as Id;
pub use history::Touch;
pub use merge::merge_texts;
pub use objects::{Commit, File, Mode, blob_id};
pub use program::{OLDEST_GIT, edit, is_colour_off, version};
pub use snapshot::{commit_all, untracked};
pub use worktree::Worktree;

use git2::RepositoryOpenFlags as OpenFlags;

use crate::error::{AtPath, Error, Result};
use program::Git;

/// Stores an id as its hex digits.
pub mod hex_id {
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(id: &super::Id, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<super::Id, D::Error> {
        String::deserialize(from)?.parse().map_err(D::Error::custom)
    }
}

pub struct Repo {
    objects: git2::Repository,
    /// The top of the checkout. A private repository has none.
    pub root: Option<PathBuf>,
    /// The folder that all worktrees share.
    pub common_dir: PathBuf,
    is_offline: Cell<bool>,
    files: std::cell::OnceCell<Vec<String>>,
}

impl From<git2::Error> for Error {
    fn from(cause: git2::Error) -> Self {
        Error::storage(format!("git failed: {}", cause.message())).hint("check the free space, then run `git fsck`")
    }
}

/// Makes a folder a repository with no history, so that nothing in it looks for one further up.
pub fn init_empty(folder: &Path) -> std::io::Result<()> {
    let mut options = git2::RepositoryInitOptions::new();
    git2::Repository::init_opts(folder, options.external_template(false)).map(drop).map_err(std::io::Error::other)
}

impl Repo {
    /// The repository whose checkout holds a folder.
    pub fn discover(folder: &Path) -> Result<Option<Self>> {
        let found = Git::in_folder(folder).attempt(&[
            "rev-parse",
            "--show-toplevel",
            "--git-common-dir",
            "--show-object-format",
        ])?;
        let facts = match found {
            Ok(facts) => facts,
            Err(said) if said.contains("not a git repository") => return Ok(None),
            Err(said) => {
                return Err(Error::usage(said).at(folder.display()).hint("run this in a checkout that git accepts"));
            }
        };
        let [root, common_dir, "sha1"] = facts.lines().collect::<Vec<_>>()[..] else {
            return Err(Error::usage("this repository uses SHA-256, which git skillopt cannot read yet")
                .hint("copy the skill to a SHA-1 repository, or to a folder outside any"));
        };
        let [root, common_dir] = [root, common_dir].map(|path| dunce::canonicalize(folder.join(path)).reading(folder));
        Self::open(Some(root?), common_dir?).map(Some)
    }

    /// A bare repository, made if it is not there.
    pub fn private(folder: &Path) -> Result<Self> {
        if !folder.join("HEAD").exists() {
            crate::private_files::create_folder(folder).writing(folder)?;
            Git::in_folder(folder).run(&["init", "--quiet", "--bare", "--object-format=sha1", "--template="])?;
        }
        Self::open(None, folder.to_owned())
    }

    fn open(root: Option<PathBuf>, common_dir: PathBuf) -> Result<Self> {
        // SAFETY: this sets a libgit2 global, and only the main thread ever calls libgit2.
        unsafe { git2::opts::set_extensions(&["refstorage", "partialclone", "relativeworktrees"])? };
        // Unlike `open_bare`, this reads where a shallow clone's history ends.
        let flags = OpenFlags::BARE | OpenFlags::NO_SEARCH | OpenFlags::NO_DOTGIT;
        let objects = git2::Repository::open_ext(&common_dir, flags, None::<&Path>)?;
        Ok(Self { objects, root, common_dir, is_offline: Cell::new(false), files: Default::default() })
    }

    fn git(&self) -> Git<'_> {
        self.root.as_deref().map_or_else(|| Git::bare(&self.common_dir), Git::in_folder)
    }

    /// The files below a folder that git tracks or would offer to, relative to it.
    pub fn files_in(&self, folder: &Path) -> Result<Vec<String>> {
        let mut git = Git::in_folder(folder);
        git.git_dir = self.root.is_none().then_some(&self.common_dir);
        let place = if self.root.is_none() { &["--work-tree=."][..] } else { &[] };
        let listed = git.run(&[place, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"]].concat())?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// The same for the whole checkout, as they were when first asked for.
    pub fn known_files(&self) -> &[String] {
        self.files.get_or_init(|| self.root.as_ref().and_then(|root| self.files_in(root).ok()).unwrap_or_default())
    }

    /// Those of some paths that git would ignore, as a file or as a folder.
    pub fn ignored<'p>(&self, paths: impl Iterator<Item = &'p str>) -> Result<HashSet<String>> {
        let asked: String = paths.map(|path| format!("./{path}\0./{path}/\0")).collect();
        if asked.is_empty() || self.root.is_none() {
            return Ok(HashSet::new());
        }
        let git = self.git().with("GIT_LITERAL_PATHSPECS", "0").reading(&asked);
        let listed = git.finish(&["check-ignore", "--no-index", "--stdin", "-z"])?.printed;
        Ok(listed
            .split_terminator('\0')
            .map(|path| path.trim_start_matches("./").trim_end_matches('/').into())
            .collect())
    }

    /// Whether git has a file as a link, which it checks out as text where links are off.
    pub fn is_link(&self, file: &Path) -> bool {
        self.git()
            .run(&["ls-files", "--stage", "--", &file.to_string_lossy()])
            .is_ok_and(|entry| entry.starts_with("120000"))
    }

    /// Whether git has a path, or the link through which it is reached.
    pub fn tracks(&self, path: &Path) -> bool {
        self.link_out(path).is_ok_and(|link| link.is_some())
            || self.git().ask(&["ls-files", "--", &path.to_string_lossy()]).is_ok_and(|it| it.is_some())
    }

    /// The link that git tracks, if there is one, by which a path in the checkout leads out of it.
    pub fn link_out(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(root) = &self.root else { return Ok(None) };
        let leads_out = |step: &&Path| {
            step.is_symlink()
                && !dunce::canonicalize(step)
                    .is_ok_and(|real| real.starts_with(root) && !real.starts_with(&self.common_dir))
        };
        let Some(link) = path.ancestors().take_while(|step| step.starts_with(root)).filter(leads_out).last() else {
            return Ok(None);
        };
        // A link may be reached through another, and git knows it by its real place.
        let place = link.parent().and_then(|folder| dunce::canonicalize(folder).ok()).zip(link.file_name());
        let place = place.map_or(link.to_owned(), |(folder, name)| folder.join(name));
        Ok(self.git().ask(&["ls-files", "--", &place.to_string_lossy()])?.map(|_| link.to_owned()))
    }

    /// Whether `git add` would store a file as these bytes.
    pub fn would_store(&self, file: &Path, bytes: &[u8]) -> Result<bool> {
        let id = self.git().run(&["hash-object", "--", &file.to_string_lossy()])?;
        Ok(id.trim() == blob_id(bytes)?.to_string())
    }
}
