//! What a folder held before a program worked in it, kept where the program does not look.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use git2::{DiffFormat, DiffOptions, FileMode, IndexAddOption, Repository, RepositoryInitOptions};
use regex::bytes::{Captures, Regex};

use crate::model::patch::CUT;

/// In the sandbox pnpm cannot link to its usual store, and makes this one in the project. No `.gitignore` expects that.
pub const PNPM_STORE: &str = ".pnpm-store";
/// What a nested `.git` is called while a diff is made.
const SET_ASIDE: &str = ".git-set-aside";
/// A larger file shows as changed, without its lines.
const LARGEST_SHOWN: u64 = 16 << 20;

pub struct Baseline(Repository);

fn as_git_error(cause: std::io::Error) -> git2::Error {
    git2::Error::from_str(&cause.to_string())
}

fn create(storage: &Path) -> Result<Repository, git2::Error> {
    let repository = Repository::init_opts(storage, RepositoryInitOptions::new().bare(true).external_template(false))?;
    // Or a `.gitattributes` in the folder could have a text taken for binary, and its changes hidden.
    let info = storage.join("info");
    std::fs::create_dir_all(&info)
        .and_then(|()| std::fs::write(info.join("attributes"), "* !diff\n"))
        .map_err(as_git_error)?;
    Ok(repository)
}

/// Git writes `résumé.md` in quotes and octal. Checks and judges get it as it is, unless it would break the line.
fn with_plain_paths(header: &[u8], path: Option<&Path>) -> Vec<u8> {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#""([ab]/)(?:[^"\\]|\\.)*""#).expect("a valid pattern"));
    match path.and_then(Path::to_str).filter(|path| !path.contains(char::is_control)) {
        Some(path) => QUOTED.replace_all(header, |found: &Captures| [&found[1], path.as_bytes()].concat()).into_owned(),
        None => header.to_vec(),
    }
}

impl Baseline {
    /// `storage` is an empty place outside the folder.
    pub fn take(folder: &Path, storage: &Path) -> Result<Self, git2::Error> {
        let mut repository = create(storage)?;
        repository.set_workdir(folder, false)?;
        repository.add_ignore_rule(PNPM_STORE)?;
        repository.index()?.add_all(["*"], IndexAddOption::DEFAULT, None)?;
        Ok(Self(repository))
    }

    /// The same for a folder whose own repository has just committed all of it, which saves reading every file.
    pub fn of_commit(folder: &Path, storage: &Path) -> Result<Self, git2::Error> {
        create(storage)?;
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
        let ignored = copy().map_err(as_git_error)?;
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
        // Git does not look into a folder that has a repository of its own, as a project that was just scaffolded does.
        let mut set_aside = Vec::new();
        let patch = loop {
            let (patch, nested) = self.patch()?;
            if nested.is_empty() {
                break patch;
            }
            for own in nested {
                let aside = own.with_file_name(SET_ASIDE);
                self.0.add_ignore_rule(SET_ASIDE)?;
                std::fs::rename(&own, &aside).map_err(as_git_error)?;
                set_aside.push((own, aside));
            }
        };
        set_aside.iter().try_for_each(|(own, aside)| std::fs::rename(aside, own)).map_err(as_git_error)?;
        Ok(String::from_utf8_lossy(&patch).into_owned())
    }

    /// With the `.git` of each new folder that it did not look into.
    fn patch(&self) -> Result<(Vec<u8>, Vec<PathBuf>), git2::Error> {
        let mut options = DiffOptions::new();
        options
            .include_untracked(true)
            .recurse_untracked_dirs(true)
            .show_untracked_content(true)
            .max_size(LARGEST_SHOWN as i64);
        let mut patch = Vec::new();
        let diff = self.0.diff_index_to_workdir(None, Some(&mut options))?;
        diff.print(DiffFormat::Patch, |delta, _, line| {
            patch.extend(matches!(line.origin(), '+' | '-' | ' ').then_some(line.origin() as u8));
            match line.origin() {
                'F' => patch.extend(with_plain_paths(line.content(), delta.new_file().path())),
                _ => patch.extend(line.content()),
            }
            if line.origin() == 'B' && delta.old_file().size().max(delta.new_file().size()) > LARGEST_SHOWN {
                patch.extend(CUT.as_bytes());
            }
            true
        })?;
        let folders = diff.deltas().filter(|it| it.new_file().mode() == FileMode::Tree);
        Ok((patch, folders.filter_map(|it| Some(self.0.workdir()?.join(it.new_file().path()?).join(".git"))).collect()))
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

    #[test]
    fn no_attribute_nested_repository_or_accent_hides_a_new_file() {
        let [folder, storage] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let baseline = Baseline::take(folder.path(), storage.path()).unwrap();
        ["app", "app/inner"].iter().for_each(|it| crate::git::init_empty(&folder.path().join(it)).unwrap());
        for (name, text) in
            [(".gitattributes", "*.md -diff"), ("app/inner/é.md", "new\n"), ("logo.png", "\0"), ("empty", "")]
        {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        let diff = baseline.diff().unwrap();
        let parts = ["+new\n", " b/app/inner/é.md\nnew file", " b/logo.png\nnew file", " b/empty\nnew file"];
        assert!(parts.iter().all(|part| diff.contains(part)) && !diff.contains("HEAD"), "{diff}");
        assert!(folder.path().join("app/inner/.git/HEAD").exists());
    }
}
