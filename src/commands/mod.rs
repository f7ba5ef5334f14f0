//! The command line. Each verb has a file that parses, calls and prints.

mod adopt;
mod audit;
mod background;
mod bisect;
mod blame;
mod cache;
mod check;
mod compare;
mod complete;
mod deinit;
mod diff;
mod doctor;
mod dry_run;
mod eval;
mod evolve;
mod export;
mod harvest;
mod help;
mod hook;
mod init;
mod install;
mod judge;
mod lint;
mod log;
mod matrix;
mod mcp;
mod nights;
mod output;
mod overview;
mod pin;
mod prune;
mod purge;
#[cfg(test)]
mod reference;
mod reject;
mod report;
mod review;
mod reword;
mod rollback;
mod run;
mod schedule;
mod share;
mod show;
mod shrink;
mod sleep;
mod status;
mod stop;
mod tasks;
mod training;
mod triggers;
mod trust;
mod undo;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use serde_json::json;

use crate::app::Context;
use crate::error::{Error, Result};
use crate::report::print_json;
use output::Output;

/// Audit and train the Markdown files that steer AI agents, and keep the evidence in git
#[derive(Parser)]
#[command(name = "git-skillopt", bin_name = "git skillopt", version, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Output", display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Audit(Box<audit::Args>),
    Init(init::Args),
    Lint(lint::Args),
    Doctor(Box<doctor::Args>),
    Trust(trust::Args),
    Tasks(Box<tasks::Args>),
    Run(Box<run::Args>),
    Evolve(Box<evolve::Args>),
    Shrink(Box<shrink::Args>),
    Triggers(Box<triggers::Args>),
    Eval(Box<eval::Args>),
    Compare(Box<compare::Args>),
    Bisect(Box<bisect::Args>),
    Matrix(Box<matrix::Args>),
    Judge(Box<judge::Args>),
    Status(status::Args),
    Stop(stop::Args),
    Log(log::Args),
    Show(show::Args),
    Diff(diff::Args),
    Blame(blame::Args),
    Report(report::Args),
    Adopt(adopt::Args),
    Review(review::Args),
    Reword(Box<reword::Args>),
    Reject(reject::Args),
    Pin(pin::Args),
    Rollback(rollback::Args),
    Undo(undo::Args),
    Export(export::Args),
    Push(share::Push),
    Fetch(share::Fetch),
    Check(check::Args),
    Hook(hook::Args),
    Harvest(Box<harvest::Args>),
    Sleep(Box<sleep::Args>),
    Schedule(Box<schedule::Args>),
    Cache(cache::Args),
    Prune(prune::Args),
    Purge(purge::Args),
    Deinit(deinit::Args),
    Install(install::Args),
    Mcp(mcp::Args),
    Complete(complete::Args),
}

fn definition() -> clap::Command {
    help::grouped(Cli::command())
}

fn parse() -> Cli {
    definition().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches)).unwrap_or_else(|mistake| {
        if mistake.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            let message = mistake.to_string();
            let error = Error::usage(message.lines().next().unwrap_or_default().trim_start_matches("error: "));
            print_json(&json!({"error": error}));
        }
        mistake.exit()
    })
}

pub fn main() -> ExitCode {
    let cli = parse();
    crate::report::choose_colour(crate::git::is_colour_off);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::storage(format!("cannot start: {cause}")));
    let output = runtime.and_then(|runtime| runtime.block_on(dispatch(cli.command))).unwrap_or_else(Output::failure);
    let code = output.print(cli.json);
    crate::app::invocation::end(|| output.ending());
    code
}

async fn dispatch(command: Option<Command>) -> Result<Output> {
    let here = Context::new;
    let Some(command) = command else { return overview::run(&here()?).await };
    match command {
        Command::Audit(args) => args.run(&here()?).await,
        Command::Run(args) => args.run(&here()?).await,
        Command::Evolve(args) => args.run(&here()?).await,
        Command::Shrink(args) => args.run(&here()?).await,
        Command::Triggers(args) => args.run(&here()?).await,
        Command::Sleep(args) => args.run(&here()?).await,
        Command::Reword(args) => args.run(&here()?).await,
        Command::Eval(args) => args.run(&here()?).await,
        Command::Compare(args) => args.run(&here()?).await,
        Command::Bisect(args) => args.run(&here()?).await,
        Command::Matrix(args) => args.run(&here()?).await,
        Command::Judge(args) => args.run(&here()?).await,
        Command::Tasks(args) => args.run(&here()?).await,
        Command::Init(args) => args.run(&here()?),
        Command::Lint(args) => args.run(&here()?),
        Command::Trust(args) => args.run(&here()?),
        Command::Status(args) => args.run(&here()?).await,
        Command::Stop(args) => args.run(&here()?).await,
        Command::Log(args) => args.run(&here()?),
        Command::Show(args) => args.run(&here()?),
        Command::Diff(args) => args.run(&here()?),
        Command::Blame(args) => args.run(&here()?),
        Command::Report(args) => args.run(&here()?),
        Command::Adopt(args) => args.run(&here()?),
        Command::Review(args) => args.run(&here()?),
        Command::Reject(args) => args.run(&here()?),
        Command::Pin(args) => args.run(&here()?),
        Command::Rollback(args) => args.run(&here()?),
        Command::Undo(args) => args.run(&here()?),
        Command::Export(args) => args.run(&here()?),
        Command::Push(args) => args.run(&here()?),
        Command::Fetch(args) => args.run(&here()?),
        Command::Check(args) => args.run(&here()?),
        Command::Hook(args) => args.run(&here()?),
        Command::Harvest(args) => args.run(&here()?),
        Command::Schedule(args) => args.run(&here()?),
        Command::Cache(args) => args.run(&here()?),
        Command::Prune(args) => args.run(&here()?),
        Command::Purge(args) => args.run(&here()?),
        Command::Deinit(args) => args.run(&here()?),
        Command::Install(args) => args.run(&here()?, definition()),
        Command::Doctor(args) => Ok(args.run().await),
        Command::Mcp(args) => args.run(definition()).await,
        Command::Complete(args) => Ok(args.run(definition())),
    }
}
