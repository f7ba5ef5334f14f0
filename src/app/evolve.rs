//! Training a skill that has no tasks.

use super::adopt::{AdoptRequest, Adoption};
use super::delivery::Delivery;
use super::train::{Input, TrainFlags, TrainRequest, Trained};
use super::{Context, Subject};
use crate::config::{Loose, Measuring, Training};
use crate::error::{Error, Result};
use crate::record::Prompt;
use crate::report::{self, benchmark, language};
use crate::skill::INSTRUCTION_FILES;
use crate::text::{MIB, phrase, read_text};

const OVERNIGHT_ROUNDS: u64 = 20;

pub struct EvolveRequest {
    pub rounds: Option<Loose>,
    /// Whether to commit the result to the person's branch.
    pub adopts: bool,
    pub trains_scripts: bool,
    pub flags: TrainFlags,
    pub measuring: Measuring,
}

pub struct Evolved {
    pub trained: Trained,
    pub adoption: Option<Result<Adoption>>,
}

impl EvolveRequest {
    pub async fn train(self, context: &Context, subject: &Subject) -> Result<Evolved> {
        Delivery::ensure_possible(subject, self.adopts)?;
        let scripts = self.trains_scripts.then_some(true);
        let mut config = subject.config(&self.measuring, &Training { scripts, ..Training::default() })?;
        // What the config says of rounds and of the gate is meant for `run`.
        let rounds = match self.rounds {
            Some(Loose::Text(word)) if word == "overnight" => Loose::Number(OVERNIGHT_ROUNDS),
            rounds => rounds.unwrap_or(Loose::Number(1)),
        };
        config.training = Training { rounds: Some(rounds), stall: Some(9_999), gate: None, ..config.training };
        config.measuring.oracle = None;

        let written = written_prompts(context, subject, &self.measuring)?;
        let input = Input::Prompts { written, language: report_language(context, subject) };
        let trained =
            TrainRequest { context, subject, config, flags: self.flags, input, ceiling: None }.train().await?;
        let adopt = AdoptRequest { unconfirmed: true, commit: true, ..AdoptRequest::default() };
        let adoption = (self.adopts && trained.proposal().is_some()).then(|| adopt.apply(context, subject));
        Ok(Evolved { trained, adoption })
    }
}

/// Those of `--tasks`, or of an `evolve-benchmark.md` beside the skill, or at the top of the repository if it is this skill's.
fn written_prompts(context: &Context, subject: &Subject, flags: &Measuring) -> Result<Vec<Prompt>> {
    let own = subject.skill.folder();
    let shared = [&context.surroundings.cwd, &subject.root];
    let places = [own.to_owned(), own.join("evals")].into_iter().chain(shared.map(Clone::clone));
    for file in
        flags.tasks.clone().into_iter().chain(places.map(|it| it.join(benchmark::FILE)).filter(|it| it.is_file()))
    {
        let text = read_text(&file, MIB)?;
        let is_named = flags.tasks.is_some();
        let is_own = || context.surroundings.usual().len() < 2 || phrase(&text).contains(&phrase(&subject.store.name));
        if is_named || (subject.skill.is_folder() && file.starts_with(own)) || is_own() {
            report::note(&format!("using the prompts of {}", context.shown(&file)));
            return Some(benchmark::read(&text)).filter(|prompts| !prompts.is_empty()).ok_or_else(|| {
                Error::usage("the file has no prompts").at(context.shown(&file)).hint("give each a heading or a bullet")
            });
        }
    }
    Ok(Vec::new())
}

/// The one that the person's instructions ask for.
fn report_language(context: &Context, subject: &Subject) -> Option<String> {
    let own = context.surroundings.home.iter().map(|home| home.join(".claude/CLAUDE.md"));
    let project =
        ["CLAUDE.local.md", ".claude/CLAUDE.md"].iter().chain(&INSTRUCTION_FILES).map(|it| subject.root.join(it));
    project.chain(own).find_map(|file| language::asked_for(&read_text(&file, MIB).ok()?)).map(str::to_owned)
}
