//! The nightly job of each repository.

use std::path::PathBuf;

use super::Context;
use crate::config;
use crate::error::{AtPath, Error, Result};
use crate::schedule::{NightlyJob, Scheduler};
use crate::store::{self, Store};
use crate::text::digest;

const LONGEST_CRON_LINE: usize = 998;

pub struct ScheduleRequest {
    pub hour: u8,
    pub minute: u8,
    /// None is the system's own.
    pub scheduler: Option<Scheduler>,
    /// The flags of `sleep`.
    pub flags: Vec<String>,
}

fn registry() -> Result<PathBuf> {
    Ok(config::data_folder()?.join("schedules"))
}

fn name(context: &Context) -> String {
    format!("git-skillopt-{}", &digest(&context.surroundings.root.to_string_lossy())[..12])
}

/// Takes this repository's job out of its scheduler, and says whether there was one.
pub fn remove(context: &Context) -> Result<bool> {
    let file = registry()?.join(name(context));
    let Some(job) = store::load::<NightlyJob>(&file)? else { return Ok(false) };
    job.remove()?;
    std::fs::remove_file(&file).writing(&file).map(|()| true)
}

pub fn list() -> Result<Vec<NightlyJob>> {
    crate::workspace::walk(&registry()?).flatten().filter_map(|file| store::load(&file).transpose()).collect()
}

impl ScheduleRequest {
    /// A job that has no scheduler is not installed.
    pub fn install(self, context: &Context) -> Result<NightlyJob> {
        let local = Store::local_folder(context.repository()?);
        let program = std::env::current_exe().reading(&context.surroundings.cwd)?;
        crate::private_files::create_folder(&local).writing(&local)?;
        let names = ["PATH"].into_iter().chain(config::setting_variables());
        let carried = names.filter_map(|name| Some((name.to_owned(), std::env::var(name).ok()?)));
        // A proxy's address may have a password in it.
        let carried = carried.filter(|(_, value)| !crate::redact::holds_secret(value));
        let job = NightlyJob {
            name: name(context),
            folder: context.surroundings.cwd.clone(),
            hour: self.hour,
            minute: self.minute,
            command: [program.to_string_lossy().into_owned(), "sleep".into()].into_iter().chain(self.flags).collect(),
            environment: carried.collect(),
            log: local.join("sleep.log"),
            scheduler: self.scheduler.or_else(Scheduler::find),
        };
        if job.cron_line().contains(char::is_control) {
            return Err(
                Error::usage("a path or a flag has a line break, which no scheduler can hold").hint("rename it")
            );
        }
        if job.scheduler == Some(Scheduler::Cron) && job.cron_line().len() > LONGEST_CRON_LINE {
            return Err(Error::usage(format!(
                "the night's line is over the {LONGEST_CRON_LINE} characters that cron takes"
            ))
            .hint("run this with a shorter PATH, or move flags into the config"));
        }
        if job.scheduler.is_some() {
            remove(context)?;
            job.install()?;
            store::save(&registry()?.join(&job.name), &job)?;
        }
        Ok(job)
    }
}
