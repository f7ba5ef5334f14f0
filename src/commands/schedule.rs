use serde_json::json;

use super::output::Output;
use crate::app::Context;
use crate::app::schedule::{self, ScheduleRequest};
use crate::app::sleep::SleepOptions;
use crate::error::Result;
use crate::report::{self};
use crate::schedule::{NightlyJob, Scheduler};
use crate::text::quoted;

const OWN_FLAGS: [&str; 3] = ["--hour", "--minute", "--scheduler"];

/// Run `sleep` here every night, with any of its flags
#[derive(clap::Args)]
pub struct Args {
    /// What to do
    #[arg(value_enum, default_value_t)]
    action: Action,
    /// The hour, in local time
    #[arg(long, value_name = "H", default_value_t = 3, value_parser = clap::value_parser!(u8).range(0..24))]
    hour: u8,
    /// The minute
    #[arg(long, value_name = "M", default_value_t = 17, value_parser = clap::value_parser!(u8).range(0..60))]
    minute: u8,
    /// What runs it [default: the system's own]
    #[arg(long)]
    scheduler: Option<Scheduler>,
    #[command(flatten)]
    _sleep: SleepOptions,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Action {
    #[default]
    Install,
    /// The nights of every repository
    List,
    Remove,
}

fn describe(job: &NightlyJob) -> String {
    let scheduler = job.scheduler.map(|it| it.to_string()).unwrap_or_default();
    let words = job.command[1..].iter().map(|word| quoted(word));
    let words = words.collect::<Vec<String>>().join(" ");
    format!("{:02}:{:02} by {scheduler}, in {}: git skillopt {words}", job.hour, job.minute, job.folder.display())
}

impl Args {
    pub fn run(self, context: &Context) -> Result<Output> {
        Ok(match self.action {
            Action::Install => {
                let Self { hour, minute, scheduler, .. } = self;
                installed(
                    context,
                    &ScheduleRequest { hour, minute, scheduler, flags: sleeps_words() }.install(context)?,
                )
            }
            Action::Remove => {
                let is_removed = schedule::remove(context)?;
                let text = if is_removed { "removed" } else { "nothing is scheduled here" };
                Output::new(&json!({"removed": is_removed}), text.to_owned())
            }
            Action::List => {
                let jobs = schedule::list()?;
                let lines: Vec<String> = jobs.iter().map(describe).collect();
                let text = if jobs.is_empty() { "nothing is scheduled".into() } else { lines.join("\n") };
                Output::new(&json!({"jobs": jobs}), text)
            }
        })
    }
}

fn installed(context: &Context, job: &NightlyJob) -> Output {
    let text = if job.scheduler.is_some() {
        report::note(
            "API keys are not carried into the night; an agent's login, a local model and a `key_command` need none",
        );
        format!("every night at {}\nits log is {}", describe(job), context.shown(&job.log))
    } else {
        report::note("this system has no scheduler that could be used; this is the line for a crontab:");
        job.cron_line()
    };
    Output::new(job, text).and(&json!({"installed": job.scheduler.is_some(), "line": job.cron_line()}))
}

/// The command line, less what is this command's own. Clap has checked the rest as flags of `sleep`.
fn sleeps_words() -> Vec<String> {
    let all = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    let mut typed = all.skip_while(|word| word != "schedule").skip(1);
    let mut words = Vec::new();
    while let Some(word) = typed.next() {
        match word.split('=').next().unwrap_or_default() {
            _ if OWN_FLAGS.contains(&word.as_str()) => _ = typed.next(),
            flag if OWN_FLAGS.contains(&flag) || flag == "--json" || (flag == "install" && words.is_empty()) => {}
            _ => words.push(word),
        }
    }
    words
}
