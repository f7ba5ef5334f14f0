//! How a project is set up and tested, by its own files.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Recipe {
    pub test: String,
    pub setup: Option<String>,
}

impl Recipe {
    /// For Cargo, Go, pytest and npm.
    pub fn suggested(root: &Path) -> Option<Self> {
        let has = |name: &str| root.join(name).exists();
        let (test, setup) = if has("Cargo.toml") {
            // Each workspace would otherwise build every dependency again.
            ("cargo test --workspace --no-fail-fast --tests".into(), "cargo test --workspace --no-run --tests".into())
        } else if has("go.mod") {
            // And here the standard library too.
            ("go test ./...".into(), "go mod download && go test -run=NONE ./...".into())
        } else if ["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"]
            .into_iter()
            .any(has)
        {
            python(root)
        } else {
            npm(root)?
        };
        Some(Self { test, setup: Some(setup) })
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.setup.as_deref().into_iter().chain([self.test.as_str()])
    }
}

fn python(root: &Path) -> (String, String) {
    let has = |name: &&str| root.join(name).exists();
    let (system, python) =
        if cfg!(windows) { ("python", r".venv\Scripts\python") } else { ("python3", ".venv/bin/python") };
    let test = format!("{python} -m pytest {{tests}}");
    if has(&"uv.lock") {
        return (test, "uv sync --all-extras && uv pip install pytest".into());
    }
    let project: Value = std::fs::read_to_string(root.join("pyproject.toml"))
        .ok()
        .and_then(|text| toml::from_str(&text).ok())
        .unwrap_or_default();
    let first_in = |table: &Value| ["test", "tests", "testing", "dev"].into_iter().find(|name| !table[name].is_null());
    let extra = first_in(&project["project"]["optional-dependencies"]);
    // By name, since an older commit may have no such group, and an older pip knows of none.
    let groups = &project["dependency-groups"];
    let grouped = first_in(groups).and_then(|name| groups[name].as_array()).into_iter().flatten();
    let grouped: String =
        grouped.filter_map(package_name).filter(|it| *it != "pytest").map(|it| format!(" {it}")).collect();
    // An editable install, so that tests import the workspace's code.
    let is_package = has(&"setup.py") || project.get("build-system").or(project.get("project")).is_some();
    let package = is_package.then(|| extra.map_or(" -e .".into(), |extra| format!(" -e \".[{extra}]\"")));
    let lists = ["requirements.txt", "requirements-test.txt", "requirements-dev.txt", "test-requirements.txt"];
    let lists: String = lists.into_iter().filter(has).map(|list| format!(" -r {list}")).collect();
    (
        test,
        format!(
            "{system} -m venv .venv && {python} -m pip install --quiet pytest{grouped}{}{lists}",
            package.unwrap_or_default()
        ),
    )
}

/// "hypothesis" of "hypothesis>=6". Nothing else of the project's text reaches the shell.
fn package_name(requirement: &Value) -> Option<&str> {
    let name = requirement.as_str()?.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next()?;
    name.starts_with(char::is_alphanumeric).then_some(name)
}

fn npm(root: &Path) -> Option<(String, String)> {
    let package: Value = serde_json::from_str(&std::fs::read_to_string(root.join("package.json")).ok()?).ok()?;
    let script = package["scripts"]["test"].as_str().filter(|script| !script.contains("no test specified"))?;
    let locks = [
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install"),
        ("package-lock.json", "npm ci"),
    ];
    let setup = locks.into_iter().find(|(lock, _)| root.join(lock).exists()).map_or("npm install", |(_, setup)| setup);
    // Only a script that ends in a known runner can be told which files to run, and to name each test.
    let arguments = match script.rsplit("&&").next()?.split_whitespace().next()? {
        "jest" => " -- --verbose {tests}",
        "vitest" => " -- --run --reporter=verbose {tests}",
        "mocha" => " -- --reporter tap",
        _ => "",
    };
    Some((format!("npm test{arguments}"), setup.into()))
}

#[test]
fn a_project_s_files_choose_its_commands() {
    let suggested = |files: &[(&str, &str)]| {
        let root = tempfile::tempdir().unwrap();
        files.iter().for_each(|(name, text)| std::fs::write(root.path().join(name), text).unwrap());
        Recipe::suggested(root.path()).map(|it| it.lines().collect::<Vec<&str>>().join("; "))
    };
    let jest =
        suggested(&[("package.json", r#"{"scripts": {"test": "tsc && jest --ci"}}"#), ("package-lock.json", "")]);
    assert_eq!(jest.unwrap(), "npm ci; npm test -- --verbose {tests}");
    assert!(
        suggested(&[("pyproject.toml", "[project.optional-dependencies]\ntest = []")])
            .unwrap()
            .contains("-e \".[test]\"")
    );
    let group = r#"dependency-groups.dev = ["pytest", "hypothesis>=6; rm x", "--user", { include-group = "docs" }]"#;
    assert!(suggested(&[("pyproject.toml", group)]).unwrap().contains("--quiet pytest hypothesis; .venv"));
    assert_eq!(suggested(&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)]), None);
}
