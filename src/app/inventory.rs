//! Every skill once, with its size, faults and tasks, and the totals against what agents will read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::Context;
use crate::audit::baseline::Baseline;
use crate::audit::{self, Finding, Page, Project};
use crate::config::{Config, Guarding};
use crate::error::Result;
use crate::report;
use crate::skill::{Severity, Skill, Violation, bundle};
use crate::store::git_path;
use crate::tasks::TaskFile;
use crate::text::count;

/// Claude Code lists so many characters of descriptions where it does not know the model's window, and so does Codex.
const DESCRIPTIONS: usize = 8000;
/// Each file that agents read on every turn, where a person keeps their own, and the bytes past which they cut it or warn.
const CHAINS: [(&str, &str, usize); 2] = [("AGENTS.md", ".codex", 32 * 1024), ("CLAUDE.md", ".claude", 40_000)];

#[derive(Serialize)]
pub struct Entry {
    #[serde(skip)]
    pub skill: Skill,
    pub file: String,
    /// Other files with the same name and text.
    pub copies: Vec<String>,
    /// The files that it pulls in, which count towards its tokens.
    pub imports: Vec<String>,
    pub bytes: usize,
    pub tokens: usize,
    pub valid: bool,
    pub faults: Vec<Violation>,
    pub tasks: Option<usize>,
}

#[derive(Serialize)]
pub struct Total {
    pub what: String,
    pub size: usize,
    pub limit: usize,
}

pub fn entries(context: &Context, skills: Vec<Skill>) -> Vec<Entry> {
    let mut entries = Vec::<Entry>::new();
    let mut places = BTreeMap::new();
    for skill in skills {
        let file = context.shown(&skill.file);
        let bytes = skill.document.text().len();
        let name = if skill.is_folder() { skill.folder_name() } else { file.clone() };
        let first = *places.entry((name, skill.document.digest().to_owned())).or_insert(entries.len());
        if let Some(original) = entries.get_mut(first) {
            original.copies.push(file);
            continue;
        }
        let imported = skill.imported(&context.surroundings.root);
        let is_built = |file: &std::path::Path| {
            let known = context.repo.as_ref().zip(crate::store::git_path(&context.surroundings.root, file));
            known.is_some_and(|(repo, path)| repo.ignored([path.as_str()].into_iter()).is_ok_and(|it| !it.is_empty()))
        };
        let faults = [skill.faults(), skill.broken_references(is_built), skill.faults_of_imports(&imported)].concat();
        let tokens = (bytes + imported.values().map(String::len).sum::<usize>()) / 4;
        let imports = imported.keys().map(|file| context.shown(file)).collect();
        let task_file = skill.task_file();
        let valid = faults.iter().all(|it| it.severity != Severity::Error);
        let rows = task_file.exists().then(|| TaskFile::rows(&task_file).unwrap_or_default());
        let tasks = rows.map(|rows| rows.iter().flatten().count());
        entries.push(Entry { skill, file, copies: Vec::new(), imports, bytes, tokens, valid, faults, tasks });
    }
    entries
}

/// An agent reads the person's own skills and instructions too, so those count. It warns of a total that is past its limit.
pub fn totals(context: &Context) -> Result<Vec<Total>> {
    let places = &context.surroundings;
    let described: BTreeMap<String, usize> = context
        .catalogue()
        .iter()
        .filter(|it| it.is_folder())
        .map(|it| (it.name(), it.document.description().chars().count()))
        .collect();
    let limit = Config::guarding(&places.root, "", &Guarding::default())?.description_limit.unwrap_or(DESCRIPTIONS);
    let what = format!("characters in the descriptions of {}", count(described.len(), "skill"));
    let mut totals = vec![Total { what, size: described.values().sum(), limit }];
    for (name, own_folder, limit) in CHAINS {
        let size = longest_chain(context, name, own_folder, &places.root)?;
        totals.extend((size > 0).then(|| Total { what: format!("bytes in the longest chain of {name}"), size, limit }));
    }
    for Total { what, size, limit } in totals.iter().filter(|it| it.size > it.limit) {
        report::warn(&format!("{size} {what} are over the limit of {limit}, so an agent may not read them all"));
    }
    Ok(totals)
}

/// The most bytes that an agent reads in files of one name, working at or below a folder.
fn longest_chain(context: &Context, name: &str, own_folder: &str, folder: &Path) -> Result<usize> {
    let places = &context.surroundings;
    let tracked = context.repo.as_ref().map_or(Ok(Vec::new()), |repo| repo.files_in(folder))?;
    let size = |folder: &Path| {
        let text = crate::text::read_text(&folder.join(name), 64 * crate::text::MIB).unwrap_or_default();
        // Codex follows no imports.
        let imports = (name != CHAINS[0].0).then(|| crate::skill::imports(&folder.join(name), &text, &places.root));
        text.len() + imports.iter().flat_map(BTreeMap::values).map(String::len).sum::<usize>()
    };
    let deepest =
        tracked.iter().map(|path| folder.join(path)).filter(|file| file.ends_with(name)).chain([folder.join(name)]);
    let chain =
        |file: PathBuf| file.ancestors().skip(1).take_while(|it| it.starts_with(&places.root)).map(size).sum::<usize>();
    Ok(deepest.map(chain).max().unwrap_or(0) + places.home.as_ref().map_or(0, |home| size(&home.join(own_folder))))
}

/// The bytes by which an `AGENTS.md` can grow before Codex drops the end of a chain that has it.
pub fn room_in_chain(context: &Context, skill: &Skill) -> Result<Option<usize>> {
    let (name, own_folder, limit) = CHAINS[0];
    let is_chained = skill.file.ends_with(name) && skill.file.starts_with(&context.surroundings.root);
    is_chained.then(|| Ok(limit.saturating_sub(longest_chain(context, name, own_folder, skill.folder())?))).transpose()
}

impl Entry {
    /// "412 tokens, 24 tasks, 1 warning"
    pub fn summary(&self) -> String {
        let errors = self.faults.iter().filter(|it| it.severity == Severity::Error).count();
        let counts = [(errors, "error"), (self.faults.len() - errors, "warning")].into_iter().filter(|(n, _)| *n > 0);
        let mut parts = vec![
            format!("about {}", count(self.tokens, "token")),
            match self.tasks {
                None => "no tasks".into(),
                Some(0) => "a task file with no readable task".into(),
                Some(tasks) => count(tasks, "task"),
            },
        ];
        parts.extend((!self.imports.is_empty()).then(|| count(self.imports.len(), "import")));
        parts.extend(
            counts.map(|(n, noun)| count(n, noun)).chain(self.copies.iter().map(|copy| format!("copied at {copy}"))),
        );
        parts.join(", ")
    }
}

impl Total {
    pub fn line(&self) -> String {
        format!("{} {} (limit {})", self.size, self.what, self.limit)
    }
}

#[derive(Serialize)]
pub struct Lint {
    pub skills: usize,
    pub errors: usize,
    pub warnings: usize,
    pub faults: Vec<FileFault>,
    pub inventory: Vec<Entry>,
    pub totals: Vec<Total>,
}

#[derive(Serialize)]
pub struct FileFault {
    pub file: String,
    #[serde(flatten)]
    pub fault: Violation,
}

/// What `audit` finds with no model in those of some skills that are in this repository.
pub fn stale(context: &Context, entries: &[Entry]) -> Result<Vec<Finding>> {
    let Some(repo) = &context.repo else { return Ok(Vec::new()) };
    let root = &context.surroundings.root;
    let project = Project::of_checkout(repo)?;
    let page = |Entry { skill, .. }: &Entry| {
        let path =
            git_path(root, &skill.file).filter(|path| project.files.contains_key(path) && !bundle::is_script(path))?;
        Some(Page { path, text: skill.document.main().to_owned() })
    };
    let pages: BTreeSet<Page> =
        entries.iter().filter_map(page).flat_map(|page| page.with_companions(&project)).collect();
    let known = Baseline::read(root)?;
    Ok(audit::stale(&project, &Vec::from_iter(pages))?.findings.into_iter().filter(|it| !known.has(it)).collect())
}

pub fn lint(context: &Context, skill: Option<&str>) -> Result<Lint> {
    let (skills, unreadable) = context.skills_and_unreadable(skill)?;
    let mut inventory = entries(context, skills);
    let mut faults = Vec::new();
    for finding in stale(context, &inventory)? {
        let file = context.shown(&context.surroundings.root.join(&finding.file));
        let fault =
            Violation { rule: "stale", severity: Severity::Warning, line: finding.line, message: finding.message };
        match inventory.iter_mut().find(|entry| entry.file == file) {
            Some(entry) => {
                // That says more than that the file is not there.
                entry.faults.retain(|it| !(["reference", "import"].contains(&it.rule) && it.line == fault.line));
                entry.faults.push(fault);
            }
            None => faults.push(FileFault { file, fault }),
        }
    }
    for entry in &inventory {
        faults.extend(entry.faults.iter().map(|fault| FileFault { file: entry.file.clone(), fault: fault.clone() }));
    }
    for (file, error) in unreadable {
        let fault = Violation { rule: "unreadable", severity: Severity::Error, line: 1, message: error.message };
        faults.push(FileFault { file: context.shown(&file), fault });
    }
    let errors = faults.iter().filter(|it| it.fault.severity == Severity::Error).count();
    let totals = if skill.is_none() { totals(context)? } else { Vec::new() };
    Ok(Lint { skills: inventory.len(), errors, warnings: faults.len() - errors, faults, inventory, totals })
}
