//! What each command does. A function here takes plain values and returns a typed result, which `commands` prints.
//!
//! It may warn and show progress on stderr, and prints no result.

pub mod adopt;
pub mod audit;
mod base;
pub mod batch;
pub mod bisect;
pub mod blame;
pub mod catalogue;
pub mod check;
pub mod compare;
mod context;
pub mod deinit;
pub mod delivery;
pub mod diff;
pub mod doctor;
pub mod eval;
pub mod evolve;
pub mod export;
pub mod harvest;
pub mod hook;
pub mod init;
pub mod install;
pub mod inventory;
pub mod judge;
pub mod matrix;
mod measurement;
pub mod models;
pub mod overview;
pub mod pairs;
pub mod pin;
mod placeholders;
mod project;
pub mod prune;
pub mod quote;
pub mod reject;
pub mod report;
pub mod review;
pub mod revision;
pub mod reword;
pub mod rollback;
pub mod schedule;
pub mod share;
pub mod shrink;
pub mod sleep;
pub mod status;
mod subject;
pub mod tasks;
pub mod train;
pub mod transcripts;
pub mod triggers;
pub mod trust;
pub mod undo;

pub use context::Context;
pub use subject::{AGENT_CALLS, Subject};
