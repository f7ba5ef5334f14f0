//! What may not be pushed: the checks of `check` and of the pre-push hook.

mod finding;
mod pushed;
mod skills;
mod stale;

use std::collections::{BTreeSet, HashSet};

use serde::Serialize;

pub use finding::Finding;
pub use pushed::Push;

use super::Context;
use super::base::Base;
use crate::config::Guarding;
use crate::error::Result;
use crate::skill::Severity;

#[derive(Serialize)]
pub struct Checked {
    /// The main file of each that changed.
    pub skills: BTreeSet<String>,
    pub errors: usize,
    pub warnings: usize,
    pub findings: Vec<Finding>,
}

pub fn check(context: &Context, push: Push, config_from: Option<&str>, guarding: &Guarding) -> Result<Checked> {
    let repo = context.repository()?;
    let Push { spans, mut findings } = push;
    let base = config_from.map(|rev| Base::new(repo, rev)).transpose()?;
    let config_root = base.as_ref().map_or(context.surroundings.root.as_path(), Base::root);
    let mut skills = BTreeSet::new();
    for span in &spans {
        skills.extend(skills::Inspection { repo, span, config_root, guarding }.run(&mut findings)?);
        findings.extend(stale::made_stale(repo, span)?);
    }
    let mut seen = HashSet::new();
    findings.retain(|finding| seen.insert((finding.place.clone(), finding.message.clone())));
    let errors = findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    Ok(Checked { skills, errors, warnings: findings.len() - errors, findings })
}
