//! What a command asks to have trained.

use std::collections::BTreeMap;
use std::path::PathBuf;

use crate::app::models::{self, Models};
use crate::app::{Context, Subject};
use crate::config::Config;
use crate::error::Result;
use crate::eval::Caps;
use crate::record::{Method, Prompt, Rewording};
use crate::tasks::Task;

#[derive(Clone, Default, clap::Args)]
pub struct TrainFlags {
    /// Print the splits, the likely cost and time, and who would pay, and call nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Go on with the unfinished run, inside its original caps
    #[arg(long, conflicts_with = "dry_run")]
    pub resume: bool,
    /// Close the unfinished run, and begin a new one from what it had found
    #[arg(long, conflicts_with_all = ["dry_run", "resume"])]
    pub restart: bool,
    /// Learn from the sealed tasks too. The result stays unconfirmed, and only new tasks can confirm a later one
    #[arg(long, conflicts_with = "resume")]
    pub unseal: bool,
    /// Start from `best`, a pin, a run or a commit [default: the unconfirmed proposal, or else best]
    #[arg(long, value_name = "REV")]
    pub from: Option<String>,
}

/// What a run learns from, which also decides its method.
pub enum Input {
    /// The skill's own task file.
    TaskFile,
    /// The prompts that a person wrote, if any, and the language of the report.
    Prompts {
        written: Vec<Prompt>,
        language: Option<String>,
    },
    Night {
        tasks: Vec<Task>,
        file: PathBuf,
        is_rehearsal: bool,
    },
    /// The task file, to cut the skill down on.
    Cuts {
        margin: f64,
        cuts_untested: bool,
    },
    Triggers {
        tasks: Vec<Task>,
        file: PathBuf,
        catalogue: BTreeMap<String, String>,
    },
    /// A person's own words, to measure on the task file.
    Rewording(Rewording),
}

impl Input {
    /// `configured` is the method that the settings ask of `run`.
    pub fn method(&self, configured: Method) -> Method {
        match *self {
            Self::TaskFile => configured,
            Self::Triggers { .. } => Method::Run,
            Self::Rewording(_) => Method::Reword,
            Self::Prompts { ref written, ref language } => {
                Method::Evolve { pool: written.clone(), language: language.clone() }
            }
            Self::Night { is_rehearsal, .. } => Method::Sleep { is_rehearsal },
            Self::Cuts { margin, cuts_untested } => Method::Shrink { margin, cuts_untested },
        }
    }

    pub fn is_night(&self) -> bool {
        matches!(self, Self::Night { .. })
    }
}

pub struct TrainRequest<'a> {
    pub context: &'a Context,
    pub subject: &'a Subject,
    pub config: Config,
    pub flags: TrainFlags,
    pub input: Input,
    /// This skill's share of a budget for several.
    pub ceiling: Option<Caps>,
}

impl TrainRequest<'_> {
    pub(super) async fn models_and_tasks(&self) -> Result<(Models, Vec<Task>)> {
        match &self.input {
            Input::TaskFile | Input::Cuts { .. } | Input::Rewording(_) => {
                Models::for_tasks(&self.config, true, self.context.tasks(self.subject, &self.config)?).await
            }
            Input::Night { tasks, file, .. } | Input::Triggers { tasks, file, .. } => {
                Models::for_tasks(&self.config, true, (file.clone(), tasks.clone())).await
            }
            Input::Prompts { .. } => {
                let specs = models::choose(&self.config, true, true).await?;
                Ok((Models::new(&self.config, specs, self.subject.skill.task_file())?, Vec::new()))
            }
        }
    }
}
