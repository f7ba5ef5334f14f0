//! What a repository that has never used the tool has to offer, and the best first step.

use std::collections::BTreeMap;

use serde::Serialize;

use super::inventory::{self, Entry};
use super::subject::AGENT_CALLS;
use super::tasks::mine::{ENOUGH_TASKS, USUAL_COMMITS};
use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::transcripts::Sources;
use super::{Context, Subject};
use crate::agents;
use crate::config::{Config, Measuring, Training};
use crate::error::Result;
use crate::git::Repo;
use crate::harvest::Verdicts;
use crate::history::{CommitDiff, Recipe};
use crate::report::figures;
use crate::skill::is_left_alone;
use crate::store::{Diary, Store};
use crate::tasks::writer::{DRAFTS_A_CALL, EXCHANGES_A_CALL};
use crate::text::{count, quoted};

pub const LOOKBACK_DAYS: u32 = 14;
const DRAFTS: usize = 24;

#[derive(Serialize)]
pub struct Overview {
    pub files: Vec<Entry>,
    pub agents: Vec<&'static str>,
    /// A line for each key and local model.
    pub other_models: Vec<String>,
    /// None outside a repository, and before its first commit.
    pub history: Option<Commits>,
    pub transcripts: Transcripts,
    /// How many lines name something that is gone.
    pub stale: usize,
    pub next: Suggestion,
    /// What to do after that, or instead.
    pub also: Vec<Suggestion>,
}

#[derive(Serialize)]
pub struct Commits {
    /// On the current branch's first parents.
    pub commits: usize,
    /// How many of the latest were read, and how many of those changed both code and tests.
    pub read: usize,
    pub fixes: usize,
    pub test: Option<String>,
}

#[derive(Serialize)]
pub struct Transcripts {
    pub sessions: BTreeMap<&'static str, usize>,
    /// Requests that were corrected, or went wrong unremarked.
    pub faults: usize,
    #[serde(skip)]
    exchanges: usize,
}

#[derive(Serialize)]
pub struct Suggestion {
    pub command: String,
    pub why: String,
    pub cost: String,
}

pub fn has_records(context: &Context) -> Result<bool> {
    let Some(repo) = &context.repo else {
        return Ok(!context.has_no_skill()
            && context.subjects(None)?.iter().any(|it| it.store.best().is_ok_and(|it| it.is_some())));
    };
    Ok(!Store::trained(repo)?.is_empty()
        || !Store::under_review(repo)?.is_empty()
        || !Diary::read(repo)?.nights.is_empty())
}

/// It calls no model, and writes nothing.
pub async fn look(context: &Context) -> Result<Overview> {
    let skills = if context.has_no_skill() { Vec::new() } else { context.skills(None)? };
    let harvest = Sources::recent(24 * LOOKBACK_DAYS).read(context, &Verdicts::new());
    let transcripts = Transcripts {
        faults: harvest.episodes.iter().filter(|it| it.has_fault()).count(),
        exchanges: harvest.exchanges.len(),
        sessions: harvest.sessions.into_iter().filter(|(_, sessions)| *sessions > 0).collect(),
    };
    let files = inventory::entries(context, skills);
    let history = context.repo.as_deref().map(history).transpose()?.flatten();
    let stale = inventory::stale(context, &files)?.chunk_by(|a, b| (&a.file, a.line) == (&b.file, b.line)).count();
    let mut also = suggest(context, &files, stale, history.as_ref(), &transcripts).await?;
    let next = also.remove(0);
    let agents = agents::installed().map(|it| it.name).collect();
    Ok(Overview { files, agents, other_models: crate::model::detect().await, history, transcripts, stale, next, also })
}

fn history(repo: &Repo) -> Result<Option<Commits>> {
    let (Some(_), Some(_)) = (&repo.root, repo.resolve("HEAD")?) else { return Ok(None) };
    let line = repo.first_parents("HEAD")?;
    let is_fix = |pair: &&[crate::git::Id]| {
        let flaw = || {
            Ok::<_, crate::error::Error>(
                CommitDiff::between(repo, pair[1], pair[0])?.flaw(&repo.commit(pair[0])?.message),
            )
        };
        // A partial clone would otherwise download every old file.
        repo.offline(flaw).is_ok_and(|flaw| flaw.is_none())
    };
    let fixes = line.windows(2).take(USUAL_COMMITS).filter(is_fix).count();
    let test = Recipe::suggested(repo).into_iter().next().map(|recipe| recipe.test);
    Ok(Some(Commits { commits: line.len(), read: line.len().min(USUAL_COMMITS), fixes, test }))
}

/// At least one, the best first.
async fn suggest(
    context: &Context,
    files: &[Entry],
    stale: usize,
    history: Option<&Commits>,
    transcripts: &Transcripts,
) -> Result<Vec<Suggestion>> {
    let own = files.iter().filter(|it| !is_left_alone(&it.skill.file));
    let subjects: Vec<Subject> = own.map(|it| context.subject_of(it.skill.clone())).collect::<Result<_>>()?;
    let is_configured = Config::load(&context.surroundings.root, "", &Measuring::default(), &Training::default())?
        .measuring
        .target
        .is_some();
    let most_used =
        agents::installed().max_by_key(|it| (transcripts.sessions.get(it.name), it.name == agents::ALL[0].name));
    let agent = most_used.filter(|_| !is_configured).map(|it| it.name);
    let model = if is_configured { String::new() } else { format!(" --model {}", agent.unwrap_or("MODEL")) };
    let fixes = history.filter(|it| it.test.is_some()).map_or(0, |it| it.fixes);
    let instructions =
        subjects.iter().filter(|it| !it.skill.is_folder()).min_by_key(|it| it.skill.file.components().count());

    let mut all = Vec::new();
    let mut suggest =
        |command: String, why: &str, cost: String| all.push(Suggestion { command, why: why.into(), cost });
    let trainable = subjects.iter().find(|it| it.can_be_trained());
    if stale > 0 {
        let why = format!(
            "It shows the {} and the commit behind each, and can propose the corrections.",
            count(stale, "stale line")
        );
        suggest("git skillopt audit".into(), &why, "nothing".into());
    }
    if let Some(subject) = instructions.filter(|_| trainable.is_none()) {
        suggest(
            format!("git skillopt audit {}{model} --measure", subject.argument),
            "It says which lines are wrong, and which rules your agent ignores, needs or follows anyway. `run` then mends those that it ignores.",
            "up to 60 rollouts, and a call to judge each; without --measure, a few calls".into(),
        );
        if fixes >= ENOUGH_TASKS {
            suggest(
                format!("git skillopt tasks mine {}{}", subject.argument, agent.map_or("", |_| &model)),
                "A commit that fixed something and added a test can become a task, to train a weaker agent or to lower the cost.",
                format!(
                    "a few test runs for each of {}, and with a model one call to word each request; it can be stopped and resumed",
                    count(fixes, "commit")
                ),
            );
        }
    }
    if trainable.is_none() && transcripts.faults >= 2 && context.repo.is_some() {
        let reading = transcripts.exchanges.div_ceil(EXCHANGES_A_CALL) + transcripts.faults;
        suggest(
            format!("git skillopt sleep --lookback-hours {}{model} --max-calls {AGENT_CALLS}", 24 * LOOKBACK_DAYS),
            "It turns your corrections into rules, and keeps those that help when the requests are made again.",
            format!("about {} to read the sessions, and at most {AGENT_CALLS} in all", count(reading, "call")),
        );
    }
    match (trainable, instructions, subjects.first()) {
        (Some(subject), ..) => all.push(training(context, subject, agent).await?),
        (None, None, Some(subject)) => suggest(
            format!("git skillopt tasks draft {}{model}", subject.argument),
            "Training needs tasks. A model drafts them, and you review them.",
            format!("about {} for {DRAFTS} tasks", count(DRAFTS.div_ceil(DRAFTS_A_CALL), "call")),
        ),
        (None, None, None) => {
            let file = most_used.map_or("AGENTS.md", |it| it.instructions);
            suggest(
                format!("git skillopt init {file}"),
                &format!("There is nothing to audit yet. This starts {file} for you to fill in."),
                "nothing".into(),
            );
        }
        (None, Some(_), _) => {}
    }
    Ok(all)
}

async fn training(context: &Context, subject: &Subject, agent: Option<&str>) -> Result<Suggestion> {
    let max_calls = subject.usual_config()?.measuring.max_calls.or(agent.map(|_| AGENT_CALLS));
    let flags = Measuring { model: agent.map(Into::into), max_calls, ..Measuring::default() };
    let config = subject.measuring_config(&flags)?;
    let flags = TrainFlags { dry_run: true, ..TrainFlags::default() };
    let cost =
        match (TrainRequest { context, subject, config, flags, input: Input::TaskFile, ceiling: None }).train().await {
            Ok(Trained::Planned(estimate)) => {
                let dollars = Some(estimate.quote.likely_cost())
                    .filter(|cost| *cost > 0.0)
                    .map(|cost| format!(", for about {}", figures::dollars(cost)));
                estimate.allowance() + &dollars.unwrap_or_default()
            }
            _ => "add --dry-run to see it".into(),
        };
    Ok(Suggestion {
        command: subject.run_command(agent),
        why: format!("{} has tasks, so it can be trained. Your checkout is not touched.", quoted(&subject.store.name)),
        cost,
    })
}
