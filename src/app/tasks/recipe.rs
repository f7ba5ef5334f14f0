//! Which commands set a project up and test it, and whether they may run.

use std::io::IsTerminal;
use std::path::Path;

use crate::app::{Subject, trust};
use crate::config::{Config, Grant};
use crate::error::{Error, Result};
use crate::history::Recipe;
use crate::report;
use crate::tasks::Task;
use crate::workspace::hidden::HiddenTests;

pub fn none_known() -> Error {
    Error::usage("there is no test command, and the project's files suggest none")
        .hint("name one, as in --test 'pytest {tests}', and with --setup what it needs installed")
}

/// The commands that a person typed.
pub(super) struct RecipeRequest<'a> {
    pub test: Option<&'a str>,
    pub setup: Option<&'a str>,
    pub is_dry_run: bool,
}

impl RecipeRequest<'_> {
    /// The person's own, or else those of the tasks mined before, or else a suggestion.
    pub fn choose(&self, subject: &Subject, config: &Config, known: &[Task], file: &Path) -> Result<Option<Recipe>> {
        let earlier = known.iter().rev().find_map(|task| match &task.hidden_tests {
            Some(HiddenTests::Commit(tests)) => Some(Recipe { test: tests.command.clone(), setup: task.setup.clone() }),
            _ => None,
        });
        // A suggested setup goes with its own test command, and with no other.
        let typed = self.test.map(|test| Recipe { test: test.into(), setup: None });
        let Some(mut recipe) = typed.or(earlier).or_else(|| Recipe::suggested(&subject.root)) else {
            report::warn("with no test command, only reviews can become tasks; name one with --test");
            return Ok(None);
        };
        recipe.setup = self.setup.map(str::to_owned).or(recipe.setup).filter(|line| !line.trim().is_empty());
        recipe.setup.iter().for_each(|setup| report::note(&format!("setup: {setup}")));
        report::note(&format!("test: {}", recipe.test));
        if !self.is_dry_run {
            self.ensure_trusted(subject, config, &recipe, file)?;
        }
        Ok(Some(recipe))
    }

    /// What a person types or agrees to is trusted from then on, so that the tasks run with no further step.
    fn ensure_trusted(&self, subject: &Subject, config: &Config, recipe: &Recipe, file: &Path) -> Result<()> {
        let trust = trust::of(subject)?;
        let grant = |line: &str| Grant::command(line, file, "");
        self.test.iter().chain(&self.setup).try_for_each(|line| trust.grant(&grant(line)))?;
        if config.measuring.trust || recipe.lines().all(|line| trust.covers(&grant(line))) {
            return Ok(());
        }
        let is_attended = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        if is_attended
            && report::choose("These run the repository's code, old and new. Trust them? [y/n]", "yn") == Some('y')
        {
            return recipe.lines().try_for_each(|line| trust.grant(&grant(line)));
        }
        let lasting = format!("run `git skillopt trust {}`, or ", subject.argument);
        Err(Error::usage("these commands come from the repository's files, and you have not trusted them")
            .hint(format!("{}pass --trust for this once", if trust::covers_mining(subject) { &lasting } else { "" }))
            .hint("or name your own with --test and --setup"))
    }
}
