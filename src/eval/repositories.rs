//! Each repository's part in a comparison, so that a gain in one cannot hide a loss in another.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::stats::{Comparison, ExactTest, Paired, significant};
use crate::tasks::Task;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RepositoryPart {
    /// None for the skill's own.
    pub repo: Option<String>,
    #[serde(flatten)]
    pub comparison: Comparison,
    /// Whether the loss there is more than chance explains.
    pub is_loss: bool,
}

/// Empty unless the tasks are of several repositories. `level` is the chance that any of them is wrongly called a loss.
pub fn by_repository<'t>(
    tasks: impl IntoIterator<Item = &'t Task>,
    paired: impl Fn(&[&'t Task]) -> Paired,
    level: f64,
) -> Vec<RepositoryPart> {
    let mut groups: BTreeMap<&Option<String>, Vec<&Task>> = BTreeMap::new();
    tasks.into_iter().for_each(|task| groups.entry(&task.repo).or_default().push(task));
    if groups.len() < 2 {
        return Vec::new();
    }
    let parts = Vec::from_iter(groups.into_iter().map(|(repo, tasks)| (repo, paired(&tasks))));
    let losses = significant(&Vec::from_iter(parts.iter().map(|(_, paired)| ExactTest::of_loss(paired))), level);
    let part = |((repo, paired), is_loss): ((&Option<String>, Paired), bool)| {
        Some(RepositoryPart { repo: repo.clone(), comparison: paired.comparison()?, is_loss })
    };
    parts.into_iter().zip(losses).filter_map(part).collect()
}

impl RepositoryPart {
    pub fn name(&self) -> &str {
        self.repo.as_deref().unwrap_or("this repository")
    }
}
