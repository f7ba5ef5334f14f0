//! How a skill and a task reach the target: as messages for a chat model, and as files for a program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::ProjectNames;
use super::rules::RULES_A_CALL;
use crate::model::{Access, Request, Scene, Spec, Steering};
use crate::sandbox::{self, Sandbox};
use crate::skill::{Document, INSTRUCTION_FILES, SKILL_FILE, bundle};
use crate::stats::mean;
use crate::tasks::{CheckOp, On, Task, scripts_digest};
use crate::text::tagged;
use crate::workspace::hidden::{HiddenTests, Spoilers};
use crate::workspace::{Content, Depot, Files, Start};

/// The settings that shape a rollout and its grade.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Staging {
    pub reply_limit: Option<u64>,
    pub judge_samples: usize,
    /// None is a shell inside the sandbox, and outside it the least that each task needs.
    pub access: Option<Access>,
    pub wrap: Vec<String>,
    #[serde(default)]
    pub sandbox: sandbox::Settings,
    /// The text of the private house rules.
    pub profile: String,
    /// The other skills' texts by name, for tasks on which one is chosen.
    pub catalogue: BTreeMap<String, String>,
    /// The clone of each other repository that the tasks name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub repositories: BTreeMap<String, PathBuf>,
}

impl Staging {
    /// The calls that one rollout of a task may take.
    pub fn calls_for(&self, task: &Task) -> usize {
        let judged = task.rules.iter().filter(|rule| rule.is_judged()).count();
        1 + self.judge_samples * usize::from(task.rubric.is_some()) + judged.div_ceil(RULES_A_CALL)
    }

    /// The same, on average over some tasks.
    pub fn calls_a_rollout<'t>(&self, tasks: impl IntoIterator<Item = &'t Task>) -> f64 {
        mean(tasks.into_iter().map(|task| self.calls_for(task) as f64)).unwrap_or(1.0)
    }
}

#[derive(Default)]
pub struct Stage {
    pub settings: Staging,
    /// What an agent calls the skill, and the name of its main file.
    pub name: String,
    pub file: String,
    /// The skill's files that are no text to train.
    pub assets: Files,
    /// Where the tasks lie, if that is among the skill's files.
    pub hidden: Option<String>,
    /// The folder of the task file, for the scripts of `command` checks.
    pub evals: PathBuf,
    pub task_path: PathBuf,
    pub sandbox: Rc<Sandbox>,
    /// What the person's own instruction file imports. An edit cannot add to it, or it could import a fix.
    pub imports: Files,
    /// The skill's own repository, and the others by name.
    pub codebase: Codebase,
    pub others: BTreeMap<String, Codebase>,
}

/// A repository whose commits tasks start from.
#[derive(Default)]
pub struct Codebase {
    pub depot: Option<Rc<Depot>>,
    /// What stays out of a task's commit: the tasks, and that day's copy of the skill.
    pub without: Vec<String>,
    pub names: ProjectNames,
}

impl Stage {
    pub fn codebase_of(&self, task: &Task) -> &Codebase {
        task.repo.as_ref().and_then(|name| self.others.get(name)).unwrap_or(&self.codebase)
    }

    pub fn house_rules(&self) -> String {
        let profile = &self.settings.profile;
        if profile.trim().is_empty() { String::new() } else { tagged("house-rules", "", profile) }
    }

    fn rules_for(&self, task: &Task) -> String {
        let parts = [task.preamble.clone(), self.house_rules()];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<String>>().join("\n\n")
    }

    /// None unless the task is a mined fix.
    fn spoilers(&self, task: &Task) -> Option<Rc<Spoilers>> {
        let Some(HiddenTests::Commit(tests)) = task.hidden_tests.as_ref().filter(|_| task.position.is_some()) else {
            return None;
        };
        let Codebase { depot, without, .. } = self.codebase_of(task);
        let instructions: Vec<String> = without.iter().chain(self.imports.keys()).cloned().collect();
        // If the commits cannot be read, the workspace cannot be made either, and says so.
        depot.as_ref()?.spoilers(task.commit.as_ref()?, &tests.from, &instructions).ok()
    }

    fn imports_for(&self, task: &Task) -> Files {
        let fair = |content: &Content| match (content, self.spoilers(task)) {
            (Content::Text(text), Some(spoilers)) => Content::Text(spoilers.removed_from(text)),
            _ => content.clone(),
        };
        self.imports.iter().map(|(path, content)| (path.clone(), fair(content))).collect()
    }

    pub fn request_to(&self, target: &Spec, skill: &Document, task: &Task) -> Request {
        match task.should_trigger {
            Some(_) => self.choice(skill, task, target.is_agent()),
            None => self.request(skill, task, target.is_program()),
        }
    }

    pub fn request(&self, skill: &Document, task: &Task, is_program: bool) -> Request {
        let shown = self.hidden.as_ref().map(|place| skill.with_text(bundle::without(skill.text(), place)));
        let skill = shown.as_ref().unwrap_or(skill);
        let fair = self.spoilers(task).map(|it| skill.with_text(it.removed_from(skill.text())));
        let skill = fair.as_ref().unwrap_or(skill);
        let reading = skill.reading(&task.sections);
        let rules = self.rules_for(task);
        Request {
            system: if rules.is_empty() { reading.clone() } else { format!("{reading}\n\n{rules}") },
            user: task.prompt.clone(),
            images: task.images.clone(),
            reply_limit: self.settings.reply_limit,
            scene: is_program.then(|| self.scene(skill, reading, task)),
            ..Request::default()
        }
    }

    /// A commit for an agent to read, without the instruction files, which would steer it.
    pub fn for_reading(&self, commit: impl ToString) -> Scene {
        let without =
            INSTRUCTION_FILES.iter().map(|it| (*it).to_owned()).chain(self.codebase.without.clone()).collect();
        let start = Start { commit: Some(commit.to_string()), without, setup: None, scripts: String::new() };
        Scene {
            start: Some(start),
            depot: self.codebase.depot.clone(),
            sandbox: self.sandbox.clone(),
            ..Scene::default()
        }
    }

    pub(super) fn scene(&self, skill: &Document, reading: String, task: &Task) -> Scene {
        let mut skills = BTreeMap::new();
        let commands = task.commands().map(str::to_owned).collect::<Vec<String>>();
        let subject = match self.file == SKILL_FILE {
            true => Steering::Skill(self.name.clone()),
            false => Steering::File { name: self.file.clone(), text: skill.text().to_owned(), reading },
        };
        if self.file == SKILL_FILE && !skill.text().is_empty() {
            let texts = bundle::files(skill.text()).into_iter();
            let texts = texts.map(|(path, text)| (bundle::place(SKILL_FILE, path), Content::Text(text.into())));
            skills.insert(self.name.clone(), self.assets.clone().into_iter().chain(texts).collect());
        }
        // A command can only test work that was written down.
        let is_tested =
            task.all_checks().any(|check| check.op == CheckOp::Command || check.on.is_some()) || task.has_project();
        let lines = commands.iter().cloned().chain(task.hidden_tests.iter().map(HiddenTests::command));
        let scripts = lines.map(|line| scripts_digest(&line, &self.task_path)).collect();
        Scene {
            subject,
            skills,
            files: task.files.clone(),
            turns: task.turns.clone(),
            access: self.settings.access.unwrap_or_else(|| match is_tested {
                _ if self.sandbox.is_enforced() => Access::Shell,
                true => Access::Write,
                false => Access::Read,
            }),
            house_rules: self.rules_for(task),
            sandbox: self.sandbox.clone(),
            checks: (commands, scripts),
            evals: self.evals.clone(),
            start: (task.commit.is_some() || task.setup.is_some()).then(|| Start {
                commit: task.commit.clone(),
                without: self.codebase_of(task).without.clone(),
                setup: task.setup.clone(),
                scripts: task.setup.as_ref().map(|line| scripts_digest(line, &self.task_path)).unwrap_or_default(),
            }),
            depot: self.codebase_of(task).depot.clone(),
            imports: if skill.text().is_empty() { Files::new() } else { self.imports_for(task) },
            hidden_tests: task.hidden_tests.clone(),
            has_real_fix: task.position.is_some(),
            has_network: task.network,
            needs_whole_diff: task.all_checks().any(|check| check.on == Some(On::Diff)),
        }
    }
}
