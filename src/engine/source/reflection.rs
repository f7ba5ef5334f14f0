//! The optimizer as the source of candidates: what it is shown, and when there is nothing new to show it.

use std::ops::ControlFlow;

use super::offer::Offer;
use crate::engine::candidate::{Candidate, Draft, EditSet};
use crate::engine::contest::Outcome;
use crate::engine::lineage::Lineage;
use crate::engine::objective::Objective;
use crate::engine::propose::{Attempt, Briefing, Occasion, Proposer};
use crate::engine::roll_out::{ENOUGH_FAILURES, due, has_little_left, roll_out};
use crate::engine::runner::Runner;
use crate::engine::tasks::{Example, OpenTasks};
use crate::engine::version::Version;
use crate::eval::{Halt, Role};
use crate::record::{Fate, Memory, Method, Policy, Source, Step, Stop};
use crate::tasks::Task;

/// Whole texts to invite beside the optimizer's first choice. With the leader that is five, which three waves bring to one.
const MOST_ALTERNATIVES: usize = 3;
/// Candidates that lost, of which a request tells: about a round's worth.
const MOST_ATTEMPTS: usize = 4;
/// Rounds without a winner after which the optimizer is told to change course.
const DISCOURAGING: usize = 2;
/// A gain that it takes over a hundred pairs of rollouts to confirm.
const SLIGHT_GAIN: f64 = 0.1;

pub struct Reflection<'a> {
    policy: &'a Policy,
    proposer: Proposer<'a>,
    role: Role,
    /// The meta skill.
    advice: String,
    /// The leader when the epoch began.
    epoch_start: Option<Version>,
    /// The latest last.
    attempts: Vec<Attempt>,
    /// Rounds in a row that kept nothing.
    rounds_without_winner: usize,
    /// Whether the last answer held no edit at all, so that there is no news of it to give.
    had_no_idea: bool,
}

impl<'a> Reflection<'a> {
    pub fn new(policy: &'a Policy, proposer: Proposer<'a>, memory: &Memory) -> Self {
        let advice = memory.advice.clone();
        Self {
            policy,
            proposer,
            role: Role::Optimizer,
            advice,
            epoch_start: None,
            attempts: Vec::new(),
            rounds_without_winner: 0,
            had_no_idea: false,
        }
    }

    pub async fn offer(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
    ) -> Result<ControlFlow<Stop, Offer<'a>>, Halt> {
        let objective = Objective::of(&self.policy.method);
        loop {
            let failures = roll_out(runner, lineage, tasks, objective).await?;
            let has_few = objective == Objective::Score && failures.len() < ENOUGH_FAILURES;
            let has_news = failures.iter().any(|it| !self.had_no_idea || tasks.showings(it) == 0)
                && !(has_few && self.has_gained_nothing(runner, lineage, tasks));
            let stop = if has_few && has_little_left(&runner.table, lineage, tasks, runner.sizes()?.wave) {
                Stop::Converged
            } else if has_news {
                return self.diagnose(runner, lineage, tasks, failures).await.map(ControlFlow::Continue);
            } else if failures.is_empty() && !due(&runner.table, lineage, tasks).is_empty() {
                Stop::Cap(runner.allowance()?.cap)
            } else if tasks.train().all(|task| !lineage.results(&runner.table, &task).contains(&false)) {
                Stop::NoHeadroom
            } else if self.turn_to_the_oracle(tasks) {
                continue;
            } else {
                Stop::Converged
            };
            return Ok(ControlFlow::Break(stop));
        }
    }

    async fn diagnose(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
        failures: Vec<Example<'a>>,
    ) -> Result<Offer<'a>, Halt> {
        let occasion = self.occasion(runner.round, lineage.leader());
        let source = match occasion {
            _ if self.role == Role::Oracle => Source::Oracle,
            Occasion::Epoch(_) => Source::SlowUpdate,
            _ => Source::Reflection,
        };
        let sizes = runner.sizes()?;
        let rounds_left = runner.room()? / sizes.usual_round();
        let mut briefing = Briefing {
            occasion,
            failures,
            results: tasks.results(&runner.table, lineage.leader()),
            advice: self.advice.clone(),
            // Each takes a wave or two of the race, after the leader's and the first choice's.
            alternatives: (runner.room()? / (2 * sizes.wave)).saturating_sub(1).min(MOST_ALTERNATIVES),
            rounds_left: Some(self.policy.rounds.map_or(rounds_left, |most| rounds_left.min(most - runner.round))),
            ..Briefing::of_history(&runner.table, lineage, tasks, &self.attempts)
        };
        lineage.round.learning_rate = lineage.round.learning_rate.min(self.edits_left(lineage));
        let mut answer =
            self.proposer.ask(runner, lineage, self.role, &mut briefing, lineage.round.learning_rate).await?;
        let Briefing { occasion, mut failures, results, .. } = briefing;
        tasks.note_request(&failures, &results);
        self.had_no_idea = answer.drafts.is_empty();
        self.advice = answer.advice.clone().unwrap_or(std::mem::take(&mut self.advice));
        (lineage.round.advice, lineage.round.diagnosis) = (answer.advice, answer.diagnosis);
        if matches!(self.policy.method, Method::Sleep { .. }) {
            keep_corrections_private(&mut answer.drafts, &failures);
        }
        let candidates = self.proposer.admit(lineage, answer.drafts, source)?;
        let Occasion::Cost(_) = occasion else { return Ok(Offer { heats: vec![candidates], failures }) };
        // No screen can tell which edit of a bundle saves, so each has a race of its own.
        failures.clear();
        lineage.round.expensive = std::mem::take(&mut lineage.round.failures);
        let edit_sets = candidates.into_iter().flat_map(|candidate| candidate.edit_sets);
        Ok(Offer { heats: edit_sets.map(|edit_set| vec![Candidate::of(vec![edit_set])]).collect(), failures })
    }

    /// Winners by chance keep a stall from being seen. So after half a stall's rounds, it goes by what they add up to.
    fn has_gained_nothing(&self, runner: &Runner, lineage: &Lineage, tasks: &OpenTasks) -> bool {
        self.role == Role::Optimizer
            && runner.round > self.policy.stall.div_ceil(2)
            && lineage.gain(&runner.table, &tasks.all()) < SLIGHT_GAIN
    }

    /// A night's learning rate bounds the whole night.
    fn edits_left(&self, lineage: &Lineage) -> usize {
        match self.policy.method {
            Method::Sleep { .. } => {
                self.policy.learning_rate.saturating_sub(lineage.kept().into_iter().flat_map(EditSet::edits).count())
            }
            _ => usize::MAX,
        }
    }

    /// After an epoch comes the slow update, in which the optimizer takes the long view.
    fn occasion(&mut self, round: usize, leader: &Version) -> Occasion<'a> {
        let earlier = self.epoch_start.get_or_insert_with(|| leader.clone());
        let ends_epoch = round > 1 && (round - 1).is_multiple_of(self.policy.epoch);
        match self.policy.method {
            Method::Economize { goal, .. } => Occasion::Cost(goal),
            Method::Sleep { .. } => Occasion::Corrections,
            _ if ends_epoch && self.role == Role::Optimizer && !self.proposer.is_simple() => {
                Occasion::Epoch(std::mem::replace(earlier, leader.clone()).document)
            }
            _ if self.rounds_without_winner >= DISCOURAGING || self.role == Role::Oracle => {
                Occasion::Stuck(self.rounds_without_winner)
            }
            _ => Occasion::Failures,
        }
    }

    pub async fn learn(
        &mut self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        tasks: &mut OpenTasks<'a>,
        outcomes: Vec<Outcome>,
    ) -> Result<Option<Stop>, Halt> {
        let (won, lost): (Vec<Outcome>, Vec<Outcome>) =
            outcomes.into_iter().partition(|it| it.settlement.fate == Fate::Kept);
        if let Some(loser) = lost.iter().find(|it| won.is_empty() && it.settlement.fate == Fate::Rejected) {
            find_what_it_breaks(runner, tasks, loser).await?;
        }
        self.attempts.extend(
            lost.into_iter().map(|it| Attempt { feedback: it.settlement.feedback().to_owned(), sides: it.sides }),
        );
        self.attempts.drain(..self.attempts.len().saturating_sub(MOST_ATTEMPTS));
        if !won.is_empty() {
            (self.rounds_without_winner, self.role) = (0, Role::Optimizer);
            return Ok((self.edits_left(lineage) == 0).then_some(Stop::Converged));
        }
        self.rounds_without_winner += 1;
        // Where the goal is a saving, the outputs should stay as they are.
        let wants_other_outputs = !matches!(self.policy.method, Method::Economize { .. });
        Ok(if wants_other_outputs && ignores_skill(runner, tasks, lineage.leader()).await? {
            Some(Stop::FlatSignal)
        } else {
            (self.rounds_without_winner >= self.policy.stall && !self.turn_to_the_oracle(tasks))
                .then_some(Stop::Converged)
        })
    }

    /// False if there is none, or it has been asked since the last winner.
    fn turn_to_the_oracle(&mut self, tasks: &mut OpenTasks) -> bool {
        let is_due = self.role == Role::Optimizer && self.proposer.has_oracle();
        if is_due {
            (self.role, self.had_no_idea) = (Role::Oracle, false);
            tasks.reopen();
        }
        is_due
    }
}

/// An optimizer's reasons quote the corrections, which stay out of git. An edit that cites none of them is for all.
fn keep_corrections_private(drafts: &mut [Draft], failures: &[Example]) {
    let shown: Vec<String> = failures.iter().map(|failure| failure.task.id.clone()).collect();
    for draft in drafts {
        draft.rewrite.iter_mut().for_each(|rewrite| rewrite.rationale.clear());
        for edit in &mut draft.edits {
            edit.rationale.clear();
            edit.tasks.retain(|id| shown.contains(id));
            if edit.tasks.is_empty() {
                edit.tasks = shown.clone();
            }
        }
    }
}

/// A race may be all on tasks that the optimizer cannot be shown. Then the loser does a few that it can.
async fn find_what_it_breaks(runner: &mut Runner<'_>, tasks: &OpenTasks<'_>, loser: &Outcome) -> Result<(), Halt> {
    let [leader, loser] = &loser.sides;
    let table = &runner.table;
    let passes = tasks.results(table, leader).into_iter().filter(|it| !table.falls_short(&it.rollout));
    let mut passes: Vec<&Task> = passes.map(|it| it.task.task()).collect();
    if passes.iter().all(|task| table.samples(loser, task).is_empty()) {
        passes.truncate(runner.sizes()?.wave / 2);
        runner.fill(Step::Race, &[loser], &passes, 1).await?;
    }
    Ok(())
}

/// Whether the outputs are the same under every text tried, and under none.
async fn ignores_skill(runner: &mut Runner<'_>, tasks: &OpenTasks<'_>, leader: &Version) -> Result<bool, Halt> {
    let mut done: Vec<&Task> = tasks.results(&runner.table, leader).iter().map(|it| it.task.task()).collect();
    done.truncate(runner.sizes()?.wave);
    let is_flat = runner.table.is_flat()
        && runner.fill(Step::RollOut, &[&leader.blank()], &done, 1).await?
        && runner.table.is_flat();
    if is_flat {
        runner.warn(
            "the target gives the same outputs with every skill and with none; check that it reads its system message"
                .into(),
        );
    }
    Ok(is_flat)
}
