//! The example tasks that `init` writes. Until a person changes them, they are no tasks.

use std::path::Path;

use crate::tasks::Task;
use crate::text::read_text;

pub const TEXT: &str = include_str!("templates/tasks.jsonl");

pub fn matches_file_name(task: &Task) -> bool {
    TEXT.contains(&format!("\"prompt\": \"{}\"", task.prompt))
}

/// Whether a task file is as `init` left it, whatever its line endings.
pub fn are_untouched(file: &Path) -> bool {
    read_text(file, 2 * TEXT.len() as u64).is_ok_and(|text| text.lines().eq(TEXT.lines()))
}
