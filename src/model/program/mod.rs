//! Programs as models: a coding agent, or any command.
//!
//! One call is one task from start to finish, in a workspace of its own, however many requests the program makes.

mod agent;
mod command;
mod failure;
mod launch;
mod turn;

use std::path::{Path, PathBuf};
use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use sha2::{Digest, Sha256};

pub use agent::{Launcher, Reports, Transcript, string};
pub use failure::shown as shown_complaint;
pub use launch::Launch;
pub use turn::Turn;

use super::scene::{Layout, Site};
use super::{Alias, Fault, Image, LONGEST_TEXT, Model, Reply, Request, Steering, Trace, TraceStep, patch};
use crate::error::{Error, Result};
use crate::git::Baseline;
use crate::sandbox::Sandbox;
use crate::scripts::{file_mark, script_folder_mark};
use crate::text::{clip, tagged};
use crate::workspace::{Files, Workspace};
use failure::no_workspace;

/// Bytes of a diff that checks read. A larger one would fill the cache.
const LONGEST_CHECKED_DIFF: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq)]
pub enum Program {
    Agent {
        launcher: &'static Launcher,
        model: Option<String>,
        /// The variable with a key that the person chose to pay with.
        key_env: Option<String>,
        max_turns: Option<u32>,
    },
    /// Each word, and the file that it names, if it names one.
    Command(Vec<(String, Option<PathBuf>)>),
}

impl Program {
    /// None if the model is no program.
    pub(super) fn resolve(
        label: &str,
        settings: &Alias,
        folders: &[&Path],
        agents: &[&'static Launcher],
    ) -> Result<Option<Self>> {
        let (prefix, rest) = settings.model.split_once(':').unwrap_or((&settings.model, ""));
        let program = match agents.iter().find(|agent| agent.name == prefix) {
            Some(_) if rest.starts_with('-') => return Ok(None),
            Some(launcher) => {
                let model = (!rest.is_empty()).then(|| rest.to_owned());
                Self::Agent { launcher, model, key_env: settings.key_env.clone(), max_turns: settings.max_turns }
            }
            None if prefix == "cmd" => Self::Command(command::words(rest, folders)?),
            None => return Ok(None),
        };
        let Alias { model, key_env, price, window, max_turns, .. } = settings.clone();
        let max_turns = max_turns.filter(|_| prefix == "claude");
        if *settings != (Alias { model, key_env, price, window, max_turns, ..Alias::default() }) {
            return Err(Error::usage(format!(
                "{label} is a program, which takes only `model`, `key_env`, `price` and `window`, and for claude `max_turns`"
            ))
            .hint("make other settings in the program's own config"));
        }
        Ok(Some(program))
    }

    pub(super) fn payer(&self) -> String {
        match self {
            Self::Agent { launcher, key_env, .. } => launcher.account(key_env.as_deref()).payer,
            Self::Command(words) => format!("whichever account {} uses", words[0].0),
        }
    }

    /// Changes with the scripts that a command names.
    pub(super) fn fingerprint(&self) -> Vec<String> {
        let Self::Command(words) = self else { return Vec::new() };
        let scripts = words.iter().filter_map(|(_, file)| std::fs::read(file.as_ref()?).ok());
        scripts.map(|bytes| hex::encode(Sha256::digest(bytes))).collect()
    }

    /// Changes with the program itself, and with what its scripts may load.
    pub(super) fn surroundings(&self) -> Vec<String> {
        let (program, words) = match self {
            Self::Agent { launcher, .. } => (launcher.program, &[][..]),
            Self::Command(words) => (words[0].0.as_str(), &words[..]),
        };
        let program = which::which(program).ok().and_then(|program| file_mark(&program));
        words.iter().filter_map(|(_, file)| file.as_deref()).map(script_folder_mark).chain(program).collect()
    }

    fn layout(&self) -> Layout {
        match self {
            Self::Agent { launcher, .. } => launcher.layout(),
            Self::Command(_) => Layout::PLAIN,
        }
    }

    async fn converse(&self, request: &Request, sandbox: &Rc<Sandbox>) -> Result<Reply, Fault> {
        let scene = request.scene.as_ref();
        let site = match scene {
            Some(scene) => Some(scene.open(&self.layout()).await.map_err(no_workspace)?),
            None => None,
        };
        let images = Files::from_iter(request.images.iter().map(Image::as_file));
        site.iter().try_for_each(|site| site.workspace.write("", &images)).map_err(no_workspace)?;
        // A program that is asked a question leaves no work to look at.
        let baseline =
            site.as_ref().filter(|_| request.schema.is_none()).map(Site::baseline).transpose().map_err(no_workspace)?;
        let (workspace, candidate) = match site {
            Some(site) => (site.workspace, site.candidate),
            None => (Workspace::new(sandbox).map_err(no_workspace)?, Vec::new()),
        };
        let contents = || candidate.iter().map(|file| std::fs::read(file).ok()).collect::<Vec<_>>();
        let installed = contents();
        let mut whole = Reply::default();
        let mut earlier = String::new();
        let began = std::time::Instant::now();
        let mut steps = Vec::new();
        let opening = match Vec::from_iter(images.keys().map(String::as_str)).join(", ") {
            none if none.is_empty() => request.user.clone(),
            names => format!("{}\n\nThe images are these files in your working folder: {names}", request.user),
        };
        for message in [&opening].into_iter().chain(scene.iter().flat_map(|scene| &scene.turns)) {
            let prompt = match &request.schema {
                Some(schema) => format!("{message}\n\nReply with one JSON object that fits this schema: {schema}"),
                None if earlier.is_empty() => message.clone(),
                None => format!("Our conversation so far:\n\n{earlier}Now I say:\n\n{message}"),
            };
            workspace.clear_home().map_err(no_workspace)?;
            let max_turns = if let Self::Agent { max_turns, .. } = self { *max_turns } else { None };
            let turn = Turn { request, workspace: &workspace, prompt, candidate: &candidate, max_turns };
            let reply = match self {
                Self::Agent { launcher, model, key_env, .. } => {
                    launcher.run(&turn, model.as_deref(), key_env.as_deref()).await
                }
                Self::Command(words) => command::run(words, &turn).await,
            };
            let mut reply = reply.map_err(|fault| fault.after(whole.usage))?;
            // Many instruction files ask to be kept up to date. That edit is no part of the work, and must not steer a later turn.
            if let (Some(Steering::File { .. }), [file], [text]) =
                (scene.map(|it| &it.subject), &candidate[..], &installed[..])
                && contents() != installed
            {
                workspace.make_room(file).map_err(no_workspace)?;
                text.iter().try_for_each(|text| std::fs::write(file, text)).map_err(no_workspace)?;
            }
            if !earlier.is_empty() {
                steps.extend([TraceStep::Message { text: whole.text }, TraceStep::User { text: message.clone() }]);
            }
            steps.append(&mut reply.trace.steps);
            earlier += &format!("{}\n{}\n\n", tagged("user", "", message), tagged("you", "", &reply.text));
            let usage = whole.usage.plus(reply.usage);
            let tools = [whole.tools, reply.tools].concat();
            whole = Reply { usage, tools, loaded: [whole.loaded, reply.loaded].concat(), ..reply };
        }
        whole.usage.seconds = began.elapsed().as_secs_f64();
        let usage = whole.usage;
        let unusable = |message: &str| Err(Fault::Unusable { message: message.into(), usage });
        let forced = scene.and_then(|scene| scene.forced()).filter(|_| matches!(self, Self::Agent { .. }));
        if forced.is_some_and(|name| !whole.loaded.iter().any(|loaded| loaded == name)) {
            return unusable("the agent never loaded the skill");
        } else if contents() != installed {
            return unusable("the program changed the skill that was being measured");
        } else if whole.text.trim().is_empty()
            && whole.tools.is_empty()
            && whole.loaded.is_empty()
            && scene.is_none_or(|it| it.checks.0.is_empty() && it.start.is_none() && it.hidden_tests.is_none())
        {
            return unusable("the reply is empty");
        }
        match baseline.as_ref().filter(|_| scene.is_some_and(|it| it.hidden_tests.is_some())).map(Baseline::changed) {
            Some(Err(cause)) => return unusable(&format!("its changes cannot be listed: {}", cause.message())),
            changed => whole.changed = changed.and_then(Result::ok).unwrap_or_default(),
        }
        let cleaned = |text: &str| workspace.unplaced(text);
        let needs_whole_diff = scene.is_some_and(|it| it.needs_whole_diff);
        let diff = match baseline.map(|it| it.diff()).transpose() {
            Ok(diff) => cleaned(&diff.unwrap_or_default()),
            Err(cause) => return unusable(&format!("its changes cannot be read: {}", cause.message())),
        };
        let diff = patch::shortened(&diff, if needs_whole_diff { LONGEST_CHECKED_DIFF } else { LONGEST_TEXT });
        if needs_whole_diff && patch::is_cut(&diff) {
            return unusable("its diff is over 16 MiB, which is too large for a check to read whole");
        }
        let trace =
            Trace { diff, ..Trace { steps, diff: String::new() }.map(|text| clip(&cleaned(text), LONGEST_TEXT)) };
        Ok(Reply { text: cleaned(&whole.text), trace, workspace: Some(Rc::new(workspace)), ..whole })
    }
}

pub(super) struct Connected {
    pub program: Program,
    pub sandbox: Rc<Sandbox>,
}

impl Model for Connected {
    fn send<'a>(&'a self, request: &'a Request) -> LocalBoxFuture<'a, Result<Reply, Fault>> {
        Box::pin(self.program.converse(request, &self.sandbox))
    }
}
