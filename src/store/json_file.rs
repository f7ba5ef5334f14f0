//! Stored JSON, with its format's version.

use std::io::Write;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, Result};
use crate::text::json;

pub const FORMAT: u32 = 1;

/// Reads a stored record, refusing one that a later release wrote.
pub(super) fn parse<T: DeserializeOwned>(text: &str, place: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }
    if serde_json::from_str(text).is_ok_and(|stamp: Stamp| stamp.format > FORMAT) {
        return Err(Error::usage("a newer git skillopt wrote this record").at(place).hint("upgrade git skillopt"));
    }
    serde_json::from_str(text).map_err(|cause| {
        let error = Error::storage(format!("a record is damaged: {cause}")).at(place);
        Error { is_damage: true, ..error.hint("restore it from another clone, or delete it") }
    })
}

/// Writes a JSON file whole or not at all.
pub fn save(path: &Path, value: &impl Serialize) -> Result<()> {
    let folder = path.parent().expect("a file has a folder");
    crate::private_files::create_folder(folder).writing(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder).writing(path)?;
    draft.write_all(json(value).as_bytes()).writing(path)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error).writing(path)
}

/// None if the file is not there.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let read = || parse(&std::fs::read_to_string(path).reading(path)?, &path.display().to_string());
    path.exists().then(read).transpose()
}
