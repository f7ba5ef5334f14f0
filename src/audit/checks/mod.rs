//! The kinds of thing that a commit can take away. Each has a file here, and a place in `ALL`.

mod dependencies;
mod features;
mod includes;
mod manifests;
mod paths;
mod scripts;
mod symbols;

pub use paths::unexplained;

use super::Project;
use super::mentions::Mention;
use crate::error::Result;

/// Finds the things that some mentions name, that the project once had, and that it has no more.
type Check = for<'m> fn(&Project, &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>>;

/// Where two find the same name on a line, the earlier one's finding stands.
pub const ALL: &[Check] = &[paths::gone, scripts::gone, features::gone, dependencies::gone, symbols::gone];

/// Whether a file at the top lists the project's dependencies or scripts.
pub fn is_manifest(path: &str) -> bool {
    let mut all = dependencies::MANIFESTS.iter().chain(scripts::RUNNERS.iter().map(|it| &it.manifest));
    !path.contains('/') && all.any(|it| (it.matches_file_name)(path))
}

pub struct Gone<'m> {
    pub mention: &'m Mention<'m>,
    /// As the line spells it.
    pub name: String,
    /// What kind of thing it is, for the message.
    pub what: &'static str,
    /// The index in `Project::touches` of the change that took it away.
    pub removal: usize,
    /// Its new name. With none, `--fix` deletes a line that is about nothing else.
    pub now: Option<String>,
    /// Whether something came as it went that could be its successor. Its line is then not deleted.
    pub may_be_renamed: bool,
    /// What the line should have in the place of `name`.
    pub replacement: Option<String>,
    /// Whether the words can mean nothing else. If they can, they count only if they were written while it existed.
    pub is_certain: bool,
}

impl<'m> Gone<'m> {
    fn new(mention: &'m Mention<'m>, name: &str, what: &'static str, removal: usize, now: Option<String>) -> Self {
        Self {
            mention,
            name: name.into(),
            what,
            removal,
            replacement: now.clone(),
            now,
            may_be_renamed: false,
            is_certain: false,
        }
    }
}
