//! The program as a person runs it, against servers on loopback.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the benchmark uses the rest")]
mod support;

mod adopting;
mod batches;
mod caps;
mod comparing;
mod deciding;
mod endpoints;
mod forgetting;
mod formats;
mod guarding;
mod inputs;
mod layouts;
mod measuring;
mod providers;
mod reading;
mod recovery;
mod reviewing;
mod scripted;
mod search;
mod sharing;
mod training;
mod vetting;
mod walkthrough;
