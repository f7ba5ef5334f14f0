//! The person's own copy of a skill: reading it into a tree, and writing a text back to it.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use super::user_file::changed_meanwhile;
use super::{Store, UserFile, git_path};
use crate::error::{AtPath, Error, Result};
use crate::git::{File, Id, Mode, blob_id};
use crate::redact::find_key;
use crate::skill::{SKILL_FILE, Skill, bundle, is_beside_top_skill};
use crate::text::{MIB, line_of, read_bytes, write_text};
use crate::workspace::{Content, Files};

/// Past these, the folder is a project that happens to have a skill at its top.
pub(super) const MOST_FILES: usize = 1000;
pub(super) const MOST_BYTES: u64 = 32 * MIB;

/// The skill's text files as git would store them.
pub struct WorkingCopy<'a> {
    pub skill: &'a Skill,
    pub text: String,
    /// Every file beside the main one that is part of the skill.
    pub others: Vec<String>,
    /// The files whose CRLF git turns into LF.
    converted: HashSet<String>,
}

impl WorkingCopy<'_> {
    /// A text with the line endings that the checkout uses.
    pub fn on_disk(&self, text: &str) -> String {
        bundle::map(text, |path, text| if self.converted.contains(path) { crlf(text) } else { text.to_owned() })
    }

    /// Without the tasks, if they lie among the skill's files.
    pub fn hiding(mut self, tasks: &Path) -> Self {
        if let Some(place) = git_path(self.skill.folder(), tasks) {
            self.text = bundle::without(&self.text, &place);
            self.others.retain(|path| !bundle::is_within(path, &place));
        }
        self
    }

    /// The files that an agent gets as they are.
    pub fn assets(&self) -> Files {
        let texts = bundle::files(&self.text);
        let asset = |path: &String| {
            let from = beside(&self.skill.file, path);
            let bytes = std::fs::read(&from).ok().filter(|_| !from.is_symlink())?;
            let digest = blob_id(&bytes).ok().filter(|_| find_key(&String::from_utf8_lossy(&bytes)).is_none())?;
            Some((path.clone(), Content::Copy { from, digest: digest.to_string() }))
        };
        self.others.iter().filter(|path| !texts.contains_key(path.as_str())).filter_map(asset).collect()
    }

    /// Fails if writing a text would go over a change made since the copy was read.
    pub fn ensure_writable(&self, text: &str) -> Result<()> {
        ensure_as_read(&self.skill.file, &self.on_disk(&self.text), &self.on_disk(text))
    }

    pub fn write(&self, text: &str) -> Result<()> {
        rewrite(&self.skill.file, &self.on_disk(&self.text), &self.on_disk(text))
    }
}

/// Where a file of a bundle lies on disk.
pub(super) fn beside(main: &Path, path: &str) -> PathBuf {
    if path.is_empty() { main.to_owned() } else { main.with_file_name(path) }
}

fn ensure_as_read(main: &Path, old: &str, new: &str) -> Result<()> {
    let old_files = bundle::files(old);
    let new_files = bundle::files(new);
    for (path, text) in old_files.iter().filter(|(path, text)| new_files.get(*path) != Some(text)) {
        let now = UserFile::read(&beside(main, path))?;
        if now.bytes.unwrap_or_default() != text.as_bytes() {
            return Err(changed_meanwhile(&now.path));
        }
    }
    for file in new_files.keys().filter(|path| !old_files.contains_key(*path)).map(|path| beside(main, path)) {
        if file.symlink_metadata().is_ok() || file.parent().is_some_and(Path::is_symlink) {
            return Err(Error::usage("the trained version has a new file where a file or link of yours is")
                .at(file.display())
                .hint("move yours, and run the command again"));
        }
    }
    Ok(())
}

/// Takes the files on disk from `old` to `new`.
pub(super) fn rewrite(main: &Path, old: &str, new: &str) -> Result<()> {
    ensure_as_read(main, old, new)?;
    let old_files = bundle::files(old);
    let new_files = bundle::files(new);
    bundle::changed(old, new).into_iter().try_for_each(|(path, text)| write_text(&beside(main, path), text))?;
    for path in old_files.keys().filter(|path| bundle::may_create(path) && !new_files.contains_key(*path)) {
        let file = beside(main, path);
        std::fs::remove_file(&file).writing(&file)?;
        // This fails, as it should, if the folder holds anything else.
        let _ = file.parent().map(std::fs::remove_dir);
    }
    Ok(())
}

pub(super) fn crlf(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\n', "\r\n")
}

impl Store {
    pub fn copy<'a>(&self, skill: &'a Skill) -> Result<WorkingCopy<'a>> {
        let others = self.other_files(skill)?;
        let mut converted = HashSet::new();
        let mut texts = BTreeMap::new();
        let mut stored = |path: &str, on_disk: String| {
            let file = beside(&skill.file, path);
            let plain = on_disk.replace("\r\n", "\n");
            if plain == on_disk || crlf(&on_disk) != on_disk || !self.repo.would_store(&file, plain.as_bytes())? {
                return Ok::<_, Error>(on_disk);
            }
            converted.insert(path.to_owned());
            Ok(plain)
        };
        for path in others.iter().filter(|path| bundle::may_join(path)) {
            let file = beside(&skill.file, path);
            if let Some(text) = read_bytes(&file, MIB).ok().and_then(|bytes| String::from_utf8(bytes).ok())
                && !file.is_symlink()
            {
                texts.insert(path, stored(path, text)?);
            }
        }
        let text = bundle::join(&stored("", skill.document.text().to_owned())?, &texts);
        Ok(WorkingCopy { skill, text, others, converted })
    }

    fn other_files(&self, skill: &Skill) -> Result<Vec<String>> {
        let mut entries = std::fs::read_dir(skill.folder()).into_iter().flatten().flatten();
        // Asking git takes a process, which most skills can do without.
        if !skill.is_folder() || entries.all(|entry| entry.file_name() == SKILL_FILE || entry.file_name() == "evals") {
            return Ok(Vec::new());
        }
        let mut paths = self.repo.files_in(skill.folder())?;
        let is_top = self.path.as_deref() == Some(SKILL_FILE);
        paths.sort();
        paths.dedup();
        let size = |path: &String| beside(&skill.file, path).symlink_metadata().ok().map(|facts| facts.len());
        paths.retain(|path| bundle::belongs(path) && (!is_top || is_beside_top_skill(path)));
        // Git's listing is read as text, in which bytes that are not UTF-8 have been replaced.
        if let Some(path) = paths.iter().find(|path| path.contains(char::REPLACEMENT_CHARACTER) && size(path).is_none())
        {
            return Err(crate::text::path_not_utf8(beside(&skill.file, path).display()));
        }
        paths.retain(|path| size(path).is_some());
        let is_project = paths.len() > MOST_FILES || paths.iter().filter_map(size).sum::<u64>() > MOST_BYTES;
        Ok(if is_project { Vec::new() } else { paths })
    }

    /// The skill's tree. It never holds `evals/`, hidden files or keys.
    pub(super) fn snapshot(&self, copy: &WorkingCopy) -> Result<Id> {
        let skill = copy.skill;
        let texts = bundle::files(&copy.text);
        if let Some(at) = find_key(texts[""]) {
            return Err(Error::usage("the skill seems to hold a secret key, which training would copy into git")
                .at(format!("{}:{}", skill.file.display(), line_of(&copy.text, at)))
                .hint("remove the key, or shorten it to a placeholder"));
        }
        let mut files = vec![self.file_like(&skill.file, &self.file, texts[""].as_bytes())?];
        for name in &copy.others {
            let path = beside(&skill.file, name);
            if let Some(text) = texts.get(name.as_str()) {
                files.push(self.file_like(&path, name, text.as_bytes())?);
            } else if let Ok(target) = path.read_link() {
                let link = self.repo.write_file(name, target.as_os_str().as_encoded_bytes())?;
                files.push(File { mode: Mode::Link, ..link });
            } else if path.is_file() {
                let bytes = std::fs::read(&path).reading(&path)?;
                if find_key(&String::from_utf8_lossy(&bytes)).is_none() {
                    files.push(self.file_like(&path, name, &bytes)?);
                }
            }
        }
        self.repo.write_tree(None, &files)
    }

    fn file_like(&self, path: &Path, name: &str, bytes: &[u8]) -> Result<File> {
        let mode = if is_executable(path) { Mode::BlobExecutable } else { Mode::Blob };
        Ok(File { mode, ..self.repo.write_file(name, bytes)? })
    }
}

#[cfg(unix)]
fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|facts| std::os::unix::fs::MetadataExt::mode(&facts) & 0o100 != 0)
}

#[cfg(not(unix))]
fn is_executable(_: &Path) -> bool {
    false
}
