//! The scripts of a package, and the targets of make and its like.

use std::cell::LazyCell;
use std::sync::LazyLock;

use regex::Regex;

use super::Gone;
use super::includes::included_texts;
use super::manifests::{self, Entries, Manifest, tables};
use crate::audit::Project;
use crate::audit::mentions::Mention;
use crate::error::Result;

pub struct Runner {
    /// What comes before the name in a command.
    commands: &'static [&'static str],
    what: &'static str,
    pub manifest: Manifest,
}

pub const RUNNERS: [Runner; 7] = [
    Runner {
        commands: &[
            "npm run",
            "npm run-script",
            "pnpm run",
            "yarn run",
            "bun run",
            "deno task",
            "npm",
            "pnpm",
            "yarn",
            "bun",
        ],
        what: "script",
        manifest: Manifest {
            matches_file_name: |name| matches!(name, "package.json" | "deno.json" | "deno.jsonc"),
            read: |text| Some(tables(&manifests::json(text)?, &["/scripts", "/tasks"])),
        },
    },
    Runner {
        commands: &["make", "gmake"],
        what: "make target",
        manifest: Manifest {
            matches_file_name: |name| name.to_lowercase().contains("makefile") || name.ends_with(".mk"),
            read: |text| Some(recipes(&TARGETS, text)),
        },
    },
    Runner {
        commands: &["just"],
        what: "recipe",
        manifest: Manifest {
            matches_file_name: |name| name.to_lowercase().ends_with("justfile") || name.ends_with(".just"),
            read: |text| Some(recipes(&RECIPE, text)),
        },
    },
    Runner {
        commands: &["task"],
        what: "task",
        manifest: Manifest {
            matches_file_name: |name| name.to_lowercase().starts_with("taskfile."),
            read: |text| Some(tables(&crate::yaml::parse(text).ok()?, &["/tasks"])),
        },
    },
    Runner {
        commands: &["mise run", "mise r"],
        what: "task",
        manifest: Manifest {
            matches_file_name: |name| name.ends_with("mise.toml"),
            read: |text| Some(tables(&manifests::toml(text)?, &["/tasks"])),
        },
    },
    Runner {
        commands: &["composer run", "composer run-script", "composer"],
        what: "script",
        manifest: Manifest {
            matches_file_name: |name| name == "composer.json",
            read: |text| Some(tables(&manifests::json(text)?, &["/scripts"])),
        },
    },
    Runner {
        commands: &["uv run", "poetry run", "pdm run", "poe"],
        what: "script",
        manifest: Manifest {
            matches_file_name: |name| name == "pyproject.toml",
            read: |text| {
                Some(tables(
                    &manifests::toml(text)?,
                    &["/project/scripts", "/tool/poetry/scripts", "/tool/pdm/scripts", "/tool/poe/tasks"],
                ))
            },
        },
    },
];
/// The package managers' own commands, which need no script of that name.
const BUILT_IN: &str =
    "add audit ci create dlx exec init install link outdated pack publish remove update upgrade version why";
/// Flags whose value comes before the name. With any of them, the command may be for another folder.
const PLACE_FLAGS: [&str; 8] = ["-C", "-f", "-F", "--filter", "--prefix", "-w", "--workspace", "--cwd"];

static TARGETS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?m)^([\w%][^:=#\n]*?)\s*::?(?:[^=\n].*)?\r?$((?:\n\t.*)*)").expect("a valid pattern")
});
static RECIPE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)^(?:alias +|@)?([\w-]+)[^:\n]*:.*$((?:\n[ \t]+.*)*)").expect("a valid pattern"));
/// In a task's settings, as JSON.
static ALIASES: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""alias(?:es)?":(?:\[[^\]]*|"[^"]*")"#).expect("a valid pattern"));

/// `pattern` captures the names and the body of one.
fn recipes(pattern: &Regex, text: &str) -> Entries {
    let all = pattern.captures_iter(text).map(|found| found.extract::<2>().1);
    all.flat_map(|[names, body]| names.split_whitespace().map(|name| (name.to_owned(), body.trim().to_owned())))
        .collect()
}

impl Runner {
    /// The names that a command asks it for. Only make takes several.
    fn names<'w>(&self, words: &[&'w str]) -> Vec<&'w str> {
        let with_previous = [""].into_iter().chain(words.iter().copied()).zip(words.iter().copied());
        let is_plain = |(previous, word): &(&str, &str)| {
            !word.starts_with('-') && !word.contains('=') && !PLACE_FLAGS.contains(previous)
        };
        let words: Vec<&str> = with_previous.filter(is_plain).map(|(_, word)| word).collect();
        let is_called = |command: &&&str| command.split(' ').eq(words.iter().copied().take(command.split(' ').count()));
        let Some(command) = self.commands.iter().find(is_called) else { return Vec::new() };
        let names = words.into_iter().skip(command.split(' ').count()).take(if command.ends_with("make") {
            usize::MAX
        } else {
            1
        });
        let may_be_built_in = self.what == "script" && !command.contains(' ');
        let is_built_in = |name: &str| {
            BUILT_IN.split(' ').any(|it| it == name) || (*command == "bun" && ["test", "build"].contains(&name))
        };
        names.filter(|name| !(may_be_built_in && is_built_in(name))).collect()
    }
}

/// Whether a name that is no script may still run: as a package's program, by a pattern or an alias, or as a task in a file of its own.
fn runs_otherwise(project: &Project, words: &[&str], name: &str, lists: &[&Entries]) -> bool {
    let matches = |target: &String| {
        target.split_once('%').is_some_and(|(start, end)| name.starts_with(start) && name.ends_with(end))
    };
    let is_package = |file: &str| {
        project
            .read(file)
            .is_some_and(|text| text.contains(&format!("\"{name}\": \"^")) || text.contains(&format!("\"{name}>")))
    };
    let task_file = format!("tasks/{}", name.replace(':', "/"));
    let is_task_file = |path: &String| {
        path.split_once(&task_file).is_some_and(|(_, rest)| rest.is_empty() || rest.starts_with(['.', '/']))
    };
    let is_alias = |task: &String| ALIASES.find(task).is_some_and(|it| it.as_str().contains(&format!("\"{name}\"")));
    lists.iter().flat_map(|it| it.iter()).any(|(target, task)| matches(target) || is_alias(task))
        || (words[0] != "npm" && ["package.json", "pyproject.toml"].into_iter().any(is_package))
        || (words == ["npm", "start"] && project.has("server.js"))
        || (words.contains(&"mise") && project.files.keys().any(is_task_file))
}

/// Included files come in many forms, so it is enough that one has the word. The include itself may add a prefix, as in `docs:serve`.
fn is_included(texts: &[String], name: &str) -> bool {
    let last = name.rsplit(':').next();
    let is_separator = |it: char| !(it.is_alphanumeric() || "_-./".contains(it));
    texts.iter().flat_map(|text| text.split(is_separator)).any(|word| Some(word) == last)
}

pub fn gone<'m>(project: &Project, mentions: &'m [Mention<'m>]) -> Result<Vec<Gone<'m>>> {
    let commands: Vec<(&Mention, Vec<&str>)> =
        mentions.iter().flat_map(|it| it.commands().into_iter().map(move |words| (it, words))).collect();
    let mut gone = Vec::new();
    for runner in &RUNNERS {
        let present = LazyCell::new(|| runner.manifest.present(project));
        let removals = LazyCell::new(|| runner.manifest.removals(project, usize::MAX));
        // A package's `include` lists its sources, and no scripts.
        let includers = || present.keys().filter(|_| runner.what != "script");
        let included = LazyCell::new(|| Vec::from_iter(includers().flat_map(|path| included_texts(project, path))));
        for (mention, words, name) in
            commands.iter().flat_map(|(it, words)| runner.names(words).into_iter().map(move |name| (*it, words, name)))
        {
            let folder = mention.page.path.rfind('/').map_or("", |at| &mention.page.path[..=at]);
            let own = format!("{folder}package.json");
            let is_anywhere = present.values().any(|entries| entries.contains_key(name));
            // In a monorepo other packages have a script of the same name, which does not make the command work here.
            let is_for_here = !mention.follows_cd && !words.iter().any(|word| word.starts_with('-'));
            let is_lacking_here =
                is_for_here && present.get(own.as_str()).is_some_and(|entries| !entries.contains_key(name));
            if (is_anywhere && !is_lacking_here)
                || runs_otherwise(project, words, name, &Vec::from_iter(present.values()))
                || is_included(&included, name)
            {
                continue;
            }
            let Some(removal) = removals.get(name).filter(|it| !is_anywhere || project.touches[it.at].path == own)
            else {
                continue;
            };
            // These run a package's program of that name, which is all that the script did.
            let falls_back = ["yarn", "bun"].contains(&words[0]) || words.starts_with(&["pnpm", name]);
            if falls_back && removal.meaning.trim_matches('"') == name {
                continue;
            }
            let now = removal.successor.clone().filter(|new| present.values().any(|entries| entries.contains_key(new)));
            // `npm test` needs no `run`, and its successor does.
            let replacement = now
                .as_ref()
                .map(|new| if words.starts_with(&["npm", name]) { format!("run {new}") } else { new.clone() });
            gone.push(Gone {
                is_certain: !is_anywhere,
                replacement,
                may_be_renamed: removal.has_newcomer,
                ..Gone::new(mention, name, runner.what, removal.at, now)
            });
        }
    }
    Ok(gone)
}

#[test]
fn targets_are_told_from_variables_and_names_from_flags() {
    let targets = recipes(&TARGETS, "CC := cc\nURL = http://x\n.PHONY: all\nall lint: deps\n\techo a\r\ndocs:\r\n");
    assert_eq!(Vec::from_iter(targets.keys()), ["all", "docs", "lint"]);
    let names = |runner: usize, line: &'static str| RUNNERS[runner].names(&Vec::from_iter(line.split(' '))).join(" ");
    assert_eq!(names(0, "CI=1 pnpm --filter web run lint --fix src"), "lint");
    assert_eq!([names(0, "pnpm install"), names(1, "make -C docs clean html V=1")], ["", "clean html"]);
}
