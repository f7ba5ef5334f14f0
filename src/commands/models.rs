//! What every command that calls a model does first: choose the models, check trust, and connect.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use tokio::task::JoinHandle;

use super::context::Subject;
use crate::config::{self, Config, Grant, Trust};
use crate::error::{Error, Result};
use crate::eval::{Budget, Cache, Caller, Caps, Evaluator, Halt, Interrupt, Journal, Role};
use crate::model::{self, Spec};
use crate::report::{self, Progress};
use crate::store::{Pace, Store};
use crate::tasks::Task;

pub type Specs = BTreeMap<Role, Spec>;

const MOST_GRANTS_LISTED: usize = 5;

thread_local! {
    static LISTENER: Cell<Option<JoinHandle<()>>> = const { Cell::new(None) };
}

pub async fn choose(config: &Config, trains: bool, tasks: &[Task]) -> Result<Specs> {
    if let Some(models) = config.models(trains, tasks.iter().any(|task| task.rubric.is_some())) {
        return config.specs(&models);
    }
    let mut error = Error::usage("no model is named to do the tasks");
    error.hints = model::detect().await;
    if error.hints.is_empty() {
        error = error.hint("found no API key and no running Ollama on this machine").hint(
            "start Ollama and use --model ollama:NAME, or set OPENAI_API_KEY or ANTHROPIC_API_KEY \
             and use --model openai:NAME or anthropic:NAME",
        );
    }
    Err(error)
}

pub fn ensure_trusted<'a>(
    subject: &Subject,
    config: &Config,
    specs: &Specs,
    tasks: impl Iterator<Item = &'a Task>,
    evals: &Path,
) -> Result<()> {
    let mut needed: Vec<Grant> = specs.values().filter_map(|spec| config.endpoints.get(&spec.label)).cloned().collect();
    needed.sort();
    needed.dedup();
    needed.extend(Grant::commands(tasks, evals));
    if !needed.is_empty() {
        let trust = Trust::new(&config::data_folder()?, &subject.store.repo.common_dir);
        needed.retain(|grant| !trust.covers(grant));
    }
    if needed.is_empty() {
        return Ok(());
    }
    let listed: String =
        needed.iter().take(MOST_GRANTS_LISTED).map(|grant| format!("\n  {}", grant.description)).collect();
    let more = if needed.len() > MOST_GRANTS_LISTED { "\n  and more" } else { "" };
    let named = config
        .measuring
        .tasks
        .as_ref()
        .map(|file| format!(" --tasks {}", crate::text::quoted(&file.to_string_lossy())));
    Err(Error::usage(format!("this repository's files name things that you have not trusted:{listed}{more}")).hint(
        format!(
            "read them, then run `git skillopt trust {}{}`, or pass --trust for this once",
            subject.argument,
            named.unwrap_or_default()
        ),
    ))
}

pub struct Connection<'a> {
    pub store: &'a Store,
    pub specs: &'a Specs,
    pub caps: Caps,
    pub pace: Pace,
    pub reply_limit: Option<u64>,
    pub evals: &'a Path,
    pub journal: Journal,
}

impl Connection<'_> {
    pub fn open(self) -> Result<(Evaluator, Progress)> {
        let Self { store, specs, caps, pace, reply_limit, evals, journal } = self;
        let (progress, interrupt) = (Progress::new(caps.calls, journal.spent), Interrupt::default());
        // Only the latest connection listens, or a command with several would answer Ctrl-C for each.
        LISTENER
            .replace(Some(tokio::spawn(stop_on_ctrl_c(interrupt.clone(), progress.clone()))))
            .inspect(JoinHandle::abort);
        let books = (Budget::new(caps, journal.spent), journal, Cache::new(Store::cache_folder(&store.repo)));
        let meter = progress.clone();
        let caller = Caller::new(specs, books, pace.patience, interrupt, Box::new(move |spent| meter.spend(spent)))?;
        let check_timeout = pace.patience.timeout;
        Ok((Evaluator { caller, jobs: pace.jobs, reply_limit, evals: evals.to_owned(), check_timeout }, progress))
    }
}

/// Why a measurement has no score.
pub fn unfinished(halt: Halt) -> Error {
    match halt {
        Halt::Error(error) => error,
        Halt::Cap(cap) => {
            Error::unmeasured(format!("{} was reached before every task had run, so there is no score", cap.flag()))
                .hint("run it again, with a higher cap if need be; the replies so far are cached")
        }
    }
}

pub fn warn_of_mix(evaluator: &Evaluator) {
    let served = evaluator.caller.served_by(Role::Target);
    if served.len() > 1 {
        report::warn(&format!(
            "several models answered for the target, so scores may not compare: {}",
            served.join(", ")
        ));
    }
}

async fn stop_on_ctrl_c(interrupt: Interrupt, progress: Progress) {
    if tokio::signal::ctrl_c().await.is_ok() {
        interrupt.raise();
        progress.say("stopping once the calls in flight have ended; press Ctrl-C again to stop at once");
        if tokio::signal::ctrl_c().await.is_ok() {
            progress.finish();
            std::process::exit(Error::interrupted().exit_code().into());
        }
    }
}
