//! A coding agent as a model: how one is started, and what its output is boiled down to. `agents` has a file for each.

use std::io;

use serde_json::Value;

use super::super::alias::variable;
use super::super::scene::{Access, Layout, ToolCall};
use super::super::{Fault, LONGEST_TEXT, Reply, Trace, TraceStep, Usage};
use super::failure::{self, no_workspace};
use super::launch::Launch;
use super::turn::Turn;
use crate::sandbox::Needs;
use crate::skill::SKILL_FILE;
use crate::text::one_line;

const LONGEST_TOOL_NAME: usize = 200;
const MOST_TOOL_CALLS: usize = 500;

/// How one agent is run headless.
#[derive(Debug)]
pub struct Launcher {
    /// What a person types for it as a model.
    pub name: &'static str,
    pub program: &'static str,
    /// Where a workspace holds its skills, and the file that it always reads.
    pub skills: &'static str,
    pub instructions: &'static str,
    /// The command that logs in.
    pub login: &'static str,
    /// The variable in which it takes a key. None for one that takes each provider's own.
    pub key: Option<&'static str>,
    /// What pays when no key does, if anything is set up to. A key in the environment then stays out.
    pub subscription: fn() -> Option<String>,
    pub reports: Reports,
    /// Sets the arguments and the environment, lends it its login, and returns what to write to stdin.
    pub launch: fn(&Turn, &mut Launch) -> io::Result<String>,
    /// Reads the lines of JSON that it printed.
    pub read: fn(&Turn, &[Value]) -> Transcript,
}

/// What an agent's output says of its bill.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reports {
    Tokens,
    /// Tokens, and the model whose price they have.
    Model,
    /// Dollars that are sure enough to hold a cap to.
    Cost,
}

impl PartialEq for Launcher {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

#[derive(Default)]
pub struct Transcript {
    /// None unless it ended well.
    pub answer: Option<String>,
    pub complaint: Option<String>,
    /// What makes even an answer worthless.
    pub fault: Option<Fault>,
    /// When a usage limit that stopped it ends, in seconds since 1970.
    pub resets: Option<i64>,
    pub usage: Usage,
    pub model: Option<String>,
    /// A tool call has its id beside it, by which its result finds it.
    pub steps: Vec<(String, TraceStep)>,
    /// A skill, and the id of the tool call that had to succeed, if it took one.
    pub skills: Vec<(String, Option<String>)>,
}

pub struct Account {
    pub payer: String,
    /// False where no key or login was found, though a keychain may hold one.
    pub is_known: bool,
    /// The variable that gives it a key, and that key.
    key: Option<(String, String)>,
}

impl Account {
    pub fn has_key(&self) -> bool {
        self.key.is_some()
    }
}

impl Launcher {
    pub fn is_installed(&self) -> bool {
        which::which(self.program).is_ok()
    }

    pub(super) fn layout(&self) -> Layout {
        Layout { skills: self.skills, instructions: Some(self.instructions) }
    }

    /// A subscription goes before a key that happens to be set, unless an alias names the key.
    pub fn account(&self, chosen: Option<&str>) -> Account {
        let subscription = (self.subscription)();
        let holder = chosen.or(self.key.filter(|_| subscription.is_none()));
        let Some((holder, key)) = holder.and_then(|name| Some((name, variable(name)?))) else {
            let unknown = format!("the login that {} has", self.name);
            return Account { is_known: subscription.is_some(), payer: subscription.unwrap_or(unknown), key: None };
        };
        let payer = format!("the account of {holder}, through {}", self.name);
        Account { is_known: true, payer, key: Some((self.key.unwrap_or(holder).to_owned(), key)) }
    }

    fn bare_launch(&self, turn: &Turn, model: Option<&str>, key_env: Option<&str>) -> Launch {
        let mut command = turn.workspace.command(turn.located(self.program));
        if let Some(name) = self.key {
            command.env_remove(name);
        }
        command.envs(self.account(key_env).key).env("NO_COLOR", "1");
        let has_read_only_workspace = turn.access() <= Some(Access::Read);
        let needs = Needs { has_network: true, has_read_only_workspace, ..Needs::default() };
        Launch::new(command, needs, model, &turn.workspace.home)
    }

    pub(super) async fn run(
        &self,
        turn: &Turn<'_>,
        model: Option<&str>,
        key_env: Option<&str>,
    ) -> Result<Reply, Fault> {
        let workspace = turn.workspace;
        let mut launch = self.bare_launch(turn, model, key_env);
        let input = (self.launch)(turn, &mut launch).map_err(no_workspace)?;
        launch.command.args(model.into_iter().flat_map(|model| ["--model", model]));
        let finished = workspace.run_agent(&launch.command, &launch.needs, &input).await;
        let finished = finished.map_err(|cause| failure::not_run(self.program, &cause))?;
        failure::not_started(self.program, &finished).map_or(Ok(()), Err)?;

        let events: Vec<Value> = finished.stdout.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        let Transcript { answer, complaint, fault, resets, usage, model, mut steps, skills } =
            (self.read)(turn, &events);
        fault.map_or(Ok(()), Err)?;
        let Some(text) = answer.filter(|_| finished.code == Some(0)) else {
            return Err(failure::sort(
                &complaint.unwrap_or_else(|| failure::exit(&finished)),
                resets,
                self.login,
                usage,
            ));
        };
        let ran = |id: &String| {
            steps.iter().any(|(own, step)| own == id && matches!(step, TraceStep::Tool { ran: true, .. }))
        };
        let loaded =
            skills.into_iter().filter(|(_, call)| call.as_ref().is_none_or(ran)).map(|(name, _)| name).collect();
        // The last message is the reply.
        steps.pop_if(|(_, step)| matches!(step, TraceStep::Message { text: last } if last.trim() == text.trim()));
        let steps: Vec<TraceStep> = steps.into_iter().map(|(_, step)| step).collect();
        let shortened = |step: &TraceStep| match step {
            TraceStep::Tool { name, input, ran, .. } => Some(ToolCall {
                name: one_line(name, LONGEST_TOOL_NAME),
                input: one_line(&workspace.unplaced(input), LONGEST_TEXT),
                ran: *ran,
            }),
            _ => None,
        };
        let usage = if usage.input + usage.output == 0 { turn.likely_usage(&text) } else { usage };
        let tools = steps.iter().filter_map(shortened).take(MOST_TOOL_CALLS).collect();
        let trace = Trace { steps, ..Trace::default() };
        Ok(Reply { text, usage, served_by: model, tools, loaded, trace, ..Reply::default() })
    }
}

impl Transcript {
    /// `skill` is the one that the call loads, if it loads one.
    pub fn call(&mut self, id: &Value, name: &Value, input: &Value, skill: Option<&Value>) {
        let id = string(id);
        let name = string(name);
        self.skills.extend(skill.map(|skill| (string(skill), Some(id.clone()))));
        self.steps.push((id, TraceStep::Tool { name, input: string(input), result: String::new(), ran: false }));
    }

    pub fn end(&mut self, id: &Value, did_run: bool, output: &Value) {
        if let Some((_, TraceStep::Tool { result, ran, .. })) = self.steps.iter_mut().rfind(|(own, _)| id == own) {
            *ran = did_run;
            *result = texts(output);
        }
    }

    /// For an agent with no tool for skills: a call that names one's file in the workspace loads it.
    pub fn note_skills_read(&mut self, turn: &Turn, id: &Value, input: &Value) {
        let input = turn.workspace.unplaced(&string(input).replace("\\\\", "\\")).replace('\\', "/");
        let installed = turn.request.scene.iter().flat_map(|scene| scene.skills.keys());
        let read = installed.filter(|name| input.contains(&format!("/{name}/{SKILL_FILE}")));
        self.skills.extend(read.map(|name| (name.clone(), Some(string(id)))));
    }

    pub fn say(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.steps.push((String::new(), TraceStep::Message { text: text.to_owned() }));
        }
    }
}

/// A tool's result, which may be a text, blocks of text, or an error with a message.
fn texts(output: &Value) -> String {
    match output {
        Value::Null => String::new(),
        Value::Array(blocks) => blocks.iter().map(texts).collect::<Vec<String>>().join("\n"),
        _ => {
            ["text", "content", "message"].iter().find_map(|key| output.get(key)).map_or_else(|| string(output), texts)
        }
    }
}

/// A string as it is, and anything else as JSON.
pub fn string(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
