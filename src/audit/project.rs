//! A repository as an audit sees it: the files that it has now, and what each commit did to them.

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::rc::Rc;

use aho_corasick::AhoCorasick;

use super::Page;
use crate::error::{Error, Result};
use crate::git::{Id, Repo, Touch};
use crate::skill::steers_an_agent;
use crate::text::{MIB, likeness};

/// A larger file is data, or was built.
const LARGEST_FILE: u64 = 2 * MIB;
/// Of a page, to tell when each line was written.
const MOST_VERSIONS: usize = 300;
const DOCUMENTS: [&str; 5] = [".md", ".mdx", ".mdc", ".rst", ".adoc"];

pub struct Project<'r> {
    pub repo: &'r Repo,
    /// Each file, with its blob if it is committed.
    pub files: BTreeMap<String, Option<Id>>,
    /// What each commit did to each file, the latest first. An index here serves as a time: a larger one is older.
    pub touches: Vec<Touch>,
    pub has_whole_history: bool,
    /// Whether the touches are those of a push alone.
    pub is_push: bool,
    /// Whether the files are those of the checkout, and not of a commit.
    is_checkout: bool,
    by_path: OnceCell<HashMap<String, Vec<usize>>>,
    versions: RefCell<HashMap<String, Rc<[Version]>>>,
}

struct Version {
    /// The touch that made it, or the number of touches for one that is older than all.
    at: usize,
    text: String,
}

/// When some words came into a page.
#[derive(Clone, Copy)]
pub struct Written {
    /// None if they are not committed.
    pub at: Option<usize>,
}

impl Written {
    /// A page that came with that touch's own commit was drafted before it.
    pub fn is_before(self, project: &Project, touch: usize) -> bool {
        let commit = project.same_commit(touch);
        self.at.is_some_and(|at| at >= commit.start) && !self.is_edit_in(project, touch)
    }

    /// Whether that touch's commit wrote them, into a page that was there already.
    pub fn is_edit_in(self, project: &Project, touch: usize) -> bool {
        let own = self.at.and_then(|at| project.touches.get(at));
        own.is_some_and(|own| own.commit == project.touches[touch].commit && own.before.is_some())
    }
}

/// Whether a file is code or settings, such as `.env.example`, and no document.
pub fn is_source(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_document = DOCUMENTS.iter().any(|end| name.ends_with(end))
        || ["change", "news", "history"]
            .iter()
            .any(|it| name.starts_with(it) && !name.trim_end_matches(".txt").contains('.'));
    !is_document
        && !path.split('/').any(|part| part == "evals")
        && !name.starts_with(".skillopt")
        && !steers_an_agent("".as_ref(), path)
}

impl<'r> Project<'r> {
    /// The checkout, with all of its history.
    pub fn of_checkout(repo: &'r Repo) -> Result<Self> {
        let mut project = match repo.resolve("HEAD")? {
            Some(head) => Self::of(repo, head, &["HEAD"])?,
            None => Self::new(repo, BTreeMap::new(), Vec::new(), true),
        };
        for path in repo.known_files() {
            project.files.entry(path.clone()).or_default();
        }
        Ok(Self { is_checkout: true, ..project })
    }

    /// A commit, with all of its history.
    pub fn of_commit(repo: &'r Repo, tip: Id) -> Result<Self> {
        Self::of(repo, tip, &[&tip.to_string()])
    }

    /// A commit, with the history that some revisions have.
    pub fn of_push(repo: &'r Repo, tip: Id, revisions: &[&str]) -> Result<Self> {
        Ok(Self { is_push: true, ..Self::of(repo, tip, revisions)? })
    }

    fn of(repo: &'r Repo, tip: Id, revisions: &[&str]) -> Result<Self> {
        let files = repo.project_files(repo.commit(tip)?.tree)?;
        let (touches, is_whole) = repo.touched_offline(revisions)?;
        Ok(Self::new(
            repo,
            files.into_iter().map(|it| (it.path, Some(it.blob))).collect(),
            touches,
            is_whole && !repo.is_shallow(),
        ))
    }

    fn new(repo: &'r Repo, files: BTreeMap<String, Option<Id>>, touches: Vec<Touch>, has_whole_history: bool) -> Self {
        Self {
            repo,
            files,
            touches,
            has_whole_history,
            is_push: false,
            is_checkout: false,
            by_path: OnceCell::new(),
            versions: RefCell::default(),
        }
    }

    /// Whether there is such a file or folder.
    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path) || self.files_below(path).next().is_some()
    }

    pub fn files_below(&self, folder: &str) -> impl Iterator<Item = &String> + use<'_, 'r> {
        let start = format!("{folder}/");
        self.files.range(start.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(&start))
    }

    /// Whether the checkout has it, tracked or not.
    pub fn is_on_disk(&self, path: &str) -> bool {
        self.is_checkout && self.repo.root.as_ref().is_some_and(|root| root.join(path).exists())
    }

    /// Nothing for a blob that is too large, or that a partial clone lacks.
    pub fn blob(&self, id: Option<Id>) -> String {
        let read =
            |id| self.repo.size(id).ok().filter(|size| *size <= LARGEST_FILE).and_then(|_| self.repo.text(id).ok());
        self.repo.offline(|| id.and_then(read)).unwrap_or_default()
    }

    /// A file as it is now. A link is not followed, since it may lead out of the repository.
    pub fn read(&self, path: &str) -> Option<String> {
        let blob = *self.files.get(path)?;
        let file = self.repo.root.as_ref().filter(|_| self.is_checkout).map(|root| root.join(path));
        let is_plain = |file: &std::path::PathBuf| {
            file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= LARGEST_FILE)
        };
        let on_disk = file.filter(is_plain).and_then(|file| std::fs::read(file).ok());
        Some(on_disk.map_or_else(|| self.blob(blob), |bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// The names that are absent from every file that `is_searched` accepts.
    pub fn unused<'n>(&self, names: &Names<'n>, is_searched: impl Fn(&str) -> bool) -> BTreeSet<&'n str> {
        let mut unused: BTreeSet<&str> = names.all.iter().copied().collect();
        for path in self.files.keys().filter(|path| is_searched(path)) {
            if unused.is_empty() {
                break;
            }
            names.found_in(&self.read(path).unwrap_or_default()).for_each(|(name, _)| _ = unused.remove(name));
        }
        unused
    }

    /// The places of a file's touches, the latest first.
    pub fn touches_of(&self, path: &str) -> &[usize] {
        let index = || {
            let mut by_path = HashMap::<String, Vec<usize>>::new();
            self.touches.iter().enumerate().for_each(|(at, it)| by_path.entry(it.path.clone()).or_default().push(at));
            by_path
        };
        self.by_path.get_or_init(index).get(path).map_or(&[], Vec::as_slice)
    }

    /// All that the commit of one touch changed.
    pub fn same_commit(&self, touch: usize) -> std::ops::Range<usize> {
        let is_same = |other: &&Touch| other.commit == self.touches[touch].commit;
        touch - self.touches[..touch].iter().rev().take_while(is_same).count()
            ..touch + self.touches[touch..].iter().take_while(is_same).count()
    }

    /// It goes by the earliest version that has them, since one on a side branch may lack them for a while.
    pub fn written(&self, page: &Page, words: &str) -> Written {
        let versions = self
            .versions
            .borrow_mut()
            .entry(page.path.clone())
            .or_insert_with(|| self.versions_of(page).into())
            .clone();
        Written { at: versions.iter().rfind(|version| version.text.contains(words)).map(|version| version.at) }
    }

    /// The latest first. They go on under the page's earlier names, as where `CLAUDE.md` became `AGENTS.md`.
    fn versions_of(&self, page: &Page) -> Vec<Version> {
        let mut versions: Vec<Version> = Vec::new();
        let mut path = page.path.as_str();
        let mut from = 0;
        let mut oldest = self.files.get(path).copied().flatten().filter(|_| self.is_push);
        while let Some(&at) = self.touches_of(path).iter().find(|at| **at >= from && versions.len() < MOST_VERSIONS) {
            let text = self.blob(self.touches[at].after);
            from = self.same_commit(at).end;
            oldest = self.touches[at].before;
            if oldest.is_none() {
                let documents =
                    self.touches[self.same_commit(at)].iter().filter(|it| it.before.is_some() && !is_source(&it.path));
                let earlier = documents.take(20).find(|it| likeness(&self.blob(it.before), &text) > 0.5);
                (path, oldest) = earlier.map_or((path, None), |it| (&it.path, it.before));
            }
            versions.push(Version { at, text });
        }
        versions.extend(oldest.map(|blob| Version { at: self.touches.len(), text: self.blob(Some(blob)) }));
        // The page may be an earlier version of its file.
        versions.drain(..versions.iter().position(|it| it.text.lines().eq(page.text.lines())).unwrap_or(0));
        versions
    }
}

/// Some names, to be found as whole words.
pub struct Names<'n> {
    all: Vec<&'n str>,
    searcher: AhoCorasick,
    is_of_packages: bool,
}

impl<'n> Names<'n> {
    pub fn of_symbols(names: impl IntoIterator<Item = &'n str>) -> Result<Self> {
        Self::new(names, false)
    }

    /// A package's name has any case, and a dash is a part of it.
    pub fn of_packages(names: impl IntoIterator<Item = &'n str>) -> Result<Self> {
        Self::new(names, true)
    }

    fn new(names: impl IntoIterator<Item = &'n str>, is_of_packages: bool) -> Result<Self> {
        let all = Vec::from_iter(BTreeSet::from_iter(names));
        let searcher = AhoCorasick::builder().ascii_case_insensitive(is_of_packages).build(&all);
        let searcher = searcher.map_err(|cause| {
            Error::usage(format!("the files name too many things: {cause}")).hint("audit one at a time")
        })?;
        Ok(Self { all, searcher, is_of_packages })
    }

    /// Each name that a text has, with its offset there.
    pub fn found_in(&self, text: &str) -> impl Iterator<Item = (&'n str, usize)> {
        let joins = |c: char| c.is_ascii_alphanumeric() || c == '_' || (self.is_of_packages && c == '-');
        let whole = self.searcher.find_overlapping_iter(text);
        let whole =
            whole.filter(move |it| !text[..it.start()].ends_with(joins) && !text[it.end()..].starts_with(joins));
        whole.map(|it| (self.all[it.pattern().as_usize()], it.start()))
    }
}
