//! The program as a person runs it, against servers on loopback.

#[path = "../support/mod.rs"]
#[expect(dead_code, reason = "the benchmark uses the rest")]
mod support;

mod adopting;
#[cfg(unix)]
mod agents;
mod auditing;
mod batches;
mod candidates;
mod caps;
mod catalogue;
mod comparing;
mod deciding;
mod diagnosing;
mod discovery;
mod endpoints;
#[cfg(unix)]
mod evidence;
mod evolving;
mod fair_tasks;
mod faults;
mod first_look;
mod forecasting;
mod forgetting;
mod formats;
mod guarding;
mod images;
mod importing;
mod inputs;
mod installing;
mod interface;
mod judging;
mod keeping;
mod layouts;
mod measuring;
mod mining;
mod mishaps;
mod nights;
mod oddities;
mod owners_lines;
mod parts;
mod pooling;
mod providers;
mod reading;
mod real_agents;
mod recovery;
#[cfg(unix)]
mod reporting;
mod repositories;
mod results;
mod reviewing;
mod rewording;
mod rules;
#[cfg(target_os = "linux")]
mod sandboxing;
#[cfg(unix)]
mod saving;
mod scheduling;
mod scripted;
mod search;
mod secrets;
mod services;
mod serving;
mod sharing;
mod small_suites;
mod sources;
#[cfg(target_os = "linux")]
mod stopping;
mod training;
mod transcripts;
mod trusting;
mod unfinished;
#[cfg(unix)]
mod unmeasured;
mod unspoken;
mod vetting;
mod walkthrough;
mod watching;
