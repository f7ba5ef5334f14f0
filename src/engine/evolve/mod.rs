//! `evolve`. Training with no tasks: a critic proposes, and a blind judge chooses between the old reply and the new.

mod critic;
pub mod pool;

use std::rc::Rc;

use similar::{ChangeTag, TextDiff};

use super::candidate::Candidate;
use super::confirm::{Confirmation, Sealed};
use super::lineage::{Lineage, Settlement};
use super::propose::{Briefing, Occasion, Proposer};
use super::rounds::{SMALLEST_ROUND, Trainer};
use super::runner::{Job, Runner};
use super::version::Version;
use crate::eval::{Duel, Evaluator, Halt, Measured, Role, Rollout, Sampling};
use crate::record::{Critique, CritiqueVerdict, Evidence, Fate, Flaw, Memory, Policy, Source, Step, Stop};
use crate::stats::{Claim, FIRST_THRESHOLD, Paired, Test, TestResult};
use crate::tasks::{Split, Task};

const FRESH_PROMPTS: std::ops::RangeInclusive<usize> = 8..=10;
/// Two rollouts and two verdicts for each fresh prompt, and the calls that write them.
pub const CONFIRMATION_CALLS: usize = 4 * *FRESH_PROMPTS.end() + 4;

/// The new text's share of a win, and why.
type Bout = Measured<(f64, String)>;

pub struct Evolve<'a> {
    evaluator: &'a Evaluator,
    policy: &'a Policy,
    proposer: Proposer<'a>,
    prompts: &'a [Task],
    /// The flaws that the critic has named, and how many prompts have had their turn.
    flaws: Vec<String>,
    turns: usize,
}

impl<'a> Evolve<'a> {
    pub fn new(
        evaluator: &'a Evaluator,
        policy: &'a Policy,
        proposer: Proposer<'a>,
        prompts: &'a [Task],
        memory: &Memory,
    ) -> Self {
        Self { evaluator, policy, proposer, prompts, flaws: memory.flaws.clone(), turns: memory.next_prompt }
    }

    /// The critic reads the prompt before the one that will judge its edit, so that the edit is not fitted to its test.
    async fn criticise(&mut self, runner: &mut Runner<'_>, incumbent: &Version) -> Result<Flaw, Halt> {
        let task = &self.prompts[(self.turns + self.prompts.len() - 1) % self.prompts.len()];
        runner.fill(Step::RollOut, &[incumbent], &[task], 1).await?;
        runner.announce(Step::Reflect);
        let work = runner.table.latest(incumbent, task).map(|rollout| rollout.work());
        let sample = work.as_deref().map(|work| [task.prompt.as_str(), work]);
        let flaw =
            critic::criticise(&self.evaluator.caller, &incumbent.document, sample, &self.flaws, &self.language())
                .await?;
        self.flaws.push(flaw.flaw.clone());
        Ok(flaw)
    }

    /// One edit, if the optimizer writes one that passes vetting.
    async fn mend(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        flaw: &Flaw,
    ) -> Result<Option<Candidate>, Halt> {
        let mut briefing = Briefing { occasion: Occasion::Flaw(flaw), ..Briefing::default() };
        let mut drafts = self.proposer.ask(runner, lineage, Role::Optimizer, &mut briefing, 1).await?.drafts;
        drafts.truncate(1);
        for draft in &mut drafts {
            draft.edits.truncate(1);
            draft.edits.iter_mut().for_each(|edit| edit.rationale = flaw.flaw.clone());
        }
        Ok(self.proposer.admit(lineage, drafts, Source::Critic)?.pop())
    }

    async fn put_to_judge(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        mut candidate: Candidate,
    ) -> Result<(CritiqueVerdict, String), Halt> {
        let Some(version) = lineage.merge(&mut candidate.edit_sets)? else {
            return Ok((CritiqueVerdict::Skipped, "the edit does not fit".into()));
        };
        let turn = self.turns % self.prompts.len();
        self.turns += 1;
        // One choice is too little to take a line of the owner's away.
        let removes_lines = candidate.edit_sets.iter().any(|edit_set| !edit_set.removed.is_empty());
        let prompts = if removes_lines { self.prompts } else { &self.prompts[turn..=turn] };
        let mut bouts = self.bouts(runner, Step::Race, [lineage.leader(), &version], prompts).await?;
        bouts.sort_by_key(|bout| matches!(bout, Ok((1.0, _))));
        let (verdict, fate, reason) = match bouts.into_iter().next().unwrap_or(Err("the cap left no room".into())) {
            Ok((1.0, reason)) => (CritiqueVerdict::Kept, Fate::Kept, reason),
            Ok((_, reason)) => (CritiqueVerdict::Reverted, Fate::Rejected, reason),
            Err(reason) => (CritiqueVerdict::Unmeasured, Fate::SetAside, reason),
        };
        let reason = self.evaluator.caller.quotations.borrow().scrub(&reason);
        let settlement = Settlement::new(fate, &reason);
        if fate == Fate::Kept {
            lineage.record_race(&version, &candidate.edit_sets, &settlement, None);
        }
        lineage.settle(&candidate.edit_sets, &settlement);
        Ok((verdict, reason))
    }

    /// Runs both texts on each prompt, side by side, and has the judge choose.
    async fn bouts(
        &self,
        runner: &mut Runner<'_>,
        step: Step,
        sides: [&Version; 2],
        tasks: &[Task],
    ) -> Result<Vec<Bout>, Halt> {
        let jobs: Vec<Job> = tasks
            .iter()
            .flat_map(|task| sides.map(|side| Job { sampling: Sampling::Fresh, ..Job::new(side, task) }))
            .collect();
        let rollouts = runner.run_once(step, &jobs).await?.unwrap_or_default();
        let evaluator = self.evaluator;
        let brief = common_ground(sides);
        let language = self.language();
        let bout = async |(task, pair): (&Task, &[Rc<Rollout>])| {
            let [old, new] = [&pair[0], &pair[1]].map(|rollout| rollout.work());
            if let Some(reason) = pair.iter().find_map(|rollout| rollout.unmeasured()) {
                return Ok(Err(reason.to_owned()));
            } else if old.trim() == new.trim() {
                return Ok(Ok((0.5, "the two replies are the same".into())));
            }
            let duel = evaluator.duel(&brief, &task.prompt, [&old, &new], &language).await?;
            Ok(duel.map(|duel| {
                (duel.winner().map_or(0.5, |winner| winner as f64), evaluator.caller.scrub(&explain(&duel)))
            }))
        };
        let bouts = evaluator.together(tasks.iter().zip(rollouts.chunks(2)).map(bout)).await?;
        let faults: Vec<&String> = bouts.iter().filter_map(|bout| bout.as_ref().err()).collect();
        if rollouts.iter().all(|rollout| rollout.grade().is_some()) && 2 * faults.len() > bouts.len() {
            return Err(evaluator
                .caller
                .give_up(Role::Judge, faults[0], "check the server, or use a judge that can write JSON")
                .into());
        }
        Ok(bouts)
    }

    fn language(&self) -> String {
        format!(
            "Write the sentences in {}.",
            self.policy.method.language().unwrap_or("the language of the instructions")
        )
    }
}

impl Trainer for Evolve<'_> {
    fn reserve(&self, runner: &Runner, _: &Lineage, _: &Sealed) -> Result<usize, Halt> {
        Ok(if runner.allowance()?.total >= CONFIRMATION_CALLS + 2 * SMALLEST_ROUND { CONFIRMATION_CALLS } else { 0 })
    }

    async fn round(&mut self, runner: &mut Runner<'_>, lineage: &mut Lineage<'_>) -> Result<Option<Stop>, Halt> {
        let benchmark = self.turns % self.prompts.len();
        let flaw = self.criticise(runner, lineage.leader()).await?;
        let candidate = if flaw.severity > 1 { self.mend(runner, lineage, &flaw).await? } else { None };
        let (verdict, reason) = match candidate {
            Some(candidate) => self.put_to_judge(runner, lineage, candidate).await?,
            None if flaw.severity == 1 => (CritiqueVerdict::Skipped, "severity 1 is not worth an edit".into()),
            None => (
                CritiqueVerdict::Skipped,
                lineage.round.edits.last().map_or("no edit was written".into(), |it| it.reason.clone()),
            ),
        };
        let benchmark = (verdict != CritiqueVerdict::Skipped).then_some(benchmark);
        lineage.round.critique = Some(Critique { flaw, benchmark, verdict, reason });
        Ok(None)
    }

    /// The prompts are new, and written from `best`, so no edit was made or chosen for them.
    async fn confirm(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        _: Sealed<'_>,
        best: &Version,
    ) -> Result<Confirmation, Halt> {
        let sides = [best, lineage.leader()];
        if runner.room()? <= 4 * FRESH_PROMPTS.start() {
            return Ok(Confirmation::unjudged("the cap left no room for the confirmation"));
        }
        runner.announce(Step::Confirm);
        let mut tasks =
            match pool::write(self.evaluator, &sides[0].document, self.policy.method.pool(), FRESH_PROMPTS).await? {
                Ok(prompts) => pool::as_tasks(&prompts, 'f'),
                Err(reason) => {
                    return Ok(Confirmation::unjudged(format!(
                        "the optimizer wrote no fresh prompts to confirm it on: {reason}"
                    )));
                }
            };
        tasks.truncate(runner.room()? / 4);
        let mut paired = Paired::default();
        for bout in self.bouts(runner, Step::Confirm, sides, &tasks).await? {
            let share = bout.ok().map(|(share, _)| share);
            paired.add(&[share.map(|share| 1.0 - share)], &[share]);
        }
        let judged = paired.differences().len();
        let test = Test { claim: Claim::Better, threshold: FIRST_THRESHOLD };
        let doubt = match test.decide(&paired) {
            _ if judged < *FRESH_PROMPTS.start() => Some(format!("only {judged} fresh prompts were judged")),
            TestResult::Accept => None,
            TestResult::CouldBeChance => Some(format!("the gain could be chance: p must be at most {FIRST_THRESHOLD}")),
            TestResult::NoRise | TestResult::FailsMoreCalls => Some("it did no better on the fresh prompts".into()),
        };
        let evidence = paired.comparison().map(|comparison| Evidence {
            p_value: Some(test.p_value(&paired)),
            threshold: Some(test.threshold),
            is_by_duel: true,
            ..Evidence::new(Split::Test, comparison)
        });
        Ok(Confirmation { evidence, doubt, ..Confirmation::default() })
    }
}

/// The skill's purpose, and the rules that both texts have. Held to a rule that was wrong, the judge could never let it go.
fn common_ground(sides: [&Version; 2]) -> String {
    let [old, new] = sides.map(|side| side.document.reading(&[]) + "\n");
    let diff = TextDiff::from_lines(&old, &new);
    let shared: String =
        diff.iter_all_changes().filter(|it| it.tag() == ChangeTag::Equal).map(|it| it.value()).collect();
    format!("{}\n\n{shared}", sides[0].document.description())
}

fn explain(duel: &Duel) -> String {
    let Duel([first, _]) = duel;
    let is_outright = duel.0.iter().any(|choice| choice.by_compliance);
    match duel.winner().map(|winner| ["old", "new"][winner]) {
        None => "the judge contradicted itself when the order was swapped".into(),
        Some(side) if is_outright => {
            format!("compliance decided it, as only the {side} reply passed: {}", first.reason)
        }
        Some(side) => format!("the judge chose the {side} reply in both orders: {}", first.reason),
    }
}
