//! Names for versions: annotated tags that never move.

use super::{Store, UndoStep, names};
use crate::error::{Error, Result};
use crate::git::Id;

/// These already name a version.
const RESERVED: [&str; 5] = ["best", "proposal", "last", "copy", "HEAD"];

impl Store {
    /// Each pin's name and commit.
    pub fn pins(&self) -> Result<Vec<(String, Id)>> {
        self.refs_below(&self.prefix_of("pins"))?
            .into_iter()
            .map(|(name, tag)| Ok((name, self.repo.tagged(tag)?)))
            .collect()
    }

    pub fn pinned(&self, name: &str) -> Result<Option<Id>> {
        Ok(self.pins()?.into_iter().find(|(own, _)| own == name).map(|(_, commit)| commit))
    }

    pub fn ensure_pin_name(name: &str) -> Result<()> {
        match names::is_safe(name) && !RESERVED.contains(&name) {
            true => Ok(()),
            false => Err(Error::usage(format!("a pin cannot be called \"{name}\"")).hint(format!(
                "use up to 64 letters, digits, dots and dashes, as in v1.2, and none of: {}",
                RESERVED.join(", ")
            ))),
        }
    }

    /// False if it names this version already.
    pub fn pin(&self, name: &str, commit: Id) -> Result<bool> {
        // Refs are files, and some systems take two spellings for one file.
        match self.pins()?.into_iter().find(|(own, _)| own.to_lowercase() == name.to_lowercase()) {
            Some((own, pinned)) if own == name && self.have_one_tree(pinned, commit)? => Ok(false),
            Some((own, _)) => {
                Err(Error::usage(format!("{} has a pin called {own} already, and a pin never moves", self.name))
                    .hint("choose another name"))
            }
            None => {
                let tag = self.repo.write_tag(name, commit, &format!("Pin {} as {name}\n", self.name))?;
                let mut step = UndoStep::new("pin");
                step.pin = Some(name.to_owned());
                self.log(&mut step)?;
                self.advance(&(self.prefix_of("pins") + name), None, tag).map(|()| true)
            }
        }
    }
}
