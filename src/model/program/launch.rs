//! An agent's command line, and what it needs from outside its sandbox.

use std::io;
use std::path::{Path, PathBuf};

use tokio::process::Command;

use crate::sandbox::Needs;

pub struct Launch {
    pub command: Command,
    pub needs: Needs,
    /// As the person named it, after the agent's own name.
    pub model: Option<String>,
    home: PathBuf,
    afterwards: Vec<Box<dyn FnOnce()>>,
}

impl Launch {
    pub(super) fn new(command: Command, needs: Needs, model: Option<&str>, home: &Path) -> Self {
        Self { command, needs, model: model.map(Into::into), home: home.to_owned(), afterwards: Vec::new() }
    }

    /// Lets it have some of the person's variables. A name that ends in `*` stands for all that start so.
    pub fn pass(&mut self, names: &str) {
        self.needs.variables.extend(names.split_whitespace().map(String::from));
    }

    /// Lets it read a file or a folder of the person's, if there is one, at a place in its own home.
    pub fn lend(&mut self, own: &Path, place: &str) -> io::Result<()> {
        let at = self.home.join(place);
        at.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        self.needs.read.push(own.to_owned());
        match own.exists() {
            false => Ok(()),
            true if cfg!(unix) => crate::folders::link(&std::path::absolute(own)?, &at),
            // Windows lets few users make links.
            true if own.is_file() => std::fs::hard_link(own, at),
            true => Ok(()),
        }
    }

    /// The same for a login in JSON, which it may renew. The person must get the new token, since the old one is then void.
    pub fn lend_login(&mut self, own: &Path, place: &str) -> io::Result<()> {
        self.lend(own, place)?;
        self.needs.write.push(own.to_owned());
        let [own, lent] = [own.to_owned(), self.home.join(place)];
        self.afterwards(move || {
            // An agent that saves by renaming has put a file in the place of our link.
            let is_replaced = dunce::canonicalize(&lent).is_ok_and(|real| real == lent);
            let saved = |file: &Path| file.metadata().and_then(|facts| facts.modified()).ok();
            if let Some(login) = std::fs::read(&lent).ok().filter(|_| is_replaced && own.exists())
                && saved(&lent) >= saved(&own)
                && serde_json::from_slice::<serde_json::Map<_, _>>(&login).is_ok()
                && let Err(cause) = std::fs::write(&own, login)
            {
                crate::report::warn(&format!("a renewed login could not be saved to {}: {cause}", own.display()));
            }
        });
        Ok(())
    }

    /// Work to do when the agent has ended, however it ends.
    pub fn afterwards(&mut self, work: impl FnOnce() + 'static) {
        self.afterwards.push(Box::new(work));
    }
}

impl Drop for Launch {
    fn drop(&mut self) {
        self.afterwards.drain(..).for_each(|work| work());
    }
}
