//! A task file as a whole, with every problem in it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::Problem;
use super::files::TaskFiles;
use super::rows::{LARGEST_FILE, LARGEST_PROMPT};
use super::{Check, Rule, Split, Task, cell, fields, home, read_rules, rows, rules_file, sources};
use crate::error::{Error, Result};
use crate::redact::holds_secret;
use crate::skill::Severity;
use crate::text::{count, read_text};
use crate::workspace::Content;

#[derive(Default)]
pub struct TaskFile {
    /// The tasks that have no error.
    pub tasks: Vec<Task>,
    pub problems: Vec<Problem>,
    /// Whether a task has lost its checks, as one of them cannot be run.
    pub has_unsupported: bool,
    id_lines: HashMap<String, usize>,
    prompts: HashMap<String, (usize, Option<Split>)>,
    unknown_fields: HashSet<String>,
    sources: TaskFiles,
    rules: Arc<[Rule]>,
}

impl TaskFile {
    /// The tasks of a file in any format that we read, or of a folder. Its articles or cases are counted as its lines.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self::of_rows(Self::rows(path)?, TaskFiles::of(path, home), read_rules(&rules_file(path))?))
    }

    /// The same as rows of our own format, whatever is wrong with their fields.
    pub fn rows(path: &Path) -> Result<Vec<rows::Row>> {
        if path.is_dir() {
            return sources::read_folder(path);
        }
        Ok(Self::rows_of(&read_text(path, LARGEST_FILE)?, path))
    }

    fn rows_of(text: &str, path: &Path) -> Vec<rows::Row> {
        let whole = dunce::canonicalize(path).unwrap_or_default();
        let expand = |row| sources::expand(row, text, whole.parent().unwrap_or(&whole));
        rows::read(text, &extension(path)).into_iter().flat_map(expand).collect()
    }

    /// What a file would be with this text.
    pub fn of_text(text: &str, path: &Path) -> Self {
        Self::of_rows(Self::rows_of(text, path), TaskFiles::of(path, home), Vec::new())
    }

    #[cfg(any(test, fuzzing))]
    pub fn parse(text: &str, extension: &str) -> Self {
        let rows =
            rows::read(text, extension).into_iter().flat_map(|row| sources::expand(row, text, Path::new("/nowhere")));
        Self::of_rows(rows.collect(), TaskFiles::default(), Vec::new())
    }

    fn of_rows(rows: Vec<rows::Row>, sources: TaskFiles, rules: Vec<Rule>) -> Self {
        let mut file = Self { sources, rules: rules.into(), ..Self::default() };
        for row in rows {
            match row {
                Ok((line, Value::Object(row))) => file.add(line, fields::read(row)),
                Ok((line, _)) => file.problems.push(Problem::error(line, "a task is an object with a `prompt`")),
                Err(problem) => file.problems.push(problem),
            }
        }
        if file.tasks.is_empty() && file.problems.is_empty() {
            file.problems.push(Problem::error(1, "the file has no tasks"));
        }
        let shape_only = |task: &Task| {
            task.expect.is_none()
                && task.hidden_tests.is_none()
                && task.rules.is_empty()
                && task.rubric.is_none()
                && task.should_trigger.is_none()
                && task.checks.iter().all(Check::is_shape)
        };
        if file.tasks.iter().any(Task::can_be_scored) && file.tasks.iter().all(shape_only) {
            let message =
                "every check is about shape, so a well-formed wrong answer passes; add `expect` or a `rubric`";
            file.problems.push(Problem::warning(1, message));
        }
        let unreviewed = file.tasks.iter().filter(|task| task.is_unreviewed).count();
        if unreviewed > 0 {
            let message = format!("nobody has reviewed {}; see `git skillopt tasks review`", count(unreviewed, "task"));
            file.problems.push(Problem::warning(1, message));
        }
        file.problems.sort_by_key(|problem| problem.line);
        file
    }

    fn add(&mut self, line: usize, reading: fields::Reading) {
        let fields::Reading { mut task, mut errors, unknown_fields, paths, images, unsupported, warning } = reading;
        errors.extend(paths.iter().filter_map(|path| self.sources.add(path, &mut task.files).err()));
        task.images = self.sources.images(&images).map_err(|error| errors.push(error)).unwrap_or_default();
        if task.should_trigger.is_none() && unsupported.is_empty() {
            task.rules = self.rules.clone();
        }
        let key = task.key();
        let label = if task.id.is_empty() { "a task".into() } else { format!("task \"{}\"", task.id) };
        if task.id.is_empty() {
            let twin = self.prompts.get(&key).map(|_| format!("-{line}"));
            task.id = format!("t-{}{}", &key[..10], twin.unwrap_or_default());
            // One line can hold many tasks.
            if self.id_lines.contains_key(&task.id) {
                task.id = format!("{}-{}", task.id, self.id_lines.len());
            }
        }
        let first = *self.id_lines.entry(task.id.clone()).or_insert(line);
        if first != line || self.id_lines.len() <= self.tasks.len() {
            errors.push(format!("the same id as the task on line {first}"));
        }
        if task.prompt.len() > LARGEST_PROMPT {
            errors.push("a prompt over the limit of 4 MiB".into());
        }
        match self.prompts.get_mut(&key).filter(|_| errors.is_empty()) {
            Some((first, Some(split))) if task.split.is_some_and(|own| own != *split) => {
                errors.push(format!("the prompt of line {first} in another split, which leaks it"));
            }
            Some((first, split)) => {
                *split = split.or(task.split);
                let message = format!("{label} repeats the prompt of line {first}; they count as one task");
                self.problems.push(Problem::warning(line, message));
            }
            None => _ = self.prompts.entry(key).or_insert((line, task.split)),
        }
        for name in unknown_fields.into_iter().filter(|name| self.unknown_fields.insert(name.clone())) {
            self.problems.push(Problem::warning(line, format!("the field `{name}` is not used")));
        }
        self.problems.extend(warning.map(|it| Problem::warning(line, format!("{label} {it}"))));
        if !errors.is_empty() {
            let problems = errors.iter().map(|error| Problem::error(line, format!("{label} has {error}")));
            return self.problems.extend(problems);
        }
        let texts = task.files.values().map(Content::identity).chain([task.prompt.as_str()]);
        if texts.chain(task.turns.iter().map(String::as_str)).any(holds_secret) {
            self.problems
                .push(Problem::warning(line, format!("{label} seems to hold a secret, which its target will be sent")));
        }
        if !unsupported.is_empty() {
            let message =
                format!("{label} has a check that cannot be run here, so it is left out: {}", unsupported.join(", "));
            self.problems.push(Problem::warning(line, message));
            self.has_unsupported = true;
            (task.expect, task.checks, task.rubric, task.hidden_tests) = Default::default();
        } else if !task.can_be_scored() {
            let message = format!("{label} has no `expect`, `checks` or `rubric`, so it is left out");
            self.problems.push(Problem::warning(line, message));
        }
        self.tasks.push(task);
    }

    pub fn errors(&self) -> impl Iterator<Item = &Problem> {
        self.problems.iter().filter(|problem| problem.severity == Severity::Error)
    }

    pub fn into_usable(self) -> Vec<Task> {
        self.tasks.into_iter().filter(Task::can_be_scored).collect()
    }
}

fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Outputs that a person has passed or failed: rows of a task's fields, with an `output` and a `label`.
pub fn read_labels(path: &Path) -> Result<Vec<(Task, String, bool)>> {
    let read = |row: rows::Row| {
        let (line, row) = row?;
        let fields = row.as_object().into_iter().flatten().map(|(key, value)| (cell::field_name(key), value.clone()));
        let mut row = fields.collect::<serde_json::Map<_, _>>();
        let fault = |it| Problem::error(line, format!("this row has {it}"));
        let mut take =
            |name: &str| row.remove(name).as_ref().and_then(cell::scalar).ok_or_else(|| fault(format!("no `{name}`")));
        let output = take("output")?;
        let label = fields::flag("label", &take("label")?).map_err(fault)?;
        match fields::read(row) {
            reading if reading.errors.is_empty() => Ok((reading.task, output, label)),
            mut reading => Err(fault(reading.errors.remove(0))),
        }
    };
    let rows = rows::read(&read_text(path, LARGEST_FILE)?, &extension(path)).into_iter().map(read);
    rows.collect::<Result<_, Problem>>().map_err(|problem| {
        let hint = "give each row a `prompt`, an `output`, and a `label` of pass or fail";
        Error::usage(problem.message).at(format!("{}:{}", path.display(), problem.line)).hint(hint)
    })
}

#[cfg(test)]
#[path = "load_tests.rs"]
mod tests;
