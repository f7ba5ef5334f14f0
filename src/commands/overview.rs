//! `git skillopt` with no command.

use super::output::Output;
use super::status;
use crate::app::Context;
use crate::app::overview::{self, Commits, LOOKBACK_DAYS, Overview, Suggestion};
use crate::error::Result;
use crate::text::count;

const MOST_FILES: usize = 5;

pub async fn run(context: &Context) -> Result<Output> {
    if overview::has_records(context)? {
        return status::Args::default().run(context).await;
    }
    let overview = overview::look(context).await?;
    let Overview { files, agents, other_models, history, transcripts, stale, next, also } = &overview;

    let mut listed: Vec<String> =
        files.iter().take(MOST_FILES).map(|it| format!("{}: {}", it.file, it.summary())).collect();
    listed.extend(
        (files.len() > MOST_FILES).then(|| format!("and {} more, which `lint` lists", files.len() - MOST_FILES)),
    );
    listed.extend((*stale > 0).then(|| count(*stale, "stale line")));
    let models = (!agents.is_empty()).then(|| agents.join(", ")).into_iter().chain(other_models.clone()).collect();
    let sessions: Vec<String> =
        transcripts.sessions.iter().map(|(agent, n)| format!("{} with {agent}", count(*n, "session"))).collect();
    let sessions = (!sessions.is_empty()).then(|| {
        format!(
            "{} in {LOOKBACK_DAYS} days; {} to learn from",
            sessions.join(", "),
            count(transcripts.faults, "correction")
        )
    });
    let rows = [
        row("files", listed, "no skill, CLAUDE.md or AGENTS.md"),
        row("agents", models, "no coding agent, API key or local model; `git skillopt help run` lists the models"),
        row("history", history.iter().map(commits).collect(), "no commits"),
        row("sessions", Vec::from_iter(sessions), &format!("none in this project in the last {LOOKBACK_DAYS} days")),
    ];
    let found = rows.concat();
    let step = |label: &str, Suggestion { command, why, cost }: &Suggestion| {
        format!("{label}: {command}\n  {why}\n  Cost: {cost}.\n")
    };
    let steps: String = [step("next", next)].into_iter().chain(also.iter().map(|it| step("also", it))).collect();
    let text =
        format!("Nothing has been trained here yet.\n\n{found}\n{steps}\n`git skillopt -h` lists every command.");
    Ok(Output::new(&overview, text))
}

fn row(label: &str, lines: Vec<String>, if_none: &str) -> String {
    format!("  {label:10} {}\n", if lines.is_empty() { if_none.into() } else { lines.join(&format!("\n{:13}", "")) })
}

fn commits(Commits { commits, read, fixes, .. }: &Commits) -> String {
    let latest = if read < commits { format!("of the last {read}") } else { "of them".into() };
    format!("{}; {fixes} {latest} changed both code and tests", count(*commits, "commit"))
}
