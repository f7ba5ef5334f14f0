//! Functions, types, constants and environment variables.
//!
//! Many names in a page are a library's, or made up. So one is gone only if the project defined it when the page first
//! named it, and no source has the word now.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::LazyLock;

use regex::Regex;

use super::Gone;
use crate::audit::Project;
use crate::audit::mentions::{Form, Mention};
use crate::audit::project::{Names, is_source};
use crate::error::Result;
use crate::git::Id;
use crate::text::pattern;

/// Old versions of files that are searched. It is reached only where a page is far older than most of a large project.
const MOST_BLOBS: usize = 100_000;
const SHORTEST: usize = 4;

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z_][A-Za-z0-9_]*"));
static PART: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Z]?[a-z]+|[A-Z]+"));
static COMPOUND: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9]_[A-Za-z0-9]|[a-z0-9][A-Z]"));
/// Any use of one of these in the project shows that it was the project's: an environment variable, or its own address.
static LITERAL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+|https?://[\w.-]+:[0-9]+)$"));
/// What stands before a name that is being defined.
static KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
    let words = "fn|def|defp|func|fun|function|class|struct|enum|trait|type|interface|module|record|object|protocol|const|let|var|val|static|define|macro_rules!";
    pattern(&format!(r"\b(?:{words})\*?\s+(?:\([^)]*\)\s*|self\.|mut\s+)?$"))
});
/// The rest of a line that defines a method or assigns a constant, and so has no keyword.
static BODY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:<.*>)?\([^;]*\)[^;()=]*\{|^\s*(?::[^=]+)?=[^=].*[^,\s]\s*$"));
/// Go declares the fields of a struct and a group of variables with a type alone.
static GO_TYPE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^ +[\w\[\]*.]+(?: +`.*`)?$"));
static MODIFIERS: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w\s<>\[\]*&:,]*$"));

fn names<'m>(mention: &'m Mention) -> Vec<&'m str> {
    let text = mention.text.as_str();
    if mention.form == Form::Code && LITERAL.is_match(text) {
        return vec![text];
    }
    let is_symbol = |found: &regex::Match| {
        let [before, after] = [&text[..found.start()], &text[found.end()..]];
        let is_in_a_path = before.ends_with(['/', '-', '<', '{']) || after.starts_with(['/', '-']);
        let is_type = mention.form == Form::Code
            && found.as_str().starts_with(char::is_uppercase)
            && found.as_str().contains(char::is_lowercase);
        let is_distinct = COMPOUND.is_match(found.as_str()) || is_type || after.starts_with('(');
        let is_variable = found.as_str().starts_with(char::is_lowercase)
            && !before.ends_with(['.', ':'])
            && !after.starts_with('(')
            && !text.contains("import ");
        // A sample's own variables and definitions are not the project's.
        is_distinct
            && !(mention.form == Form::Sample && is_variable)
            && found.len() >= SHORTEST
            && !is_in_a_path
            && !((mention.form == Form::Sample || mention.stance.is_example) && KEYWORD.is_match(before))
    };
    let is_code = matches!(mention.form, Form::Code | Form::Command | Form::Sample);
    IDENTIFIER.find_iter(if is_code { text } else { "" }).filter(is_symbol).map(|found| found.as_str()).collect()
}

/// The line around an offset, in the parts before and after a name that stands there.
fn around<'t>(text: &'t str, at: usize, name: &str) -> [&'t str; 2] {
    [text[..at].rsplit('\n').next().unwrap_or_default(), text[at + name.len()..].lines().next().unwrap_or_default()]
}

fn is_definition(text: &str, at: usize, name: &str) -> bool {
    let [before, after] = around(text, at, name);
    let is_comment = before.trim_start().starts_with(['*', '/']) || before.trim_start().starts_with("# ");
    !is_comment
        && (LITERAL.is_match(name)
            || KEYWORD.is_match(before)
            || (MODIFIERS.is_match(before) && BODY.is_match(after))
            || (before == "\t" && GO_TYPE.is_match(after)))
}

/// Old versions of files, each searched once.
struct Definitions<'p, 'n> {
    project: &'p Project<'p>,
    names: Names<'n>,
    by_blob: HashMap<Id, BTreeSet<&'n str>>,
}

impl<'n> Definitions<'_, 'n> {
    fn of(&mut self, blob: Option<Id>) -> BTreeSet<&'n str> {
        let Some(id) = blob.filter(|id| self.by_blob.len() < MOST_BLOBS || self.by_blob.contains_key(id)) else {
            return BTreeSet::new();
        };
        let search = || {
            let text = self.project.blob(blob);
            self.names
                .found_in(&text)
                .filter(|(name, at)| is_definition(&text, *at, name))
                .map(|(name, _)| name)
                .collect()
        };
        self.by_blob.entry(id).or_insert_with(search).clone()
    }

    /// The touch that took a name out of a file. If that only moved it to another, the one that took it out of that.
    fn removal(&mut self, name: &str, path: &str, older_than: usize) -> Option<usize> {
        let project = self.project;
        let touches = project.touches_of(path).iter().copied().filter(|at| *at < older_than);
        let at = touches.into_iter().find(|at| self.of(project.touches[*at].before).contains(name))?;
        let commit = project.same_commit(at);
        let others = project.touches[commit.clone()].iter().filter(|it| it.path != path && is_source(&it.path));
        let moved_to = others.into_iter().find(|it| self.of(it.after).contains(name));
        moved_to.and_then(|it| self.removal(name, &it.path, commit.start)).or(Some(at))
    }
}

/// The name that stands in its place, in a definition that is otherwise the same.
fn successor(project: &Project, name: &str, removal: usize) -> Option<String> {
    let touch = &project.touches[removal];
    let [old, new] = [touch.before, touch.after].map(|blob| project.blob(blob));
    let (at, _) = old.match_indices(name).find(|(at, _)| is_definition(&old, *at, name))?;
    let [before, after] = around(&old, at, name);
    // Many functions have the same arguments, so the next line, or a word of the name, must be the same too.
    let body = old[at..].lines().nth(1);
    let parts = |name: &str| BTreeSet::from_iter(PART.find_iter(name).map(|it| it.as_str().to_lowercase()));
    let others = new.lines().zip(new.lines().skip(1).map(Some).chain([None])).filter_map(|(line, next)| {
        let other = line.strip_prefix(before)?.strip_suffix(after)?;
        (next == body || !parts(name).is_disjoint(&parts(other))).then_some(other)
    });
    let is_name = |other: &&str| IDENTIFIER.find(other).is_some_and(|it| it.len() == other.len());
    let others: Vec<&str> =
        others.filter(is_name).filter(|other| !old.contains(&format!("{before}{other}{after}"))).collect();
    let [other] = others[..] else { return None };
    project.unused(&Names::of_symbols([other]).ok()?, is_source).is_empty().then(|| other.to_owned())
}

pub fn gone<'m>(project: &Project, mentions: &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>> {
    let mut named: Vec<(&Mention, &str)> =
        mentions.iter().flat_map(|it| names(it).into_iter().map(move |name| (it, name))).collect();
    let search = |named: &[(&Mention, &'m str)]| Names::of_symbols(named.iter().map(|(_, name)| *name));
    if project.is_push {
        // Reading the few files that it changed spares reading all.
        let mut old = Definitions { project, names: search(&named)?, by_blob: HashMap::new() };
        let sources = project.touches.iter().filter(|it| is_source(&it.path) && !named.is_empty());
        let lost: BTreeSet<&str> = sources.flat_map(|it| &old.of(it.before) - &old.of(it.after)).collect();
        named.retain(|(_, name)| lost.contains(name));
    }
    let unused = project.unused(&search(&named)?, is_source);
    named.retain(|(_, name)| unused.contains(name));
    let mut definitions = Definitions { project, names: search(&named)?, by_blob: HashMap::new() };
    let mut by_age = BTreeMap::<usize, Vec<(&Mention, &str)>>::new();
    for (mention, name) in named {
        project
            .written(mention.page, name)
            .at
            .into_iter()
            .for_each(|at| by_age.entry(at).or_default().push((mention, name)));
    }
    let mut gone = Vec::new();
    // Each file that has changed since, as it was then.
    let mut then = BTreeMap::<&str, Option<Id>>::new();
    let mut passed = 0;
    for (written, named) in by_age {
        let since = if written < project.touches.len() { project.same_commit(written).start } else { written };
        then.extend(
            project.touches[passed..since]
                .iter()
                .filter(|it| is_source(&it.path))
                .map(|it| (it.path.as_str(), it.before)),
        );
        passed = since;
        // A page that came with a commit was drafted before it.
        let is_new = project.touches.get(written).is_some_and(|it| it.before.is_none());
        let own = if is_new { project.same_commit(written) } else { since..since };
        let earlier = project.touches[own.clone()]
            .iter()
            .filter(|it| is_source(&it.path))
            .map(|it| (it.path.as_str(), it.before));
        let files = then.iter().map(|(path, blob)| (*path, *blob)).chain(earlier);
        let holders: Vec<(&str, BTreeSet<&str>)> = files.map(|(path, blob)| (path, definitions.of(blob))).collect();
        for (mention, name) in named {
            let paths = holders.iter().filter(|(_, names)| names.contains(name));
            let Some(removal) = paths.filter_map(|(path, _)| definitions.removal(name, path, own.end)).min() else {
                continue;
            };
            let what = if name.contains("://") { "address" } else { "name" };
            gone.push(Gone::new(mention, name, what, removal, successor(project, name, removal)));
        }
    }
    Ok(gone)
}

#[test]
fn a_definition_is_told_from_a_use() {
    let matches_file_name = |line: &&str| is_definition(line, line.find("makeRoute").unwrap(), "makeRoute");
    let definitions =
        ["pub fn makeRoute(a: u8)", "func (r *R) makeRoute() {", "  static Route makeRoute(int a) {", "makeRoute = 3"];
    assert!(definitions.iter().all(matches_file_name));
    assert!(
        !["x.makeRoute(a)", "  makeRoute(a);", "import { makeRoute }", "// function makeRoute", "  makeRoute=3,"]
            .iter()
            .any(matches_file_name)
    );
}
