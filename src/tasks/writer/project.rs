//! Drafting tasks that are done in a repository. Each comes with a solution, by which it is checked.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Drafts, guidance};
use crate::audit::is_manifest;
use crate::error::Result;
use crate::eval::{Evaluator, Halt, Question, Role, Sampling, omit};
use crate::git::{Id, Repo};
use crate::listing::listing;
use crate::redact::find_key;
use crate::skill::Document;
use crate::tasks::{Task, contained, task_of};
use crate::text::tagged;
use crate::workspace::hidden::paths;
use crate::workspace::{Content, Files};

const DRAFTS_A_CALL: usize = 3;
/// Requests in a row that may give no sound task.
const PATIENCE: usize = 2;
/// A larger file would crowd out the others, and could not be given whole in a solution.
const LARGEST_SHOWN: u64 = 16_000;
/// Among more than a few files, one that is nearly empty shows nothing.
const SMALLEST_SHOWN: usize = 200;
const FEW_FILES: usize = 50;
const MOST_READ: usize = 2_000;
const ORDER: &str = "Each is a small, real piece of work in this project, on which an AI that knows the project's ways does better than \
    one that does not. Vary the kind and the place.\n\
    - \"prompt\" asks for it as a maintainer would, with any name that a check depends on, and no hint of the conventions.\n\
    - \"turns\" are later messages of the same person, and mostly there are none.\n\
    - \"files\" are laid into the project first, such as an input or a file with a bug. Mostly there are none.\n\
    - \"rubric\" is what a judge must see in the diff, or empty if the commands settle it.\n\
    - \"solution\" has the whole text of each file that a right answer adds or changes. Prefer new or short files.\n\
    A task is kept only if its solution passes, and doing nothing fails.";
const COMMANDS: &str = "- \"commands\" are shell lines, run at the top of the project after the work, that exit 0 only if it is right. They \
    must pass for any right solution, use no network, and touch nothing outside the project.";

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Draft {
    prompt: String,
    turns: Vec<String>,
    files: Vec<DraftFile>,
    rubric: String,
    solution: Vec<DraftFile>,
    commands: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct DraftFile {
    path: String,
    text: String,
}

pub struct Project {
    pub(super) commit: Id,
    paths: Vec<String>,
    /// Its short text files, with their paths.
    files: Vec<(String, String)>,
    pub(super) setup: Option<String>,
    allows_commands: bool,
}

impl Project {
    pub fn read(
        repo: &Repo,
        commit: Id,
        without: &[String],
        setup: Option<String>,
        allows_commands: bool,
    ) -> Result<Self> {
        let mut all = repo.project_files(repo.snapshot(commit, without)?.tree)?;
        all.retain(|file| file.mode.is_file() && !file.path.split('/').any(|part| part.starts_with('.')));
        all.sort_by_cached_key(|file| (file.path.matches('/').count(), file.path.clone()));
        let mut files = Vec::new();
        for file in all.iter().take(MOST_READ) {
            let text = (repo.size(file.blob)? <= LARGEST_SHOWN).then(|| repo.bytes(file.blob)).transpose()?;
            let text = text.and_then(|bytes| String::from_utf8(bytes).ok()).filter(|text| find_key(text).is_none());
            let text = text.filter(|text| text.len() >= SMALLEST_SHOWN || all.len() < FEW_FILES);
            files.extend(text.map(|text| (file.path.clone(), text)));
        }
        Ok(Self { commit, paths: all.into_iter().map(|file| file.path).collect(), files, setup, allows_commands })
    }

    /// Adds sound drafts until there are `count`, and returns how many were not sound. A halt leaves those so far.
    pub async fn draft(
        &self,
        evaluator: &Evaluator,
        skill: &Document,
        brief: &str,
        count: usize,
        rows: &mut Vec<Value>,
    ) -> Result<usize, Halt> {
        let mut unsound = 0;
        let mut idle = 0;
        let mut dice = fastrand::Rng::with_seed(0);
        while rows.len() < count && idle < PATIENCE {
            let wanted = DRAFTS_A_CALL.min(count - rows.len());
            let before = rows.len();
            let commands = if self.allows_commands { format!("\n{COMMANDS}") } else { String::new() };
            let question = Question {
                role: Role::Optimizer,
                system: format!(
                    "You write tasks that test an AI which works in a project with these instructions. Answer in JSON.\n\n{}",
                    skill.with_purpose()
                ),
                user: format!(
                    "{}\n\nWrite {wanted} tasks. {ORDER}{commands}{}",
                    self.sample(evaluator.caller.spec(Role::Optimizer).window() as usize, &mut dice),
                    guidance(brief, rows)
                ),
                schema: self.schema(wanted),
                key: "tasks",
            };
            let answer = evaluator.caller.ask(question, Sampling::Fresh, Drafts::<Draft>::read).await?;
            let answer = answer.map_err(|reason| {
                evaluator.caller.give_up(Role::Optimizer, &reason, "use a model that can write JSON")
            })?;
            for item in answer.iter().take(wanted) {
                let row = self.row(item);
                match task_of(&row).filter(Task::can_be_scored) {
                    Some(_) if rows.iter().any(|other| other["prompt"] == row["prompt"]) => {}
                    Some(task) if is_sound(evaluator, &task, &item.solution).await? => rows.push(row),
                    _ => unsound += 1,
                }
            }
            idle = if rows.len() > before { 0 } else { idle + 1 };
        }
        Ok(unsound)
    }

    /// The list of files, and as many as fit. Each request shows others, so that tasks spread over the project.
    pub(super) fn sample(&self, mut room: usize, dice: &mut fastrand::Rng) -> String {
        let listing = tagged("files", "", &listing(self.paths.iter().map(String::as_str), room / 4));
        let mut files: Vec<&(String, String)> = self.files.iter().collect();
        dice.shuffle(&mut files);
        files.sort_by_key(|(path, _)| (!is_about_the_whole(path), !paths::is_program(path)));
        files.retain(|(_, text)| room.checked_sub(text.len()).map(|left| room = left).is_some());
        [listing]
            .into_iter()
            .chain(files.iter().map(|(path, text)| tagged("file", path, text)))
            .collect::<Vec<String>>()
            .join("\n\n")
    }

    fn schema(&self, wanted: usize) -> Value {
        let mut schema = Drafts::<Draft>::schema(wanted);
        if !self.allows_commands {
            omit(&mut schema["properties"]["tasks"]["items"], "commands");
        }
        schema
    }

    fn row(&self, item: &Draft) -> Value {
        let commands = item.commands.iter().filter(|_| self.allows_commands);
        let checks: Vec<Value> = commands.map(|line| json!({"op": "command", "arg": line})).collect();
        let files: Map<String, Value> = files_of(&item.files).map(|(path, text)| (path, text.into())).collect();
        let reference: String =
            files_of(&item.solution).map(|(path, text)| tagged("file", &path, &text) + "\n").collect();
        json!({
            "prompt": item.prompt, "turns": item.turns, "files": (!files.is_empty()).then_some(files), "checks": checks, "rubric": item.rubric,
            "commit": self.commit.to_string(), "setup": self.setup, "reference": reference,
        })
    }
}

/// A README, a changelog or a manifest.
fn is_about_the_whole(path: &str) -> bool {
    ["readme.md", "readme.rst", "readme", "changelog.md", "changelog.rst"].contains(&path.to_lowercase().as_str())
        || is_manifest(path)
}

fn files_of(listed: &[DraftFile]) -> impl Iterator<Item = (String, String)> {
    listed.iter().filter_map(|file| Some((contained(&file.path).ok()?, file.text.clone())))
}

/// Whether doing nothing fails it, and its solution passes.
async fn is_sound(evaluator: &Evaluator, task: &Task, solution: &[DraftFile]) -> Result<bool, Halt> {
    let solution: Files = files_of(solution).map(|(path, text)| (path, Content::Text(text))).collect();
    let passes = async |files: &Files| {
        Ok::<_, Halt>(evaluator.grade_work(task, "Done.", files).await?.ok().map(|grade| grade.passed()))
    };
    Ok(passes(&Files::new()).await? == Some(false) && passes(&solution).await? == Some(true))
}
