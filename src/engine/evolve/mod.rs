//! Training with no tasks: a critic proposes, and a blind judge chooses between the old reply and the new.

mod critic;
pub mod pool;

use serde::{Deserialize, Serialize};

pub use critic::Flaw;

use super::confirm::{Confirmed, FALSE_PROMOTIONS};
use super::measure::Want;
use super::{Engine, Evidence, Fate, Race, Step, Version};
use crate::eval::stats::{Paired, sign_flip};
use crate::eval::{Duel, Halt, Measured, Role, Rollout, Sampling};
use crate::tasks::{Split, Task};

const FRESH_PROMPTS: std::ops::RangeInclusive<usize> = 8..=10;
/// Two rollouts and two verdicts for each fresh prompt, and the calls that write them.
pub const CONFIRMATION_CALLS: usize = 4 * *FRESH_PROMPTS.end() + 4;

/// A round of `evolve`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Critique {
    #[serde(flatten)]
    pub flaw: Flaw,
    /// The place in the pool of the prompt that judged it.
    pub benchmark: Option<usize>,
    pub verdict: Outcome,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Kept,
    Reverted,
    Skipped,
    /// A call failed, so the edit was never judged.
    Unmeasured,
}

/// The new text's share of a win, and why.
type Bout = Measured<(f64, String)>;

impl Engine<'_> {
    pub(super) async fn evolve_round(&mut self) -> Result<bool, Halt> {
        let (flaw, benchmark) = (self.criticise().await?, self.duels % self.train.len());
        let pool = if flaw.severity > 1 { self.mend(&flaw).await? } else { Vec::new() };
        self.vet(pool);
        let (verdict, reason) = match self.put_to_judge(benchmark).await? {
            Some(judged) => judged,
            None if flaw.severity == 1 => (Outcome::Skipped, "severity 1 is not worth an edit".into()),
            None => {
                (Outcome::Skipped, self.round.edits.last().map_or("no edit was written".into(), |it| it.reason.clone()))
            }
        };
        let benchmark = (verdict != Outcome::Skipped).then_some(benchmark);
        self.round.critique = Some(Critique { flaw, benchmark, verdict, reason });
        Ok(verdict == Outcome::Kept)
    }

    /// None if no edit got as far.
    async fn put_to_judge(&mut self, benchmark: usize) -> Result<Option<(Outcome, String)>, Halt> {
        let Some(proposal) = self.waiting.pop() else { return Ok(None) };
        let Some(proposal) = self.commit(proposal)? else { return Ok(None) };
        let (incumbent, candidate) = (self.incumbent.clone(), proposal.version.clone().expect("it was just committed"));
        self.duels += 1;
        let bouts = self.bouts(Step::Gate, [&incumbent, &candidate], &self.train[benchmark..=benchmark]).await?;
        let (verdict, fate, reason) = match bouts.into_iter().next().unwrap_or(Err("the cap left no room".into())) {
            Ok((1.0, reason)) => (Outcome::Kept, Fate::Kept, reason),
            Ok((_, reason)) => (Outcome::Reverted, Fate::Rejected, reason),
            Err(reason) => (Outcome::Unmeasured, Fate::SetAside, reason),
        };
        if verdict == Outcome::Kept {
            self.incumbent =
                self.history.merge(&incumbent, (*candidate.document).clone(), &[(&candidate, &proposal.edit)])?;
            let (commit, edits) = (self.incumbent.commit.clone(), vec![proposal.number]);
            self.round.gates.push(Race { commit, edits, won: true, reason: reason.clone(), comparison: None });
        }
        self.rule(proposal, fate, &reason);
        Ok(Some((verdict, reason)))
    }

    /// Runs both texts on each prompt, side by side, and has the judge choose.
    async fn bouts(&mut self, step: Step, sides: [&Version; 2], tasks: &[Task]) -> Result<Vec<Bout>, Halt> {
        let wants: Vec<Want> =
            tasks.iter().flat_map(|task| sides.map(|side| Want::new(side, task, Sampling::Fresh))).collect();
        let rollouts = self.buy(step, &wants).await?.unwrap_or_default();
        // The judge knows the job from the old text, and not which reply came from the new.
        let (evaluator, brief, language) = (self.evaluator, sides[0].document.reading(&[]), self.language());
        let bout = async |(task, pair): (&Task, &[Rollout])| {
            if let Some(reason) = pair.iter().find_map(Rollout::unmeasured) {
                return Ok(Err(reason.to_owned()));
            } else if pair[0].output.trim() == pair[1].output.trim() {
                return Ok(Ok((0.5, "the two replies are the same".into())));
            }
            let duel = evaluator.duel(&brief, &task.prompt, [&pair[0].output, &pair[1].output], &language).await?;
            Ok(duel.map(|duel| {
                (duel.winner().map_or(0.5, |winner| winner as f64), evaluator.caller.scrub(&explain(&duel)))
            }))
        };
        let bouts = evaluator.together(tasks.iter().zip(rollouts.chunks(2)).map(bout)).await?;
        let (faults, were_run) =
            (bouts.iter().filter_map(|it| it.as_ref().err()), rollouts.iter().all(|it| it.grade().is_some()));
        match faults.clone().next() {
            Some(reason) if were_run && 2 * faults.count() > bouts.len() => Err(evaluator
                .caller
                .give_up(Role::Judge, reason, "check the server, or use a judge that can write JSON")
                .into()),
            _ => Ok(bouts),
        }
    }

    /// The prompts are new, and written from `best`, so no edit was made or chosen for them.
    pub(super) async fn confirm_on_fresh_prompts(&mut self, best: &Version) -> Result<Confirmed, Halt> {
        let unjudged = |doubt: String| Ok(Confirmed { evidence: None, doubt: Some(doubt) });
        if self.room(Step::Confirm)? <= 4 * FRESH_PROMPTS.start() {
            return unjudged("the cap left no room for the confirmation".into());
        }
        self.announce(Step::Confirm);
        let mut tasks = match pool::write(self.evaluator, &best.document, &self.policy.pool, FRESH_PROMPTS).await? {
            Ok(prompts) => pool::as_tasks(&prompts, 'f'),
            Err(reason) => return unjudged(format!("the optimizer wrote no fresh prompts to confirm it on: {reason}")),
        };
        tasks.truncate(self.room(Step::Confirm)? / 4);
        let mut paired = Paired::default();
        for bout in self.bouts(Step::Confirm, [best, &self.incumbent.clone()], &tasks).await? {
            let share = bout.ok().map(|(share, _)| share);
            paired.add(&[share.map(|share| 1.0 - share)], &[share]);
        }
        let (judged, p_value) = (paired.differences().len(), sign_flip(&paired.differences()));
        let doubt = match () {
            () if judged < *FRESH_PROMPTS.start() => Some(format!("only {judged} fresh prompts were judged")),
            () if !paired.rose() => Some("it did no better on the fresh prompts".into()),
            () => (p_value > FALSE_PROMOTIONS)
                .then(|| format!("the gain could be chance: p must be at most {FALSE_PROMOTIONS}")),
        };
        let (p_value, threshold) = (Some(p_value), Some(FALSE_PROMOTIONS));
        let evidence = |comparison| Evidence {
            split: Split::Test,
            comparison,
            p_value,
            threshold,
            repeats: 1,
            spread: None,
            is_by_duel: true,
            margin: None,
        };
        Ok(Confirmed { evidence: paired.comparison().map(evidence), doubt })
    }

    fn language(&self) -> String {
        self.policy.language.as_ref().map_or_else(String::new, |name| format!("Write the sentences in {name}."))
    }
}

fn explain(duel: &Duel) -> String {
    let (Duel([first, _]), is_outright) = (duel, duel.0.iter().any(|choice| choice.by_compliance));
    match duel.winner().map(|winner| ["old", "new"][winner]) {
        None => "the judge contradicted itself when the order was swapped".into(),
        Some(side) if is_outright => {
            format!("compliance decided it, as only the {side} reply passed: {}", first.reason)
        }
        Some(side) => format!("the judge chose the {side} reply in both orders: {}", first.reason),
    }
}
