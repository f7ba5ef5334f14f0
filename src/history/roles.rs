//! Whether a changed file belongs to the tests or to the product. Its name is the first guess, and what uses it decides.

use crate::error::Result;
use crate::git::{Id, Repo};
use crate::workspace::hidden::imports::Imports;
use crate::workspace::hidden::paths::{self, is_product};

/// Whether only tests name a file of data or its folder, as they do an expected output that lies beside the code.
fn is_read_by_tests_alone(repo: &Repo, commit: Id, path: &str, changed_tests: &str) -> Result<bool> {
    let mut parts = path.rsplit('/');
    let name = parts.next().unwrap_or_default();
    let folder = parts.next().filter(|_| !changed_tests.contains(name));
    let spellings =
        folder.map_or(vec![name.to_owned()], |it| vec![format!("{it}/"), format!("\"{it}\""), format!("'{it}'")]);
    if paths::is_program(path)
        || paths::is_runner_setting(name)
        || !spellings.iter().any(|it| changed_tests.contains(it))
    {
        return Ok(false);
    }
    // A folder that holds code is named by every import.
    let holds_code = |it: &str| ["src", "lib", "app", "docs"].contains(&it);
    let users = repo.files_with(commit, &[spellings, vec![name.to_owned()]].concat())?;
    Ok(!folder.is_some_and(holds_code) && !users.iter().any(|user| is_product(user)))
}

/// `text` is the file's at the commit, and `changed_tests` that of all the tests that changed with it.
pub fn belongs_to_the_tests(repo: &Repo, commit: Id, path: &str, text: &str, changed_tests: &str) -> Result<bool> {
    if paths::is_test(path) {
        Ok(!Imports::of(path, text).are_in_product(repo, commit)?)
    } else {
        is_read_by_tests_alone(repo, commit, path, changed_tests)
    }
}
