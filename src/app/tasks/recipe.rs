//! Which commands set a project up and test it, and whether they may run.

use std::path::Path;

use crate::app::{Subject, consent, trust};
use crate::config::{Config, Grant};
use crate::error::{Error, Result};
use crate::git::Repo;
use crate::history::{CommitDiff, Recipe, extension};
use crate::report;
use crate::tasks::Task;
use crate::workspace::hidden::{HiddenTests, paths};

pub fn none_known() -> Error {
    Error::usage("there is no test command, and the project's files suggest none")
        .hint("name one, as in --test 'make check', and with --setup what it needs installed")
}

/// For each kind of test file, the commands of the last task that has one.
fn earlier(known: &[Task]) -> Vec<Recipe> {
    let mut recipes: Vec<Recipe> = Vec::new();
    for task in known.iter().rev() {
        let Some(HiddenTests::Commit(tests)) = &task.hidden_tests else { continue };
        let programs = tests.files.iter().filter(|it| paths::is_program(it));
        let new = programs.filter(|path| !recipes.iter().any(|it| it.runs(path)));
        let extensions: Vec<String> = new.map(|path| extension(path).to_owned()).collect();
        let is_first = recipes.is_empty();
        match recipes.iter_mut().find(|it| it.test == tests.command) {
            Some(same) => same.extensions.extend(extensions),
            None if extensions.is_empty() && !is_first => {}
            None => recipes.push(Recipe { test: tests.command.clone(), setup: task.setup.clone(), extensions }),
        }
    }
    if let [only] = &mut recipes[..] {
        only.extensions.clear();
    }
    recipes
}

/// The commands that a person typed.
pub(super) struct RecipeRequest<'a> {
    pub test: Option<&'a str>,
    pub setup: Option<&'a str>,
    pub is_dry_run: bool,
    /// The repository that is mined, with its name if it is not the skill's own.
    pub repo: &'a Repo,
    pub name: Option<&'a str>,
    pub subject: &'a Subject,
    pub config: &'a Config,
    /// The task file, for whose tasks the commands are trusted.
    pub file: &'a Path,
}

impl RecipeRequest<'_> {
    /// The person's own, or else those of the tasks mined before, or else a suggestion for each ecosystem.
    pub async fn choose(&self, known: &[Task]) -> Result<Vec<Recipe>> {
        // A suggested setup goes with its own test command, and with no other.
        let mut recipes = Vec::from_iter(self.test.map(|test| Recipe { test: test.into(), ..Recipe::default() }));
        if recipes.is_empty() {
            recipes = earlier(known);
        }
        if recipes.is_empty() {
            recipes = Recipe::suggested(self.repo);
        }
        if recipes.is_empty() {
            report::warn("with no test command, only reviews can become tasks; name one with --test");
        }
        let recipes: Vec<Recipe> = recipes.into_iter().map(|recipe| self.with_typed_setup(recipe)).collect();
        if self.show_and_trust(&Vec::from_iter(&recipes)).await? {
            return Ok(recipes);
        }
        let subject = self.subject;
        let lasting = format!("run `git skillopt trust {}`, or ", subject.argument);
        Err(Error::usage("these commands come from the repository's files, and you have not trusted them")
            .hint(format!(
                "{}pass --trust for this once",
                if trust::covers_mining(subject) && self.name.is_none() { &lasting } else { "" }
            ))
            .hint("or name your own with --test and --setup"))
    }

    /// What a commit's own files suggest for its tests. The project may have changed its runner or its installer since.
    pub fn of_commit(&self, change: &CommitDiff) -> Option<Recipe> {
        let suggested = if self.test.is_none() { Recipe::suggested_at(self.repo, change.to) } else { Vec::new() };
        Some(self.with_typed_setup(Recipe::for_tests(&suggested, &change.test_files)?.clone()))
    }

    fn with_typed_setup(&self, recipe: Recipe) -> Recipe {
        let setup = self.setup.map(str::to_owned).or(recipe.setup).filter(|line| !line.trim().is_empty());
        Recipe { setup, ..recipe }
    }

    /// Whether they may run. What a person types or agrees to is trusted from then on, so that the tasks run with no further step.
    pub async fn show_and_trust(&self, recipes: &[&Recipe]) -> Result<bool> {
        for recipe in recipes {
            recipe.setup.iter().for_each(|setup| report::note(&format!("setup: {setup}")));
            report::note(&format!("test: {}", recipe.test));
        }
        if self.is_dry_run {
            return Ok(true);
        }
        let trust = trust::of(self.subject)?;
        let grant = |line: &str| Grant::command(line, self.file, &Grant::scope(self.name));
        self.test.iter().chain(&self.setup).try_for_each(|line| trust.grant(&grant(line)))?;
        let lines = || recipes.iter().flat_map(|recipe| recipe.lines());
        if self.config.measuring.trust || lines().all(|line| trust.covers(&grant(line))) {
            return Ok(true);
        }
        let agrees =
            consent::is_attended() && consent::ask("These run the repository's code, old and new. Trust them?").await;
        lines().filter(|_| agrees).try_for_each(|line| trust.grant(&grant(line)))?;
        Ok(agrees)
    }
}
