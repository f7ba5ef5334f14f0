//! What the shells' completion scripts ask.

use std::ffi::{OsStr, OsString};

use clap::{Arg, Command};
use clap_complete::engine::{ArgValueCompleter, CompletionCandidate, PathCompleter, ValueCompleter};

use super::output::Output;
use crate::app::Context;
use crate::report;
use crate::text::{is_hidden, one_line};

const SKILL_ARGUMENTS: [&str; 4] = ["skill", "skills", "words", "target_skill_path"];

/// Print the candidates for the last word of a command line, each with its help after a tab
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    #[arg(last = true)]
    typed: Vec<OsString>,
}

impl Args {
    pub fn run(self, top: Command) -> Output {
        let program = self.typed.iter().position(|word| word.to_string_lossy().ends_with("skillopt"));
        let typed = self.typed[program.unwrap_or_default()..].to_vec();
        let last = typed.len().saturating_sub(1);
        let cwd = std::env::current_dir().ok();
        let found = clap_complete::engine::complete(&mut with_skills(top), typed, last, cwd.as_deref());
        for candidate in found.unwrap_or_default().iter().filter(|it| !it.is_hide_set()) {
            let word = candidate.get_value().to_string_lossy();
            let help = candidate.get_help().map(ToString::to_string);
            if !word.contains(|c: char| c.is_control() || is_hidden(c)) {
                report::print_raw(&format!(
                    "{}\n",
                    format!("{word}\t{}", one_line(&help.unwrap_or_default(), 80)).trim_end()
                ));
            }
        }
        Output::silent()
    }
}

fn with_skills(command: Command) -> Command {
    let completed = |arg: Arg| match SKILL_ARGUMENTS.contains(&arg.get_id().as_str()) {
        true => arg.add(ArgValueCompleter::new(skills)),
        false => arg,
    };
    command.mut_args(completed).mut_subcommands(with_skills)
}

/// Paths are offered only where no name fits.
fn skills(typed: &OsStr) -> Vec<CompletionCandidate> {
    let Ok(Context { surroundings, .. }) = Context::new() else { return Vec::new() };
    let mut names: Vec<String> =
        surroundings.all().into_iter().chain(surroundings.own()).map(|file| surroundings.argument_for(&file)).collect();
    names.retain(|name| name.starts_with(&*typed.to_string_lossy()));
    if names.is_empty() { PathCompleter::any().complete(typed) } else { names.into_iter().map(Into::into).collect() }
}
