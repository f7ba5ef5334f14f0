//! The Markdown files that make up one skill or instruction file.

use super::Project;
use crate::eval::RuleResult;
use crate::skill::{SKILL_FILE, bundle, imported_paths};
use crate::tasks::Rule;

/// Of one skill, with all that it imports.
const MOST_PAGES: usize = 200;
const BYTES_A_TOKEN: usize = 4;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Page {
    /// From the top of the repository.
    pub path: String,
    pub text: String,
}

/// A path as seen from a folder. None if it leads out of the repository.
pub(super) fn joined(folder: &str, path: &str) -> Option<String> {
    let mut parts: Vec<&str> = Vec::new();
    for part in folder.split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | ".")) {
        if part == ".." { _ = parts.pop()? } else { parts.push(part) }
    }
    Some(parts.join("/")).filter(|path| !path.is_empty())
}

/// Empty for a path at the top.
pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

impl Page {
    /// Counted from 1.
    pub fn line(&self, number: usize) -> &str {
        self.text.lines().nth(number - 1).unwrap_or_default()
    }

    pub fn folder(&self) -> &str {
        parent(&self.path)
    }

    /// Itself, and then a skill's other Markdown files, or all that an instruction file imports.
    pub fn with_companions(self, project: &Project) -> Vec<Self> {
        let read = |path: &String| Some(Self { path: path.clone(), text: project.read(path)? });
        if self.path.rsplit('/').next() == Some(SKILL_FILE) {
            let folder = &self.path[..self.path.len() - SKILL_FILE.len()];
            let below = project
                .files
                .range(folder.to_owned()..)
                .map_while(|(path, _)| Some((path, path.strip_prefix(folder)?)));
            let is_own = |own: &str| {
                own.ends_with(".md") && bundle::may_join(own) && (!folder.is_empty() || own.starts_with("references/"))
            };
            let others: Vec<Self> =
                below.filter(|(_, own)| is_own(own)).filter_map(|(path, _)| read(path)).take(MOST_PAGES).collect();
            return [self].into_iter().chain(others).collect();
        }
        let mut pages = vec![self];
        let mut next = 0;
        while let Some(page) = pages.get(next).filter(|_| pages.len() < MOST_PAGES) {
            let paths: Vec<String> =
                imported_paths(&page.text).iter().filter_map(|it| joined(page.folder(), it)).collect();
            for path in paths.iter().filter(|path| bundle::is_prose(path)) {
                pages.extend(read(path).filter(|_| pages.iter().all(|it| it.path != *path)));
            }
            next += 1;
        }
        pages
    }
}

/// The first of some pages that states a rule, and its lines there.
pub fn statement<'p>(rule: &Rule, pages: &'p [Page]) -> Option<(&'p Page, std::ops::RangeInclusive<usize>)> {
    pages.iter().find_map(|page| Some((page, rule.lines_in(&page.text)?)))
}

/// Says of each rule where it is stated, and what that costs. The rules come out in the order of the pages.
pub fn placed(mut results: Vec<RuleResult>, pages: &[Page]) -> Vec<RuleResult> {
    for result in &mut results {
        let found = statement(&result.rule, pages);
        result.file = found.as_ref().map(|(page, _)| page.path.clone());
        result.line = found.as_ref().map(|(_, lines)| *lines.start());
        result.tokens =
            found.map(|(page, lines)| lines.map(|it| page.line(it).len()).sum::<usize>().div_ceil(BYTES_A_TOKEN));
    }
    results.sort_by_key(|it| (pages.iter().take_while(|page| Some(&page.path) != it.file.as_ref()).count(), it.line));
    results
}
