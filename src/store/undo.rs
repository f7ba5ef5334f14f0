//! Taking a step back. Each part is skipped if it is back already, so an undo that was killed can be repeated.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::blend::{changes, merge_around};
use super::review::VERSION_TRAILER;
use super::snapshot::{beside, rewrite};
use super::step::{SIDES, paths_of};
use super::{Act, Store, UndoStep, UserFile, git_path, id};
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Repo, blob_id};
use crate::skill::bundle;
use crate::text::{not_utf8, write_text};

pub struct Undone {
    pub step: UndoStep,
    /// Whether changes made since had to be merged.
    pub is_merged: bool,
    pub is_uncommitted: bool,
    /// The commit that took `best` back.
    pub best: Option<Id>,
}

/// The files that a step wrote: as it left them, as they are, and as they would be without it.
struct Unwritten {
    after: String,
    now: String,
    text: String,
    is_merged: bool,
}

fn clash(file: &Path, hint: String) -> Error {
    Error::usage("your later changes clash with what would be taken back, so nothing was changed")
        .at(file.display())
        .hint(hint)
}

impl Store {
    /// Finds every reason to refuse before it changes anything.
    pub fn undo(&self, entry: Id, mut step: UndoStep) -> Result<Undone> {
        let checkout = self.checkout_of(&mut step)?;
        let best = step.best.as_ref().map(|moved| self.unmoved(&step, moved)).transpose()?.flatten();
        let mut is_merged = false;
        let mut is_uncommitted = false;
        match (&step.file, &step.copies) {
            (Some(file), Some(copies)) => is_merged = self.restore_file(file, copies, step.is_new_file)?,
            (Some(file), None) => {
                let unwritten = self.unwritten(entry, file)?;
                if let Some(repo) = &checkout {
                    is_uncommitted = uncommit(repo, &step, file, &unwritten)?;
                }
                match step.is_new_file && unwritten.text.is_empty() {
                    true => remove(file)?,
                    false => rewrite(file, &unwritten.now, &unwritten.text)?,
                }
                is_merged = unwritten.is_merged;
            }
            (None, _) => {}
        }
        if let Some((old, new)) = best {
            self.move_best(old, new)?;
        }
        if !step.decisions.is_empty() {
            self.decide(Act::Cancel { of: step.decisions.clone() })?;
        }
        if let Some(name) = &step.pin {
            self.repo.delete_ref(&(self.prefix_of("pins") + name))?;
        }
        self.set_local("adopted", step.adopted.as_deref().map(id).transpose()?.filter(|it| self.repo.has(*it)))?;
        self.set_local("undo", self.repo.commit(entry)?.parents.first().copied())?;
        Ok(Undone { step, is_merged, is_uncommitted, best: best.map(|(_, new)| new) })
    }

    /// Whether nothing has been built on a step since, so that taking it back unasked loses nothing.
    pub(super) fn is_as_left(&self, entry: Id, step: &UndoStep) -> Result<bool> {
        let is_best_as_left = step.best.as_ref().is_none_or(|moved| self.unmoved(step, moved).is_ok());
        let Some(place) = step.place.as_ref().filter(|_| step.copies.is_none()) else { return Ok(is_best_as_left) };
        let file = self.repo.root.as_ref().unwrap_or(&place.root).join(&place.path);
        let is_unedited = self.unwritten(entry, &file).is_ok_and(|it| !it.is_merged);
        Ok(is_best_as_left && is_unedited && self.repo.current_branch()? == place.branch)
    }

    /// The checkout of this clone in which a step wrote. It points the step at the file's present place, since the clone
    /// may have been moved or copied.
    fn checkout_of(&self, step: &mut UndoStep) -> Result<Option<Repo>> {
        let (Some(file), Some(here)) = (&step.file, &self.repo.root) else { return Ok(None) };
        let open =
            |folder: &Path| Repo::discover(folder).ok().flatten().filter(|it| it.common_dir == self.repo.common_dir);
        let refusal =
            |message: String, hint: String| Err(Error::usage(format!("{message}, so nothing was changed")).hint(hint));
        let Some(place) = &step.place else {
            return match file.parent().and_then(open) {
                None if step.copies.is_none() => refusal(
                    format!("that {} wrote {}, which is not in this clone", step.command, file.display()),
                    "change the file back with git".into(),
                ),
                checkout => Ok(checkout),
            };
        };
        let Some(repo) = open(&place.root).or_else(|| open(here)) else { return Ok(None) };
        let is_renamed = |name: &String| repo.read_ref(&format!("refs/heads/{name}")).is_ok_and(|tip| tip.is_none());
        if repo.current_branch()? != place.branch && !place.branch.as_ref().is_some_and(is_renamed) {
            let branch = place.branch.as_deref().unwrap_or("a detached HEAD");
            return refusal(format!("that {} was made on {branch}", step.command), format!("switch to {branch} first"));
        }
        step.file = repo.root.as_ref().map(|root| root.join(&place.path));
        Ok(Some(repo))
    }

    /// Returns whether it had to merge.
    fn restore_file(&self, file: &Path, copies: &[String; 2], is_new: bool) -> Result<bool> {
        let [before, after]: [PathBuf; 2] = copies.each_ref().map(|name| self.undo_copy(name));
        let old = std::fs::read(&before).reading(&before)?;
        let now = UserFile::read(file)?;
        if is_new && now.bytes.is_none() {
            return Ok(false);
        }
        let bytes = UserFile::read(&after)?
            .merged(&now, &old)
            .map_err(|_| clash(file, format!("{} is the file as it was", before.display())))?;
        if is_new && bytes.is_empty() { remove(file) } else { write_text(file, &bytes) }.map(|()| bytes != old)
    }

    fn unwritten(&self, entry: Id, file: &Path) -> Result<Unwritten> {
        let [before, after] = SIDES.map(|side| self.repo.read(entry, side).map(Option::unwrap_or_default));
        let before = before?;
        let after = after?;
        let mut now = after.clone();
        let mut on_disk = BTreeMap::new();
        for path in bundle::changed(&before, &after).into_iter().chain(bundle::changed(&after, &before)).map(|it| it.0)
        {
            let file = UserFile::read(&beside(file, path))?;
            match file.bytes.map(String::from_utf8).transpose().map_err(|_| not_utf8(&file.path))? {
                None if !path.is_empty() => now = bundle::without(&now, path),
                Some(text) if !bundle::files(&now).contains_key(path) => now = bundle::with_file(&now, path, &text),
                text => _ = on_disk.insert(path, text.unwrap_or_default()),
            }
        }
        let now = bundle::map(&now, |path, text| on_disk.remove(path).unwrap_or(text.to_owned()));
        let old = bundle::files(&before);
        let new = bundle::files(&after);
        // A kill may have come between two files.
        let is_ours =
            bundle::files(&now).iter().all(|(path, text)| [&old, &new].iter().any(|it| it.get(path) == Some(text)));
        let text = match is_ours {
            true => before.clone(),
            false => merge_around(&after, &now, &before, &changes(&self.known_edits()?))?
                .ok_or_else(|| clash(file, format!("`git show {entry}:before` prints the file as it was")))?,
        };
        Ok(Unwritten { after, now, text, is_merged: !is_ours })
    }

    /// `best`, and a commit after it with its earlier tree: it may have been shared, so it only moves forward.
    fn unmoved(&self, step: &UndoStep, [before, after]: &[String; 2]) -> Result<Option<(Id, Id)>> {
        self.ensure_best_is_free()?;
        match self.best()? {
            Some(best) if self.have_one_tree(best, id(before)?)? => Ok(None),
            Some(best) if self.have_one_tree(best, id(after)?)? => {
                let story = format!("Undo {} of {}", step.command, self.name);
                Ok(Some((best, self.restoration(id(before)?, &[best], &story, "")?)))
            }
            _ => Err(Error::usage(format!("best has moved on since that {}, so nothing was changed", step.command))
                .hint(format!("`git skillopt rollback {} {before}` goes back to the version before it", self.name))),
        }
    }
}

fn remove(file: &Path) -> Result<()> {
    if file.exists() { std::fs::remove_file(file).writing(file) } else { Ok(()) }
}

/// Takes back the step's commit, if it is still HEAD and no remote has it, and puts back what was staged.
fn uncommit(repo: &Repo, step: &UndoStep, file: &Path, unwritten: &Unwritten) -> Result<bool> {
    let Some(main) = repo.root.as_ref().and_then(|root| git_path(root, file)) else { return Ok(false) };
    let own = paths_of(&main, [&unwritten.after, &unwritten.text]);
    let mut head = repo.resolve("HEAD")?;
    let mut is_uncommitted = false;
    if let Some((parent, tip)) = step.head.as_deref().map(id).transpose()?.zip(head) {
        let commit = repo.commit(tip)?;
        let is_own = commit.parents == [parent] && commit.message.contains(VERSION_TRAILER);
        if is_own && repo.changes(parent, tip)?.iter().all(|it| own.contains(&it.path)) && !repo.is_published(tip)? {
            repo.move_head(tip, parent)?;
            head = Some(parent);
            is_uncommitted = true;
        }
    }
    // An entry goes back only if it has what the step wrote, and HEAD does not. Any other is the person's own doing.
    let written = bundle::files(&unwritten.after);
    let staged = repo.staged(&own)?;
    let mut stale = Vec::new();
    for path in own {
        let committed = head.map(|head| repo.entry(head, &path)).transpose()?.flatten().map(|file| file.blob);
        let now = staged.iter().find(|it| it.path == path).map(|it| it.blob);
        let is_as_written = match written.iter().find(|(own, _)| bundle::place(&main, own) == path) {
            Some((_, text)) => {
                [*text, &text.replace("\r\n", "\n"), ""].iter().any(|it| blob_id(it.as_bytes()).ok() == now)
            }
            None => now.is_none(),
        };
        stale.extend((is_as_written && now != committed).then_some(path));
    }
    repo.restage(&stale, step.place.as_ref().map(|place| &place.staged[..]))?;
    Ok(is_uncommitted)
}
