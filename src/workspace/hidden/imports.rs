//! Whether the product imports a file that is only named like a test, as `src/spec/parser.js` or `test_mode.py` may be.

use super::declarations::declared;
use super::paths;
use crate::error::Result;
use crate::git::{Id, Repo};

/// The ways in which an import of one file would be written. There are none for a file that is surely a test.
pub struct Imports(Vec<String>);

fn can_import(path: &str) -> bool {
    paths::is_product(path) && !path.ends_with(".sh")
}

impl Imports {
    pub fn of(path: &str, text: &str) -> Self {
        let module = path.rsplit_once('.').map_or(path, |(module, _)| module);
        let (folders, stem) = module.rsplit_once('/').unwrap_or(("", module));
        let folder = folders.rsplit('/').next().unwrap_or_default();
        let is_test = ["test", "tests"].contains(&folders.split('/').next().unwrap_or_default())
            || !paths::is_program(path)
            || paths::is_support(path)
            || !declared(text).is_empty()
            || path.ends_with(".rs");
        Self(match paths::is_named_as_a_test(path) {
            _ if is_test => Vec::new(),
            true if stem.contains(['_', '-', '.']) => {
                vec![format!("import {stem}"), format!("{stem} import"), format!("./{stem}")]
            }
            true => Vec::new(),
            false => vec![format!("{folder}/{stem}"), format!("{folder}.{stem}"), format!("{folder} import {stem}")],
        })
    }

    pub fn are_in_product(&self, repo: &Repo, commit: Id) -> Result<bool> {
        Ok(!self.0.is_empty() && repo.files_with(commit, &self.0)?.iter().any(|user| can_import(user)))
    }

    /// `read` gives the text of one of the files.
    pub fn are_in_any(&self, files: &[String], read: impl Fn(&str) -> Option<String>) -> bool {
        let mut texts = files.iter().filter(|it| !self.0.is_empty() && can_import(it)).filter_map(|it| read(it));
        texts.any(|text| self.0.iter().any(|import| text.contains(import)))
    }
}
