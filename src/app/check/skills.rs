//! The skills that some commits change. It reads the commits, and never the checkout.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::rc::Rc;

use super::finding::Finding;
use super::pushed::Span;
use crate::audit::{ChangedLine, Project, Revision};
use crate::config::{Config, Guarding};
use crate::error::Result;
use crate::git::{Id, Repo, Touch};
use crate::redact::find_key;
use crate::report::figures::short;
use crate::skill::{self, Document, INSTRUCTION_FILES, SKILL_FILE, Severity, Skill, Violation, bundle};
use crate::store::{BREAKS_TASKS, CHECKED, Store, UNTESTED_LINES, names};
use crate::text::{MIB, line_of, quoted};

/// Larger files beside a skill are data, and are not searched for secrets.
const LARGEST_SEARCHED: u64 = 16 * MIB;

pub struct Inspection<'a> {
    pub repo: &'a Rc<Repo>,
    pub span: &'a Span,
    pub config_root: &'a Path,
    pub guarding: &'a Guarding,
}

fn error(rule: &'static str, place: String, message: impl Into<String>, hint: impl Into<String>) -> Finding {
    Finding { rule, severity: Severity::Error, place, message: message.into(), hint: Some(hint.into()) }
}

impl Inspection<'_> {
    /// Returns the main file of each skill that changed.
    pub fn run(&self, findings: &mut Vec<Finding>) -> Result<Vec<String>> {
        let touches = self.repo.touched(&Vec::from_iter(self.span.revisions().iter().map(String::as_str)))?;
        let trained = Store::trained(self.repo)?;
        // What each file was before the earliest of the commits.
        let mut changed = BTreeMap::new();
        let mut skills = HashMap::new();
        let mut searched = HashSet::new();
        for touch in &touches {
            let Some(owner) = self.owner(touch, &trained, &mut skills)? else { continue };
            if let Some(blob) = touch.after.filter(|blob| searched.insert(*blob)) {
                findings.extend(self.secret(touch, blob)?);
            }
            changed.insert(touch.path.as_str(), (owner, touch.before));
        }
        let mut earlier: BTreeMap<&str, BTreeMap<&str, Option<Id>>> = BTreeMap::new();
        for (path, (owner, before)) in &changed {
            let file = self.repo.entry(self.span.tip, path)?.filter(|file| file.mode.is_file());
            let Some(blob) = file.map(|file| file.blob).filter(|blob| Some(*blob) != *before) else { continue };
            match (path == owner, self.repo.size(blob)? > MIB) {
                (true, true) => {
                    let message = "it is over the limit of 1 MiB";
                    findings.push(error("size", (*path).into(), message, "move detail to other files"));
                    continue;
                }
                (false, true) => continue,
                (true, false) => findings.extend(self.validity(path, *before, blob)?),
                (false, false) => findings.extend(skill::conflict(&self.repo.text(blob)?).map(|it| finding(path, it))),
            }
            earlier.entry(owner).or_default().insert(path, *before);
        }
        for (main, earlier) in earlier {
            findings.extend(self.standing(main, &earlier)?);
        }
        Ok(changed.into_values().map(|(owner, _)| owner).collect())
    }

    /// The main file of the skill that a file belongs to.
    fn owner(
        &self,
        Touch { path, commit, .. }: &Touch,
        trained: &[String],
        skills: &mut HashMap<String, bool>,
    ) -> Result<Option<String>> {
        let name = path.rsplit('/').next().unwrap_or_default();
        let is_trained = || trained.contains(&names::of_file(path));
        let steers = || self.repo.root.as_ref().is_some_and(|root| skill::steers_an_agent(root, path));
        if name == SKILL_FILE || INSTRUCTION_FILES.contains(&name) || steers() || is_trained() {
            return Ok(Some(path.clone()));
        }
        let top = skill::is_beside_top_skill(path).then_some(0);
        for end in path.rmatch_indices('/').map(|(at, _)| at + 1).chain(top) {
            let main = format!("{}{SKILL_FILE}", &path[..end]);
            if !skills.contains_key(&main) {
                let is_there =
                    self.repo.entry(*commit, &main)?.is_some() || self.repo.entry(self.span.tip, &main)?.is_some();
                skills.insert(main.clone(), is_there);
            }
            if skills[&main] {
                return Ok(Some(main));
            }
        }
        Ok(None)
    }

    /// In any of the commits: a later one that takes it out still leaves it in the history.
    fn secret(&self, touch: &Touch, blob: Id) -> Result<Option<Finding>> {
        let read =
            |blob| if self.repo.size(blob)? > LARGEST_SEARCHED { Ok(String::new()) } else { self.repo.text(blob) };
        let text = read(blob)?;
        let before = touch.before.map_or(Ok(String::new()), read)?;
        let known: HashSet<&str> = before.lines().collect();
        let mut from: usize = 0;
        while let Some(at) = find_key(&text[from..]).map(|at| from + at) {
            let line = line_of(&text, at);
            if !text.lines().nth(line - 1).is_some_and(|line| known.contains(line)) {
                let message = format!("commit {} adds what looks like a secret key", short(&touch.commit.to_string()));
                return Ok(Some(error(
                    "secret",
                    format!("{}:{line}", touch.path),
                    message,
                    "take it out of that commit, with `git rebase -i`",
                )));
            }
            from = text[at..].find('\n').map_or(text.len(), |end| at + end);
        }
        Ok(None)
    }

    fn open(&self, path: &str, text: &str) -> (Store, Skill) {
        let file = self.repo.root.as_deref().unwrap_or(Path::new("")).join(path);
        let skill = Skill { file, document: Document::new(text.to_owned()), warnings: Vec::new(), link: None };
        (Store { path: Some(path.to_owned()), ..Store::new(self.repo.clone(), &skill) }, skill)
    }

    fn validity(&self, path: &str, before: Option<Id>, blob: Id) -> Result<Vec<Finding>> {
        let text = self.repo.text(blob)?;
        let before = before.map(|blob| self.repo.text(blob)).transpose()?;
        let (store, skill) = self.open(path, &text);
        // The folder of a clone can be called anything.
        let folder = if path == SKILL_FILE { store.name.clone() } else { skill.folder_name() };
        let lint = |document: &Document| skill::lint(document, &folder, &store.file);
        let old_faults = before.map(|text| lint(&Document::new(text))).unwrap_or_default();

        let mut findings = Vec::new();
        if !bundle::is_text(&text) || crate::git::blob_id(text.as_bytes())? != blob {
            return Ok(vec![error("encoding", path.into(), "it is not UTF-8 text", "save it as UTF-8")]);
        }
        for fault in lint(&skill.document).into_iter().filter(|fault| fault.rule != "secret") {
            match (
                fault.severity,
                old_faults.iter().any(|old| old.message == fault.message) && fault.rule != "conflict",
            ) {
                (Severity::Warning, true) => {}
                (_, true) => findings.push(finding(path, Violation { severity: Severity::Warning, ..fault })),
                (_, false) => findings.push(finding(path, fault)),
            }
        }
        Ok(findings)
    }

    /// What people and measurements have said of a skill's new text. `earlier` is what its changed files were.
    fn standing(&self, path: &str, earlier: &BTreeMap<&str, Option<Id>>) -> Result<Vec<Finding>> {
        let Some(main) = self.repo.read(self.span.tip, path)? else { return Ok(Vec::new()) };
        let (store, skill) = self.open(path, &main);
        let mut findings = Vec::new();
        let text = store.text_on(self.span.tip)?.unwrap_or(main);
        let mut old_texts = HashMap::new();
        for (file, blob) in earlier {
            old_texts.insert(*file, blob.map_or(Ok(String::new()), |blob| self.repo.text(blob))?);
        }
        let before = bundle::map(&text, |own, now| old_texts.remove(&*bundle::place(path, own)).unwrap_or(now.into()));
        let before = Some(before).filter(|_| earlier.get(path) != Some(&None));
        let is_known_by_name = skill.is_folder() && path != SKILL_FILE && store.name == skill.folder_name();
        let argument = quoted(if is_known_by_name { &store.name } else { path });
        for veto in store.vetoes()?.iter().filter(|veto| veto.edit.change.shows_in(&text)) {
            let change = &veto.edit.change;
            let commit = veto.edit.commit.to_string();
            let is_new = before.as_ref().map_or(change.adds_text(), |before| !change.shows_in(before));
            let place = bundle::files(&text).into_iter().find_map(|(own, text)| {
                Some(format!("{}:{}", bundle::place(path, own), text.lines().position(|line| change.wrote(line))? + 1))
            });
            let message = format!("the edit \"{}\" was {}", change.headline(80), veto.describe());
            let hint = format!(
                "take it out, or restore it with `git skillopt reject {argument} --lift --edit {}`",
                short(&commit)
            );
            let severity = if is_new { Severity::Error } else { Severity::Warning };
            findings.extend(
                (is_new || change.adds_text())
                    .then(|| Finding { severity, ..error("rejected", place.unwrap_or(path.into()), message, hint) }),
            );
        }
        // A change to the front matter alone does not change what a task measures.
        let [old, new] = [before.unwrap_or_default(), text].map(Document::new);
        if old.parts() != new.parts() {
            findings.extend(self.evidence(&store, &Revision { path, old: &old, new: &new }, &argument)?);
        }
        Ok(findings)
    }

    /// Whether all that has changed is what `audit` would correct.
    fn only_corrects(&self, store: &Store, revision: &Revision) -> Result<bool> {
        let mut lines = revision.changed_lines();
        let removed = lines.iter().filter(|line| line.removed).count();
        // A correction adds no line, and reading the whole history takes a moment.
        if removed == 0 || lines.len() > 2 * removed {
            return Ok(false);
        }
        revision.mark_corrections(&mut lines, &Project::of_commit(self.repo, self.span.tip)?, &store.corrections()?)?;
        Ok(!lines.iter().any(ChangedLine::is_untested))
    }

    fn evidence(&self, store: &Store, revision: &Revision, argument: &str) -> Result<Option<Finding>> {
        let path = revision.path;
        let message = match store.verdict_on(revision.new.text())?.as_deref() {
            Some("worse") => "it was measured as worse than the version before",
            Some(BREAKS_TASKS) => "some tasks that the version before passed now fail every time",
            Some(UNTESTED_LINES) => "it has a changed line that no task exercised, which `compare` names",
            // The label is for the corrections, and not for what else the text has.
            None | Some(CHECKED) if !self.only_corrects(store, revision)? => {
                "it has changed, and there is no evidence for this text"
            }
            _ => return Ok(None),
        };
        let is_required =
            Config::guarding(self.config_root, &store.name, self.guarding)?.require_evidence == Some(true);
        let hint = format!(
            "measure it with `git skillopt compare {argument} OLD NEW`, or get others' evidence with `git skillopt fetch`"
        );
        Ok(Some(Finding {
            severity: if is_required { Severity::Error } else { Severity::Warning },
            ..error("evidence", path.into(), message, hint)
        }))
    }
}

fn finding(path: &str, fault: Violation) -> Finding {
    Finding {
        rule: fault.rule,
        severity: fault.severity,
        place: format!("{path}:{}", fault.line),
        message: fault.message,
        hint: None,
    }
}
