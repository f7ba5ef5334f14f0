//! `git skillopt` trains the Markdown files that steer AI agents, and records the evidence in git.
//!
//! The command line is the interface, so this library exports only its entry point.
//! Data flows one way: `commands` to `app` to `engine` to `eval` to `model`.

mod agents;
mod app;
mod audit;
mod commands;
mod config;
mod engine;
mod error;
mod eval;
mod folders;
mod forecast;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod harvest;
mod history;
mod listing;
mod markdown;
mod model;
mod private_files;
mod process;
mod record;
mod redact;
mod report;
mod sandbox;
mod schedule;
mod scripts;
mod skill;
mod stats;
mod store;
mod tasks;
mod text;
mod workspace;
mod yaml;

/// Runs the command that the process's arguments name, and returns its exit code.
pub fn main() -> std::process::ExitCode {
    let words: Vec<std::ffi::OsString> = std::env::args_os().skip(1).collect();
    // On the way to a rollout's program, we start ourselves to supervise it and to confine it.
    match words.first().and_then(|first| first.to_str()) {
        #[cfg(unix)]
        Some(process::supervisor::ARGUMENT) => process::exit_code(process::supervisor::run(&words[1..])),
        Some(sandbox::ARGUMENT) => process::exit_code(sandbox::enter(&words[1..])),
        _ => commands::main(),
    }
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
