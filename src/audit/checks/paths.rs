//! Files and folders. That a path is missing says little: it is stale if git once tracked it, and does not ignore it.

use std::collections::{BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::{Gone, is_manifest};
use crate::audit::Project;
use crate::audit::mentions::{Form, Mention};
use crate::audit::page::{joined, parent};
use crate::audit::project::Names;
use crate::error::Result;
use crate::git::{Id, Touch};
use crate::skill::bundle::is_within;

/// What these commands name need not be there.
const MAKERS: [&str; 4] = ["mkdir", "touch", "rm", "tee"];
/// What lies in these folders is another project's, and is not meant by the end of its path alone.
const FOREIGN: [&str; 7] =
    ["vendor", "third_party", "third-party", "node_modules", "fixtures", "__fixtures__", "testdata"];

/// What follows a path: a line, a symbol, a test, an anchor, or a pattern for what is below it.
static TAIL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[:#?(].*|(/)(?:\.\.\.|[^/]*\*.*)$").expect("a valid pattern"));
static BRACES: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([\w.-]+(?:,[\w.-]+)+)\}").expect("a valid pattern"));
static FILE_NAME: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|\w)\.[A-Za-z]\w*$").expect("a valid pattern"));

/// A path as a page has it.
struct Named<'m> {
    mention: &'m Mention<'m>,
    /// As the line spells it.
    name: String,
    /// Without a leading `./` or a final `/`.
    path: String,
}

fn last_part(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn ends_with(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|above| above.is_empty() || above.ends_with('/'))
}

fn looks_like_a_path(word: &str) -> bool {
    word.contains('/') || FILE_NAME.is_match(word)
}

fn words<'m>(mention: &'m Mention) -> Vec<&'m str> {
    match &mention.form {
        _ if mention.stance.is_output => Vec::new(),
        Form::Code | Form::Link | Form::TreeEntry(_) => vec![&mention.text],
        Form::Word(_) => Vec::from_iter(Some(mention.text.as_str()).filter(|word| looks_like_a_path(word))),
        Form::Sample => Vec::new(),
        Form::Command => {
            let commands =
                mention.commands().into_iter().filter(|words| words.first().is_some_and(|it| !MAKERS.contains(it)));
            let arguments = |words: Vec<&'m str>| {
                let with_previous = [""].into_iter().chain(words.clone()).zip(words);
                let inputs = with_previous
                    .filter(|(previous, _)| !previous.ends_with('>') && !["-o", "--output", "-b"].contains(previous));
                let values = inputs.map(|(previous, word)| (previous, word.rsplit('=').next().unwrap_or(word)));
                values.filter(|(previous, word)| *previous == "cd" || looks_like_a_path(word)).map(|(_, word)| word)
            };
            commands.flat_map(arguments).collect()
        }
    }
}

fn named<'m>(mention: &'m Mention<'m>) -> Vec<Named<'m>> {
    let mut all = Vec::new();
    for word in words(mention).into_iter().filter(|word| !word.contains("://")) {
        // A link often has its own path as its text, and both are then one finding.
        let word = word.strip_prefix("./").filter(|_| mention.form == Form::Link).unwrap_or(word);
        let name = TAIL.replace(word.trim_start_matches('@'), "$1").into_owned();
        let whole = match &mention.form {
            Form::TreeEntry(path) => TAIL.replace(path, "$1").into_owned(),
            _ => name.replace("%20", " ").replace('\\', "/"),
        };
        let expanded: Vec<String> = match BRACES.captures(&whole) {
            Some(found) => found[1].split(',').map(|part| whole.replacen(&found[0], part, 1)).collect(),
            None => vec![whole],
        };
        // Only a link starts at the top of the repository with a slash.
        let is_literal = |path: &&String| {
            !path.contains(['<', '{', '$', '*', '~']) && (!path.starts_with('/') || mention.form == Form::Link)
        };
        for path in expanded.iter().filter(is_literal) {
            let name = if expanded.len() > 1 { path.clone() } else { name.clone() };
            let path = path.trim_start_matches("./").trim_end_matches('/').to_owned();
            all.extend(path.contains(char::is_alphanumeric).then_some(Named { mention, name, path }));
        }
    }
    all
}

/// The paths that there are and that there were, by their last parts.
struct Index<'p> {
    project: &'p Project<'p>,
    present: HashMap<&'p str, BTreeSet<&'p str>>,
    /// Each with the touch that took the last of it away, the latest first.
    removed: HashMap<&'p str, Vec<(&'p str, usize)>>,
}

fn with_folders(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(parent(path)).filter(|it| !it.is_empty()))
}

impl<'p> Index<'p> {
    fn new(project: &'p Project) -> Self {
        let mut index = Self { project, present: HashMap::new(), removed: HashMap::new() };
        for file in project.files.keys() {
            with_folders(file).all(|path| index.present.entry(last_part(path)).or_default().insert(path));
        }
        let mut seen = std::collections::HashSet::new();
        for (at, touch) in project.touches.iter().enumerate().filter(|(_, it)| it.after.is_none()) {
            for path in with_folders(&touch.path).take_while(|path| seen.insert(*path) && !project.has(path)) {
                index.removed.entry(last_part(path)).or_default().push((path, at));
            }
        }
        index
    }

    /// The places that a path may mean: beside its page, or from the top. A drawing may start with the project's own name.
    fn places(named: &Named) -> Vec<String> {
        let folder = named.mention.page.folder();
        let below_top = named.path.split_once('/').filter(|_| matches!(named.mention.form, Form::TreeEntry(_)));
        let paths = [named.path.as_str()].into_iter().chain(below_top.map(|(_, rest)| rest));
        paths.flat_map(|path| [joined(folder, path), joined("", path)]).flatten().collect()
    }

    /// A module may be named without its extension.
    fn is_at(&self, place: &str) -> bool {
        let with_extension = format!("{place}.");
        let next = self.project.files.range(with_extension.clone()..).next().filter(|_| !FILE_NAME.is_match(place));
        self.project.has(place)
            || self.project.is_on_disk(place)
            || next.is_some_and(|(it, _)| it.starts_with(&with_extension))
    }

    fn is_anywhere(&self, path: &str) -> bool {
        self.present.get(last_part(path)).is_some_and(|all| all.iter().any(|it| ends_with(it, path)))
    }

    fn removal(&self, is_meant: impl Fn(&str) -> bool, last: &str) -> Option<(&'p str, usize)> {
        self.removed.get(last)?.iter().copied().find(|(path, _)| is_meant(path))
    }

    /// The removed path that is meant, its removal, and whether it can be no other.
    fn find(&self, named: &Named) -> Option<(&'p str, usize, bool)> {
        let Named { mention, name, path } = named;
        let places = Self::places(named);
        // The first place of a drawing's entry is its whole path. If that is gone, it does not matter what a shorter one finds.
        let is_whole_gone = self.removal(|it| places.first().is_some_and(|own| own == it), last_part(path)).is_some();
        if places.iter().take(if is_whole_gone { 2 } else { usize::MAX }).any(|place| self.is_at(place)) {
            return None;
        }
        let removed = self.removal(|it| places.iter().any(|place| place == it), last_part(path));
        // A drawing's top may stand for any folder, as `my-example/` does.
        let is_below_top =
            removed.is_some_and(|(gone, _)| !ends_with(gone, path)) && matches!(mention.form, Form::TreeEntry(_));
        let path = path.split_once('/').filter(|_| is_below_top).map_or(path.as_str(), |(_, rest)| rest);
        let is_elsewhere = mention.form != Form::Link && self.is_anywhere(path);
        match removed {
            Some(_) if is_elsewhere && !path.contains('/') => None,
            Some((gone, at)) => {
                // Far from its page, one word such as `logs/` may well mean something else.
                let is_plain = path.contains('/') || parent(gone) == mention.page.folder();
                let is_certain = is_plain && !is_elsewhere && (looks_like_a_path(name) || named.path.contains('/'));
                // A file's bare name still held after a move to another folder, and until the last such file went.
                let is_bare_name = mention.form == Form::Code && !name.contains('/');
                let last = self.removal(|_| is_bare_name && FILE_NAME.is_match(name), last_part(path));
                let (gone, at) = last.unwrap_or((gone, at));
                Some((gone, at, is_certain))
            }
            None if is_elsewhere || mention.form == Form::Link || !(looks_like_a_path(name) || path.contains('/')) => {
                None
            }
            None => {
                let is_own = |above: &str| !above.split('/').any(|folder| FOREIGN.contains(&folder));
                let is_meant = |it: &str| ends_with(it, path) && it.strip_suffix(path).is_some_and(is_own);
                self.removal(is_meant, last_part(path)).map(|(gone, at)| (gone, at, false))
            }
        }
    }

    /// A file that was moved and much changed, which git takes for two: one that came with the same commit, if no other has that name.
    fn namesake(&self, path: &str, commit: &'p [Touch]) -> Option<&'p str> {
        let all = self.present.get(last_part(path)).filter(|all| all.len() == 1)?;
        commit.iter().filter(|it| it.before.is_none()).map(|it| it.path.as_str()).find(|new| all.contains(new))
    }

    /// What a path is called now. A folder goes where most of its files went.
    fn successor(&self, path: &str, removal: usize, known: &mut HashMap<Id, Vec<[String; 2]>>) -> Option<String> {
        let project = self.project;
        let commit = project.same_commit(removal);
        let changes = &project.touches[commit.clone()];
        // These are all alike, so git takes any two for one that was renamed.
        let is_placeholder = |touch: &Touch| [".gitkeep", ".keep"].contains(&last_part(&touch.path));
        let files: BTreeSet<&str> = changes
            .iter()
            .filter(|it| it.after.is_none() && is_within(&it.path, path) && !is_placeholder(it))
            .map(|it| it.path.as_str())
            .collect();
        let renames = known.entry(changes[0].commit).or_insert_with(|| project.repo.renames(changes[0].commit));
        let moves = renames.iter().filter(|[old, _]| files.contains(old.as_str()));
        let mut counts = HashMap::<&str, usize>::new();
        for place in moves.filter_map(|[old, new]| new.strip_suffix(old.strip_prefix(path)?)) {
            *counts.entry(place).or_default() += 1;
        }
        let moved = counts.into_iter().find(|(_, count)| 2 * count > files.len()).map(|(place, _)| place);
        let new = moved.or_else(|| self.namesake(path, changes))?.to_owned();
        // It may have moved on since, even if another file now has that name.
        let is_later = |at: &usize| *at < commit.start && project.touches[*at].after.is_none();
        let next = project.touches_of(&new).iter().copied().rfind(is_later);
        let next = next.or_else(|| Some(self.removal(|it| it == new, last_part(&new))?.1).filter(is_later));
        next.and_then(|at| self.successor(&new, at, known)).or(project.has(&new).then_some(new))
    }
}

/// The new path, spelt as the old one was.
fn respelt(named: &Named, old: &str, new: &str) -> Option<String> {
    let bare = named.name.trim_start_matches("./").trim_matches('/');
    let above = old.strip_suffix(bare).and_then(|above| new.strip_prefix(above));
    let spelt = match &named.mention.form {
        Form::TreeEntry(_) => above.filter(|it| it.matches('/').count() == bare.matches('/').count())?.to_owned(),
        Form::Link if !named.name.starts_with('/') => {
            let folder = named.mention.page.folder();
            let shared = with_folders(folder).find(|it| new.starts_with(&format!("{it}/"))).unwrap_or_default();
            let ups = folder[shared.len()..].split('/').filter(|part| !part.is_empty()).count();
            "../".repeat(ups) + new[shared.len()..].trim_start_matches('/')
        }
        // A path from the top would be wrong in the folder that the command has gone to.
        _ if named.mention.follows_cd => above?.to_owned(),
        _ => above.unwrap_or(new).to_owned(),
    };
    let is_escaped = named.mention.form == Form::Link && !bare.contains(' ');
    Some(named.name.replacen(bare, &if is_escaped { spelt.replace(' ', "%20") } else { spelt }, 1))
}

pub fn gone<'m>(project: &Project, mentions: &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>> {
    let index = Index::new(project);
    let mut found: Vec<_> = mentions.iter().flat_map(named).filter_map(|it| Some((index.find(&it)?, it))).collect();
    // A plain word may be the name of something else by now, as when a submodule has become a dependency.
    let is_word = |it: &Named| it.mention.form == Form::Code && !looks_like_a_path(&it.name);
    let words: Vec<String> = found.iter().filter(|(_, it)| is_word(it)).map(|(_, it)| it.name.clone()).collect();
    let unused = project.unused(&Names::of_packages(words.iter().map(String::as_str))?, is_manifest);
    found.retain(|(_, it)| !is_word(it) || unused.contains(it.name.as_str()));
    let ignored = project.repo.ignored(found.iter().map(|((path, ..), _)| *path))?;
    let mut renames = HashMap::new();
    let gone = |((path, removal, is_certain), named): ((&str, usize, bool), Named<'m>)| {
        let now = index.successor(path, removal, &mut renames);
        let what = if project.touches[removal].path == path { "file" } else { "folder" };
        let replacement = now.as_ref().and_then(|new| respelt(&named, path, new));
        let mut moves = renames.get(&project.touches[removal].commit).into_iter().flatten();
        let may_be_renamed = moves.any(|[old, _]| is_within(old, path));
        Gone { replacement, may_be_renamed, is_certain, ..Gone::new(named.mention, &named.name, what, removal, now) }
    };
    Ok(found.into_iter().filter(|((path, ..), _)| !ignored.contains(*path)).map(gone).collect())
}

/// What is plainly a path, is not there, and has no removal in the history that the clone has.
pub fn unexplained(project: &Project, mentions: &[Mention]) -> Result<Vec<String>> {
    let index = Index::new(project);
    let is_unexplained = |it: &Named| {
        let is_plain = it.name.ends_with('/') || (it.path.contains('/') && FILE_NAME.is_match(&it.path));
        let is_there = Index::places(it).iter().any(|place| index.is_at(place)) || index.is_anywhere(&it.path);
        is_plain
            && !it.mention.stance.is_past
            && !is_there
            && index.find(it).is_none()
            && joined("", &it.path).is_some()
    };
    let missing: BTreeSet<String> =
        mentions.iter().flat_map(named).filter(is_unexplained).filter_map(|it| joined("", &it.path)).collect();
    let ignored = project.repo.ignored(missing.iter().map(String::as_str))?;
    Ok(missing.into_iter().filter(|path| !ignored.contains(path)).collect())
}
