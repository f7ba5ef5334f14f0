//! The files that one audit covers.

use std::collections::HashSet;

use crate::app::{Context, Subject};
use crate::audit::{Page, Project};
use crate::error::{Error, Result};
use crate::skill::{Document, bundle, is_left_alone};
use crate::store::git_path;

/// The main one comes first: the largest instruction file at the top, or else the first skill.
pub struct Scope(pub Vec<Subject>);

impl Scope {
    /// The named file, or else every instruction file and skill of this repository.
    pub fn new(context: &Context, skill: Option<&str>) -> Result<Self> {
        if skill.is_none() && context.has_no_skill() {
            return Err(Error::usage("there is no CLAUDE.md, AGENTS.md or skill here to audit").hint(
                "start one with `git skillopt init AGENTS.md` or `git skillopt init CLAUDE.md`, or name a file",
            ));
        }
        Self::of(context.subjects(skill)?)
    }

    pub fn of(mut subjects: Vec<Subject>) -> Result<Self> {
        let rank = |it: &Subject| {
            let is_at_top = it.steers_a_project() && it.skill.folder() == it.root;
            (
                is_left_alone(&it.skill.file),
                !is_at_top,
                std::cmp::Reverse(if is_at_top { it.skill.document.size() } else { 0 }),
            )
        };
        subjects.sort_by_key(rank);
        let first = subjects
            .first()
            .ok_or_else(|| Error::usage("no file here can be read").hint("`git skillopt lint` says why"))?;
        let (repo, is_tracked) = (first.store.repo.common_dir.clone(), first.store.path.is_some());
        // A skill that is linked in from another repository is no claim about this one.
        subjects.retain(|it| it.store.repo.common_dir == repo || !is_tracked);
        Ok(Self(subjects))
    }

    pub fn main(&self) -> &Subject {
        &self.0[0]
    }

    pub fn steers_the_project(&self) -> bool {
        self.main().steers_a_project()
    }

    /// Each once. Source code whose blocks are trained makes no claims in prose.
    pub fn pages(&self, project: &Project) -> Vec<Page> {
        let mut seen = HashSet::new();
        let all = self.0.iter().flat_map(|subject| subject.page().with_companions(project));
        all.filter(|page| {
            (bundle::is_prose(&page.path) || !bundle::is_script(&page.path)) && seen.insert(page.path.clone())
        })
        .collect()
    }
}

impl Subject {
    pub fn page(&self) -> Page {
        let path = git_path(&self.root, &self.skill.file).unwrap_or_else(|| self.store.file.clone());
        Page { path, text: self.skill.document.main().to_owned() }
    }

    /// The files of one of its versions, and what its copy imports.
    pub fn pages_of(&self, version: &Document) -> Vec<Page> {
        let main = self.page().path;
        let own = bundle::files(version.text()).into_iter().filter(|(own, _)| own.is_empty() || bundle::is_prose(own));
        let own = own.map(|(own, text)| Page { path: bundle::place(&main, own), text: text.into() });
        let imported = self.skill.imported(&self.root).into_iter();
        own.chain(imported.filter_map(|(file, text)| Some(Page { path: git_path(&self.root, &file)?, text }))).collect()
    }
}
