//! `git skillopt` trains the Markdown files that steer AI agents, and records the evidence in git.
//!
//! The command line is the interface, so this library exports only its entry point.
//! Data flows one way: `commands` to `app` to `engine` to `eval` to `model`.

mod agents;
mod app;
mod commands;
mod config;
mod engine;
mod error;
mod eval;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod git;
mod harvest;
mod history;
mod markdown;
mod model;
mod process;
mod record;
mod redact;
mod report;
mod schedule;
mod scripts;
mod skill;
mod stats;
mod store;
mod task_writer;
mod tasks;
mod text;
mod workspace;
mod yaml;

/// Runs the command that the process's arguments name, and returns its exit code.
pub fn main() -> std::process::ExitCode {
    commands::main()
}

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
