//! The files that a task starts with. None may come from, or land, outside its place.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::model::{Image, LARGEST_IMAGES};
use crate::text::{MIB, read_bytes};
use crate::workspace::{Content, Files, walk};

const MOST_FILES: usize = 20_000;
const MOST_IMAGES: usize = 20;
const MOST_BYTES: u64 = 256 * MIB;

/// Finds the paths of one task file. A folder that many tasks share is read once.
#[derive(Default)]
pub struct TaskFiles {
    task_file: PathBuf,
    home: PathBuf,
    digests: HashMap<PathBuf, String>,
    images: HashMap<PathBuf, Image>,
}

/// A path that stays below the folder that it starts from, on every system.
pub fn contained(written: &str) -> Result<String, String> {
    let path = written.trim().replace('\\', "/");
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let escapes = |part: &&str| *part == ".." || part.contains(':') || part.eq_ignore_ascii_case(".git");
    match path.starts_with(['/', '~']) || parts.is_empty() || parts.iter().any(escapes) {
        true => Err(format!("the file \"{written}\", which is not a path inside its folder")),
        false => Ok(parts.join("/")),
    }
}

impl TaskFiles {
    /// `home` gives the folder from which a task file's paths start.
    pub fn of(task_file: &Path, home: fn(&Path) -> &Path) -> Self {
        let task_file = dunce::canonicalize(task_file).unwrap_or(task_file.to_owned());
        Self { home: home(&task_file).to_owned(), task_file, ..Self::default() }
    }

    /// Each path comes with whether it may lie outside the folder.
    pub fn images(&mut self, paths: &[(String, bool)]) -> Result<Vec<Image>, String> {
        if paths.len() > MOST_IMAGES {
            return Err(format!("over {MOST_IMAGES} `images`"));
        }
        let image = |(at, (written, may_be_outside)): (usize, &(String, bool))| {
            self.image(written, *may_be_outside, at + 1)
                .map_err(|fault| format!("the image \"{written}\", which {fault}"))
        };
        let images = paths.iter().enumerate().map(image).collect::<Result<Vec<Image>, String>>()?;
        match images.iter().map(|it| it.bytes).sum::<u64>() > LARGEST_IMAGES {
            true => Err(format!("images of over {} MiB in all", LARGEST_IMAGES / MIB)),
            false => Ok(images),
        }
    }

    fn image(&mut self, written: &str, may_be_outside: bool, number: usize) -> Result<Image, String> {
        const OUTSIDE: &str = "is not inside the task file's folder";
        let inside = contained(written).ok();
        let path = inside.as_deref().or(may_be_outside.then_some(written)).ok_or(OUTSIDE)?;
        let path = dunce::canonicalize(self.home.join(path)).map_err(|_| "is not there")?;
        if !may_be_outside && !path.starts_with(&self.home) {
            return Err(OUTSIDE.into());
        }
        let image = self.images.get(&path).cloned().map_or_else(|| Image::read(String::new(), &path), Ok)?;
        self.images.insert(path, image.clone());
        Ok(Image { name: inside.unwrap_or(format!("image-{number}.{}", image.format)), ..image })
    }

    /// A file keeps its path. A folder's contents go to the top of the workspace.
    pub fn add(&mut self, written: &str, files: &mut Files) -> Result<(), String> {
        let path = contained(written)?;
        let folder = self.home.as_path();
        // skill-creator writes its paths from the skill's folder.
        let path = path.strip_prefix("evals/").filter(|_| !folder.join(&path).exists()).unwrap_or(&path);
        let from = dunce::canonicalize(folder.join(path))
            .map_err(|_| format!("the file \"{written}\", which is not there"))?;
        if !from.starts_with(folder) || self.task_file.starts_with(&from) {
            return Err(format!("the file \"{written}\", which leads outside its folder or holds the tasks"));
        }
        let digest = match self.digests.get(&from) {
            Some(known) => known.clone(),
            None => fingerprint(&from).map_err(|fault| format!("the file \"{written}\": {fault}"))?,
        };
        self.digests.insert(from.clone(), digest.clone());
        // Several folders all go to the top, so each needs a key of its own that means it.
        let place = if from.is_dir() { "./".repeat(files.len()) } else { path.to_owned() };
        files.insert(place, Content::Copy { from, digest });
        Ok(())
    }
}

/// A hash of a file, or of all that is below a folder.
pub fn fingerprint(path: &Path) -> Result<String, String> {
    let mut hash = Sha256::new();
    let mut room = MOST_BYTES;
    for (at, file) in walk(path).enumerate() {
        let file = file.map_err(|cause| cause.to_string())?;
        room = match room.checked_sub(file.metadata().map_or(0, |facts| facts.len())) {
            Some(room) if at < MOST_FILES => room,
            _ => return Err(format!("it is over the limit of {MOST_FILES} files and {} MiB", MOST_BYTES / MIB)),
        };
        let name = file.strip_prefix(path).unwrap_or(&file);
        hash.update(
            name.to_str().ok_or_else(|| format!("the path {} is not UTF-8", name.display()))?.replace('\\', "/"),
        );
        hash.update(Sha256::digest(read_bytes(&file, MOST_BYTES).map_err(|error| error.message)?));
    }
    Ok(hex::encode(&hash.finalize()[..16]))
}
