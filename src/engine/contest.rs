//! From screened candidates to a new leader: the owner's lines, the race, and what may still stop its winner.

use std::collections::VecDeque;

use super::candidate::{Candidate, EditSet};
use super::harm::{Objection, broken_tasks, veto};
use super::lineage::{Lineage, Settlement};
use super::objective::{LIKELY, Objective, tally, z_score};
use super::race::{Entrant, Race};
use super::removal::justify_removals;
use super::runner::Runner;
use super::tasks::{Example, OpenTasks};
use super::version::Version;
use crate::eval::Halt;
use crate::record::{Fate, GateRule, Step};
use crate::stats::mean;
use crate::tasks::Task;

/// Tasks that are tried for harm together. A group of cuts is given up at the first batch with a broken one.
const HARM_BATCH: usize = 16;

/// Candidates of which at most one can win. The next heat is then run on top of that winner.
pub type Heat = Vec<Candidate>;

/// How one candidate ended.
pub struct Outcome {
    pub candidate: Candidate,
    /// The leader that it met, and itself.
    pub sides: [Version; 2],
    pub settlement: Settlement,
    /// The tasks that it broke, where it may break none.
    pub broken: usize,
}

pub struct Contest<'c, 'a> {
    pub objective: Objective,
    pub gate: GateRule,
    pub tasks: &'c OpenTasks<'a>,
    /// What the optimizer was shown.
    pub failures: &'c [Example<'a>],
}

impl<'a> Contest<'_, 'a> {
    /// Outcomes are added as they come, so that a cap in a later heat loses none.
    pub async fn run(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        heats: Vec<Heat>,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Halt> {
        let mut queue = VecDeque::from(heats);
        while let Some(heat) = queue.pop_front() {
            let entered = self.enter(runner, lineage, heat).await?;
            for outcome in self.decide(runner, lineage, entered).await? {
                let Outcome { candidate, sides, settlement, broken } = &outcome;
                let comparison = runner.table.paired(sides.each_ref(), &self.tasks.all()).comparison();
                lineage.record_race(&sides[1], &candidate.edit_sets, settlement, comparison);
                // One harmful edit should not take its companions with it.
                match candidate.halves().filter(|_| *broken > 0) {
                    Some(halves) => halves.into_iter().rev().for_each(|half| queue.push_front(vec![half])),
                    None => {
                        lineage.settle(&candidate.edit_sets, settlement);
                        outcomes.push(outcome);
                    }
                }
            }
        }
        Ok(())
    }

    /// Each candidate with its text, less any removal of the owner's lines that does not prove itself.
    async fn enter(
        &self,
        runner: &mut Runner<'_>,
        lineage: &mut Lineage<'_>,
        heat: Heat,
    ) -> Result<Vec<(Candidate, Version)>, Halt> {
        let mut entered: Vec<(Candidate, Version)> = Vec::new();
        for mut candidate in heat {
            if self.objective == Objective::Score {
                justify_removals(runner, lineage, self.tasks, self.failures, &mut candidate.edit_sets).await?;
            }
            match lineage.merge(&mut candidate.edit_sets)? {
                Some(version) if entered.iter().all(|(_, other)| other.document != version.document) => {
                    entered.push((candidate, version));
                }
                _ => lineage.settle(
                    &candidate.edit_sets,
                    &Settlement::new(Fate::SetAside, "another candidate has the same text"),
                ),
            }
        }
        Ok(entered)
    }

    /// The winner's outcome comes last, so that the others are recorded against the leader that they met.
    async fn decide(
        &self,
        runner: &mut Runner<'_>,
        lineage: &Lineage<'_>,
        entered: Vec<(Candidate, Version)>,
    ) -> Result<Vec<Outcome>, Halt> {
        let leader = lineage.leader();
        let is_strict = self.gate == GateRule::Strict;
        let edit_sets = || entered.iter().flat_map(|(candidate, _)| &candidate.edit_sets);
        let order = self.order(runner, lineage, &edit_sets().collect::<Vec<_>>())?;
        let race = Race {
            objective: self.objective,
            tasks: &order,
            bar: self.objective.bar(edit_sets().any(|edit_set| !edit_set.removed.is_empty())),
            is_exhaustive: is_strict || self.objective == Objective::Wording,
            allows_tie: !is_strict,
        };
        let most_head_start = if is_strict { 0.0 } else { self.most_head_start(runner, leader)? };
        let entrant = |(candidate, version): &(Candidate, Version)| Entrant {
            version: version.clone(),
            head_start: candidate.mended.min(most_head_start),
        };
        let first = Entrant { version: leader.clone(), head_start: 0.0 };
        let finish =
            race.run(runner, &[first].into_iter().chain(entered.iter().map(entrant)).collect::<Vec<_>>()).await?;

        let mut outcomes = Vec::new();
        for (at, (candidate, version)) in entered.into_iter().enumerate() {
            let sides = [leader, &version];
            let (settlement, broken) = match finish.winner {
                Some(winner) if winner == at => {
                    self.check_winner(runner, &candidate, sides, &order, finish.tasks).await?
                }
                winner => (self.defeat(runner, sides, finish.tasks, winner.is_some()), 0),
            };
            outcomes.push(Outcome { candidate, sides: sides.map(Version::clone), settlement, broken });
        }
        outcomes.sort_by_key(|outcome| outcome.settlement.fate == Fate::Kept);
        Ok(outcomes)
    }

    /// A bundle's gain lies on a few tasks that a short race may miss, so the failures that it mended count for it. They
    /// count for no more than the failures that a usual wave holds: where the leader seldom fails, harm weighs more.
    fn most_head_start(&self, runner: &Runner, leader: &Version) -> Result<f64, Halt> {
        let score = mean(runner.table.means(leader, self.tasks.all())).unwrap_or(1.0);
        Ok(((1.0 - score) * runner.sizes()?.wave as f64).max(1.0))
    }

    fn order(&self, runner: &Runner, lineage: &Lineage, edit_sets: &[&EditSet]) -> Result<Vec<&'a Task>, Halt> {
        if self.gate == GateRule::Strict {
            return Ok(self.tasks.val.clone());
        }
        let mut order = self.tasks.race_order(&runner.table, lineage.leader());
        // A rule that is taken back is missed first on the tasks that it was written for.
        let is_undone = |old: &&EditSet| edit_sets.iter().any(|edit_set| !edit_set.is_rewrite && edit_set.undoes(old));
        let undone: Vec<&EditSet> = lineage.kept().into_iter().filter(is_undone).collect();
        order.sort_by_key(|task| !undone.iter().any(|old| old.cites(task)));
        if self.objective == Objective::Wording {
            // A quarter of the room stays for retries, and for a second look at `must_pass` tasks.
            order.truncate((runner.room()? * 3 / 4 / (2 * runner.repeats)).max(1));
        }
        Ok(order)
    }

    async fn check_winner(
        &self,
        runner: &mut Runner<'_>,
        candidate: &Candidate,
        sides: [&Version; 2],
        order: &[&Task],
        raced: &[&Task],
    ) -> Result<(Settlement, usize), Halt> {
        // A cost is raced over a sample of the tasks. A cut is tried on all that need the skill.
        let watched = if self.objective == Objective::Size { order.len() } else { runner.sizes()?.longest_race };
        let mut broken = 0;
        for batch in order[..watched.min(order.len())].chunks(HARM_BATCH).filter(|_| self.objective.forbids_harm()) {
            // A single line is tried to the end, which gives its worth.
            if broken == 0 || (self.objective == Objective::Size && candidate.edit_sets.len() == 1) {
                broken += broken_tasks(runner, sides, batch, usize::from(broken == 0)).await?;
            }
        }
        let objection = match broken {
            0 => veto(runner, Step::Race, sides, &self.tasks.all()).await?,
            _ => Some(Objection::Breaks(broken)),
        };
        Ok(match objection {
            None if candidate.untested_section.is_some() => {
                (Settlement::new(Fate::SetAside, "no task exercises its section"), 0)
            }
            None => (Settlement::new(Fate::Kept, self.objective.why_it_won(&runner.table, sides, order, raced)), 0),
            Some(Objection::Unchecked(reason)) => (Settlement::new(Fate::SetAside, reason), 0),
            Some(objection @ Objection::BreaksMustPass(_)) => {
                let feedback = Some("it breaks a task that must pass".into());
                (Settlement { fate: Fate::Rejected, reason: objection.reason(), feedback }, 1)
            }
            Some(objection) => (Settlement::new(Fate::Rejected, objection.reason()), broken),
        })
    }

    fn defeat(&self, runner: &Runner, sides: [&Version; 2], tasks: &[&Task], has_winner: bool) -> Settlement {
        let paired = runner.table.paired(sides, tasks);
        let is_unscored = paired.differences().is_empty() && paired.unmeasured()[1] > 0;
        let is_behind = z_score(&self.objective.gains(&runner.table, sides, tasks), 0.0) <= -LIKELY;
        let is_behind =
            is_behind || (self.gate == GateRule::Strict && self.objective == Objective::Score && !paired.rose());
        let (fate, reason) = if is_unscored || runner.table.paired(sides, &self.tasks.all()).fails_more_calls() {
            (Fate::SetAside, "more rollouts gave no score with it")
        } else if paired.differences().is_empty() {
            (Fate::SetAside, "the cap left no room for its race")
        } else {
            self.objective.why_it_lost(is_behind, has_winner)
        };
        Settlement::new(fate, format!("{reason}{}", tally(&paired)))
    }
}
