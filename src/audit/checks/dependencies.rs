//! Libraries and tools. One is gone if it has left the manifests or lost its settings file, and no source names it any more.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use super::Gone;
use super::manifests::{self, Entries, Manifest, Removal, tables};
use crate::audit::Project;
use crate::audit::mentions::{Form, Mention};
use crate::audit::project::{Names, is_source};
use crate::error::Result;
use crate::text::pattern;

pub const MANIFESTS: [Manifest; 5] = [
    Manifest {
        matches_file_name: |name| matches!(name, "package.json" | "composer.json"),
        read: |text| {
            Some(packages(
                &manifests::json(text)?,
                &["/dependencies", "/devDependencies", "/require", "/require-dev"],
                "/name",
            ))
        },
    },
    Manifest {
        matches_file_name: |name| name == "Cargo.toml",
        read: |text| {
            let lists = ["/dependencies", "/dev-dependencies", "/build-dependencies", "/workspace/dependencies"];
            Some(packages(&manifests::toml(text)?, &lists, "/package/name"))
        },
    },
    Manifest {
        matches_file_name: |name| name == "pyproject.toml",
        read: |text| Some(python_packages(&manifests::toml(text)?)),
    },
    Manifest {
        matches_file_name: |name| name.contains("requirements") && name.ends_with(".txt"),
        read: |text| Some(first_groups(&REQUIREMENT, text)),
    },
    Manifest {
        matches_file_name: |name| matches!(name, "go.mod" | "Gemfile"),
        read: |text| Some(with_short_names(first_groups(&MODULE_OR_GEM, text))),
    },
];

static REQUIREMENT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^([A-Za-z][\w.-]*)"));
static MODULE_OR_GEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?m)^\s*(?:require |gem ['"])?([a-z][\w./-]*)(?:['"]| v[0-9].*[0-9a-f]\r?$)"#));
/// A tool's settings or lock file at the top, with the tool's name in a group.
static TOOL_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:\.([a-z][a-z0-9-]+?)(?:rc|-config)?(?:\.\w+)?|([a-z][a-z0-9]+)(?:\.config\.\w+|\.lockb?|-lock\.yaml|\.toml|\.ini)|(Pip)file)$",
    )
});

/// Entries with blank values, so that two packages with the same version do not look like a rename.
fn bare(names: impl IntoIterator<Item = impl AsRef<str>>) -> Entries {
    names.into_iter().map(|name| (name.as_ref().to_lowercase(), String::new())).collect()
}

/// With the package's own name, by which a command picks it from a workspace.
fn packages(document: &Value, lists: &[&str], own_name: &str) -> Entries {
    bare(tables(document, lists).into_keys().chain(document.pointer(own_name).and_then(Value::as_str).map(Into::into)))
}

fn first_groups(pattern: &Regex, text: &str) -> Entries {
    bare(pattern.captures_iter(text).map(|found| found[1].to_owned()))
}

/// People call `github.com/spf13/cobra/v2` Cobra.
fn with_short_names(modules: Entries) -> Entries {
    let is_version = |part: &&str| part.strip_prefix('v').is_some_and(|it| it.parse::<u32>().is_ok());
    // Google's, such as `text` and `api`, are plain words, and so are some others.
    let is_plain = |name: &&str| ["api", "client", "sdk", "errors", "log", "color", "core", "cli"].contains(name);
    let others = modules.keys().filter(|it| it.contains('/') && !it.contains("golang.org/"));
    let short = others.filter_map(|it| it.rsplit('/').find(|part| !is_version(part))).filter(|it| !is_plain(it));
    bare(short.chain(modules.keys().map(String::as_str)))
}

fn python_packages(document: &Value) -> Entries {
    let groups = ["/project/optional-dependencies", "/dependency-groups"]
        .into_iter()
        .filter_map(|at| document.pointer(at)?.as_object());
    let lists =
        ["/project/dependencies", "/tool/uv/dev-dependencies"].into_iter().filter_map(|at| document.pointer(at));
    let lists = lists.chain(groups.flat_map(|groups| groups.values())).filter_map(Value::as_array);
    let mut all =
        first_groups(&REQUIREMENT, &lists.flatten().filter_map(Value::as_str).collect::<Vec<&str>>().join("\n"));
    all.extend(packages(
        document,
        &["/tool", "/tool/poetry/dependencies", "/tool/poetry/dev-dependencies", "/tool/poetry/group/dev/dependencies"],
        "/none",
    ));
    all
}

fn tool_of(path: &str) -> Option<String> {
    let name = TOOL_FILE.captures(path)?.iter().skip(1).flatten().next()?.as_str();
    let name = Some(name).filter(|it| !it.ends_with("ignore") && !it.starts_with("git") && *it != "env")?;
    Some(if name == "Pip" { "pipenv" } else { name }.to_owned())
}

/// The tools whose settings were deleted, among the first so many touches.
fn removed_tools(project: &Project, touches: usize) -> HashMap<String, Removal> {
    let deleted = project.touches.iter().enumerate().take(touches).filter(|(_, it)| it.after.is_none()).rev();
    let removal = |at: usize| {
        let added = project.touches[project.same_commit(at)].iter().filter(|it| it.before.is_none());
        let added: Vec<String> = added.filter_map(|it| tool_of(&it.path)).collect();
        Removal {
            at,
            successor: added.first().filter(|_| added.len() == 1).cloned(),
            has_newcomer: !added.is_empty(),
            meaning: String::new(),
        }
    };
    deleted.filter_map(|(at, touch)| Some((tool_of(&touch.path)?, removal(at)))).collect()
}

fn words<'m>(mention: &'m Mention) -> Vec<&'m str> {
    match mention.form {
        Form::Code => vec![&mention.text],
        // As in "ESLint/Prettier".
        Form::Word(_) if !mention.text.starts_with('@') => mention.text.split('/').collect(),
        Form::Word(_) => vec![&mention.text],
        Form::Command => mention.commands().concat(),
        _ => Vec::new(),
    }
}

pub fn gone<'m>(project: &Project, mentions: &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>> {
    // A word counts only if it is older than the removal, so nothing earlier than the oldest page matters.
    let mut pages: Vec<_> = mentions.iter().map(|it| it.page).collect();
    pages.dedup_by_key(|page| &page.path);
    let touches = pages.into_iter().filter_map(|page| project.written(page, "").at).max().unwrap_or(0);
    let tools = removed_tools(project, touches);
    let packages: HashMap<String, Removal> = MANIFESTS.iter().flat_map(|it| it.removals(project, touches)).collect();
    let removal = |word: &str| {
        let name = word.to_lowercase();
        packages.get(&name).map(|it| (it, "dependency")).or(tools.get(&name).map(|it| (it, "tool")))
    };
    let named = mentions.iter().flat_map(|it| words(it).into_iter().map(move |word| (it, word)));
    let suspects: Vec<_> = named.filter_map(|(mention, word)| Some((mention, word, removal(word)?))).collect();
    // A lock file lists what other packages need too, and an ignore file what tools might leave behind.
    let is_telling = |path: &str| {
        is_source(path) && !path.contains("lock") && !path.ends_with("ignore") && !path.ends_with("go.sum")
    };
    let unused = project.unused(&Names::of_packages(suspects.iter().map(|(_, word, _)| *word))?, is_telling);
    let has_file = |word: &str| {
        project.files.keys().any(|path| !path.contains('/') && path.to_lowercase().contains(&word.to_lowercase()))
    };
    let suspects = suspects.into_iter().filter(|(_, word, _)| unused.contains(word) && !has_file(word));
    // What took a package's place is seldom used in the same way, so the line is left for a person or a reader to mend.
    Ok(suspects
        .map(|(mention, word, (it, what))| Gone {
            replacement: None,
            may_be_renamed: it.has_newcomer,
            ..Gone::new(mention, word, what, it.at, it.successor.clone())
        })
        .collect())
}

#[test]
fn a_settings_file_names_its_tool() {
    let files = [
        ".eslintrc.json",
        ".flake8",
        "jest.config.js",
        "yarn.lock",
        "tox.ini",
        ".pre-commit-config.yaml",
        "a/b.toml",
        ".gitignore",
    ];
    assert_eq!(
        files.map(|it| tool_of(it).unwrap_or_default()),
        ["eslint", "flake8", "jest", "yarn", "tox", "pre-commit", "", ""]
    );
}
