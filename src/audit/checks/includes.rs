//! The files from which a Makefile, or a file like it, takes more targets.

use std::sync::LazyLock;

use regex::Regex;

use crate::audit::Project;
use crate::audit::page::{joined, parent};

/// Of one included folder.
const MOST_FILES: usize = 200;

/// A statement, with the indented lines that continue it.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^[ \t]*(?:[-s]?includes?|import|mod)\b(.*(?:\n[ \t]+\S.*)*)").expect("a valid pattern")
});
static PATH: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\w./-]+").expect("a valid pattern"));

/// The texts of the files that a manifest includes, and of those in a folder that it includes.
pub fn included_texts(project: &Project, manifest: &str) -> Vec<String> {
    let text = project.read(manifest).unwrap_or_default();
    let words = INCLUDE.captures_iter(&text).flat_map(|found| PATH.find_iter(found.extract::<1>().1[0]));
    let files_at = |place: String| project.files_below(&place).take(MOST_FILES).cloned().chain([place]);
    let files = words.filter_map(|word| joined(parent(manifest), word.as_str())).flat_map(files_at);
    files.filter_map(|path| project.read(&path)).collect()
}
