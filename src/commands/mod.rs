//! The command line. Each verb has a file that parses, calls and prints.

mod adopt;
mod base;
mod bisect;
mod blame;
mod cache;
mod check;
mod compare;
mod context;
mod deinit;
mod delivery;
mod diff;
mod eval;
mod evolve;
mod export;
mod harvest;
mod hook;
mod init;
mod inventory;
mod judge;
mod lint;
mod log;
mod matrix;
mod models;
mod pin;
mod prune;
mod purge;
mod reject;
mod report;
mod review;
mod revision;
mod rollback;
mod run;
mod schedule;
mod share;
mod show;
mod shrink;
mod sleep;
mod status;
mod tasks;
mod train;
mod triggers;
mod trust;
mod undo;

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use serde_json::json;

use crate::error::{Error, Result};
use crate::report::{error as print_error, print_json};
use context::Context;

/// Train the Markdown files that steer AI agents, and keep the evidence in git.
#[derive(Parser)]
#[command(name = "git-skillopt", bin_name = "git skillopt", version, max_term_width = 110)]
#[command(after_help = "SKILL is a name, a folder or a file. It can be left out where there is only one.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as one JSON object
    #[arg(long, global = true, help_heading = "Output", display_order = 100)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Lint(lint::Args),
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
    Log(log::Args),
    Show(show::Args),
    Diff(diff::Args),
    Blame(blame::Args),
    Report(report::Args),
    Adopt(adopt::Args),
    Review(review::Args),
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
}

/// The exit code of a check that ran and failed.
const CHECK_FAILED: u8 = 1;

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|mistake| {
        if mistake.use_stderr() && std::env::args_os().any(|arg| arg == "--json") {
            let message = mistake.to_string();
            let error = Error::usage(message.lines().next().unwrap_or_default().trim_start_matches("error: "));
            print_json(&json!({"error": error}));
        }
        mistake.exit()
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|cause| Error::storage(format!("cannot start: {cause}")));
    runtime.and_then(|runtime| runtime.block_on(dispatch(cli.command, cli.json))).unwrap_or_else(|error| {
        print_error(&error);
        if cli.json {
            print_json(&json!({"error": error}));
        }
        error.exit_code().into()
    })
}

async fn dispatch(command: Command, json: bool) -> Result<ExitCode> {
    let context = &Context::new(json)?;
    match command {
        Command::Lint(args) => return args.run(context),
        Command::Tasks(args) => return args.run(context).await,
        Command::Sleep(args) => return args.run(context).await,
        Command::Run(args) => return args.run(context).await,
        Command::Evolve(args) => return args.run(context).await,
        Command::Judge(args) => return args.run(context).await,
        Command::Shrink(args) => return args.run(context).await,
        Command::Triggers(args) => return args.run(context).await,
        Command::Bisect(args) => return args.run(context).await,
        Command::Matrix(args) => return args.run(context).await,
        Command::Eval(args) => return args.run(context).await,
        Command::Compare(args) => return args.run(context).await,
        Command::Push(args) => return args.run(context),
        Command::Fetch(args) => return args.run(context),
        Command::Check(args) => return args.run(context),
        Command::Init(args) => args.run(context)?,
        Command::Trust(args) => args.run(context)?,
        Command::Status(args) => args.run(context)?,
        Command::Log(args) => args.run(context)?,
        Command::Show(args) => args.run(context)?,
        Command::Diff(args) => args.run(context)?,
        Command::Report(args) => args.run(context)?,
        Command::Adopt(args) => args.run(context)?,
        Command::Export(args) => args.run(context)?,
        Command::Blame(args) => args.run(context)?,
        Command::Review(args) => args.run(context)?,
        Command::Reject(args) => args.run(context)?,
        Command::Pin(args) => args.run(context)?,
        Command::Rollback(args) => args.run(context)?,
        Command::Undo(args) => args.run(context)?,
        Command::Hook(args) => args.run(context)?,
        Command::Harvest(args) => args.run(context)?,
        Command::Schedule(args) => args.run(context)?,
        Command::Cache(args) => args.run(context)?,
        Command::Prune(args) => args.run(context)?,
        Command::Purge(args) => args.run(context)?,
        Command::Deinit(args) => args.run(context)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn exit_code(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { CHECK_FAILED.into() }
}
