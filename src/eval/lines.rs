//! Append-only files of JSON lines that survive a kill in the middle of a write.

use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{AtPath, Result};
use crate::private_files::{create_folder, creating};
use crate::text::json;

/// The whole lines of a file that may not exist.
pub fn read<T: DeserializeOwned>(path: &Path) -> impl Iterator<Item = T> {
    let lines = File::open(path).into_iter().flat_map(|file| BufReader::new(file).split(b'\n'));
    lines.map_while(std::io::Result::ok).filter_map(|line| serde_json::from_slice(&line).ok())
}

/// The line break comes first, so that a torn line never takes the next one with it.
pub fn append(path: &Path, entry: &impl Serialize) -> Result<()> {
    path.parent().map_or(Ok(()), create_folder).writing(path)?;
    let mut file = creating().append(true).open(path).writing(path)?;
    file.write_all(format!("\n{}", json(entry)).as_bytes()).writing(path)
}
