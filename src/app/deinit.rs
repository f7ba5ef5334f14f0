//! Removing all that the tool has left in a repository.

use serde::Serialize;

use super::{Context, hook, schedule};
use crate::config::{self, Trust};
use crate::error::{Error, Result};
use crate::report;
use crate::store::{Store, Traces};
use crate::text::count;

#[derive(Serialize)]
pub struct Removal {
    pub refs: Vec<String>,
    pub remote_refs: Vec<String>,
    pub hook: bool,
    /// Branches that may hold a person's commits.
    pub kept: Vec<String>,
    pub remote_kept: Vec<String>,
    /// All of it in a phrase.
    #[serde(skip)]
    pub what: String,
}

/// Without `force` it refuses, and the error lists what would go.
pub fn deinit(context: &Context, remote: Option<&str>, force: bool) -> Result<Removal> {
    let repo = context.repository()?;
    let traces = Traces::find(repo)?;
    let remote = remote.map(|name| repo.remote(Some(name))).transpose()?;
    let [there, kept_there] = remote.as_ref().map_or(Ok(Default::default()), |remote| traces.on_remote(remote))?;
    let elsewhere = remote.as_ref().map_or_else(String::new, |remote| format!(" and {} on {remote}", there.len()));
    let what = format!("{} here{elsewhere}, with the cache, the trust and the hook", count(traces.refs.len(), "ref"));
    let places = [("", &traces.kept), (" on the remote", &kept_there)];
    for (place, name) in places.iter().flat_map(|(place, names)| names.iter().map(move |name| (place, name))) {
        report::warn(&format!("{name} stays{place}, as it may hold a person's commits"));
    }
    if !force {
        let local = [Store::local_folder(repo)]
            .into_iter()
            .filter(|it| it.exists())
            .chain(hook::installed(&repo.hooks_folder()?));
        let things = traces.refs.iter().cloned().chain(there.iter().map(|name| format!("{name}, on the remote")));
        let listed: String =
            things.chain(local.map(|path| context.shown(&path))).map(|it| format!("\n  {it}")).collect();
        return Err(Error::usage(format!("this would remove, for good, {what}:{listed}"))
            .hint("`git skillopt export` saves a best version first, and --force goes ahead"));
    }
    traces.ensure_unused()?;
    // The hook would stop the deletion of a pin or of best.
    let hook = hook::remove(&repo.hooks_folder()?)?;
    if let Some(remote) = &remote {
        let deletions: Vec<_> = there.iter().map(|name| (name.clone(), None)).collect();
        if let Some((name, reason)) = repo.push(remote, &deletions)?.into_iter().next() {
            return Err(Error::storage(format!("{remote} kept {name}: {reason}"))
                .hint("check your right to delete there, and try again"));
        }
    }
    schedule::remove(context)?;
    traces.remove()?;
    crate::workspace::remove_setups(repo)?;
    Trust::new(&config::data_folder()?, &repo.common_dir).forget()?;
    Ok(Removal { refs: traces.refs, remote_refs: there, hook, kept: traces.kept, remote_kept: kept_there, what })
}
