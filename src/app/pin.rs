//! Names for versions.

use serde::Serialize;

use super::{Context, Subject, delivery, revision};
use crate::error::{Error, Result};
use crate::git::Id;
use crate::report;
use crate::store::Store;

#[derive(Serialize)]
pub struct Pin {
    pub pin: String,
    pub commit: String,
    pub label: String,
}

impl Pin {
    fn new(store: &Store, name: &str, commit: Id) -> Result<Self> {
        Ok(Self { pin: name.to_owned(), commit: commit.to_string(), label: delivery::label(store, commit)? })
    }
}

pub fn list(store: &Store) -> Result<Vec<Pin>> {
    store.pins()?.iter().map(|(name, commit)| Pin::new(store, name, *commit)).collect()
}

/// Returns the pin, and whether it is new. `rev` is `best` if it is None.
pub fn pin(context: &Context, subject: &Subject, name: &str, rev: Option<&str>) -> Result<(Pin, bool)> {
    let store = &subject.store;
    let skill = &subject.argument;
    Store::ensure_pin_name(name)?;
    let _attempt = store.begin("pin")?;
    let commit = match rev {
        Some(typed) => {
            let version = store.text(revision::commit(subject, typed)?)?;
            store.arrival(&version)?.map(|(commit, _)| commit).ok_or_else(|| {
                Error::usage(format!("best has never had \"{typed}\", and only its versions can be pinned"))
                    .hint(format!("take it first, with `git skillopt adopt {skill} {typed} --unconfirmed`"))
            })?
        }
        None => {
            let config = subject.usual_config()?;
            store.begin_best(
                &store.copy(&subject.skill)?.hiding(&subject.task_path(&config, &context.surroundings.cwd)),
            )?
        }
    };
    let is_new = store.pin(name, commit)?;
    if rev.is_none() && store.text(commit)? != store.copy(&subject.skill)?.text {
        report::note("this pins best, from which your copy differs");
    }
    Ok((Pin::new(store, name, commit)?, is_new))
}
