//! What a folder held before a program worked in it, kept where the program does not look.

use std::path::Path;

use git2::{DiffFormat, DiffOptions, IndexAddOption, Repository, RepositoryInitOptions};

use crate::model::patch::CUT;

/// In the sandbox pnpm cannot link to its usual store, and makes this one in the project. No `.gitignore` expects that.
pub const PNPM_STORE: &str = ".pnpm-store";
/// A larger file shows as changed, without its lines.
const LARGEST_SHOWN: u64 = 16 << 20;

pub struct Baseline(Repository);

impl Baseline {
    /// `storage` is an empty place outside the folder.
    pub fn take(folder: &Path, storage: &Path) -> Result<Self, git2::Error> {
        let mut repository =
            Repository::init_opts(storage, RepositoryInitOptions::new().bare(true).external_template(false))?;
        repository.set_workdir(folder, false)?;
        repository.add_ignore_rule(PNPM_STORE)?;
        repository.index()?.add_all(["*"], IndexAddOption::DEFAULT, None)?;
        Ok(Self(repository))
    }

    /// The same for a folder whose own repository has just committed all of it, which saves reading every file.
    pub fn of_commit(folder: &Path, storage: &Path) -> Result<Self, git2::Error> {
        Repository::init_opts(storage, RepositoryInitOptions::new().bare(true).external_template(false))?;
        let own = folder.join(".git");
        let copy = || {
            // A copy, since the program may remove the folder's repository, or make it anew.
            crate::folders::copy(&own, "objects", storage, |target| target)?;
            std::fs::copy(own.join("index"), storage.join("index"))?;
            // Git looks closely at the files that are as new as its index.
            let index = std::fs::File::options().write(true).open(storage.join("index"))?;
            index.set_modified(own.join("index").metadata()?.modified()?)?;
            std::fs::read_to_string(own.join("info/exclude"))
        };
        let ignored = copy().map_err(|cause| git2::Error::from_str(&cause.to_string()))?;
        let mut repository = Repository::open_bare(storage)?;
        repository.set_workdir(folder, false)?;
        repository.add_ignore_rule(&ignored)?;
        Ok(Self(repository))
    }

    /// The paths that have changed since. An ignored folder is named, and not entered.
    pub fn changed(&self) -> Result<Vec<String>, git2::Error> {
        let mut options = DiffOptions::new();
        options.include_untracked(true).recurse_untracked_dirs(true).include_ignored(true).include_typechange(true);
        let diff = self.0.diff_index_to_workdir(None, Some(&mut options))?;
        let text = |path: &[u8]| {
            let refusal = |_| git2::Error::from_str(&format!("the path {} is not UTF-8", path.escape_ascii()));
            String::from_utf8(path.to_vec()).map_err(refusal)
        };
        diff.deltas().filter_map(|it| it.new_file().path_bytes().map(text)).collect()
    }

    /// All that has changed since, as a patch. New files that the folder's `.gitignore` names are left out.
    pub fn diff(&self) -> Result<String, git2::Error> {
        let mut options = DiffOptions::new();
        options
            .include_untracked(true)
            .recurse_untracked_dirs(true)
            .show_untracked_content(true)
            .max_size(LARGEST_SHOWN as i64);
        let mut patch = Vec::new();
        self.0.diff_index_to_workdir(None, Some(&mut options))?.print(DiffFormat::Patch, |delta, _, line| {
            patch.extend(matches!(line.origin(), '+' | '-' | ' ').then_some(line.origin() as u8));
            patch.extend(line.content());
            if line.origin() == 'B' && delta.old_file().size().max(delta.new_file().size()) > LARGEST_SHOWN {
                patch.extend(CUT.as_bytes());
            }
            true
        })?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changed_new_and_removed_files_show_and_ignored_ones_do_not() {
        let [folder, storage] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
        [("a", "one\n"), ("gone", "old\n"), (".gitignore", "*.o\n")]
            .into_iter()
            .for_each(|(name, text)| write(name, text));
        crate::git::init_empty(folder.path()).unwrap();
        let baseline = Baseline::take(folder.path(), storage.path()).unwrap();
        assert_eq!(baseline.diff().unwrap(), "");
        [("a", "two\n"), ("b", "new\n"), ("b.o", "built\n")].into_iter().for_each(|(name, text)| write(name, text));
        std::fs::remove_file(folder.path().join("gone")).unwrap();
        let diff = baseline.diff().unwrap();
        assert!(
            ["-one\n+two\n", "+new\n", "-old\n"].iter().all(|part| diff.contains(part)) && !diff.contains("built"),
            "{diff}"
        );
    }
}
