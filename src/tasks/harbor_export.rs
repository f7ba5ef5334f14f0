//! A task as a Harbor task. Its container has no `git skillopt`, so a shell script does the scoring, all or nothing.

use std::path::Path;

use serde_json::json;

use super::{Check, CheckOp, Task};
use crate::error::{AtPath, Error, Result};
use crate::git::{Id, Repo};
use crate::text::{digest, json, quoted, write_text};
use crate::workspace::hidden::{CommitTests, HiddenTests, inline, paths};
use crate::workspace::{Content, Files, write_files};

const ANSWER: &str = "/logs/artifacts/answer.txt";
const TIMEOUT_SECONDS: f64 = 1800.0;
/// Takes Rust's inline tests out of a file that `rustfmt` has laid out.
const WITHOUT_TESTS: &str =
    r"/^#\[(cfg\(test\)|test)\]/ { skip = 1 } !skip { print } skip && /^(}|[^ \t#\/].*[;}]$)/ { skip = 0 }";

const IMAGES: [(&str, &str); 9] = [
    ("cargo", "rust:1"),
    ("go", "golang:1"),
    ("npm npx node pnpm yarn bun", "node:22"),
    ("mvn mvnw", "maven:3"),
    ("gradle gradlew", "gradle:8"),
    ("dotnet", "mcr.microsoft.com/dotnet/sdk:8.0"),
    ("bundle rspec", "ruby:3"),
    ("composer", "composer:2"),
    ("cmake", "gcc:14"),
];
/// What those images lack.
const INSTALLS: [(&str, &str); 5] = [
    ("uv", "pip install uv"),
    ("pnpm", "npm install --global pnpm"),
    ("bun", "npm install --global bun"),
    ("nextest", "cargo install --locked cargo-nextest"),
    ("cmake", "apt-get update && apt-get install --yes cmake"),
];

pub struct Export<'a> {
    pub repo: &'a Repo,
    pub without: &'a [String],
    /// The skill's files, by their paths in a workspace.
    pub steering: &'a Files,
    pub evals: &'a Path,
    pub image: Option<&'a str>,
}

/// A name that is safe as a folder's and in Harbor's registry. Two ids never share one.
fn name(id: &str) -> String {
    let is_plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let plain: String = id.to_lowercase().chars().map(|c| if is_plain(c) { c } else { '-' }).take(60).collect();
    if plain == id && !id.starts_with('-') { plain } else { format!("task-{plain}-{}", &digest(id)[..8]) }
}

/// A shell command that passes when a check does.
fn test_of(check: &Check) -> Result<String, String> {
    let has = format!("grep -qF{} -e {} {ANSWER}", if check.case { "" } else { "i" }, quoted(check.text()));
    match (check.op, check.on.is_some() || check.text().contains('\n'), check.not) {
        (CheckOp::Command, ..) => Ok(format!("sh -c {} < {ANSWER}", quoted(check.text()))),
        (CheckOp::Contains, false, false) | (CheckOp::NotContains, false, true) => Ok(has),
        (CheckOp::Contains | CheckOp::NotContains, false, _) => Ok(format!("! {has}")),
        _ => Err(format!("a script cannot run its `{}` check", check.name())),
    }
}

fn tests_of(task: &Task) -> Result<Vec<String>, String> {
    let obstacle = match &task.hidden_tests {
        _ if task.rubric.is_some() => Some("it takes a judge"),
        _ if !task.turns.is_empty() || task.threshold.is_some() || task.should_trigger.is_some() => {
            Some("it has `turns`, a `threshold` or a trigger")
        }
        Some(HiddenTests::Harbor(_)) => Some("it is a Harbor task already"),
        Some(HiddenTests::Commit(tests)) if !tests.ignored.is_empty() => {
            Some("some of its tests fail even with the real fix")
        }
        Some(HiddenTests::Commit(tests)) if !tests.unfair.is_empty() => {
            Some("some of its tests would fail a correct solution")
        }
        _ => None,
    };
    obstacle.map_or(Ok(()), Err)?;
    let plain = "tr '[:upper:]' '[:lower:]' | sed -e 's/^[[:space:]]*//' -e 's/[[:space:].,;:!?]*$//'";
    let expect = task
        .expect
        .iter()
        .map(|it| format!(r#"[ "$(cat {ANSWER} | {plain})" = "$(printf %s {} | {plain})" ]"#, quoted(it)));
    expect.map(Ok).chain(task.checks.iter().map(test_of)).collect()
}

impl Export<'_> {
    /// The inner error says why a task cannot be exported.
    pub fn write(&self, task: &Task, into: &Path) -> Result<Result<(), String>> {
        let mut tests = match tests_of(task) {
            Ok(tests) => tests,
            Err(reason) => return Ok(Err(reason)),
        };
        let folder = std::path::absolute(into.join(name(&task.id))).writing(into)?;
        let reads_reply = task.expect.is_some()
            || task.checks.iter().any(|it| it.op != CheckOp::Command || it.text().contains("SKILLOPT_OUTPUT"));
        let order = if reads_reply { format!("\n\nWrite your reply to {ANSWER}.") } else { String::new() };
        write_text(&folder.join("instruction.md"), &format!("{}{order}\n", task.prompt))?;
        write_text(&folder.join("task.toml"), &settings(task)?)?;
        self.write_environment(task, &folder.join("environment"))?;
        self.copy_scripts(task.commands(), &folder.join("tests/evals"))?;
        if let (Some(HiddenTests::Commit(hidden)), Some(start)) = (&task.hidden_tests, &task.commit) {
            tests.extend(self.write_commit(start.parse()?, hidden, &folder)?);
        } else if let Some(expect) = &task.expect {
            write_text(
                &folder.join("solution/solve.sh"),
                &format!("#!/bin/bash\nprintf %s {} > {ANSWER}\n", quoted(expect)),
            )?;
        }
        let script = format!(
            "#!/bin/bash\nmkdir -p /logs/verifier /logs/artifacts\ntouch {ANSWER}\necho 0 > /logs/verifier/reward.txt\n\
             export SKILLOPT_EVALS=/tests/evals SKILLOPT_WORKSPACE=/app SKILLOPT_OUTPUT={ANSWER}\ncd /app || exit 1\n{}\
             echo 1 > /logs/verifier/reward.txt\n",
            tests.iter().map(|test| format!("{test} || exit 0\n")).collect::<String>()
        );
        write_text(&folder.join("tests/test.sh"), &script).map(Ok)
    }

    fn write_environment(&self, task: &Task, folder: &Path) -> Result<()> {
        let workspace = folder.join("workspace");
        std::fs::create_dir_all(&workspace).writing(&workspace)?;
        if let Some(commit) = &task.commit {
            self.repo.extract(self.repo.snapshot(commit.parse()?, self.without)?.tree, "", &workspace)?;
        }
        [&task.files, self.steering]
            .into_iter()
            .try_for_each(|files| write_files(&workspace, "", files))
            .writing(&workspace)?;
        let lines: Vec<String> = task.shell_lines().collect();
        let runs = |program: &str| {
            lines.iter().any(|line| line.split_whitespace().any(|word| word.trim_start_matches("./") == program))
        };
        let usual = IMAGES.into_iter().find(|(programs, _)| programs.split(' ').any(runs));
        let image = self.image.or(usual.map(|(_, image)| image)).unwrap_or("python:3.12");
        let missing = INSTALLS.into_iter().filter(|(program, _)| self.image.is_none() && runs(program));
        let installs: String = missing.map(|(_, install)| format!("RUN {install}\n")).collect();
        let mut dockerfile = format!("FROM {image}\n{installs}WORKDIR /app\nCOPY workspace /app\n");
        if task.commit.is_some() {
            dockerfile += "RUN git init -q && git add -A && git -c user.name=start -c user.email=start@localhost commit -q -m Start\n";
        }
        if let Some(setup) = &task.setup {
            if self.copy_scripts([setup.as_str()].into_iter(), &folder.join("evals"))? {
                dockerfile += "COPY evals /setup\nENV SKILLOPT_EVALS=/setup\n";
            }
            dockerfile += &format!("RUN {}\n", json(&["sh", "-c", setup]));
        }
        write_text(&folder.join("Dockerfile"), &dockerfile)
    }

    /// Returns whether the lines name any.
    fn copy_scripts<'l>(&self, lines: impl Iterator<Item = &'l str>, to: &Path) -> Result<bool> {
        let named = lines.flat_map(super::location::scripts_named).filter_map(|path| super::contained(&path).ok());
        let copy = |path: String| (path.clone(), Content::Copy { from: self.evals.join(path), digest: String::new() });
        let files: Files = named.filter(|path| self.evals.join(path).exists()).map(copy).collect();
        write_files(to, "", &files).writing(to).map(|()| !files.is_empty())
    }

    /// Writes a commit's tests and its fix, and returns the commands that lay the tests in and run them.
    fn write_commit(&self, start: Id, hidden: &CommitTests, folder: &Path) -> Result<Vec<String>> {
        let from: Id = hidden.from.parse()?;
        let mut steps = Vec::new();
        let mut solve = "#!/bin/bash\ncd /app\n".to_owned();
        let [tests, solution] = ["tests/files", "solution/files"].map(|name| folder.join(name));
        [&tests, &solution].into_iter().try_for_each(|it| std::fs::create_dir_all(it).writing(it))?;
        let is_inline = |path: &str| path.ends_with(".rs") && !paths::is_test(path);
        for path in &hidden.files {
            let own = quoted(&format!("./{path}"));
            match self.repo.read(from, path)? {
                Some(text) if is_inline(path) => {
                    write_text(&folder.join("tests/inline").join(path), &inline::tests(&text))?;
                    steps.push(format!(
                        "awk {} {own} | cat - /tests/inline/{own} > /tmp/joined && cp /tmp/joined {own}",
                        quoted(WITHOUT_TESTS)
                    ));
                }
                Some(_) => self.repo.extract(from, path, &tests)?,
                None => steps.push(format!("rm -f {own}")),
            }
        }
        for touch in
            self.repo.changes(start, from)?.iter().filter(|it| {
                (is_inline(&it.path) || !hidden.files.contains(&it.path)) && !self.without.contains(&it.path)
            })
        {
            match touch.after {
                Some(_) => self.repo.extract(from, &touch.path, &solution)?,
                None => solve += &format!("rm -f {}\n", quoted(&format!("./{}", touch.path))),
            }
        }
        write_text(&folder.join("solution/solve.sh"), &(solve + "cp -R /solution/files/. .\n"))?;
        let line = hidden.line(|path| self.repo.entry(from, path).is_ok_and(|it| it.is_some()), "/logs/verifier");
        // A script has only the exit code to go by.
        let line = line.replace(" -Dmaven.test.failure.ignore", "");
        Ok([
            steps,
            vec!["{ [ ! -d /tests/files ] || cp -R /tests/files/. .; }".into(), format!("sh -c {}", quoted(&line))],
        ]
        .concat())
    }
}

fn settings(task: &Task) -> Result<String> {
    let mut settings = json!({
        "schema_version": "1.1",
        "task": {"name": format!("skillopt/{}", name(&task.id)), "description": crate::text::one_line(&task.prompt, 200)},
        "metadata": {"tags": task.tags},
        "agent": {"timeout_sec": TIMEOUT_SECONDS},
        "verifier": {"timeout_sec": TIMEOUT_SECONDS},
        "environment": {"build_timeout_sec": TIMEOUT_SECONDS},
    });
    if task.commit.is_some() && task.files.is_empty() {
        let Task { id, prompt, expect, checks, commit, setup, hidden_tests, position, tags, reference, .. } = task;
        let row = json!({
            "id": id, "prompt": prompt, "expect": expect, "checks": checks, "commit": commit, "setup": setup,
            "hidden_tests": hidden_tests, "position": position, "tags": tags, "reference": reference,
        });
        settings["metadata"]["skillopt_task"] = json!(json(&row));
    }
    toml::to_string(&settings).map_err(Error::storage)
}
