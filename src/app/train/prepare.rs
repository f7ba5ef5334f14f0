//! Everything that is checked and decided before a run spends anything.

use std::collections::HashSet;

use super::request::{Input, TrainRequest};
use super::start::Start;
use crate::app::models::Models;
use crate::app::{Subject, inventory};
use crate::engine::{self, Sealed, Vetting};
use crate::error::{Error, Result};
use crate::eval::{Role, Spend, Staging};
use crate::record::{ExamPlan, GateRule, Goal, Memory, Method, Policy};
use crate::report;
use crate::store::{FORMAT, Plan, RunRecord};
use crate::tasks::{Arrangement, Need, SplitRecord, Splits, Task, suite_digest};
use crate::text::{count, digest, file_digest};

/// With fewer bytes to spare than this, a run could fill them.
const TIGHT_CHAIN: usize = 8 * 1024;

pub struct Preparation {
    pub models: Models,
    pub splits: Splits,
    pub policy: Policy,
    /// Why no gain could be confirmed, if none could.
    pub shortfall: Option<String>,
    split_record: SplitRecord,
    suite: String,
    pub memory: Memory,
    start: Start,
    is_private: bool,
}

/// Names all that decides a score, apart from the skill and the task.
pub fn conditions(models: &Models, policy: &Policy) -> String {
    let Staging { reply_limit, access, profile, .. } = &models.staging;
    let behaviour = |role| models.specs.get(&role).map(|it| it.behaviour());
    let usual = digest(&(behaviour(Role::Target), behaviour(Role::Judge), reply_limit, policy.metric));
    let peers: Vec<String> = (1..=u8::MAX).map_while(|peer| behaviour(Role::Peer(peer))).collect();
    let is_usual = access.is_none() && profile.is_empty() && policy.shape.is_whole() && peers.is_empty();
    let conditions = if is_usual { usual } else { digest(&(usual, access, profile, &policy.shape, peers)) };
    if policy.goal == Goal::Score { conditions } else { digest(&(conditions, policy.goal)) }
}

impl Preparation {
    pub async fn new(request: &TrainRequest<'_>) -> Result<Self> {
        let TrainRequest { context, subject, config, .. } = request;
        let store = &subject.store;
        let method = request.input.method();
        let (mut models, tasks) = request.models_and_tasks().await?;
        let policy = config.policy()?;
        let mut policy = Policy { method, shape: (*store.shape).clone(), ..policy };
        if !matches!(request.input, Input::TaskFile) {
            policy.goal = Goal::Score;
        } else if policy.goal != Goal::Score && policy.gate == GateRule::Strict {
            return Err(Error::usage("--gate strict promotes on a higher score, which is not this run's --goal")
                .hint("leave out one of the two"));
        }
        if let Some(room) = inventory::room_in_chain(context, &subject.skill)?.filter(|room| *room < TIGHT_CHAIN) {
            let most = store.document(subject.skill.document.text().to_owned()).size() + room;
            report::warn(&format!(
                "edits may add only {}, as Codex reads 32 KiB of a chain of AGENTS.md",
                count(room, "byte")
            ));
            policy.max_size = Some(policy.max_size.map_or(most, |own| own.min(most)));
        }
        models.caps = request.ceiling.map_or(models.caps, |ceiling| models.caps.within(ceiling));
        let suite = suite_digest(&tasks);
        let mut split_record = store.splits_for(&tasks)?;
        let read_before = split_record.sealed_too_late(&tasks);
        if !read_before.is_empty() {
            report::warn(&format!(
                "the file seals tasks that earlier runs learned from, so a confirmation on them proves less: {}",
                report::figures::listed(&read_before)
            ));
        }
        let Arrangement { mut splits, new } = split_record.arrange(tasks, need(&policy));
        match &request.input {
            Input::Night { is_rehearsal, .. } => policy.is_rehearsal = *is_rehearsal,
            Input::Cuts { margin, cuts_untested } => (policy.margin, policy.cuts_untested) = (*margin, *cuts_untested),
            Input::Triggers { catalogue, .. } => models.staging.catalogue = catalogue.clone(),
            Input::Rewording(_) => policy.is_rewording = true,
            Input::TaskFile | Input::Prompts { .. } => {}
        }
        if method == Method::Sleep && splits.train.is_empty() {
            splits.train = std::mem::take(&mut splits.val);
        }
        Vetting::new(&policy, &Splits::default(), &subject.skill, false)?;
        for fault in subject.skill.faults() {
            report::warn(&format!("{}:{}: {}", context.shown(&subject.skill.file), fault.line, fault.message));
        }
        let start = Start::choose(subject, &policy, request.flags.from.as_deref())?;
        let conditions = conditions(&models, &policy);
        let examiners = new.as_ref().map(|new| start.examiners(&splits.train, new, method));
        let judges = split_record.names(examiners.as_ref().unwrap_or(&splits.test));
        let mut memory = store.memory(&suite, &conditions, &judges)?;
        let mut shortfall = None;
        if let Some((examiners, new)) = examiners.zip(new).filter(|_| !policy.is_rewording) {
            start.plan_exam(&mut memory, &examiners, &new, &conditions);
            split_record.note_judges(&examiners);
        }
        if let Input::Rewording(rewording) = &request.input {
            memory.rewording = Some(rewording.clone());
        } else if let Input::Prompts { written, language } = &request.input {
            policy.pool = if written.is_empty() { &memory.pool } else { written }.clone();
            policy.language = language.clone();
        } else {
            ensure_trainable(&splits, method == Method::Sleep || memory.exam.is_some() || policy.goal != Goal::Score)
                .map_err(|error| error.at(context.shown(&models.task_path)))?;
            shortfall = match &memory.exam {
                Some(exam) => exam_shortfall(exam, &splits, &start, method),
                None => {
                    let sealed = Sealed::new(&splits.test, memory.failed_confirmations, &policy);
                    if policy.goal == Goal::Score { sealed.shortfall() } else { sealed.margin_shortfall(policy.margin) }
                }
            };
        }
        let shortfall = shortfall.filter(|_| policy.gate == GateRule::Confirm && method != Method::Shrink);
        if let Some(shortfall) = &shortfall {
            report::warn(&format!("{shortfall}. A winner will be offered as unconfirmed"));
        }
        let is_private = !models.staging.profile.is_empty() || splits.all().any(Task::is_private);
        Ok(Self { models, splits, policy, shortfall, split_record, suite, memory, start, is_private })
    }

    /// It writes commits, and no ref.
    pub fn into_plan(mut self, subject: &Subject) -> Result<(Plan, Models)> {
        let store = &subject.store;
        let started = jiff::Timestamp::now();
        let conditions = conditions(&self.models, &self.policy);
        let best = self.start.best;
        let offer = self.start.offer.take();
        let offered = offer.as_ref().and(self.start.from);
        let from = match self.start.from.zip(best) {
            Some((from, best)) if !self.start.was_asked_for => Some(store.reunite(best, from, started)?),
            _ => self.start.from,
        };
        let origin = store.origin(&store.copy(&subject.skill)?.hiding(&self.models.task_path), from, started)?;
        if origin.has_conflict {
            report::warn(
                "your changes to the skill clash with the trained version, so this run starts from yours alone",
            );
        }
        self.memory.inherits_winner = from.is_some() && from != best && !origin.has_conflict;
        if let Some((exam, offered)) = self.memory.exam.as_mut().zip(offered)
            && !store.edits_beyond(offered, &store.text(origin.start)?)?.is_empty()
        {
            // What was examined is not what goes on.
            exam.scorecard = exam.scorecard.next_attempt();
        }
        if let Some(record) = offer.filter(|_| from == offered && !origin.has_conflict) {
            report::note(&format!(
                "starting from the unconfirmed proposal of run {}; --from best starts without it",
                record.run
            ));
            let is_same_trial = Some(origin.start) == offered
                && (&record.suite, &record.conditions) == (&self.suite, &conditions)
                && self.models.caps.calls <= record.caps.calls
                && self.memory.exam.is_none();
            let evidence = record.conclusion.and_then(|it| it.evidence);
            let evidence = evidence
                .filter(|it| it.p_value.is_some() && it.margin.is_none_or(|margin| margin >= self.policy.margin));
            self.memory.inherited_evidence = evidence.filter(|_| is_same_trial);
        }
        if (from == best || offered.is_none())
            && store.text(origin.start)?
                != store.shape.opened(&store.copy(&subject.skill)?.hiding(&self.models.task_path).text)
        {
            report::note(&format!(
                "this starts from the recorded version, which your copy lacks; see `git skillopt diff {}`",
                subject.argument
            ));
        }
        self.memory.rejected.extend(store.final_rejections()?);
        if !self.memory.rejected.is_empty() && !self.policy.is_rewording {
            report::note(&format!(
                "recalling {} from earlier runs",
                count(self.memory.rejected.len(), "rejected edit")
            ));
        }
        let Self { models, splits, policy, split_record, suite, memory, is_private, .. } = self;
        let Models { specs, caps, pace, staging, task_path } = models.clone();
        let record = RunRecord {
            format: FORMAT,
            run: RunRecord::new_id(started),
            skill: store.name.clone(),
            started,
            models: specs.iter().map(|(role, spec)| (*role, spec.label.clone())).collect(),
            suite,
            conditions,
            task_file: file_digest(&task_path),
            splits: [splits.train.len(), splits.val.len(), splits.test.len()],
            exam: memory.exam.as_ref().map(|exam| exam.unread.len()),
            policy,
            caps,
            is_priced: specs.values().all(|spec| spec.is_priced()),
            best: origin.best.to_string(),
            start: origin.start.to_string(),
            rounds: 0,
            spent: Spend::default(),
            conclusion: None,
            unsealed: false,
            promotion: None,
        };
        // Tasks that were mined from this repository's past have their fixes in its present.
        let head = store.repo.root.is_some().then(|| store.repo.resolve("HEAD")).transpose()?.flatten();
        let export = match splits.all().filter(|task| task.commit.is_some()).min_by_key(|task| task.position) {
            Some(earliest) => earliest.commit.clone().filter(|_| earliest.position.is_some()),
            None => head.filter(|_| !splits.all().any(|task| task.is_mined)).map(|head| head.to_string()),
        };
        let engine = engine::VERSION;
        let checkpoint = None;
        Ok((
            Plan {
                record,
                tasks: splits,
                split_record,
                memory,
                staging,
                pace,
                task_path,
                is_private,
                engine,
                checkpoint,
                export,
            },
            models,
        ))
    }
}

fn need(policy: &Policy) -> Need {
    match (policy.method, policy.gate) {
        _ if policy.goal != Goal::Score => Need::ManySealed,
        (Method::Run | Method::Sleep, GateRule::Confirm) => Need::Exam,
        _ => Need::Splits,
    }
}

/// Says so if even a gain on every task that examines could not be confirmed.
fn exam_shortfall(exam: &ExamPlan, splits: &Splits, start: &Start, method: Method) -> Option<String> {
    let unread = splits.train.iter().filter(|task| exam.unread.contains(&task.id));
    let unread = unread.map(Task::unit).collect::<HashSet<String>>().len();
    // With nothing learned yet, the first tasks can only teach.
    let have = unread.saturating_sub(if start.is_ahead_of_best { 0 } else { engine::BATCH });
    let need = exam.scorecard.bets.fewest_wins(exam.scorecard.threshold());
    let afresh = if start.offer.is_some() { ", or start again with --from best" } else { "" };
    // A night's evidence is meant to gather.
    (have < need && method != Method::Sleep).then(|| {
        format!(
            "too few tasks to confirm a gain: {have} can examine what is learned, and it takes {need}; add {} or more{afresh}",
            need - have
        )
    })
}

/// A night, an exam and a search for savings can judge edits on the tasks that have been read.
fn ensure_trainable(splits: &Splits, needs_no_val: bool) -> Result<()> {
    let needs = [(&splits.train, "train", "train on"), (&splits.val, "val", "judge edits on")];
    let Some((_, split, purpose)) =
        needs.into_iter().take(2 - usize::from(needs_no_val)).find(|(tasks, ..)| tasks.is_empty())
    else {
        return Ok(());
    };
    let sizes = format!("{} train, {} val and {} sealed", splits.train.len(), splits.val.len(), splits.test.len());
    Err(Error::usage(format!("there is no task to {purpose}: the splits have {sizes}"))
        .hint(format!("add tasks (20 or more can confirm a gain), or give some \"split\": \"{split}\"")))
}
