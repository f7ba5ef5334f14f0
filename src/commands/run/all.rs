//! `run --all`: every skill in turn, under one budget.

use std::process::ExitCode;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::context::{Context, Subject};
use super::super::train::{Ended, Flags, Order};
use super::Args;
use crate::config::{Config, Measuring, Training};
use crate::error::{AtPath, Error, Kind, Result};
use crate::eval::{Caps, Spend};
use crate::report::{self, figures};
use crate::skill::is_left_alone;
use crate::store::{self, FORMAT, Store};
use crate::text::count;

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
    fn new(context: &Context, args: &Args) -> Result<Self> {
        let mut subjects = Vec::new();
        for subject in context.subjects(None)?.into_iter().filter(|it| !is_left_alone(&it.skill.file)) {
            match subject
                .task_path(&subject.config(&args.measuring, &args.training)?, &context.surroundings.cwd)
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
        let (all, Shard { index, of }) = (subjects.len(), args.shard.unwrap_or(Shard { index: 1, of: 1 }));
        let own: Vec<Subject> = subjects.into_iter().skip(index - 1).step_by(of).collect();
        let config = Config::load(&context.surroundings.root, "", &args.measuring, &args.training)?;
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
        let (measuring, training) = (args.measuring.clone(), args.training.clone());
        Ok(Self { format: FORMAT, skills, left_out, caps, measuring, training, runs: Vec::new() })
    }
}

pub async fn run(context: &Context, args: Args) -> Result<ExitCode> {
    let file = Store::local_folder(context.repository()?).join("batch.json");
    let unfinished: Option<Batch> = if args.flags.resume { store::load(&file)? } else { None };
    if args.flags.resume && unfinished.is_none() {
        return Err(Error::usage("there is no unfinished `run --all` to resume").hint("leave out --resume"));
    }
    let mut batch = unfinished.map_or_else(|| Batch::new(context, &args), Ok)?;
    let (mut spent, mut results, mut texts, mut code) = (Spend::default(), Vec::<Value>::new(), Vec::new(), 0);
    for (at, skill) in batch.skills.clone().iter().enumerate() {
        let (subject, ceiling) = (context.subject(Some(skill))?, batch.caps.share(spent, batch.skills.len() - at));
        let (measuring, training) =
            (Measuring { trust: args.measuring.trust, ..batch.measuring.clone() }, batch.training.clone());
        let begun = batch.runs.get(at).cloned().flatten();
        let finished = begun
            .as_ref()
            .map(|run| subject.store.run(run))
            .transpose()?
            .flatten()
            .filter(|run| run.record.conclusion.is_some());
        let resume = begun.is_some() && subject.store.plan()?.map(|plan| plan.record.run) == begun;
        let ended = match finished.filter(|_| !resume) {
            Some(run) => Ended::with_verdict(&subject, &run.record),
            None => {
                let mut note_run = |run: &str| {
                    batch.runs.resize(at, None);
                    batch.runs.push(Some(run.to_owned()));
                    store::save(&file, &batch)
                };
                let order = Order::new(
                    context,
                    &subject,
                    subject.config(&measuring, &training)?,
                    Flags { resume, ..args.flags.clone() },
                );
                Order { ceiling: Some(ceiling), ..order }.train_and_tell(&mut note_run).await
            }
        };
        let Ended { fields, text, spent: own, error } =
            ended.unwrap_or_else(|error| Ended::before_a_call(&subject, error));
        spent = spent.plus(own);
        results.push(fields);
        texts.extend(text);
        let Some(error) = error else { continue };
        code = code.max(error.exit_code());
        // One skill's bad input need not hold up the others, but a dead key would fail them all.
        if error.kind != Kind::Usage {
            report::error(&error.hint("`git skillopt run --all --resume` goes on from here, inside the same budget"));
            break;
        }
        report::error(&error);
    }
    if code <= Error::usage("").exit_code() && !args.flags.dry_run && file.exists() {
        std::fs::remove_file(&file).writing(&file)?;
    }
    if !batch.left_out.is_empty() {
        let names: Vec<&str> = batch.left_out.iter().map(String::as_str).collect();
        report::warn(&format!(
            "the budget has no room for {}; the skills that have waited longest go first",
            figures::listed(&names)
        ));
    }
    let promoted = results.iter().filter(|fields| fields["outcome"] == "promoted").count();
    texts.push(match args.flags.dry_run {
        true => {
            format!("{}: at most {} in all", count(results.len(), "skill"), count(batch.caps.calls as usize, "call"))
        }
        false => format!("{}, {promoted} promoted: {}", count(results.len(), "skill"), figures::bill(&spent)),
    });
    let spent = if args.flags.dry_run { Spend::default() } else { spent };
    let fields = json!({"runs": results, "left_out": batch.left_out, "max_calls": batch.caps.calls, "calls": spent.calls, "tokens": spent.tokens});
    context.print(fields, &texts.join("\n\n"));
    Ok(code.into())
}
