//! Starting a command in the background, and following or stopping one that runs elsewhere.

use std::process::Stdio;
use std::rc::Rc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::Context;
use crate::error::{AtPath, Error, Result};
use crate::git::Repo;
use crate::private_files::{create_folder, creating};
use crate::process;
use crate::report::{self, Progress};
use crate::store::{Invocation, InvocationFiles, RunRecord};

const POLL: Duration = Duration::from_millis(50);
/// Long enough for bad input to show, and far below any client's time-out.
const LONGEST_START: Duration = Duration::from_secs(10);
/// Calls in flight are waited for, and one may take minutes.
const LONGEST_STOP: Duration = Duration::from_secs(30);

/// Which commands are meant. With neither, all are.
#[derive(Default, clap::Args)]
pub struct Selection {
    /// A name, a folder or a file [default: every skill]
    pub skill: Option<String>,
    /// Only the command with this id, which --detach printed
    #[arg(long)]
    pub id: Option<String>,
}

impl Selection {
    /// The latest first.
    pub fn find(&self, context: &Context) -> Result<Vec<Invocation>> {
        let subject = self.skill.as_deref().map(|skill| context.subject(Some(skill))).transpose()?;
        let repo: Option<&Rc<Repo>> = subject.as_ref().map(|it| &it.store.repo).or(context.repo.as_ref());
        let mut all = repo.map(|repo| Invocation::all(repo)).unwrap_or_default();
        all.retain(|it| subject.as_ref().zip(it.skill()).is_none_or(|(subject, own)| subject.store.name == own));
        let Some(id) = &self.id else { return Ok(all) };
        all.retain(|it| it.id == *id || it.run() == Some(id));
        match all.is_empty() {
            true => Err(Error::usage(format!("no command here has the id \"{id}\""))
                .hint("`git skillopt status` lists those that are running, and `git skillopt log` every run")),
            false => Ok(all),
        }
    }
}

/// Prints the lines of a command's log as they come.
#[derive(Default)]
struct LogReader {
    shown: usize,
}

impl LogReader {
    fn relay(&mut self, files: &InvocationFiles, say: impl Fn(&str)) {
        let log = std::fs::read_to_string(files.log()).unwrap_or_default();
        let whole = log.get(self.shown..log.rfind('\n').map_or(0, |end| end + 1)).unwrap_or_default();
        whole.lines().for_each(say);
        self.shown += whole.len();
    }
}

/// Starts this same command line again with no terminal, and waits until it is at work or has ended.
pub async fn start(repo: &Repo) -> Result<Invocation> {
    Invocation::tidy(repo);
    let files = InvocationFiles::new(repo, &RunRecord::new_id(jiff::Timestamp::now()));
    let path = files.log();
    let log = path.parent().map_or(Ok(()), create_folder).and_then(|()| creating().append(true).open(&path));
    let mut command = tokio::process::Command::new(process::own_program().reading(&path)?);
    let stdin = if std::env::var_os(process::LIFELINE).is_some() { Stdio::inherit() } else { Stdio::null() };
    command.args(std::env::args_os().skip(1)).env(process::BACKGROUND, &files.0);
    command.stdin(stdin).stdout(Stdio::null()).stderr(log.writing(&path)?);
    let cannot_start = |cause: &dyn std::fmt::Display| {
        Error::storage(format!("the command did not start in the background: {cause}")).hint("leave out --detach")
    };
    let mut child = process::detached(command).map_err(|cause| cannot_start(&cause))?;
    let deadline = Instant::now() + LONGEST_START;
    let started = loop {
        let has_ended = !matches!(child.try_wait(), Ok(None));
        match files.read() {
            // The log is whole only once the process has ended.
            Some(it) if has_ended || (it.is_running && (it.progress.is_some() || Instant::now() > deadline)) => {
                break Ok(it);
            }
            None if has_ended => break Err(cannot_start(&"it ended at once")),
            _ => sleep(POLL).await,
        }
    };
    LogReader::default().relay(&files, report::note);
    started
}

/// Shows a command's progress until it ends or the time is up. Returns its last record, if it leaves one.
pub async fn follow(invocation: &Invocation, longest: Option<Duration>) -> Option<Invocation> {
    let began = Instant::now();
    let progress = Progress::new();
    let mut log = LogReader::default();
    loop {
        let now = invocation.files.read();
        log.relay(&invocation.files, |line| progress.say(line));
        match now.as_ref().filter(|it| it.is_running && longest.is_none_or(|longest| began.elapsed() < longest)) {
            // The log of one in the background has such lines already.
            Some(it) if it.is_background && progress.is_hidden() => {}
            Some(it) => it.progress.iter().for_each(|record| progress.show(record)),
            None => {
                progress.finish();
                return now;
            }
        }
        sleep(4 * POLL).await;
    }
}

/// Stops the one running command of some, as Ctrl-C would. Returns it, and whether it has ended yet.
pub async fn stop(mut found: Vec<Invocation>) -> Result<Option<(Invocation, bool)>> {
    found.retain(|it| it.is_running);
    if found.len() > 1 {
        let named =
            found.iter().map(|it| format!("`git skillopt stop --id {}` stops {}", it.id, report::progress::name(it)));
        return Err(named.fold(Error::usage("several commands are running"), Error::hint));
    }
    let Some(invocation) = found.pop() else { return Ok(None) };
    let request = invocation.files.stop_request();
    creating().append(true).open(&request).writing(&request)?;
    let deadline = Instant::now() + LONGEST_STOP;
    let is_running = || invocation.files.read().is_some_and(|it| it.is_running);
    while is_running() && Instant::now() < deadline {
        sleep(POLL).await;
    }
    let has_ended = !is_running();
    Ok(Some((invocation.files.read().unwrap_or(invocation), has_ended)))
}
