//! Skill files: finding one, reading its parts, editing it and checking it.

mod document;
mod edit;
mod find;
mod lint;

pub use document::Document;
pub use edit::{Edit, Op};
pub use find::{SKILL_FILE, Skill, Surroundings};
pub use lint::{Fault, Severity, is_valid_name, lint};
