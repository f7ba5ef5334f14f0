//! Which of the agents' transcripts are read.

use std::path::{Path, PathBuf};

use clap::builder::{PossibleValue, PossibleValuesParser};
use clap::{Arg, ArgMatches, Command, FromArgMatches};

use super::Context;
use crate::agents;
use crate::harvest::{Harvest, Scan, Search, Verdicts};
use crate::report;
use crate::store::git_path;

const MOST_TASKS: u32 = 5000;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Transcripts")]
pub struct Sources {
    /// The agents to read, or `all`
    #[arg(long, value_delimiter = ',', default_value = "all", value_parser = agent_names())]
    source: Vec<String>,
    /// The project whose sessions are read [default: this repository]
    #[arg(long, value_name = "FOLDER")]
    pub project: Option<PathBuf>,
    /// Whether to read that project's sessions, or those of all
    #[arg(long, default_value = "invoked", value_parser = ["invoked", "all"])]
    scope: String,
    /// How far back to read; 0 is all
    #[arg(long, value_name = "N", default_value_t = 72)]
    lookback_hours: u32,
    /// The most tasks to take, corrected ones first
    #[arg(long, value_name = "N", default_value_t = 40, value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_TASKS)))]
    pub max_tasks: u32,
    /// Read sessions that a script ran too
    #[arg(long)]
    include_headless: bool,
    #[command(flatten)]
    folders: Folders,
}

fn agent_names() -> PossibleValuesParser {
    let all = PossibleValue::new("all").alias("auto");
    PossibleValuesParser::new(agents::ALL.iter().map(|agent| PossibleValue::new(agent.name)).chain([all]))
}

/// Each agent's folder that a flag names, in the order of `agents::ALL`.
#[derive(Clone, Default)]
struct Folders(Vec<Option<PathBuf>>);

impl clap::Args for Folders {
    fn augment_args(command: Command) -> Command {
        command.args(agents::ALL.map(|agent| {
            Arg::new(agent.name)
                .long(format!("{}-home", agent.name))
                .value_name("FOLDER")
                .value_parser(clap::value_parser!(PathBuf))
                .help(format!("{}'s folder [default: {}]", agent.title, agent.usual_folder))
        }))
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Folders {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(agents::ALL.iter().map(|agent| matches.get_one(agent.name).cloned()).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|folders| *self = folders)
    }
}

impl Sources {
    /// This project's sessions of so many hours, with every agent.
    pub fn recent(lookback_hours: u32) -> Self {
        Self {
            source: vec!["all".into()],
            project: None,
            scope: "invoked".into(),
            lookback_hours,
            max_tasks: MOST_TASKS,
            include_headless: false,
            folders: Folders::default(),
        }
    }

    pub fn read(&self, context: &Context, verdicts: &Verdicts) -> Harvest {
        let places = &context.surroundings;
        let project = self
            .project
            .as_ref()
            .map_or(places.root.clone(), |it| dunce::canonicalize(it).unwrap_or(places.cwd.join(it)));
        let since = jiff::Timestamp::now().checked_sub(jiff::SignedDuration::from_hours(self.lookback_hours.into()));
        // Of a file outside this repository, nothing can be ruled out.
        let may_live_on = |file: &Path, line: &str| {
            let known = context.repo.as_ref().zip(git_path(&places.root, file));
            known.is_none_or(|(repo, path)| repo.offline(|| repo.any_branch_has(&path, line)).unwrap_or(true))
        };
        let checkouts = context.repo.as_ref().and_then(|repo| repo.checkouts().ok());
        let search = Search {
            worktrees: checkouts.filter(|all| all.contains(&project)).unwrap_or_default(),
            project: (self.scope != "all").then_some(project),
            since: since.ok().filter(|_| self.lookback_hours > 0),
            includes_headless: self.include_headless,
            most_tasks: self.max_tasks as usize,
            verdicts,
            may_live_on: &may_live_on,
        };
        let mut scan = Scan::new(&search);
        for (at, agent) in agents::ALL.iter().enumerate() {
            if self.source.iter().any(|it| it == agent.name || it == "all" || it == "auto") {
                let named = self.folders.0.get(at).cloned().flatten();
                named
                    .iter()
                    .filter(|it| !it.is_dir())
                    .for_each(|it| report::warn(&format!("{} is no folder", it.display())));
                scan.read(agent.name, |scan| (agent.read_transcripts)(&named.unwrap_or_else(agent.folder), scan));
            }
        }
        scan.finish()
    }
}

/// The repository's skills that are not among those that agents have loaded. A plugin's has a prefix in a transcript.
pub fn never_loaded<'n>(context: &Context, loaded: impl Iterator<Item = &'n String>) -> Vec<String> {
    let loaded: Vec<&str> = loaded.filter_map(|name| name.rsplit(':').next()).collect();
    let skills = context.skills_and_unreadable(None).map(|(skills, _)| skills).unwrap_or_default();
    let skills = skills.iter().filter(|it| it.is_folder() && !loaded.contains(&it.folder_name().as_str()));
    let names = skills.map(|it| it.name()).filter(|name| !loaded.contains(&name.as_str()));
    names.collect::<std::collections::BTreeSet<String>>().into_iter().collect()
}
