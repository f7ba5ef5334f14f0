//! A hash of the code that a command can reach from a folder, for trust and for the cache.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::skill::{INSTRUCTION_FILES, SKILL_FILE, bundle};
use crate::text::{MIB, digest, file_digest};

const MOST_FILES: usize = 20_000;
/// Running a script writes these, so they would change the hash of what they were made from.
const BYPRODUCTS: [&str; 7] =
    [".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", "node_modules", ".venv"];

thread_local! {
    /// A command sees each folder as it stood when it began.
    static KNOWN: RefCell<HashMap<(PathBuf, PathBuf), String>> = RefCell::default();
}

/// Changes with a file's content. A large one goes by its size and time.
pub fn file_mark(file: &Path) -> Option<String> {
    let facts = file.metadata().ok()?;
    if facts.len() > 4 * MIB {
        Some(format!("{} {:?}", facts.len(), facts.modified().ok()?))
    } else {
        file_digest(file)
    }
}

/// Whether a folder is there for its scripts. The top of a checkout, or a home, holds much else.
fn is_dedicated(folder: &Path) -> bool {
    let top = folder.ancestors().find(|it| it.join(".git").exists());
    top != Some(folder) && (top.is_some() || folder.components().any(|part| part.as_os_str() == "evals"))
}

pub fn is_code(file: &Path) -> bool {
    let mut start = [0; 2];
    let has_shebang =
        std::fs::File::open(file).and_then(|mut it| std::io::Read::read_exact(&mut it, &mut start)).is_ok()
            && start == *b"#!";
    has_shebang || file.file_name().is_some_and(|name| bundle::is_script(&name.to_string_lossy()))
}

/// Covers all below a folder, links followed, but for one file and the instructions. In a folder that holds much else, it
/// covers only the code that lies right in it. It is empty if there is nothing to cover.
pub fn folder_mark(folder: &Path, without: &Path) -> String {
    let key = (folder.to_owned(), without.to_owned());
    KNOWN.with_borrow_mut(|known| known.entry(key).or_insert_with(|| mark(folder, without)).clone())
}

/// The same for the folder in which a script really lies.
pub fn script_folder_mark(script: &Path) -> String {
    let script = dunce::canonicalize(script).unwrap_or_default();
    script.parent().map(|folder| folder_mark(folder, &script)).unwrap_or_default()
}

fn mark(folder: &Path, without: &Path) -> String {
    let is_whole = is_dedicated(folder);
    let is_named = |entry: &DirEntry, names: &[&str]| names.iter().any(|name| entry.file_name() == *name);
    let walk =
        WalkDir::new(folder).follow_links(true).max_depth(if is_whole { usize::MAX } else { 1 }).sort_by_file_name();
    let files = walk.into_iter().filter_entry(|entry| !is_named(entry, &BYPRODUCTS)).flatten().filter(|entry| {
        let is_instructions = is_named(entry, &INSTRUCTION_FILES) || is_named(entry, &[SKILL_FILE]);
        entry.file_type().is_file()
            && entry.path() != without
            && !is_instructions
            && (is_whole || is_code(entry.path()))
    });
    let marked = |entry: DirEntry| {
        (entry.path().strip_prefix(folder).map(|it| it.to_string_lossy().into_owned()).ok(), file_mark(entry.path()))
    };
    let marks: Vec<_> = files.take(MOST_FILES).map(marked).collect();
    if marks.is_empty() { String::new() } else { digest(&marks) }
}
