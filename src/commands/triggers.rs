use serde_json::json;

use super::dry_run;
use super::output::Output;
use super::training::Summary;
use crate::app::Context;
use crate::app::train::{TrainFlags, Trained};
use crate::app::triggers::{Description, Drafted, TrainedDescription};
use crate::config::{Measuring, Training};
use crate::error::Result;
use crate::eval::Triggering;
use crate::report::figures::{self, percent};
use crate::text::{count, quoted};

/// Train a skill's description, so that it loads when it should
///
/// Every other skill is installed beside it, and a gain that takes a sibling's queries is refused.
#[derive(clap::Args)]
pub struct Args {
    /// A name or a folder [default: the only skill]
    skill: Option<String>,
    /// Only measure
    #[arg(long, conflicts_with_all = ["resume", "from"])]
    measure: bool,
    /// Have a model write evals/triggers.json, and stop
    #[arg(long, conflicts_with_all = ["measure", "resume", "from"])]
    draft: bool,
    /// How many queries to draft. A quarter of them will be sealed
    #[arg(long, short = 'n', value_name = "N", default_value_t = 64, requires = "draft", value_parser = clap::value_parser!(u16).range(2..=1000))]
    count: u16,
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    measuring: Measuring,
    #[command(flatten)]
    training: Training,
}

impl Args {
    pub async fn run(self, context: &Context) -> Result<Output> {
        let description =
            Description::of(context, context.subject(self.skill.as_deref())?, &self.measuring, &self.training)?;
        let skill = description.subject.argument.clone();
        if self.draft {
            let drafted = description.draft(context, self.count.into(), self.flags.dry_run).await?;
            Ok(dry_run::or_else(drafted, |Drafted { file, queries, model, spent }| {
                let next = format!("read it, then git skillopt triggers {skill} --model {}", quoted(&model));
                let text = format!("wrote {file}, model-labelled, with {}\n\nnext: {next}", count(queries, "message"));
                Output::new(&json!({"file": file, "tasks": queries}), text).costing(spent)
            }))
        } else if self.measure {
            Ok(dry_run::or_else(description.measure(context, self.flags.dry_run).await?, |(triggering, spent)| {
                let name = &description.subject.store.name;
                let skills = count(description.siblings.len() + 1, "skill");
                let text = format!("{name}: among {skills}, {}\n  {}.", describe(&triggering), figures::bill(&spent));
                Output::new(&triggering, text).and(&json!({"skill": name})).costing(spent)
            }))
        } else {
            Ok(of_training(&description.train(context, self.flags).await?, &skill))
        }
    }
}

fn of_training(TrainedDescription { trained, before, after, spent }: &TrainedDescription, skill: &str) -> Output {
    let mut summary = Summary::of(trained, skill);
    if let Trained::Finished { .. } = trained {
        let rows = [("before", before), ("after", after)].into_iter();
        let rows: String =
            rows.filter_map(|(label, it)| Some(format!("  {label}: {}\n", describe(it.as_ref()?)))).collect();
        summary.paragraphs.push(format!("{rows}  Those took {} more.", count(spent.calls as usize, "call")));
    }
    let output = summary.output(trained, "triggers", skill);
    match trained {
        Trained::Planned(_) => output,
        _ => output.costing(spent.plus(trained.spent())).and(&json!({"triggers": {"before": before, "after": after}})),
    }
}

fn describe(it: &Triggering) -> String {
    let [precision, recall] = [it.precision, it.recall].map(|share| share.map_or("unknown".into(), percent));
    let mut text = format!("precision {precision}, recall {recall}");
    text.extend(it.stolen_by.iter().map(|(thief, queries)| format!("; {thief} takes {queries} of its queries")));
    text.extend(it.stolen_from.iter().map(|(owner, queries)| format!("; it takes {queries} of {owner}'s")));
    text + &if it.unmeasured > 0 { format!("; {} unmeasured", it.unmeasured) } else { String::new() }
}
