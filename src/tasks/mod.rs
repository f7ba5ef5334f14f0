//! Tasks: what one is, how files of them are read, and how they are split.

mod cell;
mod check;
pub mod coverage;
mod deal;
mod fields;
mod files;
pub mod harbor_export;
mod load;
mod location;
mod matching;
mod number;
mod problem;
mod rows;
mod rubric;
mod rule;
mod sources;
mod split;
mod twins;
mod wording;
pub mod writer;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use check::shell_command;
pub use check::{Check, CheckOp, On};
pub use fields::task_of;
pub use files::contained;
pub use load::{TaskFile, read_labels};
pub use location::{OWN_TASK_FILE, home, scripts_digest, scripts_named, task_file_in};
pub use problem::Problem;
pub use rows::LARGEST_FILE;
pub use rubric::Rubric;
pub use rule::{Rule, read_rules, rules_file, with_rules, with_rules_retired};
pub use split::{Arrangement, FEWEST_TO_CONFIRM, Names, Sealing, SplitRecord, SplitSizes, Splits, tasks_to_seal};
pub use twins::near_copies;

use crate::model::Image;
use crate::text::digest;
use crate::workspace::hidden::HiddenTests;
use crate::workspace::{Content, Files};

/// The tag of a request that `audit` wrote.
pub const AUDIT_TAG: &str = "audit";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Val,
    Test,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub prompt: String,
    /// What the target is told besides the skill, for this task alone.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub preamble: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub images: Vec<Image>,
    pub expect: Option<String>,
    pub checks: Vec<Check>,
    pub rubric: Option<Rubric>,
    /// Those of its suite.
    #[serde(skip_serializing_if = "<[Rule]>::is_empty")]
    pub rules: Arc<[Rule]>,
    /// A good answer or diff, for the optimizer and the judge. The target never sees it.
    pub reference: Option<String>,
    pub split: Option<Split>,
    pub must_pass: bool,
    pub tags: Vec<String>,
    /// The skill's sections that it exercises. None named means all.
    pub sections: Vec<String>,
    /// What the workspace starts with.
    pub files: Files,
    /// The name of the repository that has its commit, if that is not the skill's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repo: Option<String>,
    /// The commit whose tree lies under those files, and a command that is run there first.
    pub commit: Option<String>,
    pub setup: Option<String>,
    pub hidden_tests: Option<HiddenTests>,
    /// Whether its checks and hidden tests may reach more than loopback.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub network: bool,
    /// For a task from the repository's history: how many commits came before its own.
    pub position: Option<usize>,
    /// For such a task: the commit that it was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// For such a task: whether its prompt is still that commit's message, which often says how the fix works.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_give_fix_away: bool,
    /// Follow-up messages. The reply to the last is the one that is scored.
    pub turns: Vec<String>,
    /// The weighted score at which it passes. None takes every check.
    pub threshold: Option<f64>,
    /// The judge's score that passes, out of 1, and whether each criterion must reach it.
    pub pass_mark: Option<f64>,
    pub every_criterion: bool,
    /// Shared by tasks that ask much the same, which then stay in one split and count as one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The skill that it is for, where a file has tasks for several.
    pub skill: Option<String>,
    /// For a query of a trigger set: whether it should load the skill.
    pub should_trigger: Option<bool>,
    /// Which of a run's targets does it.
    #[serde(skip)]
    pub peer: u8,
    pub is_mined: bool,
    pub is_unreviewed: bool,
}

impl Task {
    pub fn can_be_scored(&self) -> bool {
        self.has_own_checks() || !self.rules.is_empty()
    }

    /// Apart from its suite's rules.
    pub fn has_own_checks(&self) -> bool {
        self.hidden_tests.is_some()
            || self.expect.is_some()
            || self.rubric.is_some()
            || self.should_trigger.is_some()
            || !self.checks.is_empty()
    }

    pub fn needs_judge(&self) -> bool {
        self.rubric.is_some() || self.rules.iter().any(Rule::is_judged)
    }

    /// Its own, and then those of its rules.
    pub fn all_checks(&self) -> impl Iterator<Item = &Check> {
        self.checks.iter().chain(self.rules.iter().flat_map(Rule::checks))
    }

    pub fn is_from_audit(&self) -> bool {
        self.tags.iter().any(|tag| tag == AUDIT_TAG)
    }

    /// Names the question asked, whatever its id, place or checks.
    pub fn key(&self) -> String {
        let words: Vec<&str> = self.preamble.split_whitespace().chain(self.prompt.split_whitespace()).collect();
        let question = words.join(" ").to_lowercase() + &self.images_digest();
        let asked = if self.needs_program() { digest(&(question, self.setting())) } else { digest(&question) };
        let asked =
            if self.has_project() { digest(&(asked, &self.commit, self.hidden_tests.is_some())) } else { asked };
        asked[..12].to_owned()
    }

    /// Names the tasks that count as one in a split or a test.
    pub fn group_key(&self) -> String {
        let of_repo = self.repo.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
        self.group.clone().or(self.position.map(|it| format!("commit {it}{of_repo}"))).unwrap_or_else(|| self.key())
    }

    /// Empty if it has no image.
    pub fn images_digest(&self) -> String {
        self.images.iter().map(|image| format!("\0{}", image.digest)).collect()
    }

    pub fn setting(&self) -> (Vec<(&String, &str)>, &[String]) {
        (self.files.iter().map(|(path, content)| (path, Content::identity(content))).collect(), &self.turns)
    }

    /// Whether it must stay out of git.
    pub fn is_private(&self) -> bool {
        self.is_mined && self.is_unreviewed
    }

    /// Whether a chat model, which has no workspace, cannot do it.
    pub fn needs_program(&self) -> bool {
        !self.files.is_empty()
            || !self.turns.is_empty()
            || self.has_project()
            || self.checks.iter().any(|it| it.on.is_some())
    }

    pub fn has_project(&self) -> bool {
        self.commit.is_some() || self.setup.is_some() || self.hidden_tests.is_some()
    }

    /// Every line that it has a shell run.
    pub fn shell_lines(&self) -> impl Iterator<Item = String> {
        self.commands()
            .map(str::to_owned)
            .chain(self.setup.clone())
            .chain(self.hidden_tests.iter().map(HiddenTests::command))
    }

    /// Whether only a program that reports its tool calls can be scored on it.
    pub fn needs_agent(&self) -> bool {
        self.checks.iter().any(|check| check.needs_tool_calls())
    }

    /// The texts that a right answer must hold.
    pub fn answers(&self) -> impl Iterator<Item = &str> {
        self.expect.as_deref().into_iter().chain(self.checks.iter().flat_map(Check::answers))
    }

    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let commands = self.all_checks().filter(|check| check.op == CheckOp::Command);
        commands.filter_map(|check| check.arg.as_str())
    }
}

/// The rules of the suite that some tasks are from.
pub fn rules_of<'t>(tasks: impl IntoIterator<Item = &'t Task>) -> &'t [Rule] {
    tasks.into_iter().map(|task| &*task.rules).find(|rules| !rules.is_empty()).unwrap_or_default()
}

/// Names a suite by its content, in any order.
pub fn suite_digest(tasks: &[Task]) -> String {
    let content = |task: &Task| {
        let setting = if task.needs_program() { digest(&task.setting()) } else { String::new() };
        digest(&(&task.prompt, &task.expect, &task.checks, &task.rubric))
            + &setting
            + &task.preamble
            + &task.images_digest()
            + &if task.has_project() { digest(&(&task.commit, &task.setup, &task.hidden_tests)) } else { String::new() }
            + task.should_trigger.map_or("", |it| if it { "+" } else { "-" })
    };
    let mut digests: Vec<String> = tasks.iter().map(content).collect();
    digests.sort();
    digests.extend(rules_of(tasks).iter().map(|rule| digest(&(&rule.id, &rule.says, &rule.when, &rule.check))));
    digest(&digests)
}
