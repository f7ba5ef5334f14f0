use serde_json::json;

use super::adopt;
use super::output::Output;
use super::training::Summary;
use crate::app::Context;
use crate::app::evolve::{EvolveRequest, Evolved};
use crate::app::train::TrainFlags;
use crate::config::{Loose, Measuring};
use crate::error::Result;

/// Improve a skill that has no tasks, with a critic and a judge
///
/// A critic names a flaw, and a blind judge keeps or reverts its edit.
/// A model writes a pool of prompts the first time. Only a win on fresh prompts moves skillopt/SKILL/best.
#[derive(clap::Args)]
#[command(override_usage = "git skillopt evolve [SKILL] [N|overnight] [OPTIONS]")]
pub struct Args {
    /// A skill, then a number of rounds or `overnight`, which is 20. Either may be left out [default: 1 round]
    #[arg(value_name = "WHAT", num_args = 0..=2)]
    words: Vec<String>,
    /// The same as the second word
    #[arg(long, value_name = "N|overnight")]
    rounds: Option<Loose>,
    /// Commit the kept edits to your branch at the end, confirmed or not
    #[arg(long, conflicts_with = "dry_run")]
    adopt: bool,
    /// Let edits change the skill's scripts too
    #[arg(long)]
    scripts: bool,
    #[command(flatten)]
    flags: TrainFlags,
    #[command(flatten)]
    measuring: Measuring,
}

impl Args {
    pub async fn run(mut self, context: &Context) -> Result<Output> {
        let is_count = |word: &String| word == "overnight" || word.parse::<u64>().is_ok();
        let has_two = self.words.len() == 2;
        let rounds = self.words.pop_if(|word| has_two || (is_count(word) && !context.surroundings.has(word)));
        let subject = context.subject(self.words.first().map(String::as_str))?;
        let request = EvolveRequest {
            rounds: rounds.map(Loose::from).or(self.rounds),
            adopts: self.adopt,
            trains_scripts: self.scripts,
            flags: self.flags,
            measuring: self.measuring,
        };
        let Evolved { trained, adoption } = request.train(context, &subject).await?;
        let mut summary = Summary::of(&trained, &subject.argument);
        if let Some(Ok(adoption)) = &adoption {
            summary.paragraphs.push(adopt::text(adoption));
            summary.next = None;
        }
        let output = summary.output(&trained, "evolve", &subject.argument);
        Ok(match adoption {
            None => output,
            Some(Ok(adoption)) => output.and(&json!({"adoption": adoption})),
            Some(Err(error)) => output.and(&json!({"error": error})).with_errors([error]),
        })
    }
}
