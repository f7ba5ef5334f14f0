//! Tests that a correct solution could fail, because they pin the way in which the commit's author did it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use super::CommitDiff;
use super::change::{added, by_file};
use crate::error::Result;
use crate::git::Repo;
use crate::text::{code_words, pattern};
use crate::workspace::hidden::declarations::{Declared, declared};
use crate::workspace::hidden::paths;

static DEFINITION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^\+\s*(?<before>(?:[\w()]+ )*?)(?:def|fn|func|function\*?|class|struct|enum|trait|interface|type|const|static) (?:\([^)]*\) |self\.)?(?<name>\w+)",
    )
});
/// A variable, or a member of a block of constants or of a struct.
static GO_DEFINITION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\+(?<before>\t|var )(?<name>\w+)(?:$| +[=\w*\[])"));
/// A line of a patch that imports names into a file of Rust.
static RUST_IMPORT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^[-+]use [^;]*;"));
static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)snapshot|golden|expect_file|assertApproved"));
static MAKES_CODE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)compile|codegen|transpil|minif|generated? ?_?(?:code|source)"));
/// An added line that is a statement in most languages.
static STATEMENT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^\+.*(?:\b(?:function|return|const|let|var|def|fn)\b.*[;{(]|\) ?=> ?\{)"));
static READS_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"inspect\.getsource|__code__\.co_code|(?i:compiled|generated|func|\bfn)\w*(?:\([^)]*\))?\.toString\(\)")
});
static BUDGET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)(?:bundle|binary|gzip\w*|minified|wasm)[ _-]?size|size[ _-]?budget|(?:gzip|minif|bundle\w*\.(?:size|length|byte)|len\(bundle).{0,40}(?:less_?than|<=? ?\d{3})",
    )
});
/// In these languages one missing name keeps every test of a package from compiling.
const COMPILED: [&str; 6] = [".rs", ".go", ".java", ".kt", ".cs", ".swift"];

/// The names that came with a fix, and that its tests use.
#[derive(Default)]
pub struct NewNames {
    /// A request must give these.
    pub public: BTreeSet<String>,
    private: BTreeSet<String>,
}

/// A field's name is often a plain word, which a test may also have in a message or for a variable of its own.
fn is_borrowed_in_go(name: &str, tests: &str) -> bool {
    static PROSE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\\n]|\\.)*"|//.*"#));
    let code = PROSE.replace_all(tests, "");
    code_words(&code).any(|word| word == name)
        && ![format!("{name} :="), format!("var {name}")].iter().any(|it| code.contains(it))
}

impl NewNames {
    pub fn of(repo: &Repo, change: &CommitDiff) -> Result<Self> {
        let own: HashSet<&str> =
            DEFINITION.captures_iter(&change.test_patch).filter_map(|it| Some(it.name("name")?.as_str())).collect();
        let is_used = |name: &&str| change.new_words.contains(*name) && !own.contains(name);
        let mut privacy = BTreeMap::new();
        for (path, part) in by_file(&change.patch).filter(|(path, _)| paths::is_program(path)) {
            let of_go = GO_DEFINITION.captures_iter(if path.ends_with(".go") { part } else { "" });
            let of_go = of_go.filter(|found| is_borrowed_in_go(&found["name"], &change.test_patch));
            for found in DEFINITION.captures_iter(part).chain(of_go) {
                let Some(name) = found.name("name").map(|it| it.as_str()).filter(is_used) else { continue };
                let is_private = (path.ends_with(".go") && name.starts_with(char::is_lowercase))
                    || (path.ends_with(".rs") && !found["before"].starts_with("pub ") && !found[0].starts_with("+ "));
                privacy.insert(name, is_private);
            }
            let underscored = added(part)
                .flat_map(code_words)
                .filter(|it| it.len() > 2 && it.starts_with('_') && !it.ends_with("__"));
            privacy.extend(underscored.filter(is_used).map(|name| (name, true)));
        }
        let new = repo.absent_from(change.from, privacy.keys().copied())?;
        let (private, public) = new.into_iter().partition(|name| privacy[name.as_str()]);
        Ok(Self { public, private })
    }
}

/// A name that the fix imports into a file of Rust, and that the file's own tests use without a path, through `use super::*`.
fn borrowed_import<'c>(change: &'c CommitDiff, path: &str, tests: &str) -> Option<&'c str> {
    let (_, part) = by_file(&change.patch).find(|(own, _)| *own == path && path.ends_with(".rs"))?;
    let imported = |sign: char| {
        let lines = RUST_IMPORT.find_iter(part).map(|it| it.as_str()).filter(move |line| line.starts_with(sign));
        lines.flat_map(|line| line.split([',', ';']).filter_map(|item| code_words(item).last()))
    };
    let has = |text: &str, name: &str| code_words(text).any(|word| word == name);
    let imports_itself =
        |name: &str| tests.split(';').any(|it| it.contains("use ") && has(it, name) && !it.contains("fn "));
    imported('+').find(|name| {
        change.new_words.contains(*name)
            && has(&tests.replace(&format!("::{name}"), ""), name)
            && !imports_itself(name)
            && !imported('-').any(|old| old == *name)
    })
}

/// The reason for each of some tests that must be left out. The inner error says why none of them can be kept.
pub fn unfair_tests(
    repo: &Repo,
    change: &CommitDiff,
    names: &BTreeSet<String>,
) -> Result<Result<BTreeMap<String, String>, String>> {
    let asked = change.message(repo)?;
    let mut private = NewNames::of(repo, change)?.private;
    private.retain(|name| !code_words(&asked).any(|word| word == name));
    let private_in = |text: &str| {
        let name = code_words(text).find(|word| private.contains(*word))?;
        Some(format!("it needs the private name `{name}`, which no request would give"))
    };
    let has_snapshot_of_code =
        by_file(&change.test_patch).any(|(path, part)| paths::is_snapshot(path) && STATEMENT.is_match(part));
    let reason = |test: &Declared| {
        let is_snapshot = SNAPSHOT.is_match(test.body) && (has_snapshot_of_code || MAKES_CODE.is_match(test.body));
        let pins_code =
            (is_snapshot || READS_SOURCE.is_match(test.body)).then(|| "it pins the text of generated code".into());
        private_in(test.body).or(pins_code).or(BUDGET.is_match(test.body).then(budget))
    };
    let mut unfair: BTreeMap<String, String> =
        names.iter().filter(|name| BUDGET.is_match(name)).map(|name| (name.clone(), budget())).collect();
    let paths =
        change.test_files.iter().chain(&change.readers).filter(|it| paths::is_program(it) && !paths::is_snapshot(it));
    let texts = paths.map(|path| Ok((path, change.tests_in(repo, path)?))).collect::<Result<Vec<_>>>()?;
    let fair: HashSet<&str> = texts
        .iter()
        .flat_map(|(_, text)| declared(text))
        .filter(|it| reason(it).is_none())
        .map(|it| it.title)
        .collect();
    for (path, text) in &texts {
        let tests = declared(text);
        let is_compiled = COMPILED.iter().any(|end| path.ends_with(end));
        let shared =
            tests.iter().filter(|_| !is_compiled).fold(text.clone(), |rest, test| rest.replacen(test.body, "", 1));
        let borrowed = borrowed_import(change, path, text).map(|name| format!("it needs the fix to import `{name}`"));
        if let Some(reason) = private_in(&shared).or(borrowed) {
            return Ok(Err(format!("{path}: {reason}")));
        }
        for (test, reason) in tests.iter().filter_map(|test| Some((test, reason(test)?))) {
            // It can be left out only by its title, and a fair test of that title would go with it.
            if test.title.is_empty() || names.is_empty() || fair.contains(test.title) {
                return Ok(Err(format!("a test in {path}: {reason}")));
            }
            unfair
                .extend(names.iter().filter(|name| test.is_named_by(name)).map(|name| (name.clone(), reason.clone())));
        }
    }
    Ok(Ok(unfair))
}

fn budget() -> String {
    "it holds the code to a budget of size".into()
}
