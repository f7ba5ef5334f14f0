//! Everything that is checked and decided before a run spends anything.

use std::path::{Path, PathBuf};

use super::super::context::{Context, Subject};
use super::super::models::{self, Specs};
use super::super::revision;
use crate::config::Config;
use crate::engine::{Confirmation, GateRule, Memory, Policy, Vetting};
use crate::error::{Error, Result};
use crate::eval::{Caps, Role, Spend};
use crate::report;
use crate::store::{FORMAT, Pace, Plan, RunRecord};
use crate::tasks::{SplitRecord, Splits, suite_digest};
use crate::text::{count, digest};

pub struct Draft {
    pub specs: Specs,
    pub splits: Splits,
    pub policy: Policy,
    pub caps: Caps,
    pub reply_limit: Option<u64>,
    /// Why no gain could be confirmed, if none could.
    pub shortfall: Option<String>,
    task_file: PathBuf,
    split_record: SplitRecord,
    suite: String,
    memory: Memory,
    pace: Pace,
}

/// Names all that decides a score, apart from the skill and the task.
pub fn conditions(specs: &Specs, reply_limit: Option<u64>, policy: &Policy) -> String {
    let behaviour = |role| specs.get(&role).map(|spec| spec.behaviour());
    digest(&(behaviour(Role::Target), behaviour(Role::Judge), reply_limit, policy.metric))
}

impl Draft {
    /// `ceiling` is this skill's share of a budget for several.
    pub async fn new(context: &Context, subject: &Subject, config: &Config, ceiling: Option<Caps>) -> Result<Self> {
        let (task_file, tasks) = context.tasks(subject, config)?;
        let policy = config.policy(tasks.iter().any(|task| task.rubric.is_some()))?;
        let specs = models::choose(config, true, &tasks).await?;
        let (caps, pace, reply_limit) = (config.caps(&specs)?, config.pace(&specs, None)?, config.reply_limit()?);
        let caps = ceiling.map_or(caps, |ceiling| caps.within(ceiling));
        let (suite, mut split_record) = (suite_digest(&tasks), subject.store.latest_splits()?);
        let splits = split_record.assign(tasks);
        for (tasks, split, purpose) in [(&splits.train, "train", "train on"), (&splits.val, "val", "judge edits on")] {
            if tasks.is_empty() {
                let sizes =
                    format!("{} train, {} val and {} test", splits.train.len(), splits.val.len(), splits.test.len());
                return Err(Error::usage(format!("there is no task to {purpose}: the splits have {sizes}"))
                    .at(context.shown(&task_file))
                    .hint(format!("add tasks (20 or more can confirm a gain), or give some \"split\": \"{split}\"")));
            }
        }
        Vetting::new(&policy, &Splits::default(), &subject.skill)?;
        for fault in subject.skill.faults() {
            report::warn(&format!("{}:{}: {}", context.shown(&subject.skill.file), fault.line, fault.message));
        }
        let memory = subject.store.memory(&suite, &conditions(&specs, reply_limit, &policy), &splits.sealed_keys())?;
        let shortfall = Confirmation::new(&splits.test, memory.failed_confirmations, &policy).shortfall();
        let shortfall = shortfall.filter(|_| policy.gate == GateRule::Confirm);
        if let Some(shortfall) = &shortfall {
            report::warn(&format!("{shortfall}. A winner will be offered as unconfirmed"));
        }
        Ok(Self { specs, splits, policy, caps, reply_limit, shortfall, task_file, split_record, suite, memory, pace })
    }

    pub fn evals(&self) -> &Path {
        self.task_file.parent().expect("a file has a folder")
    }

    /// Chooses where the run starts. It writes commits, and no ref.
    pub fn into_plan(mut self, subject: &Subject, from: Option<&str>) -> Result<(Plan, Specs)> {
        let (store, started) = (&subject.store, jiff::Timestamp::now());
        let conditions = conditions(&self.specs, self.reply_limit, &self.policy);
        match store.follow_revert(&store.copy(&subject.skill)?)? {
            0 => {}
            edits => report::note(&format!("your branch has reverted {}, so best follows it", count(edits, "edit"))),
        }
        let (best, offer) = (store.best()?, store.offer()?);
        let offered = offer.as_ref().map(|(_, proposal)| *proposal);
        let from = match (from, best) {
            (Some(typed), _) => Some(revision::commit(subject, typed)?),
            (None, Some(best)) => Some(store.reunite(best, offered.unwrap_or(best), started)?),
            (None, None) => None,
        };
        let origin = store.origin(&store.copy(&subject.skill)?, &self.task_file, from, started)?;
        if origin.has_conflict {
            report::warn(
                "your changes to the skill clash with the trained version, so this run starts from yours alone",
            );
        }
        self.memory.inherits_winner = from.is_some() && from != best && !origin.has_conflict;
        if let Some((record, _)) = offer.filter(|_| from == offered && !origin.has_conflict) {
            report::note(&format!(
                "starting from the unconfirmed proposal of run {}; --from best starts without it",
                record.run
            ));
            let is_same_trial =
                Some(origin.start) == offered && record.suite == self.suite && record.conditions == conditions;
            let evidence = record.conclusion.and_then(|it| it.evidence).filter(|it| it.p_value.is_some());
            self.memory.inherited_evidence = evidence.filter(|_| is_same_trial);
        }
        self.memory.rejected.extend(store.final_rejections()?);
        if !self.memory.rejected.is_empty() {
            report::note(&format!(
                "recalling {} from earlier runs",
                count(self.memory.rejected.len(), "rejected edit")
            ));
        }
        let evals = self.evals().to_owned();
        let Self { specs, splits, policy, caps, reply_limit, split_record, suite, memory, pace, .. } = self;
        let record = RunRecord {
            format: FORMAT,
            run: RunRecord::new_id(started),
            skill: store.name.clone(),
            started,
            models: specs.iter().map(|(role, spec)| (*role, spec.label.clone())).collect(),
            suite,
            conditions,
            splits: [splits.train.len(), splits.val.len(), splits.test.len()],
            policy,
            caps,
            is_priced: specs.values().all(|spec| spec.price().is_some()),
            best: origin.best.to_string(),
            start: origin.start.to_string(),
            rounds: 0,
            spent: Spend::default(),
            conclusion: None,
            unsealed: false,
            promotion: None,
        };
        Ok((Plan { record, tasks: splits, split_record, memory, reply_limit, pace, evals }, specs))
    }
}
