//! Everything that is checked and decided before a run spends anything.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::request::{Input, TrainRequest};
use super::start::Start;
use crate::app::models::Models;
use crate::app::{Subject, inventory, project};
use crate::engine::{self, Sealed, Vetting};
use crate::error::{Error, Result};
use crate::eval::{Role, Spend, Staging};
use crate::record::{GateRule, Goal, Memory, Method, MethodName, Policy};
use crate::report::{self, figures};
use crate::store::{FORMAT, Plan, RunRecord};
use crate::tasks::{Arrangement, Rule, Sealing, SplitRecord, Splits, Task, rules_of, suite_digest};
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
    shares_excerpts: bool,
    uncommitted: BTreeSet<String>,
}

/// Names all that decides a score, apart from the skill and the task.
pub fn conditions(models: &Models, policy: &Policy) -> String {
    let Staging { reply_limit, access, profile, .. } = &models.staging;
    let behaviour = |role| models.specs.get(&role).map(|it| it.behaviour());
    let usual = digest(&(behaviour(Role::Target), behaviour(Role::Judge), reply_limit, policy.metric));
    let peers: Vec<String> = (1..=u8::MAX).map_while(|peer| behaviour(Role::Peer(peer))).collect();
    let is_usual = access.is_none() && profile.is_empty() && policy.shape.is_whole() && peers.is_empty();
    let conditions = if is_usual { usual } else { digest(&(usual, access, profile, &policy.shape, peers)) };
    match policy.method.goal() {
        Goal::Score => conditions,
        goal => digest(&(conditions, goal)),
    }
}

/// A run would see such a rule ignored, and put back the line that its owner has deleted.
fn leave_out_deleted_rules(subject: &Subject, tasks: &mut Vec<Task>) -> Result<()> {
    let mut texts = Vec::from_iter(subject.skill.imported(&subject.root).into_values());
    texts.push(subject.store.copy(&subject.skill)?.text);
    let is_stated =
        |rule: &Rule| rule.safety || rule.from.is_none() || texts.iter().any(|text| rule.lines_in(text).is_some());
    let (kept, deleted): (Vec<Rule>, Vec<Rule>) = rules_of(&*tasks).iter().cloned().partition(is_stated);
    if deleted.is_empty() {
        return Ok(());
    }
    let ids = figures::listed(&Vec::from_iter(deleted.iter().map(|rule| rule.id.as_str())));
    report::warn(&format!("these rules are left out, as their `from` has left the instructions: {ids}"));
    let kept: Arc<[Rule]> = kept.into();
    tasks.iter_mut().filter(|task| !task.rules.is_empty()).for_each(|task| task.rules = kept.clone());
    tasks.retain(Task::can_be_scored);
    Ok(())
}

impl Preparation {
    pub async fn new(request: &TrainRequest<'_>) -> Result<Self> {
        let TrainRequest { context, subject, config, .. } = request;
        let store = &subject.store;
        let (mut models, mut tasks) = request.models_and_tasks().await?;
        leave_out_deleted_rules(subject, &mut tasks)?;
        let policy = config.policy()?;
        let mut policy =
            Policy { method: request.input.method(policy.method.clone()), shape: (*store.shape).clone(), ..policy };
        if policy.method.goal() != Goal::Score && policy.gate == GateRule::Strict {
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
        let (splits, split_record) = split(request, &policy, tasks)?;
        if let Input::Triggers { catalogue, .. } = &request.input {
            models.staging.catalogue = catalogue.clone();
        }
        Vetting::new(&policy, &Splits::default(), &subject.skill, false)?;
        for fault in subject.skill.faults() {
            report::warn(&format!("{}:{}: {}", context.shown(&subject.skill.file), fault.line, fault.message));
        }
        let start = Start::choose(subject, &policy, request.flags.from.as_deref())?;
        let conditions = conditions(&models, &policy);
        let mut memory = store.memory(&suite, &conditions, &split_record.names(&splits.test))?;
        let mut shortfall = None;
        match (&request.input, &mut policy.method) {
            (Input::Rewording(rewording), _) => memory.rewording = Some(rewording.clone()),
            (_, Method::Evolve { pool, .. }) if pool.is_empty() => pool.clone_from(&memory.pool),
            (_, Method::Evolve { .. }) => {}
            _ => {
                ensure_trainable(&splits, policy.gate).map_err(|error| error.at(context.shown(&models.task_path)))?;
                shortfall = Sealed::new(&splits.test, memory.failed_confirmations, &policy).shortfall();
            }
        }
        let shortfall = shortfall.filter(|_| policy.gate == GateRule::Confirm);
        // A night seldom has tasks enough, and its result says so.
        if let Some(shortfall) = shortfall.as_ref().filter(|_| policy.method.name() != MethodName::Sleep) {
            report::warn(&format!("{shortfall}. A winner will be offered as unconfirmed"));
        }
        let is_private = !models.staging.profile.is_empty() || splits.all().any(Task::is_private);
        let shares_excerpts = config.measuring.share_excerpts == Some(true) && !is_private;
        let uncommitted = project::uncommitted(&store.repo, &models.task_path, &splits.train)?;
        if !uncommitted.is_empty() && matches!(request.input, Input::TaskFile) {
            report::note(&format!(
                "edits cannot quote {} that git lacks; commit the task file to allow that",
                count(uncommitted.len(), "task")
            ));
        }
        Ok(Self {
            models,
            splits,
            policy,
            shortfall,
            split_record,
            suite,
            memory,
            start,
            is_private,
            shares_excerpts,
            uncommitted,
        })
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
        if let Some(record) = offer.filter(|_| from == offered && !origin.has_conflict) {
            report::note(&format!(
                "starting from the unconfirmed proposal of run {}; --from best starts without it",
                record.run
            ));
            let is_same_trial = Some(origin.start) == offered
                && (&record.suite, &record.conditions) == (&self.suite, &conditions)
                && self.models.caps.calls <= record.caps.calls;
            let evidence = record.conclusion.and_then(|it| it.evidence);
            let evidence = evidence
                .filter(|it| it.p_value.is_some() && !it.is_by_exam && it.margin >= self.policy.method.margin());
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
        if !self.memory.rejected.is_empty() && self.policy.method != Method::Reword {
            report::note(&format!(
                "recalling {} from earlier runs",
                count(self.memory.rejected.len(), "rejected edit")
            ));
        }
        let Self {
            models, splits, policy, split_record, suite, memory, is_private, shares_excerpts, uncommitted, ..
        } = self;
        let Models { specs, caps, pace, staging, task_path, .. } = models.clone();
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
            confirming_tasks: splits.confirming_tasks(),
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
        let is_elsewhere = |task: &Task| task.repo.as_ref().is_some_and(|name| staging.repositories.contains_key(name));
        // The skill's own repository says nothing of the others, and one of those would mislead about the rest.
        let head = head.filter(|_| !splits.all().any(is_elsewhere));
        let export = match splits
            .all()
            .filter(|task| task.commit.is_some() && !task.is_from_audit() && !is_elsewhere(task))
            .min_by_key(|task| task.position)
        {
            Some(earliest) => earliest.commit.clone().filter(|_| earliest.position.is_some()),
            None => head.filter(|_| !splits.all().any(|task| task.is_mined)).map(|head| head.to_string()),
        };
        let engine = engine::VERSION;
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
                shares_excerpts,
                uncommitted,
                engine,
                export,
            },
            models,
        ))
    }
}

/// The splits of this run, and the record of them that it will leave.
fn split(request: &TrainRequest, policy: &Policy, tasks: Vec<Task>) -> Result<(Splits, SplitRecord)> {
    let mut record = request.subject.store.splits_for(&tasks)?;
    // A correction must be learned from in the end, so it is sealed for one night at most.
    let corrections = tasks.iter().filter(|task| request.input.is_night() && task.is_private());
    record.unseal(&Vec::from_iter(corrections.cloned()));
    let sealing = match policy.method.margin() {
        _ if request.flags.unseal => Sealing::None,
        Some(_) => Sealing::ForNoLoss,
        None => Sealing::ForGain,
    };
    let telling = tasks.iter().filter(|task| task.may_give_fix_away).count();
    if telling > 0 {
        report::warn(&format!(
            "{} cannot confirm a gain, as a commit's own message may give its fix away. To have requests written first, run \
             `git skillopt tasks mine {} --model MODEL`",
            count(telling, "task"),
            request.subject.argument
        ));
    }
    let Arrangement { mut splits, unsealed } = record.arrange(tasks, sealing);
    if !unsealed.is_empty() {
        report::warn(&format!(
            "the file seals tasks that cannot confirm, as they or their near-copies are learned from: {}",
            report::figures::listed(&unsealed)
        ));
    }
    if splits.train.is_empty() && request.input.is_night() {
        splits.train = std::mem::take(&mut splits.val);
    } else if splits.val.is_empty() && policy.gate == GateRule::Strict {
        // The strict rule goes by `val`, which a small suite lacks. This gives it the usual share of the open tasks.
        splits.val = splits.train.split_off(splits.train.len() - splits.train.len() / 3);
    }
    Ok((splits, record))
}

fn ensure_trainable(splits: &Splits, gate: GateRule) -> Result<()> {
    let (split, purpose) = match gate {
        _ if splits.train.is_empty() => ("train", "train on"),
        GateRule::Strict if splits.val.is_empty() => ("val", "judge edits on"),
        _ => return Ok(()),
    };
    let sizes = format!("{} train, {} val and {} sealed", splits.train.len(), splits.val.len(), splits.test.len());
    Err(Error::usage(format!("there is no task to {purpose}: the splits have {sizes}"))
        .hint(format!("add tasks (20 or more can confirm a gain), or give some \"split\": \"{split}\"")))
}
