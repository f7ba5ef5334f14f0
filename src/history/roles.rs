//! Whether a changed file belongs to the tests or to the product. Its name is the first guess, and what uses it decides.

use crate::error::Result;
use crate::git::{Id, Repo};
use crate::workspace::hidden::declarations::declared;
use crate::workspace::hidden::paths;

fn is_product(path: &str) -> bool {
    paths::is_program(path) && !paths::is_test(path)
}

/// Whether the product imports a file that is only named like a test, as `src/spec/parser.js` or `test_mode.py` may be.
fn is_imported(repo: &Repo, commit: Id, path: &str, text: &str) -> Result<bool> {
    let module = path.rsplit_once('.').map_or(path, |(module, _)| module);
    let (folders, stem) = module.rsplit_once('/').unwrap_or(("", module));
    let is_at_the_top = ["test", "tests"].contains(&folders.split('/').next().unwrap_or_default());
    if is_at_the_top
        || !paths::is_program(path)
        || paths::is_support(path)
        || !declared(text).is_empty()
        || path.ends_with(".rs")
    {
        return Ok(false);
    }
    let folder = folders.rsplit('/').next().unwrap_or_default();
    let spellings = match paths::is_named_as_a_test(path) {
        true if stem.contains(['_', '-', '.']) => {
            vec![format!("import {stem}"), format!("{stem} import"), format!("./{stem}")]
        }
        true => return Ok(false),
        false => vec![format!("{folder}/{stem}"), format!("{folder}.{stem}"), format!("{folder} import {stem}")],
    };
    Ok(repo.files_with(commit, &spellings)?.iter().any(|user| is_product(user) && !user.ends_with(".sh")))
}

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
        is_imported(repo, commit, path, text).map(|is_imported| !is_imported)
    } else {
        is_read_by_tests_alone(repo, commit, path, changed_tests)
    }
}
