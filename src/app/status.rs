//! Where each skill stands.

use serde::Serialize;

use super::inventory::{self, Entry, Total};
use super::sleep::Digest;
use super::{Context, Subject, catalogue};
use crate::config::Measuring;
use crate::error::Result;
use crate::eval::Role;
use crate::git::Id;
use crate::record::{MethodName, Verdict};
use crate::report;
use crate::report::standing::ReportedRun;
use crate::skill::{Shape, is_left_alone};
use crate::store::{Invocation, Review, RunRecord, Store, Veto};
use crate::tasks::{TaskFile, suite_digest};
use crate::text::file_digest;

/// With more skills than this, one that has no records is only listed.
const MOST_IN_FULL: usize = 3;
const RUNS_SEARCHED: usize = 20;

pub struct Status {
    pub skills: Vec<SkillStatus>,
    pub totals: Vec<Total>,
    pub nights: Option<Digest>,
    /// The command that trains one of those that are only listed.
    pub next: Option<String>,
}

#[derive(Serialize)]
pub struct SkillStatus {
    pub skill: String,
    #[serde(flatten)]
    pub entry: Entry,
    #[serde(flatten)]
    pub records: Records,
    /// What to type for it.
    #[serde(skip)]
    pub argument: String,
    /// None for one that is only listed.
    #[serde(skip)]
    pub next: Option<Next>,
}

#[derive(Default, Serialize)]
pub struct Records {
    pub best: Option<String>,
    pub label: Option<String>,
    pub copy: Option<CopyState>,
    pub proposal: Option<String>,
    /// `unconfirmed`, or `checked` for the corrections of an audit.
    pub proposal_label: Option<&'static str>,
    /// Whether another clone's edits wait for the next run.
    pub joined: bool,
    pub reviews: Vec<Review>,
    pub pins: Vec<String>,
    pub running: bool,
    pub resumable: bool,
    /// Why the last evidence may not hold today.
    pub stale: Vec<String>,
    #[serde(skip)]
    pub vetoes: Vec<Veto>,
    #[serde(skip)]
    pub last_run: Option<ReportedRun>,
    /// The command that is calling models for it now.
    #[serde(skip)]
    pub invocation: Option<Invocation>,
    #[serde(skip)]
    lacks_proposal: bool,
}

/// The person's copy against `best`.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CopyState {
    Behind,
    Same,
    Reverted,
    Ahead,
    #[serde(rename = "ahead")]
    HasProposal,
    Conflict,
}

pub enum Next {
    /// With the command.
    Train(String),
    AdoptBest,
    AdoptProposal {
        needs_flag: bool,
    },
    /// The latest review, which another clone opened.
    ReadReview,
    Wait(String),
    Follow,
    Resume,
}

/// `model` is the one for which evidence must hold.
pub fn status(context: &Context, skill: Option<&str>, model: Option<&str>) -> Result<Status> {
    let is_empty = skill.is_none() && context.has_no_skill();
    let entries = inventory::entries(context, if is_empty { Vec::new() } else { context.skills(skill)? });
    // Asking git takes a process, which is too slow for each of hundreds of skills that have no records.
    let with_records = match context.repo.as_deref().filter(|_| entries.len() > MOST_IN_FULL) {
        Some(repo) => Some([Store::trained(repo)?, Store::under_review(repo)?].concat()),
        None => None,
    };
    let mut skills = Vec::new();
    let mut untrained = Vec::new();
    for entry in entries {
        let subject = context.subject_of(entry.skill.clone())?;
        let is_listed = with_records.as_ref().is_some_and(|names| !names.contains(&subject.store.name))
            && subject.store.invocation().is_none();
        let records = match is_listed {
            true => Records { running: subject.store.is_locked(), ..Records::default() },
            false => Records::read(context, &subject, model)?,
        };
        let next = (!is_listed).then(|| records.next(&subject));
        let lacks_tasks = entry.tasks.is_none();
        skills.push(SkillStatus {
            skill: subject.store.name.clone(),
            entry,
            records,
            argument: subject.argument.clone(),
            next,
        });
        untrained.extend((is_listed && !is_left_alone(&subject.skill.file)).then_some((lacks_tasks, subject)));
    }
    Ok(Status {
        skills,
        totals: if skill.is_none() && !is_empty { inventory::totals(context)? } else { Vec::new() },
        nights: Digest::read(context)?,
        next: untrained
            .iter()
            .min_by_key(|(lacks_tasks, _)| *lacks_tasks)
            .map(|(_, subject)| subject.training_command()),
    })
}

impl Records {
    fn read(context: &Context, subject: &Subject, model: Option<&str>) -> Result<Self> {
        let store = &subject.store;
        let invocation = store.invocation();
        let running = store.is_locked() || invocation.is_some();
        let vetoes = store.vetoes()?;
        let mut records = Self {
            last_run: store.last_run()?.map(|run| catalogue::reported(store, run.record, &vetoes)).transpose()?,
            invocation,
            reviews: store.reviews()?,
            running,
            resumable: !running && store.has_plan(),
            ..Self::default()
        };
        if let Some(best) = store.best()? {
            records.read_versions(subject, best)?;
            records.vetoes = vetoes;
            records.pins = store.pins()?.into_iter().map(|(name, _)| name).collect();
            records.stale = staleness(context, subject, model)?;
        }
        Ok(records)
    }

    fn read_versions(&mut self, subject: &Subject, best: Id) -> Result<()> {
        let store = &subject.store;
        let copy = store.copy(&subject.skill)?;
        let proposal = store.offer()?.map(|(_, proposal)| proposal);
        self.lacks_proposal =
            proposal.map(|it| store.edits_beyond(it, &copy.text)).transpose()?.is_some_and(|it| !it.is_empty());
        let blend = store.merge(&copy, best)?;
        self.copy = Some(match &blend.text {
            Some(merged) if *merged != copy.text => CopyState::Behind,
            _ if blend.theirs == copy.text => CopyState::Same,
            _ if blend.is_reverted => CopyState::Reverted,
            Some(_) if proposal.is_some() && !self.lacks_proposal => CopyState::HasProposal,
            Some(_) => CopyState::Ahead,
            None => CopyState::Conflict,
        });
        self.best = Some(best.to_string());
        self.label = store.label(best)?;
        self.proposal = proposal.map(|it| it.to_string());
        self.proposal_label = proposal.map(|it| store.label_of_proposal(it)).transpose()?;
        self.joined = !store.set_aside(best, proposal.unwrap_or(best))?.is_empty();
        Ok(())
    }

    fn next(&self, subject: &Subject) -> Next {
        let last_run = self.last_run.as_ref().map(|run| &run.record);
        if self.invocation.is_some() {
            Next::Follow
        } else if self.running {
            Next::Wait(subject.store.how_to_stop())
        } else if self.resumable {
            Next::Resume
        } else if self.reviews.first().is_some_and(|it| it.remote.is_some() && !it.landed && !it.merged_locally) {
            Next::ReadReview
        } else if let Some(run) = last_run.filter(|run| self.lacks_proposal && report::run::scored_lower(run)) {
            Next::Train(report::run::next_step(run, &subject.argument, &subject.model_flag()))
        } else if self.lacks_proposal {
            Next::AdoptProposal { needs_flag: self.proposal_label != Some(crate::store::CHECKED) }
        } else if self.copy == Some(CopyState::Behind) {
            Next::AdoptBest
        } else if let Some(run) = last_run.filter(|run| was_futile(run, subject)) {
            Next::Train(report::run::next_step(run, &subject.argument, &subject.model_flag()))
        } else {
            Next::Train(subject.training_command())
        }
    }
}

/// Whether a run found that today's tasks all pass, so that another like it would find nothing either.
fn was_futile(run: &RunRecord, subject: &Subject) -> bool {
    let has_same_tasks = |config| run.task_file == file_digest(&subject.task_path(&config, &subject.root));
    run.conclusion.as_ref().is_some_and(|it| it.verdict == Verdict::NoHeadroom)
        && subject.usual_config().is_ok_and(has_same_tasks)
}

/// Why the last evidence may not hold today: another model, or other tasks.
fn staleness(context: &Context, subject: &Subject, model: Option<&str>) -> Result<Vec<String>> {
    let mut runs = subject.store.runs()?.take(RUNS_SEARCHED).flatten().map(|run| run.record).peekable();
    let latest_target = runs.peek().and_then(|last| last.models.get(&Role::Target).cloned());
    let Some(record) = runs.find(|it| it.conclusion.as_ref().is_some_and(|it| it.evidence.is_some())) else {
        return Ok(Vec::new());
    };
    let flags = Measuring { model: model.map(str::to_owned), ..Measuring::default() };
    let Ok(config) = subject.measuring_config(&flags) else { return Ok(Vec::new()) };
    let then = record.models.get(&Role::Target);
    let now = config.measuring.target.clone().or(latest_target);
    let mut reasons = Vec::from_iter(
        then.zip(now)
            .filter(|(then, now)| *then != now)
            .map(|(then, now)| format!("it is from {then}, and the model is now {now}")),
    );
    let used_task_file = matches!(record.policy.method.name(), MethodName::Run | MethodName::Shrink)
        && record.policy.shape != Shape::Description;
    let path = subject.task_path(&config, &context.surroundings.cwd);
    let may_differ = used_task_file && (record.task_file.is_none() || record.task_file != file_digest(&path));
    if let Some(Ok(file)) = may_differ.then(|| TaskFile::read(&path)) {
        let mut tasks = file.into_usable();
        if suite_digest(&tasks) != record.suite {
            // A chat model's run left these out.
            tasks.retain(|task| !task.needs_program() && !task.needs_agent());
            reasons
                .extend((suite_digest(&tasks) != record.suite).then(|| "it is from other tasks than today's".into()));
        }
    }
    Ok(reasons)
}
