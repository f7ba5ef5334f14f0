//! The person's own copy of a skill: reading it into a tree, and writing a text back to it.

use std::io::Write;
use std::path::Path;

use super::Store;
use crate::error::{AtPath, Error, Result};
use crate::git::{File, Id, Mode};
use crate::redact::find_key;
use crate::skill::Skill;
use crate::text::{MIB, line_of};

/// Past these, the folder is a project that happens to have a skill at its top.
pub(super) const MOST_FILES: usize = 1000;
pub(super) const MOST_BYTES: u64 = 32 * MIB;

/// The skill's file as git would store it.
pub struct Copy<'a> {
    pub skill: &'a Skill,
    pub text: String,
    /// Whether git turns its CRLF into LF.
    is_converted: bool,
}

impl Copy<'_> {
    /// A text with the line endings that the checkout uses.
    pub fn on_disk(&self, text: &str) -> String {
        if self.is_converted { crlf(text) } else { text.to_owned() }
    }

    pub fn write(&self, text: &str) -> Result<()> {
        replace(&self.skill.file, &self.on_disk(text))
    }
}

/// Replaces a file in one step, keeping its permissions.
pub(super) fn replace(path: &Path, text: &str) -> Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().expect("a file has a folder")).writing(path)?;
    draft.write_all(text.as_bytes()).writing(path)?;
    draft.as_file().set_permissions(std::fs::metadata(path).reading(path)?.permissions()).writing(path)?;
    draft.persist(path).map(drop).map_err(|failure| failure.error).writing(path)
}

fn crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

impl Store {
    pub fn copy<'a>(&self, skill: &'a Skill) -> Result<Copy<'a>> {
        let (on_disk, plain) = (skill.document.text(), skill.document.text().replace("\r\n", "\n"));
        let is_converted =
            plain != on_disk && crlf(on_disk) == on_disk && self.repo.would_store(&skill.file, plain.as_bytes())?;
        Ok(Copy { skill, text: if is_converted { plain } else { on_disk.to_owned() }, is_converted })
    }

    /// The skill's tree. It never holds `evals/`, the task file, hidden files or keys.
    pub(super) fn snapshot(&self, copy: &Copy, task_file: &Path) -> Result<Id> {
        let skill = copy.skill;
        if let Some(at) = find_key(&copy.text) {
            return Err(Error::usage("the skill seems to hold a secret key, which training would copy into git")
                .at(format!("{}:{}", skill.file.display(), line_of(&copy.text, at)))
                .hint("remove the key, or shorten it to a placeholder"));
        }
        let mut files = vec![self.file_like(&skill.file, &self.file, copy.text.as_bytes())?];
        let mut names = if skill.is_folder() { self.repo.files_in(skill.folder())? } else { Vec::new() };
        names.dedup();
        names.retain(|name| {
            let is_hidden = name.split('/').any(|part| part.starts_with('.'));
            !is_hidden && !name.starts_with("evals/") && *name != self.file && skill.folder().join(name) != task_file
        });
        let size = |name: &String| skill.folder().join(name).symlink_metadata().map_or(0, |facts| facts.len());
        if names.len() > MOST_FILES || names.iter().map(size).sum::<u64>() > MOST_BYTES {
            names.clear();
        }
        for name in names {
            let path = skill.folder().join(&name);
            if let Ok(target) = path.read_link() {
                files.push(File {
                    mode: Mode::Link,
                    ..self.repo.write_file(&name, target.as_os_str().as_encoded_bytes())?
                });
            } else if path.is_file() {
                let bytes = std::fs::read(&path).reading(&path)?;
                if find_key(&String::from_utf8_lossy(&bytes)).is_none() {
                    files.push(self.file_like(&path, &name, &bytes)?);
                }
            }
        }
        self.repo.write_tree(None, &files)
    }

    fn file_like(&self, path: &Path, name: &str, bytes: &[u8]) -> Result<File> {
        let mode = if is_executable(&path.metadata().reading(path)?) { Mode::BlobExecutable } else { Mode::Blob };
        Ok(File { mode, ..self.repo.write_file(name, bytes)? })
    }

    /// The tree of a commit, with another text as the skill's file.
    pub(super) fn tree_with(&self, commit: Id, text: &str) -> Result<Id> {
        let is_executable = self.repo.entry(commit, &self.file)?.is_some_and(|file| file.mode == Mode::BlobExecutable);
        let mode = if is_executable { Mode::BlobExecutable } else { Mode::Blob };
        let file = File { mode, ..self.repo.write_file(&self.file, text.as_bytes())? };
        self.repo.write_tree(Some(self.repo.commit(commit)?.tree), &[file])
    }
}

#[cfg(unix)]
fn is_executable(facts: &std::fs::Metadata) -> bool {
    std::os::unix::fs::MetadataExt::mode(facts) & 0o100 != 0
}

#[cfg(not(unix))]
fn is_executable(_: &std::fs::Metadata) -> bool {
    false
}
