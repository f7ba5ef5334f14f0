//! Skill files: finding one, reading its parts, editing it and checking it.

mod change;
mod document;
mod edit;
mod find;
mod lint;

pub use change::Change;
pub use document::Document;
pub use edit::{Edit, Op};
pub use find::{INSTRUCTION_FILES, SKILL_FILE, Skill, Surroundings, is_beside_top_skill, task_file_in};
pub use lint::{Fault, Severity, conflict, is_valid_name, lint};
