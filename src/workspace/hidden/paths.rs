//! Which of a project's files are its tests, by the usual names.

use std::sync::LazyLock;

use regex::Regex;

use crate::text::pattern;

static FOLDER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|/)(tests?|specs?|__(tests|mocks|fixtures)__|testdata|test[_-]data|[\w.]+\.(Unit)?Tests?)/")
});
static FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(^|/)(test[_-][^/]*|tests?\.\w+|conftest\.py)$|[_.-](tests?|spec)\.\w+$|[a-z]Tests?\.(java|kt|cs|swift|php|scala)$",
    )
});
static SNAPSHOT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|/)(__snapshots?__|\.snapshots?)/|\.(snap|snapshot|ambr|golden|expected|approved|verified)(\.\w+)?$")
});
static PROGRAM: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"\.(py|rs|go|[cm]?[jt]sx?|rb|java|kt|cs|fs|swift|php|scala|exs?|c|cc|cpp|h|hpp|sh|bats|lua|pl|t)$")
});
static SUPPORT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|/)(conftest\.py|__init__\.py)$|(^|/)(fixtures?|testdata|test[_-]data|__(mocks|fixtures)__)/")
});
/// They decide which tests run, and what passing means.
const RUNNER_SETTINGS: [&str; 17] = [
    "pytest.ini",
    ".pytest.ini",
    "tox.ini",
    "setup.cfg",
    "pyproject.toml",
    "package.json",
    "Makefile",
    "jest.config.",
    "vitest.config.",
    ".mocharc.",
    "sitecustomize.py",
    ".rspec",
    "phpunit.",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
    ".config/nextest.toml",
];

pub fn is_test(path: &str) -> bool {
    // A workflow called test.yml is no test.
    (FOLDER.is_match(path) || FILE.is_match(path) || is_snapshot(path)) && !path.starts_with('.')
}

/// Whether a runner would take it for a test by itself, and not only for lying among them.
pub fn is_named_as_a_test(path: &str) -> bool {
    FILE.is_match(path) || path.contains("__tests__/")
}

pub fn is_snapshot(path: &str) -> bool {
    // A module may be called `disk.snapshot.ts`.
    SNAPSHOT.find(path).is_some_and(|found| found.as_str().ends_with('/') || !is_program(path))
}

pub fn is_program(path: &str) -> bool {
    PROGRAM.is_match(path)
}

pub fn is_document(path: &str) -> bool {
    [".md", ".mdc", ".rst", ".adoc"].iter().any(|end| path.ends_with(end))
}

pub fn is_support(path: &str) -> bool {
    SUPPORT.is_match(path)
}

/// Whether a test runner can be given it. Data and helpers lie among tests too.
pub fn is_runnable(path: &str) -> bool {
    is_program(path) && !is_support(path) && !is_snapshot(path)
}

pub fn is_runner_setting(path: &str) -> bool {
    RUNNER_SETTINGS.iter().any(|name| path == *name || (name.ends_with('.') && path.starts_with(name)))
}

/// Whether it says how a project, or a part of it, is built and tested.
pub fn is_manifest(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    is_runner_setting(name) || ["Cargo.toml", "CMakeLists.txt", "go.mod"].contains(&name)
}

pub fn is_product(path: &str) -> bool {
    is_program(path) && !is_test(path)
}

#[test]
fn tests_are_told_from_code_in_each_language() {
    let tests = "tests/more.py test_a.py pkg/flag_test.go src/a.spec.tsx lib/__tests__/a.js src/tests.rs test.js app/FooTest.java conftest.py";
    assert_eq!(tests.split(' ').find(|path| !is_test(path)), None);
    let code = "src/contest.py latest/a.go attest.rs testing.py .github/workflows/test.yml Latest.java requirements/testing.txt";
    assert_eq!(code.split(' ').find(|path| is_test(path)), None);
}
