//! The transcripts' tasks, as a file.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Context;
use super::transcripts::{Sources, never_loaded};
use crate::config;
use crate::error::{AtPath, Error, Result};
use crate::harvest::{Episode, Harvest, Verdicts};
use crate::private_files;
use crate::store::{Store, UserFile};
use crate::text::{digest, file_digest, inert, json, write_text};

pub struct Harvested {
    pub harvest: Harvest,
    pub rows: Vec<Value>,
    /// None if they are to be printed.
    pub file: Option<PathBuf>,
    pub never_loaded: Vec<String>,
}

pub fn harvest(context: &Context, sources: &Sources, output: Option<PathBuf>) -> Result<Harvested> {
    let harvest = sources.read(context, &Verdicts::new());
    let rows: Vec<Value> = harvest.episodes.iter().map(Episode::row).collect();
    let usual = context.repo.as_ref().map(|repo| Store::local_folder(repo).join("harvest.jsonl"));
    let file = output.or(usual).filter(|file| file.as_os_str() != "-");
    file.iter().try_for_each(|file| write(file, &lines(&rows)))?;
    let never_loaded = if rows.is_empty() { Vec::new() } else { never_loaded(context, harvest.loaded.keys()) };
    Ok(Harvested { harvest, rows, file, never_loaded })
}

pub fn lines(rows: &[Value]) -> String {
    rows.iter().map(|row| inert(&json(row)) + "\n").collect()
}

/// Rows are a person's own words, so an old harvest is kept nowhere. Only one that is unchanged may be replaced.
fn write(file: &Path, lines: &str) -> Result<()> {
    let read = UserFile::read(file)?;
    let receipt = config::data_folder()?.join("harvests").join(digest(&read.path));
    let is_ours = |old: &Vec<u8>| {
        lines.as_bytes().starts_with(old) || std::fs::read_to_string(&receipt).ok() == file_digest(file)
    };
    if !read.bytes.as_ref().is_none_or(is_ours) {
        return Err(Error::usage("the file holds more than an earlier harvest")
            .at(file.display())
            .hint("name another with --output, or delete it"));
    }
    private_files::reserve(file).writing(file)?;
    write_text(file, lines)?;
    write_text(&receipt, &file_digest(file).unwrap_or_default())
}
