//! A three-way merge of one text.

use git2::{FileFavor, MergeFileInput, MergeFileOptions};
use similar::{ChangeTag, TextDiff};

use crate::error::Result;

/// None is a conflict.
pub fn merge_texts(base: &str, ours: &str, theirs: &str) -> Result<Option<String>> {
    let only_adds = |text| TextDiff::from_lines(base, text).iter_all_changes().all(|it| it.tag() != ChangeTag::Delete);
    let mut options = MergeFileOptions::new();
    if only_adds(ours) && only_adds(theirs) {
        // A person and the optimizer both tend to add at the end, and neither rule displaces the other.
        options.favor(FileFavor::Union);
    }
    let [base, ours, theirs] = [base, ours, theirs].map(|text| {
        let mut input = MergeFileInput::new();
        input.content(text.as_bytes());
        input
    });
    let merged = git2::merge_file(&base, &ours, &theirs, Some(&mut options))?;
    Ok(merged.is_automergeable().then(|| String::from_utf8_lossy(merged.content()).into_owned()))
}
