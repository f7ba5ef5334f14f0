//! `push` and `fetch`.

use super::Context;
use super::sleep::pool::{self, PoolChanges};
use crate::error::Result;
use crate::redact::redact;
use crate::store::{Sharing, Transfer};

pub struct Synced {
    /// Without any password.
    pub remote: String,
    pub records: Transfer,
    pub lessons: PoolChanges,
}

/// Takes in what a remote has, and with `sends` then gives it what it lacks.
pub fn sync(context: &Context, remote: Option<&str>, sends: bool) -> Result<Synced> {
    let repo = context.repository()?;
    let remote = repo.remote(remote)?;
    let sharing = Sharing::new(repo, &remote)?;
    let mut records = if sends { sharing.push()? } else { sharing.fetch()? };
    let mut lessons = pool::exchange(context, &remote, sends)?;
    records.refused.append(&mut lessons.refused);
    Ok(Synced { remote: redact(&remote), records, lessons })
}
