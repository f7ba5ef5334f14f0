//! The program as a person runs it, against servers on loopback.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the benchmark uses the rest")]
mod support;

mod adopting;
mod caps;
mod endpoints;
mod formats;
mod inputs;
mod measuring;
mod providers;
mod reading;
mod recovery;
mod scripted;
mod search;
mod training;
mod vetting;
