//! The lines that some commits make stale, whether or not they touch the file.

use super::finding::Finding;
use super::pushed::Span;
use crate::audit::baseline::Baseline;
use crate::audit::{self, Page, Project};
use crate::error::Result;
use crate::git::Repo;
use crate::skill::{Severity, steers_an_agent};

/// They are warnings: a push is never stopped for a line of prose.
pub fn made_stale(repo: &Repo, span: &Span) -> Result<Vec<Finding>> {
    let Some(root) = &repo.root else { return Ok(Vec::new()) };
    let project = Project::of_push(repo, span.tip, &Vec::from_iter(span.revisions().iter().map(String::as_str)))?;
    if project.touches.iter().all(|touch| touch.before.is_none()) {
        return Ok(Vec::new());
    }
    let mains = project.files.keys().filter(|path| steers_an_agent(root, path));
    let pages = mains.filter_map(|path| Some(Page { path: path.clone(), text: project.read(path)? }));
    let pages: std::collections::BTreeSet<Page> = pages.flat_map(|page| page.with_companions(&project)).collect();
    let known = Baseline::read(root).unwrap_or_default();
    let warning = |it: audit::Finding| {
        let place = format!("{}:{}", it.file, it.line);
        let message = match &it.now {
            Some(now) => format!("this push renames `{}`, which {place} names; it is now `{now}`", it.name),
            None => format!("this push removes `{}`, which {place} names", it.name),
        };
        let hint = it.correction.map(|_| "`git skillopt audit --fix` proposes the correction".into());
        Finding { rule: "stale", severity: Severity::Warning, place, message, hint }
    };
    Ok(audit::stale(&project, &Vec::from_iter(pages))?
        .findings
        .into_iter()
        .filter(|it| !known.has(it))
        .map(warning)
        .collect())
}
