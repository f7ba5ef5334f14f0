//! `run --all`: every skill in turn, under one budget.

use serde::{Deserialize, Serialize};

use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject};
use crate::config::{Config, Measuring, Training};
use crate::error::{AtPath, Error, Kind, Result};
use crate::eval::{Caps, Spend};
use crate::report::{self, figures};
use crate::skill::is_left_alone;
use crate::store::{self, FORMAT, Store};

/// Fewer calls than this could not finish a round and confirm it.
const SMALLEST_SHARE: u64 = 60;

/// The I-th of N parts, counted from 1.
#[derive(Clone, Copy)]
pub struct Shard {
    index: usize,
    of: usize,
}

impl std::str::FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(index, of)| Some((index.parse().ok()?, of.parse().ok()?)));
        let shard = parts.map(|(index, of)| Self { index, of }).filter(|it| (1..=it.of).contains(&it.index));
        shard.ok_or("write I/N with I from 1 to N, as in 2/4")
    }
}

pub struct BatchRequest {
    pub shard: Option<Shard>,
    pub flags: TrainFlags,
    pub measuring: Measuring,
    pub training: Training,
}

pub struct BatchResult {
    /// An error is one that came before the skill's first call.
    pub runs: Vec<(Subject, Result<Trained>)>,
    pub left_out: Vec<String>,
    pub max_calls: u64,
    pub spent: Spend,
}

/// What `--all --resume` goes on with.
#[derive(Serialize, Deserialize)]
struct Batch {
    format: u32,
    /// The skills' files, in order.
    skills: Vec<String>,
    /// The skills that the budget had no room for.
    left_out: Vec<String>,
    caps: Caps,
    measuring: Measuring,
    training: Training,
    /// The run of each skill that has begun, or nothing for one that could not.
    runs: Vec<Option<String>>,
}

impl Batch {
    fn new(context: &Context, request: &BatchRequest) -> Result<Self> {
        let mut subjects = Vec::new();
        for subject in context.subjects(None)?.into_iter().filter(|it| !is_left_alone(&it.skill.file)) {
            match subject
                .task_path(&subject.config(&request.measuring, &request.training)?, &context.surroundings.cwd)
                .exists()
            {
                true => subjects.push(subject),
                false => report::note(&format!("{} has no tasks, so it is left out", subject.store.name)),
            }
        }
        if subjects.is_empty() {
            return Err(
                Error::usage("no skill here has tasks").hint("start a task file with `git skillopt init SKILL`")
            );
        }
        // Every job of a matrix must see the same order.
        subjects.sort_by(|a, b| a.store.name.cmp(&b.store.name));
        let all = subjects.len();
        let Shard { index, of } = request.shard.unwrap_or(Shard { index: 1, of: 1 });
        let own: Vec<Subject> = subjects.into_iter().skip(index - 1).step_by(of).collect();
        let config = Config::load(&context.surroundings.root, "", &request.measuring, &request.training)?;
        let caps = config.caps(&Default::default())?.part(own.len(), all);

        let room = (caps.calls / SMALLEST_SHARE).max(1) as usize;
        let mut queue = Vec::new();
        for subject in own.iter() {
            let last_run =
                if own.len() > room { subject.store.run_tips()?.into_iter().next().map(|(run, _)| run) } else { None };
            queue.push((last_run, subject));
        }
        queue.sort_by(|a, b| a.0.cmp(&b.0));
        let left_out = queue.split_off(room.min(queue.len())).iter().map(|(_, it)| it.store.name.clone()).collect();
        let skills = queue.iter().map(|(_, subject)| subject.skill.file.to_string_lossy().into_owned()).collect();
        let measuring = request.measuring.clone();
        let training = request.training.clone();
        Ok(Self { format: FORMAT, skills, left_out, caps, measuring, training, runs: Vec::new() })
    }
}

impl BatchRequest {
    pub async fn train(&self, context: &Context) -> Result<BatchResult> {
        let file = Store::local_folder(context.repository()?).join("batch.json");
        let mut batch = match self.flags.resume {
            true => store::load(&file)?.ok_or_else(|| {
                Error::usage("there is no unfinished `run --all` to resume").hint("leave out --resume")
            })?,
            false => Batch::new(context, self)?,
        };
        let mut runs = Vec::new();
        let mut used = Spend::default();
        let mut is_cut_short = false;
        for (at, skill) in batch.skills.clone().iter().enumerate() {
            let subject = context.subject(Some(skill))?;
            let begun = batch.runs.get(at).cloned().flatten();
            let resume = begun.is_some() && subject.store.plan()?.map(|plan| plan.record.run) == begun;
            let recorded = begun.map(|run| subject.store.run(&run)).transpose()?.flatten();
            let trained = match recorded.filter(|run| run.record.conclusion.is_some() && !resume) {
                Some(run) => Trained::finished(&subject, run.record),
                None => {
                    let measuring =
                        Measuring { trust: self.measuring.trust, yes: self.measuring.yes, ..batch.measuring.clone() };
                    let request = TrainRequest {
                        context,
                        subject: &subject,
                        config: subject.config(&measuring, &batch.training)?,
                        flags: TrainFlags { resume, ..self.flags.clone() },
                        input: Input::TaskFile,
                        ceiling: Some(batch.caps.share(used, batch.skills.len() - at)),
                    };
                    let mut note_run = |run: &str| {
                        batch.runs.resize(at, None);
                        batch.runs.push(Some(run.to_owned()));
                        store::save(&file, &batch)
                    };
                    request.train_and_tell(&mut note_run).await
                }
            };
            used = used.plus(match &trained {
                Ok(Trained::Planned(estimate)) => estimate.quote.caps.used_up(),
                Ok(trained) => trained.spent(),
                Err(_) => Spend::default(),
            });
            // One skill's bad input need not hold up the others, but a dead key would fail them all.
            is_cut_short = trained.as_ref().map_or_else(Some, Trained::error).is_some_and(|it| it.kind != Kind::Usage);
            runs.push((subject, trained));
            if is_cut_short {
                break;
            }
        }
        if !is_cut_short && !self.flags.dry_run && file.exists() {
            std::fs::remove_file(&file).writing(&file)?;
        }
        if !batch.left_out.is_empty() {
            let names = figures::listed(&batch.left_out);
            report::warn(&format!("the budget has no room for {names}; the skills that have waited longest go first"));
        }
        let spent = if self.flags.dry_run { Spend::default() } else { used };
        Ok(BatchResult { runs, left_out: batch.left_out, max_calls: batch.caps.calls, spent })
    }
}
