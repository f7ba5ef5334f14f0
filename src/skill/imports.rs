//! The files that an instruction file pulls in with `@path`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

use super::layout::in_other_case;
use super::{Document, Severity, Skill, Violation, bundle, lint};
use crate::text::{MIB, line_of, read_text};

/// As in Claude Code.
const MOST_HOPS: usize = 5;
const MOST_FILES: usize = 200;

/// A word without what a sentence puts after it.
fn as_meant(word: &str) -> &str {
    let word = word.split(['。', '，', '、', '）', '：']).next().unwrap_or(word);
    word.trim_end_matches(['.', ',', ';', ':', ')', '!', '?']).trim_end_matches("'s").trim_end_matches("’s")
}

/// The paths that the author meant to import.
pub fn imported_paths(text: &str) -> Vec<String> {
    words_after_at(text).iter().map(|word| as_meant(word).to_owned()).collect()
}

/// Outside code.
fn words_after_at(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    let mut is_code = false;
    for event in TextMergeStream::new(Parser::new(text)) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => {
                let paths = text.split_whitespace().filter_map(|word| word.strip_prefix('@'));
                found.extend(paths.map(str::to_owned));
            }
            _ => {}
        }
    }
    found
}

/// The text of each file that a file imports, directly or not, and that lies below `root`.
pub fn imports(file: &Path, text: &str, root: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    let mut latest = vec![(file.to_owned(), text.to_owned())];
    for _ in 0..MOST_HOPS {
        for (importer, text) in std::mem::take(&mut latest) {
            let paths = imported_paths(&text)
                .into_iter()
                .filter_map(|path| dunce::canonicalize(importer.parent()?.join(path)).ok());
            for path in paths.filter(|path| path.starts_with(root) && path != file && path.is_file()) {
                if !found.contains_key(&path)
                    && found.len() < MOST_FILES
                    && let Ok(text) = read_text(&path, MIB)
                {
                    found.insert(path.clone(), text.clone());
                    latest.push((path, text));
                }
            }
        }
    }
    found
}

/// `folder` is the one that holds the text.
fn failed_imports(folder: &Path, text: &str) -> Vec<Violation> {
    let failure = |word: String| {
        // Any other word may be a person's or a package's name.
        let path = Some(as_meant(&word)).filter(|path| bundle::is_prose(path) || folder.join(path).is_file());
        let path = path.filter(|path| !path.starts_with('~'))?;
        let file = folder.join(path);
        let cause = match in_other_case(&file) {
            Some(real) => format!("but the file is spelt {real}"),
            None if file.exists() && path == word => return None,
            None if file.exists() => format!(
                "but the \"{}\" is taken for a part of the path, and nothing is loaded; put a space before it",
                &word[path.len()..]
            ),
            None => "which is not there".into(),
        };
        let line = line_of(text, text.find(path).unwrap_or_default());
        Some(Violation {
            rule: "import",
            severity: Severity::Warning,
            line,
            message: format!("it imports {path}, {cause}"),
        })
    };
    words_after_at(text).into_iter().filter_map(failure).collect()
}

impl Skill {
    fn can_import(&self) -> bool {
        !self.is_folder() && bundle::is_prose(&self.file_name())
    }

    pub fn imported(&self, root: &Path) -> BTreeMap<PathBuf, String> {
        if self.can_import() { imports(&self.file, self.document.text(), root) } else { BTreeMap::new() }
    }

    /// Imports that lead nowhere, and what is wrong in the others.
    pub fn faults_of_imports(&self, imported: &BTreeMap<PathBuf, String>) -> Vec<Violation> {
        let text = if self.can_import() { self.document.text() } else { "" };
        let line = |name: &str| line_of(text, text.find(name).unwrap_or_default());
        let missing = failed_imports(self.folder(), text);
        let inside = imported.iter().flat_map(|(file, own)| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let faults = lint(&Document::new(own.clone()), "", &name).into_iter();
            let own = if bundle::is_prose(&name) { own.as_str() } else { "" };
            let faults = faults.chain(failed_imports(file.parent().unwrap_or(file), own));
            faults.map(move |it| Violation {
                line: line(&name),
                message: format!("{name}:{}: {}", it.line, it.message),
                ..it
            })
        });
        missing.into_iter().chain(inside).collect()
    }
}

#[test]
fn code_and_addresses_import_nothing() {
    assert_eq!(
        imported_paths("See @docs/a_b.md, me@example.com and `@no`.\n\n```\n@never\n```\n- @b\n- @c.md's, @d.md。次に"),
        ["docs/a_b.md", "b", "c.md", "d.md"]
    );
}
