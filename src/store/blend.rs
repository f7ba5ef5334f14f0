//! A trained version merged three ways into a text of the person's. The two share no history, so the base is found by content.

use std::collections::BTreeMap;

use similar::{ChangeTag, TextDiff};

use super::lineage::only_in;
use super::recorder::EDIT_TRAILER;
use super::{Store, TrainedEdit, WorkingCopy};
use crate::error::Result;
use crate::git::{Id, merge_texts};
use crate::skill::{Change, bundle};
use crate::text::newline;

/// How many recorded versions are compared with a text that equals none of them.
const MOST_COMPARED: usize = 64;
/// Released versions stored this subject as the only mark of such a commit, so it may not be reworded.
const PART: &str = "Adopt some edits of";

#[derive(Clone, Copy)]
pub struct Own<'a> {
    pub text: &'a str,
    /// The branch whose history says what the person has had and taken back. None offers such edits again.
    pub branch: Option<&'a str>,
    /// Whether it is the copy in the checkout, into which `adopt` has written.
    pub is_copy: bool,
}

impl<'a> From<&'a WorkingCopy<'_>> for Own<'a> {
    fn from(copy: &'a WorkingCopy) -> Self {
        Self { text: &copy.text, branch: Some("HEAD"), is_copy: true }
    }
}

pub struct Blend {
    /// The version that the person's text was made from.
    pub base: Id,
    /// The trained text, less what was left out.
    pub theirs: String,
    /// None is a conflict.
    pub text: Option<String>,
    /// The edits that the person's branch had, before it went back to an older version. The earliest first.
    pub reverted: Vec<TrainedEdit>,
    /// Whether the person's branch has gone back to an older version.
    pub is_reverted: bool,
}

/// The files of `ours`, merged with those that both other sides have too. None is a conflict.
/// Each known edit is settled first: git would call its neighbours a conflict, or keep it twice.
pub(super) fn merge_around(base: &str, ours: &str, theirs: &str, changes: &[&Change]) -> Result<Option<String>> {
    let Some(mut merged) = merge_shared_files(base, ours, theirs, changes)? else { return Ok(None) };
    let sides = [base, ours, theirs].map(bundle::files);
    // A file comes or goes only with an edit that made it. Any other is the person's to add or remove.
    for path in changes.iter().filter_map(|change| change.created_file()).filter(|path| bundle::may_create(path)) {
        match sides.each_ref().map(|files| files.get(path)) {
            [None, None, Some(made)] => merged = bundle::with_file(&merged, path, made),
            [Some(made), Some(own), None] if made == own => merged = bundle::without(&merged, path),
            [None, Some(own), Some(made)] if made != own => return Ok(None),
            _ => {}
        }
    }
    Ok(Some(merged))
}

fn merge_shared_files(base: &str, ours: &str, theirs: &str, changes: &[&Change]) -> Result<Option<String>> {
    let [mut base, mut theirs] = [base, &bundle::updated(base, theirs)].map(|side| bundle::updated(ours, side));
    let mut ours = ours.to_owned();
    let unshared = |text: &str| {
        let shared = changes.iter().filter(|change| !change.is_in(&base) && change.is_in(&theirs));
        Change::take_each_out(shared.copied(), text.to_owned())
    };
    if theirs == base {
        return Ok(Some(ours));
    } else if ours == base || unshared(&ours) == base {
        return Ok(Some(theirs));
    }
    for change in changes {
        match [&base, &ours, &theirs].map(|text| change.take_out(text)) {
            [Some(bare), Some(own), None] if !change.is_in(&theirs) => (base, ours) = (bare, own),
            [Some(bare), None, Some(trained)] if !change.is_in(&ours) => (base, theirs) = (bare, trained),
            [None, Some(_), Some(trained)] if !change.is_in(&base) => theirs = trained,
            _ => {}
        }
    }
    let base = bundle::files(&base);
    let theirs = bundle::files(&theirs);
    let mut merged = BTreeMap::new();
    for (path, own) in bundle::files(&ours) {
        let [base, theirs] = [&base, &theirs].map(|side| side.get(path).copied().unwrap_or(own));
        let Some(text) = merge_texts(base, own, theirs)? else { return Ok(None) };
        merged.insert(path, text);
    }
    Ok(Some(bundle::map(&ours, |path, _| &merged[path])))
}

pub(super) fn changes(edits: &[TrainedEdit]) -> Vec<&Change> {
    edits.iter().map(|edit| &edit.change).collect()
}

/// A deletion is taken back only if it is among the text's own `edits`, since any text that never had the lines shows it too.
fn without(text: String, leave_out: &[Change], edits: &[TrainedEdit]) -> String {
    let is_due = |it: &&Change| it.adds_text() || edits.iter().any(|edit| edit.change.identity() == it.identity());
    Change::take_each_out(leave_out.iter().rev().filter(is_due), text)
}

impl Store {
    pub fn text_without(&self, version: Id, leave_out: &[Change]) -> Result<String> {
        Ok(without(self.text(version)?, leave_out, &self.lineage(&[version])?))
    }

    /// The copy with all that `tip` would bring it, but for what a person has rejected.
    pub fn merge(&self, copy: &WorkingCopy, tip: Id) -> Result<Blend> {
        self.blend(copy.into(), tip, &self.vetoed()?)
    }

    /// A file that was saved again with other line endings keeps those, and has not changed by that.
    pub fn blend(&self, own: Own, tip: Id, leave_out: &[Change]) -> Result<Blend> {
        let with_endings_of = |text: &str, model: &str| {
            let files = bundle::files(model);
            bundle::map(text, |path, own| {
                match files.get(path).filter(|it| it.contains('\n') && newline(it) != newline(own)) {
                    Some(model) if newline(model) == "\n" => own.replace("\r\n", "\n"),
                    Some(_) => super::snapshot::crlf(own),
                    None => own.to_owned(),
                }
            })
        };
        let alike = with_endings_of(own.text, &self.text(tip)?);
        let blend = self.blend_alike(Own { text: &alike, ..own }, tip, leave_out)?;
        let restored =
            |text: String| if text == alike { own.text.to_owned() } else { with_endings_of(&text, own.text) };
        Ok(Blend { text: blend.text.map(restored), ..blend })
    }

    fn blend_alike(&self, own: Own, tip: Id, leave_out: &[Change]) -> Result<Blend> {
        let edits = self.lineage(&[tip])?;
        let theirs = without(self.text(tip)?, leave_out, &edits);
        let (base, is_reverted) = self.base_of(own, tip, &edits)?;
        let text = merge_around(&self.text(base)?, own.text, &theirs, &changes(&edits))?;
        let reverted = match is_reverted {
            true => self.edits_beyond(base, own.text)?,
            false => self.reverted_part(own, base, tip, &edits)?,
        };
        let leave_out = Vec::from_iter(leave_out.iter().chain(changes(&reverted)).cloned());
        let text = text.map(|text| without(text, &leave_out, &[]));
        Ok(Blend { base, text, theirs, is_reverted: is_reverted || !reverted.is_empty(), reverted })
    }

    /// Some edits of `tip` that were committed without the others and then taken out. No version shows that they landed.
    fn reverted_part(&self, own: Own, base: Id, tip: Id, edits: &[TrainedEdit]) -> Result<Vec<TrainedEdit>> {
        let Some(branch) = own.branch.filter(|_| base != tip && !edits.is_empty()) else { return Ok(Vec::new()) };
        if self.text(base)? != own.text {
            return Ok(Vec::new());
        }
        let mut offered = only_in(edits.to_vec(), &self.text(tip)?, own.text);
        let since = format!("--max-age={}", self.repo.commit(tip)?.time);
        let mut parts = self.past_texts(&[&since, branch], own.text)?;
        parts.retain(|text| !offered.iter().all(|edit| edit.change.is_in(text)));
        offered.retain(|edit| edit.change.adds_text() && parts.iter().any(|text| edit.change.is_in(text)));
        Ok(offered)
    }

    fn base_of(&self, own: Own, tip: Id, edits: &[TrainedEdit]) -> Result<(Id, bool)> {
        let mut versions = Vec::new();
        for commit in self.sources(tip)? {
            let is_lone_edit = commit != tip && self.repo.commit(commit)?.trailer(EDIT_TRAILER).is_some();
            versions.extend(if is_lone_edit { None } else { self.text_in(commit)?.map(|text| (commit, text)) });
        }
        let equal = versions.iter().position(|(_, text)| text == own.text);
        // What a person took out of a version that they had must not come back.
        let landed = if equal == Some(0) { None } else { self.latest_landed(own, &versions, edits)? };
        match (equal, landed) {
            (Some(at), Some(landed)) if at > landed => return Ok((versions[landed].0, true)),
            (Some(at), _) => return Ok((versions[at].0, false)),
            (None, _) => versions.truncate(landed.map_or(MOST_COMPARED, |landed| landed + 1)),
        }
        if let Some(adopted) = self.adopted()?.filter(|_| own.is_copy && own.branch.is_some()) {
            match versions.iter().position(|(commit, _)| *commit == adopted) {
                Some(at) => versions.truncate(at + 1),
                None if self.is_part_of(adopted, tip)? => versions.insert(0, (adopted, self.text(adopted)?)),
                None => {}
            }
        }
        let distance = |text: &str| {
            let diff = TextDiff::from_words(text, own.text);
            diff.iter_all_changes().filter(|change| change.tag() != ChangeTag::Equal).count()
        };
        Ok((versions.iter().min_by_key(|(_, text)| distance(text)).map_or(tip, |(commit, _)| *commit), false))
    }

    /// The place of the latest version whose edits a commit of the person's had, no more and no fewer.
    fn latest_landed(&self, own: Own, versions: &[(Id, String)], edits: &[TrainedEdit]) -> Result<Option<usize>> {
        let (Some(branch), Some((root, _)), false) = (own.branch, versions.last(), edits.is_empty()) else {
            return Ok(None);
        };
        let held = |text: &str| edits.iter().map(|edit| edit.change.is_in(text)).collect::<Vec<bool>>();
        let of_versions: Vec<Vec<bool>> = versions.iter().map(|(_, text)| held(text)).collect();
        let since = format!("--max-age={}", self.repo.commit(*root)?.time);
        let past = self.past_texts(&[&since, branch], own.text)?.into_iter().map(|text| held(&text));
        Ok(past.filter_map(|had| of_versions.iter().rposition(|own| *own == had)).min())
    }

    pub(super) fn adopted(&self) -> Result<Option<Id>> {
        self.repo.read_ref(&self.local_ref("adopted"))
    }

    pub fn mark_adopted(&self, commit: Id) -> Result<()> {
        self.set_local("adopted", Some(commit))
    }

    /// A commit for a version of which only some edits were adopted, so that the rest stay on offer.
    pub fn part(&self, blend: &Blend) -> Result<Id> {
        let tree = self.tree_with(blend.base, &blend.theirs)?;
        let message = format!("{PART} {}\n", self.name);
        self.repo.write_commit(tree, &[blend.base], &message, jiff::Timestamp::now())
    }

    fn is_part_of(&self, commit: Id, tip: Id) -> Result<bool> {
        Ok(self.repo.commit(commit)?.message.starts_with(PART) && self.repo.merge_base(commit, tip).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_edit_is_neither_a_conflict_with_its_neighbours_nor_kept_twice() {
        let lines = |letters: &str| letters.chars().map(|letter| format!("- {letter}\n")).collect::<String>();
        let known = [("a", "ax"), ("ax", "axy")].map(|(before, after)| Change::between(&lines(before), &lines(after)));
        for (base, ours, theirs, merged) in
            [("ax", "axh", "a", "ah"), ("ax", "a", "axy", "ay"), ("a", "ayh", "axy", "ayhx"), ("a", "ay", "axy", "axy")]
        {
            let text = merge_around(&lines(base), &lines(ours), &lines(theirs), &[&known[1], &known[0]]);
            assert_eq!(text.unwrap(), Some(lines(merged)), "{base} {ours} {theirs}");
        }
    }
}
