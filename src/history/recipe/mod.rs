//! How a project is set up and tested, by its own files. Each command asks its runner for results as data, if it has any.

mod javascript;
mod python;

use std::collections::BTreeSet;

use serde::Serialize;

use crate::git::{Id, Repo};
use crate::workspace::hidden::paths;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Recipe {
    pub test: String,
    pub setup: Option<String>,
    /// Those of the test files that it runs. With none, it runs any.
    #[serde(skip)]
    pub extensions: Vec<String>,
}

/// The test command and the setup, if a project is of this kind.
type Suggest = fn(&Tree) -> Option<(String, String)>;

const ECOSYSTEMS: [(&str, Suggest); 10] = [
    ("rs", cargo),
    ("go", go),
    ("py", python::suggest),
    ("js jsx ts tsx mjs cjs mts cts", javascript::suggest),
    ("java kt scala groovy", maven),
    ("java kt scala groovy", gradle),
    ("cs fs vb", dotnet),
    ("rb", rspec),
    ("php", phpunit),
    ("c cc cpp cxx h hpp", ctest),
];

pub fn extension(path: &str) -> &str {
    path.rsplit_once('.').map_or("", |(_, extension)| extension)
}

impl Recipe {
    /// One for each ecosystem that has tests in a commit, the one with the most first.
    pub fn suggested_at(repo: &Repo, commit: Id) -> Vec<Self> {
        let files = repo.commit(commit).and_then(|it| repo.project_files(it.tree)).unwrap_or_default();
        let paths = files.into_iter().map(|file| file.path).collect();
        Self::for_tree(&Tree { paths, read: &|path| repo.read(commit, path).ok().flatten() })
    }

    /// The same for `HEAD`.
    pub fn suggested(repo: &Repo) -> Vec<Self> {
        repo.resolve("HEAD").ok().flatten().map(|head| Self::suggested_at(repo, head)).unwrap_or_default()
    }

    fn for_tree(tree: &Tree) -> Vec<Self> {
        let recipe = |(extensions, suggest): (&str, Suggest)| {
            let (test, setup) = suggest(tree)?;
            let extensions = extensions.split(' ').map(str::to_owned).collect();
            Some(Self { test, setup: Some(setup).filter(|it| !it.is_empty()), extensions })
        };
        // Any file of Rust may hold tests.
        let tests = |recipe: &Self| {
            tree.paths.iter().filter(|it| recipe.runs(it) && (paths::is_test(it) || it.ends_with(".rs"))).count()
        };
        let mut all: Vec<Self> = ECOSYSTEMS.into_iter().filter_map(recipe).collect();
        all.sort_by_cached_key(|recipe| std::cmp::Reverse(tests(recipe)));
        all.truncate(all.iter().filter(|recipe| tests(recipe) > 0).count().max(1));
        all
    }

    pub fn runs(&self, path: &str) -> bool {
        self.extensions.is_empty() || self.extensions.iter().any(|it| it == extension(path))
    }

    /// The one that runs the most of a commit's test files, or of those that tie, the first.
    pub fn for_tests<'r>(recipes: &'r [Self], files: &[String]) -> Option<&'r Self> {
        recipes.iter().rev().max_by_key(|recipe| files.iter().filter(|path| recipe.runs(path)).count())
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.setup.as_deref().into_iter().chain([self.test.as_str()])
    }
}

/// The files of one commit. A workspace has these alone, so what else lies in the checkout does not count.
struct Tree<'a> {
    paths: BTreeSet<String>,
    read: &'a dyn Fn(&str) -> Option<String>,
}

impl Tree<'_> {
    fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.paths.contains(*path))
    }

    fn text(&self, path: &str) -> Option<String> {
        Some((self.read)(path)?.trim_start_matches('\u{feff}').to_owned())
    }
}

/// The setup builds the dependencies, or each workspace would.
fn cargo(tree: &Tree) -> Option<(String, String)> {
    let nextest = "echo 'profile.default.junit.path = \"junit.xml\"' > {reports}/nextest.toml && \
        cargo nextest run --workspace --no-fail-fast --tool-config-file skillopt:{reports}/nextest.toml";
    let uses_nextest = cfg!(unix) && tree.has_any(&[".config/nextest.toml"]) && which::which("cargo-nextest").is_ok();
    let test = if uses_nextest { nextest } else { "cargo test --workspace --no-fail-fast --tests" };
    tree.has_any(&["Cargo.toml"]).then(|| (test.into(), "cargo test --workspace --no-run --tests".into()))
}

/// The setup builds the standard library too.
fn go(tree: &Tree) -> Option<(String, String)> {
    let work = tree.text("go.work").unwrap_or_default();
    let is_module = |word: &&str| {
        let manifest = format!("{}/go.mod", word.trim_end_matches('/'));
        word.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c))
            && tree.has_any(&[manifest.trim_start_matches("./")])
    };
    let modules = work.split_whitespace().chain(work.is_empty().then_some(".")).filter(is_module);
    let packages: String =
        modules.map(|it| format!(" ./{}/...", it.trim_start_matches("./")).replace("/./", "/")).collect();
    (!packages.is_empty())
        .then(|| (format!("go test -json{packages}"), format!("go mod download && go test -run=NONE{packages}")))
}

fn wrapper_or(tree: &Tree, wrapper: &str, program: &str) -> String {
    match tree.has_any(&[wrapper]) {
        true if cfg!(windows) => wrapper.into(),
        true => format!("./{wrapper}"),
        false => program.into(),
    }
}

/// Maven fetches its test runner only once there is a test to run, so the setup runs them.
fn maven(tree: &Tree) -> Option<(String, String)> {
    let setup = format!("{} -B -q test -Dmaven.test.failure.ignore", wrapper_or(tree, "mvnw", "mvn"));
    let test = format!("{setup} -o -Dtest={{classes}} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false");
    tree.has_any(&["pom.xml"]).then_some((test, setup))
}

/// So does Gradle.
fn gradle(tree: &Tree) -> Option<(String, String)> {
    let gradle = format!("{} --no-daemon", wrapper_or(tree, "gradlew", "gradle"));
    tree.has_any(&["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]).then(|| {
        (format!("{gradle} --offline --continue test"), format!("{gradle} --continue test || {gradle} testClasses"))
    })
}

fn dotnet(tree: &Tree) -> Option<(String, String)> {
    let is_project =
        |path: &String| !path.contains('/') && ["sln", "slnx", "csproj", "fsproj"].contains(&extension(path));
    let test = "dotnet test --no-restore --logger trx --results-directory {reports}";
    tree.paths.iter().any(is_project).then(|| (test.into(), "dotnet restore".into()))
}

fn rspec(tree: &Tree) -> Option<(String, String)> {
    let test = "rspec --format progress --format json --out {reports}/rspec.json {tests}";
    tree.has_any(&[".rspec", "spec/spec_helper.rb"]).then(|| match tree.has_any(&["Gemfile"]) {
        true => {
            (format!("bundle exec {test}"), "bundle config set --local path vendor/bundle && bundle install".into())
        }
        false => (test.into(), String::new()),
    })
}

/// Before its version 10, PHPUnit takes only one file, so the whole suite runs.
fn phpunit(tree: &Tree) -> Option<(String, String)> {
    let test = "phpunit --log-junit {reports}/phpunit.xml";
    tree.has_any(&["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"]).then(|| {
        match tree.has_any(&["composer.json"]) {
            true => (format!("composer exec -- {test}"), "composer install --no-interaction".into()),
            false => (test.into(), String::new()),
        }
    })
}

/// The setup fetches what the configuration fetches.
fn ctest(tree: &Tree) -> Option<(String, String)> {
    let setup = "cmake -S . -B build -DBUILD_TESTING=ON";
    let run = "ctest --test-dir build --no-tests=error --output-on-failure --output-junit {reports}/ctest.xml";
    tree.has_any(&["CMakeLists.txt"]).then(|| (format!("{setup} && cmake --build build && {run}"), setup.into()))
}

#[cfg(test)]
pub(super) fn suggested_for(files: &[(&str, &str)]) -> Vec<Recipe> {
    let read = |path: &str| files.iter().find(|(own, _)| *own == path).map(|(_, text)| (*text).to_owned());
    Recipe::for_tree(&Tree { paths: files.iter().map(|(path, _)| (*path).to_owned()).collect(), read: &read })
}

#[test]
fn the_tests_choose_the_ecosystem() {
    let jest = [("package.json", r#"{"scripts": {"test": "jest"}}"#), ("requirements.txt", ""), ("a.test.js", "")];
    assert!(matches!(&suggested_for(&jest)[..], [only] if only.test.contains("jest")));
    let both =
        suggested_for(&[("Cargo.toml", ""), ("pyproject.toml", ""), ("src/lib.rs", ""), ("tests/test_a.py", "")]);
    let chosen = |file: &str| &Recipe::for_tests(&both, &[file.into()]).unwrap().test;
    assert!(chosen("tests/test_a.py").contains("pytest") && chosen("src/lib.rs").starts_with("cargo"));
    let work = suggested_for(&[("go.work", "go 1.22\nuse (\n\t.\n\t./api\n)\n"), ("go.mod", ""), ("api/go.mod", "")]);
    assert_eq!(work[0].test, "go test -json ./... ./api/...");
}
