//! pytest, in a virtual environment of the workspace's own.

use serde_json::Value;

use super::Tree;

const GROUPS: [&str; 4] = ["test", "tests", "testing", "dev"];
/// How deep one dependency group may include another.
const DEEPEST: usize = 5;

pub fn suggest(tree: &Tree) -> Option<(String, String)> {
    if !tree.has_any(&["pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "tox.ini", "requirements.txt"]) {
        return None;
    }
    let (system, python) =
        if cfg!(windows) { ("python", r".venv\Scripts\python") } else { ("python3", ".venv/bin/python") };
    let test = format!("{python} -m pytest --junitxml={{reports}}/pytest.xml {{tests}}");
    let project: Value = tree.text("pyproject.toml").and_then(|text| toml::from_str(&text).ok()).unwrap_or_default();
    // By name, since an older commit may have no such group, and an older pip knows of none.
    let mut names = vec!["pytest"];
    names.extend(for_tests(&project).into_iter().filter_map(package_name).filter(|it| *it != "pytest"));
    let names = names.join(" ");
    if tree.has_any(&["uv.lock"]) {
        return Some((test, format!("uv sync --all-extras && uv pip install --python .venv {names}")));
    }
    // An editable install, so that tests import the workspace's code.
    let is_package = tree.has_any(&["setup.py"]) || project.get("build-system").or(project.get("project")).is_some();
    let extra = first_group(&project["project"]["optional-dependencies"]);
    let package = is_package.then(|| extra.map_or(" -e .".into(), |extra| format!(" -e \".[{extra}]\"")));
    let spellings = |group| {
        ["requirements-*.txt", "requirements_*.txt", "*-requirements.txt", "requirements/*.txt"]
            .map(|it| it.replace('*', group))
    };
    let for_tests = GROUPS.into_iter().flat_map(spellings).chain(["tests/requirements.txt".into()]);
    let lists = ["requirements.txt".to_owned()].into_iter().filter(|it| tree.has_any(&[it]));
    let lists: String =
        lists.chain(for_tests.filter(|it| tree.has_any(&[it])).take(1)).map(|it| format!(" -r {it}")).collect();
    let package = package.unwrap_or_default();
    Some((test, format!("{system} -m venv .venv && {python} -m pip install --quiet {names}{package}{lists}")))
}

fn first_group(groups: &Value) -> Option<&'static str> {
    GROUPS.into_iter().find(|name| !groups[name].is_null())
}

/// The requirements of the standard's group for tests, and of Poetry's.
fn for_tests(project: &Value) -> Vec<&str> {
    let groups = &project["dependency-groups"];
    let poetry = &project["tool"]["poetry"];
    let own = first_group(&poetry["group"])
        .map_or(&poetry["dev-dependencies"], |name| &poetry["group"][name]["dependencies"]);
    let own = own.as_object().into_iter().flat_map(|table| table.keys().map(String::as_str));
    first_group(groups).into_iter().flat_map(|name| members(groups, name, DEEPEST)).chain(own).collect()
}

fn members<'v>(groups: &'v Value, name: &str, depth: usize) -> Vec<&'v str> {
    let entries = groups[name].as_array().into_iter().flatten().filter(|_| depth > 0);
    let included = |entry: &Value| entry["include-group"].as_str().map(|name| members(groups, name, depth - 1));
    entries.flat_map(|entry| included(entry).unwrap_or_else(|| Vec::from_iter(entry.as_str()))).collect()
}

/// "hypothesis" of "hypothesis>=6". Nothing else of the project's text reaches the shell.
fn package_name(requirement: &str) -> Option<&str> {
    let name = requirement.split(|c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c)).next()?;
    name.starts_with(char::is_alphanumeric).then_some(name)
}

#[test]
fn the_setup_installs_what_the_tests_need() {
    let groups =
        "[dependency-groups]\ndev = ['pytest', 'a>=6; rm x', '--user', {include-group = 'more'}]\nmore = ['b']";
    for (files, wanted) in [
        (&[("pyproject.toml", "[project.optional-dependencies]\ntest = []")][..], "pytest -e \".[test]\""),
        (&[("pyproject.toml", groups)], "--quiet pytest a b"),
        (&[("pyproject.toml", "[tool.poetry.group.test.dependencies]\npytest-cov = '*'")], "pytest pytest-cov"),
        (&[("tox.ini", ""), ("requirements/test.txt", "")], "pytest -r requirements/test.txt"),
        (&[("pyproject.toml", ""), ("uv.lock", "")], "--python .venv pytest"),
    ] {
        let setup = super::suggested_for(files).remove(0).setup.unwrap();
        assert!(setup.ends_with(wanted), "{setup}");
    }
}
