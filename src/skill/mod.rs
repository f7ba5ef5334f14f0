//! Skill files: finding one, reading its parts, editing it and checking it.

mod block;
pub mod bundle;
mod change;
mod document;
mod edit;
mod find;
mod imports;
mod layout;
mod lint;
mod outline;
mod references;
mod region;
mod rewrite;
mod shape;

pub use change::Change;
pub use document::Document;
pub use edit::{Applied, Edit, Misfit, Op};
#[cfg(any(test, fuzzing))]
pub use find::shape;
pub use find::{Skill, Surroundings, TOP_SKILL_FOLDERS, is_beside_top_skill, is_left_alone};
pub use imports::{imported_paths, imports};
pub use layout::{INSTRUCTION_FILES, REPOSITORY_FOLDERS, SKILL_FILE, steers_an_agent};
pub use lint::{Severity, Violation, conflict, is_valid_name, lint};
pub use rewrite::restore_lines;
pub use shape::Shape;

/// In one source file.
const MOST_BLOCKS: usize = 200;
