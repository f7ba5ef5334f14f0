//! Every setting, once. A field is a flag and a config key, and its doc comment is the help.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::eval::Metric;
use crate::model::Access;
use crate::record::{GateRule, Goal, ProposerKind, Schedule};

/// The settings that add to the sandbox. What flags and both config files list all counts.
pub const PATH_LISTS: [&str; 3] = ["sandbox_read", "sandbox_write", "setup_read"];
pub const VARIABLE_LISTS: [&str; 2] = ["sandbox_env", "setup_env"];
/// The switches that let more out of the sandbox or the clone.
pub const OPENING_SWITCHES: [&str; 3] = ["sandbox_network", "no_sandbox", "share_excerpts"];

/// The settings of every command that calls a model.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct Measuring {
    /// The task file, or a folder of articles [default: evals/tasks.jsonl beside the skill]
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub tasks: Option<PathBuf>,
    /// Private house rules for the target and the judge, which stay out of the skill and of git
    #[arg(long, value_name = "FILE", help_heading = "Inputs")]
    pub profile: Option<PathBuf>,
    /// Put a part of each rollout's prompt, reply, diff and check output into git [default: only its scores]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Inputs")]
    pub share_excerpts: Option<bool>,
    /// Use the repository's commands and endpoints this once, without `git skillopt trust`
    #[arg(long, help_heading = "Inputs")]
    #[serde(skip)]
    pub trust: bool,

    /// The model for every role. An agent: claude, codex, copilot, gemini, cursor, opencode or pi. An API: openai:NAME,
    /// anthropic:NAME, ollama:NAME, google:NAME, openrouter:NAME, azure:NAME, bedrock:NAME, vertex:NAME or responses:NAME.
    /// Or cmd:PROGRAM, or an alias
    #[arg(long, value_name = "M", help_heading = "Models")]
    pub model: Option<String>,
    /// The model that does the tasks. With several, a run trains for the first, and may regress on none
    #[arg(long = "target", value_name = "M", help_heading = "Models")]
    #[serde(default)]
    pub targets: Vec<String>,
    #[arg(skip)]
    pub target: Option<String>,
    /// The model that proposes edits [default: the target]
    #[arg(long, value_name = "M", help_heading = "Models")]
    pub optimizer: Option<String>,
    /// The model that scores rubrics [default: the optimizer]
    #[arg(long, value_name = "M", help_heading = "Models")]
    pub judge: Option<String>,
    /// A stronger model to ask when the run stalls
    #[arg(long, value_name = "M", help_heading = "Models")]
    pub oracle: Option<String>,
    /// Cut the target's replies here, and score them as they stand
    #[arg(long, value_name = "N", help_heading = "Models")]
    pub max_reply_tokens: Option<u64>,
    /// Calls at a time [default: 8, 4 with a program, or 1 with Ollama]
    #[arg(long, short, value_name = "N", help_heading = "Models")]
    pub jobs: Option<usize>,
    /// Further tries of a call that fails for a moment [default: 5]
    #[arg(long, value_name = "N", help_heading = "Models")]
    pub retries: Option<usize>,
    /// How long a call or a check's command may take [default: 5m, or 10m with a program or Ollama]
    #[arg(long, value_name = "TIME", help_heading = "Models")]
    pub timeout: Option<Loose>,

    /// What an agent may do [default: shell; with --no-sandbox, read, or write for a task that checks its files]
    #[arg(long, help_heading = "Sandbox")]
    pub allow: Option<Access>,
    /// Let checks, setups and agents read this file or folder too
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    pub sandbox_read: Option<Vec<PathBuf>>,
    /// Let them write to this file or folder too
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    pub sandbox_write: Option<Vec<PathBuf>>,
    /// Give them this variable too; NAME* stands for all that start so
    #[arg(long, value_name = "NAME", help_heading = "Sandbox")]
    pub sandbox_env: Option<Vec<String>>,
    /// Give every check and hidden test the network [default: only loopback]
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Sandbox")]
    pub sandbox_network: Option<bool>,
    /// Let setups alone read this file or folder, such as ~/.npmrc
    #[arg(long, value_name = "PATH", help_heading = "Sandbox")]
    pub setup_read: Option<Vec<PathBuf>>,
    /// Give setups alone this variable, such as NPM_TOKEN
    #[arg(long, value_name = "NAME", help_heading = "Sandbox")]
    pub setup_env: Option<Vec<String>>,
    /// Run checks, setups and agents as you, with your files and your network
    #[arg(long, num_args = 0, default_missing_value = "true", help_heading = "Sandbox")]
    pub no_sandbox: Option<bool>,
    /// A command of yours to put before each rollout's program and checks; {workspace} and {home} are its folders
    #[arg(long, value_name = "COMMAND", help_heading = "Sandbox")]
    pub wrap: Option<String>,

    /// Calls in all, retries and judges included [default: 1000]
    #[arg(long, value_name = "N", help_heading = "Caps")]
    pub max_calls: Option<u64>,
    /// Tokens in all, read and written
    #[arg(long, value_name = "N", help_heading = "Caps")]
    pub max_tokens: Option<u64>,
    /// Dollars in all
    #[arg(long, value_name = "USD", help_heading = "Caps")]
    pub max_cost: Option<f64>,
    /// Time in all, such as 30m or 8h
    #[arg(long, value_name = "TIME", help_heading = "Caps")]
    pub max_time: Option<Loose>,
    /// At a terminal, do not ask before spending over $3 with no --max-cost
    #[arg(long, short, help_heading = "Caps")]
    #[serde(skip)]
    pub yes: bool,
    /// The most that the cache of replies may take on disk, such as 500MB [default: 1GiB]
    #[arg(long, value_name = "SIZE", help_heading = "Caps")]
    pub cache_size: Option<Loose>,

    /// How a task is scored [default: hard]
    #[arg(long, help_heading = "Scoring")]
    pub metric: Option<Metric>,
    /// Samples to average for each task [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scoring")]
    pub repeats: Option<usize>,
    /// Samples of the judge to average for each output [default: 1]
    #[arg(long, value_name = "N", help_heading = "Scoring")]
    pub judge_samples: Option<usize>,
    /// Sets the order in which tasks are tried [default: 0]
    #[arg(long, value_name = "N", help_heading = "Scoring")]
    pub seed: Option<u64>,
}

/// The settings of the search.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
#[command(next_help_heading = "Search")]
pub struct Training {
    /// Stop after so many rounds; `overnight` stops after 8 hours [default: at convergence or a cap]
    #[arg(long, value_name = "N|overnight")]
    pub rounds: Option<Loose>,
    /// Only `run` has flags for these two.
    #[arg(skip)]
    pub goal: Option<Goal>,
    #[arg(skip)]
    pub margin: Option<usize>,
    /// What it takes to move `best` [default: confirm]
    #[arg(long)]
    pub gate: Option<GateRule>,
    /// What you want the optimizer to know: the aim, the style, what to leave alone
    #[arg(long, value_name = "TEXT")]
    pub brief: Option<String>,
    /// How the optimizer is asked for edits [default: auto]
    #[arg(long)]
    pub proposer: Option<ProposerKind>,
    /// The tokens that the optimizer can read, which decides how much it is shown [default: 64000, or 4096 with Ollama]
    #[arg(long, value_name = "N")]
    pub window: Option<u64>,
    /// The most edits that a candidate may make [default: 24]
    #[arg(long, value_name = "N")]
    pub learning_rate: Option<usize>,
    /// How the learning rate falls over the run [default: constant]
    #[arg(long)]
    pub schedule: Option<Schedule>,
    /// How many edits of a candidate may go on from the screen to the race [default: 24]
    #[arg(long, value_name = "K")]
    pub top_k: Option<usize>,
    /// How far an edit's own failures must move in the screen, from 0 to 1 [default: 0.25]
    #[arg(long, value_name = "SHARE")]
    pub floor: Option<f64>,
    /// Rounds between slow updates [default: 3]
    #[arg(long, value_name = "N")]
    pub epoch: Option<usize>,
    /// Rounds without a winner before the oracle is asked or the run stops [default: 8]
    #[arg(long, value_name = "N")]
    pub stall: Option<usize>,
    /// The most that one edit may add or remove [default: 16000]
    #[arg(long, value_name = "N")]
    pub max_edit_bytes: Option<usize>,
    /// The size in bytes that every candidate must keep within
    #[arg(long, value_name = "N")]
    pub max_size: Option<usize>,
    /// Let edits change the skill's scripts too
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub scripts: Option<bool>,
}

/// The settings of `check`.
#[derive(Clone, Debug, Default, clap::Args, Serialize, Deserialize)]
pub struct Guarding {
    /// Make a changed skill that no run or comparison has measured an error [default: a warning]
    #[arg(long, num_args = 0, default_missing_value = "true")]
    pub require_evidence: Option<bool>,
    /// The characters of descriptions that an agent lists.
    #[arg(skip)]
    pub description_limit: Option<usize>,
}

/// A value that a config may give as a number or as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or a text")]
pub enum Loose {
    Number(u64),
    Text(String),
}

impl From<String> for Loose {
    fn from(text: String) -> Self {
        text.parse().map_or(Self::Text(text), Self::Number)
    }
}
