//! How a project is set up and tested, by its own files. Each command asks its runner for results as data, if it has any.

mod javascript;
mod python;

use std::path::Path;

use serde::Serialize;

use crate::git::Repo;
use crate::workspace::hidden::paths;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Recipe {
    pub test: String,
    pub setup: Option<String>,
    /// Those of the test files that it runs. With none, it runs any.
    #[serde(skip)]
    pub extensions: Vec<String>,
}

/// The test command and the setup, if a project is of this kind.
type Suggest = fn(&Path) -> Option<(String, String)>;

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
    /// One for each ecosystem that has tests here, the one with the most first.
    pub fn suggested(repo: &Repo) -> Vec<Self> {
        let tree = repo.resolve("HEAD").ok().flatten().and_then(|head| repo.commit(head).ok()).map(|it| it.tree);
        let files = tree.and_then(|tree| repo.project_files(tree).ok()).unwrap_or_default();
        let paths: Vec<String> = files.into_iter().map(|file| file.path).collect();
        repo.root.as_ref().map(|root| Self::for_files(root, &paths)).unwrap_or_default()
    }

    fn for_files(root: &Path, files: &[String]) -> Vec<Self> {
        let recipe = |(extensions, suggest): (&str, Suggest)| {
            let (test, setup) = suggest(root)?;
            let extensions = extensions.split(' ').map(str::to_owned).collect();
            Some(Self { test, setup: Some(setup).filter(|it| !it.is_empty()), extensions })
        };
        // Any file of Rust may hold tests.
        let tests = |recipe: &Self| {
            files.iter().filter(|it| recipe.runs(it) && (paths::is_test(it) || it.ends_with(".rs"))).count()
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

fn has_any(root: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| root.join(name).exists())
}

fn text(root: &Path, name: &str) -> Option<String> {
    Some(std::fs::read_to_string(root.join(name)).ok()?.trim_start_matches('\u{feff}').to_owned())
}

/// The setup builds the dependencies, or each workspace would.
fn cargo(root: &Path) -> Option<(String, String)> {
    let nextest = "echo 'profile.default.junit.path = \"junit.xml\"' > {reports}/nextest.toml && \
        cargo nextest run --workspace --no-fail-fast --tool-config-file skillopt:{reports}/nextest.toml";
    let uses_nextest = cfg!(unix) && has_any(root, &[".config/nextest.toml"]) && which::which("cargo-nextest").is_ok();
    let test = if uses_nextest { nextest } else { "cargo test --workspace --no-fail-fast --tests" };
    has_any(root, &["Cargo.toml"]).then(|| (test.into(), "cargo test --workspace --no-run --tests".into()))
}

/// The setup builds the standard library too.
fn go(root: &Path) -> Option<(String, String)> {
    let work = text(root, "go.work").unwrap_or_default();
    let is_module = |word: &&str| {
        word.chars().all(|c| c.is_alphanumeric() || "./_-".contains(c)) && root.join(word).join("go.mod").exists()
    };
    let modules = work.split_whitespace().chain(work.is_empty().then_some(".")).filter(is_module);
    let packages: String =
        modules.map(|it| format!(" ./{}/...", it.trim_start_matches("./")).replace("/./", "/")).collect();
    (!packages.is_empty())
        .then(|| (format!("go test -json{packages}"), format!("go mod download && go test -run=NONE{packages}")))
}

fn wrapper_or(root: &Path, wrapper: &str, program: &str) -> String {
    match has_any(root, &[wrapper]) {
        true if cfg!(windows) => wrapper.into(),
        true => format!("./{wrapper}"),
        false => program.into(),
    }
}

/// Maven fetches its test runner only once there is a test to run, so the setup runs them.
fn maven(root: &Path) -> Option<(String, String)> {
    let setup = format!("{} -B -q test -Dmaven.test.failure.ignore", wrapper_or(root, "mvnw", "mvn"));
    let test = format!("{setup} -o -Dtest={{classes}} -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false");
    has_any(root, &["pom.xml"]).then_some((test, setup))
}

/// So does Gradle.
fn gradle(root: &Path) -> Option<(String, String)> {
    let gradle = format!("{} --no-daemon", wrapper_or(root, "gradlew", "gradle"));
    has_any(root, &["build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"]).then(|| {
        (format!("{gradle} --offline --continue test"), format!("{gradle} --continue test || {gradle} testClasses"))
    })
}

fn dotnet(root: &Path) -> Option<(String, String)> {
    let is_project =
        |file: &Path| ["sln", "slnx", "csproj", "fsproj"].iter().any(|it| file.extension() == Some(it.as_ref()));
    let test = "dotnet test --no-restore --logger trx --results-directory {reports}";
    crate::folders::entries(root).any(|file| is_project(&file)).then(|| (test.into(), "dotnet restore".into()))
}

fn rspec(root: &Path) -> Option<(String, String)> {
    let test = "rspec --format progress --format json --out {reports}/rspec.json {tests}";
    has_any(root, &[".rspec", "spec/spec_helper.rb"]).then(|| match has_any(root, &["Gemfile"]) {
        true => {
            (format!("bundle exec {test}"), "bundle config set --local path vendor/bundle && bundle install".into())
        }
        false => (test.into(), String::new()),
    })
}

/// Before its version 10, PHPUnit takes only one file, so the whole suite runs.
fn phpunit(root: &Path) -> Option<(String, String)> {
    let test = "phpunit --log-junit {reports}/phpunit.xml";
    has_any(root, &["phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml"]).then(|| {
        match has_any(root, &["composer.json"]) {
            true => (format!("composer exec -- {test}"), "composer install --no-interaction".into()),
            false => (test.into(), String::new()),
        }
    })
}

/// The setup fetches what the configuration fetches.
fn ctest(root: &Path) -> Option<(String, String)> {
    let setup = "cmake -S . -B build -DBUILD_TESTING=ON";
    let run = "ctest --test-dir build --no-tests=error --output-on-failure --output-junit {reports}/ctest.xml";
    has_any(root, &["CMakeLists.txt"]).then(|| (format!("{setup} && cmake --build build && {run}"), setup.into()))
}

#[cfg(test)]
pub(super) fn suggested_for(files: &[(&str, &str)]) -> Vec<Recipe> {
    let root = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| crate::text::write_text(&root.path().join(name), text).unwrap());
    Recipe::for_files(root.path(), &Vec::from_iter(files.iter().map(|(name, _)| (*name).to_owned())))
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
