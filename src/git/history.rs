//! What the person's commits did to their files.

use std::collections::BTreeSet;
use std::thread;

use super::program::Git;
use super::{Id, Repo};
use crate::error::{Error, Result};

const MOST_ADDED_COMMITS: usize = 100;
/// Of the git programs that read one history together. Each has a cache of about 100 MB, and is worth starting for so many commits.
const MOST_READERS: usize = 4;
const SHORTEST_PART: usize = 2_000;
const MOST_PAST_TEXTS: &str = "--max-count=32";
/// Settings such as `log.showSignature` and `diff.relative` must not change what is parsed.
const RAW_LOG: &str = "log --raw -z --no-abbrev --no-renames --no-relative --no-follow --no-show-signature --no-color \
    --root --diff-merges=combined --format=%H";

/// One file that one commit changed.
pub struct Touch {
    pub commit: Id,
    pub path: String,
    /// None where there was, or is, no regular file.
    pub before: Option<Id>,
    pub after: Option<Id>,
}

pub struct Authorship {
    /// None for a line that is not committed.
    pub commit: Option<Id>,
    pub author: String,
    pub at: jiff::Timestamp,
}

fn touches(log: &str) -> Vec<Touch> {
    let mut touches = Vec::new();
    let mut commit = Id::ZERO_SHA1;
    let mut fields = log.split('\0').map(|field| field.trim_start_matches('\n'));
    while let Some(field) = fields.next() {
        // A colon for each parent, then a mode for each parent and the result, then an id for each.
        let facts = field.trim_start_matches(':');
        let parents = field.bytes().take_while(|byte| *byte == b':').count();
        if parents == 0 {
            commit = field.trim().parse().unwrap_or(commit);
            continue;
        }
        let facts: Vec<&str> = facts.split(' ').collect();
        let blob = |side: usize| facts.get(parents + 1 + side).filter(|_| facts[side].starts_with("100"))?.parse().ok();
        let path = fields.next().unwrap_or_default().to_owned();
        touches.push(Touch { commit, path, before: blob(0), after: blob(parents) });
    }
    touches
}

impl Repo {
    /// What the commits of some revisions changed, the latest first.
    pub fn touched(&self, revisions: &[&str]) -> Result<Vec<Touch>> {
        let args: Vec<&str> =
            RAW_LOG.split(' ').chain(["--topo-order"]).chain(revisions.iter().copied()).chain(["--"]).collect();
        let log = self.git().attempt(&args)?;
        Ok(touches(&log.map_err(|said| Error::usage(said).hint("fetch the history that is missing"))?))
    }

    /// The same without merges, and without fetching what a partial clone lacks. It also says whether that was all of it.
    pub fn touched_offline(&self, revisions: &[&str]) -> Result<(Vec<Touch>, bool)> {
        let git = || self.git().with("GIT_NO_LAZY_FETCH", "1");
        let selection = [&["--topo-order", "--no-merges"], revisions, &["--"]].concat();
        let listed = git().finish(&[&["rev-list"], &selection[..]].concat())?;
        let commits = Vec::from_iter(listed.printed.split_inclusive('\n'));
        if commits.len() <= SHORTEST_PART {
            let log = git().finish(&[&Vec::from_iter(RAW_LOG.split(' '))[..], &selection].concat())?;
            return Ok((touches(&log.printed), log.complaint.is_none()));
        }
        // Git compares trees on one core, and in a long history that is most of an audit's time.
        let cores = thread::available_parallelism().map_or(1, |it| it.get().min(MOST_READERS));
        let parts = Vec::from_iter(commits.chunks(commits.len().div_ceil(cores).max(SHORTEST_PART)).map(<[_]>::concat));
        let args = Vec::from_iter(RAW_LOG.split(' ').chain(["--no-walk=unsorted", "--stdin"]));
        let logs = thread::scope(|scope| {
            let read = |git: Git| git.finish(&args).map(|log| (touches(&log.printed), log.complaint.is_none()));
            let readers =
                Vec::from_iter(parts.iter().map(|part| git().reading(part)).map(|git| scope.spawn(move || read(git))));
            Vec::from_iter(readers.into_iter().map(|reader| reader.join().expect("reading a log does not panic")))
        });
        let mut all = Vec::new();
        for log in logs {
            let (touches, is_whole) = log?;
            all.extend(touches);
            if !is_whole {
                return Ok((all, false));
            }
        }
        Ok((all, listed.complaint.is_none()))
    }

    /// The old and the new path of each file that a commit renamed. A partial clone may show none.
    pub fn renames(&self, commit: Id) -> Vec<[String; 2]> {
        let id = commit.to_string();
        let args =
            ["diff-tree", "-r", "-z", "-M40%", "-l3000", "--no-commit-id", "--name-status", "--diff-filter=R", &id];
        let listed = self.git().with("GIT_NO_LAZY_FETCH", "1").finish(&args).map(|it| it.printed).unwrap_or_default();
        let fields: Vec<&str> = listed.split('\0').collect();
        fields.chunks_exact(3).map(|it| [it[1].to_owned(), it[2].to_owned()]).collect()
    }

    /// The files that differ between two commits.
    pub fn changes(&self, from: Id, to: Id) -> Result<Vec<Touch>> {
        let args = ["diff-tree", "-r", "-z", "--no-abbrev", "--no-renames", &from.to_string(), &to.to_string()];
        Ok(touches(&self.git().run(&args)?).into_iter().map(|touch| Touch { commit: to, ..touch }).collect())
    }

    /// The first-parent line of some revisions, the latest first.
    pub fn first_parents(&self, revisions: &str) -> Result<Vec<Id>> {
        let listed = self.git().attempt(&["rev-list", "--first-parent", "--end-of-options", revisions, "--"])?;
        let listed =
            listed.map_err(|said| Error::usage(said).hint("name commits that this clone has, such as v1.0..main"))?;
        listed.lines().map(|id| Ok(id.parse()?)).collect()
    }

    /// The nearest of a commit and its first parents that changed any of some files, or else the first of them all.
    pub fn last_change(&self, commit: Id, paths: &[String]) -> Result<Id> {
        let tip = commit.to_string();
        let limit: Vec<&str> = match paths {
            [] => vec!["--max-parents=0"],
            _ => ["--"].into_iter().chain(paths.iter().map(String::as_str)).collect(),
        };
        let found = self.git().ask(&[&["rev-list", "-1", "--first-parent", &tip], &limit[..]].concat())?;
        Ok(found.and_then(|id| id.parse().ok()).unwrap_or(commit))
    }

    pub fn last_tag(&self, commit: Id) -> Option<String> {
        let args = ["describe", "--tags", "--abbrev=0", "--match=*[0-9]*", &commit.to_string()];
        Some(self.git().attempt(&args).ok()?.ok()?.trim().to_owned())
    }

    fn grep(&self, commit: Id, flags: &[&str], texts: &[impl AsRef<str>]) -> Result<String> {
        let listed: String = texts.iter().map(|it| format!("{}\n", it.as_ref())).collect();
        let args = [&["grep", "-IF", "--no-color", "--no-line-number", "--no-column", "-f", "-"], flags].concat();
        Ok(self.git().reading(&listed).finish(&[&args[..], &[&commit.to_string()]].concat())?.printed)
    }

    /// The files of a commit that hold any of some texts.
    pub fn files_with(&self, commit: Id, texts: &[String]) -> Result<Vec<String>> {
        let listed = self.grep(commit, &["-lz"], texts)?;
        Ok(listed.split_terminator('\0').filter_map(|it| Some(it.split_once(':')?.1.to_owned())).collect())
    }

    /// Those of some words that no file of a commit has.
    pub fn absent_from<'w>(&self, commit: Id, words: impl IntoIterator<Item = &'w str>) -> Result<BTreeSet<String>> {
        let mut absent: BTreeSet<String> = words.into_iter().map(str::to_owned).collect();
        if !absent.is_empty() {
            self.grep(commit, &["-how"], &Vec::from_iter(&absent))?.lines().for_each(|word| _ = absent.remove(word));
        }
        Ok(absent)
    }

    pub fn is_shallow(&self) -> bool {
        self.common_dir.join("shallow").exists()
    }

    /// The latest few of some commits that changed any of some files, the latest first. It stays offline.
    pub fn commits_touching(&self, revisions: &[&str], paths: &[String]) -> Result<Vec<Id>> {
        let paths: Vec<&str> = paths.iter().map(String::as_str).collect();
        let args = [&["rev-list", MOST_PAST_TEXTS], revisions, &["--"], &paths].concat();
        let listed = self.git().with("GIT_NO_LAZY_FETCH", "1").finish(&args)?.printed;
        listed.lines().map(|line| Ok(line.parse()?)).collect()
    }

    /// The commits on the first-parent line from one to another that change what is at a path, the earliest first.
    pub fn line_between(&self, from: Id, to: Id, path: &str) -> Result<Vec<Id>> {
        let range = format!("{from}..{to}");
        let path = if path.is_empty() { "." } else { path };
        self.git()
            .run(&["rev-list", "--first-parent", "--reverse", &range, "--", path])?
            .lines()
            .map(|id| Ok(id.parse()?))
            .collect()
    }

    /// The last commit of this branch before a moment.
    pub fn head_at(&self, at: jiff::Timestamp) -> Result<Option<Id>> {
        let found =
            self.git().ask(&["rev-list", "-1", "--first-parent", &format!("--min-age={}", at.as_second()), "HEAD"])?;
        Ok(found.and_then(|id| id.parse().ok()))
    }

    /// The nearest of a commit and its first parents whose message holds some words.
    pub fn latest_with(&self, tip: Id, words: &str) -> Result<Option<Id>> {
        let mut at = Some(tip);
        for _ in 0..MOST_ADDED_COMMITS {
            let Some(id) = at else { break };
            let commit = self.commit(id)?;
            if commit.message.contains(words) {
                return Ok(at);
            }
            at = commit.parents.first().copied();
        }
        Ok(None)
    }

    /// The files that differ between a commit and the checkout.
    pub fn changed_since(&self, commit: Id) -> Result<Vec<String>> {
        let args =
            ["diff", "--name-only", "-z", "--no-renames", "--no-relative", "--no-ext-diff", &commit.to_string(), "--"];
        Ok(self.git().attended().run(&args)?.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Who wrote each line of a file in the checkout. Nothing, if git does not track it.
    pub fn blame(&self, path: &str) -> Result<Vec<Authorship>> {
        let listed =
            self.git().attempt(&["blame", "--line-porcelain", "--no-textconv", "--", path])?.unwrap_or_default();
        let mut lines: Vec<Authorship> = Vec::new();
        for (key, value) in listed.lines().filter_map(|line| line.split_once(' ')) {
            match (key, lines.last_mut()) {
                ("author", Some(line)) => line.author = value.to_owned(),
                ("author-time", Some(line)) => {
                    line.at =
                        value.parse().ok().and_then(|at| jiff::Timestamp::from_second(at).ok()).unwrap_or_default();
                }
                _ if key.len() == 40 && key.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                    let commit = Some(key.parse::<Id>()?).filter(|id| !id.is_zero());
                    lines.push(Authorship { commit, author: String::new(), at: jiff::Timestamp::UNIX_EPOCH });
                }
                _ => {}
            }
        }
        Ok(lines)
    }
}

impl Repo {
    /// Whether a file has a line on any branch, here or on a remote, or in the stash.
    pub fn any_branch_has(&self, path: &str, line: &str) -> Result<bool> {
        let mut seen = std::collections::HashSet::new();
        for (_, tip) in [self.refs("refs/heads/")?, self.refs("refs/remotes/")?, self.refs("refs/stash")?].concat() {
            let Some(file) = self.entry(tip, path)?.filter(|file| seen.insert(file.blob)) else { continue };
            if self.text(file.blob)?.lines().any(|own| own.trim() == line) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
