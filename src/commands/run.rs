use serde_json::json;

use super::background;
use super::output::Output;
use super::training::{self, Summary};
use crate::app::batch::{BatchRequest, BatchResult, Shard};
use crate::app::consent::{self, Terms};
use crate::app::train::{Input, TrainFlags, TrainRequest, Trained};
use crate::app::{Context, invocation};
use crate::config::{Config, Measuring, Training};
use crate::error::{Kind, Result};
use crate::record::Goal;
use crate::report::figures;
use crate::text::count;

/// Train a skill on its tasks, and confirm the gain
///
/// A model proposes edits, those that hold up are kept, and tasks that it has not read confirm the result.
/// Your checkout is not touched. A confirmed gain moves the branch skillopt/SKILL/best.
#[derive(clap::Args)]
pub struct Args {
    /// A name, a folder, a file, or FILE#BLOCK [default: the only skill]
    skill: Option<String>,
    /// Train every skill that has tasks, one after another. The caps are for all of them together
    #[arg(long, conflicts_with_all = ["skill", "from", "tasks"])]
    all: bool,
    /// Train only the I-th of N parts of those skills, with that part of the caps, as one job of a CI matrix
    #[arg(long, value_name = "I/N", conflicts_with_all = ["skill", "from", "tasks"])]
    shard: Option<Shard>,
    /// What to train for [default: score]
    #[arg(long)]
    goal: Option<Goal>,
    /// For a goal of tokens or time: the loss of score, in points, that the confirmation must rule out [default: 5]
    #[arg(long, value_name = "POINTS")]
    margin: Option<usize>,
    /// Run in the background; `status --follow` watches it, and `stop` stops it
    #[arg(long, conflicts_with = "dry_run")]
    detach: bool,
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    training: Training,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let detaches = self.detach && !invocation::enter_background()?;
        let Self { shard, flags, measuring, .. } = self;
        let training = Training { goal: self.goal, margin: self.margin, ..self.training };
        let terms = Terms::of(&Config::load(&context.surroundings.root, "", &measuring, &training)?.measuring);
        // A run in the background has nobody to ask, and one of a batch knows only its own cost.
        let asks_first = !flags.dry_run && !flags.resume && consent::may_ask(terms);
        let dry_run = TrainFlags { dry_run: true, ..flags.clone() };
        if self.all || shard.is_some() {
            let request =
                |flags| BatchRequest { shard, flags, measuring: measuring.clone(), training: training.clone() };
            if asks_first {
                let planned = request(dry_run).train(context).await?.runs;
                consent::obtain(terms, planned.iter().flat_map(|(_, run)| run).map(Trained::likely_cost).sum()).await?;
            }
            if detaches {
                return background::start(context.repository()?).await;
            }
            let is_dry_run = flags.dry_run;
            return Ok(of_batch(&request(flags).train(context).await?, is_dry_run));
        }
        let subject = &context.subject(self.skill.as_deref())?;
        let train = async |flags| {
            let config = subject.config(&measuring, &training)?;
            TrainRequest { context, subject, config, flags, input: Input::TaskFile, ceiling: None }.train().await
        };
        if !detaches {
            return Ok(training::output(&train(flags).await?, "run", &subject.argument));
        } else if asks_first {
            consent::obtain(terms, train(dry_run).await?.likely_cost()).await?;
        }
        background::start(&subject.store.repo).await
    }
}

fn of_batch(batch: &BatchResult, is_dry_run: bool) -> Output {
    let mut runs = Vec::new();
    let mut texts = Vec::new();
    for (subject, trained) in &batch.runs {
        match trained {
            Ok(trained) => {
                runs.push(training::fields(trained));
                texts.extend(Summary::of(trained, &subject.argument).text());
            }
            Err(error) => {
                runs.push(json!({"skill": subject.store.name, "outcome": null, "error": error}));
                texts.push(format!("{}: not trained, as {error}", subject.store.name));
            }
        }
    }
    let skills = count(runs.len(), "skill");
    let promoted = batch.runs.iter().filter_map(|(_, it)| it.as_ref().ok()?.record()?.promotion.as_ref()).count();
    texts.push(match is_dry_run {
        true => {
            let cost: f64 = batch.runs.iter().flat_map(|(_, run)| run).map(Trained::likely_cost).sum();
            let cost = if cost > 0.0 { format!(", for about {}", figures::dollars(cost)) } else { String::new() };
            format!("{skills}: at most {} in all{cost}", count(batch.max_calls as usize, "call"))
        }
        false => format!("{skills}, {promoted} promoted: {}", figures::bill(&batch.spent)),
    });
    let errors = batch.runs.iter().filter_map(|(_, it)| it.as_ref().map_or_else(Some, Trained::error).cloned());
    let errors = errors.map(|error| match error.kind {
        Kind::Usage => error,
        _ => error.hint("`git skillopt run --all --resume` goes on from here, inside the same budget"),
    });
    let fields = json!({"runs": runs, "left_out": batch.left_out, "max_calls": batch.max_calls});
    Output::new(&fields, texts.join("\n\n")).costing(batch.spent).with_errors(errors)
}
